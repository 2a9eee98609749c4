//! Raises SOL for a project, whose creator collects it once the goal is met.

use anchor_lang::prelude::*;
use anchor_lang::solana_program::{program::invoke, system_instruction};

declare_id!("FdDpJfzGixujBna1NaX6hzA4JR4P6X581ZKxzkSbks29");

#[program]
pub mod crowdfund {
    use super::*;

    pub fn launch(ctx: Context<Launch>, title: String, goal: u64, deadline: i64) -> Result<()> {
        require!(title.len() <= 40, CampaignError::TitleTooLong);
        let campaign = &mut ctx.accounts.campaign;
        campaign.title = title;
        campaign.creator = ctx.accounts.creator.key();
        campaign.phase = Phase::Raising;
        campaign.goal = goal;
        campaign.deadline = deadline;
        Ok(())
    }

    pub fn back(ctx: Context<Back>, amount: u64) -> Result<()> {
        let Back { campaign, backer, .. } = ctx.accounts;
        require!(campaign.phase == Phase::Raising, CampaignError::WrongPhase);
        require!(Clock::get()?.unix_timestamp < campaign.deadline, CampaignError::WrongPhase);
        invoke(
            &system_instruction::transfer(backer.key, &campaign.key(), amount),
            &[backer.to_account_info(), campaign.to_account_info()],
        )?;
        campaign.raised = campaign.raised.checked_add(amount).unwrap();
        if campaign.raised >= campaign.goal {
            campaign.phase = Phase::Funded;
        }
        Ok(())
    }

    pub fn collect(ctx: Context<Collect>) -> Result<()> {
        let campaign = &mut ctx.accounts.campaign;
        require!(campaign.phase == Phase::Funded, CampaignError::WrongPhase);
        campaign.phase = Phase::Collected;
        **campaign.to_account_info().try_borrow_mut_lamports()? -= campaign.raised;
        **ctx.accounts.creator.try_borrow_mut_lamports()? += campaign.raised;
        emit!(Collected { campaign: campaign.key(), amount: campaign.raised });
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Launch<'info> {
    #[account(init, payer = creator, space = 8 + Campaign::INIT_SPACE)]
    pub campaign: Account<'info, Campaign>,
    #[account(mut)]
    pub creator: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Back<'info> {
    #[account(mut)]
    pub campaign: Account<'info, Campaign>,
    #[account(mut)]
    pub backer: Signer<'info>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Collect<'info> {
    #[account(mut)] //-
    #[account(mut, has_one = creator)] //+
    pub campaign: Account<'info, Campaign>, //~ account-data-mismatch
    #[account(mut)]
    pub creator: Signer<'info>,
}

#[derive(AnchorSerialize, AnchorDeserialize, Clone, Copy, PartialEq, InitSpace)]
pub enum Phase {
    Raising,
    Funded,
    Collected,
}

#[account]
#[derive(InitSpace)]
pub struct Campaign {
    #[max_len(40)]
    pub title: String,
    pub creator: Pubkey,
    pub phase: Phase,
    pub goal: u64,
    pub raised: u64,
    pub deadline: i64,
}

#[event]
pub struct Collected {
    pub campaign: Pubkey,
    pub amount: u64,
}

#[error_code]
pub enum CampaignError {
    TitleTooLong,
    WrongPhase,
}
