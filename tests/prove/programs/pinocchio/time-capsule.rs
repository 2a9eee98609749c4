//! Locks a gift of SOL until a date, when its recipient may open it.
#![no_std]

use pinocchio::{
    error::ProgramError,
    sysvars::{clock::Clock, rent::Rent, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::CreateAccount;

pinocchio::address::declare_id!("BaSuZ1XPEH7r2xw74uV82xDwG4jF7gwatpLJnCXB2FXh");
pinocchio::program_entrypoint!(process);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

#[repr(C)]
struct Capsule {
    opens_at: i64,
    gift: u64,
    sender: Address,
    recipient: Address,
}

const CAPSULE_SIZE: usize = core::mem::size_of::<Capsule>();
const STILL_SEALED: u32 = 100;

enum Command {
    Seal { gift: u64, opens_at: i64 },
    Open,
}

impl Command {
    fn unpack(input: &[u8]) -> Result<Self, ProgramError> {
        match input.split_first() {
            Some((&10, rest)) if rest.len() == 16 => Ok(Self::Seal {
                gift: u64::from_le_bytes(rest[..8].try_into().unwrap()),
                opens_at: i64::from_le_bytes(rest[8..].try_into().unwrap()),
            }),
            Some((&20, _)) => Ok(Self::Open),
            _ => Err(ProgramError::InvalidInstructionData),
        }
    }
}

fn process(_program_id: &Address, accounts: &mut [AccountView], input: &[u8]) -> ProgramResult {
    match Command::unpack(input)? {
        Command::Seal { gift, opens_at } => seal(accounts, gift, opens_at),
        Command::Open => open(accounts),
    }
}

fn seal(accounts: &mut [AccountView], gift: u64, opens_at: i64) -> ProgramResult {
    let [sender, recipient, capsule, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if opens_at <= Clock::get()?.unix_timestamp {
        return Err(ProgramError::InvalidArgument);
    }
    let rent = Rent::get()?.try_minimum_balance(CAPSULE_SIZE)?;
    CreateAccount {
        from: sender,
        to: capsule,
        lamports: rent.checked_add(gift).ok_or(ProgramError::ArithmeticOverflow)?,
        space: CAPSULE_SIZE as u64,
        owner: &ID,
    }
    .invoke()?;

    let mut data = capsule.try_borrow_mut()?;
    let state = unsafe { &mut *data.as_mut_ptr().cast::<Capsule>() };
    state.opens_at = opens_at;
    state.gift = gift;
    state.sender = *sender.address();
    state.recipient = *recipient.address();
    Ok(())
}

fn open(accounts: &mut [AccountView]) -> ProgramResult {
    let [recipient, capsule] = accounts else { //~ account-data-mismatch
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !recipient.is_signer() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if !capsule.owned_by(&ID) || capsule.data_len() != CAPSULE_SIZE {
        return Err(ProgramError::InvalidAccountData);
    }
    {
        let data = capsule.try_borrow()?;
        let state = unsafe { &*data.as_ptr().cast::<Capsule>() };
        if &state.recipient != recipient.address() { //+
            return Err(ProgramError::IncorrectAuthority); //+
        } //+
        if Clock::get()?.unix_timestamp < state.opens_at {
            return Err(ProgramError::Custom(STILL_SEALED));
        }
    }
    recipient.set_lamports(recipient.lamports() + capsule.lamports());
    capsule.set_lamports(0);
    capsule.close()
}
