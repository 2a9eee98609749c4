//! Sells allocations of a token for SOL, at a price that the sale's operator may change.

use anchor_lang::prelude::*;
use anchor_lang::system_program;

declare_id!("GThXg8QhEfjNpKFmbAK1mU9AjN4kee3aPf8p1hF3ZLFx");

#[program]
pub mod launchpad {
    use super::*;

    pub fn create_sale(ctx: Context<CreateSale>, price: u64, supply: u64) -> Result<()> {
        let mut sale = ctx.accounts.sale.load_init()?;
        sale.operator = ctx.accounts.operator.key();
        sale.treasury = ctx.accounts.operator.key();
        sale.price = price;
        sale.remaining = supply;
        Ok(())
    }

    pub fn configure(ctx: Context<Configure>, price: u64, treasury: Pubkey) -> Result<()> {
        require_gt!(price, 0);
        let mut sale = ctx.accounts.sale.load_mut()?;
        sale.price = price;
        sale.treasury = treasury;
        Ok(())
    }

    pub fn reserve(ctx: Context<Reserve>, units: u64, max_cost: u64) -> Result<()> {
        let mut sale = ctx.accounts.sale.load_mut()?;
        let cost = sale.price.checked_mul(units).ok_or(SaleError::TooDear)?;
        require!(cost <= max_cost, SaleError::TooDear);
        sale.remaining = sale.remaining.checked_sub(units).ok_or(SaleError::SoldOut)?;
        ctx.accounts.allocation.set_inner(Allocation {
            sale: ctx.accounts.sale.key(),
            buyer: ctx.accounts.buyer.key(),
            units,
        });
        let payment = system_program::Transfer {
            from: ctx.accounts.buyer.to_account_info(),
            to: ctx.accounts.treasury.to_account_info(),
        };
        system_program::transfer(CpiContext::new(system_program::ID, payment), cost)
    }
}

#[derive(Accounts)]
pub struct CreateSale<'info> {
    #[account(init, payer = operator, space = 8 + std::mem::size_of::<Sale>())]
    pub sale: AccountLoader<'info, Sale>,
    #[account(mut)]
    pub operator: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Configure<'info> {
    #[account(mut, has_one = operator)]
    pub sale: AccountLoader<'info, Sale>,
    /// CHECK: holds no data.
    #[account(signer)] //+
    pub operator: UncheckedAccount<'info>, //~ missing-signer
}

#[derive(Accounts)]
pub struct Reserve<'info> {
    #[account(mut, has_one = treasury)]
    pub sale: AccountLoader<'info, Sale>,
    #[account(init, payer = buyer, space = 8 + 32 + 32 + 8)]
    pub allocation: Account<'info, Allocation>,
    #[account(mut)]
    pub buyer: Signer<'info>,
    #[account(mut)]
    pub treasury: SystemAccount<'info>,
    pub system_program: Program<'info, System>,
}

#[account(zero_copy(unsafe))]
#[repr(C)]
pub struct Sale {
    pub operator: Pubkey,
    pub treasury: Pubkey,
    pub price: u64,
    pub remaining: u64,
}

#[account]
pub struct Allocation {
    pub sale: Pubkey,
    pub buyer: Pubkey,
    pub units: u64,
}

#[error_code]
pub enum SaleError {
    SoldOut,
    TooDear,
}
