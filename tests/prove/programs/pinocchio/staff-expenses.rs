//! A manager funds a budget and hands out badges. A badge's holder draws expenses up to a cap.
#![no_std]

use pinocchio::{
    address::declare_id,
    error::ProgramError,
    no_allocator, nostd_panic_handler, program_entrypoint,
    sysvars::{clock::Clock, rent::Rent, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::CreateAccount;

declare_id!("DJ7WHmaoow5MqLsq9RsKWeqZNAr6ptubrT8o7UYHoywP");
program_entrypoint!(dispatch);
no_allocator!();
nostd_panic_handler!();

// tag, manager, lamports left
const BUDGET: u8 = 1;
const BUDGET_LEN: usize = 1 + 32 + 8;
// tag, budget, holder, cap for one claim, expiry
const BADGE: u8 = 2;
const BADGE_LEN: usize = 1 + 32 + 32 + 8 + 8;

fn word(bytes: &[u8], at: usize) -> Result<[u8; 8], ProgramError> {
    bytes.get(at..at + 8).and_then(|b| b.try_into().ok()).ok_or(ProgramError::InvalidArgument)
}

fn dispatch(_id: &Address, accounts: &mut [AccountView], input: &[u8]) -> ProgramResult {
    let (op, args) = input.split_first().ok_or(ProgramError::InvalidInstructionData)?;
    match op {
        0 => create_budget(accounts, args),
        1 => issue_badge(accounts, args),
        2 => claim(accounts, args),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn create_budget(accounts: &mut [AccountView], args: &[u8]) -> ProgramResult {
    let [manager, budget, ..] = accounts else { return Err(ProgramError::NotEnoughAccountKeys) };
    let funds = u64::from_le_bytes(word(args, 0)?);
    let rent = Rent::get()?.try_minimum_balance(BUDGET_LEN)?;
    let lamports = rent.checked_add(funds).ok_or(ProgramError::ArithmeticOverflow)?;
    CreateAccount { from: manager, to: budget, lamports, space: BUDGET_LEN as u64, owner: &ID }
        .invoke()?;
    let mut data = budget.try_borrow_mut()?;
    data[0] = BUDGET;
    data[1..33].copy_from_slice(manager.address().as_ref());
    data[33..41].copy_from_slice(&funds.to_le_bytes());
    Ok(())
}

fn issue_badge(accounts: &mut [AccountView], args: &[u8]) -> ProgramResult {
    let [manager, budget, badge, holder, ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !budget.owned_by(&ID) || budget.try_borrow()?[0] != BUDGET {
        return Err(ProgramError::InvalidAccountData);
    }
    if !manager.is_signer() || &budget.try_borrow()?[1..33] != manager.address().as_ref() {
        return Err(ProgramError::IncorrectAuthority);
    }
    CreateAccount::with_minimum_balance(manager, badge, BADGE_LEN as u64, &ID, None)?.invoke()?;
    let mut data = badge.try_borrow_mut()?;
    data[0] = BADGE;
    data[1..33].copy_from_slice(budget.address().as_ref());
    data[33..65].copy_from_slice(holder.address().as_ref());
    data[65..73].copy_from_slice(&word(args, 0)?);
    data[73..81].copy_from_slice(&word(args, 8)?);
    Ok(())
}

fn claim(accounts: &mut [AccountView], args: &[u8]) -> ProgramResult {
    let [holder, badge, budget] = accounts else { return Err(ProgramError::NotEnoughAccountKeys) }; //~ missing-owner-check
    let amount = u64::from_le_bytes(word(args, 0)?);
    if !holder.is_signer() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if !badge.owned_by(&ID) { //+
        return Err(ProgramError::InvalidAccountOwner); //+
    } //+
    let terms = badge.try_borrow()?;
    if terms.len() != BADGE_LEN || terms[0] != BADGE {
        return Err(ProgramError::InvalidAccountData);
    }
    if &terms[1..33] != budget.address().as_ref() || &terms[33..65] != holder.address().as_ref() {
        return Err(ProgramError::IncorrectAuthority);
    }
    let cap = u64::from_le_bytes(word(&terms, 65)?);
    let expiry = i64::from_le_bytes(word(&terms, 73)?);
    if amount > cap || Clock::get()?.unix_timestamp > expiry {
        return Err(ProgramError::Custom(1));
    }
    if !budget.owned_by(&ID) || budget.try_borrow()?[0] != BUDGET {
        return Err(ProgramError::InvalidAccountData);
    }
    {
        let mut data = budget.try_borrow_mut()?;
        let left = u64::from_le_bytes(word(&data, 33)?);
        let left = left.checked_sub(amount).ok_or(ProgramError::InsufficientFunds)?;
        data[33..41].copy_from_slice(&left.to_le_bytes());
    }
    budget.set_lamports(budget.lamports() - amount);
    holder.set_lamports(holder.lamports() + amount);
    Ok(())
}
