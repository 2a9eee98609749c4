//! What a test has to show.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Effect {
    EtherLost,
    TokensLost,
    VariableChanged,
}

pub(crate) struct Claim<'c> {
    /// From the project's folder.
    pub file: &'c str,
    pub contract: &'c str,
    pub function: &'c str,
    /// The state variables that the function writes.
    pub writes: Vec<&'c str>,
    pub needs_reentry: bool,
    /// For the names of the test's files.
    pub label: &'c str,
}
