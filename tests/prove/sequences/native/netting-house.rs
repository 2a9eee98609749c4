//! Traders keep token balances with a clearing house, and pay each other on its books for a fee.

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
use solana_system_interface::instruction as system;
use spl_token_interface::instruction::{initialize_account3, transfer};
use spl_token_interface::{state::Account, ID as TOKEN_PROGRAM};

solana_program::declare_id!("3eRTzh5qKPGmF4uMEaneWdj5fQhEukf8e7cH1fxSPjAj");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize)]
struct House {
    clerk: Pubkey,
    vault: Pubkey,
    balances: u64,
    fees: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Ledger {
    house: Pubkey,
    trader: Pubkey,
    balance: u64,
}

const HOUSE_LEN: usize = 80;
const LEDGER_LEN: usize = 72;
const FEE_DIVISOR: u64 = 400;

#[derive(BorshDeserialize)]
enum HouseInstruction {
    Found,
    Enrol,
    Deposit(u64),
    Pay(u64),
    Withdraw(u64),
    SweepFees,
}

macro_rules! check {
    ($condition:expr, $error:ident) => {
        if !$condition {
            return Err(ProgramError::$error);
        }
    };
}

fn load<T: BorshDeserialize>(info: &AccountInfo, len: usize) -> Result<T, ProgramError> {
    check!(*info.owner == ID && info.data_len() == len, InvalidAccountData);
    Ok(T::try_from_slice(&info.try_borrow_data()?)?)
}

fn save(info: &AccountInfo, value: &impl BorshSerialize) -> ProgramResult {
    Ok(borsh::to_writer(&mut info.try_borrow_mut_data()?[..], value)?)
}

/// The first account pays.
fn create(all: &[AccountInfo], new: &AccountInfo, seeds: &[&[u8]], len: usize) -> ProgramResult {
    let (address, bump) = Pubkey::find_program_address(seeds, &ID);
    check!(address == *new.key, InvalidSeeds);
    let bump = [bump];
    let seeds = [seeds, &[&bump[..]]].concat();
    let rent = Rent::get()?.minimum_balance(len).saturating_sub(new.lamports());
    invoke(&system::transfer(all[0].key, new.key, rent), all)?;
    invoke_signed(&system::allocate(new.key, len as u64), all, &[&seeds])?;
    invoke_signed(&system::assign(new.key, &ID), all, &[&seeds])
}

fn ledger(info: &AccountInfo, house: &Pubkey, by: Option<&Pubkey>) -> Result<Ledger, ProgramError> {
    let ledger: Ledger = load(info, LEDGER_LEN)?;
    check!(ledger.house == *house, InvalidArgument);
    check!(by.is_none_or(|trader| ledger.trader == *trader), IncorrectAuthority);
    Ok(ledger)
}

fn pay_out(all: &[AccountInfo], house: &House, to: &Pubkey, amount: u64) -> ProgramResult {
    check!(*to != house.vault, InvalidArgument);
    let (address, bump) = Pubkey::find_program_address(&[b"house", house.clerk.as_ref()], &ID);
    let send = transfer(&TOKEN_PROGRAM, &house.vault, to, &address, &[], amount)?;
    invoke_signed(&send, all, &[&[b"house", house.clerk.as_ref(), &[bump]]])
}

fn found(accounts: &[AccountInfo]) -> ProgramResult {
    let [clerk, house, vault, mint, _system, _token] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    create(accounts, house, &[b"house", clerk.key.as_ref()], HOUSE_LEN)?;
    let (rent, len) = (Rent::get()?.minimum_balance(Account::LEN), Account::LEN as u64);
    invoke(&system::create_account(clerk.key, vault.key, rent, len, &TOKEN_PROGRAM), accounts)?;
    invoke(&initialize_account3(&TOKEN_PROGRAM, vault.key, mint.key, house.key)?, accounts)?;
    save(house, &House { clerk: *clerk.key, vault: *vault.key, balances: 0, fees: 0 })
}

fn process(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let [user, house_info, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    check!(user.is_signer, MissingRequiredSignature);
    let instruction = HouseInstruction::try_from_slice(data)?;
    if let HouseInstruction::Found = instruction {
        return found(accounts);
    }
    let mut house: House = load(house_info, HOUSE_LEN)?;
    match (instruction, rest) {
        (HouseInstruction::Enrol, [info, _system]) => {
            let seeds: [&[u8]; 3] = [b"ledger", house_info.key.as_ref(), user.key.as_ref()];
            create(accounts, info, &seeds, LEDGER_LEN)?;
            save(info, &Ledger { house: *house_info.key, trader: *user.key, balance: 0 })?;
        }
        (HouseInstruction::Deposit(amount), [info, wallet, vault, _token]) => {
            let mut own = ledger(info, house_info.key, Some(user.key))?;
            check!(house.vault == *vault.key, InvalidArgument);
            let send = transfer(&TOKEN_PROGRAM, wallet.key, vault.key, user.key, &[], amount)?;
            invoke(&send, accounts)?;
            own.balance += amount;
            house.balances += amount;
            save(info, &own)?;
        }
        (HouseInstruction::Pay(amount), [from, to]) => {
            check!(from.key != to.key, InvalidArgument); //+
            let mut payer = ledger(from, house_info.key, Some(user.key))?;
            let mut payee = ledger(to, house_info.key, None)?;
            check!(payer.balance >= amount, InsufficientFunds);
            let fee = amount.div_ceil(FEE_DIVISOR);
            payer.balance -= amount;
            payee.balance += amount - fee;
            house.balances -= fee;
            house.fees += fee;
            save(from, &payer)?;
            save(to, &payee)?;
        }
        (HouseInstruction::Withdraw(amount), [info, wallet, _vault, _token]) => {
            let mut own = ledger(info, house_info.key, Some(user.key))?;
            check!(own.balance >= amount, InsufficientFunds);
            pay_out(accounts, &house, wallet.key, amount)?;
            own.balance -= amount;
            house.balances -= amount;
            save(info, &own)?;
        }
        (HouseInstruction::SweepFees, [wallet, _vault, _token]) => {
            check!(house.clerk == *user.key, IncorrectAuthority);
            pay_out(accounts, &house, wallet.key, house.fees)?;
            house.fees = 0;
        }
        _ => return Err(ProgramError::NotEnoughAccountKeys),
    }
    save(house_info, &house)
}
