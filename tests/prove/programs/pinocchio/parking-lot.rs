//! Drivers pay a lot for a ticket. The lot's attendant collects the takings.
#![no_std]

use core::mem::size_of;
use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::{CreateAccount, Transfer};

pinocchio::address::declare_id!("9oUDzoLbvDKVyXvFSPZVtgRaAAwoJ2aw3DuUXxpDWKDu");
pinocchio::program_entrypoint!(run);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const KIND_LOT: u8 = 1;
const KIND_ATTENDANT: u8 = 2;
const KIND_TICKET: u8 = 3;

#[repr(C)]
struct Lot {
    kind: u8,
    fee: [u8; 8],
    takings: [u8; 8],
}

#[repr(C)]
struct Attendant {
    kind: u8,
    lot: Address,
    wallet: Address,
}

#[repr(C)]
struct Ticket {
    kind: u8,
    lot: Address,
    driver: Address,
    plate: [u8; 8],
}

fn view<T>(account: &mut AccountView) -> Result<&mut T, ProgramError> {
    if !account.owned_by(&ID) {
        return Err(ProgramError::InvalidAccountOwner);
    }
    if account.data_len() < size_of::<T>() {
        return Err(ProgramError::AccountDataTooSmall);
    }
    // SAFETY: the data is long enough, and every state type has an alignment of 1.
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut T) })
}

fn create(payer: &AccountView, account: &AccountView, space: usize) -> ProgramResult {
    CreateAccount::with_minimum_balance(payer, account, space as u64, &ID, None)?.invoke()
}

fn run(_program: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let bad_input = |_| ProgramError::InvalidInstructionData;
    match data {
        [0, fee @ ..] => open_lot(accounts, fee.try_into().map_err(bad_input)?),
        [1, plate @ ..] => park(accounts, plate.try_into().map_err(bad_input)?),
        [2] => collect(accounts),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn open_lot(accounts: &mut [AccountView], fee: [u8; 8]) -> ProgramResult {
    let [operator, lot, attendant, _system] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    create(operator, lot, size_of::<Lot>())?;
    create(operator, attendant, size_of::<Attendant>())?;
    *view::<Lot>(lot)? = Lot { kind: KIND_LOT, fee, takings: [0; 8] };
    *view::<Attendant>(attendant)? =
        Attendant { kind: KIND_ATTENDANT, lot: *lot.address(), wallet: *operator.address() };
    Ok(())
}

fn park(accounts: &mut [AccountView], plate: [u8; 8]) -> ProgramResult {
    let [driver, lot, ticket, _system] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let state = view::<Lot>(lot)?;
    if state.kind != KIND_LOT {
        return Err(ProgramError::InvalidAccountData);
    }
    let fee = u64::from_le_bytes(state.fee);
    state.takings = u64::from_le_bytes(state.takings).saturating_add(fee).to_le_bytes();
    Transfer { from: driver, to: lot, lamports: fee }.invoke()?;
    create(driver, ticket, size_of::<Ticket>())?;
    *view::<Ticket>(ticket)? =
        Ticket { kind: KIND_TICKET, lot: *lot.address(), driver: *driver.address(), plate };
    Ok(())
}

fn collect(accounts: &mut [AccountView]) -> ProgramResult {
    let [wallet, attendant, lot] = accounts else { //~ type-confusion
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !wallet.is_signer() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    let staff = view::<Attendant>(attendant)?;
    if staff.kind != KIND_ATTENDANT { //+
        return Err(ProgramError::InvalidAccountData); //+
    } //+
    if staff.lot != *lot.address() || staff.wallet != *wallet.address() {
        return Err(ProgramError::IncorrectAuthority);
    }
    let state = view::<Lot>(lot)?;
    if state.kind != KIND_LOT {
        return Err(ProgramError::InvalidAccountData);
    }
    let takings = u64::from_le_bytes(state.takings);
    state.takings = [0; 8];
    lot.set_lamports(lot.lamports() - takings);
    wallet.set_lamports(wallet.lamports() + takings);
    Ok(())
}
