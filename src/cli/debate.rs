//! `ares debate`

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use clap::Args;
use futures::future::join_all;

use super::Exit;
use super::output::Output;
use super::settings::Settings;
use crate::audit::report::{DebateFormat, Debates};
use crate::base::debate::{Opened, PacketFile};
use crate::input::workspace::read_text;
use crate::llm::client::{Models, Worker};
use crate::llm::reasoning::argue;

#[derive(Args)]
#[command(after_help = "Exit codes:
  0  every claim was judged, whatever the verdicts
  2  wrong usage, or a packet that cannot be used
  3  a model missed a turn, and the rules took it")]
pub(super) struct Arguments {
    /// A JSON file of facts and claims
    packet: PathBuf,

    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: DebateFormat,

    /// Let a model argue. This sends the facts to its server
    #[arg(long)]
    llm: bool,

    /// Forbid all network use
    #[arg(long, conflicts_with = "llm")]
    offline: bool,

    /// Forbid reading or writing stored state
    #[arg(long)]
    ephemeral: bool,
}

pub(super) async fn run(arguments: Arguments, settings: &Settings) -> Result<Exit> {
    let Arguments { packet: file, format, llm, offline, ephemeral } = arguments;
    let parsed = read_text(&file).and_then(|text| PacketFile::parse(&text).map_err(Error::msg));
    let PacketFile { title, packet, claims } =
        parsed.with_context(|| format!("cannot use the packet `{}`", file.display()))?;
    let (transcripts, usage) = if llm || settings.wants_models && !offline {
        settings.require_key()?;
        let models = Models::new(settings.of_models(!ephemeral)?, settings.prompts()?, false)?;
        let worker = &Worker::default();
        let debates = claims.iter().map(|motion| argue(&models, [worker; 2], &packet, motion, ""));
        (join_all(debates).await, Some(models.usage()))
    } else {
        (claims.iter().map(|motion| Opened::new(&packet, motion).by_rules()).collect(), None)
    };
    let debates = Debates::new(title, packet.hash(), transcripts, usage);
    Output::Stdout.write(&debates.render(format)?)?;
    Ok(Exit::unless(&debates.warnings))
}
