//! A merchant opens a store under a handle. Customers pay the store, and the merchant sweeps it.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{self, Transfer};

declare_id!("4R2PDJfqAniSNCft7oW8vziLPhYzFtae14LCVTrcemBB");

pub const STORE_SEED: &[u8] = b"store";

#[program]
pub mod storefront {
    use super::*;

    pub fn open_store(ctx: Context<OpenStore>, handle: String) -> Result<()> {
        let store = &mut ctx.accounts.store;
        store.merchant = ctx.accounts.merchant.key();
        store.handle = handle;
        store.bump = ctx.bumps.store;
        Ok(())
    }

    pub fn checkout(ctx: Context<Checkout>, total: u64) -> Result<()> {
        let cpi = CpiContext::new(
            ctx.accounts.system_program.key(),
            Transfer {
                from: ctx.accounts.customer.to_account_info(),
                to: ctx.accounts.store.to_account_info(),
            },
        );
        system_program::transfer(cpi, total)?;
        let store = &mut ctx.accounts.store;
        store.sales = store.sales.checked_add(total).ok_or(ProgramError::ArithmeticOverflow)?;
        Ok(())
    }

    pub fn sweep(ctx: Context<Sweep>) -> Result<()> {
        let sales = ctx.accounts.store.sales;
        ctx.accounts.store.sales = 0;
        ctx.accounts.store.sub_lamports(sales)?;
        ctx.accounts.merchant.add_lamports(sales)?;
        Ok(())
    }
}

#[derive(Accounts)]
#[instruction(handle: String)]
pub struct OpenStore<'info> {
    #[account(mut)]
    pub merchant: Signer<'info>,
    #[account(
        init_if_needed, //-
        init, //+
        payer = merchant,
        space = 8 + Store::INIT_SPACE,
        seeds = [STORE_SEED, handle.as_bytes()],
        bump,
    )]
    pub store: Account<'info, Store>, //~ reinitialization
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Checkout<'info> {
    #[account(mut)]
    pub customer: Signer<'info>,
    #[account(mut, seeds = [STORE_SEED, store.handle.as_bytes()], bump = store.bump)]
    pub store: Account<'info, Store>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Sweep<'info> {
    #[account(mut)]
    pub merchant: Signer<'info>,
    #[account(mut, has_one = merchant)]
    pub store: Account<'info, Store>,
}

#[account]
#[derive(InitSpace)]
pub struct Store {
    pub merchant: Pubkey,
    #[max_len(32)]
    pub handle: String,
    pub sales: u64,
    pub bump: u8,
}
