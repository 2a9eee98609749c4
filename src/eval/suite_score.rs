//! The result of one suite: named measures with their limits, and the detail behind them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Suite;
use super::rows::{Rows, Tally, percent};
use super::scan::Claim;

#[derive(Serialize)]
pub(super) struct SuiteScore {
    pub suite: Suite,
    pub measures: Vec<Measure>,
    #[serde(flatten)]
    pub detail: Detail,
}

#[derive(Serialize)]
pub(super) struct Measure {
    pub name: String,
    pub value: f64,
    pub limit: Option<Limit>,
    pub passed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Limit {
    Min(f64),
    Max(f64),
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Detail {
    Rows(Rows),
    Noise { programs: Vec<ProgramNoise> },
}

#[derive(Default, Serialize)]
pub(super) struct ProgramNoise {
    pub name: String,
    /// The checkout that paths start from.
    pub source: Option<String>,
    pub subtrees: Vec<String>,
    pub lines: usize,
    pub instructions: usize,
    /// Parts that were not analysed.
    pub losses: usize,
    pub seconds: f64,
    pub findings: BTreeSet<Claim>,
    pub leads: BTreeSet<Claim>,
    /// Why a subtree's silence means nothing.
    pub unusable: Vec<String>,
}

impl SuiteScore {
    /// `word` names the share that passed, such as `found`.
    pub(super) fn of_rows(suite: Suite, rows: Rows, word: &str) -> Self {
        let sum = |count: fn(&Tally) -> usize| count(&rows.development) + count(&rows.set_aside);
        let share = |count| percent(sum(count), sum(|tally| tally.rows));
        let measures = vec![
            Measure::new(word, share(|tally| tally.passed)),
            Measure::new(&format!("{word}-with-leads"), share(|tally| tally.passed_with_leads)),
        ];
        Self { suite, measures, detail: Detail::Rows(rows) }
    }
}

impl Measure {
    pub(super) fn new(name: &str, value: f64) -> Self {
        Self { name: name.to_owned(), value, limit: None, passed: true }
    }
}
