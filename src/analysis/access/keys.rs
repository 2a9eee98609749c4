//! Which key can do what: the signers of all instructions, seen from their keys.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::callers::KeyKind;
use super::instruction::InstructionMap;
use crate::analysis::engine::derive::{FieldId, ProgramFacts};

const NO_SIGNER: &str = "anyone";
const ANY_SIGNER: &str = "any signer";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Key {
    pub kind: KeyKind,
    pub name: String,
    /// Whether a stranger can create the account that holds it, and so be such a key.
    pub open_to_strangers: bool,
    /// The instructions that write it.
    pub set_by: Vec<String>,
    /// The instructions that it signs for.
    pub instructions: Vec<String>,
}

pub(super) fn of(instructions: &[InstructionMap], program_facts: &ProgramFacts) -> Vec<Key> {
    let mut signed: BTreeMap<(KeyKind, &str), BTreeSet<&str>> = BTreeMap::new();
    for instruction in instructions.iter().filter(|instruction| instruction.can_succeed) {
        for key in instruction.keys() {
            signed.entry(key).or_default().insert(&instruction.name);
        }
    }
    let key = |((kind, name), signed): ((KeyKind, &str), BTreeSet<&str>)| {
        let stored = name.split_once('.').filter(|_| kind == KeyKind::Stored);
        let id: FieldId = stored.map(|(ty, field)| (ty.into(), field.into())).unwrap_or_default();
        let writers = program_facts.field(&id).writers.iter().filter(|_| stored.is_some());
        let set_by: BTreeSet<_> = writers.map(|(at, _)| instructions[*at].name.clone()).collect();
        let holder = if kind == KeyKind::Seed { name.into() } else { id.0 };
        Key {
            kind,
            name: name.to_owned(),
            open_to_strangers: program_facts.is_open(&holder)
                || ["TokenAccount", "Mint"].contains(&holder.as_str()),
            set_by: set_by.into_iter().collect(),
            instructions: signed.into_iter().map(str::to_owned).collect(),
        }
    };
    signed.into_iter().map(key).collect()
}

impl InstructionMap {
    /// The keys that sign for it, or who stands for them where there is none.
    pub(crate) fn keys(&self) -> BTreeSet<(KeyKind, &str)> {
        let ties = self.signers.iter().flat_map(|caller| &caller.ties);
        let mut keys: BTreeSet<_> = ties.map(|tie| (tie.kind, tie.key.as_str())).collect();
        if !self.needs_signer || !self.needs_key && self.signers.iter().all(|caller| caller.any_key)
        {
            keys.insert(if self.needs_signer {
                (KeyKind::AnySigner, ANY_SIGNER)
            } else {
                (KeyKind::Anyone, NO_SIGNER)
            });
        }
        keys
    }
}
