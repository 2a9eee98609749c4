//! Numbered lockers that hold SOL. A tenant may cut a spare key, whose holder can take over.
#![no_std]

use core::mem::size_of;
use pinocchio::{
    cpi::{Seed, Signer},
    error::ProgramError,
    sysvars::{rent::Rent, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::{Allocate, Assign, CreateAccount, Transfer};

pinocchio::address::declare_id!("GWTnCNnugw1RjHxzERW8JDRUqFtgpf1CyGzUbmmRKAGP");
pinocchio::program_entrypoint!(process);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const NOBODY: Address = Address::new_from_array([0; 32]);

#[repr(C)]
struct Locker {
    tenant: Address,
    stored: u64,
    lock: u64,
}

#[repr(C)]
struct SpareKey {
    locker: Address,
    holder: Address,
    lock: u64,
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

fn view<T>(account: &mut AccountView) -> Result<&mut T, ProgramError> {
    ensure(account.owned_by(&ID), ProgramError::InvalidAccountOwner)?;
    ensure(account.data_len() == size_of::<T>(), ProgramError::InvalidAccountData)?;
    // SAFETY: the data is aligned to 8 bytes, and each state type has a size of its own.
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut T) })
}

fn own<'a>(locker: &'a mut AccountView, by: &AccountView) -> Result<&'a mut Locker, ProgramError> {
    let state = view::<Locker>(locker)?;
    ensure(state.tenant == *by.address(), ProgramError::IncorrectAuthority)?;
    Ok(state)
}

fn process(_program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [caller, locker, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(caller.is_signer(), ProgramError::MissingRequiredSignature)?;
    match (data, rest) {
        ([0, number @ ..], [_system]) if number.len() == 4 => occupy(caller, locker, number),
        ([1, amount @ ..], [_system]) => {
            let amount = amount.try_into().map_err(|_| ProgramError::InvalidInstructionData)?;
            let lamports = u64::from_le_bytes(amount);
            own(locker, caller)?.stored += lamports;
            Transfer { from: caller, to: locker, lamports }.invoke()
        }
        ([2], [key, holder, _system]) => cut_key(caller, locker, key, holder),
        ([3], [key]) => take_over(caller, locker, key),
        ([4], []) => {
            own(locker, caller)?.lock += 1;
            Ok(())
        }
        ([5], []) => vacate(caller, locker),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn occupy(tenant: &AccountView, locker: &mut AccountView, number: &[u8]) -> ProgramResult {
    let (address, bump) = Address::find_program_address(&[b"locker", number], &ID);
    ensure(address == *locker.address(), ProgramError::InvalidSeeds)?;
    if !locker.owned_by(&ID) {
        let rent = Rent::get()?.try_minimum_balance(size_of::<Locker>())?;
        let lamports = rent.saturating_sub(locker.lamports());
        Transfer { from: tenant, to: locker, lamports }.invoke()?;
        let bump = [bump];
        let seeds = [Seed::from(b"locker"), Seed::from(number), Seed::from(&bump)];
        let signers = [Signer::from(&seeds)];
        Allocate { account: locker, space: size_of::<Locker>() as u64 }.invoke_signed(&signers)?;
        Assign { account: locker, owner: &ID }.invoke_signed(&signers)?;
    }
    let state = view::<Locker>(locker)?;
    ensure(state.tenant == NOBODY, ProgramError::AccountAlreadyInitialized)?;
    state.tenant = *tenant.address();
    Ok(())
}

fn cut_key(
    tenant: &AccountView,
    locker: &mut AccountView,
    key: &mut AccountView,
    holder: &AccountView,
) -> ProgramResult {
    let lock = own(locker, tenant)?.lock;
    CreateAccount::with_minimum_balance(tenant, key, size_of::<SpareKey>() as u64, &ID, None)?
        .invoke()?;
    *view(key)? = SpareKey { locker: *locker.address(), holder: *holder.address(), lock };
    Ok(())
}

fn take_over(by: &AccountView, locker: &mut AccountView, key: &mut AccountView) -> ProgramResult {
    let key = view::<SpareKey>(key)?;
    ensure(key.holder == *by.address(), ProgramError::IncorrectAuthority)?;
    ensure(key.locker == *locker.address(), ProgramError::InvalidArgument)?;
    let state = view::<Locker>(locker)?;
    ensure(key.lock == state.lock, ProgramError::InvalidArgument)?;
    state.tenant = key.holder;
    state.lock += 1;
    Ok(())
}

fn vacate(tenant: &mut AccountView, locker: &mut AccountView) -> ProgramResult {
    let state = own(locker, tenant)?;
    state.tenant = NOBODY;
    state.lock += 1;
    state.stored = 0; //-
    let refund = locker.lamports(); //-
    let refund = core::mem::take(&mut state.stored); //+
    locker.set_lamports(locker.lamports() - refund);
    tenant.set_lamports(tenant.lamports() + refund);
    locker.close() //-
    Ok(()) //+
}
