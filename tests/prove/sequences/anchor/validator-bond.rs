//! Operators bond tokens with a network. Unbonding takes a day, and anyone may complete it.

use anchor_lang::prelude::*;
use anchor_spl::token::{self, InitializeAccount3, Mint, Token, TokenAccount, Transfer};

declare_id!("8JgvGTcDBp9pajxJ2krdbcegzqhUSbL4wMecpE9wLDem");

const COOLDOWN: i64 = 86_400;

#[program]
pub mod validator_bond {
    use super::*;

    pub fn launch(ctx: Context<Launch>) -> Result<()> {
        let Launch { founder, network, mint, vault, .. } = ctx.accounts;
        network.founder = founder.key();
        network.bump = ctx.bumps.network;
        let accounts = InitializeAccount3 {
            account: vault.to_account_info(),
            mint: mint.to_account_info(),
            authority: network.to_account_info(),
        };
        token::initialize_account3(CpiContext::new(token::ID, accounts))
    }

    pub fn bond(ctx: Context<AddBond>, amount: u64) -> Result<()> {
        let AddBond { operator, network, bond, .. } = ctx.accounts;
        bond.network = network.key();
        bond.operator = operator.key();
        bond.active += amount;
        network.total_active += amount;
        ctx.accounts.collect(amount)
    }

    pub fn unbond(ctx: Context<Adjust>, amount: u64) -> Result<()> {
        let Adjust { network, bond, .. } = ctx.accounts;
        require!(amount > 0 && amount <= bond.active, BondError::Amount);
        bond.active -= amount;
        bond.unbonding = amount; //-
        bond.unbonding += amount; //+
        bond.free_at = Clock::get()?.unix_timestamp + COOLDOWN;
        network.total_active -= amount;
        network.total_unbonding += amount;
        Ok(())
    }

    pub fn rebond(ctx: Context<Adjust>) -> Result<()> {
        let Adjust { network, bond, .. } = ctx.accounts;
        let amount = std::mem::take(&mut bond.unbonding);
        bond.active += amount;
        network.total_unbonding -= amount;
        network.total_active += amount;
        Ok(())
    }

    pub fn release(ctx: Context<Release>) -> Result<()> {
        let Release { network, bond, .. } = ctx.accounts;
        require!(Clock::get()?.unix_timestamp >= bond.free_at, BondError::Cooling);
        let amount = std::mem::take(&mut bond.unbonding);
        network.total_unbonding -= amount;
        ctx.accounts.send(amount)
    }
}

#[derive(Accounts)]
pub struct Launch<'info> {
    #[account(mut)]
    pub founder: Signer<'info>,
    #[account(init, payer = founder, space = 8 + Network::INIT_SPACE,
        seeds = [b"network", founder.key().as_ref()], bump)]
    pub network: Account<'info, Network>,
    pub mint: Account<'info, Mint>,
    /// CHECK: Becomes a token account here.
    #[account(init, payer = founder, space = TokenAccount::LEN, owner = token::ID,
        seeds = [b"vault", network.key().as_ref()], bump)]
    pub vault: UncheckedAccount<'info>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct AddBond<'info> {
    #[account(mut)]
    pub operator: Signer<'info>,
    #[account(mut)]
    pub network: Account<'info, Network>,
    #[account(init_if_needed, payer = operator, space = 8 + Bond::INIT_SPACE,
        seeds = [b"bond", network.key().as_ref(), operator.key().as_ref()], bump)]
    pub bond: Box<Account<'info, Bond>>,
    #[account(mut, token::mint = vault.mint, token::authority = operator)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", network.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
    pub system_program: Program<'info, System>,
}

impl AddBond<'_> {
    fn collect(&self, amount: u64) -> Result<()> {
        let (from, to) = (self.wallet.to_account_info(), self.vault.to_account_info());
        let accounts = Transfer { from, to, authority: self.operator.to_account_info() };
        token::transfer(CpiContext::new(token::ID, accounts), amount)
    }
}

#[derive(Accounts)]
pub struct Adjust<'info> {
    pub operator: Signer<'info>,
    #[account(mut)]
    pub network: Account<'info, Network>,
    #[account(mut, has_one = operator, has_one = network)]
    pub bond: Account<'info, Bond>,
}

#[derive(Accounts)]
pub struct Release<'info> {
    #[account(mut)]
    pub network: Account<'info, Network>,
    #[account(mut, has_one = network)]
    pub bond: Account<'info, Bond>,
    #[account(mut, token::mint = vault.mint, token::authority = bond.operator)]
    pub wallet: Box<Account<'info, TokenAccount>>,
    #[account(mut, seeds = [b"vault", network.key().as_ref()], bump)]
    pub vault: Box<Account<'info, TokenAccount>>,
    pub token_program: Program<'info, Token>,
}

impl Release<'_> {
    fn send(&self, amount: u64) -> Result<()> {
        let seeds: &[&[u8]] = &[b"network", self.network.founder.as_ref(), &[self.network.bump]];
        let (from, to) = (self.vault.to_account_info(), self.wallet.to_account_info());
        let accounts = Transfer { from, to, authority: self.network.to_account_info() };
        token::transfer(CpiContext::new_with_signer(token::ID, accounts, &[seeds]), amount)
    }
}

#[account]
#[derive(InitSpace)]
pub struct Network {
    pub founder: Pubkey,
    pub total_active: u64,
    pub total_unbonding: u64,
    pub bump: u8,
}

#[account]
#[derive(InitSpace)]
pub struct Bond {
    pub network: Pubkey,
    pub operator: Pubkey,
    pub active: u64,
    pub unbonding: u64,
    pub free_at: i64,
}

#[error_code]
pub enum BondError {
    Amount,
    Cooling,
}
