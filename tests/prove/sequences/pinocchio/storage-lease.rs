//! Leases storage units by the day. Anyone may pay for a lease, or clear one that has run out.
#![no_std]

use pinocchio::{
    error::ProgramError,
    sysvars::{clock::Clock, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::{CreateAccount, Transfer};

pinocchio::address::declare_id!("G6EfCM5xPrcqYHeuPRLu6rJCaazZRRDyuAd9z2AE413r");
pinocchio::program_entrypoint!(handle);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const RANGE: ProgramError = ProgramError::ArithmeticOverflow;
const DAY: i64 = 86_400;
const FIRST_TERM_DAYS: u16 = 365;
const DAILY_RATE: u64 = 2_000;

#[repr(C, packed)]
struct Depot {
    landlord: Address,
    income: u64,
}

#[repr(C, packed)]
struct Lease {
    depot: Address,
    tenant: Address,
    paid_until: i64,
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

/// Records are packed, and each kind has a size of its own.
fn record<T>(account: &mut AccountView) -> Result<&mut T, ProgramError> {
    ensure(account.owned_by(&ID), ProgramError::InvalidAccountOwner)?;
    ensure(account.data_len() == size_of::<T>(), ProgramError::InvalidAccountData)?;
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut T) })
}

fn pay(from: &mut AccountView, to: &mut AccountView, lamports: u64) -> ProgramResult {
    from.set_lamports(from.lamports().checked_sub(lamports).ok_or(RANGE)?);
    to.set_lamports(to.lamports().checked_add(lamports).ok_or(RANGE)?);
    Ok(())
}

fn handle(_program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [signer, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(signer.is_signer(), ProgramError::MissingRequiredSignature)?;
    match (data, rest) {
        ([0], [depot, _system]) => build(signer, depot),
        ([1], [depot, lease, _system]) => move_in(signer, depot, lease),
        ([2, low, high], [depot, lease, _system]) => {
            extend(signer, depot, lease, u16::from_le_bytes([*low, *high]))
        }
        ([3], [lease, tenant]) => clear(signer, lease, tenant),
        ([4], [depot]) => collect(signer, depot),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn build(landlord: &AccountView, depot: &mut AccountView) -> ProgramResult {
    let space = size_of::<Depot>() as u64;
    CreateAccount::with_minimum_balance(landlord, depot, space, &ID, None)?.invoke()?;
    *record(depot)? = Depot { landlord: *landlord.address(), income: 0 };
    Ok(())
}

fn move_in(
    tenant: &AccountView,
    depot: &mut AccountView,
    lease: &mut AccountView,
) -> ProgramResult {
    let space = size_of::<Lease>() as u64;
    CreateAccount::with_minimum_balance(tenant, lease, space, &ID, None)?.invoke()?;
    *record(lease)? = Lease { depot: *depot.address(), tenant: *tenant.address(), paid_until: 0 };
    extend(tenant, depot, lease, FIRST_TERM_DAYS)
}

fn extend(
    payer: &AccountView,
    depot: &mut AccountView,
    lease: &mut AccountView,
    days: u16,
) -> ProgramResult {
    let lease = record::<Lease>(lease)?;
    ensure(lease.depot == *depot.address(), ProgramError::InvalidArgument)?;
    ensure(days > 0, ProgramError::InvalidArgument)?;
    let start = Clock::get()?.unix_timestamp; //-
    let start = Clock::get()?.unix_timestamp.max(lease.paid_until); //+
    lease.paid_until = start.checked_add(days as i64 * DAY).ok_or(RANGE)?;
    let lamports = days as u64 * DAILY_RATE;
    record::<Depot>(depot)?.income += lamports;
    Transfer { from: payer, to: depot, lamports }.invoke()
}

/// Tenants may leave at any time. The record's rent is theirs either way.
fn clear(signer: &AccountView, lease: &mut AccountView, tenant: &mut AccountView) -> ProgramResult {
    let state = record::<Lease>(lease)?;
    ensure(state.tenant == *tenant.address(), ProgramError::InvalidArgument)?;
    let over = Clock::get()?.unix_timestamp >= state.paid_until;
    ensure(over || state.tenant == *signer.address(), ProgramError::IncorrectAuthority)?;
    let rent = lease.lamports();
    pay(lease, tenant, rent)?;
    lease.close()
}

fn collect(landlord: &mut AccountView, depot: &mut AccountView) -> ProgramResult {
    let state = record::<Depot>(depot)?;
    ensure(state.landlord == *landlord.address(), ProgramError::IncorrectAuthority)?;
    let income = state.income;
    state.income = 0;
    pay(depot, landlord, income)
}
