//! What is known before an audit, and what an audit leaves behind.
//!
//! Memory only adds notes to a report. It never hides, regrades or reorders a finding.

mod audit_memory;
mod built_in;
mod chunks;
mod crystalline;
mod embedder;
mod graph;
#[cfg(feature = "ingest")]
pub(crate) mod ingest;
mod library;
mod likeness;
mod notes;
mod recall;
mod remember;
mod supabase;
mod triage;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures::future::OptionFuture;

pub(crate) use self::audit_memory::{AuditMemory, Background, Release};
pub(crate) use self::chunks::links_in;
use self::crystalline::Crystalline;
pub(crate) use self::embedder::{Embedder, EmbedderSettings};
pub(crate) use self::library::{Changes, Text};
pub(crate) use self::notes::{Decided, Notes, Recollection};
pub(crate) use self::recall::{Hit, Recalled, SourceStatus};
use self::recall::{Hybrid, Retriever};
pub(crate) use self::remember::Lessons;
use self::supabase::Supabase;
pub(crate) use self::supabase::SupabaseSettings;
pub(crate) use self::triage::Triage;
use crate::system::net::Secrets;
use crate::system::store::{self, Mirror, Place, Server, Store};

/// Milliseconds since 1970.
pub(crate) type Clock = fn() -> i64;

/// All of it comes from the user, and none from the target.
/// A part whose settings are wrong holds the cause.
#[derive(Debug)]
pub(crate) struct Settings {
    pub place: Result<Place>,
    pub neo4j: Option<Result<Server>>,
    pub supabase: Option<Result<SupabaseSettings>>,
    pub embedder: Option<Result<EmbedderSettings>>,
    /// The configured sources that this run may not reach.
    pub unreached: Vec<&'static str>,
    /// Whether a shared store may hold what quotes the source.
    pub shares_source: Result<bool>,
    /// The source may hold a key, and must not carry it into a store.
    pub secrets: Secrets,
    pub clock: Clock,
}

/// A part that could not be opened holds the cause, and the others work without it.
pub(crate) struct Memory {
    store: Result<Arc<Store>>,
    mirror: Option<Result<Arc<dyn Mirror>>>,
    embedder: Option<Result<Embedder>>,
    retrievers: Vec<Box<dyn Retriever>>,
    /// Of the sources that are no retrievers in this run.
    absent: Vec<SourceStatus>,
    shares_source: bool,
    clock: Clock,
}

impl Memory {
    /// A server's schema is changed only if `migrates`.
    pub(crate) async fn open(settings: &Settings, migrates: bool) -> Self {
        let store = async { Store::open(usable(&settings.place)?, migrates).await };
        let mirror =
            settings.neo4j.as_ref().map(async |server| store::neo4j(usable(server)?).await);
        let (store, mirror) = tokio::join!(store, OptionFuture::from(mirror));
        let mut memory = Self {
            store: store.map(Arc::new),
            mirror,
            embedder: settings
                .embedder
                .as_ref()
                .map(|chosen| Embedder::new(usable(chosen)?.clone())),
            retrievers: Vec::new(),
            absent: settings.unreached.iter().map(|name| SourceStatus::unreached(name)).collect(),
            shares_source: matches!(settings.shares_source, Ok(true)),
            clock: settings.clock,
        };
        memory.enlist(settings);
        memory.absent.extend(
            settings
                .shares_source
                .as_ref()
                .err()
                .map(|cause| SourceStatus::failed("settings", cause)),
        );
        // A store that cannot be written can still be searched.
        if let Err(error) = memory.add_built_in().await {
            tracing::debug!("the rule pages were not stored: {error:#}");
        }
        memory
    }

    fn enlist(&mut self, settings: &Settings) {
        match &self.store {
            Ok(store) => {
                self.retrievers.push(Box::new(Hybrid(store.clone())));
                self.retrievers
                    .push(Box::new(Crystalline { store: store.clone(), clock: self.clock }));
                match &self.mirror {
                    None => self.retrievers.push(graph::Walk::over("graph", store.clone(), store)),
                    Some(Ok(mirror)) => {
                        self.retrievers.push(graph::Walk::over("neo4j", mirror.clone(), store))
                    }
                    Some(Err(cause)) => self.absent.push(SourceStatus::failed("neo4j", cause)),
                }
            }
            Err(cause) => self.absent.push(SourceStatus::failed("store", cause)),
        }
        match settings.supabase.as_ref().map(|chosen| Supabase::new(usable(chosen)?.clone())) {
            Some(Ok(supabase)) => self.retrievers.push(Box::new(supabase)),
            Some(Err(cause)) => self.absent.push(SourceStatus::failed("supabase", &cause)),
            None => {}
        }
    }

    pub(crate) fn store(&self) -> Result<&Arc<Store>> {
        usable(&self.store)
    }

    /// `None` if there is no graph server.
    pub(crate) fn mirror(&self) -> Result<Option<&Arc<dyn Mirror>>> {
        self.mirror.as_ref().map(usable).transpose()
    }

    /// Brings the graph server's schema and contents up to date.
    pub(crate) async fn migrate_mirror(&self) -> Result<()> {
        let Some(mirror) = self.mirror()? else { return Ok(()) };
        mirror.migrate().await?;
        self.copy_to_mirror(&self.store()?.owners().await?)
            .await
            .context("the graph was not copied")
    }

    async fn copy_to_mirror(&self, owners: &[String]) -> Result<()> {
        const OWNERS_AT_ONCE: usize = 100;
        let Some(mirror) = self.mirror()? else { return Ok(()) };
        for owners in owners.chunks(OWNERS_AT_ONCE) {
            mirror.replace(&self.store()?.subgraph(owners).await?).await?;
        }
        Ok(())
    }

    fn may_keep_source(&self) -> bool {
        self.shares_source || self.store.as_ref().is_ok_and(|store| !store.is_shared)
    }
}

fn usable<T>(part: &Result<T>) -> Result<&T> {
    part.as_ref().map_err(|cause| anyhow!("{cause:#}"))
}

pub(crate) fn system_clock() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

/// In RFC 3339, to the second.
pub(crate) fn timestamp(time: i64) -> String {
    const YEAR_9999: i64 = 253_402_300_799_000;
    let since = std::time::Duration::from_millis(time.clamp(0, YEAR_9999) as u64);
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since).to_string()
}
