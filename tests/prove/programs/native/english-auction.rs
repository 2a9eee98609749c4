//! An ascending auction in SOL. Each bid refunds the one that it beats.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::{next_account_info, AccountInfo},
    clock::Clock,
    entrypoint,
    entrypoint::ProgramResult,
    program::invoke,
    program_error::ProgramError,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction as system;

entrypoint!(process_instruction);

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Auction {
    pub seller: Pubkey,
    pub ends_at: i64,
    pub leader: Pubkey,
    pub top_bid: u64,
    pub settled: bool,
}

const AUCTION_LEN: usize = 32 + 8 + 32 + 8 + 1;

pub fn process_instruction(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    input: &[u8],
) -> ProgramResult {
    match input.split_first() {
        Some((0, args)) => start(program_id, accounts, i64::try_from_slice(args)?),
        Some((1, args)) => bid(program_id, accounts, u64::try_from_slice(args)?),
        Some((2, _)) => settle(program_id, accounts),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn load(program_id: &Pubkey, info: &AccountInfo) -> Result<Auction, ProgramError> {
    if info.owner != program_id {
        return Err(ProgramError::IncorrectProgramId);
    }
    Ok(Auction::try_from_slice(&info.data.borrow())?)
}

fn start(program_id: &Pubkey, accounts: &[AccountInfo], ends_at: i64) -> ProgramResult {
    let it = &mut accounts.iter();
    let seller = next_account_info(it)?;
    let lot = next_account_info(it)?;
    let rent = Rent::get()?.minimum_balance(AUCTION_LEN);
    let create = system::create_account(seller.key, lot.key, rent, AUCTION_LEN as u64, program_id);
    invoke(&create, accounts)?;
    let auction =
        Auction { seller: *seller.key, ends_at, leader: *seller.key, top_bid: 0, settled: false };
    Ok(auction.serialize(&mut &mut lot.data.borrow_mut()[..])?)
}

fn bid(program_id: &Pubkey, accounts: &[AccountInfo], amount: u64) -> ProgramResult {
    let it = &mut accounts.iter();
    let bidder = next_account_info(it)?;
    let lot = next_account_info(it)?;
    let leader = next_account_info(it)?;
    let system_program = next_account_info(it)?;
    if !bidder.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    let mut auction = load(program_id, lot)?;
    if auction.leader != *leader.key {
        return Err(ProgramError::InvalidArgument);
    }
    if Clock::get()?.unix_timestamp >= auction.ends_at {
        return Err(ProgramError::Custom(0));
    }
    if amount <= auction.top_bid {
        return Err(ProgramError::Custom(1));
    }
    invoke(
        &system::transfer(bidder.key, lot.key, amount),
        &[bidder.clone(), lot.clone(), system_program.clone()],
    )?;
    **lot.try_borrow_mut_lamports()? -= auction.top_bid;
    **leader.try_borrow_mut_lamports()? += auction.top_bid;
    auction.leader = *bidder.key;
    auction.top_bid = amount;
    Ok(auction.serialize(&mut &mut lot.data.borrow_mut()[..])?)
}

fn settle(program_id: &Pubkey, accounts: &[AccountInfo]) -> ProgramResult {
    let it = &mut accounts.iter();
    let seller = next_account_info(it)?;
    let lot = next_account_info(it)?; //~ account-data-mismatch
    if !seller.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    let mut auction = load(program_id, lot)?;
    if auction.seller != *seller.key { //+
        return Err(ProgramError::IncorrectAuthority); //+
    } //+
    if auction.settled || Clock::get()?.unix_timestamp < auction.ends_at {
        return Err(ProgramError::Custom(2));
    }
    auction.settled = true;
    **lot.try_borrow_mut_lamports()? -= auction.top_bid;
    **seller.try_borrow_mut_lamports()? += auction.top_bid;
    Ok(auction.serialize(&mut &mut lot.data.borrow_mut()[..])?)
}
