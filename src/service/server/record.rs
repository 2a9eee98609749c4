//! What was asked for, and all that an audit is run with.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Service, objects};
use crate::input::chain::Address;
use crate::llm::client::Prompts;
use crate::llm::reasoning::Budget;

const FORMAT: u32 = 1;
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// As JSON, or as the query of an upload.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of options")]
pub(super) struct Submission {
    pub git_url: Option<String>,
    pub rev: Option<String>,
    pub subdir: Option<String>,
    pub program: Option<Address>,
    pub cluster: Option<Cluster>,
    /// Audits of one project share their triage.
    pub project: Option<String>,
    /// Separated by commas.
    pub features: Option<String>,
    pub no_ignores: bool,
    pub trust_ignores: bool,
    pub llm: bool,
    pub deep: bool,
    pub request: Option<String>,
    pub prove: bool,
    pub allow_build: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Cluster {
    Mainnet,
    Devnet,
    Testnet,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct Pinned {
    /// Of the tar file of its files. `None` where only an address is audited.
    pub sha256: Option<String>,
    pub git_url: Option<String>,
    pub commit: Option<String>,
    pub subdir: String,
    pub program: Option<Address>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Record {
    ares_record: u32,
    pub ares_version: String,
    pub source: Pinned,
    pub options: Submission,
    pub models: Option<ModelRecord>,
}

/// Workers take these from here, and only the server's address and key from their own settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ModelRecord {
    pub names: Vec<String>,
    pub max_tokens: usize,
    pub max_turns: usize,
    pub budget: Budget,
    pub prompts: Prompts,
}

impl Record {
    pub(super) fn new(service: &Service, source: Pinned, options: Submission) -> Result<Self> {
        let models =
            (options.llm || options.deep).then(|| service.operator.models()).transpose()?;
        let models = models.map(|(settings, prompts, budget)| ModelRecord {
            names: settings.models,
            max_tokens: settings.max_tokens,
            max_turns: settings.max_turns,
            budget,
            prompts,
        });
        Ok(Self { ares_record: FORMAT, ares_version: VERSION.to_owned(), source, options, models })
    }

    pub(super) async fn read(service: &Service, audit: &str) -> Result<Self> {
        let record: Self =
            service.objects.get_json(&objects::of_audit(audit, "record.json")).await?;
        ensure!(record.ares_record <= FORMAT, "a newer ares recorded this audit, so upgrade ares");
        Ok(record)
    }

    pub(super) async fn write(&self, service: &Service, audit: &str) -> Result<()> {
        service.objects.put_json(&objects::of_audit(audit, "record.json"), self).await
    }
}
