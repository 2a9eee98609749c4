//! Independent opinions on a target. Each says what it found, and how much its silence is worth.

mod cua;
mod engine;
mod kept;
mod onchain;
mod semgrep;
mod solidity;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(crate) use self::cua::{Browsing, Cua, Investigation, Observation};
pub(crate) use self::engine::{EngineAnalyzer, Wanted, WithoutSource};
pub(crate) use self::kept::{Hurry, Kept};
pub(crate) use self::onchain::Onchain;
pub(crate) use self::semgrep::Semgrep;
pub(crate) use self::solidity::Solidity;
use crate::analysis::access::{InstructionSummary, ProgramMap};
use crate::analysis::evidence::InstructionEvidence;
use crate::base::campaign::Campaign;
use crate::base::finding::Finding;
use crate::base::policy::Checked;
use crate::base::source::Sources;
use crate::base::status::{Outcome, Progress, Status};
use crate::input::chain::Deployment;

#[async_trait]
pub(crate) trait Analyzer: Send + Sync {
    fn name(&self) -> &'static str;

    /// An error or a panic makes the outcome [`Outcome::Failed`], and the audit goes on.
    async fn analyze(&self, sources: Arc<Sources>, progress: Progress) -> anyhow::Result<Analysis>;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Analysis {
    pub status: Status,
    pub programs: Vec<ProgramCoverage>,
    /// Empty unless they were asked for.
    pub maps: Vec<ProgramMap>,
    /// Empty unless they were asked for.
    pub all_evidence: Vec<InstructionEvidence>,
    /// Empty unless they were asked for.
    pub summaries: Vec<InstructionSummary>,
    pub deployment: Option<Deployment>,
    pub browsing: Option<Browsing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign: Option<Campaign>,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub policies: Vec<Checked>,
    /// What is wrong with a policy, and its line. It ends the audit.
    #[serde(skip)]
    pub mistake: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ProgramCoverage {
    pub name: String,
    pub path: String,
    /// The program id that its source declares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub framework: String,
    pub instructions: usize,
    pub files: usize,
    pub lines: usize,
    /// The Cargo features that the source was read with.
    pub features: Vec<String>,
    /// The registry and git dependencies whose source was read.
    pub libraries: Vec<String>,
    /// One for each instruction.
    pub handlers: Vec<Handler>,
    /// Handlers and account structs that no entry point leads to.
    pub unreached: Vec<Handler>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Handler {
    pub name: String,
    pub file: String,
    pub line: u32,
    /// Calls and constructs that the analysis could not see into.
    pub gaps: Vec<String>,
    /// Such as "with `mainnet`", if the usual build lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built: Option<String>,
}

impl Analysis {
    /// With an outcome, and nothing else.
    pub(crate) fn bare(name: &str, outcome: Outcome, detail: String) -> Self {
        Status::new(name, outcome, detail).into()
    }
}

impl From<Status> for Analysis {
    fn from(status: Status) -> Self {
        Self {
            status,
            programs: Vec::new(),
            maps: Vec::new(),
            all_evidence: Vec::new(),
            summaries: Vec::new(),
            deployment: None,
            browsing: None,
            campaign: None,
            findings: Vec::new(),
            policies: Vec::new(),
            mistake: None,
        }
    }
}
