//! A student saves for tuition, and sponsors add gifts, which are revocable until term starts.

use anchor_lang::prelude::*;
use anchor_spl::token::{
    self, CloseAccount, InitializeAccount3, Mint, Token, TokenAccount, Transfer,
};

declare_id!("7VqYEQH7g1h6e5vCW8QoT2gyfvjQYQ154tQKV6mm6rh4");

const SAVING_PERIOD: i64 = 3 * 86_400;
const RETRACTION_DIVISOR: u64 = 25;

#[program]
pub mod scholarship_fund {
    use super::*;

    pub fn open(ctx: Context<Open>) -> Result<()> {
        let Open { student, fund, mint, vault, .. } = ctx.accounts;
        fund.student = student.key();
        fund.term_starts = Clock::get()?.unix_timestamp + SAVING_PERIOD;
        fund.bump = ctx.bumps.fund;
        let accounts = InitializeAccount3 {
            account: vault.to_account_info(),
            mint: mint.to_account_info(),
            authority: fund.to_account_info(),
        };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn save(ctx: Context<Own>, amount: u64) -> Result<()> {
        ctx.accounts.fund.saved += amount;
        ctx.accounts.put(amount)
    }

    pub fn give(ctx: Context<Sponsor>, amount: u64) -> Result<()> {
        ctx.accounts.gift.amount += amount;
        ctx.accounts.fund.gifted += amount;
        ctx.accounts.put(amount)
    }

    /// Costs a fee of 4%.
    pub fn retract(ctx: Context<Sponsor>) -> Result<()> {
        require_gt!(ctx.accounts.fund.term_starts, Clock::get()?.unix_timestamp);
        let amount = std::mem::take(&mut ctx.accounts.gift.amount);
        ctx.accounts.fund.gifted -= amount;
        ctx.accounts.give_back(amount - amount / RETRACTION_DIVISOR)?;
        ctx.accounts.gift.close(ctx.accounts.sponsor.to_account_info())
    }

    pub fn draw(ctx: Context<Own>) -> Result<()> {
        let Own { student, fund, wallet, vault, .. } = ctx.accounts;
        require_gte!(Clock::get()?.unix_timestamp, fund.term_starts);
        let amount = fund.saved + fund.gifted; //-
        let amount = vault.amount; //+
        fund.saved = 0;
        fund.gifted = 0;
        let signer: &[&[&[u8]]] = &[&[b"fund", student.key.as_ref(), &[fund.bump]]];
        let (from, to) = (vault.to_account_info(), wallet.to_account_info());
        let accounts = Transfer { from, to, authority: fund.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)?;
        let accounts = CloseAccount {
            account: vault.to_account_info(),
            destination: student.to_account_info(),
            authority: fund.to_account_info(),
        };
        token::close_account(CpiContext::new_with_signer(token::ID, accounts, signer))
    }

    /// Returns the rent of a gift's record once the gift is final.
    pub fn archive(ctx: Context<Archive>) -> Result<()> {
        require_gte!(Clock::get()?.unix_timestamp, ctx.accounts.fund.term_starts);
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Open<'info> {
    #[account(mut)]
    pub student: Signer<'info>,
    #[account(init, payer = student, space = 8 + Fund::INIT_SPACE,
        seeds = [b"fund", student.key().as_ref()], bump)]
    pub fund: Account<'info, Fund>,
    pub mint: Account<'info, Mint>,
    /// CHECK: Becomes a token account here.
    #[account(init, payer = student, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", fund.key().as_ref()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Own<'info> {
    #[account(mut)]
    pub student: Signer<'info>,
    #[account(mut, has_one = student)]
    pub fund: Account<'info, Fund>,
    #[account(mut, token::mint = vault.mint, token::authority = student)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", fund.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

impl Own<'_> {
    fn put(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.student.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }
}

#[derive(Accounts)]
pub struct Sponsor<'info> {
    #[account(mut)]
    pub sponsor: Signer<'info>,
    #[account(mut)]
    pub fund: Account<'info, Fund>,
    #[account(init_if_needed, payer = sponsor, space = 16,
        seeds = [b"gift", fund.key().as_ref(), sponsor.key().as_ref()], bump)]
    pub gift: Account<'info, Gift>,
    #[account(mut, token::mint = vault.mint, token::authority = sponsor)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", fund.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl Sponsor<'_> {
    fn put(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.sponsor.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    fn give_back(&self, amount: u64) -> Result<()> {
        let seeds: &[&[u8]] = &[b"fund", self.fund.student.as_ref(), &[self.fund.bump]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.fund.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
    }
}

#[derive(Accounts)]
pub struct Archive<'info> {
    #[account(mut)]
    pub sponsor: Signer<'info>,
    pub fund: Account<'info, Fund>,
    #[account(mut, close = sponsor,
        seeds = [b"gift", fund.key().as_ref(), sponsor.key().as_ref()], bump)]
    pub gift: Account<'info, Gift>,
}

#[account]
#[derive(InitSpace)]
pub struct Fund {
    pub student: Pubkey,
    pub saved: u64,
    pub gifted: u64,
    pub term_starts: i64,
    pub bump: u8,
}

#[account]
pub struct Gift {
    pub amount: u64,
}
