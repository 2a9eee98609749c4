//! A canteen sells meals in advance, cheaper by the dozen, and buys unused ones back.
#![no_std]

use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::{CreateAccount, Transfer};

pinocchio::address::declare_id!("3oTAs3vMHbG9eZrk9xAXfk3cTcEaZWaWQKoy1Pooy2Xa");
pinocchio::program_entrypoint!(handle);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const RANGE: ProgramError = ProgramError::ArithmeticOverflow;
const SINGLE_PRICE: u64 = 50_000;
const BULK_PRICE: u64 = 40_000;
const BULK: u64 = 12;

#[repr(C, packed)]
struct Canteen {
    cook: Address,
    takings: u64,
}

#[repr(C, packed)]
struct Card {
    canteen: Address,
    diner: Address,
    meals: u64,
    paid: u64,
    price: u64, //-
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

/// Records are packed, and each kind has a size of its own.
fn record<T>(account: &mut AccountView) -> Result<&mut T, ProgramError> {
    ensure(account.owned_by(&ID), ProgramError::InvalidAccountOwner)?;
    ensure(account.data_len() == size_of::<T>(), ProgramError::InvalidAccountData)?;
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut T) })
}

fn pay(from: &mut AccountView, to: &mut AccountView, lamports: u64) -> ProgramResult {
    from.set_lamports(from.lamports().checked_sub(lamports).ok_or(RANGE)?);
    to.set_lamports(to.lamports().checked_add(lamports).ok_or(RANGE)?);
    Ok(())
}

fn card_of<'a>(
    card: &'a mut AccountView,
    canteen: &AccountView,
    diner: &AccountView,
) -> Result<&'a mut Card, ProgramError> {
    let card = record::<Card>(card)?;
    ensure(card.canteen == *canteen.address(), ProgramError::InvalidArgument)?;
    ensure(card.diner == *diner.address(), ProgramError::IncorrectAuthority)?;
    Ok(card)
}

/// A meal uses up the single price, so the last ones of a dozen are free.
fn eat(card: &mut Card) -> Result<u64, ProgramError> {
    ensure(card.meals > 0, ProgramError::InsufficientFunds)?;
    let worth = SINGLE_PRICE.min(card.paid);
    card.meals -= 1;
    card.paid -= worth;
    Ok(worth)
}

fn hand_back(card: &mut Card) -> u64 {
    let worth = card.price * card.meals; //-
    let worth = card.paid; //+
    card.meals = 0;
    card.paid = 0;
    worth
}

fn handle(_program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [user, canteen, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(user.is_signer(), ProgramError::MissingRequiredSignature)?;
    match (data, rest) {
        ([0], [_system]) => open(user, canteen),
        ([1], [card, _system]) => issue(user, canteen, card),
        ([2, meals], [card, _system]) => buy(user, canteen, card, *meals as u64),
        ([3], [card]) => {
            let worth = eat(card_of(card, canteen, user)?)?;
            record::<Canteen>(canteen)?.takings += worth;
            Ok(())
        }
        ([4], [card]) => {
            let worth = hand_back(card_of(card, canteen, user)?);
            pay(canteen, user, worth)
        }
        ([5], []) => cash_up(user, canteen),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn open(cook: &AccountView, canteen: &mut AccountView) -> ProgramResult {
    let space = size_of::<Canteen>() as u64;
    CreateAccount::with_minimum_balance(cook, canteen, space, &ID, None)?.invoke()?;
    record::<Canteen>(canteen)?.cook = *cook.address();
    Ok(())
}

fn issue(diner: &AccountView, canteen: &mut AccountView, card: &mut AccountView) -> ProgramResult {
    record::<Canteen>(canteen)?;
    let space = size_of::<Card>() as u64;
    CreateAccount::with_minimum_balance(diner, card, space, &ID, None)?.invoke()?;
    let card = record::<Card>(card)?;
    card.canteen = *canteen.address();
    card.diner = *diner.address();
    Ok(())
}

fn buy(
    diner: &AccountView,
    canteen: &AccountView,
    card: &mut AccountView,
    meals: u64,
) -> ProgramResult {
    ensure(meals > 0, ProgramError::InvalidArgument)?;
    let price = if meals >= BULK { BULK_PRICE } else { SINGLE_PRICE };
    let card = card_of(card, canteen, diner)?;
    card.meals += meals;
    card.paid += price * meals;
    card.price = price; //-
    Transfer { from: diner, to: canteen, lamports: price * meals }.invoke()
}

fn cash_up(cook: &mut AccountView, canteen: &mut AccountView) -> ProgramResult {
    let state = record::<Canteen>(canteen)?;
    ensure(state.cook == *cook.address(), ProgramError::IncorrectAuthority)?;
    let takings = state.takings;
    state.takings = 0;
    pay(canteen, cook, takings)
}
