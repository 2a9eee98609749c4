//! A sponsor posts a bounty and later names a winner, who then collects it.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::AccountInfo, entrypoint::ProgramResult, program::invoke,
    program_error::ProgramError, pubkey::Pubkey, rent::Rent, sysvar::Sysvar,
};
use solana_system_interface::instruction::create_account;

solana_program::declare_id!("E7bGVVF2r99b5VocPCoaCc5vJX49445XphrKr3hmBhgK");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize)]
enum Record {
    Blank,
    Bounty(Bounty),
    Verdict(Verdict),
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Bounty {
    sponsor: Pubkey,
    reward: u64,
    paid: bool,
    title: String,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Verdict {
    bounty: Pubkey,
    winner: Pubkey,
}

#[derive(BorshDeserialize)]
enum Request {
    Post { reward: u64, title: String },
    Judge { winner: Pubkey },
    Collect,
}

fn process(_program_id: &Pubkey, accounts: &[AccountInfo], input: &[u8]) -> ProgramResult {
    match borsh::from_slice::<Request>(input)? {
        Request::Post { reward, title } => post(accounts, reward, title),
        Request::Judge { winner } => judge(accounts, winner),
        Request::Collect => collect(accounts),
    }
}

fn store<'a>(
    payer: &AccountInfo<'a>,
    target: &AccountInfo<'a>,
    record: &Record,
    extra: u64,
) -> ProgramResult {
    let bytes = borsh::to_vec(record)?;
    let lamports = Rent::get()?.minimum_balance(bytes.len()).saturating_add(extra);
    let create = create_account(payer.key, target.key, lamports, bytes.len() as u64, &ID);
    invoke(&create, &[payer.clone(), target.clone()])?;
    target.try_borrow_mut_data()?.copy_from_slice(&bytes);
    Ok(())
}

fn load_bounty(info: &AccountInfo) -> Result<Bounty, ProgramError> {
    if !check_id(info.owner) {
        return Err(ProgramError::InvalidAccountOwner);
    }
    match Record::try_from_slice(&info.try_borrow_data()?)? {
        Record::Bounty(bounty) => Ok(bounty),
        _ => Err(ProgramError::InvalidAccountData),
    }
}

fn post(accounts: &[AccountInfo], reward: u64, title: String) -> ProgramResult {
    let [sponsor, bounty_info, _system] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let bounty = Bounty { sponsor: *sponsor.key, reward, paid: false, title };
    store(sponsor, bounty_info, &Record::Bounty(bounty), reward)
}

fn judge(accounts: &[AccountInfo], winner: Pubkey) -> ProgramResult {
    let [sponsor, bounty_info, verdict_info, _system] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !sponsor.is_signer || load_bounty(bounty_info)?.sponsor != *sponsor.key {
        return Err(ProgramError::IncorrectAuthority);
    }
    store(sponsor, verdict_info, &Record::Verdict(Verdict { bounty: *bounty_info.key, winner }), 0)
}

fn collect(accounts: &[AccountInfo]) -> ProgramResult {
    let [winner, bounty_info, verdict_info] = accounts else { //~ missing-owner-check
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !winner.is_signer {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if !check_id(verdict_info.owner) { //+
        return Err(ProgramError::InvalidAccountOwner); //+
    } //+
    let Record::Verdict(verdict) = Record::try_from_slice(&verdict_info.try_borrow_data()?)? else {
        return Err(ProgramError::InvalidAccountData);
    };
    if verdict.bounty != *bounty_info.key || verdict.winner != *winner.key {
        return Err(ProgramError::InvalidArgument);
    }
    let mut bounty = load_bounty(bounty_info)?;
    if bounty.paid {
        return Err(ProgramError::Custom(1));
    }
    bounty.paid = true;
    **bounty_info.try_borrow_mut_lamports()? -= bounty.reward;
    **winner.try_borrow_mut_lamports()? += bounty.reward;
    Record::Bounty(bounty).serialize(&mut &mut bounty_info.try_borrow_mut_data()?[..])?;
    Ok(())
}
