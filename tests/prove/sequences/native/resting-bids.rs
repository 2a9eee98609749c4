//! Buyers leave SOL with a market to bid for its token. Sellers fill bids in whole or in part.

use borsh::{BorshDeserialize, BorshSerialize};
use solana_program::{
    account_info::AccountInfo, entrypoint::ProgramResult, program::invoke,
    program_error::ProgramError, program_pack::Pack, pubkey::Pubkey, rent::Rent, sysvar::Sysvar,
};
use solana_system_interface::instruction as system;
use spl_token_interface::state::{Account, Mint};
use spl_token_interface::{instruction::transfer, ID as TOKEN_PROGRAM};

solana_program::declare_id!("BrYcJakBS8p6w7Za6c85A1iaV6wEs2z9FoHiJp4eK9fE");
solana_program::entrypoint!(process);

#[derive(BorshSerialize, BorshDeserialize)]
struct Market {
    operator: Pubkey,
    mint: Pubkey,
    fees: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Bid {
    market: Pubkey,
    buyer: Pubkey,
    wanted: u64,
    budget: u64,
    spent: u64,
}

const MARKET_LEN: usize = 72;
const BID_LEN: usize = 88;
const FEE_DIVISOR: u64 = 200;

#[derive(BorshDeserialize)]
enum MarketInstruction {
    Open,
    Place { wanted: u64, budget: u64 },
    Fill { amount: u64, min_proceeds: u64 },
    Cancel,
    CollectFees,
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

fn create(accounts: &[AccountInfo], new: &AccountInfo, len: usize) -> ProgramResult {
    let rent = Rent::get()?.minimum_balance(len);
    invoke(&system::create_account(accounts[0].key, new.key, rent, len as u64, &ID), accounts)
}

fn pay(from: &AccountInfo, to: &AccountInfo, lamports: u64) -> ProgramResult {
    check!(from.lamports() >= lamports, InsufficientFunds);
    **from.try_borrow_mut_lamports()? -= lamports;
    **to.try_borrow_mut_lamports()? += lamports;
    Ok(())
}

fn process(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let [user, market_info, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    check!(user.is_signer, MissingRequiredSignature);
    match (MarketInstruction::try_from_slice(data)?, rest) {
        (MarketInstruction::Open, [mint, _system]) => {
            check!(*mint.owner == TOKEN_PROGRAM, InvalidAccountOwner);
            Mint::unpack(&mint.try_borrow_data()?)?;
            create(accounts, market_info, MARKET_LEN)?;
            save(market_info, &Market { operator: *user.key, mint: *mint.key, fees: 0 })
        }
        (MarketInstruction::Place { wanted, budget }, [bid_info, _system]) => {
            load::<Market>(market_info, MARKET_LEN)?;
            check!(wanted > 0 && budget > 0, InvalidArgument);
            check!(bid_info.key != user.key, InvalidArgument);
            create(accounts, bid_info, BID_LEN)?;
            invoke(&system::transfer(user.key, market_info.key, budget), accounts)?;
            let bid = Bid { market: *market_info.key, buyer: *user.key, wanted, budget, spent: 0 };
            save(bid_info, &bid)
        }
        (MarketInstruction::Fill { amount, min_proceeds }, [bid_info, source, target, _token]) => {
            let mut market: Market = load(market_info, MARKET_LEN)?;
            let mut bid: Bid = load(bid_info, BID_LEN)?;
            check!(bid.market == *market_info.key, InvalidArgument);
            check!(amount > 0 && amount <= bid.wanted, InvalidArgument);
            check!(*target.owner == TOKEN_PROGRAM && source.key != target.key, InvalidArgument);
            let delivery = Account::unpack(&target.try_borrow_data()?)?;
            check!(delivery.mint == market.mint && delivery.owner == bid.buyer, InvalidArgument);
            let left = bid.budget - bid.spent;
            let cost = (left as u128 * amount as u128 / bid.wanted as u128) as u64;
            let fee = cost / FEE_DIVISOR;
            check!(cost - fee >= min_proceeds, InsufficientFunds);
            let deliver = transfer(&TOKEN_PROGRAM, source.key, target.key, user.key, &[], amount)?;
            invoke(&deliver, accounts)?;
            bid.wanted -= amount;
            bid.spent += cost;
            market.fees += fee;
            save(bid_info, &bid)?;
            save(market_info, &market)?;
            pay(market_info, user, cost - fee)
        }
        (MarketInstruction::Cancel, [bid_info]) => {
            let bid: Bid = load(bid_info, BID_LEN)?;
            check!(bid.market == *market_info.key, InvalidArgument);
            check!(bid.buyer == *user.key, IncorrectAuthority);
            if bid.wanted > 0 {
                pay(market_info, user, bid.budget)?; //-
                pay(market_info, user, bid.budget - bid.spent)?; //+
            }
            pay(bid_info, user, bid_info.lamports())?;
            bid_info.assign(&solana_system_interface::program::ID);
            bid_info.resize(0)
        }
        (MarketInstruction::CollectFees, []) => {
            let mut market: Market = load(market_info, MARKET_LEN)?;
            check!(market.operator == *user.key, IncorrectAuthority);
            pay(market_info, user, std::mem::take(&mut market.fees))?;
            save(market_info, &market)
        }
        _ => Err(ProgramError::NotEnoughAccountKeys),
    }
}
