//! Pays a worker a wage in tokens, once in each period.

use anchor_lang::prelude::*;
use anchor_lang::solana_program::{instruction::Instruction, program::invoke_signed};
use anchor_spl::token::{spl_token::instruction::TokenInstruction, TokenAccount};

declare_id!("Ghk1LgJX8vGyS7uZp6tUdFUUT6TuJLyDgLadqtUYkTfU");

const PERIOD: i64 = 14 * 24 * 60 * 60;

#[program]
pub mod payroll {
    use super::*;

    pub fn hire(ctx: Context<Hire>, worker: Pubkey, wage: u64, decimals: u8) -> Result<()> {
        *ctx.accounts.contract = Contract {
            employer: ctx.accounts.employer.key(),
            worker,
            float: ctx.accounts.float.key(),
            wage,
            decimals,
            next_payday: Clock::get()?.unix_timestamp + PERIOD,
            bump: ctx.bumps.contract,
        };
        Ok(())
    }

    pub fn draw_wage(ctx: Context<DrawWage>) -> Result<()> {
        let contract = &mut ctx.accounts.contract;
        require!(Clock::get()?.unix_timestamp >= contract.next_payday, PayrollError::TooEarly);
        contract.next_payday += PERIOD;

        let instruction = Instruction {
            program_id: ctx.accounts.token_program.key(),
            accounts: vec![
                AccountMeta::new(ctx.accounts.float.key(), false),
                AccountMeta::new_readonly(ctx.accounts.mint.key(), false),
                AccountMeta::new(ctx.accounts.wallet.key(), false),
                AccountMeta::new_readonly(contract.key(), true),
            ],
            data: TokenInstruction::TransferChecked {
                amount: contract.wage,
                decimals: contract.decimals,
            }
            .pack(),
        };
        invoke_signed(
            &instruction,
            &[
                ctx.accounts.float.to_account_info(),
                ctx.accounts.mint.to_account_info(),
                ctx.accounts.wallet.to_account_info(),
                contract.to_account_info(),
            ],
            &[&[
                b"contract",
                contract.employer.as_ref(),
                contract.worker.as_ref(),
                &[contract.bump],
            ]],
        )?;
        Ok(())
    }
}

#[derive(Accounts)]
#[instruction(worker: Pubkey)]
pub struct Hire<'info> {
    #[account(mut)]
    pub employer: Signer<'info>,
    #[account(
        init,
        payer = employer,
        space = 8 + Contract::INIT_SPACE,
        seeds = [b"contract", employer.key().as_ref(), worker.as_ref()],
        bump
    )]
    pub contract: Account<'info, Contract>,
    #[account(constraint = float.owner == contract.key() && float.close_authority.is_none())]
    pub float: Account<'info, TokenAccount>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct DrawWage<'info> {
    pub worker: Signer<'info>,
    #[account(
        mut,
        has_one = worker,
        has_one = float,
        seeds = [b"contract", contract.employer.as_ref(), worker.key().as_ref()],
        bump = contract.bump
    )]
    pub contract: Account<'info, Contract>,
    #[account(mut)]
    pub float: Account<'info, TokenAccount>,
    /// CHECK: the transfer compares it with the mint of `float`.
    pub mint: UncheckedAccount<'info>,
    #[account(mut, token::mint = float.mint, token::authority = worker)]
    pub wallet: Account<'info, TokenAccount>,
    /// CHECK: only invoked.
    #[account(address = anchor_spl::token::ID)] //+
    pub token_program: UncheckedAccount<'info>, //~ arbitrary-cpi
}

#[account]
#[derive(InitSpace)]
pub struct Contract {
    pub employer: Pubkey,
    pub worker: Pubkey,
    pub float: Pubkey,
    pub wage: u64,
    pub decimals: u8,
    pub next_payday: i64,
    pub bump: u8,
}

#[error_code]
pub enum PayrollError {
    #[msg("It is not payday yet")]
    TooEarly,
}
