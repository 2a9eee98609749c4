//! Deeds to parcels of land in a game. An owner may sell one, give it away, or name an agent.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{self, Transfer};

declare_id!("7Uc9V3HprJK3h1BFNmyhYgDrDMZ5XhwzeS85V5eWtt8M");

#[program]
pub mod land_deeds {
    use super::*;

    pub fn register(ctx: Context<Register>, parcel: u32) -> Result<()> {
        let owner = ctx.accounts.owner.key();
        ctx.accounts.deed.set_inner(Deed { owner, agent: None, parcel, price: 0, sales: 0 });
        Ok(())
    }

    pub fn appoint(ctx: Context<Appoint>) -> Result<()> {
        ctx.accounts.deed.agent = Some(ctx.accounts.agent.key());
        Ok(())
    }

    pub fn dismiss(ctx: Context<Amend>) -> Result<()> {
        ctx.accounts.deed.agent = None;
        Ok(())
    }

    /// A price of zero takes the parcel off the market.
    pub fn list(ctx: Context<Amend>, price: u64) -> Result<()> {
        ctx.accounts.deed.price = price;
        Ok(())
    }

    pub fn convey(ctx: Context<Convey>) -> Result<()> {
        let Convey { signer, recipient, deed } = ctx.accounts;
        let allowed = deed.owner == signer.key() || deed.agent == Some(signer.key());
        require!(allowed, DeedError::NotAllowed);
        deed.owner = recipient.key();
        deed.agent = None;
        deed.price = 0;
        Ok(())
    }

    pub fn buy(ctx: Context<Buy>, max_price: u64) -> Result<()> {
        let Buy { buyer, owner, deed, .. } = ctx.accounts;
        require!(deed.price > 0, DeedError::NotForSale);
        require!(deed.price <= max_price, DeedError::TooDear);
        let accounts = Transfer { from: buyer.to_account_info(), to: owner.to_account_info() };
        system_program::transfer(CpiContext::new(system_program::ID, accounts), deed.price)?;
        emit!(Sold { parcel: deed.parcel, price: deed.price });
        deed.owner = buyer.key();
        deed.agent = None; //+
        deed.price = 0;
        deed.sales += 1;
        Ok(())
    }

    pub fn surrender(_ctx: Context<Surrender>) -> Result<()> {
        Ok(())
    }
}

#[derive(Accounts)]
#[instruction(parcel: u32)]
pub struct Register<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(
        init,
        payer = owner,
        space = 8 + Deed::INIT_SPACE,
        seeds = [b"deed", parcel.to_le_bytes().as_ref()],
        bump,
    )]
    pub deed: Account<'info, Deed>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Appoint<'info> {
    pub owner: Signer<'info>,
    pub agent: SystemAccount<'info>,
    #[account(mut, has_one = owner)]
    pub deed: Account<'info, Deed>,
}

#[derive(Accounts)]
pub struct Amend<'info> {
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner)]
    pub deed: Account<'info, Deed>,
}

#[derive(Accounts)]
pub struct Convey<'info> {
    pub signer: Signer<'info>,
    pub recipient: SystemAccount<'info>,
    #[account(mut)]
    pub deed: Account<'info, Deed>,
}

#[derive(Accounts)]
pub struct Buy<'info> {
    #[account(mut)]
    pub buyer: Signer<'info>,
    #[account(mut)]
    pub owner: SystemAccount<'info>,
    #[account(mut, has_one = owner)]
    pub deed: Account<'info, Deed>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Surrender<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner, close = owner)]
    pub deed: Account<'info, Deed>,
}

#[account]
#[derive(InitSpace)]
pub struct Deed {
    pub owner: Pubkey,
    pub parcel: u32,
    pub price: u64,
    pub sales: u64,
    pub agent: Option<Pubkey>,
}

#[event]
pub struct Sold {
    pub parcel: u32,
    pub price: u64,
}

#[error_code]
pub enum DeedError {
    NotAllowed,
    NotForSale,
    TooDear,
}
