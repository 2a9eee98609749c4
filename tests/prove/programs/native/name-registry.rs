//! Maps short names to websites. A name's holder may point it elsewhere.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::{next_account_info, AccountInfo},
    declare_id, entrypoint,
    entrypoint::ProgramResult,
    msg,
    program::{invoke, invoke_signed},
    program_error::ProgramError,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction as system_instruction;

declare_id!("GrV1rcXDVSkRzub3TPxtWjFDq8SoCweVrQcmkevusjRi");
entrypoint!(process_instruction);

const RECORD_SPACE: usize = 256;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct NameRecord {
    pub name: String,
    pub website: Option<String>,
    pub holder: Pubkey,
    pub revision: u32,
    pub bump: u8,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum RegistryInstruction {
    /// Accounts: holder, record, system program.
    Register { name: String, website: Option<String> },
    /// Accounts: record, holder.
    Repoint { website: Option<String> },
}

pub fn process_instruction(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    data: &[u8],
) -> ProgramResult {
    match RegistryInstruction::try_from_slice(data)? {
        RegistryInstruction::Register { name, website } => {
            register(program_id, accounts, name, website)
        }
        RegistryInstruction::Repoint { website } => repoint(program_id, accounts, website),
    }
}

fn register(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    name: String,
    website: Option<String>,
) -> ProgramResult {
    let iter = &mut accounts.iter();
    let holder = next_account_info(iter)?;
    let record_info = next_account_info(iter)?;
    if !holder.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if name.is_empty() || name.len() > 32 {
        return Err(ProgramError::InvalidArgument);
    }
    let (address, bump) = Pubkey::find_program_address(&[b"name", name.as_bytes()], program_id);
    if address != *record_info.key {
        return Err(ProgramError::InvalidSeeds);
    }
    if !record_info.data_is_empty() {
        return Err(ProgramError::AccountAlreadyInitialized);
    }

    let seeds: &[&[u8]] = &[b"name", name.as_bytes(), &[bump]];
    let due = Rent::get()?.minimum_balance(RECORD_SPACE).saturating_sub(record_info.lamports());
    invoke(&system_instruction::transfer(holder.key, &address, due), accounts)?;
    invoke_signed(
        &system_instruction::allocate(&address, RECORD_SPACE as u64),
        accounts,
        &[seeds],
    )?;
    invoke_signed(&system_instruction::assign(&address, program_id), accounts, &[seeds])?;

    let record = NameRecord { name, website, holder: *holder.key, revision: 0, bump };
    record.serialize(&mut &mut record_info.data.borrow_mut()[..])?;
    Ok(())
}

fn repoint(
    program_id: &Pubkey,
    accounts: &[AccountInfo],
    website: Option<String>,
) -> ProgramResult {
    let iter = &mut accounts.iter();
    let record_info = next_account_info(iter)?;
    let holder = next_account_info(iter)?; //~ missing-signer
    if !holder.is_signer { //+
        return Err(ProgramError::MissingRequiredSignature); //+
    } //+
    if record_info.owner != program_id {
        return Err(ProgramError::IncorrectProgramId);
    }
    let mut record = NameRecord::deserialize(&mut &record_info.data.borrow()[..])?;
    let seeds: &[&[u8]] = &[b"name", record.name.as_bytes(), &[record.bump]];
    if Pubkey::create_program_address(seeds, program_id)? != *record_info.key {
        return Err(ProgramError::InvalidSeeds);
    }
    if record.holder != *holder.key {
        msg!("{} is held by another wallet", record.name);
        return Err(ProgramError::IncorrectAuthority);
    }
    record.website = website;
    record.revision = record.revision.saturating_add(1);
    record.serialize(&mut &mut record_info.data.borrow_mut()[..])?;
    Ok(())
}
