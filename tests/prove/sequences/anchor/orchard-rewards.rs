//! Streams rewards, which a steward pays in, to those who stake the same token.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("HWX8LREknXAfwnnN66YRAKVAPyznGCGZTRA9jQSLnAV9");

const SCALE: u128 = 1_000_000_000_000_000_000;

#[program]
pub mod orchard_rewards {
    use super::*;

    pub fn plant(ctx: Context<Plant>, per_second: u32) -> Result<()> {
        let Plant { steward, orchard, mint, vault, .. } = ctx.accounts;
        orchard.steward = steward.key();
        orchard.per_second = per_second;
        orchard.bump = ctx.bumps.orchard;
        let accounts = InitializeAccount3 {
            account: vault.to_account_info(),
            mint: mint.to_account_info(),
            authority: orchard.to_account_info(),
        };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn fund(ctx: Context<Tend>, amount: u64) -> Result<()> {
        require_keys_eq!(ctx.accounts.user.key(), ctx.accounts.orchard.steward);
        ctx.accounts.accrue()?;
        ctx.accounts.orchard.reserve += amount;
        ctx.accounts.pay_in(amount)
    }

    pub fn stake(ctx: Context<Tend>, amount: u64) -> Result<()> {
        ctx.accounts.accrue()?;
        ctx.accounts.plot.staked += amount;
        ctx.accounts.orchard.staked += amount;
        ctx.accounts.pay_in(amount)
    }

    pub fn unstake(ctx: Context<Tend>, amount: u64) -> Result<()> {
        require_gte!(ctx.accounts.plot.staked, amount);
        ctx.accounts.accrue()?;
        ctx.accounts.plot.staked -= amount;
        ctx.accounts.orchard.staked -= amount;
        ctx.accounts.pay_out(amount)
    }

    pub fn harvest(ctx: Context<Tend>) -> Result<()> {
        ctx.accounts.accrue()?;
        let amount = std::mem::take(&mut ctx.accounts.plot.earned);
        ctx.accounts.pay_out(amount)
    }
}

#[derive(Accounts)]
pub struct Plant<'info> {
    #[account(mut)]
    pub steward: Signer<'info>,
    #[account(init, payer = steward, space = 8 + Orchard::INIT_SPACE,
        seeds = [b"orchard", steward.key().as_ref()], bump)]
    pub orchard: Account<'info, Orchard>,
    pub mint: Account<'info, Mint>,
    /// CHECK: Becomes a token account here.
    #[account(init, payer = steward, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", orchard.key().as_ref()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Tend<'info> {
    #[account(mut)]
    pub user: Signer<'info>,
    #[account(mut)]
    pub orchard: Box<Account<'info, Orchard>>,
    #[account(init_if_needed, payer = user, space = 8 + Plot::INIT_SPACE,
        seeds = [b"plot", orchard.key().as_ref(), user.key().as_ref()], bump)]
    pub plot: Box<Account<'info, Plot>>,
    #[account(mut, token::mint = vault.mint, token::authority = user)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", orchard.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl Tend<'_> {
    fn accrue(&mut self) -> Result<()> {
        let Self { orchard, plot, .. } = self;
        let now = Clock::get()?.unix_timestamp.max(orchard.updated_at);
        if orchard.staked > 0 {
            let due = ((now - orchard.updated_at) as u64).saturating_mul(orchard.per_second.into());
            let emitted = due.min(orchard.reserve);
            let step = emitted as u128 * SCALE / orchard.staked as u128;
            orchard.reserve -= emitted;
            orchard.index = orchard.index.wrapping_add(step);
        }
        orchard.updated_at = now;
        if plot.staked > 0 {
            let growth = orchard.index.wrapping_sub(plot.index);
            plot.earned += (growth * plot.staked as u128 / SCALE) as u64;
            plot.index = orchard.index; //-
        }
        plot.index = orchard.index; //+
        Ok(())
    }

    fn pay_in(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.user.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    fn pay_out(&self, amount: u64) -> Result<()> {
        let seeds: &[&[u8]] = &[b"orchard", self.orchard.steward.as_ref(), &[self.orchard.bump]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.orchard.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
    }
}

#[account]
#[derive(InitSpace)]
pub struct Orchard {
    pub steward: Pubkey,
    pub staked: u64,
    pub reserve: u64,
    pub index: u128,
    pub updated_at: i64,
    pub per_second: u32,
    pub bump: u8,
}

#[account]
#[derive(InitSpace)]
pub struct Plot {
    pub staked: u64,
    pub earned: u64,
    pub index: u128,
}
