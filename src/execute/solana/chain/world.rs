//! The accounts at one moment. A copy shares all that it does not change.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use solana_address::Address;

use super::people::Person;
use super::well_known::{MINT, TOKEN_ACCOUNT};
use crate::analysis::engine::facts::Name;

/// Two hundred years, in seconds.
pub(crate) const MAX_ELAPSED: i64 = 200 * 365 * 86_400;

/// How far into an account's data other addresses are looked for.
const MAX_SEARCHED_BYTES: usize = 16 << 10;

/// Of a derived address, without the bump.
pub(crate) type Seeds = Arc<[Vec<u8>]>;

#[derive(Debug, Default, Clone)]
pub(crate) struct World {
    /// The oldest first. Programs and sysvars are not among them.
    pub accounts: IndexMap<Address, Arc<Held>, FxBuildHasher>,
    /// Of the derived addresses that calls have named.
    pub seeds: Arc<FxHashMap<Address, Seeds>>,
    /// The tokens that people were given to start with: to whom, of which mint, and how many.
    pub issued: Arc<Vec<(Person, Address, u64)>>,
    pub elapsed: i64,
    pub stand_ins: Vec<Address>,
    /// What was written that no transaction could, in words.
    pub plantings: Vec<String>,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Held {
    pub owner: Address,
    pub lamports: u64,
    pub data: Vec<u8>,
    /// `None` for one without data.
    pub ty: Option<Name>,
    pub maker: Person,
}

/// A token account.
#[derive(Clone, Copy)]
pub(crate) struct Holding {
    pub mint: Address,
    pub owner: Address,
    pub amount: u64,
}

impl Held {
    pub(crate) fn is_a(&self, ty: &str) -> bool {
        self.ty.as_deref() == Some(ty)
    }

    /// Whether it is state of a program's own.
    pub(crate) fn is_record(&self) -> bool {
        self.ty.is_some() && !self.is_a(TOKEN_ACCOUNT) && !self.is_a(MINT)
    }

    fn key_at(&self, start: usize) -> Option<Address> {
        Some(Address::new_from_array(*self.data.get(start..)?.first_chunk()?))
    }

    pub(crate) fn holding(&self) -> Option<Holding> {
        let amount = self.data.get(64..).filter(|_| self.is_a(TOKEN_ACCOUNT))?.first_chunk()?;
        let (mint, owner) = (self.key_at(0)?, self.key_at(32)?);
        Some(Holding { mint, owner, amount: u64::from_le_bytes(*amount) })
    }

    pub(crate) fn mint_authority(&self) -> Option<Address> {
        self.key_at(4).filter(|_| self.is_a(MINT) && self.data[0] == 1)
    }

    /// Its tokens, or else its lamports.
    pub(crate) fn balance(&self) -> u64 {
        self.holding().map_or(self.lamports, |it| it.amount)
    }
}

impl World {
    pub(crate) fn get(&self, address: Address) -> Option<&Held> {
        self.accounts.get(&address).map(|held| &**held)
    }

    pub(crate) fn has(&self, address: Address) -> bool {
        self.accounts.contains_key(&address)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (Address, &Held)> + Clone {
        self.accounts.iter().map(|(address, held)| (*address, &**held))
    }

    pub(crate) fn of_type(&self, ty: &str) -> impl Iterator<Item = Address> + Clone {
        self.iter().filter(move |(_, held)| held.is_a(ty)).map(|(address, _)| address)
    }

    pub(crate) fn record(&self, address: Address) -> Option<&Held> {
        self.get(address).filter(|held| held.is_record())
    }

    pub(crate) fn holding(&self, address: Address) -> Option<Holding> {
        self.get(address)?.holding()
    }

    pub(crate) fn holdings(&self) -> impl Iterator<Item = (Address, Holding)> {
        self.iter().filter_map(|(address, held)| Some((address, held.holding()?)))
    }

    pub(crate) fn holding_of(&self, owner: Address, mint: Address) -> Option<Address> {
        self.holdings().find(|(_, it)| (it.owner, it.mint) == (owner, mint)).map(|it| it.0)
    }

    pub(crate) fn balance(&self, address: Address) -> u64 {
        self.get(address).map_or(0, Held::balance)
    }

    /// Whether it is a token account that no person owns.
    pub(crate) fn is_vault(&self, address: Address) -> bool {
        self.holding(address).is_some_and(|it| Person::of(it.owner).is_none())
    }

    pub(crate) fn is_seeded_by(&self, address: Address, seed: Address) -> bool {
        self.seeds.get(&address).is_some_and(|all| all.iter().any(|it| it == seed.as_ref()))
    }

    /// Whether the first stores the second's address or is derived from it, or its owner is.
    pub(crate) fn names(&self, one: Address, other: Address) -> bool {
        let stores = |held: &Held| {
            let data = &held.data[..held.data.len().min(MAX_SEARCHED_BYTES)];
            memchr::memmem::find(data, other.as_ref()).is_some()
        };
        self.is_seeded_by(one, other)
            || self.get(one).is_some_and(stores)
            || self.holding(one).is_some_and(|it| self.is_seeded_by(it.owner, other))
    }

    pub(crate) fn are_tied(&self, one: Address, other: Address) -> bool {
        self.names(one, other) || self.names(other, one)
    }

    /// Whether they are tied, or the second is the only one of its type.
    pub(crate) fn belong_together(&self, one: Address, other: Address) -> bool {
        let is_single = |it| {
            self.get(it)
                .and_then(|it| it.ty.as_ref())
                .is_some_and(|ty| self.of_type(ty).count() == 1)
        };
        self.are_tied(one, other) || is_single(other)
    }
}
