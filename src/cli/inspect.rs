//! `ares inspect`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::Exit;
use super::deployed::DeployedArgs;
use super::options::{SourceArgs, TargetArgs};
use super::progress::Indicator;
use super::settings::Settings;
use crate::audit::analyzers::Wanted;
use crate::audit::pipeline::{self, Request};
use crate::audit::report::{Inspection, MapFormat};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: TargetArgs,

    /// Show only this instruction
    #[arg(long, value_name = "NAME")]
    instruction: Option<String>,

    /// Show only each program's keys, derived addresses and writers
    #[arg(long, conflicts_with = "instruction")]
    summary: bool,

    /// The form of the map
    #[arg(long, value_enum, default_value = "text")]
    format: MapFormat,

    /// Write the map to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    reading: SourceArgs,

    #[command(flatten)]
    deployed: DeployedArgs,
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    ensure!(
        !arguments.summary || matches!(arguments.format, MapFormat::Text | MapFormat::Markdown),
        "--summary shortens text and Markdown only; leave it out"
    );
    ensure!(
        arguments.format != MapFormat::Mermaid || arguments.deployed.has_source(&arguments.source),
        "a graph needs source; give --source or --fetch-source, or another --format"
    );
    ensure!(
        arguments.deployed.binary.is_none() || arguments.deployed.program.is_some(),
        "--binary needs --program"
    );
    let opened =
        arguments.deployed.open(arguments.source, &arguments.reading, settings, "inspect").await?;
    let output = opened.output("--output", arguments.output)?;

    let indicator = Indicator::start();
    let request = Request { wanted: Wanted::Map, ..opened.request.clone() };
    let report = pipeline::audit(request, indicator.progress()).await?.report;
    drop(indicator);

    let inspection = Inspection::new(report, arguments.instruction.as_deref(), arguments.summary)?;
    output.report(&inspection.render(arguments.format)?, &inspection.warnings)?;
    Ok(if inspection.is_complete { Exit::Clean } else { Exit::Incomplete })
}
