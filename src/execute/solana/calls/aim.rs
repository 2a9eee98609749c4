//! What a call on a world is to be, before its accounts and arguments are worked out.

use std::collections::BTreeMap;

use solana_address::Address;

use super::codec::Value;
use super::draft::Var;
use super::guesses::Guesses;
use crate::analysis::engine::facts::{AccountId, AccountSet, Term};
use crate::execute::solana::chain::people::Person;

#[derive(Debug, Default, Clone)]
pub(crate) struct Aim {
    /// The place among the instructions of all programs.
    pub instruction: usize,
    pub actor: Person,
    /// Whether only the actor may sign. Otherwise whoever the accounts name does.
    pub is_alone: bool,
    /// Seeds the choice among accounts that would do. With 0, the oldest are taken.
    pub choice: u64,
    pub guesses: Guesses,
    /// Arguments that guards may still change.
    pub wished: BTreeMap<Var, Value>,
    /// Arguments and sizes that stay as they are.
    pub firm: BTreeMap<Var, Value>,
    pub pins: BTreeMap<AccountId, Address>,
    /// Accounts that sign, though the facts do not ask for it.
    pub signers: AccountSet,
    /// Whether the two accounts of Anchor's `event_cpi` follow the declared ones.
    pub has_events: bool,
    pub appended: Vec<Address>,
    pub wait: i64,
    /// A path through the code that the call is to take.
    pub path: Option<Term>,
    /// Whether accounts that the world lacks may be planted.
    pub may_plant: bool,
    pub stand_ins: Vec<Address>,
}

impl Aim {
    /// What made this one succeed, for another person in another state.
    pub(crate) fn again(&self, actor: Person, choice: u64) -> Self {
        let mut pins = self.pins.clone();
        pins.retain(|_, address| Person::of(*address).is_none());
        Self { actor, choice, pins, wait: 0, path: None, ..self.clone() }
    }

    pub(crate) fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }
}
