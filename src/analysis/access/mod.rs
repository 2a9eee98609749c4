//! The access map: who may call each instruction, what they prove, and what the call can do.
//!
//! It words the engine's facts, and adds no judgement of its own.

mod addresses;
mod callers;
mod compare;
mod guard_kind;
mod guards;
mod instruction;
mod keys;
mod needs;
mod openings;
mod powers;
mod renames;
mod state;
mod summary;
mod wording;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::addresses::DerivedAddress;
pub(crate) use self::callers::{Caller, KeyKind};
pub(crate) use self::compare::{
    AccessChanges, Changed, GuardChange, InstructionChange, PowerChange, Requirement, compare,
};
pub(crate) use self::guard_kind::GuardKind;
pub(crate) use self::guards::Guard;
pub(crate) use self::instruction::InstructionMap;
pub(crate) use self::keys::Key;
pub(crate) use self::needs::NeedMap;
pub(crate) use self::powers::{Power, PowerKind};
pub(crate) use self::state::StoredType;
pub(crate) use self::summary::InstructionSummary;
use crate::analysis::engine::derive::{InstructionFacts, ProgramFacts};
use crate::analysis::obligations::Scope;
use crate::base::source::Sources;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ProgramMap {
    pub name: String,
    pub path: String,
    pub framework: String,
    pub keys: Vec<Key>,
    pub addresses: Vec<DerivedAddress>,
    pub types: Vec<StoredType>,
    pub instructions: Vec<InstructionMap>,
}

impl ProgramMap {
    pub(crate) fn new<'f>(
        program_facts: &ProgramFacts<'f>,
        all_facts: &[InstructionFacts<'f>],
        sources: &Sources,
    ) -> Self {
        let instructions: Vec<_> = all_facts
            .par_iter()
            .enumerate()
            .map(|(at, _)| {
                InstructionMap::new(&Scope::new(at, all_facts, program_facts, sources), sources)
            })
            .collect();
        let program = program_facts.program;
        Self {
            name: program.name.clone(),
            path: program.path.clone(),
            framework: program.framework.to_string(),
            keys: keys::of(&instructions, program_facts),
            addresses: addresses::derived(all_facts),
            types: state::stored_types(program_facts, all_facts, sources),
            instructions,
        }
    }
}
