//! The store that a team shares. No statement is prepared by name, so a pooler may stand between.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::ExposeSecret;
use tokio::sync::RwLock;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Kind, ToSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::sql::{Row, Statement, Value, values};
use super::{Backend, Batch, Embedding, HISTORY, Query, Server, VERSION, migrations, refuse_newer};

const MIGRATIONS: [(&str, &str); 3] = [
    ("V1__start", include_str!("../../../db/postgres/V1__start.sql")),
    ("V2__service", include_str!("../../../db/postgres/V2__service.sql")),
    ("V3__sharing", include_str!("../../../db/postgres/V3__sharing.sql")),
];
const GRANTS: &str = include_str!("../../../db/postgres/grants.sql");
const TIME_LIMIT: &str = "POSTGRES_TIMEOUT_MS";
const DEFAULT_PORT: u16 = 5432;

/// Writers take turns under this number, so that none can deadlock with another.
const LOCK: i64 = 0x6172_6573;

struct Postgres {
    server: Server,
    /// Replaced if it closes, as an idle one may during a long audit.
    client: RwLock<Client>,
}

pub(super) async fn open(server: &Server, migrates: bool) -> Result<Box<dyn Backend>> {
    let mut client = connect(server).await?;
    let version = server.in_time(TIME_LIMIT, version(&client)).await?;
    refuse_newer(version, VERSION)?;
    if version < VERSION {
        ensure!(migrates, "it is not prepared for this ares; run `ares db migrate`");
        client.batch_execute(&format!("SELECT pg_advisory_lock({LOCK})")).await?;
        let applied = migrations(&MIGRATIONS)?.run_async(&mut client).await;
        applied.context(
            "the migration failed; it needs pgvector 0.7 or later, and a database or schema of \
             its own",
        )?;
        client.batch_execute("SELECT pg_advisory_unlock_all()").await?;
    }
    if migrates {
        let locked = format!("SELECT pg_advisory_xact_lock({LOCK}); {GRANTS}");
        client.batch_execute(&locked).await.context("Supabase's service role cannot be let in")?;
    }
    Ok(Box::new(Postgres { server: server.clone(), client: client.into() }))
}

async fn connect(server: &Server) -> Result<Client> {
    let mut config = Config::new();
    let host = server.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    config.host(&*percent_encoding::percent_decode_str(host).decode_utf8_lossy());
    config.port(server.url.port().unwrap_or(DEFAULT_PORT));
    config.user(&server.user).dbname(&server.database).application_name("ares");
    config.ssl_mode(if server.uses_tls { SslMode::Require } else { SslMode::Disable });
    if let Some(password) = &server.password {
        config.password(password.expose_secret());
    }
    let tls = MakeRustlsConnect::new(tls(server)?);
    let connecting = async {
        config.connect(tls).await.map_err(|error| {
            let cause = format!("{:#}", anyhow::Error::from(error));
            let advice = match cause.contains("TLS") {
                true => {
                    "name its certificate's authority in POSTGRES_SSL_CA, or set POSTGRES_SSL=false"
                }
                false => "check ARES_DATABASE_URL or the POSTGRES_ settings",
            };
            anyhow!("{cause}; {advice}")
        })
    };
    let (client, connection) = server.in_time(TIME_LIMIT, connecting).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The certificate and its name are always checked.
fn tls(server: &Server) -> Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    let builder = match server.authority.as_ref().filter(|_| server.uses_tls) {
        Some(file) => {
            let unusable = || format!("`{}` holds no certificate in PEM form", file.display());
            roots.add_parsable_certificates(
                CertificateDer::pem_file_iter(file).with_context(unusable)?.flatten(),
            );
            ensure!(!roots.is_empty(), unusable());
            builder.with_root_certificates(roots)
        }
        None if server.uses_tls => builder.with_platform_verifier()?,
        None => builder.with_root_certificates(roots),
    };
    Ok(builder.with_no_client_auth())
}

async fn version(client: &Client) -> Result<i64> {
    let exists = format!("SELECT to_regclass('{HISTORY}') IS NOT NULL");
    if !client.query_typed_one(&exists, &[]).await?.try_get(0)? {
        return Ok(0);
    }
    let newest = format!("SELECT coalesce(max(version), 0)::BIGINT FROM {HISTORY}");
    Ok(client.query_typed_one(&newest, &[]).await?.try_get(0)?)
}

