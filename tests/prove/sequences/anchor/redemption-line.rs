//! A SOL reserve that pays out in the order of the requests. Anyone may serve the next one.

use anchor_lang::prelude::*;
use anchor_lang::system_program::{transfer, Transfer};

declare_id!("92ezHd3ohVWJD6mxV6R6k89b7QYrZ24UDbcPkttZc9LF");

#[program]
pub mod redemption_line {
    use super::*;

    pub fn establish(_ctx: Context<Establish>) -> Result<()> {
        Ok(())
    }

    pub fn deposit(ctx: Context<Deposit>, lamports: u64) -> Result<()> {
        let Deposit { owner, reserve, member, .. } = ctx.accounts;
        member.reserve = reserve.key();
        member.owner = owner.key();
        member.held += lamports;
        reserve.owed += lamports;
        let accounts = Transfer { from: owner.to_account_info(), to: reserve.to_account_info() };
        transfer(CpiContext::new(System::id(), accounts), lamports)
    }

    pub fn request(ctx: Context<Request>, lamports: u64) -> Result<()> {
        let Request { reserve, member, ticket, .. } = ctx.accounts;
        require!(lamports > 0 && lamports <= member.held, LineError::Amount);
        member.held -= lamports;
        ticket.set_inner(Ticket { member: member.key(), number: reserve.issued, lamports });
        reserve.issued += 1;
        Ok(())
    }

    pub fn cancel(ctx: Context<Cancel>) -> Result<()> {
        let Cancel { member, ticket, .. } = ctx.accounts;
        member.held += std::mem::take(&mut ticket.lamports);
        Ok(())
    }

    pub fn serve(ctx: Context<Serve>) -> Result<()> {
        let Serve { reserve, member, ticket, .. } = ctx.accounts;
        require!(ticket.number == reserve.served, LineError::OutOfTurn);
        reserve.served += 1;
        member.cleared += ticket.lamports;
        Ok(())
    }

    pub fn withdraw(ctx: Context<Withdraw>) -> Result<()> {
        let Withdraw { owner, reserve, member } = ctx.accounts;
        let lamports = std::mem::take(&mut member.cleared);
        require!(lamports > 0, LineError::Amount);
        reserve.owed -= lamports;
        reserve.sub_lamports(lamports)?;
        owner.add_lamports(lamports)?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Establish<'info> {
    #[account(mut)]
    pub payer: Signer<'info>,
    #[account(init, payer = payer, space = 8 + Reserve::INIT_SPACE, seeds = [b"reserve"], bump)]
    pub reserve: Account<'info, Reserve>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Deposit<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut)]
    pub reserve: Account<'info, Reserve>,
    #[account(init_if_needed, payer = owner, space = 8 + Member::INIT_SPACE,
        seeds = [b"member", reserve.key().as_ref(), owner.key().as_ref()], bump)]
    pub member: Account<'info, Member>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Request<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut)]
    pub reserve: Account<'info, Reserve>,
    #[account(mut, has_one = owner, has_one = reserve)]
    pub member: Account<'info, Member>,
    #[account(init, payer = owner, space = 8 + Ticket::INIT_SPACE,
        seeds = [b"ticket", reserve.key().as_ref(), &reserve.issued.to_le_bytes()], bump)]
    pub ticket: Account<'info, Ticket>,
    pub system_program: Program<'info, System>,
}

#[derive(Accounts)]
pub struct Cancel<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut, has_one = owner)]
    pub member: Account<'info, Member>,
    #[account(mut, has_one = member, close = owner)] //-
    #[account(mut, has_one = member)] //+
    pub ticket: Account<'info, Ticket>,
}

#[derive(Accounts)]
pub struct Serve<'info> {
    /// CHECK: Only gets the ticket's rent back.
    #[account(mut)]
    pub owner: UncheckedAccount<'info>,
    #[account(mut)]
    pub reserve: Account<'info, Reserve>,
    #[account(mut, has_one = owner, has_one = reserve)]
    pub member: Account<'info, Member>,
    #[account(mut, has_one = member, close = owner)]
    pub ticket: Account<'info, Ticket>,
}

#[derive(Accounts)]
pub struct Withdraw<'info> {
    #[account(mut)]
    pub owner: Signer<'info>,
    #[account(mut)]
    pub reserve: Account<'info, Reserve>,
    #[account(mut, has_one = owner, has_one = reserve)]
    pub member: Account<'info, Member>,
}

#[account]
#[derive(InitSpace)]
pub struct Reserve {
    pub owed: u64,
    pub issued: u64,
    pub served: u64,
}

#[account]
#[derive(InitSpace)]
pub struct Member {
    pub reserve: Pubkey,
    pub owner: Pubkey,
    pub held: u64,
    pub cleared: u64,
}

#[account]
#[derive(InitSpace)]
pub struct Ticket {
    pub member: Pubkey,
    pub number: u64,
    pub lamports: u64,
}

#[error_code]
pub enum LineError {
    Amount,
    OutOfTurn,
}
