//! The arguments that let ares run the target's code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::options::Opened;
use super::output::Output;
use crate::audit::pipeline::Proving;
use crate::audit::report::{Report, printable};
use crate::base::build::Feature;
use crate::base::finding::Reproduced;
use crate::base::text::counted;
use crate::input::workspace::Binary;

#[derive(Args, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Running code")]
pub(super) struct ExecutionArgs {
    /// Run findings and leads against the program's binary, in a local VM
    #[arg(long)]
    pub prove: bool,

    /// Write a test for each reproduced finding to this folder; implies --prove unless --deep is
    /// given
    #[arg(long, value_name = "DIR")]
    pub emit_tests: Option<PathBuf>,

    /// Let the target's code run, in a sandbox: for Solidity, and for the codex and dsh runners
    #[arg(long)]
    pub allow_build: bool,
}

impl ExecutionArgs {
    pub(super) fn proving(&self, binary: Option<&Path>, is_deep: bool) -> Result<Option<Proving>> {
        if !self.prove && (self.emit_tests.is_none() || is_deep) {
            return Ok(None);
        }
        Feature::Vm.require()?;
        Ok(Some(Proving { binary: binary.map(read_binary).transpose()?, address: None }))
    }

    /// Checks the folder before the work starts.
    pub(super) fn prepare(&self, opened: &Opened) -> Result<()> {
        let Some(folder) = &self.emit_tests else { return Ok(()) };
        Output::refuse_links("--emit-tests", folder, opened.extent())?;
        ensure!(
            !folder.exists() || folder.is_dir(),
            "--emit-tests `{}` is a file; give a folder",
            folder.display()
        );
        Ok(())
    }

    /// A file that is there already may hold the user's edits, and stays.
    pub(super) fn emit(
        &self,
        report: &Report,
        opened: &Opened,
        binary: Option<&Path>,
    ) -> Result<()> {
        let Some(folder) = &self.emit_tests else { return Ok(()) };
        let runs = report.findings.iter().filter_map(|finding| finding.reproduction.as_ref());
        let tests: Vec<_> = runs
            .filter(|run| run.outcome == Reproduced::Reproduced)
            .filter_map(|run| run.test.as_ref())
            .collect();
        let mut files: BTreeMap<_, _> = tests.iter().flat_map(|test| test.files.clone()).collect();
        if files.keys().any(|path| path.ends_with(".rs")) {
            let mut shown = report
                .findings
                .iter()
                .filter(|it| it.reproduction.as_ref().is_some_and(|run| run.test.is_some()));
            let source = shown.find_map(|it| it.location.as_ref()).map_or("", |it| &it.file);
            files.extend(support(folder, opened, source, binary)?);
        }
        for (name, text) in &files {
            let path = folder.join(name);
            Output::refuse_links("--emit-tests", &path, opened.extent())?;
            if std::fs::read(&path).is_ok_and(|old| old != text.as_bytes()) {
                tracing::warn!(
                    "`{}` differs from what ares would write, and was left as it is",
                    printable(&path.display().to_string())
                );
                continue;
            }
            crate::input::workspace::tree::publish(folder, &[(name, text)])?;
        }
        tracing::info!("`{}` has tests for {}", folder.display(), counted(tests.len(), "finding"));
        Ok(())
    }
}

pub(super) fn read_binary(file: &Path) -> Result<Binary> {
    Binary::read(file).with_context(|| format!("cannot use --binary `{}`", file.display()))
}

/// The tests look for the program where this audit found it.
#[cfg(feature = "vm")]
fn support(
    folder: &Path,
    opened: &Opened,
    source: &str,
    binary: Option<&Path>,
) -> Result<BTreeMap<String, String>> {
    let builds = match binary {
        Some(file) => std::path::absolute(file)?.parent().map(Path::to_owned),
        None => opened.builds(source),
    };
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make `{}`", folder.display()))?;
    let builds = builds.map(|builds| builds.canonicalize().unwrap_or(builds));
    let way = builds.and_then(|builds| pathdiff::diff_paths(builds, folder.canonicalize().ok()?));
    Ok(crate::execute::solana::support(&way.unwrap_or("../target/deploy".into()).to_string_lossy()))
}

#[cfg(not(feature = "vm"))]
fn support(_: &Path, _: &Opened, _: &str, _: Option<&Path>) -> Result<BTreeMap<String, String>> {
    Err(Feature::Vm.absence())
}
