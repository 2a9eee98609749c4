//! Makers offer tokens for SOL at a price per lot. Takers pay the market's operator 0.5% on top.

use anchor_lang::prelude::*;
use anchor_lang::solana_program::{program::invoke, system_instruction};
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("8aVYZhc1xejBPTgBdk9imZtJG3qKtigCsj7cpkCzqp6o");

const LOT: u128 = 1_000;

#[program]
pub mod limit_orders {
    use super::*;

    pub fn open_market(ctx: Context<OpenMarket>) -> Result<()> {
        let OpenMarket { operator, market, mint, vault, .. } = ctx.accounts;
        let bump = ctx.bumps.market;
        market.set_inner(Market { operator: operator.key(), vault: vault.key(), bump });
        let (account, mint) = (vault.to_account_info(), mint.to_account_info());
        let accounts = InitializeAccount3 { account, mint, authority: market.to_account_info() };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    /// Places an order, or adds to the one that stands and gives it the new price.
    pub fn place(ctx: Context<Quote>, amount: u64, price: u64) -> Result<()> {
        require!(amount > 0 && price > 0, OrderError::Size);
        let Quote { maker, order, wallet, vault, .. } = ctx.accounts;
        order.remaining += amount;
        order.price = price;
        order.live = true;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: maker.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn cancel(ctx: Context<Quote>) -> Result<()> {
        let Quote { market, order, wallet, vault, .. } = ctx.accounts;
        require!(order.live, OrderError::NotLive);
        release(market, vault, wallet, order.remaining)?;
        order.live = false;
        order.price = 0;
        order.remaining = 0; //+
        Ok(())
    }

    pub fn fill(ctx: Context<Fill>, amount: u64, max_price: u64) -> Result<()> {
        let Fill { taker, maker, operator, market, order, wallet, vault, .. } = ctx.accounts;
        require!(order.live, OrderError::NotLive);
        require!(order.price <= max_price, OrderError::Price);
        order.remaining = order.remaining.checked_sub(amount).ok_or(OrderError::Size)?;
        let cost = (amount as u128 * order.price as u128).div_ceil(LOT);
        let cost = u64::try_from(cost).map_err(|_| OrderError::Size)?;
        for (payee, lamports) in [(maker, cost), (operator, cost / 200)] {
            invoke(
                &system_instruction::transfer(taker.key, payee.key, lamports),
                &[taker.to_account_info(), payee.to_account_info()],
            )?;
        }
        release(market, vault, wallet, amount)
    }
}

fn release<'info>(
    market: &Account<'info, Market>,
    vault: &Account<'info, TokenAccount>,
    wallet: &Account<'info, TokenAccount>,
    amount: u64,
) -> Result<()> {
    let signer: &[&[&[u8]]] = &[&[b"market", market.operator.as_ref(), &[market.bump]]];
    let (from, to) = (vault.to_account_info(), wallet.to_account_info());
    let accounts = Transfer { from, to, authority: market.to_account_info() };
    token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
}

#[derive(Accounts)]
pub struct OpenMarket<'info> {
    #[account(mut)]
    pub operator: Signer<'info>,
    #[account(
        init, payer = operator, space = 73, seeds = [b"market", operator.key().as_ref()], bump,
    )]
    pub market: Account<'info, Market>,
    pub mint: Account<'info, Mint>,
    /// CHECK: becomes the market's token account.
    #[account(
        init, payer = operator, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", market.key().as_ref()], bump,
    )]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Quote<'info> {
    #[account(mut)]
    pub maker: Signer<'info>,
    #[account(has_one = vault)]
    pub market: Account<'info, Market>,
    #[account(
        init_if_needed, payer = maker, space = 25,
        seeds = [b"order", market.key().as_ref(), maker.key().as_ref()], bump,
    )]
    pub order: Account<'info, Order>,
    #[account(mut, token::mint = vault.mint, token::authority = maker)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Fill<'info> {
    #[account(mut)]
    pub taker: Signer<'info>,
    #[account(mut)]
    pub maker: SystemAccount<'info>,
    #[account(mut)]
    pub operator: SystemAccount<'info>,
    #[account(has_one = operator, has_one = vault)]
    pub market: Account<'info, Market>,
    #[account(mut, seeds = [b"order", market.key().as_ref(), maker.key().as_ref()], bump)]
    pub order: Account<'info, Order>,
    #[account(mut, token::mint = vault.mint, token::authority = taker)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[account]
pub struct Market {
    pub operator: Pubkey,
    pub vault: Pubkey,
    pub bump: u8,
}

#[account]
pub struct Order {
    pub remaining: u64,
    pub price: u64,
    pub live: bool,
}

#[error_code]
pub enum OrderError {
    Size,
    Price,
    NotLive,
}
