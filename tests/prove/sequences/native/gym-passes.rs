//! Prepaid gym passes in SOL. A member may offer a pass to a friend, who then accepts it.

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
use solana_system_interface::instruction as system;

solana_program::declare_id!("EPxkYFKCHHRXPZvTa84HtjdF6u3ezW6rDFCji4FFJKV5");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize)]
enum Record {
    Gym { manager: Pubkey, entry_fee: u64, takings: u64 },
    Pass(Pass),
    Offer { pass: Pubkey, friend: Pubkey, edition: u64 },
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Pass {
    gym: Pubkey,
    member: Pubkey,
    balance: u64,
    edition: u64,
}

#[derive(BorshDeserialize)]
enum GymInstruction {
    OpenGym { entry_fee: u64 },
    Enrol { amount: u64 },
    Visit,
    Refund { amount: u64 },
    Offer,
    Accept,
    Rescind,
    Collect,
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

fn load(info: &AccountInfo) -> Result<Record, ProgramError> {
    ensure(*info.owner == ID, ProgramError::IllegalOwner)?;
    Ok(Record::try_from_slice(&info.data.borrow())?)
}

fn store(info: &AccountInfo, record: Record) -> ProgramResult {
    Ok(record.serialize(&mut &mut info.data.borrow_mut()[..])?)
}

fn create(accounts: &[AccountInfo], new: &AccountInfo, sum: u64, record: Record) -> ProgramResult {
    let len = borsh::object_length(&record)?;
    let lamports = Rent::get()?.minimum_balance(len) + sum;
    invoke(&system::create_account(accounts[0].key, new.key, lamports, len as u64, &ID), accounts)?;
    store(new, record)
}

fn own_pass(info: &AccountInfo, member: &AccountInfo) -> Result<Pass, ProgramError> {
    match load(info)? {
        Record::Pass(pass) if pass.member == *member.key => Ok(pass),
        _ => Err(ProgramError::IncorrectAuthority),
    }
}

fn send(from: &AccountInfo, to: &AccountInfo, lamports: u64) -> ProgramResult {
    **from.try_borrow_mut_lamports()? -= lamports;
    **to.try_borrow_mut_lamports()? += lamports;
    Ok(())
}

fn process(_program_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let it = &mut accounts.iter();
    let signer = next_account_info(it)?;
    ensure(signer.is_signer, ProgramError::MissingRequiredSignature)?;
    match GymInstruction::try_from_slice(data)? {
        GymInstruction::OpenGym { entry_fee } => {
            let gym = Record::Gym { manager: *signer.key, entry_fee, takings: 0 };
            create(accounts, next_account_info(it)?, 0, gym)
        }
        GymInstruction::Enrol { amount } => {
            let (gym, pass_info) = (next_account_info(it)?, next_account_info(it)?);
            ensure(matches!(load(gym)?, Record::Gym { .. }), ProgramError::InvalidAccountData)?;
            let pass = Pass { gym: *gym.key, member: *signer.key, balance: amount, edition: 0 };
            create(accounts, pass_info, amount, Record::Pass(pass))
        }
        GymInstruction::Visit => {
            let (gym, pass_info) = (next_account_info(it)?, next_account_info(it)?);
            let mut pass = own_pass(pass_info, signer)?;
            let Record::Gym { manager, entry_fee, takings } = load(gym)? else {
                return Err(ProgramError::InvalidAccountData);
            };
            ensure(pass.gym == *gym.key, ProgramError::InvalidArgument)?;
            ensure(entry_fee <= pass.balance, ProgramError::InsufficientFunds)?;
            pass.balance -= entry_fee;
            store(pass_info, Record::Pass(pass))?;
            store(gym, Record::Gym { manager, entry_fee, takings: takings + entry_fee })?;
            send(pass_info, gym, entry_fee)
        }
        GymInstruction::Refund { amount } => {
            let pass_info = next_account_info(it)?;
            let mut pass = own_pass(pass_info, signer)?;
            ensure(amount <= pass.balance, ProgramError::InsufficientFunds)?;
            pass.balance -= amount;
            store(pass_info, Record::Pass(pass))?;
            send(pass_info, signer, amount)
        }
        GymInstruction::Offer => {
            let (pass_info, friend) = (next_account_info(it)?, next_account_info(it)?);
            let edition = own_pass(pass_info, signer)?.edition;
            let offer = Record::Offer { pass: *pass_info.key, friend: *friend.key, edition };
            create(accounts, next_account_info(it)?, 0, offer)
        }
        GymInstruction::Accept => {
            let (pass_info, offer_info) = (next_account_info(it)?, next_account_info(it)?);
            let (Record::Pass(mut pass), offer) = (load(pass_info)?, load(offer_info)?) else {
                return Err(ProgramError::InvalidAccountData);
            };
            let Record::Offer { friend, edition, .. } = offer else { //-
            let Record::Offer { pass: offered, friend, edition } = offer else { //+
                return Err(ProgramError::InvalidAccountData);
            };
            ensure(offered == *pass_info.key, ProgramError::InvalidArgument)?; //+
            ensure(edition == pass.edition, ProgramError::InvalidArgument)?;
            ensure(friend == *signer.key, ProgramError::IncorrectAuthority)?;
            pass.member = friend;
            pass.edition += 1;
            store(pass_info, Record::Pass(pass))
        }
        GymInstruction::Rescind => {
            let pass_info = next_account_info(it)?;
            let mut pass = own_pass(pass_info, signer)?;
            pass.edition += 1;
            store(pass_info, Record::Pass(pass))
        }
        GymInstruction::Collect => {
            let gym = next_account_info(it)?;
            let Record::Gym { manager, entry_fee, takings } = load(gym)? else {
                return Err(ProgramError::InvalidAccountData);
            };
            ensure(manager == *signer.key, ProgramError::IncorrectAuthority)?;
            store(gym, Record::Gym { manager, entry_fee, takings: 0 })?;
            send(gym, signer, takings)
        }
    }
}
