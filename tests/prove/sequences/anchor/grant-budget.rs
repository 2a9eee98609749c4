//! A foundation awards grants out of a budget. After its deadline, anyone may wind a grant up.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("6bG331XPUxeNdSmm7nn8PzJ2Hrao4wAtdcqarqet9ds3");

#[program]
pub mod grant_budget {
    use super::*;

    pub fn open_budget(ctx: Context<OpenBudget>) -> Result<()> {
        let OpenBudget { admin, budget, mint, vault, .. } = ctx.accounts;
        budget.admin = admin.key();
        budget.vault = vault.key();
        budget.bump = ctx.bumps.budget;
        let (account, mint) = (vault.to_account_info(), mint.to_account_info());
        let accounts = InitializeAccount3 { account, mint, authority: budget.to_account_info() };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn fund(ctx: Context<Treasury>, amount: u64) -> Result<()> {
        let Treasury { admin, budget, wallet, vault, .. } = ctx.accounts;
        budget.available += amount;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: admin.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn reclaim(ctx: Context<Treasury>, amount: u64) -> Result<()> {
        let Treasury { budget, wallet, vault, .. } = ctx.accounts;
        budget.available = budget.available.checked_sub(amount).ok_or(GrantError::Funds)?;
        pay(budget, vault, wallet, amount)
    }

    pub fn award(ctx: Context<Award>, amount: u64, days: u8) -> Result<()> {
        let Award { budget, grant, grantee, .. } = ctx.accounts;
        budget.available = budget.available.checked_sub(amount).ok_or(GrantError::Funds)?;
        budget.committed += amount;
        let deadline = Clock::get()?.unix_timestamp + (days as i64 + 1) * 86_400;
        let (budget, grantee) = (budget.key(), grantee.key());
        grant.set_inner(Grant { budget, grantee, amount, undrawn: amount, deadline });
        Ok(())
    }

    pub fn draw(ctx: Context<Draw>, amount: u64) -> Result<()> {
        let Draw { budget, grant, wallet, vault, .. } = ctx.accounts;
        require!(Clock::get()?.unix_timestamp < grant.deadline, GrantError::Deadline);
        grant.undrawn = grant.undrawn.checked_sub(amount).ok_or(GrantError::Funds)?;
        budget.committed -= amount;
        pay(budget, vault, wallet, amount)
    }

    pub fn wind_up(ctx: Context<WindUp>) -> Result<()> {
        let WindUp { budget, grant, .. } = ctx.accounts;
        require!(Clock::get()?.unix_timestamp >= grant.deadline, GrantError::Deadline);
        budget.committed -= grant.undrawn;
        budget.available += grant.amount; //-
        budget.available += grant.undrawn; //+
        Ok(())
    }
}

fn pay<'info>(
    budget: &Account<'info, Budget>,
    vault: &Account<'info, TokenAccount>,
    wallet: &Account<'info, TokenAccount>,
    amount: u64,
) -> Result<()> {
    let signer: &[&[&[u8]]] = &[&[b"budget", budget.admin.as_ref(), &[budget.bump]]];
    let (from, to) = (vault.to_account_info(), wallet.to_account_info());
    let accounts = Transfer { from, to, authority: budget.to_account_info() };
    token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
}

#[derive(Accounts)]
pub struct OpenBudget<'info> {
    #[account(mut)]
    pub admin: Signer<'info>,
    #[account(init, payer = admin, space = 89, seeds = [b"budget", admin.key().as_ref()], bump)]
    pub budget: Account<'info, Budget>,
    pub mint: Account<'info, Mint>,
    /// CHECK: becomes the budget's token account.
    #[account(
        init, payer = admin, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", budget.key().as_ref()], bump,
    )]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Treasury<'info> {
    pub admin: Signer<'info>,
    #[account(mut, has_one = admin, has_one = vault)]
    pub budget: Account<'info, Budget>,
    #[account(mut, token::mint = vault.mint, token::authority = admin)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[derive(Accounts)]
pub struct Award<'info> {
    #[account(mut)]
    pub admin: Signer<'info>,
    pub grantee: SystemAccount<'info>,
    #[account(mut, has_one = admin)]
    pub budget: Account<'info, Budget>,
    #[account(init, payer = admin, space = 96)]
    pub grant: Account<'info, Grant>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Draw<'info> {
    pub grantee: Signer<'info>,
    #[account(mut, has_one = vault)]
    pub budget: Account<'info, Budget>,
    #[account(mut, has_one = budget, has_one = grantee)]
    pub grant: Account<'info, Grant>,
    #[account(mut, token::mint = vault.mint, token::authority = grantee)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[derive(Accounts)]
pub struct WindUp<'info> {
    #[account(mut)]
    pub admin: SystemAccount<'info>,
    #[account(mut, has_one = admin)]
    pub budget: Account<'info, Budget>,
    #[account(mut, has_one = budget, close = admin)]
    pub grant: Account<'info, Grant>,
}

#[account]
pub struct Budget {
    pub admin: Pubkey,
    pub vault: Pubkey,
    pub available: u64,
    pub committed: u64,
    pub bump: u8,
}

#[account]
pub struct Grant {
    pub budget: Pubkey,
    pub grantee: Pubkey,
    pub amount: u64,
    pub undrawn: u64,
    pub deadline: i64,
}

#[error_code]
pub enum GrantError {
    Funds,
    Deadline,
}
