//! What ares keeps between runs, in SQLite or Postgres. Both take the same SQL, except for search.

#[cfg(feature = "service")]
mod audits;
mod crystals;
mod documents;
mod graph;
mod ledger;
#[cfg(feature = "neo4j")]
mod neo4j;
#[cfg(feature = "postgres")]
mod postgres;
mod runs;
mod search;
mod sql;
mod sqlite;
#[cfg(feature = "service")]
mod tokens;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use refinery_core::{Migration, Runner};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use url::Url;

#[cfg(feature = "service")]
pub(crate) use self::audits::{Audit, AuditState, Call, Spent};
pub(crate) use self::crystals::{Crystal, Level};
pub(crate) use self::documents::{Chunk, Document, Kind, Passage, StoredDocument};
pub(crate) use self::graph::{Edge, EdgeKind, Graph, Mirror, Node, NodeKind, Subgraph};
pub(crate) use self::ledger::{Entry, EntryKind};
pub(crate) use self::runs::{Decision, Ruling, Run, RunOutcome, StoredFinding, StoredGuard};
pub(crate) use self::search::{Embedding, Query, by_reciprocal_rank, is_telling, words};
pub(crate) use self::sql::Batch;
use self::sql::{Row, Statement};
#[cfg(feature = "service")]
pub(crate) use self::tokens::Token;

/// The newest migration in `db/`, for SQL and for Neo4j.
pub(crate) const VERSION: i64 = 3;
pub(crate) const GRAPH_VERSION: i64 = 1;
const HISTORY: &str = "ares_migrations";

pub(crate) struct Store {
    backend: Box<dyn Backend>,
    /// Such as ``the store `/data/ares.db` ``. Every error starts with it.
    pub name: String,
    pub is_shared: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Place {
    Sqlite(PathBuf),
    Postgres(Server),
}

#[derive(Debug, Clone)]
pub(crate) struct Server {
    /// Without a login.
    pub url: Url,
    pub user: String,
    pub password: Option<SecretString>,
    pub database: String,
    pub uses_tls: bool,
    /// A file of the authorities that may have signed its certificate.
    pub authority: Option<PathBuf>,
    pub time_limit: Duration,
}

#[async_trait]
trait Backend: Send + Sync {
    async fn query(&self, statement: Statement) -> Result<Vec<Row>>;

    /// All of it or nothing.
    async fn write(&self, batch: Batch) -> Result<()>;

    /// Full-text and vector search over chunks, the best first.
    async fn search(&self, query: &Query, limit: usize) -> Result<Vec<String>>;

    /// A condition on `crystals`: that a row has a word of [`Query::any_word`], given as `$1`.
    fn crystals_matching(&self) -> &'static str;

    fn embedding(&self, chunk: &str, embedding: Embedding) -> Statement;

    /// What search needs after chunks have changed.
    async fn reindex(&self) -> Result<()>;

    /// Reads all of it, to find damage.
    async fn check(&self) -> Result<()>;
}

impl Store {
    /// SQLite is made and migrated as needed. A server is migrated only if `migrates`.
    pub(crate) async fn open(place: &Place, migrates: bool) -> Result<Self> {
        let (name, backend): (_, Result<Box<dyn Backend>>) = match place {
            Place::Sqlite(file) => {
                (format!("the store `{}`", file.display()), sqlite::open(file.clone()).await)
            }
            Place::Postgres(server) => (server.name("Postgres"), postgres(server, migrates).await),
        };
        let backend = backend.with_context(|| format!("{name} cannot be used"))?;
        Ok(Self { backend, name, is_shared: matches!(place, Place::Postgres(_)) })
    }

    pub(crate) async fn write(&self, batch: Batch) -> Result<()> {
        if batch.0.is_empty() {
            return Ok(());
        }
        self.backend.write(batch).await.with_context(|| format!("{} cannot be written", self.name))
    }

    pub(crate) async fn check(&self) -> Result<()> {
        self.reading(self.backend.check().await)
    }

    async fn rows<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>> {
        let rows = self.reading(self.backend.query(statement).await)?;
        self.reading(rows.into_iter().map(|row| Ok(serde_json::from_value(row.into())?)).collect())
    }

    /// The items go where `sql` says `(...)`.
    async fn rows_among<T: DeserializeOwned>(
        &self,
        sql: &str,
        items: &[impl AsRef<str>],
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for statement in Statement::among(sql, items) {
            rows.extend(self.rows(statement).await?);
        }
        Ok(rows)
    }

    /// Of a query whose one column is `id`.
    async fn ids(&self, statement: Statement) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct Id {
            id: String,
        }
        Ok(self.rows(statement).await?.into_iter().map(|Id { id }| id).collect())
    }

    fn reading<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| format!("{} cannot be read", self.name))
    }
}

impl Server {
    fn name(&self, product: &str) -> String {
        format!("the {product} database `{}` at {}", self.database, self.url.authority())
    }

    /// Runs `work` within the time limit, which `variable` sets.
    #[cfg(any(feature = "postgres", feature = "neo4j"))]
    async fn in_time<T>(&self, variable: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let late =
            || format!("no answer came in {} ms; raise {variable}", self.time_limit.as_millis());
        tokio::time::timeout(self.time_limit, work).await.ok().with_context(late)?
    }
}

#[cfg(feature = "postgres")]
use self::postgres::open as postgres;

#[cfg(not(feature = "postgres"))]
async fn postgres(_: &Server, _: bool) -> Result<Box<dyn Backend>> {
    Err(crate::base::build::Feature::Postgres.absence())
}

#[cfg(feature = "neo4j")]
pub(crate) use self::neo4j::open as neo4j;

#[cfg(not(feature = "neo4j"))]
pub(crate) async fn neo4j(server: &Server) -> Result<std::sync::Arc<dyn Mirror>> {
    let name = server.name("Neo4j");
    Err(crate::base::build::Feature::Neo4j.absence().context(name))
}

fn migrations(files: &[(&str, &str)]) -> Result<Runner> {
    let migrations = files.iter().map(|(name, sql)| Migration::unapplied(name, sql));
    let mut runner = Runner::new(&migrations.collect::<Result<Vec<_>, _>>()?).set_grouped(true);
    runner.set_migration_table_name(HISTORY);
    Ok(runner)
}

fn refuse_newer(version: i64, known: i64) -> Result<()> {
    ensure!(
        version <= known,
        "a newer ares wrote it (format {version}; this one knows {known}), so upgrade ares"
    );
    Ok(())
}
