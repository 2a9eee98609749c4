//! Players buy an arcade's credits with tokens, spend them on games, and cash out what is left.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::AccountInfo,
    entrypoint::ProgramResult,
    program::{invoke, invoke_signed},
    program_error::ProgramError,
    program_pack::Pack,
    pubkey::Pubkey,
    rent::Rent,
    sysvar::Sysvar,
};
use solana_system_interface::instruction as system;
use spl_token_interface::{instruction as token, state::Account as TokenAccount, ID as TOKEN};

solana_program::declare_id!("GKwxESocMUfZCzcfghYZt4eE5GemvCYUwTqutWzdLnHL");
solana_program::entrypoint!(process);

const ARCADE_LEN: usize = 32 + 32 + 8 + 8;
const CARD_LEN: usize = 32 + 32 + 8;

#[derive(BorshSerialize, BorshDeserialize)]
struct Arcade {
    operator: Pubkey,
    vault: Pubkey,
    price: u64,
    takings: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Card {
    arcade: Pubkey,
    player: Pubkey,
    credits: u64,
}

#[derive(BorshDeserialize)]
enum Command {
    OpenArcade { price: u64 },
    IssueCard,
    Buy { credits: u64 },
    Play { credits: u64 },
    CashOut { tokens: u64 },
    Collect,
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

fn load<T: BorshDeserialize>(info: &AccountInfo) -> Result<T, ProgramError> {
    ensure(*info.owner == ID, ProgramError::IllegalOwner)?;
    Ok(T::try_from_slice(&info.data.borrow())?)
}

fn store(info: &AccountInfo, state: &impl BorshSerialize) -> ProgramResult {
    Ok(state.serialize(&mut &mut info.data.borrow_mut()[..])?)
}

fn create(accounts: &[AccountInfo], new: &Pubkey, len: usize, owner: &Pubkey) -> ProgramResult {
    let rent = Rent::get()?.minimum_balance(len);
    invoke(&system::create_account(accounts[0].key, new, rent, len as u64, owner), accounts)
}

fn process(_program_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let [signer, arcade_info, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(signer.is_signer, ProgramError::MissingRequiredSignature)?;
    let (till, bump) = Pubkey::find_program_address(&[b"till", arcade_info.key.as_ref()], &ID);
    let own_card = |info| -> Result<Card, ProgramError> {
        let card: Card = load(info)?;
        ensure(card.arcade == *arcade_info.key, ProgramError::InvalidArgument)?;
        ensure(card.player == *signer.key, ProgramError::IncorrectAuthority)?;
        Ok(card)
    };
    let check_tokens = |arcade: &Arcade, vault: &AccountInfo, wallet: &AccountInfo| {
        ensure(arcade.vault == *vault.key, ProgramError::InvalidArgument)?;
        ensure(*wallet.owner == TOKEN, ProgramError::IllegalOwner)?;
        let holder = TokenAccount::unpack(&wallet.data.borrow())?.owner;
        ensure(holder == *signer.key, ProgramError::IncorrectAuthority)
    };
    let pay = |vault: &AccountInfo, wallet: &AccountInfo, amount| {
        let transfer = token::transfer(&TOKEN, vault.key, wallet.key, &till, &[], amount)?;
        invoke_signed(&transfer, accounts, &[&[b"till", arcade_info.key.as_ref(), &[bump]]])
    };

    match (Command::try_from_slice(data)?, rest) {
        (Command::OpenArcade { price }, [vault, mint, _system, _token]) => {
            ensure(price > 0, ProgramError::InvalidArgument)?;
            create(accounts, arcade_info.key, ARCADE_LEN, &ID)?;
            create(accounts, vault.key, TokenAccount::LEN, &TOKEN)?;
            invoke(&token::initialize_account3(&TOKEN, vault.key, mint.key, &till)?, accounts)?;
            let arcade = Arcade { operator: *signer.key, vault: *vault.key, price, takings: 0 };
            store(arcade_info, &arcade)
        }
        (Command::IssueCard, [card_info, _system]) => {
            load::<Arcade>(arcade_info)?;
            create(accounts, card_info.key, CARD_LEN, &ID)?;
            store(card_info, &Card { arcade: *arcade_info.key, player: *signer.key, credits: 0 })
        }
        (Command::Buy { credits }, [card_info, vault, wallet, _token]) => {
            let (arcade, mut card) = (load::<Arcade>(arcade_info)?, own_card(card_info)?);
            check_tokens(&arcade, vault, wallet)?;
            let cost = credits.checked_mul(arcade.price).ok_or(ProgramError::ArithmeticOverflow)?;
            let transfer = token::transfer(&TOKEN, wallet.key, vault.key, signer.key, &[], cost)?;
            invoke(&transfer, accounts)?;
            card.credits += credits;
            store(card_info, &card)
        }
        (Command::Play { credits }, [card_info]) => {
            let (mut arcade, mut card) = (load::<Arcade>(arcade_info)?, own_card(card_info)?);
            ensure(credits <= card.credits, ProgramError::InsufficientFunds)?;
            card.credits -= credits;
            arcade.takings += credits * arcade.price;
            store(card_info, &card)?;
            store(arcade_info, &arcade)
        }
        (Command::CashOut { tokens }, [card_info, vault, wallet, _till, _token]) => {
            let (arcade, mut card) = (load::<Arcade>(arcade_info)?, own_card(card_info)?);
            check_tokens(&arcade, vault, wallet)?;
            ensure(tokens <= card.credits * arcade.price, ProgramError::InsufficientFunds)?;
            let credits = tokens / arcade.price;
            card.credits -= credits;
            store(card_info, &card)?;
            pay(vault, wallet, tokens) //-
            pay(vault, wallet, credits * arcade.price) //+
        }
        (Command::Collect, [vault, wallet, _till, _token]) => {
            let mut arcade: Arcade = load(arcade_info)?;
            ensure(arcade.operator == *signer.key, ProgramError::IncorrectAuthority)?;
            check_tokens(&arcade, vault, wallet)?;
            let takings = std::mem::take(&mut arcade.takings);
            store(arcade_info, &arcade)?;
            pay(vault, wallet, takings)
        }
        _ => Err(ProgramError::NotEnoughAccountKeys),
    }
}
