//! A jar that collects tips in SOL for a creator.
#![no_std]

use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::{CreateAccount, Transfer};

pinocchio::address::declare_id!("FzJzya3Nb3LHWN5oEFyQ98fqHyk9D3Wz4rjxFwZZibvH");
pinocchio::program_entrypoint!(process_instruction);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

#[repr(C)]
pub struct Jar {
    pub creator: Address,
    pub unclaimed: u64,
    pub tips: u64,
}

impl Jar {
    const LEN: usize = core::mem::size_of::<Self>();

    fn load_mut(account: &mut AccountView) -> Result<&mut Self, ProgramError> {
        if !account.owned_by(&ID) || account.data_len() != Self::LEN {
            return Err(ProgramError::InvalidAccountData);
        }
        // SAFETY: the length fits, and the runtime aligns account data to 8 bytes.
        Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut Self) })
    }
}

fn process_instruction(_: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    match data.split_first() {
        Some((0, _)) => open(accounts),
        Some((1, rest)) => tip(accounts, amount(rest)?),
        Some((2, rest)) => cash_out(accounts, amount(rest)?),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn amount(data: &[u8]) -> Result<u64, ProgramError> {
    Ok(u64::from_le_bytes(data.try_into().map_err(|_| ProgramError::InvalidInstructionData)?))
}

fn open(accounts: &mut [AccountView]) -> ProgramResult {
    let [creator, jar, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    CreateAccount::with_minimum_balance(creator, jar, Jar::LEN as u64, &ID, None)?.invoke()?;
    Jar::load_mut(jar)?.creator = *creator.address();
    Ok(())
}

fn tip(accounts: &mut [AccountView], lamports: u64) -> ProgramResult {
    let [fan, jar, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    Transfer { from: fan, to: jar, lamports }.invoke()?;
    let state = Jar::load_mut(jar)?;
    state.unclaimed =
        state.unclaimed.checked_add(lamports).ok_or(ProgramError::ArithmeticOverflow)?;
    state.tips += 1;
    Ok(())
}

fn cash_out(accounts: &mut [AccountView], lamports: u64) -> ProgramResult {
    let [creator, jar, wallet] = accounts else { //~ missing-signer
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !creator.is_signer() { //+
        return Err(ProgramError::MissingRequiredSignature); //+
    } //+
    let state = Jar::load_mut(jar)?;
    if state.creator != *creator.address() {
        return Err(ProgramError::IncorrectAuthority);
    }
    state.unclaimed =
        state.unclaimed.checked_sub(lamports).ok_or(ProgramError::InsufficientFunds)?;
    jar.set_lamports(jar.lamports() - lamports);
    wallet.set_lamports(wallet.lamports() + lamports);
    Ok(())
}
