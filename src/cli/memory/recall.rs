//! `ares recall`

use anyhow::Result;
use clap::Args;

use super::{Common, checked};
use crate::cli::Exit;
use crate::cli::listing::Passages;
use crate::cli::settings::Settings;
use crate::memory::{Recalled, SourceStatus};
use crate::system::store::Query;

#[derive(Args)]
pub(in crate::cli) struct Recall {
    /// Plain words. No character has a special meaning
    #[arg(required = true)]
    query: Vec<String>,

    /// How many passages to show
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..=200))]
    limit: u8,

    #[command(flatten)]
    common: Common,
}

impl Recall {
    pub(super) async fn run(self, settings: &Settings) -> Result<Exit> {
        let query = checked("the query", &self.query.join(" "))?;
        let memory = self.common.memory(settings).await?;
        let Recalled { mut hits, sources } =
            memory.recall(vec![Query::new(&query)], self.limit.into()).await;
        // Without the store's own answer, an empty list would mislead.
        if let Some(failure) = SourceStatus::failure_of(&sources, "hybrid") {
            anyhow::bail!("{failure}");
        }
        let hits = hits.remove(0);
        if let Err(error) = memory.reinforce(&hits).await {
            tracing::debug!("the recall was not counted: {error:#}");
        }
        self.common.print(&Passages { query, hits, sources })
    }
}
