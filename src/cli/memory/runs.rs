//! `ares runs`

use anyhow::{Context, Result};
use clap::Args;

use super::Common;
use crate::cli::Exit;
use crate::cli::listing::{ListingFormat, RunEntry, Runs};
use crate::cli::settings::{Settings, run_folders};

#[derive(Args)]
pub(in crate::cli) struct RunList {
    /// Show this run, with its findings and checkpoints
    run: Option<String>,

    /// List only so many of the newest [default: 20 as text, all as JSON]
    #[arg(long, conflicts_with = "run")]
    limit: Option<usize>,

    #[command(flatten)]
    common: Common,
}

impl RunList {
    pub(super) async fn run(self, settings: &Settings) -> Result<Exit> {
        const LISTED_AS_TEXT: usize = 20;
        let (memory, folders) = (self.common.memory(settings).await?, run_folders().ok());
        let store = memory.store()?;
        let entry = |run: crate::system::store::Run, results| RunEntry {
            progress: folders.as_ref().and_then(|folders| folders.progress_of(&run.id)),
            run,
            results,
        };
        if let Some(id) = &self.run {
            let run = store
                .run(id)
                .await?
                .with_context(|| format!("there is no run `{id}`; `ares runs` lists the runs"))?;
            return self.common.print(&entry(run, Some(store.findings_of(id).await?)));
        }
        let is_text = matches!(self.common.format, ListingFormat::Text);
        let runs = store
            .runs(self.limit.unwrap_or(if is_text { LISTED_AS_TEXT } else { usize::MAX }))
            .await?;
        self.common.print(&Runs(runs.into_iter().map(|run| entry(run, None)).collect()))
    }
}
