//! What people own, beside what they were given at the start.

use std::collections::BTreeMap;

use solana_address::Address;

use super::chore::rent;
use super::genesis::FORTUNE;
use super::people::Person;
use super::well_known::{SYSTEM, WRAPPED_SOL};
use super::world::World;

/// Stands for SOL among the mints.
pub(crate) const SOL: Address = SYSTEM;

/// By mint. None is zero.
#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Wealth(BTreeMap<Address, i128>);

impl World {
    /// Rent counts as still belonging to whoever paid it. Tokens of the outsider's own mints, which
    /// it can make at will, count for nothing.
    pub(crate) fn wealth(&self, people: &[Person]) -> Wealth {
        let is_theirs = |key| Person::of(key).is_some_and(|it| people.contains(&it));
        let mut wealth = Wealth::default();
        wealth.add(SOL, -i128::from(FORTUNE) * people.len() as i128);
        for (address, held) in self.iter() {
            let deposit =
                if held.data.is_empty() { 0 } else { held.lamports.min(rent(held.data.len())) };
            let holding = held.holding().filter(|it| is_theirs(it.owner));
            if people.contains(&held.maker) {
                wealth.add(SOL, deposit.into());
            }
            if is_theirs(address) || holding.is_some() {
                wealth.add(SOL, (held.lamports - deposit).into());
            }
            if let Some(holding) = holding.filter(|it| it.mint != WRAPPED_SOL) {
                wealth.add(holding.mint, holding.amount.into());
            }
        }
        for (_, mint, amount) in self.issued.iter().filter(|it| people.contains(&it.0)) {
            wealth.add(*mint, -i128::from(*amount));
        }
        wealth.0.retain(|mint, _| self.get(*mint).is_none_or(|it| it.maker != Person::Outsider));
        wealth
    }

    /// How theirs has changed since an earlier world.
    pub(crate) fn change(&self, earlier: &Self, people: &[Person]) -> Wealth {
        self.wealth(people).minus(&earlier.wealth(people))
    }
}

impl Wealth {
    fn add(&mut self, asset: Address, amount: i128) {
        match self.of(asset) + amount {
            0 => self.0.remove(&asset),
            sum => self.0.insert(asset, sum),
        };
    }

    pub(crate) fn of(&self, asset: Address) -> i128 {
        self.0.get(&asset).copied().unwrap_or(0)
    }

    pub(crate) fn minus(mut self, other: &Self) -> Self {
        other.iter().for_each(|(asset, amount)| self.add(asset, -amount));
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Address, i128)> {
        self.0.iter().map(|(asset, amount)| (*asset, *amount))
    }

    pub(crate) fn gains(&self) -> impl Iterator<Item = (Address, i128)> {
        self.iter().filter(|it| it.1 > 0)
    }

    /// As positive amounts.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (Address, i128)> {
        self.iter().filter(|it| it.1 < 0).map(|(asset, amount)| (asset, -amount))
    }

    pub(crate) fn has_gain(&self) -> bool {
        self.gains().next().is_some()
    }

    pub(crate) fn largest_loss(&self) -> i128 {
        self.losses().map(|it| it.1).max().unwrap_or(0)
    }

    /// The largest, if there is more of some asset and less of none.
    pub(crate) fn pure_gain(&self) -> Option<(Address, i128)> {
        self.gains().max_by_key(|it| it.1).filter(|_| self.largest_loss() == 0)
    }
}
