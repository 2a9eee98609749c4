//! Potters hire a shelf in a studio's kiln for a fee, and leave a deposit in SOL until they go.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::{next_account_info, AccountInfo},
    entrypoint::ProgramResult,
    program::invoke,
    program_error::ProgramError,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::{instruction as system, program as system_program};

solana_program::declare_id!("H2aqvb7ktryt7EvoxD4UjSvekjZwzRrDog41Ykpozhxh");
solana_program::entrypoint!(process_instruction);

const SHELVES: usize = 8;
const KILN_LEN: usize = 32 + 8 + 8 + 8 + 32 * SHELVES;
const HIRE_LEN: usize = 32 + 32 + 8 + 1;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Kiln {
    pub studio: Pubkey,
    pub deposit: u64,
    pub held: u64,
    pub fees: u64,
    pub shelves: [Pubkey; SHELVES],
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Hire {
    pub kiln: Pubkey,
    pub potter: Pubkey,
    pub deposit: u64,
    pub shelf: u8,
}

fn process_instruction(_id: &Pubkey, accounts: &[AccountInfo], input: &[u8]) -> ProgramResult {
    if !accounts.first().is_some_and(|caller| caller.is_signer) {
        return Err(ProgramError::MissingRequiredSignature);
    }
    match input.split_first() {
        Some((0, args)) => install(accounts, u64::try_from_slice(args)?),
        Some((1, [])) => hire(accounts),
        Some((2, [])) => vacate(accounts),
        Some((3, [])) => collect(accounts),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn load<T: BorshDeserialize>(info: &AccountInfo) -> Result<T, ProgramError> {
    if *info.owner != ID {
        return Err(ProgramError::IllegalOwner);
    }
    Ok(T::try_from_slice(&info.data.borrow())?)
}

fn store(info: &AccountInfo, state: &impl BorshSerialize) -> ProgramResult {
    Ok(state.serialize(&mut &mut info.data.borrow_mut()[..])?)
}

fn send(from: &AccountInfo, to: &AccountInfo, lamports: u64) -> ProgramResult {
    **from.try_borrow_mut_lamports()? -= lamports;
    **to.try_borrow_mut_lamports()? += lamports;
    Ok(())
}

fn install(accounts: &[AccountInfo], deposit: u64) -> ProgramResult {
    let it = &mut accounts.iter();
    let studio = next_account_info(it)?;
    let kiln_info = next_account_info(it)?;
    let rent = Rent::get()?.minimum_balance(KILN_LEN);
    let create = system::create_account(studio.key, kiln_info.key, rent, KILN_LEN as u64, &ID);
    invoke(&create, accounts)?;
    let shelves = [Pubkey::default(); SHELVES];
    store(kiln_info, &Kiln { studio: *studio.key, deposit, held: 0, fees: 0, shelves })
}

fn hire(accounts: &[AccountInfo]) -> ProgramResult {
    let it = &mut accounts.iter();
    let potter = next_account_info(it)?;
    let kiln_info = next_account_info(it)?;
    let hire_info = next_account_info(it)?;
    let mut kiln: Kiln = load(kiln_info)?;
    let free = kiln.shelves.iter().position(|shelf| *shelf == Pubkey::default());
    let shelf = free.ok_or(ProgramError::Custom(0))?;
    let (deposit, fee) = (kiln.deposit, kiln.deposit / 20);
    let rent = Rent::get()?.minimum_balance(HIRE_LEN);
    let create = system::create_account(potter.key, hire_info.key, rent, HIRE_LEN as u64, &ID);
    invoke(&create, accounts)?;
    invoke(&system::transfer(potter.key, kiln_info.key, deposit + fee), accounts)?;
    kiln.shelves[shelf] = *hire_info.key;
    kiln.held += deposit;
    kiln.fees += fee;
    store(kiln_info, &kiln)?;
    let hire = Hire { kiln: *kiln_info.key, potter: *potter.key, deposit, shelf: shelf as u8 };
    store(hire_info, &hire)
}

fn vacate(accounts: &[AccountInfo]) -> ProgramResult {
    let it = &mut accounts.iter();
    let potter = next_account_info(it)?;
    let kiln_info = next_account_info(it)?;
    let hire_info = next_account_info(it)?;
    let mut kiln: Kiln = load(kiln_info)?;
    let hire: Hire = load(hire_info)?;
    if hire.potter != *potter.key {
        return Err(ProgramError::IncorrectAuthority);
    }
    let shelf = hire.shelf as usize;
    if hire.kiln != *kiln_info.key || kiln.shelves[shelf] != *hire_info.key {
        return Err(ProgramError::InvalidArgument);
    }
    kiln.shelves.copy_within(shelf + 1.., shelf); //-
    kiln.shelves[SHELVES - 1] = Pubkey::default(); //-
    kiln.shelves[shelf] = Pubkey::default(); //+
    kiln.held -= hire.deposit;
    store(kiln_info, &kiln)?;
    send(kiln_info, potter, hire.deposit)?;
    send(hire_info, potter, hire_info.lamports())?;
    hire_info.resize(0)?;
    hire_info.assign(&system_program::ID);
    Ok(())
}

fn collect(accounts: &[AccountInfo]) -> ProgramResult {
    let it = &mut accounts.iter();
    let studio = next_account_info(it)?;
    let kiln_info = next_account_info(it)?;
    let mut kiln: Kiln = load(kiln_info)?;
    if kiln.studio != *studio.key {
        return Err(ProgramError::IncorrectAuthority);
    }
    let fees = std::mem::take(&mut kiln.fees);
    store(kiln_info, &kiln)?;
    send(kiln_info, studio, fees)
}
