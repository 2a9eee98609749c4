//! Film makers pitch to a fund. Its commissioners choose whom to pay.

use anchor_lang::prelude::*;

declare_id!("BvAiRxaJW7cJq4bGgf5PStMpAK2sBizszAnV2noCPhRH");

#[program]
pub mod film_fund {
    use super::*;

    pub fn establish(ctx: Context<Establish>, spending_cap: u64) -> Result<()> {
        ctx.accounts.fund.disbursed = 0;
        ctx.accounts.commissioner.set_inner(Commissioner {
            fund: ctx.accounts.fund.key(),
            wallet: ctx.accounts.founder.key(),
            spending_cap,
        });
        Ok(())
    }

    pub fn submit_pitch(ctx: Context<SubmitPitch>, budget: u64, logline: String) -> Result<()> {
        ctx.accounts.pitch.set_inner(Pitch {
            fund: ctx.accounts.fund.key(),
            director: ctx.accounts.director.key(),
            budget,
            logline,
        });
        Ok(())
    }

    pub fn disburse(ctx: Context<Disburse>, amount: u64) -> Result<()> {
        let data = ctx.accounts.commissioner.try_borrow_data()?;
        let commissioner = Commissioner::try_deserialize_unchecked(&mut &data[..])?; //-
        let commissioner = Commissioner::try_deserialize(&mut &data[..])?; //+
        require_keys_eq!(commissioner.fund, ctx.accounts.fund.key());
        require_keys_eq!(commissioner.wallet, ctx.accounts.wallet.key());
        require_gte!(commissioner.spending_cap, amount);

        let fund = &mut ctx.accounts.fund;
        fund.disbursed = fund.disbursed.saturating_add(amount);
        fund.sub_lamports(amount)?;
        ctx.accounts.studio.add_lamports(amount)?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Establish<'info> {
    #[account(mut)]
    pub founder: Signer<'info>,
    #[account(init, payer = founder, space = 8 + 8)]
    pub fund: Account<'info, Fund>,
    #[account(init, payer = founder, space = 8 + 32 + 32 + 8)]
    pub commissioner: Account<'info, Commissioner>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct SubmitPitch<'info> {
    #[account(mut)]
    pub director: Signer<'info>,
    pub fund: Account<'info, Fund>,
    #[account(init, payer = director, space = 8 + 32 + 32 + 8 + 4 + 200)]
    pub pitch: Account<'info, Pitch>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Disburse<'info> {
    pub wallet: Signer<'info>,
    /// CHECK: deserialized in the handler.
    #[account(owner = crate::ID)]
    pub commissioner: UncheckedAccount<'info>, //~ type-confusion
    #[account(mut)]
    pub fund: Account<'info, Fund>,
    #[account(mut)]
    pub studio: SystemAccount<'info>,
}

/// Donors send SOL straight to this account.
#[account]
pub struct Fund {
    pub disbursed: u64,
}

#[account]
pub struct Commissioner {
    pub fund: Pubkey,
    pub wallet: Pubkey,
    pub spending_cap: u64,
}

#[account]
pub struct Pitch {
    pub fund: Pubkey,
    pub director: Pubkey,
    pub budget: u64,
    pub logline: String,
}
