//! A shop issues loyalty cards with points on them. Customers may gift points to each other.
#![no_std]

use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::CreateAccount;

pinocchio::program_entrypoint!(entry);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

struct Card {
    shop: [u8; 32],
    customer: [u8; 32],
    points: u64,
}

impl Card {
    const LEN: usize = 72;

    fn read(account: &AccountView, program_id: &Address) -> Result<Card, ProgramError> {
        if !account.owned_by(program_id) {
            return Err(ProgramError::InvalidAccountOwner);
        }
        let data = account.try_borrow()?;
        if data.len() != Self::LEN {
            return Err(ProgramError::InvalidAccountData);
        }
        Ok(Card {
            shop: data[0..32].try_into().unwrap(),
            customer: data[32..64].try_into().unwrap(),
            points: u64::from_le_bytes(data[64..72].try_into().unwrap()),
        })
    }

    fn write(&self, account: &mut AccountView) -> ProgramResult {
        let mut data = account.try_borrow_mut()?;
        data[0..32].copy_from_slice(&self.shop);
        data[32..64].copy_from_slice(&self.customer);
        data[64..72].copy_from_slice(&self.points.to_le_bytes());
        Ok(())
    }
}

fn entry(program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    if data.len() != 9 {
        return Err(ProgramError::InvalidInstructionData);
    }
    let points = u64::from_le_bytes(data[1..9].try_into().unwrap());
    match data[0] {
        b'i' => issue(program_id, accounts, points),
        b'g' => gift(program_id, accounts, points),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn issue(program_id: &Address, accounts: &mut [AccountView], points: u64) -> ProgramResult {
    let [shop, customer, card, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if !shop.is_signer() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    CreateAccount::with_minimum_balance(shop, card, Card::LEN as u64, program_id, None)?
        .invoke()?;
    Card { shop: shop.address().to_bytes(), customer: customer.address().to_bytes(), points }
        .write(card)
}

fn gift(program_id: &Address, accounts: &mut [AccountView], points: u64) -> ProgramResult {
    let [customer, from, to] = accounts else { //~ duplicate-mutable-accounts
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    if from.address() == to.address() { //+
        return Err(ProgramError::InvalidArgument); //+
    } //+
    let mut giver = Card::read(from, program_id)?;
    let mut taker = Card::read(to, program_id)?;
    if !customer.is_signer() || giver.customer != customer.address().to_bytes() {
        return Err(ProgramError::MissingRequiredSignature);
    }
    if giver.shop != taker.shop {
        return Err(ProgramError::InvalidAccountData);
    }
    giver.points = giver.points.checked_sub(points).ok_or(ProgramError::InsufficientFunds)?;
    taker.points = taker.points.checked_add(points).ok_or(ProgramError::ArithmeticOverflow)?;
    giver.write(from)?;
    taker.write(to)
}