impl Postgres {
    async fn revive(&self) -> Result<()> {
        if self.client.read().await.is_closed() {
            *self.client.write().await = connect(&self.server).await?;
        }
        Ok(())
    }

    async fn transact(&self, batch: Batch) -> Result<()> {
        let mut client = self.client.write().await;
        let transaction = client.transaction().await?;
        transaction.batch_execute(&format!("SELECT pg_advisory_xact_lock({LOCK})")).await?;
        for Statement { sql, values } in &batch.0 {
            transaction.query_typed(sql, &typed(values)).await?;
        }
        Ok(transaction.commit().await?)
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn query(&self, Statement { sql, values }: Statement) -> Result<Vec<Row>> {
        self.revive().await?;
        let asking =
            async { Ok(self.client.read().await.query_typed(&sql, &typed(&values)).await?) };
        self.server.in_time(TIME_LIMIT, asking).await?.iter().map(json).collect()
    }

    async fn write(&self, batch: Batch) -> Result<()> {
        self.revive().await?;
        self.server.in_time(TIME_LIMIT, self.transact(batch)).await
    }

    async fn search(&self, query: &Query, limit: usize) -> Result<Vec<String>> {
        let embedding = query.embedding.as_ref();
        let (model, vector) =
            (embedding.map(|it| &*it.model), embedding.map(|it| it.vector.clone().into()));
        let rows = self.query(Statement::new(
            "SELECT chunk_id FROM hybrid_search($1, $2::vector, $3::INTEGER,
            rrf_k => $4::INTEGER, embedding_model => $5)",
            values![
                &query.any_word(),
                Value::Vector(vector),
                limit,
                i64::from(Query::DAMPING),
                model
            ],
        ));
        Ok(rows
            .await?
            .iter()
            .filter_map(|row| Some(row["chunk_id"].as_str()?.to_owned()))
            .collect())
    }

    fn crystals_matching(&self) -> &'static str {
        "words @@ websearch_to_tsquery('english', $1)"
    }

    fn embedding(&self, chunk: &str, Embedding { model, vector }: Embedding) -> Statement {
        Statement::new(
            "INSERT INTO embeddings (chunk, model, size, vector)
            SELECT id, $2, $3, $4::vector FROM chunks WHERE id = $1
            ON CONFLICT (chunk) DO UPDATE
            SET model = excluded.model, size = excluded.size, vector = excluded.vector",
            values![chunk, &model, vector.len(), Value::Vector(Some(vector.into()))],
        )
    }

    /// It reads every chunk, so it has no time limit.
    async fn reindex(&self) -> Result<()> {
        self.revive().await?;
        self.transact(Batch(vec![Statement::new("SELECT count_terms()", Vec::new())])).await?;
        Ok(self
            .client
            .read()
            .await
            .batch_execute("VACUUM (ANALYZE) chunks, embeddings, terms, edges")
            .await?)
    }

    /// The server guards its own files.
    async fn check(&self) -> Result<()> {
        self.search(&Query::new("signer"), 1).await.map(drop)
    }
}

fn typed(values: &[Value]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    fn pair(value: &Value) -> (&(dyn ToSql + Sync), Type) {
        match value {
            Value::Text(text) => (text, Type::TEXT),
            Value::Integer(number) => (number, Type::INT8),
            Value::Real(number) => (number, Type::FLOAT8),
            Value::Bytes(bytes) => (bytes, Type::BYTEA),
            Value::Vector(vector) => (vector, vector_type()),
        }
    }
    values.iter().map(pair).collect()
}

/// An extension's type has no fixed number. With 0, the server takes it from the statement.
fn vector_type() -> Type {
    Type::new("vector".to_owned(), 0, Kind::Simple, String::new())
}

fn json(row: &tokio_postgres::Row) -> Result<Row> {
    let cells = row.columns().iter().enumerate().map(|(at, column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(at)?.into(),
            Type::FLOAT8 => row.try_get::<_, Option<f64>>(at)?.into(),
            _ => row.try_get::<_, Option<String>>(at)?.into(),
        };
        Ok((column.name().to_owned(), value))
    });
    cells.collect()
}
