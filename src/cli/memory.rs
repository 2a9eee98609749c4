//! `ares ingest`, `recall`, `triage`, `runs` and `db`

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::Exit;
use super::output::Output;
use super::progress::Indicator;
use super::settings::{Settings, run_folders};
use crate::ingest::{self, Wanted};
use crate::memory::{self, Memory, Recalled, SourceStatus};
use crate::net::AllowedHost;
use crate::report::{Decisions, Listing, ListingFormat, Passages, RunEntry, Runs, printable};
use crate::source::{clipped, counted, spaced};
use crate::store::{Query, Ruling, VERSION};
use crate::workspace::{Target, is_url};

const MAX_TEXT_CHARS: usize = 10_000;
const MAX_NAME_CHARS: usize = 200;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add writing to the knowledge base: solsec, a folder, a file, a git URL or a web page
    Ingest(Ingest),
    /// Search the knowledge base and past audits
    Recall(Recall),
    /// Record a decision on a finding, or list the decisions
    Triage(Triage),
    /// List past audits, or show one
    Runs(RunList),
    /// Prepare the stores
    #[command(subcommand)]
    Db(Db),
    #[command(name = ingest::CONVERT, hide = true)]
    Convert { format: ingest::Format },
}

#[derive(Args)]
pub(super) struct Common {
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: ListingFormat,

    /// Forbid all network use, and so use only the local store
    #[arg(long)]
    offline: bool,
}

#[derive(Args)]
#[command(after_help = "Exits 3 if a file, every link, the embeddings or the graph server failed.")]
pub(super) struct Ingest {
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

#[derive(Args)]
pub(super) struct Recall {
    /// Plain words. No character has a special meaning
    #[arg(required = true)]
    query: Vec<String>,

    /// How many passages to show
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..=200))]
    limit: u8,

    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(
    after_help = "A decision is shown in later audits. It hides nothing, and changes no exit code."
)]
pub(super) struct Triage {
    /// An id from the last audit, such as ARES-001, or a fingerprint
    #[arg(requires_all = ["decision", "reason"])]
    finding: Option<String>,

    #[arg(value_enum, ignore_case = true)]
    decision: Option<Ruling>,

    /// Why, for whoever meets the finding next
    #[arg(long, value_name = "TEXT", requires = "finding", allow_hyphen_values = true)]
    reason: Option<String>,

    /// The run that the finding is from [default: your last]
    #[arg(long, requires = "finding")]
    run: Option<String>,

    /// Who decided [default: ARES_USER, else your login]
    #[arg(long, value_name = "NAME", requires = "finding")]
    by: Option<String>,

    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct RunList {
    /// Show this run, with its findings and checkpoints
    run: Option<String>,

    /// List only so many of the newest [default: 20 as text, all as JSON]
    #[arg(long, conflicts_with = "run")]
    limit: Option<usize>,

    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
pub(super) enum Db {
    /// Create or upgrade each configured store, copy the graph to Neo4j, and make missing embeddings
    Migrate,
}

pub(super) async fn run(command: Command, settings: &Settings) -> Result<Exit> {
    match command {
        Command::Ingest(arguments) => arguments.run(settings).await,
        Command::Recall(arguments) => arguments.run(settings).await,
        Command::Triage(arguments) => arguments.run(settings).await,
        Command::Runs(arguments) => arguments.run(settings).await,
        Command::Convert { format } => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            Output::Stdout.write(&format.convert(&bytes)?).map(|()| Exit::Clean)
        }
        Command::Db(Db::Migrate) => migrate(settings).await,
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

impl Ingest {
    async fn run(self, settings: &Settings) -> Result<Exit> {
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

impl Recall {
    async fn run(self, settings: &Settings) -> Result<Exit> {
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

impl Triage {
    async fn run(self, settings: &Settings) -> Result<Exit> {
        let Self { finding, decision, reason, run, by, common } = self;
        let memory = common.memory(settings).await?;
        let Some(((finding, decision), reason)) = finding.zip(decision).zip(reason) else {
            return common.print(&Decisions(memory.store()?.decisions().await?));
        };
        let triage = memory::Triage {
            finding,
            run,
            here: Target::locate(Path::new("."), None).ok().map(|target| target.project()),
            own_runs: run_folders().map(|folders| folders.ids()).unwrap_or_default(),
            decision,
            reason: checked("--reason", &reason)?,
            author: by
                .or_else(|| settings.user())
                .map(|name| clipped(&name, MAX_NAME_CHARS))
                .filter(|name| !name.is_empty()),
        };
        common.print(&Decisions(vec![memory.triage(triage).await?]))
    }
}

impl RunList {
    async fn run(self, settings: &Settings) -> Result<Exit> {
        const LISTED_AS_TEXT: usize = 20;
        let (memory, folders) = (self.common.memory(settings).await?, run_folders().ok());
        let store = memory.store()?;
        let entry = |run: crate::store::Run, results| RunEntry {
            traces: folders.as_ref().and_then(|folders| folders.traces_of(&run.id)),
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

async fn migrate(settings: &Settings) -> Result<Exit> {
    let say = |line: String| Output::Stdout.write(&(printable(&line) + "\n"));
    let memory = Memory::open(&settings.of_memory(false), true).await;
    let store = memory.store()?;
    store.check().await?;
    memory.add_built_in().await?;
    say(format!("{} is at format {VERSION}", store.name))?;
    memory.migrate_mirror().await?;
    if let Some(mirror) = memory.mirror()? {
        say(format!("{} is at format {VERSION}, and holds the graph", mirror.name()))?;
    }
    let (indicator, mut embedded) = (Indicator::start(), 0);
    memory.embed_all(&indicator.progress(), &mut embedded).await?;
    drop(indicator);
    if embedded > 0 {
        say(format!("{} embedded", counted(embedded, "chunk")))?;
    }
    Ok(Exit::Clean)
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
