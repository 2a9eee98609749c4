//! Pays a farmer when a weather station reports enough rain.

use anchor_lang::{prelude::*, system_program};

declare_id!("BikKMNHXpXpu9gzSbyVpcmwn56QsUvNP3xuKmdabp1LP");

#[program]
pub mod rain_cover {
    use super::*;

    pub fn underwrite(ctx: Context<Underwrite>, terms: Terms) -> Result<()> {
        let payment = system_program::Transfer {
            from: ctx.accounts.insurer.to_account_info(),
            to: ctx.accounts.policy.to_account_info(),
        };
        system_program::transfer(CpiContext::new(System::id(), payment), terms.payout)?;
        let policy = &mut ctx.accounts.policy;
        policy.farmer = terms.farmer;
        policy.station = terms.station;
        policy.trigger_mm = terms.trigger_mm;
        policy.payout = terms.payout;
        policy.starts_at = Clock::get()?.unix_timestamp;
        Ok(())
    }

    pub fn report(ctx: Context<Report>, rain_mm: u32) -> Result<()> {
        let reading = &mut ctx.accounts.reading;
        reading.station = ctx.accounts.station.key();
        reading.rain_mm = rain_mm;
        reading.taken_at = Clock::get()?.unix_timestamp;
        Ok(())
    }

    pub fn claim(ctx: Context<Claim>) -> Result<()> {
        let reading = Reading::try_deserialize(&mut &ctx.accounts.reading.try_borrow_data()?[..])?;
        let policy = &mut ctx.accounts.policy;
        require!(!policy.claimed, CoverError::AlreadyClaimed);
        require_keys_eq!(reading.station, policy.station, CoverError::NotCovered);
        require!(reading.taken_at >= policy.starts_at, CoverError::NotCovered);
        require!(reading.rain_mm >= policy.trigger_mm, CoverError::NotCovered);

        policy.claimed = true;
        policy.sub_lamports(policy.payout)?;
        ctx.accounts.farmer.add_lamports(policy.payout)?;
        Ok(())
    }
}

#[derive(AnchorSerialize, AnchorDeserialize)]
pub struct Terms {
    pub farmer: Pubkey,
    pub station: Pubkey,
    pub trigger_mm: u32,
    pub payout: u64,
}

#[derive(Accounts)]
pub struct Underwrite<'info> {
    #[account(init, payer = insurer, space = 8 + Policy::INIT_SPACE)]
    pub policy: Account<'info, Policy>,
    #[account(mut)]
    pub insurer: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Report<'info> {
    #[account(init, payer = station, space = 8 + Reading::INIT_SPACE)]
    pub reading: Account<'info, Reading>,
    #[account(mut)]
    pub station: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Claim<'info> {
    #[account(mut, has_one = farmer)]
    pub policy: Account<'info, Policy>,
    /// CHECK: deserialized in the handler.
    #[account(owner = crate::ID)] //+
    pub reading: UncheckedAccount<'info>, //~ missing-owner-check
    #[account(mut)]
    pub farmer: Signer<'info>,
}

#[account]
#[derive(InitSpace)]
pub struct Policy {
    pub farmer: Pubkey,
    pub station: Pubkey,
    pub trigger_mm: u32,
    pub payout: u64,
    pub starts_at: i64,
    pub claimed: bool,
}

#[account]
#[derive(InitSpace)]
pub struct Reading {
    pub station: Pubkey,
    pub rain_mm: u32,
    pub taken_at: i64,
}

#[error_code]
pub enum CoverError {
    AlreadyClaimed,
    NotCovered,
}
