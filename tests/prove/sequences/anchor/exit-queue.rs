//! A pool of SOL whose withdrawals are served in order, after a notice. Anyone may serve the next.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{self, Transfer};

declare_id!("5nNtFbZtWpLDf3JPFRoKf7qKY6e3beMjkymqwhHYMpAs");

#[program]
pub mod exit_queue {
    use super::*;

    pub fn create_pool(ctx: Context<CreatePool>, notice: u16) -> Result<()> {
        ctx.accounts.pool.notice = notice;
        Ok(())
    }

    pub fn deposit(ctx: Context<Deposit>, amount: u64) -> Result<()> {
        let Deposit { owner, pool, position, .. } = ctx.accounts;
        position.balance += amount;
        pool.total += amount;
        let accounts = Transfer { from: owner.to_account_info(), to: pool.to_account_info() };
        system_program::transfer(CpiContext::new(system_program::ID, accounts), amount)
    }

    pub fn request(ctx: Context<Request>, amount: u64) -> Result<()> {
        let Request { owner, pool, position, ticket, .. } = ctx.accounts;
        require!(amount > 0 && amount <= position.balance, QueueError::Amount);
        position.balance -= amount;
        let due = Clock::get()?.unix_timestamp + pool.notice as i64;
        let number = pool.tail;
        ticket.set_inner(Ticket { pool: pool.key(), owner: owner.key(), number, amount, due });
        pool.tail += 1;
        Ok(())
    }

    pub fn cancel(ctx: Context<Cancel>) -> Result<()> {
        let Cancel { position, ticket, .. } = ctx.accounts;
        require!(ticket.amount > 0, QueueError::Amount);
        position.balance += ticket.amount;
        ticket.amount = 0;
        Ok(())
    }

    pub fn serve(ctx: Context<Serve>) -> Result<()> {
        let Serve { owner, pool, ticket } = ctx.accounts;
        require!(ticket.number == pool.head, QueueError::NotNext);
        require!(Clock::get()?.unix_timestamp >= ticket.due, QueueError::NotDue);
        pool.head += 1;
        pool.total -= ticket.amount;
        pool.sub_lamports(ticket.amount)?;
        owner.add_lamports(ticket.amount)?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct CreatePool<'info> {
    #[account(mut)]
    pub creator: Signer<'info>,
    #[account(
        init,
        payer = creator,
        space = 8 + Pool::INIT_SPACE,
        seeds = [b"pool", creator.key().as_ref()],
        bump,
    )]
    pub pool: Account<'info, Pool>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Deposit<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut)]
    pub pool: Account<'info, Pool>,
    #[account(
        init_if_needed,
        payer = owner,
        space = 8 + Position::INIT_SPACE,
        seeds = [b"position", pool.key().as_ref(), owner.key().as_ref()],
        bump,
    )]
    pub position: Account<'info, Position>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Request<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut)]
    pub pool: Account<'info, Pool>,
    #[account(mut, seeds = [b"position", pool.key().as_ref(), owner.key().as_ref()], bump)]
    pub position: Account<'info, Position>,
    #[account(
        init,
        payer = owner,
        space = 8 + Ticket::INIT_SPACE,
        seeds = [b"ticket", pool.key().as_ref(), pool.tail.to_le_bytes().as_ref()],
        bump,
    )]
    pub ticket: Account<'info, Ticket>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Cancel<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    pub pool: Account<'info, Pool>,
    #[account(mut, seeds = [b"position", pool.key().as_ref(), owner.key().as_ref()], bump)]
    pub position: Account<'info, Position>,
    #[account(mut, has_one = pool, has_one = owner, close = owner)] //-
    #[account(mut, has_one = pool, has_one = owner)] //+
    pub ticket: Account<'info, Ticket>,
}

#[derive(Accounts)]
pub struct Serve<'info> {
    /// CHECK: named by the ticket, and only receives SOL.
    #[account(mut)]
    pub owner: UncheckedAccount<'info>,
    #[account(mut)]
    pub pool: Account<'info, Pool>,
    #[account(mut, has_one = pool, has_one = owner, close = owner)]
    pub ticket: Account<'info, Ticket>,
}

#[account]
#[derive(InitSpace)]
pub struct Pool {
    pub total: u64,
    pub head: u64,
    pub tail: u64,
    pub notice: u16,
}

#[account]
#[derive(InitSpace)]
pub struct Position {
    pub balance: u64,
}

#[account]
#[derive(InitSpace)]
pub struct Ticket {
    pub pool: Pubkey,
    pub owner: Pubkey,
    pub number: u64,
    pub amount: u64,
    pub due: i64,
}

#[error_code]
pub enum QueueError {
    Amount,
    NotNext,
    NotDue,
}
