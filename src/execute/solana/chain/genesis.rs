//! What there is before any of the program's instructions runs: people, their SOL and their tokens.

use solana_address::Address;

use super::chore::{Chore, MINT_BYTES, rent};
use super::people::Person;
use super::step::{Planted, Step};
use super::well_known::{ASSOCIATED_TOKEN, SYSTEM, TOKEN, WRAPPED_SOL, wallet};

/// What each person has of SOL, in lamports, and of each token.
pub(crate) const FORTUNE: u64 = 1_000_000_000_000_000;

/// Each with its decimals.
const TOKENS: [(&str, u8); 3] = [("token A", 6), ("token B", 6), ("token C", 9)];

/// The mints that everyone holds.
pub(crate) fn mints() -> [Address; 3] {
    TOKENS.map(|(name, _)| wallet(name))
}

pub(crate) fn name_of(mint: Address) -> Option<&'static str> {
    let mut names = TOKENS.into_iter().map(|(name, _)| name);
    names.find(|name| wallet(name) == mint).or((mint == WRAPPED_SOL).then_some("wrapped SOL"))
}

pub(crate) fn associated(owner: Address, token: Address, mint: Address) -> Address {
    let seeds = [owner.as_ref(), token.as_ref(), mint.as_ref()];
    Address::find_program_address(&seeds, &ASSOCIATED_TOKEN).0
}

/// Gives tokens of a new mint to each of the people.
pub(crate) fn hand_out(
    (by, token, mint): (Address, Address, Address),
    people: &[Person],
    amount: u64,
) -> impl Iterator<Item = Chore> {
    people.iter().flat_map(move |person| {
        let (owner, account) = (person.key(), associated(person.key(), token, mint));
        [
            Chore::Associated { by, account, token, mint, owner },
            Chore::Issue { by, account, token, mint, amount },
        ]
    })
}

/// A step with no call. `copied` are the accounts of a real chain.
pub(crate) fn step(copied: &[Planted]) -> Step {
    let wallets = Person::ALL.map(|person| Planted {
        address: person.key(),
        owner: SYSTEM,
        lamports: FORTUNE,
        data: Vec::new(),
    });
    let mut data = vec![0; MINT_BYTES];
    // Its decimals, and that it is initialised.
    data[44..46].copy_from_slice(&[9, 1]);
    let wrapped = Planted { address: WRAPPED_SOL, owner: TOKEN, lamports: rent(MINT_BYTES), data };
    let by = Person::Admin.key();
    let chores = TOKENS.into_iter().flat_map(|(name, decimals)| {
        let account = wallet(name);
        let mint = Chore::Mint { by, account, token: TOKEN, decimals, authority: by };
        [mint].into_iter().chain(hand_out((by, TOKEN, account), &Person::ALL, FORTUNE))
    });
    let planted = wallets.into_iter().chain([wrapped]).chain(copied.iter().cloned());
    Step { planted: planted.collect(), chores: chores.collect(), ..Step::default() }
}
