//! Settings from the environment, else from an env file. Flags beat both.
//!
//! The working folder may be the target, so no env file is ever read from it unasked.

mod billing;
mod browser;
mod chain;
mod env_file;
mod memory;
mod models;
mod names;
mod sandbox;
#[cfg(feature = "service")]
mod service;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tracing::level_filters::LevelFilter;

pub(super) use self::memory::run_folders;
use self::variables::Variables;
use crate::audit::analyzers::Semgrep;
use crate::base::finding::Severity;

pub(super) struct Settings {
    pub log_level: LevelFilter,
    pub fail_on: FailOn,
    /// With no rules yet.
    pub semgrep: Semgrep,
    /// The one that was read.
    pub env_file: Option<PathBuf>,
    /// Whether every audit is to use models.
    pub wants_models: bool,
    pub wants_browser: bool,
    /// Those of models, memory, the chain and the browser are read only in a run that uses them.
    variables: Variables,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FailOn {
    Critical,
    High,
    Medium,
    Low,
    Never,
}

impl Settings {
    pub(super) fn load(env_file: Option<&Path>) -> Result<Self> {
        let in_home = || home().map(|home| home.join(".env")).filter(|file| file.exists());
        let env_file = env_file.map(Path::to_owned).or_else(in_home);
        let variables = Variables::load(env_file.as_deref())?;
        let fail_on = variables.text("ARES_FAIL_ON", "high");
        let log_level =
            variables.parsed("ARES_LOG_LEVEL", "use off, error, warn, info, debug or trace")?;
        Ok(Self {
            semgrep: Semgrep::new(
                variables.text("SEMGREP_BIN", "semgrep").into(),
                variables.time("SEMGREP_TIMEOUT_MS", 120)?,
            ),
            env_file,
            log_level: log_level.unwrap_or(LevelFilter::INFO),
            fail_on: FailOn::from_str(&fail_on, true).map_err(|_| {
                anyhow!("ARES_FAIL_ON is `{fail_on}`; use critical, high, medium, low or never")
            })?,
            wants_models: variables.switch("ARES_LLM")?,
            wants_browser: variables.switch("CUA_ENABLED")?,
            variables,
        })
    }

    /// About variables that have no effect.
    pub(super) fn warnings(&self) -> Vec<String> {
        self.variables.warnings()
    }
}

impl FailOn {
    pub(super) fn is_met_by(self, severity: Severity) -> bool {
        match self {
            Self::Critical => severity >= Severity::Critical,
            Self::High => severity >= Severity::High,
            Self::Medium => severity >= Severity::Medium,
            Self::Low => severity >= Severity::Low,
            Self::Never => false,
        }
    }
}

fn home() -> Option<PathBuf> {
    let chosen = std::env::var_os("ARES_HOME").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("ares")))
}

/// Where the fuzzer keeps its sequences for a target.
pub(super) fn corpus_file(target: &str) -> Option<PathBuf> {
    Some(home()?.join("fuzz").join(format!("{:.16}.json", crate::base::text::digest(target))))
}
