//! Saves SOL towards a goal. The client creates the account, and anyone may pay into it.
#![no_std]

use pinocchio::{
    default_allocator,
    error::ProgramError,
    nostd_panic_handler, program_entrypoint,
    sysvars::{rent::Rent, Sysvar},
    AccountView, Address, ProgramResult,
};

program_entrypoint!(process_instruction);
default_allocator!();
nostd_panic_handler!();

#[repr(C)]
pub struct Piggy {
    pub version: u8,
    pub saver: Address,
    pub goal: [u8; 8],
}

const VERSION: u8 = 1;
const SPACE: usize = core::mem::size_of::<Piggy>();

fn piggy<'a>(
    program_id: &Address,
    account: &'a mut AccountView,
) -> Result<&'a mut Piggy, ProgramError> {
    if !account.owned_by(program_id) {
        return Err(ProgramError::InvalidAccountOwner);
    }
    if account.data_len() != SPACE {
        return Err(ProgramError::InvalidAccountData);
    }
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut Piggy) })
}

pub fn process_instruction(
    program_id: &Address,
    accounts: &mut [AccountView],
    instruction_data: &[u8],
) -> ProgramResult {
    match instruction_data.split_first() {
        Some((0, goal)) => initialize(program_id, accounts, goal),
        Some((1, [])) => smash(program_id, accounts),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn initialize(program_id: &Address, accounts: &mut [AccountView], goal: &[u8]) -> ProgramResult {
    let [bank, saver] = accounts else { //~ reinitialization
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !saver.is_signer() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if !Rent::get()?.is_exempt(bank.lamports(), SPACE) {
        return Err(ProgramError::AccountNotRentExempt);
    }
    let state = piggy(program_id, bank)?;
    if state.version != 0 { //+
        return Err(ProgramError::AccountAlreadyInitialized); //+
    } //+
    state.version = VERSION;
    state.saver = *saver.address();
    state.goal = goal.try_into().map_err(|_| ProgramError::InvalidInstructionData)?;
    Ok(())
}

fn smash(program_id: &Address, accounts: &mut [AccountView]) -> ProgramResult {
    let [bank, saver] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let saved = bank.lamports();
    let state = piggy(program_id, bank)?;
    if state.version != VERSION {
        return Err(ProgramError::UninitializedAccount);
    }
    if !saver.is_signer() || state.saver != *saver.address() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if saved < u64::from_le_bytes(state.goal) {
        return Err(ProgramError::InsufficientFunds);
    }
    saver.set_lamports(saver.lamports() + saved);
    bank.set_lamports(0);
    bank.close()
}
