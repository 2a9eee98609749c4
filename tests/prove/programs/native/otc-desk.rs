//! A maker offers a lot of one token for a price in another. Anyone may take the offer.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::AccountInfo,
    entrypoint::ProgramResult,
    program::{invoke, invoke_signed},
    program_error::ProgramError,
    program_pack::Pack,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction::create_account;
use spl_token_interface::{instruction::transfer, state::Account, ID as TOKEN_PROGRAM};

solana_program::declare_id!("4gX1jXFigszZzUaBR6iDZn7DLSUp9dRkNbPm3hr8oqHe");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize, PartialEq)]
enum Status {
    Open,
    Filled,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Offer {
    status: Status,
    maker: Pubkey,
    escrow: Pubkey,
    quote_mint: Pubkey,
    size: u64,
    price: u64,
    bump: u8,
}

const OFFER_LEN: usize = 1 + 3 * 32 + 8 + 8 + 1;

#[derive(BorshDeserialize)]
enum DeskInstruction {
    Make { quote_mint: Pubkey, price: u64 },
    Take,
}

macro_rules! check {
    ($condition:expr, $error:ident) => {
        if !$condition {
            return Err(ProgramError::$error);
        }
    };
}

fn token_account(info: &AccountInfo) -> Result<Account, ProgramError> {
    check!(*info.owner == TOKEN_PROGRAM, InvalidAccountOwner);
    Account::unpack(&info.try_borrow_data()?)
}

fn process(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    match DeskInstruction::try_from_slice(data)? {
        DeskInstruction::Make { quote_mint, price } => make(accounts, quote_mint, price),
        DeskInstruction::Take => take(accounts),
    }
}

fn make(accounts: &[AccountInfo], quote_mint: Pubkey, price: u64) -> ProgramResult {
    let [maker, offer_info, escrow, _system] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    check!(maker.is_signer, MissingRequiredSignature);
    let (desk, bump) = Pubkey::find_program_address(&[b"desk", offer_info.key.as_ref()], &ID);
    let lot = token_account(escrow)?;
    check!(lot.owner == desk, IllegalOwner);
    check!(lot.close_authority.is_none(), InvalidAccountData);

    let rent = Rent::get()?.minimum_balance(OFFER_LEN);
    invoke(&create_account(maker.key, offer_info.key, rent, OFFER_LEN as u64, &ID), accounts)?;
    let offer = Offer {
        status: Status::Open,
        maker: *maker.key,
        escrow: *escrow.key,
        quote_mint,
        size: lot.amount,
        price,
        bump,
    };
    Ok(borsh::to_writer(&mut offer_info.try_borrow_mut_data()?[..], &offer)?)
}

fn take(accounts: &[AccountInfo]) -> ProgramResult {
    let [taker, offer_info, desk, escrow, bought, purse, proceeds, _token] = accounts else { //~ account-data-mismatch
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    check!(taker.is_signer, MissingRequiredSignature);
    check!(*offer_info.owner == ID, InvalidAccountOwner);
    let mut offer = Offer::try_from_slice(&offer_info.try_borrow_data()?)?;
    check!(offer.status == Status::Open, InvalidAccountData);
    check!(offer.escrow == *escrow.key, InvalidArgument);
    let payee = token_account(proceeds)?;
    check!(payee.mint == offer.quote_mint, InvalidArgument);
    check!(payee.owner == offer.maker, IllegalOwner); //+

    let pay = transfer(&TOKEN_PROGRAM, purse.key, proceeds.key, taker.key, &[], offer.price)?;
    invoke(&pay, accounts)?;
    let deliver = transfer(&TOKEN_PROGRAM, escrow.key, bought.key, desk.key, &[], offer.size)?;
    invoke_signed(&deliver, accounts, &[&[b"desk", offer_info.key.as_ref(), &[offer.bump]]])?;

    offer.status = Status::Filled;
    Ok(borsh::to_writer(&mut offer_info.try_borrow_mut_data()?[..], &offer)?)
}
