//! The store that needs no set-up: one file.
//!
//! It keeps SQLite's rollback journal. With a write-ahead log, a read-only home could not be read.

mod search;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior, params_from_iter};
use tempfile::NamedTempFile;
use tokio::sync::Mutex;

use super::sql::{Row, Statement, Value, values};
use super::{Backend, Batch, Embedding, HISTORY, Query, VERSION, migrations, refuse_newer};

const MIGRATIONS: [(&str, &str); 3] = [
    ("V1__start", include_str!("../../../../db/sqlite/V1__start.sql")),
    ("V2__service", include_str!("../../../../db/sqlite/V2__service.sql")),
    ("V3__sharing", include_str!("../../../../db/sqlite/V3__sharing.sql")),
];

/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(30);
const IF_DAMAGED: &str = "ares leaves it as it is: restore it, or move it away to start afresh";

struct Sqlite(Arc<Mutex<Connection>>);

pub(super) async fn open(file: PathBuf) -> Result<Box<dyn Backend>> {
    let connection =
        tokio::task::spawn_blocking(move || prepared(&file).map_err(advised)).await??;
    Ok(Box::new(Sqlite(Arc::new(connection.into()))))
}

fn prepared(file: &Path) -> Result<Connection> {
    if !file.exists() {
        let _lock = lock(file)?;
        if !file.exists() {
            create(file)?;
        }
    }
    let mut connection = connect(file)?;
    ensure!(connection.table_exists(None, HISTORY)?, "it is no store of ares; {IF_DAMAGED}");
    let newest = format!("SELECT max(version) FROM {HISTORY}");
    let version = connection.query_row(&newest, [], |row| row.get(0))?;
    refuse_newer(version, VERSION)?;
    if version < VERSION {
        let _lock = lock(file)?;
        migrations(&MIGRATIONS)?.run(&mut connection)?;
    }
    Ok(connection)
}

/// The file appears whole, so that one without tables is always a damaged one.
fn create(file: &Path) -> Result<()> {
    let draft = NamedTempFile::new_in(folder_of(file))?;
    let mut connection = connect(draft.path())?;
    connection.pragma_update(None, "journal_mode", "memory")?;
    migrations(&MIGRATIONS)?.run(&mut connection)?;
    drop(connection);
    draft.persist_noclobber(file)?;
    Ok(())
}

fn lock(file: &Path) -> Result<File> {
    fs::create_dir_all(folder_of(file))?;
    let lock = File::create(file.with_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn connect(file: &Path) -> Result<Connection> {
    // SQLite opens a file that it cannot write for reading.
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA cache_size = -65536")?;
    Ok(connection)
}

/// One message in place of the chain, whose links repeat each other.
fn advised(error: anyhow::Error) -> anyhow::Error {
    let advice = match error.downcast_ref::<rusqlite::Error>().map(|it| it.sqlite_error_code()) {
        Some(Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) => IF_DAMAGED,
        Some(Some(ErrorCode::DatabaseBusy)) => "another process holds it, so try again",
        None if !error.is::<std::io::Error>() => return error,
        _ => "check the folder's permissions and free space, or set ARES_HOME",
    };
    anyhow!("{error}; {advice}")
}

impl Sqlite {
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // A query that waits holds no thread.
        let mut connection = self.0.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut connection)).await?.map_err(advised)
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn query(&self, Statement { sql, values }: Statement) -> Result<Vec<Row>> {
        self.with(move |connection| {
            let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
            let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
            let rows = statement.query_map(params_from_iter(values), |row| {
                let cell =
                    |(at, name): (usize, &String)| Ok((name.clone(), json(row.get_ref(at)?)));
                names.iter().enumerate().map(cell).collect()
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn write(&self, batch: Batch) -> Result<()> {
        self.with(move |connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for Statement { sql, values } in batch.0 {
                transaction
                    .prepare_cached(&sql.replace('$', "?"))?
                    .execute(params_from_iter(values))?;
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn search(&self, query: &Query, limit: usize) -> Result<Vec<String>> {
        let query = query.clone();
        self.with(move |connection| search::hybrid(&*connection.transaction()?, &query, limit))
            .await
    }

    fn crystals_matching(&self) -> &'static str {
        "number IN (SELECT rowid FROM crystals_text WHERE crystals_text MATCH $1)"
    }

    fn embedding(&self, chunk: &str, Embedding { model, vector }: Embedding) -> Statement {
        let (signs, size) = (Value::Bytes(search::signs(&vector)), vector.len());
        let bytes = vector.iter().flat_map(|it| it.to_le_bytes()).collect();
        Statement::new(
            "REPLACE INTO embeddings (chunk, model, size, signs, vector)
            SELECT id, $2, $3, $4, $5 FROM chunks WHERE id = $1",
            values![chunk, &model, size, signs, Value::Bytes(bytes)],
        )
    }

    /// FTS5 keeps its own counts.
    async fn reindex(&self) -> Result<()> {
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        self.with(|connection| {
            let found: String =
                connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            ensure!(found == "ok", "it is damaged ({found}); {IF_DAMAGED}");
            Ok(())
        })
        .await
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(number) => number.to_sql(),
            Self::Real(number) => number.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
            #[cfg(feature = "postgres")]
            Self::Vector(_) => unreachable!("only Postgres's own statements hold one"),
        }
    }
}

fn json(value: ValueRef) -> serde_json::Value {
    match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Null | ValueRef::Blob(_) => serde_json::Value::Null,
    }
}
