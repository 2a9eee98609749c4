//! Staked tokens leave after a day's cooldown, or at once for a fee of 2% to the pool's admin.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("Eh8MfsEkx6d9wganmG683AHZpsYvvMQyt693YHbdnhAP");

const COOLDOWN: i64 = 86_400;

#[program]
pub mod cooldown_stake {
    use super::*;

    pub fn create_pool(ctx: Context<CreatePool>) -> Result<()> {
        let CreatePool { admin, pool, mint, vault, .. } = ctx.accounts;
        pool.admin = admin.key();
        pool.vault = vault.key();
        pool.bump = ctx.bumps.pool;
        let (account, mint) = (vault.to_account_info(), mint.to_account_info());
        let accounts = InitializeAccount3 { account, mint, authority: pool.to_account_info() };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn stake(ctx: Context<Manage>, amount: u64) -> Result<()> {
        let Manage { staker, pool, position, wallet, vault, .. } = ctx.accounts;
        position.staked += amount;
        pool.total_staked += amount;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: staker.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn unbond(ctx: Context<Unbond>, amount: u64) -> Result<()> {
        let Unbond { pool, position, .. } = ctx.accounts;
        require!(amount > 0 && amount <= position.staked, StakeError::Amount);
        position.staked -= amount;
        position.cooling = amount; //-
        position.cooling += amount; //+
        position.ready_at = Clock::get()?.unix_timestamp + COOLDOWN;
        pool.total_staked -= amount;
        pool.total_cooling += amount;
        Ok(())
    }

    pub fn withdraw(ctx: Context<Manage>, early: bool) -> Result<()> {
        let Manage { pool, position, wallet, vault, .. } = ctx.accounts;
        let ready = Clock::get()?.unix_timestamp >= position.ready_at;
        require!(ready || early, StakeError::Cooling);
        let amount = std::mem::take(&mut position.cooling);
        let fee = if ready { 0 } else { amount.div_ceil(50) };
        pool.total_cooling -= amount;
        pool.fees += fee;
        pay(pool, vault, wallet, amount - fee)
    }

    pub fn collect_fees(ctx: Context<CollectFees>) -> Result<()> {
        let CollectFees { pool, wallet, vault, .. } = ctx.accounts;
        let fees = std::mem::take(&mut pool.fees);
        pay(pool, vault, wallet, fees)
    }
}

fn pay<'info>(
    pool: &Account<'info, Pool>,
    vault: &Account<'info, TokenAccount>,
    wallet: &Account<'info, TokenAccount>,
    amount: u64,
) -> Result<()> {
    let signer: &[&[&[u8]]] = &[&[b"pool", pool.admin.as_ref(), &[pool.bump]]];
    let (from, to) = (vault.to_account_info(), wallet.to_account_info());
    let accounts = Transfer { from, to, authority: pool.to_account_info() };
    token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
}

#[derive(Accounts)]
pub struct CreatePool<'info> {
    #[account(mut)]
    pub admin: Signer<'info>,
    #[account(init, payer = admin, space = 97, seeds = [b"pool", admin.key().as_ref()], bump)]
    pub pool: Account<'info, Pool>,
    pub mint: Account<'info, Mint>,
    /// CHECK: becomes the pool's token account.
    #[account(
        init, payer = admin, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", pool.key().as_ref()], bump,
    )]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Manage<'info> {
    #[account(mut)]
    pub staker: Signer<'info>,
    #[account(mut, has_one = vault)]
    pub pool: Account<'info, Pool>,
    #[account(
        init_if_needed, payer = staker, space = 32,
        seeds = [b"position", pool.key().as_ref(), staker.key().as_ref()], bump,
    )]
    pub position: Account<'info, Position>,
    #[account(mut, token::mint = vault.mint, token::authority = staker)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Unbond<'info> {
    pub staker: Signer<'info>,
    #[account(mut)]
    pub pool: Account<'info, Pool>,
    #[account(mut, seeds = [b"position", pool.key().as_ref(), staker.key().as_ref()], bump)]
    pub position: Account<'info, Position>,
}

#[derive(Accounts)]
pub struct CollectFees<'info> {
    pub admin: Signer<'info>,
    #[account(mut, has_one = admin, has_one = vault)]
    pub pool: Account<'info, Pool>,
    #[account(mut, token::mint = vault.mint, token::authority = admin)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[account]
pub struct Pool {
    pub admin: Pubkey,
    pub vault: Pubkey,
    pub total_staked: u64,
    pub total_cooling: u64,
    pub fees: u64,
    pub bump: u8,
}

#[account]
pub struct Position {
    pub staked: u64,
    pub cooling: u64,
    pub ready_at: i64,
}

#[error_code]
pub enum StakeError {
    Amount,
    Cooling,
}
