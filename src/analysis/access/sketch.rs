//! As much of the access map as memory keeps, at a fraction of its cost.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::guards;
use crate::analysis::engine::derive::{Reading, Tables};
use crate::analysis::engine::facts::Name;
use crate::base::source::Sources;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sketch {
    pub program: String,
    pub instruction: String,
    /// Of its accounts.
    pub types: BTreeSet<Name>,
    /// As clauses. `None` where they were not asked for.
    pub guards: Option<BTreeSet<String>>,
}

impl Sketch {
    pub(crate) fn new(
        reading: &Reading,
        tables: &Tables,
        sources: &Sources,
        with_guards: bool,
    ) -> Self {
        let clauses = || {
            let proved =
                guards::proved(reading, sources.packages[tables.program.package].overflow_checks);
            let guards = guards::worded(reading, &proved, sources).into_iter();
            guards.map(|it| it.clause() + if it.always { "" } else { " on some paths" }).collect()
        };
        Self {
            program: tables.program.name.clone(),
            instruction: reading.instruction.name.clone(),
            types: reading
                .instruction
                .account_ids()
                .flat_map(|id| reading.types(id))
                .cloned()
                .collect(),
            guards: with_guards.then(clauses),
        }
    }
}
