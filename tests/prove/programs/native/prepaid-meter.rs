//! A utility's prepaid meter: tokens paid to the utility become credit on the meter.

use solana_program::{
    account_info::{next_account_info, AccountInfo},
    entrypoint::ProgramResult,
    instruction::{AccountMeta, Instruction},
    program::invoke,
    program_error::ProgramError,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction::create_account;
use spl_token_interface::instruction::TokenInstruction;

solana_program::declare_id!("8ZrrG1BXiJNCE15WqNFTKoW1afzNM56nZz7mp1AknUdw");
solana_program::entrypoint!(route);

const UTILITY: std::ops::Range<usize> = 0..32;
const REVENUE: std::ops::Range<usize> = 32..64;
const CREDIT: std::ops::Range<usize> = 64..72;
const METER_LEN: usize = 72;

enum MeterInstruction {
    Install,
    TopUp(u64),
}

impl MeterInstruction {
    fn unpack(input: &[u8]) -> Result<Self, ProgramError> {
        let (&tag, rest) = input.split_first().ok_or(ProgramError::InvalidInstructionData)?;
        Ok(match tag {
            0 => Self::Install,
            1 => Self::TopUp(
                rest.get(..8)
                    .and_then(|bytes| bytes.try_into().ok())
                    .map(u64::from_le_bytes)
                    .ok_or(ProgramError::InvalidInstructionData)?,
            ),
            _ => return Err(ProgramError::InvalidInstructionData),
        })
    }
}

fn route(program_id: &Pubkey, accounts: &[AccountInfo], input: &[u8]) -> ProgramResult {
    if !check_id(program_id) {
        return Err(ProgramError::IncorrectProgramId);
    }
    match MeterInstruction::unpack(input)? {
        MeterInstruction::Install => install(accounts),
        MeterInstruction::TopUp(amount) => top_up(accounts, amount),
    }
}

fn install(accounts: &[AccountInfo]) -> ProgramResult {
    let accounts_iter = &mut accounts.iter();
    let utility = next_account_info(accounts_iter)?;
    let meter = next_account_info(accounts_iter)?;
    let revenue = next_account_info(accounts_iter)?;

    let rent = Rent::get()?.minimum_balance(METER_LEN);
    invoke(&create_account(utility.key, meter.key, rent, METER_LEN as u64, &ID), accounts)?;
    let mut data = meter.try_borrow_mut_data()?;
    data[UTILITY].copy_from_slice(utility.key.as_ref());
    data[REVENUE].copy_from_slice(revenue.key.as_ref());
    Ok(())
}

fn top_up(accounts: &[AccountInfo], amount: u64) -> ProgramResult {
    let accounts_iter = &mut accounts.iter();
    let customer = next_account_info(accounts_iter)?;
    let meter = next_account_info(accounts_iter)?;
    let source = next_account_info(accounts_iter)?;
    let revenue = next_account_info(accounts_iter)?;
    let token_program = next_account_info(accounts_iter)?; //~ arbitrary-cpi

    if !customer.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if meter.owner != &ID || meter.data_len() != METER_LEN {
        return Err(ProgramError::InvalidAccountData);
    }
    if &meter.try_borrow_data()?[REVENUE] != revenue.key.as_ref() {
        return Err(ProgramError::InvalidArgument);
    }
    spl_token_interface::check_program_account(token_program.key)?; //+

    let payment = Instruction {
        program_id: *token_program.key,
        accounts: vec![
            AccountMeta::new(*source.key, false),
            AccountMeta::new(*revenue.key, false),
            AccountMeta::new_readonly(*customer.key, true),
        ],
        data: TokenInstruction::Transfer { amount }.pack(),
    };
    invoke(&payment, &[source.clone(), revenue.clone(), customer.clone(), token_program.clone()])?;

    let mut data = meter.try_borrow_mut_data()?;
    let credit = u64::from_le_bytes(data[CREDIT].try_into().unwrap());
    let credit = credit.checked_add(amount).ok_or(ProgramError::ArithmeticOverflow)?;
    data[CREDIT].copy_from_slice(&credit.to_le_bytes());
    Ok(())
}
