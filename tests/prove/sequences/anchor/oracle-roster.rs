//! Reporters post collateral to sit on a feed's roster, which counts those who are on duty.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("DFcnmKKh63KgaGGbfKaz9TeNpruVWjeL7wN9WehXGfdS");

#[program]
pub mod oracle_roster {
    use super::*;

    pub fn create_roster(ctx: Context<CreateRoster>) -> Result<()> {
        let CreateRoster { curator, roster, mint, vault, .. } = ctx.accounts;
        roster.curator = curator.key();
        roster.bump = ctx.bumps.roster;
        let accounts = InitializeAccount3 {
            account: vault.to_account_info(),
            mint: mint.to_account_info(),
            authority: roster.to_account_info(),
        };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn join(ctx: Context<Join>, collateral: u64) -> Result<()> {
        require!(collateral > 0, RosterError::NoCollateral);
        let Join { reporter, roster, seat, .. } = ctx.accounts;
        seat.roster = roster.key();
        seat.reporter = reporter.key();
        seat.collateral = collateral;
        seat.on_duty = true;
        roster.collateral += collateral;
        roster.on_duty += 1;
        ctx.accounts.lock(collateral)
    }

    pub fn report(ctx: Context<Duty>, value: i64) -> Result<()> {
        require!(ctx.accounts.seat.on_duty, RosterError::OffDuty);
        ctx.accounts.seat.value = value;
        ctx.accounts.seat.reported_at = Clock::get()?.unix_timestamp;
        Ok(())
    }

    pub fn stand_down(ctx: Context<Duty>) -> Result<()> {
        let Duty { roster, seat, .. } = ctx.accounts;
        require!(seat.on_duty, RosterError::OffDuty); //+
        seat.on_duty = false;
        roster.on_duty = roster.on_duty.checked_sub(1).ok_or(RosterError::Count)?;
        Ok(())
    }

    pub fn resume(ctx: Context<Duty>) -> Result<()> {
        let Duty { roster, seat, .. } = ctx.accounts;
        require!(!seat.on_duty, RosterError::OnDuty);
        seat.on_duty = true;
        roster.on_duty += 1;
        Ok(())
    }

    pub fn leave(ctx: Context<Leave>) -> Result<()> {
        let Leave { roster, seat, .. } = ctx.accounts;
        if seat.on_duty {
            roster.on_duty = roster.on_duty.checked_sub(1).ok_or(RosterError::Count)?;
        }
        let collateral = seat.collateral;
        roster.collateral -= collateral;
        ctx.accounts.unlock(collateral)
    }
}

#[derive(Accounts)]
pub struct CreateRoster<'info> {
    #[account(mut)]
    pub curator: Signer<'info>,
    #[account(init, payer = curator, space = 8 + Roster::INIT_SPACE,
        seeds = [b"roster", curator.key().as_ref()], bump)]
    pub roster: Account<'info, Roster>,
    pub mint: Account<'info, Mint>,
    /// CHECK: Becomes a token account here.
    #[account(init, payer = curator, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", roster.key().as_ref()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Join<'info> {
    #[account(mut)]
    pub reporter: Signer<'info>,
    #[account(mut)]
    pub roster: Account<'info, Roster>,
    #[account(init, payer = reporter, space = 8 + Seat::INIT_SPACE,
        seeds = [b"seat", roster.key().as_ref(), reporter.key().as_ref()], bump)]
    pub seat: Box<Account<'info, Seat>>,
    #[account(mut, token::mint = vault.mint, token::authority = reporter)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", roster.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl Join<'_> {
    fn lock(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.reporter.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }
}

#[derive(Accounts)]
pub struct Duty<'info> {
    pub reporter: Signer<'info>,
    #[account(mut)]
    pub roster: Account<'info, Roster>,
    #[account(mut, has_one = reporter, has_one = roster)]
    pub seat: Account<'info, Seat>,
}

#[derive(Accounts)]
pub struct Leave<'info> {
    #[account(mut)]
    pub reporter: Signer<'info>,
    #[account(mut)]
    pub roster: Account<'info, Roster>,
    #[account(mut, has_one = reporter, has_one = roster, close = reporter)]
    pub seat: Account<'info, Seat>,
    #[account(mut, token::mint = vault.mint, token::authority = reporter)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", roster.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

impl Leave<'_> {
    fn unlock(&self, amount: u64) -> Result<()> {
        let seeds: &[&[u8]] = &[b"roster", self.roster.curator.as_ref(), &[self.roster.bump]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.roster.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
    }
}

#[account]
#[derive(InitSpace)]
pub struct Roster {
    pub curator: Pubkey,
    pub collateral: u64,
    pub on_duty: u64,
    pub bump: u8,
}

#[account]
#[derive(InitSpace)]
pub struct Seat {
    pub roster: Pubkey,
    pub reporter: Pubkey,
    pub collateral: u64,
    pub value: i64,
    pub reported_at: i64,
    pub on_duty: bool,
}

#[error_code]
pub enum RosterError {
    NoCollateral,
    OffDuty,
    OnDuty,
    Count,
}
