//! A copy of the graph on a Bolt server. Labels and types come from our enums.
//! All else is a parameter.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use neo4rs::{BoltType, ConfigBuilder, Query, query};
use regex::Regex;
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use strum::IntoEnumIterator;

use super::{
    Edge, EdgeKind, GRAPH_VERSION, Graph, Mirror, NodeKind, Server, Subgraph, refuse_newer,
};

const SCHEMA: &str = include_str!("../../../db/neo4j/V1__start.cypher");

/// Writers change this one node first, so that they take turns.
const TURN: &str = "MATCH (format:AresFormat) SET format.writes = coalesce(format.writes, 0) + 1";

/// What a server tells the later of two writers. ArcadeDB uses all three.
const CONFLICTS: [&str; 3] = ["Neo.TransientError", "ConstraintValidationFailed", "SemanticError"];
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(500))
    .with_max_times(12)
    .with_jitter();

struct Neo4j {
    server: Server,
    name: String,
    graph: neo4rs::Graph,
    is_migrated: AtomicBool,
}

pub(crate) async fn open(server: &Server) -> Result<Arc<dyn Mirror>> {
    // The driver asks for the process's provider. It fails only if one is there already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let name = server.name("Neo4j");
    let unusable = || format!("{name} cannot be used");
    let password = server.password.as_ref().map_or("", |password| password.expose_secret());
    let mut config =
        ConfigBuilder::new().uri(server.url.as_str()).user(&server.user).password(password);
    if let Some(file) = &server.authority {
        config = config.with_client_certificate(file);
    }
    let config = config.db(server.database.as_str()).build().with_context(unusable)?;
    // It reads the certificates, and does not connect yet.
    let graph = neo4rs::Graph::connect(config)
        .await
        .map_err(|error| anyhow!("{}: {error}; check NEO4J_CA", unusable()))?;
    let neo4j =
        Neo4j { server: server.clone(), name: name.clone(), graph, is_migrated: false.into() };
    let stamps = query("MATCH (format:AresFormat) RETURN format.version AS version");
    let versions: Vec<i64> = neo4j.transact(&[stamps]).await?;
    versions
        .iter()
        .copied()
        .try_for_each(|it| refuse_newer(it, GRAPH_VERSION))
        .with_context(unusable)?;
    neo4j.is_migrated.store(versions.contains(&GRAPH_VERSION), Ordering::Relaxed);
    Ok(Arc::new(neo4j))
}

impl Neo4j {
    /// In a transaction, since the driver retries all else for a minute.
    async fn attempt<T: DeserializeOwned>(&self, queries: &[Query]) -> neo4rs::Result<Vec<T>> {
        let (mut transaction, mut all) = (self.graph.start_txn().await?, Vec::new());
        for query in queries {
            let mut rows = transaction.execute(query.clone()).await?;
            while let Some(row) = rows.next(transaction.handle()).await? {
                all.push(row.to().map_err(neo4rs::Error::DeserializationError)?);
            }
        }
        transaction.commit().await?;
        Ok(all)
    }

    async fn transact<T: DeserializeOwned>(&self, queries: &[Query]) -> Result<Vec<T>> {
        let work = async {
            let attempts = (|| self.attempt::<T>(queries)).retry(BACKOFF).when(is_conflict);
            attempts.await.map_err(|error| anyhow!(cause(&error)))
        };
        let outcome = self.server.in_time("NEO4J_TIMEOUT_MS", work).await;
        outcome.with_context(|| format!("{} cannot be used", self.name))
    }

    /// Before a migration it lacks the store's graph, so its answers would mislead.
    async fn run<T: DeserializeOwned>(&self, queries: &[Query]) -> Result<Vec<T>> {
        ensure!(
            self.is_migrated.load(Ordering::Relaxed),
            "{} cannot be used: it is not prepared for this ares; run `ares db migrate`",
            self.name
        );
        self.transact(queries).await
    }
}

fn is_conflict(error: &neo4rs::Error) -> bool {
    let text = error.to_string();
    CONFLICTS.iter().any(|code| text.contains(code))
}

