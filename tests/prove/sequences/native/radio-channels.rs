//! Broadcasters claim numbered channels, and may license managers to run them.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::AccountInfo,
    entrypoint::ProgramResult,
    program::{invoke, invoke_signed},
    program_error::ProgramError,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction as system;

solana_program::declare_id!("DLGXVxeiQRF5GHrwyFj6pjJ111uby74wZ7f2Qp8pAjet");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize)]
struct Band {
    claims: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Channel {
    holder: Pubkey,
    serial: u64,
    stream: [u8; 16],
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Licence {
    channel: Pubkey,
    grantor: Pubkey,
    manager: Pubkey,
    serial: u64,
}

const BAND_LEN: usize = 8;
const CHANNEL_LEN: usize = 56;
const LICENCE_LEN: usize = 104;

#[derive(BorshDeserialize)]
enum RadioInstruction {
    OpenBand,
    Claim { number: u8 },
    Grant,
    Revoke,
    Tune { stream: [u8; 16] },
    Surrender,
}

macro_rules! check {
    ($condition:expr, $error:ident) => {
        if !$condition {
            return Err(ProgramError::$error);
        }
    };
}

fn load<T: BorshDeserialize>(info: &AccountInfo, len: usize) -> Result<T, ProgramError> {
    check!(*info.owner == ID && info.data_len() == len, InvalidAccountData);
    Ok(T::try_from_slice(&info.try_borrow_data()?)?)
}

fn save(info: &AccountInfo, value: &impl BorshSerialize) -> ProgramResult {
    Ok(borsh::to_writer(&mut info.try_borrow_mut_data()?[..], value)?)
}

/// The first account pays.
fn create(all: &[AccountInfo], new: &AccountInfo, seeds: &[&[u8]], len: usize) -> ProgramResult {
    let (address, bump) = Pubkey::find_program_address(seeds, &ID);
    check!(address == *new.key, InvalidSeeds);
    let bump = [bump];
    let seeds = [seeds, &[&bump[..]]].concat();
    let rent = Rent::get()?.minimum_balance(len).saturating_sub(new.lamports());
    invoke(&system::transfer(all[0].key, new.key, rent), all)?;
    invoke_signed(&system::allocate(new.key, len as u64), all, &[&seeds])?;
    invoke_signed(&system::assign(new.key, &ID), all, &[&seeds])
}

fn close(info: &AccountInfo, heir: &AccountInfo) -> ProgramResult {
    let lamports = std::mem::take(&mut **info.try_borrow_mut_lamports()?);
    **heir.try_borrow_mut_lamports()? += lamports;
    info.assign(&solana_system_interface::program::ID);
    info.resize(0)
}

/// The channel, for its holder or for a manager who shows a licence.
fn operate(
    user: &AccountInfo,
    info: &AccountInfo,
    licence: Option<&AccountInfo>,
) -> Result<Channel, ProgramError> {
    let channel: Channel = load(info, CHANNEL_LEN)?;
    if channel.holder != *user.key {
        let licence = licence.ok_or(ProgramError::IncorrectAuthority)?;
        let licence: Licence = load(licence, LICENCE_LEN)?;
        check!(licence.channel == *info.key, InvalidArgument);
        check!(licence.serial == channel.serial, InvalidArgument); //+
        check!(licence.manager == *user.key, IncorrectAuthority);
    }
    Ok(channel)
}

fn process(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let (user, rest) = accounts.split_first().ok_or(ProgramError::NotEnoughAccountKeys)?;
    check!(user.is_signer, MissingRequiredSignature);
    match (RadioInstruction::try_from_slice(data)?, rest) {
        (RadioInstruction::OpenBand, [band, _system]) => {
            create(accounts, band, &[b"band"], BAND_LEN)
        }
        (RadioInstruction::Claim { number }, [band, channel, _system]) => {
            let serial = load::<Band>(band, BAND_LEN)?.claims + 1;
            create(accounts, channel, &[b"channel", &[number]], CHANNEL_LEN)?;
            save(band, &Band { claims: serial })?;
            save(channel, &Channel { holder: *user.key, serial, stream: [0; 16] })
        }
        (RadioInstruction::Grant, [channel, manager, licence, _system]) => {
            let serial = operate(user, channel, None)?.serial;
            let (channel, grantor, manager) = (*channel.key, *user.key, *manager.key);
            let seeds: [&[u8]; 4] =
                [b"licence", channel.as_ref(), grantor.as_ref(), manager.as_ref()];
            create(accounts, licence, &seeds, LICENCE_LEN)?;
            save(licence, &Licence { channel, grantor, manager, serial })
        }
        (RadioInstruction::Revoke, [licence]) => {
            let grantor = load::<Licence>(licence, LICENCE_LEN)?.grantor;
            check!(grantor == *user.key, IncorrectAuthority);
            close(licence, user)
        }
        (RadioInstruction::Tune { stream }, [info, licence @ ..]) => {
            let channel = operate(user, info, licence.first())?;
            save(info, &Channel { stream, ..channel })
        }
        (RadioInstruction::Surrender, [info, holder, licence @ ..]) => {
            let channel = operate(user, info, licence.first())?;
            check!(channel.holder == *holder.key, InvalidArgument);
            close(info, holder)
        }
        _ => Err(ProgramError::NotEnoughAccountKeys),
    }
}
