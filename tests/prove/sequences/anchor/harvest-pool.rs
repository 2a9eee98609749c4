//! Stakers share the rewards that a pool's admin pays in, by the size of their stakes.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("7utK8F76JaGyPxV3BwFjtCE6RTvRwVFjQy81QesH64ei");

const SCALE: u128 = 1_000_000_000_000;

#[program]
pub mod harvest_pool {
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

    pub fn join(ctx: Context<Join>) -> Result<()> {
        ctx.accounts.position.checkpoint = ctx.accounts.pool.reward_per_token;
        Ok(())
    }

    pub fn fund(ctx: Context<Fund>, amount: u64) -> Result<()> {
        let Fund { admin, pool, wallet, vault, .. } = ctx.accounts;
        require!(pool.total_staked > 0, PoolError::NoStakers);
        pool.reward_per_token += amount as u128 * SCALE / pool.total_staked as u128;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: admin.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn stake(ctx: Context<Manage>, amount: u64) -> Result<()> {
        let Manage { staker, pool, position, wallet, vault, .. } = ctx.accounts;
        position.accrue(pool);
        position.staked += amount;
        pool.total_staked += amount;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: staker.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn unstake(ctx: Context<Manage>, amount: u64) -> Result<()> {
        let Manage { pool, position, .. } = ctx.accounts;
        position.accrue(pool);
        position.staked = position.staked.checked_sub(amount).ok_or(PoolError::Balance)?;
        pool.total_staked -= amount;
        ctx.accounts.pay(amount)
    }

    pub fn harvest(ctx: Context<Manage>) -> Result<()> {
        ctx.accounts.position.accrue(&ctx.accounts.pool);
        let earned = std::mem::take(&mut ctx.accounts.position.earned);
        ctx.accounts.pay(earned)
    }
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
pub struct Join<'info> {
    #[account(mut)]
    pub staker: Signer<'info>,
    pub pool: Account<'info, Pool>,
    #[account(
        init, payer = staker, space = 40,
        seeds = [b"position", pool.key().as_ref(), staker.key().as_ref()], bump,
    )]
    pub position: Account<'info, Position>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Fund<'info> {
    pub admin: Signer<'info>,
    #[account(mut, has_one = admin, has_one = vault)]
    pub pool: Account<'info, Pool>,
    #[account(mut, token::mint = vault.mint, token::authority = admin)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[derive(Accounts)]
pub struct Manage<'info> {
    pub staker: Signer<'info>,
    #[account(mut, has_one = vault)]
    pub pool: Account<'info, Pool>,
    #[account(mut, seeds = [b"position", pool.key().as_ref(), staker.key().as_ref()], bump)]
    pub position: Account<'info, Position>,
    #[account(mut, token::mint = vault.mint, token::authority = staker)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

impl Manage<'_> {
    fn pay(&self, amount: u64) -> Result<()> {
        let signer: &[&[&[u8]]] = &[&[b"pool", self.pool.admin.as_ref(), &[self.pool.bump]]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.pool.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
    }
}

#[account]
pub struct Pool {
    pub admin: Pubkey,
    pub vault: Pubkey,
    pub total_staked: u64,
    pub reward_per_token: u128,
    pub bump: u8,
}

#[account]
pub struct Position {
    pub staked: u64,
    pub earned: u64,
    pub checkpoint: u128,
}

impl Position {
    fn accrue(&mut self, pool: &Pool) {
        if self.staked > 0 {
            let growth = pool.reward_per_token - self.checkpoint;
            self.earned += (self.staked as u128 * growth / SCALE) as u64;
            self.checkpoint = pool.reward_per_token; //-
        }
        self.checkpoint = pool.reward_per_token; //+
    }
}

#[error_code]
pub enum PoolError {
    NoStakers,
    Balance,
}
