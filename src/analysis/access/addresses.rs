//! The program-derived addresses that a program checks or signs for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::analysis::engine::derive::{Effect, InstructionFacts};
use crate::analysis::engine::facts::{AccountId, Cpi, Kind, Name, Term};

/// All the addresses whose constant seeds are the same.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct DerivedAddress {
    /// As the first instruction that uses them writes them.
    pub seeds: String,
    /// The program that it is derived under, unless that is this one.
    pub program: Option<String>,
    /// What instructions call the account.
    pub accounts: BTreeSet<Name>,
    pub types: BTreeSet<Name>,
    pub created_by: BTreeSet<String>,
    pub checked_in: BTreeSet<String>,
    /// The instructions in which the program signs as it.
    pub signs_in: BTreeSet<String>,
}

pub(super) fn derived(all_facts: &[InstructionFacts]) -> Vec<DerivedAddress> {
    let mut all = Addresses::default();
    for facts in all_facts {
        let (assumed, name) = (facts.on_some_path(), &facts.instruction.name);
        let on_demand = facts.noted("created if needed");
        for account in facts.instruction.account_ids() {
            for address in assumed.key_equals(facts.terms, account) {
                let Some(known) = all.entry(facts, address) else { continue };
                known.accounts.insert(facts.name(account).clone());
                known.types.extend(facts.types(account).iter().cloned());
                if on_demand.has(account) || is_created(facts, account) {
                    known.created_by.insert(name.clone());
                } else if facts
                    .tests()
                    .any(|(_, test)| facts.terms.contains(test, |it| it == address))
                {
                    known.checked_in.insert(name.clone());
                }
            }
        }
        for address in facts.effects.iter().filter_map(Effect::call).flat_map(|call| &call.signers)
        {
            if let Some(known) = all.entry(facts, *address) {
                known.signs_in.insert(name.clone());
            }
        }
    }
    all.0.into_values().collect()
}

/// Code that copes with an empty account does not create it by doing so.
fn is_created(facts: &InstructionFacts, account: AccountId) -> bool {
    let mut calls = facts.effects.iter().filter_map(Effect::call);
    let is_opened = |call: &Cpi| {
        let opened = call
            .role("created")
            .or(call.role("account").filter(|_| call.operation.starts_with("token.open")));
        opened.is_some_and(|key| facts.terms.key_owners(key).has(account))
    };
    let is_declared = facts.instruction.account(account).wrapper.is_some();
    calls.any(is_opened)
        || facts
            .is_new(if is_declared { facts.on_some_path() } else { facts.on_every_path() }, account)
}

#[derive(Default)]
struct Addresses(BTreeMap<(Option<String>, String), DerivedAddress>);

impl Addresses {
    fn entry(&mut self, facts: &InstructionFacts, address: Term) -> Option<&mut DerivedAddress> {
        let (Kind::Pda, &[seeds, _, program]) = facts.terms.parts(address) else {
            return None;
        };
        let text = |term| facts.instruction.describe(term, 2);
        let is_own = program == Term::PROGRAM_ID
            || facts.on_every_path().equals(|it| it == program).any(|it| it == Term::PROGRAM_ID);
        let program = (!is_own).then(|| text(program));
        // Seeds with no constant among them have nothing in common but their number.
        let has_constant = facts.terms[seeds].values().any(|seed| facts.terms.is_constant(seed));
        let pattern = if has_constant { facts.seed_pattern(address) } else { text(seeds) };
        let known = self.0.entry((program.clone(), pattern));
        Some(known.or_insert_with(|| DerivedAddress {
            seeds: text(seeds),
            program,
            ..DerivedAddress::default()
        }))
    }
}
