//! Buyers pay a shop for a bicycle in instalments of SOL. Giving up costs 2% of what was paid.
#![no_std]

use core::mem::size_of;
use pinocchio::{error::ProgramError, AccountView, Address, ProgramResult};
use pinocchio_system::instructions::{CreateAccount, Transfer};

pinocchio::address::declare_id!("9DSU4vfxE7eyNrfc3FLhaTtWHAmRXTzTQRyDEzoaco1M");
pinocchio::program_entrypoint!(run);
pinocchio::no_allocator!();
pinocchio::nostd_panic_handler!();

#[repr(C)]
struct Shop {
    keeper: Address,
    new_price: u64,
    held: u64,
    takings: u64,
}

impl Shop {
    fn price(&self, second_hand: bool) -> u64 {
        if second_hand {
            self.new_price / 2
        } else {
            self.new_price
        }
    }
}

#[repr(C)]
struct Plan {
    shop: Address,
    buyer: Address,
    price: u64,
    paid: u64,
}

fn ensure(condition: bool, error: ProgramError) -> ProgramResult {
    condition.then_some(()).ok_or(error)
}

fn view<T>(account: &mut AccountView) -> Result<&mut T, ProgramError> {
    ensure(account.owned_by(&ID), ProgramError::InvalidAccountOwner)?;
    ensure(account.data_len() == size_of::<T>(), ProgramError::InvalidAccountData)?;
    // SAFETY: the data is aligned to 8 bytes, and each state type has a size of its own.
    Ok(unsafe { &mut *(account.borrow_unchecked_mut().as_mut_ptr() as *mut T) })
}

fn create<T>(payer: &AccountView, account: &mut AccountView, state: T) -> ProgramResult {
    CreateAccount::with_minimum_balance(payer, account, size_of::<T>() as u64, &ID, None)?
        .invoke()?;
    *view(account)? = state;
    Ok(())
}

fn send(from: &mut AccountView, to: &mut AccountView, lamports: u64) {
    from.set_lamports(from.lamports() - lamports);
    to.set_lamports(to.lamports() + lamports);
}

fn number(bytes: &[u8]) -> Result<u64, ProgramError> {
    bytes.try_into().map(u64::from_le_bytes).map_err(|_| ProgramError::InvalidInstructionData)
}

fn run(_program_id: &Address, accounts: &mut [AccountView], data: &[u8]) -> ProgramResult {
    let [caller, shop, rest @ ..] = accounts else {
        return Err(ProgramError::NotEnoughAccountKeys);
    };
    ensure(caller.is_signer(), ProgramError::MissingRequiredSignature)?;
    match (data, rest) {
        ([0, price @ ..], [_system]) => {
            let (keeper, new_price) = (*caller.address(), number(price)?);
            create(caller, shop, Shop { keeper, new_price, held: 0, takings: 0 })
        }
        ([1], []) => {
            let books = view::<Shop>(shop)?;
            ensure(books.keeper == *caller.address(), ProgramError::IncorrectAuthority)?;
            let takings = core::mem::take(&mut books.takings);
            send(shop, caller, takings);
            Ok(())
        }
        ([2, second_hand], [plan, _system]) => {
            let price = view::<Shop>(shop)?.price(*second_hand != 0);
            let terms = Plan { shop: *shop.address(), buyer: *caller.address(), price, paid: 0 };
            create(caller, plan, terms)
        }
        (_, [plan, ..]) => service(caller, shop, plan, data),
        _ => Err(ProgramError::InvalidInstructionData),
    }
}

fn service(
    buyer: &mut AccountView,
    shop: &mut AccountView,
    plan: &mut AccountView,
    data: &[u8],
) -> ProgramResult {
    let terms = view::<Plan>(plan)?;
    ensure(terms.buyer == *buyer.address(), ProgramError::IncorrectAuthority)?;
    ensure(terms.shop == *shop.address(), ProgramError::InvalidArgument)?;
    let books = view::<Shop>(shop)?;
    let kept = match data {
        // Pay an instalment.
        [3, amount @ ..] => {
            let lamports = number(amount)?.min(terms.price - terms.paid);
            terms.paid += lamports;
            books.held += lamports;
            return Transfer { from: buyer, to: shop, lamports }.invoke();
        }
        // Choose the other bicycle.
        [4, second_hand] => {
            terms.price = books.price(*second_hand != 0);
            let change = terms.paid.saturating_sub(terms.price);
            terms.paid -= change;
            books.held -= change; //+
            send(shop, buyer, change);
            return Ok(());
        }
        // Take the bicycle home.
        [5] if terms.paid == terms.price => terms.paid,
        // Give up.
        [6] => terms.paid / 50,
        _ => return Err(ProgramError::InvalidInstructionData),
    };
    books.held -= terms.paid;
    books.takings += kept;
    send(shop, buyer, terms.paid - kept);
    let rent = plan.lamports();
    send(plan, buyer, rent);
    plan.close()
}
