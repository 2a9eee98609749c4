//! The commands that read and write memory, and what they share.

mod db;
#[cfg(feature = "ingest")]
mod ingest;
mod recall;
mod runs;
mod triage;

use std::io::Read;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use super::Exit;
use super::output::Output;
use super::settings::Settings;
use crate::base::text::spaced;
use crate::cli::listing::{Listing, ListingFormat};
use crate::memory::Memory;
#[cfg(feature = "ingest")]
use crate::memory::ingest::{CONVERT, Format};

const MAX_TEXT_CHARS: usize = 10_000;
const MAX_NAME_CHARS: usize = 200;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add writing to the knowledge base: solsec, a folder, a file, a git URL or a web page
    #[cfg(feature = "ingest")]
    Ingest(ingest::Ingest),
    #[cfg(not(feature = "ingest"))]
    Ingest(super::Unbuilt),
    /// Search the knowledge base and past audits
    Recall(recall::Recall),
    /// Record a decision on a finding, or list the decisions
    Triage(triage::Triage),
    /// List past audits, or show one
    Runs(runs::RunList),
    /// Prepare the stores
    #[command(subcommand)]
    Db(Db),
    #[cfg(feature = "ingest")]
    #[command(name = CONVERT, hide = true)]
    Convert { format: Format },
}

#[derive(Args)]
struct Common {
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: ListingFormat,

    /// Forbid all network use, and so use only the local store
    #[arg(long)]
    offline: bool,
}

#[derive(Subcommand)]
pub(super) enum Db {
    /// Create or upgrade each configured store, copy the graph to Neo4j, and make missing
    /// embeddings
    Migrate,
}

pub(super) async fn run(command: Command, settings: &Settings) -> Result<Exit> {
    match command {
        #[cfg(not(feature = "ingest"))]
        Command::Ingest(_) => Err(crate::base::build::Feature::Ingest.absence()),
        #[cfg(feature = "ingest")]
        Command::Ingest(arguments) => arguments.run(settings).await,
        Command::Recall(arguments) => arguments.run(settings).await,
        Command::Triage(arguments) => arguments.run(settings).await,
        Command::Runs(arguments) => arguments.run(settings).await,
        #[cfg(feature = "ingest")]
        Command::Convert { format } => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            Output::Stdout.write(&format.convert(&bytes)?).map(|()| Exit::Clean)
        }
        Command::Db(Db::Migrate) => db::migrate(settings).await,
    }
}

impl Common {
    async fn memory(&self, settings: &Settings) -> Result<Memory> {
        let memory = Memory::open(&settings.of_memory(self.offline), false).await;
        memory.store()?;
        Ok(memory)
    }

    fn print(&self, listing: &impl Listing) -> Result<Exit> {
        Output::Stdout.write(&listing.render(self.format)?).map(|()| Exit::Clean)
    }
}

fn checked(name: &str, text: &str) -> Result<String> {
    let text = spaced(text);
    ensure!(!text.is_empty(), "{name} is empty; give some words");
    ensure!(
        text.chars().count() <= MAX_TEXT_CHARS,
        "{name} is longer than {MAX_TEXT_CHARS} characters; shorten it"
    );
    Ok(text)
}
