//! `ares fuzz`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::deployed::DeployedArgs;
use super::execution::{ExecutionArgs, read_binary};
use super::options::{FailOnArgs, SourceArgs, TargetArgs};
use super::progress::Indicator;
use super::settings::{FailOn, Settings, corpus_file};
use crate::audit::pipeline::{self, Audit, Proving, Request};
use crate::audit::report::Format;
use crate::base::build::Feature;
use crate::base::campaign::Budget;
use crate::input::chain::Address;

const USUAL_SECONDS: u64 = 60;
const MAX_SECONDS: u64 = 366 * 86_400;

#[derive(Args)]
#[command(after_help = "Exit codes:
  0  every instruction was reached, and there is no finding at or above --fail-on
  1  a finding at or above --fail-on
  2  wrong usage or a fatal error
  3  no such finding, but a program or an instruction was not reached")]
pub(super) struct Arguments {
    #[command(flatten)]
    source: TargetArgs,

    /// Run the binary at this address [default: the one that the source declares]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "program")]
    program_id: Option<Address>,

    /// Stop after so long [default: 60, unless --calls is given]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SECONDS))]
    seconds: Option<u64>,

    /// Stop after about so many calls; with --seed, every machine then gives the same result
    #[arg(long, value_name = "N")]
    calls: Option<u64>,

    /// Repeat a run, with none of the sequences that earlier runs have kept
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// The form of the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Write the report to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Exit 1 on a finding of this severity or above [default: high]
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<FailOn>,

    /// Write a test for each finding to this folder
    #[arg(long, value_name = "DIR")]
    emit_tests: Option<PathBuf>,

    #[command(flatten)]
    reading: SourceArgs,

    #[command(flatten)]
    deployed: DeployedArgs,
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    Feature::Vm.require()?;
    let Arguments { source, seconds, calls, seed, format, emit_tests, reading, deployed, .. } =
        arguments;
    anyhow::ensure!(
        deployed.has_source(&source),
        "fuzzing needs source; give its folder, or --fetch-source"
    );
    let file = deployed.binary.clone();
    let binary = file.as_deref().map(read_binary).transpose()?;
    let opened = deployed.open(source, &reading, settings, "fuzz").await?;
    let running = ExecutionArgs { emit_tests, ..ExecutionArgs::default() };
    running.prepare(&opened)?;
    let output = opened.output("--output", arguments.output)?;
    let corpus =
        opened.names().filter(|_| !reading.ephemeral).and_then(|(_, target)| corpus_file(&target));
    let seconds = seconds.or(calls.is_none().then_some(USUAL_SECONDS));
    let request = Request {
        proving: Some(Proving { binary, address: arguments.program_id.map(|it| it.to_string()) }),
        fuzzing: Some(Budget { seconds, calls, seed, corpus }),
        ..opened.request.clone()
    };

    let indicator = Indicator::start();
    let Audit { report, sources } = pipeline::audit(request, indicator.progress()).await?;
    drop(indicator);

    output.report(&report.render(format, &sources, false)?, &report.warnings())?;
    running.emit(&report, &opened, file.as_deref())?;
    let gate = FailOnArgs { fail_on: arguments.fail_on, ..FailOnArgs::default() };
    Ok(gate.exit(&report.findings, &report.shortfalls(), settings))
}
