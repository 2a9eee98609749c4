//! The one graph schema, and its rows in SQL.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use strum::{EnumIter, IntoStaticStr};

use super::sql::{Statement, values};
use super::{Batch, Store};

const SELECT_EDGES: &str = "SELECT owner, kind, origin, target, passage, weight FROM edges";

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Node {
    pub id: String,
    /// Empty for a class, which belongs to nobody.
    pub owner: String,
    pub kind: NodeKind,
    pub name: String,
    /// The name as a query would hold it.
    pub words: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, IntoStaticStr, Deserialize)]
pub(crate) enum NodeKind {
    Program,
    Instruction,
    AccountType,
    Finding,
    Class,
    Document,
}

/// It starts at a node of its owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) struct Edge {
    pub owner: String,
    pub kind: EdgeKind,
    pub origin: String,
    pub target: String,
    /// The chunk or crystal that says so.
    pub passage: Option<String>,
    /// Where a node has too many edges, the heaviest are followed.
    pub weight: i64,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr, Deserialize,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum EdgeKind {
    /// From a program to an instruction.
    Exposes,
    /// From an instruction to an account type.
    Takes,
    /// From a finding to an instruction, or to a program.
    FoundIn,
    /// From a finding to its class.
    InstanceOf,
    /// From a document to a class.
    Discusses,
}

/// All that some documents and programs own.
#[derive(Debug, Default)]
pub(crate) struct Subgraph {
    pub owners: Vec<String>,
    pub nodes: BTreeMap<String, Node>,
    pub edges: BTreeSet<Edge>,
}

#[async_trait]
pub(crate) trait Graph: Send + Sync {
    /// The ids of the nodes whose `words` are among the phrases.
    async fn named(&self, phrases: &[String], limit: usize) -> Result<Vec<String>>;

    /// The heaviest of those that start or end at the nodes.
    async fn edges_at(&self, nodes: &[String], limit: usize) -> Result<Vec<Edge>>;
}

/// A graph server, which holds a copy of the store's graph.
#[async_trait]
pub(crate) trait Mirror: Graph {
    fn name(&self) -> &str;

    async fn migrate(&self) -> Result<()>;

    async fn replace(&self, subgraph: &Subgraph) -> Result<()>;
}

impl Batch {
    pub(crate) fn replace_subgraph(&mut self, Subgraph { owners, nodes, edges }: &Subgraph) {
        self.add_among("DELETE FROM nodes WHERE owner IN (...)", owners);
        self.add_among("DELETE FROM edges WHERE owner IN (...)", owners);
        self.insert(
            "INSERT INTO nodes (id, owner, kind, name, words) VALUES (...)
            ON CONFLICT (id) DO NOTHING",
            nodes
                .values()
                .map(|it| values![&it.id, &it.owner, <&str>::from(it.kind), &it.name, &it.words]),
        );
        self.insert(
            "INSERT INTO edges (owner, kind, origin, target, passage, weight) VALUES (...)",
            edges.iter().map(|it| {
                values![
                    &it.owner,
                    <&str>::from(it.kind),
                    &it.origin,
                    &it.target,
                    &it.passage,
                    it.weight
                ]
            }),
        );
    }
}

impl Store {
    pub(crate) async fn owners(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT owner AS id FROM nodes WHERE owner <> ''";
        self.ids(Statement::new(sql, Vec::new())).await
    }

    /// With every class.
    pub(crate) async fn subgraph(&self, owners: &[String]) -> Result<Subgraph> {
        let sql =
            "SELECT id, owner, kind, name, words FROM nodes WHERE owner = '' OR owner IN (...)";
        let nodes: Vec<Node> = self.rows_among(sql, owners).await?;
        let edges =
            self.rows_among(&format!("{SELECT_EDGES} WHERE owner IN (...)"), owners).await?;
        Ok(Subgraph {
            owners: owners.to_vec(),
            nodes: nodes.into_iter().map(|node| (node.id.clone(), node)).collect(),
            edges: edges.into_iter().collect(),
        })
    }
}

#[async_trait]
impl Graph for Store {
    async fn named(&self, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT id, owner, kind, name, words FROM nodes WHERE words IN (...)
            ORDER BY length(words) DESC, owner, id LIMIT {limit}"
        );
        Ok(self.rows_among(&sql, phrases).await?.into_iter().map(|node: Node| node.id).collect())
    }

    async fn edges_at(&self, nodes: &[String], limit: usize) -> Result<Vec<Edge>> {
        let heaviest = format!("ORDER BY weight DESC, origin, target, passage LIMIT {limit}");
        let sql = format!(
            "SELECT * FROM ({SELECT_EDGES} WHERE origin IN (...) {heaviest}) AS outward
            UNION SELECT * FROM ({SELECT_EDGES} WHERE target IN (...) {heaviest}) AS inward
            {heaviest}"
        );
        self.rows_among(&sql, nodes).await
    }
}
