//! Settings from the environment, else from an env file. Flags beat both.
//!
//! The working folder may be the target, so no env file is ever read from it unasked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use tracing::level_filters::LevelFilter;

use crate::analyzers::Semgrep;
use crate::finding::Severity;
use crate::workspace::read_text;

pub(super) struct Settings {
    pub log_level: LevelFilter,
    pub fail_on: FailOn,
    /// With no rules yet.
    pub semgrep: Semgrep,
    /// The one that was read.
    pub env_file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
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
        let from_file = match &env_file {
            Some(file) => read_env_file(file)
                .with_context(|| format!("cannot read the env file `{}`", file.display()))?,
            None => HashMap::new(),
        };
        let setting = |name: &str, default: &str| {
            let mut values = std::env::var(name).into_iter().chain(from_file.get(name).cloned());
            values.find(|value| !value.is_empty()).unwrap_or(default.to_owned())
        };
        let (log_level, fail_on) =
            (setting("ARES_LOG_LEVEL", "info"), setting("ARES_FAIL_ON", "high"));
        let time_limit = setting("SEMGREP_TIMEOUT_MS", "120000");
        let time_limit = time_limit.trim().parse().map(Duration::from_millis).map_err(|_| {
            anyhow!("SEMGREP_TIMEOUT_MS is `{time_limit}`; give a number of milliseconds")
        })?;
        Ok(Self {
            semgrep: Semgrep::new(setting("SEMGREP_BIN", "semgrep").into(), time_limit),
            env_file,
            log_level: log_level.parse().map_err(|_| {
                anyhow!(
                    "ARES_LOG_LEVEL is `{log_level}`; use off, error, warn, info, debug or trace"
                )
            })?,
            fail_on: FailOn::from_str(&fail_on, true).map_err(|_| {
                anyhow!("ARES_FAIL_ON is `{fail_on}`; use critical, high, medium, low or never")
            })?,
        })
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

fn read_env_file(file: &Path) -> Result<HashMap<String, String>> {
    let mut values = HashMap::new();
    for entry in dotenvy::from_read_iter(read_text(file)?.as_bytes()) {
        // The parser's own message quotes the line, which may hold a key.
        let Ok((name, value)) = entry else {
            bail!(
                "setting number {} is not NAME=value; quote a value with spaces",
                values.len() + 1
            );
        };
        values.insert(name, value);
    }
    Ok(values)
}
