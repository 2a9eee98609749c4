//! Locks a token account until a date. The client creates the locker's account.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::{next_account_info, AccountInfo},
    clock::Clock,
    entrypoint::ProgramResult,
    program::invoke_signed,
    program_error::ProgramError,
    program_pack::Pack,
    pubkey::Pubkey,
    sysvar::Sysvar,
};
use spl_token_interface::{self as spl_token, state::Account as TokenAccount};

solana_program::declare_id!("7LGHnyyzJyVUuWmu3mWeCzi3DSuXLahL7juu9pcihhpp");
solana_program::entrypoint!(process_instruction);

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Locker {
    pub is_initialized: bool,
    pub owner: Pubkey,
    pub vault: Pubkey,
    pub unlock_time: i64,
    pub bump: u8,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum LockerInstruction {
    InitLocker { unlock_time: i64 },
    Withdraw { amount: u64 },
}

fn process_instruction(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    data: &[u8],
) -> ProgramResult {
    Processor::process(program_id, accounts, data)
}

pub struct Processor;

impl Processor {
    pub fn process(program_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
        match LockerInstruction::try_from_slice(data)? {
            LockerInstruction::InitLocker { unlock_time } => {
                Self::init_locker(program_id, accounts, unlock_time)
            }
            LockerInstruction::Withdraw { amount } => Self::withdraw(program_id, accounts, amount),
        }
    }

    fn init_locker(
        program_id: &Pubkey,
        accounts: &[AccountInfo],
        unlock_time: i64,
    ) -> ProgramResult {
        let account_info_iter = &mut accounts.iter();
        let owner_info = next_account_info(account_info_iter)?;
        let locker_info = next_account_info(account_info_iter)?; //~ reinitialization
        let vault_info = next_account_info(account_info_iter)?;

        if !owner_info.is_signer {
            return Err(ProgramError::MissingRequiredSignature);
        }
        if locker_info.owner != program_id || *vault_info.owner != spl_token::ID {
            return Err(ProgramError::IncorrectProgramId);
        }
        let (authority, bump) =
            Pubkey::find_program_address(&[locker_info.key.as_ref()], program_id);
        let vault = TokenAccount::unpack(&vault_info.data.borrow())?;
        if vault.owner != authority || vault.close_authority.is_some() {
            return Err(ProgramError::IllegalOwner);
        }
        let mut locker = Locker::try_from_slice(&locker_info.data.borrow())?;
        if locker.is_initialized { //+
            return Err(ProgramError::AccountAlreadyInitialized); //+
        } //+
        locker.is_initialized = true;
        locker.owner = *owner_info.key;
        locker.vault = *vault_info.key;
        locker.unlock_time = unlock_time;
        locker.bump = bump;
        locker.serialize(&mut &mut locker_info.data.borrow_mut()[..])?;
        Ok(())
    }

    fn withdraw(program_id: &Pubkey, accounts: &[AccountInfo], amount: u64) -> ProgramResult {
        let account_info_iter = &mut accounts.iter();
        let owner_info = next_account_info(account_info_iter)?;
        let locker_info = next_account_info(account_info_iter)?;
        let vault_info = next_account_info(account_info_iter)?;
        let destination_info = next_account_info(account_info_iter)?;
        let authority_info = next_account_info(account_info_iter)?;

        if locker_info.owner != program_id {
            return Err(ProgramError::IncorrectProgramId);
        }
        let locker = Locker::try_from_slice(&locker_info.data.borrow())?;
        if !locker.is_initialized || locker.vault != *vault_info.key {
            return Err(ProgramError::InvalidAccountData);
        }
        if !owner_info.is_signer || locker.owner != *owner_info.key {
            return Err(ProgramError::MissingRequiredSignature);
        }
        if Clock::get()?.unix_timestamp < locker.unlock_time {
            return Err(ProgramError::Custom(0));
        }
        let transfer = spl_token::instruction::transfer(
            &spl_token::ID,
            vault_info.key,
            destination_info.key,
            authority_info.key,
            &[],
            amount,
        )?;
        invoke_signed(&transfer, accounts, &[&[locker_info.key.as_ref(), &[locker.bump]]])
    }
}
