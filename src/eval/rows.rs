//! The result of a suite whose rows each pass or miss.

use std::collections::BTreeMap;

use serde::Serialize;

use super::scan::Claim;

#[derive(Default, Serialize)]
pub(super) struct Rows {
    /// A table for each way to group the rows, without those set aside.
    pub by: BTreeMap<&'static str, BTreeMap<String, Tally>>,
    pub development: Tally,
    pub set_aside: Tally,
    /// How many candidates did not become rows, by reason.
    pub left_out: BTreeMap<String, usize>,
    pub rows: Vec<Row>,
}

#[derive(Default, Clone, Copy, Serialize)]
pub(super) struct Tally {
    pub rows: usize,
    pub passed: usize,
    pub passed_with_leads: usize,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    pub id: String,
    /// Its `class`, and whatever else the suite groups by.
    #[serde(flatten)]
    pub groups: BTreeMap<&'static str, String>,
    pub set_aside: bool,
    pub place: String,
    /// The folder that was audited.
    pub source: Option<String>,
    /// What a reader needs to know to chase a miss.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Default, Serialize)]
pub(super) struct Outcome {
    pub passed: bool,
    pub passed_with_leads: bool,
    /// Why the row did not pass.
    pub reason: Option<String>,
    /// The reports that bear on the row, of any class.
    pub claims: Vec<Claim>,
}

impl Rows {
    /// `None` if there is no row.
    pub(super) fn new(rows: Vec<Row>, show_set_aside: bool) -> Option<Self> {
        rows.first()?;
        let mut all = Self::default();
        for row in rows {
            if row.set_aside {
                all.set_aside.add(&row.outcome);
            } else {
                all.development.add(&row.outcome);
                for (heading, group) in &row.groups {
                    let table = all.by.entry(heading).or_default();
                    table.entry(group.clone()).or_default().add(&row.outcome);
                }
            }
            if show_set_aside || !row.set_aside {
                all.rows.push(row);
            }
        }
        Some(all)
    }
}

impl Tally {
    fn add(&mut self, outcome: &Outcome) {
        self.rows += 1;
        self.passed += usize::from(outcome.passed);
        self.passed_with_leads += usize::from(outcome.passed_with_leads);
    }
}

impl Outcome {
    pub(super) fn unusable(reason: String) -> Self {
        Self { reason: Some(reason), ..Self::default() }
    }
}

pub(super) fn percent(count: usize, total: usize) -> f64 {
    100.0 * count as f64 / total as f64
}
