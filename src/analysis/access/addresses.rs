//! The program-derived addresses that a program checks or signs for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::analysis::engine::derive::{Effect, Reading};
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

pub(super) fn derived(readings: &[Reading]) -> Vec<DerivedAddress> {
    let mut all = Addresses::default();
    for reading in readings {
        let (world, name) = (reading.possible(), &reading.instruction.name);
        let on_demand = reading.noted("created if needed");
        for account in reading.instruction.account_ids() {
            for address in world.key_equals(reading.terms, account) {
                let Some(known) = all.entry(reading, address) else { continue };
                known.accounts.insert(reading.name(account).clone());
                known.types.extend(reading.types(account).iter().cloned());
                let is_created = on_demand.has(account) || reading.is_new(world, account);
                if is_created { &mut known.created_by } else { &mut known.checked_in }
                    .insert(name.clone());
            }
        }
        for address in
            reading.effects.iter().filter_map(Effect::call).flat_map(|call| &call.signers)
        {
            if let Some(known) = all.entry(reading, *address) {
                known.signs_in.insert(name.clone());
            }
        }
    }
    all.0.into_values().collect()
}

#[derive(Default)]
struct Addresses(BTreeMap<(Option<String>, String), DerivedAddress>);

impl Addresses {
    fn entry(&mut self, reading: &Reading, address: Term) -> Option<&mut DerivedAddress> {
        let (Kind::Pda, &[seeds, _, program]) = reading.terms.parts(address) else { return None };
        let text = |term| reading.instruction.describe(term, 2);
        let program = (program != Term::PROGRAM_ID).then(|| text(program));
        let known = self.0.entry((program.clone(), reading.seed_pattern(address)));
        Some(known.or_insert_with(|| DerivedAddress {
            seeds: text(seeds),
            program,
            ..DerivedAddress::default()
        }))
    }
}
