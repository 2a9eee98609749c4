//! Savings that can be fixed for a week, for interest out of a budget that the banker funds.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("3XbxKqXXzFKcVQdqYgQg5JVUgseJLeKX9pfqr9pzF9qE");

const TERM: i64 = 7 * 86_400;
const INTEREST_DIVISOR: u64 = 100;
const PENALTY_DIVISOR: u64 = 20;

#[program]
pub mod term_savings {
    use super::*;

    pub fn charter(ctx: Context<Charter>) -> Result<()> {
        let Charter { banker, bank, mint, vault, .. } = ctx.accounts;
        bank.banker = banker.key();
        bank.bump = ctx.bumps.bank;
        let accounts = InitializeAccount3 {
            account: vault.to_account_info(),
            mint: mint.to_account_info(),
            authority: bank.to_account_info(),
        };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    /// The banker pays in or takes out the difference.
    pub fn set_budget(ctx: Context<Counter>, budget: u64) -> Result<()> {
        require_keys_eq!(ctx.accounts.customer.key(), ctx.accounts.bank.banker);
        let before = std::mem::replace(&mut ctx.accounts.bank.budget, budget);
        match budget.checked_sub(before) {
            Some(more) => ctx.accounts.receive(more),
            None => ctx.accounts.hand_out(before - budget),
        }
    }

    pub fn deposit(ctx: Context<Counter>, amount: u64) -> Result<()> {
        ctx.accounts.book.on_call += amount;
        ctx.accounts.bank.on_call += amount;
        ctx.accounts.receive(amount)
    }

    pub fn withdraw(ctx: Context<Counter>, amount: u64) -> Result<()> {
        require_gte!(ctx.accounts.book.on_call, amount);
        ctx.accounts.book.on_call -= amount;
        ctx.accounts.bank.on_call -= amount;
        ctx.accounts.hand_out(amount)
    }

    pub fn start_term(ctx: Context<Term>, amount: u64) -> Result<()> {
        let Term { bank, book, .. } = ctx.accounts;
        require_eq!(book.on_term, 0);
        require_gte!(book.on_call, amount);
        book.on_call -= amount;
        book.on_term = amount;
        book.matures_at = Clock::get()?.unix_timestamp + TERM;
        bank.on_call -= amount;
        bank.on_term += amount;
        Ok(())
    }

    /// Interest is paid as far as the budget goes.
    pub fn end_term(ctx: Context<Term>) -> Result<()> {
        let Term { bank, book, .. } = ctx.accounts;
        let principal = std::mem::take(&mut book.on_term);
        let proceeds = if Clock::get()?.unix_timestamp >= book.matures_at {
            let interest = (principal / INTEREST_DIVISOR).min(bank.budget);
            bank.budget -= interest;
            principal + interest
        } else {
            let penalty = principal / PENALTY_DIVISOR;
            bank.budget += penalty;
            principal - penalty
        };
        bank.on_term -= principal.min(proceeds); //-
        bank.on_term -= principal; //+
        bank.on_call += proceeds;
        book.on_call += proceeds;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Charter<'info> {
    #[account(mut)]
    pub banker: Signer<'info>,
    #[account(init, payer = banker, space = 8 + Bank::INIT_SPACE,
        seeds = [b"bank", banker.key().as_ref()], bump)]
    pub bank: Account<'info, Bank>,
    pub mint: Account<'info, Mint>,
    /// CHECK: Becomes a token account here.
    #[account(init, payer = banker, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", bank.key().as_ref()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Counter<'info> {
    #[account(mut)]
    pub customer: Signer<'info>,
    #[account(mut)]
    pub bank: Account<'info, Bank>,
    #[account(init_if_needed, payer = customer, space = 8 + Book::INIT_SPACE,
        seeds = [b"book", bank.key().as_ref(), customer.key().as_ref()], bump)]
    pub book: Account<'info, Book>,
    #[account(mut, token::mint = vault.mint, token::authority = customer)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", bank.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl Counter<'_> {
    fn receive(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.customer.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    fn hand_out(&self, amount: u64) -> Result<()> {
        let seeds: &[&[u8]] = &[b"bank", self.bank.banker.as_ref(), &[self.bank.bump]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.bank.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
    }
}

#[derive(Accounts)]
pub struct Term<'info> {
    pub customer: Signer<'info>,
    #[account(mut)]
    pub bank: Account<'info, Bank>,
    #[account(mut, seeds = [b"book", bank.key().as_ref(), customer.key().as_ref()], bump)]
    pub book: Account<'info, Book>,
}

#[account]
#[derive(InitSpace)]
pub struct Bank {
    pub banker: Pubkey,
    pub on_call: u64,
    pub on_term: u64,
    pub budget: u64,
    pub bump: u8,
}

#[account]
#[derive(InitSpace)]
pub struct Book {
    pub on_call: u64,
    pub on_term: u64,
    pub matures_at: i64,
}
