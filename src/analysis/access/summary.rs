//! As much of the access map as memory keeps, at a fraction of its cost.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::guards::{self, Guard};
use crate::analysis::engine::derive::{InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::Name;
use crate::base::source::Sources;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InstructionSummary {
    pub program: String,
    pub instruction: String,
    /// Of its accounts.
    pub types: BTreeSet<Name>,
    /// As clauses. `None` where they were not asked for.
    pub guards: Option<BTreeSet<String>>,
}

impl InstructionSummary {
    pub(crate) fn new(
        facts: &InstructionFacts,
        program_facts: &ProgramFacts,
        sources: &Sources,
        with_guards: bool,
    ) -> Self {
        let clauses = || {
            let proved = guards::proved(
                facts,
                sources.packages[program_facts.program.package].overflow_checks,
            );
            let guards = guards::worded(facts, &proved, sources).into_iter();
            // Renaming a variable changes no guard.
            let guards =
                guards.map(|it| Guard { condition: it.condition.without_variables(), ..it });
            guards.map(|it| it.clause() + if it.always { "" } else { " on some paths" }).collect()
        };
        Self {
            program: program_facts.program.name.clone(),
            instruction: facts.instruction.name.clone(),
            types: facts
                .instruction
                .account_ids()
                .flat_map(|id| facts.types(id))
                .cloned()
                .collect(),
            guards: with_guards.then(clauses),
        }
    }
}
