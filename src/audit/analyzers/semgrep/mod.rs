//! Runs Semgrep with the user's own rules.
//!
//! It scans a copy of the files that ares read, so the target cannot hide any with a
//! `.semgrepignore`, or lead the scan through a link.

mod output;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use self::output::Scan;
use super::{Analysis, Analyzer};
use crate::base::source::{SourceFile, Sources};
use crate::base::status::{Outcome, Progress};
use crate::input::workspace::tree;

const NAME: &str = "semgrep";

/// Semgrep skips `tests/`, `build/` and the like unless it finds this file.
const IGNORE_FILE: &str = ".semgrepignore";

const SCAN: [&str; 9] = [
    "scan",
    "--json",
    "--quiet",
    "--metrics=off",
    "--disable-version-check",
    "--no-git-ignore",
    "--no-rewrite-rule-ids",
    "--disable-nosem",
    "--max-target-bytes=0",
];

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Semgrep {
    pub binary: PathBuf,
    pub time_limit: Duration,
    /// Absolute, so that Semgrep takes none for the name of a rule set to download.
    rules: Vec<PathBuf>,
}

#[async_trait]
impl Analyzer for Semgrep {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn analyze(&self, sources: Arc<Sources>, progress: Progress) -> Result<Analysis> {
        if self.rules.is_empty() {
            return Ok(Analysis::bare(NAME, Outcome::Skipped, "no rule file was named".to_owned()));
        }
        progress("running Semgrep");
        let scratch = tempfile::tempdir()?;
        let (copy, files) = (scratch.path().join("source"), copied_files(&sources));
        // The engine finds no program then, so the audit is incomplete all the same.
        if files.is_empty() {
            return Ok(Analysis::bare(NAME, Outcome::Skipped, "there is no Rust file".to_owned()));
        }
        let texts = files.iter().map(|(path, file)| (path.as_str(), file.text.as_str()));
        tree::write(&copy, &texts.chain([(IGNORE_FILE, "")]).collect::<Vec<_>>())?;
        let mut command = self.command(scratch.path())?;
        command.current_dir(&copy).args(SCAN);
        for rules in &self.rules {
            command.arg("--config").arg(rules);
        }
        let output = self.finish(command.arg(".")).await?;
        Scan::read(&output)?.analysis(&files, &sources)
    }
}

impl Semgrep {
    pub(crate) fn new(binary: PathBuf, time_limit: Duration) -> Self {
        Self { binary, time_limit, rules: Vec::new() }
    }

    pub(crate) fn with_rules(&self, rules: &[PathBuf]) -> Result<Self> {
        let local = |rules: &PathBuf| {
            let advice = "give a file or folder on this machine";
            rules.canonicalize().with_context(|| {
                format!("cannot open the Semgrep rules `{}`; {advice}", rules.display())
            })
        };
        Ok(Self { rules: rules.iter().map(local).collect::<Result<_>>()?, ..self.clone() })
    }

    pub(crate) async fn version(&self) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let output = self.finish(self.command(scratch.path())?.arg("--version")).await?;
        ensure!(output.status.success(), "`{} --version` failed", self.binary.display());
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn command(&self, scratch: &Path) -> Result<Command> {
        let is_path = self.binary.components().count() > 1;
        let mut command = Command::new(if is_path {
            std::path::absolute(&self.binary)?
        } else {
            self.binary.clone()
        });
        // With no account and no settings of the user's, it has nobody to talk to.
        command
            .env_remove("SEMGREP_APP_TOKEN")
            .env_remove("SEMGREP_BASELINE_COMMIT")
            .env_remove("SEMGREP_BASELINE_REF");
        command.env("SEMGREP_ENABLE_VERSION_CHECK", "0");
        command.env("SEMGREP_SETTINGS_FILE", scratch.join("settings.yml"));
        command.env("SEMGREP_LOG_FILE", scratch.join("log"));
        command.stdin(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    async fn finish(&self, command: &mut Command) -> Result<std::process::Output> {
        let output = tokio::time::timeout(self.time_limit, command.output()).await.ok();
        let limit = self.time_limit.as_millis();
        output
            .with_context(|| format!("it took over {limit} ms; raise SEMGREP_TIMEOUT_MS"))?
            .with_context(|| {
                format!(
                    "cannot run `{}`; install Semgrep, or set SEMGREP_BIN",
                    self.binary.display()
                )
            })
    }
}

/// By their path in the copy.
fn copied_files(sources: &Sources) -> BTreeMap<String, &SourceFile> {
    let wanted = |file: &&SourceFile| {
        file.in_scope && file.unreadable.is_none() && file.path.ends_with(".rs")
    };
    sources
        .files
        .iter()
        .filter(wanted)
        .map(|file| (file.path.replace("../", "__/"), file))
        .collect()
}
