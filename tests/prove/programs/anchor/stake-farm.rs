//! Stakers put tokens into a farm's vault, and take them out again.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, Mint, Token, TokenAccount, Transfer};

declare_id!("7boQbSyXxayx2G5chwAGkBt2cwJJPLRDVcNkuXRLjJ8f");

#[program]
pub mod stake_farm {
    use super::*;

    pub fn create_farm(ctx: Context<CreateFarm>) -> Result<()> {
        let farm = &mut ctx.accounts.farm;
        farm.creator = ctx.accounts.creator.key();
        farm.mint = ctx.accounts.mint.key();
        farm.vault = ctx.accounts.vault.key();
        farm.bump = ctx.bumps.farm;
        Ok(())
    }

    pub fn stake(ctx: Context<Stake>, amount: u64) -> Result<()> {
        let accounts = Transfer {
            from: ctx.accounts.wallet.to_account_info(),
            to: ctx.accounts.vault.to_account_info(),
            authority: ctx.accounts.staker.to_account_info(),
        };
        token::transfer(CpiContext::new(ctx.accounts.token_program.key(), accounts), amount)?;
        let position = &mut ctx.accounts.position;
        position.staked = position.staked.checked_add(amount).ok_or(FarmError::Balance)?;
        Ok(())
    }

    pub fn unstake(ctx: Context<Unstake>, amount: u64) -> Result<()> {
        let position = &mut ctx.accounts.position;
        position.staked = position.staked.checked_sub(amount).ok_or(FarmError::Balance)?;
        let farm = &ctx.accounts.farm;
        let signer: &[&[&[u8]]] = &[&[b"farm", farm.creator.as_ref(), &[farm.bump]]];
        let accounts = Transfer {
            from: ctx.accounts.vault.to_account_info(),
            to: ctx.accounts.wallet.to_account_info(),
            authority: farm.to_account_info(),
        };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
    }
}

#[derive(Accounts)]
pub struct CreateFarm<'info> {
    #[account(mut)]
    pub creator: Signer<'info>,
    #[account(init, payer = creator, space = 105, seeds = [b"farm", creator.key().as_ref()], bump)]
    pub farm: Account<'info, Farm>,
    pub mint: Account<'info, Mint>,
    #[account(
        token::mint = mint,
        token::authority = farm,
        constraint = vault.close_authority.is_none(),
    )]
    pub vault: Account<'info, TokenAccount>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Stake<'info> {
    #[account(mut)]
    pub staker: Signer<'info>,
    pub farm: Account<'info, Farm>,
    #[account(
        init_if_needed,
        payer = staker,
        space = 16,
        seeds = [b"position", farm.key().as_ref(), staker.key().as_ref()],
        bump,
    )]
    pub position: Account<'info, Position>,
    #[account(mut, token::mint = farm.mint, token::authority = staker)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, token::mint = farm.mint)] //-
    #[account(mut, token::mint = farm.mint, address = farm.vault)] //+
    pub vault: Box<Account<'info, TokenAccount>>, //~ account-data-mismatch
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Unstake<'info> {
    pub staker: Signer<'info>,
    #[account(has_one = vault)]
    pub farm: Account<'info, Farm>,
    #[account(mut, seeds = [b"position", farm.key().as_ref(), staker.key().as_ref()], bump)]
    pub position: Account<'info, Position>,
    #[account(mut, token::mint = farm.mint)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[account]
pub struct Farm {
    pub creator: Pubkey,
    pub mint: Pubkey,
    pub vault: Pubkey,
    pub bump: u8,
}

#[account]
pub struct Position {
    pub staked: u64,
}

#[error_code]
pub enum FarmError {
    #[msg("The stake is out of range")]
    Balance,
}
