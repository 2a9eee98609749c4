//! Hands out a fixed amount of a token, at most once a minute.
#![no_std]

use pinocchio::{
    cpi::{invoke_signed, Seed, Signer},
    error::ProgramError,
    instruction::{InstructionAccount, InstructionView},
    sysvars::{clock::Clock, Sysvar},
    AccountView, Address, ProgramResult,
};
use pinocchio_system::instructions::CreateAccount;
use pinocchio_token::state::Account as TokenAccount;

pinocchio::address::declare_id!("CBTrP8YwvGhcqmPrKfR7DDzeEM24rgcmsSvb5YTu78pq");
pinocchio::program_entrypoint!(process_instruction);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const COOLDOWN: i64 = 60;
const TRANSFER_CHECKED: u8 = 12;

#[repr(C)]
struct Faucet {
    reserve: Address,
    portion: u64,
    last_drip: i64,
    decimals: u8,
    bump: u8,
}

impl Faucet {
    const SIZE: usize = core::mem::size_of::<Faucet>();

    fn from_account(account: &mut AccountView) -> Result<&mut Faucet, ProgramError> {
        if !account.owned_by(&ID) || account.data_len() != Self::SIZE {
            return Err(ProgramError::InvalidAccountData);
        }
        Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut Faucet) })
    }
}

fn process_instruction(_: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    match data.first() {
        Some(0) => install(accounts, &data[1..]),
        Some(1) => drip(accounts),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn install(accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [sponsor, faucet, reserve, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let (decimals, portion) = data.split_first().ok_or(ProgramError::InvalidInstructionData)?;
    let portion = portion.try_into().map_err(|_| ProgramError::InvalidInstructionData)?;
    let (valve, bump) = Address::find_program_address(&[b"valve", faucet.address().as_ref()], &ID);
    let tokens = TokenAccount::from_account_view(reserve)?;
    if tokens.owner() != &valve || tokens.close_authority().is_some() {
        return Err(ProgramError::IllegalOwner);
    }
    CreateAccount::with_minimum_balance(sponsor, faucet, Faucet::SIZE as u64, &ID, None)?
        .invoke()?;
    let state = Faucet::from_account(faucet)?;
    state.reserve = *reserve.address();
    state.portion = u64::from_le_bytes(portion);
    state.decimals = *decimals;
    state.bump = bump;
    Ok(())
}

fn drip(accounts: &mut [AccountView]) -> ProgramResult {
    let [faucet, valve, reserve, mint, destination, token_program] = accounts else { //~ arbitrary-cpi
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if token_program.address() != &pinocchio_token::ID { //+
        return Err(ProgramError::IncorrectProgramId); //+
    } //+
    let faucet_key = *faucet.address();
    let state = Faucet::from_account(faucet)?;
    if &state.reserve != reserve.address() {
        return Err(ProgramError::InvalidArgument);
    }
    let now = Clock::get()?.unix_timestamp;
    if now < state.last_drip.saturating_add(COOLDOWN) {
        return Err(ProgramError::Custom(0));
    }
    state.last_drip = now;

    let mut data = [0u8; 10];
    data[0] = TRANSFER_CHECKED;
    data[1..9].copy_from_slice(&state.portion.to_le_bytes());
    data[9] = state.decimals;
    let metas = [
        InstructionAccount::writable(reserve.address()),
        InstructionAccount::readonly(mint.address()),
        InstructionAccount::writable(destination.address()),
        InstructionAccount::readonly_signer(valve.address()),
    ];
    let transfer =
        InstructionView { program_id: token_program.address(), accounts: &metas, data: &data };
    let bump = [state.bump];
    let seeds = [Seed::from(b"valve"), Seed::from(faucet_key.as_ref()), Seed::from(&bump)];
    invoke_signed(&transfer, &[&*reserve, &*mint, &*destination, &*valve], &[Signer::from(&seeds)])
}
