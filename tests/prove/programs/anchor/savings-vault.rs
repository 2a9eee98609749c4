//! Keeps a saver's SOL in a vault of their own, with a limit on each withdrawal.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{transfer, Transfer};

declare_id!("7eQkWTtJFZmC4BCAwYdnBpsWWGkEyQWCp35UiZDtN9TS");

#[program]
pub mod savings_vault {
    use super::*;

    pub fn open(ctx: Context<Open>, limit: u64, deposit: u64) -> Result<()> {
        ctx.accounts.plan.set_inner(Plan {
            saver: ctx.accounts.saver.key(),
            limit,
            bump: ctx.bumps.plan,
            vault_bump: ctx.bumps.vault,
        });
        let accounts = Transfer {
            from: ctx.accounts.saver.to_account_info(),
            to: ctx.accounts.vault.to_account_info(),
        };
        transfer(CpiContext::new(ctx.accounts.system_program.key(), accounts), deposit)
    }

    pub fn withdraw(ctx: Context<Withdraw>, amount: u64) -> Result<()> {
        let plan = &ctx.accounts.plan;
        require!(amount > 0 && amount <= plan.limit, SavingsError::OutsideLimit);

        let plan_key = plan.key();
        let seeds: &[&[u8]] = &[b"vault", plan_key.as_ref(), &[plan.vault_bump]];
        let accounts = Transfer {
            from: ctx.accounts.vault.to_account_info(),
            to: ctx.accounts.recipient.to_account_info(),
        };
        let system_program = ctx.accounts.system_program.key();
        transfer(CpiContext::new_with_signer(system_program, accounts, &[seeds]), amount)
    }
}

#[derive(Accounts)]
pub struct Open<'info> {
    #[account(mut)]
    pub saver: Signer<'info>,
    #[account(
        init,
        payer = saver,
        space = 8 + Plan::INIT_SPACE,
        seeds = [b"plan", saver.key().as_ref()],
        bump,
    )]
    pub plan: Account<'info, Plan>,
    #[account(mut, seeds = [b"vault", plan.key().as_ref()], bump)]
    pub vault: SystemAccount<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Withdraw<'info> {
    pub saver: SystemAccount<'info>, //~ missing-signer //-
    pub saver: Signer<'info>, //+
    #[account(has_one = saver, seeds = [b"plan", saver.key().as_ref()], bump = plan.bump)]
    pub plan: Account<'info, Plan>,
    #[account(mut, seeds = [b"vault", plan.key().as_ref()], bump = plan.vault_bump)]
    pub vault: SystemAccount<'info>,
    #[account(mut)]
    pub recipient: SystemAccount<'info>,
    pub system_program: Program<'info, System>,
}

#[account]
#[derive(InitSpace)]
pub struct Plan {
    pub saver: Pubkey,
    pub limit: u64,
    pub bump: u8,
    pub vault_bump: u8,
}

#[error_code]
pub enum SavingsError {
    #[msg("The amount is outside the plan's limit")]
    OutsideLimit,
}
