//! A register of parcels. Owners sell them for SOL, or let an agent convey them.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{transfer, Transfer};

declare_id!("CL44VZ2nr7doAT1ZLvC9khBeoWsYYTKNF5dF6sBQ33bN");

const DUTY_DIVISOR: u64 = 50;

#[program]
pub mod title_deeds {
    use super::*;

    pub fn open_office(ctx: Context<OpenOffice>) -> Result<()> {
        ctx.accounts.office.registrar = ctx.accounts.registrar.key();
        Ok(())
    }

    pub fn register(ctx: Context<Register>, parcel: u16) -> Result<()> {
        let Register { owner, office, deed, .. } = ctx.accounts;
        deed.office = office.key();
        deed.owner = owner.key();
        deed.parcel = parcel;
        Ok(())
    }

    pub fn appoint(ctx: Context<Appoint>) -> Result<()> {
        ctx.accounts.deed.agent = Some(ctx.accounts.agent.key());
        Ok(())
    }

    pub fn dismiss(ctx: Context<Manage>) -> Result<()> {
        ctx.accounts.deed.agent = None;
        Ok(())
    }

    /// A price of zero takes the parcel off the market.
    pub fn list(ctx: Context<Manage>, price: u64) -> Result<()> {
        ctx.accounts.deed.price = price;
        Ok(())
    }

    pub fn buy(ctx: Context<Buy>, max_price: u64) -> Result<()> {
        let Buy { buyer, owner, office, deed, .. } = ctx.accounts;
        require!(deed.price > 0 && deed.price <= max_price, DeedError::NotOnOffer);
        let duty = deed.price / DUTY_DIVISOR;
        let payees = [(owner.to_account_info(), deed.price), (office.to_account_info(), duty)];
        for (to, lamports) in payees {
            let accounts = Transfer { from: buyer.to_account_info(), to };
            transfer(CpiContext::new(System::id(), accounts), lamports)?;
        }
        office.duties += duty;
        deed.owner = buyer.key();
        deed.agent = None; //+
        deed.price = 0;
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

    pub fn collect_duties(ctx: Context<CollectDuties>) -> Result<()> {
        let duties = std::mem::take(&mut ctx.accounts.office.duties);
        ctx.accounts.office.sub_lamports(duties)?;
        ctx.accounts.registrar.add_lamports(duties)?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct OpenOffice<'info> {
    #[account(mut)]
    pub registrar: Signer<'info>,
    #[account(init, payer = registrar, space = 8 + Office::INIT_SPACE)]
    pub office: Account<'info, Office>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
#[instruction(parcel: u16)]
pub struct Register<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    pub office: Account<'info, Office>,
    #[account(init, payer = owner, space = 8 + Deed::INIT_SPACE,
        seeds = [b"deed", office.key().as_ref(), &parcel.to_le_bytes()], bump)]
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
pub struct Manage<'info> {
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner)]
    pub deed: Account<'info, Deed>,
}

#[derive(Accounts)]
pub struct Buy<'info> {
    #[account(mut)]
    pub buyer: Signer<'info>,
    #[account(mut)]
    pub owner: SystemAccount<'info>,
    #[account(mut)]
    pub office: Account<'info, Office>,
    #[account(mut, has_one = owner, has_one = office)]
    pub deed: Account<'info, Deed>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Convey<'info> {
    pub signer: Signer<'info>,
    pub recipient: SystemAccount<'info>,
    #[account(mut)]
    pub deed: Account<'info, Deed>,
}

#[derive(Accounts)]
pub struct CollectDuties<'info> {
    #[account(mut)]
    pub registrar: Signer<'info>,
    #[account(mut, has_one = registrar)]
    pub office: Account<'info, Office>,
}

#[account]
#[derive(InitSpace)]
pub struct Office {
    pub registrar: Pubkey,
    pub duties: u64,
}

#[account]
#[derive(InitSpace)]
pub struct Deed {
    pub office: Pubkey,
    pub owner: Pubkey,
    pub price: u64,
    pub parcel: u16,
    pub agent: Option<Pubkey>,
}

#[error_code]
pub enum DeedError {
    NotOnOffer,
    NotAllowed,
}