/// The driver gives most of a server's refusals only as a dump of the reply.
fn cause(error: &neo4rs::Error) -> String {
    let text = error.to_string();
    if matches!(error, neo4rs::Error::AuthenticationError(_)) {
        return format!("{text}; check NEO4J_USER and NEO4J_PASSWORD");
    }
    let message = Regex::new(r#""message" \}: String\(BoltString \{ value: "(.*?)" \}"#);
    let found = message.expect("it is valid").captures(&text).map(|found| found[1].to_owned());
    found.unwrap_or(text)
}

#[async_trait]
impl Graph for Neo4j {
    async fn named(&self, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        let text = format!(
            "UNWIND $phrases AS phrase MATCH (node:Ares {{words: phrase}})
            WITH node ORDER BY size(node.words) DESC, node.owner, node.id LIMIT {limit}
            RETURN node.id AS id"
        );
        self.run(&[query(&text).param("phrases", phrases.to_vec())]).await
    }

    async fn edges_at(&self, nodes: &[String], limit: usize) -> Result<Vec<Edge>> {
        let text = format!(
            "UNWIND $ids AS id MATCH (:Ares {{id: id}})-[edge]-(:Ares)
            WHERE edge.owner IS NOT NULL
            RETURN DISTINCT edge.owner AS owner, type(edge) AS kind, startNode(edge).id AS origin,
            endNode(edge).id AS target, edge.passage AS passage, edge.weight AS weight
            ORDER BY weight DESC, origin, target, passage LIMIT {limit}"
        );
        self.run(&[query(&text).param("ids", nodes.to_vec())]).await
    }
}

#[async_trait]
impl Mirror for Neo4j {
    fn name(&self) -> &str {
        &self.name
    }

    async fn migrate(&self) -> Result<()> {
        // A change of schema cannot share a transaction.
        for statement in SCHEMA.split(';').filter(|text| !text.trim().is_empty()) {
            self.transact::<()>(&[query(statement)]).await?;
        }
        let stamp = query("MERGE (format:AresFormat) SET format.version = $version");
        self.transact::<()>(&[stamp.param("version", GRAPH_VERSION)]).await?;
        self.is_migrated.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn replace(&self, Subgraph { owners, nodes, edges }: &Subgraph) -> Result<()> {
        let removal = "UNWIND $owners AS owner MATCH (node:Ares {owner: owner}) DETACH DELETE node";
        let mut queries = vec![query(TURN), query(removal).param("owners", owners.clone())];
        let mut add = |text: String, rows: Vec<BoltType>| {
            queries.extend((!rows.is_empty()).then(|| query(&text).param("rows", rows)));
        };
        for kind in NodeKind::iter() {
            let rows = nodes.values().filter(|node| node.kind == kind).map(|node| {
                let fields = [
                    ("id", &node.id),
                    ("owner", &node.owner),
                    ("name", &node.name),
                    ("words", &node.words),
                ];
                HashMap::from(fields.map(|(name, text)| (name, text.as_str()))).into()
            });
            let text = format!(
                "UNWIND $rows AS row MERGE (node:Ares:{} {{id: row.id}})
                SET node.owner = row.owner, node.name = row.name, node.words = row.words",
                <&str>::from(kind)
            );
            add(text, rows.collect());
        }
        for kind in EdgeKind::iter() {
            let rows = edges.iter().filter(|edge| edge.kind == kind).map(|edge| {
                let fields: [(_, BoltType); 5] = [
                    ("owner", edge.owner.as_str().into()),
                    ("origin", edge.origin.as_str().into()),
                    ("target", edge.target.as_str().into()),
                    ("passage", edge.passage.clone().into()),
                    ("weight", edge.weight.into()),
                ];
                HashMap::from(fields).into()
            });
            let text = format!(
                "UNWIND $rows AS row
                MATCH (origin:Ares {{id: row.origin}}) MATCH (target:Ares {{id: row.target}})
                CREATE (origin)-[:{}
                {{owner: row.owner, passage: row.passage, weight: row.weight}}]->(target)",
                <&str>::from(kind)
            );
            add(text, rows.collect());
        }
        self.run::<()>(&queries).await.map(drop)
    }
}
