//! `ares diff`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::Exit;
use super::options::{FailOnArgs, SourceArgs};
use super::progress::Indicator;
use super::settings::{FailOn, Settings};
use crate::audit::pipeline::{self, Old, Request};
use crate::audit::report::{DiffFormat, GuardGate};
use crate::input::workspace::is_url;

#[derive(Args)]
#[command(
    override_usage = "ares diff [OPTIONS] OLD NEW\n       ares diff [OPTIONS] --base REV [PATH]",
    after_help = "Exit codes:
  0  complete, and nothing that exits 1
  1  a new finding at or above --fail-on, or a lost signature, owner test or tie between accounts
  2  wrong usage, or a fatal error
  3  nothing that exits 1, but the audit of either version is incomplete"
)]
pub(super) struct Arguments {
    /// The old version and the new; with --base, the folder in the checkout [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Compare the working tree with this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// The form of the report
    #[arg(long, value_enum, default_value = "text")]
    format: DiffFormat,

    /// Write the report to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    gate: FailOnArgs,

    /// Do not exit 1 for a lost signature, owner test or tie between accounts
    #[arg(long, conflicts_with = "fail_on_lost_guard")]
    allow_lost_guards: bool,

    /// Exit 1 if any guard is lost, such as a limit on a value
    #[arg(long)]
    fail_on_lost_guard: bool,

    #[command(flatten)]
    reading: SourceArgs,
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    let Arguments {
        paths,
        base,
        format,
        output,
        gate,
        allow_lost_guards,
        fail_on_lost_guard,
        reading,
    } = arguments;
    let guard_gate = if fail_on_lost_guard {
        GuardGate::Any
    } else if allow_lost_guards || matches!(gate.level(settings), FailOn::Never) {
        GuardGate::Off
    } else {
        GuardGate::Access
    };
    ensure!(
        !paths.iter().filter_map(|path| path.to_str()).any(is_url),
        "diff takes no git URL; clone it, and use --base"
    );
    let (old, new) = match (base, &paths[..]) {
        (None, [old, new]) => (Old::Path(old.clone()), new.as_path()),
        (Some(revision), [new]) => (Old::Revision(revision), new.as_path()),
        (Some(revision), []) => (Old::Revision(revision), Path::new(".")),
        _ => {
            bail!("give two versions, as in `ares diff OLD NEW` or `ares diff --base main [PATH]`")
        }
    };
    let opened = reading.open(new, true)?;
    let output = opened.output("--output", output)?;
    let request =
        Request { semgrep: settings.semgrep.with_rules(&gate.semgrep)?, ..opened.request };

    let indicator = Indicator::start();
    let (diff, audit) = pipeline::diff(old, request, guard_gate, indicator.progress()).await?;
    drop(indicator);

    output
        .report(&diff.render(format, &audit.report, &audit.sources, gate.leads)?, &diff.warnings)?;
    if let Some(verdict) = diff.verdict() {
        // SARIF has no place for it, and a file may go unread.
        if output.is_file() || format == DiffFormat::Sarif {
            tracing::warn!("{verdict}");
        }
        return Ok(Exit::Failed);
    }
    Ok(gate.exit(&diff.findings_new, &diff.warnings, settings))
}
