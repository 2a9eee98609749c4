//! A billboard that shows the message of whoever has shown the largest holding of a token.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::{next_account_info, AccountInfo},
    declare_id, entrypoint,
    entrypoint::ProgramResult,
    program::invoke,
    program_error::ProgramError,
    program_pack::Pack,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use spl_token_interface::state::Account as TokenAccount;

declare_id!("FMUYt6Fnr9hvyZXbzRpSVobpV4b7K6PJrvdG9TTEdjm");
entrypoint!(process_instruction);

const MAX_MESSAGE: usize = 140;
const SPACE: usize = 32 + 8 + 33 + 4 + MAX_MESSAGE;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Billboard {
    pub mint: Pubkey,
    pub record: u64,
    pub author: Option<Pubkey>,
    pub message: String,
}

#[derive(BorshDeserialize)]
pub struct ErectArgs {
    pub mint: Pubkey,
    pub minimum: u64,
}

#[derive(BorshDeserialize)]
pub struct PostArgs {
    pub message: String,
}

fn process_instruction(_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let (tag, args) = data.split_at_checked(8).ok_or(ProgramError::InvalidInstructionData)?;
    match tag {
        b"bb:erect" => erect(accounts, ErectArgs::try_from_slice(args)?),
        b"bb:write" => post(accounts, PostArgs::try_from_slice(args)?),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn erect(accounts: &[AccountInfo], args: ErectArgs) -> ProgramResult {
    let accounts_iter = &mut accounts.iter();
    let payer = next_account_info(accounts_iter)?;
    let board_account = next_account_info(accounts_iter)?;
    let system_program = next_account_info(accounts_iter)?;

    invoke(
        &solana_system_interface::instruction::create_account(
            payer.key,
            board_account.key,
            Rent::get()?.minimum_balance(SPACE),
            SPACE as u64,
            &crate::ID,
        ),
        &[payer.clone(), board_account.clone(), system_program.clone()],
    )?;
    let board =
        Billboard { mint: args.mint, record: args.minimum, author: None, message: String::new() };
    board.serialize(&mut &mut board_account.data.borrow_mut()[..])?;
    Ok(())
}

fn post(accounts: &[AccountInfo], args: PostArgs) -> ProgramResult {
    let accounts_iter = &mut accounts.iter();
    let author = next_account_info(accounts_iter)?;
    let board_account = next_account_info(accounts_iter)?;
    let holding_account = next_account_info(accounts_iter)?; //~ missing-owner-check

    if !author.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if args.message.len() > MAX_MESSAGE {
        return Err(ProgramError::InvalidInstructionData);
    }
    if board_account.owner != &crate::ID {
        return Err(ProgramError::IncorrectProgramId);
    }
    if holding_account.owner != &spl_token_interface::ID { //+
        return Err(ProgramError::IncorrectProgramId); //+
    } //+
    let mut board = Billboard::deserialize(&mut &board_account.data.borrow()[..])?;
    let holding = TokenAccount::unpack(&holding_account.data.borrow())?;
    if holding.owner != *author.key || holding.mint != board.mint {
        return Err(ProgramError::InvalidAccountData);
    }
    if holding.amount <= board.record {
        return Err(ProgramError::InsufficientFunds);
    }
    board.record = holding.amount;
    board.author = Some(*author.key);
    board.message = args.message;
    board.serialize(&mut &mut board_account.data.borrow_mut()[..])?;
    Ok(())
}
