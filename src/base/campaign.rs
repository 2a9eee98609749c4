//! A run of the fuzzer: how long it may take, and what it reached.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::text::counted;

/// Of the analyzer.
#[cfg(feature = "vm")]
pub(crate) const NAME: &str = "fuzz";

/// It ends at whichever limit comes first.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "vm"), expect(dead_code, reason = "only the fuzzer reads it"))]
pub(crate) struct Budget {
    pub seconds: Option<u64>,
    pub calls: Option<u64>,
    pub seed: Option<u64>,
    /// Where sequences are kept between runs.
    pub corpus: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Campaign {
    pub seed: u64,
    /// How many sequences of an earlier run it started from.
    pub resumed: usize,
    pub calls: u64,
    pub seconds: f64,
    pub threads: usize,
    /// Over all threads.
    pub seconds_in_vm: f64,
    pub instructions: Vec<Reach>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub name: String,
    pub program: String,
    pub succeeded: bool,
    /// What had to be planted for that. Such an instruction is in no sequence.
    pub planted: Vec<String>,
    /// Of the call that got furthest, if none succeeded without planting.
    pub error: Option<String>,
}

impl Campaign {
    /// For the end of a report that people read.
    pub(crate) fn lines(&self) -> Vec<String> {
        let open = self.instructions.iter().filter(|it| !it.succeeded || !it.planted.is_empty());
        let mut lines: Vec<_> = open
            .map(|Reach { name, succeeded, planted, error, .. }| match succeeded {
                true => format!("`{name}` succeeds only with planted {}", planted.join(", ")),
                false => format!(
                    "`{name}` never succeeds: {}",
                    error.as_deref().unwrap_or("what it needs was never made")
                ),
            })
            .collect();
        let start = match self.resumed {
            0 => String::new(),
            count => format!(" and {}", counted(count, "kept sequence")),
        };
        let (all, reached) = (self.instructions.len(), self.instructions.len() - lines.len());
        let Self { calls, seconds, seed, .. } = self;
        lines.push(format!(
            "fuzzing: {reached} of {all} instructions reached; \
             {calls} calls in {seconds:.0} s, from seed {seed}{start}"
        ));
        lines
    }
}
