//! Sells numbered seats for a show, paid in a token.
#![no_std]

use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::CreateAccount;
use pinocchio_token::{instructions::Transfer, state::Account};

pinocchio::address::declare_id!("DDp7ydMsq4PLbcWahK6pkK2UUc1vcXxy7HXrRW8yHTKY");
pinocchio::program_entrypoint!(process_instruction);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

const SEATS: usize = 8;

#[repr(C)]
pub struct Show {
    pub promoter: Address,
    pub till: Address,
    pub price: u64,
    pub sold: u64,
    pub seats: [Address; SEATS],
}

impl Show {
    pub const LEN: usize = core::mem::size_of::<Show>();

    fn load(account: &mut AccountView) -> Result<&mut Show, ProgramError> {
        if !account.owned_by(&crate::ID) || account.data_len() != Show::LEN {
            return Err(ProgramError::InvalidAccountData);
        }
        Ok(unsafe { &mut *account.borrow_unchecked_mut().as_mut_ptr().cast::<Show>() })
    }
}

struct BuySeat<'a> {
    buyer: &'a AccountView,
    show: &'a mut AccountView,
    purse: &'a AccountView,
    till: &'a AccountView,
}

impl<'a> TryFrom<&'a mut [AccountView]> for BuySeat<'a> {
    type Error = ProgramError;

    fn try_from(accounts: &'a mut [AccountView]) -> Result<Self, ProgramError> {
        let [buyer, show, purse, till, _token_program] = accounts else { //~ account-data-mismatch
            return Err(ProgramError::NotEnoughAccountKeys);
        };
        if !buyer.is_signer() {
            return Err(ProgramError::MissingRequiredSignature);
        }
        Ok(Self { buyer, show, purse, till })
    }
}

impl BuySeat<'_> {
    fn process(self) -> ProgramResult {
        let show = Show::load(self.show)?;
        if show.till != *self.till.address() { //+
            return Err(ProgramError::InvalidArgument); //+
        } //+
        if show.sold >= SEATS as u64 {
            return Err(ProgramError::Custom(1));
        }
        Transfer::new(self.purse, self.till, self.buyer, show.price).invoke()?;
        show.seats[show.sold as usize] = *self.buyer.address();
        show.sold += 1;
        Ok(())
    }
}

fn announce(accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [promoter, show, till, _system_program] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    let price = data.try_into().map_err(|_| ProgramError::InvalidInstructionData)?;
    if Account::from_account_view(till)?.owner() != promoter.address() {
        return Err(ProgramError::IllegalOwner);
    }
    CreateAccount::with_minimum_balance(promoter, show, Show::LEN as u64, &ID, None)?.invoke()?;
    let state = Show::load(show)?;
    state.promoter = *promoter.address();
    state.till = *till.address();
    state.price = u64::from_le_bytes(price);
    Ok(())
}

fn process_instruction(_: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    match data.split_first() {
        Some((0, rest)) => announce(accounts, rest),
        Some((1, _)) => BuySeat::try_from(accounts)?.process(),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}
