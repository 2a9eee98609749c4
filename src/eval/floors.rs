//! The limits that a release must keep to.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Suite;
use super::suite_score::{Limit, SuiteScore};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Floors {
    version: u32,
    #[serde(default)]
    suites: BTreeMap<Suite, BTreeMap<String, Limit>>,
}

impl Floors {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let floors: Self = toml::from_str(text)?;
        ensure!(floors.version == VERSION, "this ares reads `version = {VERSION}` only");
        Ok(floors)
    }

    /// A limit on an unknown measure is an error, since it would never fail.
    pub(super) fn apply(&self, mut score: SuiteScore) -> Result<SuiteScore> {
        let suite = score.suite;
        for (name, limit) in self.suites.get(&suite).into_iter().flatten() {
            let measure = score.measures.iter_mut().find(|measure| measure.name == *name);
            let measure = measure.with_context(|| {
                format!("floors.toml limits `{name}`, which the suite `{suite}` does not measure")
            })?;
            measure.limit = Some(*limit);
            measure.passed = match *limit {
                Limit::Min(least) => measure.value >= least,
                Limit::Max(most) => measure.value <= most,
            };
        }
        Ok(score)
    }
}
