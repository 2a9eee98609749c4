//! How far a piece of work has come, and how it ended.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::source::Loss;

/// Receives a line of text about the work under way.
pub(crate) type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Status {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    /// What a degraded analyzer had to do without.
    pub losses: Vec<Loss>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Outcome {
    /// Ran on real input, so silence is evidence.
    Ok,
    /// Not applicable, or not configured.
    Skipped,
    /// Ran with something missing.
    Degraded,
    /// Silence means nothing.
    Failed,
}

impl Status {
    pub(crate) fn new(name: &str, outcome: Outcome, detail: String) -> Self {
        Self { name: name.to_owned(), outcome, detail, losses: Vec::new() }
    }

    pub(crate) fn is_impaired(&self) -> bool {
        matches!(self.outcome, Outcome::Degraded | Outcome::Failed)
    }
}
