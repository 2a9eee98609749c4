//! `ares ingest`

use anyhow::{Result, ensure};
use clap::Args;

use super::{Common, MAX_NAME_CHARS};
use crate::base::text::clipped;
use crate::cli::Exit;
use crate::cli::progress::Indicator;
use crate::cli::settings::Settings;
use crate::input::workspace::is_url;
use crate::memory::ingest::{self, Wanted};
use crate::system::net::AllowedHost;

#[derive(Args)]
#[command(after_help = "Exits 3 if a file, every link, the embeddings or the graph server failed.")]
pub(in crate::cli) struct Ingest {
    /// `solsec`, a folder, a Markdown, text, HTML or PDF file, a git URL, or the URL of a page
    source: String,

    /// Also fetch the pages that its documents link to, as is done for solsec
    #[arg(long)]
    follow_links: bool,

    /// A private or loopback host that links may lead to; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,

    /// Record this licence instead of the one that a licence file states
    #[arg(long, alias = "license", value_name = "TEXT")]
    licence: Option<String>,

    /// Remove what was ingested from the source
    #[arg(long, conflicts_with_all = ["follow_links", "licence"])]
    forget: bool,

    #[command(flatten)]
    common: Common,
}

impl Ingest {
    pub(super) async fn run(self, settings: &Settings) -> Result<Exit> {
        let is_solsec = self.source == "solsec";
        let source = if is_solsec { settings.solsec() } else { self.source };
        let follows_links = is_solsec || self.follow_links;
        let is_remote = follows_links || is_url(&source) && !source.starts_with("file://");
        ensure!(
            !self.common.offline || !is_remote || self.forget,
            "--offline forbids fetching; give a local folder or file"
        );
        let (memory, indicator) = (self.common.memory(settings).await?, Indicator::start());
        let result = if self.forget {
            ingest::forget(&memory, &source, &indicator.progress()).await?
        } else {
            let licence = self.licence.map(|text| clipped(&text, MAX_NAME_CHARS));
            let wanted = Wanted { source, licence, follows_links, allowed: self.allow_host };
            ingest::ingest(&memory, wanted, &indicator.progress()).await?
        };
        drop(indicator);
        self.common.print(&result)?;
        Ok(if result.is_complete() { Exit::Clean } else { Exit::Incomplete })
    }
}
