//! The program-derived addresses that a program checks or signs for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::analysis::engine::derive::{Effect, InstructionFacts};
use crate::analysis::engine::facts::{Kind, Name, Term};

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
                let is_created = on_demand.has(account) || facts.is_new(assumed, account);
                if is_created { &mut known.created_by } else { &mut known.checked_in }
                    .insert(name.clone());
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

#[derive(Default)]
struct Addresses(BTreeMap<(Option<String>, String), DerivedAddress>);

impl Addresses {
    fn entry(&mut self, facts: &InstructionFacts, address: Term) -> Option<&mut DerivedAddress> {
        let (Kind::Pda, &[seeds, _, program]) = facts.terms.parts(address) else {
            return None;
        };
        let text = |term| facts.instruction.describe(term, 2);
        let program = (program != Term::PROGRAM_ID).then(|| text(program));
        let known = self.0.entry((program.clone(), facts.seed_pattern(address)));
        Some(known.or_insert_with(|| DerivedAddress {
            seeds: text(seeds),
            program,
            ..DerivedAddress::default()
        }))
    }
}
