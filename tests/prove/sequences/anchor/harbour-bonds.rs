//! Skippers post a bond in tokens for a harbour's season, and get it back when the season ends.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("6Wwxiiihk755Fk64SmwxVHEX4XiwUmKiYJBvhEGeEQMq");

#[program]
pub mod harbour_bonds {
    use super::*;

    pub fn open_season(ctx: Context<OpenSeason>, days: u8) -> Result<()> {
        let OpenSeason { master, season, mint, vault, .. } = ctx.accounts;
        season.master = master.key();
        season.vault = vault.key();
        season.ends_at = Clock::get()?.unix_timestamp + (days as i64 + 1) * 86_400;
        season.bump = ctx.bumps.season;
        let (account, mint) = (vault.to_account_info(), mint.to_account_info());
        let accounts = InitializeAccount3 { account, mint, authority: season.to_account_info() };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn post(ctx: Context<Post>, amount: u64) -> Result<()> {
        let Post { skipper, season, bond, wallet, vault, .. } = ctx.accounts;
        require!(Clock::get()?.unix_timestamp < season.ends_at, BondError::SeasonOver);
        require!(amount > 0, BondError::Empty);
        if bond.amount == 0 {
            season.boats += 1;
        }
        bond.amount += amount;
        season.bonded += amount;
        let (from, to) = (wallet.to_account_info(), vault.to_account_info());
        let accounts = Transfer { from, to, authority: skipper.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }

    pub fn depart(ctx: Context<Depart>) -> Result<()> {
        let Depart { season, bond, wallet, vault, .. } = ctx.accounts;
        require!(Clock::get()?.unix_timestamp >= season.ends_at, BondError::SeasonRunning);
        require!(bond.amount > 0, BondError::Empty); //+
        let amount = std::mem::take(&mut bond.amount);
        season.bonded -= amount;
        season.boats -= 1;
        let signer: &[&[&[u8]]] = &[&[b"season", season.master.as_ref(), &[season.bump]]];
        let (from, to) = (vault.to_account_info(), wallet.to_account_info());
        let accounts = Transfer { from, to, authority: season.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, signer), amount)
    }

    pub fn close_bond(ctx: Context<CloseBond>) -> Result<()> {
        require!(ctx.accounts.bond.amount == 0, BondError::StillBonded);
        Ok(())
    }
}

#[derive(Accounts)]
pub struct OpenSeason<'info> {
    #[account(mut)]
    pub master: Signer<'info>,
    #[account(
        init,
        payer = master,
        space = 8 + Season::INIT_SPACE,
        seeds = [b"season", master.key().as_ref()],
        bump,
    )]
    pub season: Account<'info, Season>,
    pub mint: Account<'info, Mint>,
    /// CHECK: becomes the season's token account.
    #[account(
        init, payer = master, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", season.key().as_ref()], bump,
    )]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Post<'info> {
    #[account(mut)]
    pub skipper: Signer<'info>,
    #[account(mut, has_one = vault)]
    pub season: Account<'info, Season>,
    #[account(
        init_if_needed,
        payer = skipper,
        space = 8 + Bond::INIT_SPACE,
        seeds = [b"bond", season.key().as_ref(), skipper.key().as_ref()],
        bump,
    )]
    pub bond: Account<'info, Bond>,
    #[account(mut, token::mint = vault.mint, token::authority = skipper)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Depart<'info> {
    pub skipper: Signer<'info>,
    #[account(mut, has_one = vault)]
    pub season: Account<'info, Season>,
    #[account(mut, seeds = [b"bond", season.key().as_ref(), skipper.key().as_ref()], bump)]
    pub bond: Account<'info, Bond>,
    #[account(mut, token::mint = vault.mint, token::authority = skipper)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

#[derive(Accounts)]
pub struct CloseBond<'info> {
    #[account(mut)]
    pub skipper: Signer<'info>,
    pub season: Account<'info, Season>,
    #[account(
        mut,
        close = skipper,
        seeds = [b"bond", season.key().as_ref(), skipper.key().as_ref()],
        bump,
    )]
    pub bond: Account<'info, Bond>,
}

#[account]
#[derive(InitSpace)]
pub struct Season {
    pub master: Pubkey,
    pub vault: Pubkey,
    pub ends_at: i64,
    pub bonded: u64,
    pub boats: u32,
    pub bump: u8,
}

#[account]
#[derive(InitSpace)]
pub struct Bond {
    pub amount: u64,
}

#[error_code]
pub enum BondError {
    Empty,
    SeasonOver,
    SeasonRunning,
    StillBonded,
}
