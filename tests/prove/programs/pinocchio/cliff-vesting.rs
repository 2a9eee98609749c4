//! Holds an employee's tokens until a cliff date.
#![no_std]

use pinocchio::{
    cpi::{Seed, Signer},
    error::ProgramError,
    sysvars::{clock::Clock, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::CreateAccount;
use pinocchio_token::{instructions::Transfer, state::Account as TokenAccount};

pinocchio::address::declare_id!("9oaqn4m8izZH9uzpWF2WCjWE7znrwcemk5TFvirki3cN");
pinocchio::program_entrypoint!(handle);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const CUSTODY_SEED: &[u8] = b"custody";
const GRANT: u32 = 0x6e61_7267;
const RELEASE: u32 = 0x656c_6572;

#[repr(C, packed)]
struct Schedule {
    bump: u8,
    employee: Address,
    escrow: Address,
    cliff: i64,
    locked: u64,
}

const SCHEDULE_LEN: usize = core::mem::size_of::<Schedule>();

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    if condition {
        Ok(())
    } else {
        Err(error)
    }
}

fn schedule_mut(account: &mut AccountView) -> Result<&mut Schedule, ProgramError> {
    ensure(account.owned_by(&ID), ProgramError::InvalidAccountOwner)?;
    ensure(account.data_len() == SCHEDULE_LEN, ProgramError::InvalidAccountData)?;
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut Schedule) })
}

fn handle(_program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    ensure(data.len() >= 12, ProgramError::InvalidInstructionData)?;
    let amount = u64::from_le_bytes(data[4..12].try_into().unwrap());
    match u32::from_le_bytes(data[..4].try_into().unwrap()) {
        GRANT => grant(accounts, amount, &data[12..]),
        RELEASE => release(accounts, amount),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn grant(accounts: &mut [AccountView], amount: u64, cliff: &[u8]) -> ProgramResult {
    let [employer, employee, schedule, source, escrow, _system, _token] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let cliff = cliff.try_into().map_err(|_| ProgramError::InvalidInstructionData)?;
    let (custody, bump) =
        Address::find_program_address(&[CUSTODY_SEED, schedule.address().as_ref()], &ID);
    {
        let tokens = TokenAccount::from_account_view(escrow)?;
        ensure(*tokens.owner() == custody, ProgramError::IllegalOwner)?;
        ensure(tokens.close_authority().is_none(), ProgramError::InvalidAccountData)?;
    }
    CreateAccount::with_minimum_balance(employer, schedule, SCHEDULE_LEN as u64, &ID, None)?
        .invoke()?;
    *schedule_mut(schedule)? = Schedule {
        bump,
        employee: *employee.address(),
        escrow: *escrow.address(),
        cliff: i64::from_le_bytes(cliff),
        locked: amount,
    };
    Transfer::new(source, escrow, employer, amount).invoke()
}

fn release(accounts: &mut [AccountView], amount: u64) -> ProgramResult {
    let [employee, schedule, custody, escrow, destination, _token] = accounts else { //~ missing-signer
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(employee.is_signer(), ProgramError::MissingRequiredSignature)?; //+
    let key = *schedule.address();
    let state = schedule_mut(schedule)?;
    ensure(state.employee == *employee.address(), ProgramError::IncorrectAuthority)?;
    ensure(state.escrow == *escrow.address(), ProgramError::InvalidArgument)?;
    ensure(Clock::get()?.unix_timestamp >= state.cliff, ProgramError::Custom(7))?;
    state.locked = state.locked.checked_sub(amount).ok_or(ProgramError::InsufficientFunds)?;

    let bump = [state.bump];
    let seeds = [Seed::from(CUSTODY_SEED), Seed::from(key.as_ref()), Seed::from(&bump)];
    Transfer::new(escrow, destination, custody, amount).invoke_signed(&[Signer::from(&seeds)])
}
