//! Anyone may join a club by paying its dues. Its treasurer spends them.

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
use solana_system_interface::instruction::{create_account, transfer};

solana_program::declare_id!("2jBzT1TtjTz2nvie9qhT87J9PZtYFCQu6XK7uq3Jrhsz");
solana_program::entrypoint!(process_instruction);

#[derive(BorshSerialize, BorshDeserialize, PartialEq)]
pub enum Key {
    Uninitialized,
    Club,
    Treasurer,
    Member,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Club {
    pub key: Key,
    pub dues: u64,
    pub funds: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Treasurer {
    pub key: Key,
    pub club: Pubkey,
    pub wallet: Pubkey,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Member {
    pub key: Key,
    pub club: Pubkey,
    pub player: Pubkey,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub enum ClubInstruction {
    Found { dues: u64 },
    Join,
    Spend { amount: u64 },
}

fn create<'a>(payer: &AccountInfo<'a>, new: &AccountInfo<'a>, space: usize) -> ProgramResult {
    let rent = Rent::get()?.minimum_balance(space);
    let instruction = create_account(payer.key, new.key, rent, space as u64, &id());
    invoke(&instruction, &[payer.clone(), new.clone()])
}

fn load_club(info: &AccountInfo) -> Result<Club, ProgramError> {
    let club = Club::try_from_slice(&info.data.borrow())?;
    if *info.owner != id() || club.key != Key::Club {
        return Err(ProgramError::InvalidAccountData);
    }
    Ok(club)
}

fn process_instruction(_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let iter = &mut accounts.iter();
    let caller = next_account_info(iter)?;
    let club_info = next_account_info(iter)?;
    let seat_info = next_account_info(iter)?; //~ type-confusion
    if !caller.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }

    match ClubInstruction::try_from_slice(data)? {
        ClubInstruction::Found { dues } => {
            create(caller, club_info, 17)?;
            create(caller, seat_info, 65)?;
            let club = Club { key: Key::Club, dues, funds: 0 };
            club.serialize(&mut &mut club_info.data.borrow_mut()[..])?;
            let seat = Treasurer { key: Key::Treasurer, club: *club_info.key, wallet: *caller.key };
            seat.serialize(&mut &mut seat_info.data.borrow_mut()[..])?;
        }
        ClubInstruction::Join => {
            let mut club = load_club(club_info)?;
            invoke(&transfer(caller.key, club_info.key, club.dues), accounts)?;
            club.funds = club.funds.saturating_add(club.dues);
            club.serialize(&mut &mut club_info.data.borrow_mut()[..])?;
            create(caller, seat_info, 65)?;
            let seat = Member { key: Key::Member, club: *club_info.key, player: *caller.key };
            seat.serialize(&mut &mut seat_info.data.borrow_mut()[..])?;
        }
        ClubInstruction::Spend { amount } => {
            let payee = next_account_info(iter)?;
            if *seat_info.owner != id() {
                return Err(ProgramError::InvalidAccountOwner);
            }
            let treasurer = Treasurer::try_from_slice(&seat_info.data.borrow())?;
            if treasurer.key != Key::Treasurer { //+
                return Err(ProgramError::InvalidAccountData); //+
            } //+
            if treasurer.club != *club_info.key || treasurer.wallet != *caller.key {
                return Err(ProgramError::IncorrectAuthority);
            }
            let mut club = load_club(club_info)?;
            club.funds = club.funds.checked_sub(amount).ok_or(ProgramError::InsufficientFunds)?;
            club.serialize(&mut &mut club_info.data.borrow_mut()[..])?;
            **club_info.lamports.borrow_mut() -= amount;
            **payee.lamports.borrow_mut() += amount;
        }
    }
    Ok(())
}
