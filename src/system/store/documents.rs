//! Documents, their chunks and the chunks' embeddings.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::sql::{Statement, values};
use super::{Batch, Embedding, Query, Store};

#[derive(Debug)]
pub(crate) struct Document {
    pub id: String,
    /// What was ingested to get it: a folder, a repository, or the file itself.
    pub collection: String,
    pub kind: Kind,
    pub class: Option<String>,
    pub title: String,
    pub source: String,
    pub licence: Option<String>,
    /// Changes with anything that is stored of it.
    pub digest: String,
}

/// Where a stored document came from.
#[derive(Deserialize)]
pub(crate) struct StoredDocument {
    pub id: String,
    pub collection: String,
    pub source: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Chunk {
    pub id: String,
    /// The document's title, and the headings above the chunk.
    pub heading: String,
    pub text: String,
}

/// A chunk or a crystal, with where it comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Passage {
    pub id: String,
    pub kind: Kind,
    pub class: Option<String>,
    pub title: String,
    pub heading: String,
    pub text: String,
    /// A URL or a path; of a crystal, its project.
    pub source: String,
    pub licence: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Rule,
    /// One that a real project shipped.
    Bug,
    /// Whatever the user ingested.
    Writing,
    /// This and the rest are crystals.
    Audit,
    Lead,
    Finding,
    /// What a model chose to keep.
    Lesson,
    /// A finding that a person confirmed, with its fix.
    Playbook,
}

impl Batch {
    /// In place of the document of that id, and its chunks.
    pub(crate) fn put_document(&mut self, document: &Document, chunks: &[Chunk]) {
        let Document { id, collection, kind, class, title, source, licence, digest } = document;
        self.remove_documents(&[id]);
        self.add(
            "INSERT INTO documents (id, collection, kind, class, title, source, licence, digest)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            values![id, collection, <&str>::from(kind), class, title, source, licence, digest],
        );
        self.insert(
            "INSERT INTO chunks (id, document, heading, text) VALUES (...)",
            chunks.iter().map(|chunk| values![&chunk.id, id, &chunk.heading, &chunk.text]),
        );
    }

    pub(crate) fn remove_documents(&mut self, ids: &[impl AsRef<str>]) {
        self.add_among("DELETE FROM documents WHERE id IN (...)", ids);
    }
}

impl Store {
    /// Of those documents that are stored.
    pub(crate) async fn digests(&self, ids: &[&String]) -> Result<HashMap<String, String>> {
        #[derive(Deserialize)]
        struct Known {
            id: String,
            digest: String,
        }
        let known =
            self.rows_among("SELECT id, digest FROM documents WHERE id IN (...)", ids).await?;
        Ok(known.into_iter().map(|Known { id, digest }| (id, digest)).collect())
    }

    /// The documents that came from a collection, that are this source, or that lie in this folder.
    pub(crate) async fn documents_of(&self, collection: &str) -> Result<Vec<StoredDocument>> {
        let sql = "SELECT id, collection, source FROM documents
            WHERE collection = $1 OR source = $1 OR substr(source, 1, length($2)) = $2";
        let is_folder = std::path::Path::new(collection).is_absolute();
        let folder = is_folder.then(|| format!("{collection}{}", std::path::MAIN_SEPARATOR));
        self.rows(Statement::new(sql, values![collection, &folder])).await
    }

    pub(crate) async fn search(&self, query: &Query, limit: usize) -> Result<Vec<Passage>> {
        self.passages(&self.reading(self.backend.search(query, limit).await)?).await
    }

    /// In the order of `ids`, without those that are gone.
    pub(crate) async fn passages(&self, ids: &[String]) -> Result<Vec<Passage>> {
        let sql = "SELECT chunks.id, kind, class, title, heading, text, source, licence
            FROM chunks JOIN documents ON documents.id = document WHERE chunks.id IN (...)
            UNION ALL SELECT id, kind, class, title, title, text, project, NULL
            FROM crystals WHERE id IN (...)";
        let found: Vec<Passage> = self.rows_among(sql, ids).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|it| (it.id.clone(), it)).collect();
        Ok(ids.iter().filter_map(|id| found.remove(id)).collect())
    }

    /// The next chunks that have no embedding of this model and size.
    pub(crate) async fn unembedded(
        &self,
        (model, size): (&str, usize),
        after: &str,
        limit: usize,
    ) -> Result<Vec<Chunk>> {
        let sql = "SELECT id, heading, text FROM chunks WHERE id > $1
            AND NOT EXISTS
            (SELECT 1 FROM embeddings WHERE chunk = chunks.id AND model = $2 AND size = $3)
            ORDER BY id LIMIT $4";
        self.rows(Statement::new(sql, values![after, model, size, limit])).await
    }

    pub(crate) async fn has_embeddings_like(&self, embedding: &Embedding) -> Result<bool> {
        let sql = "SELECT chunk AS id FROM embeddings WHERE model = $1 AND size = $2 LIMIT 1";
        let found =
            self.ids(Statement::new(sql, values![&embedding.model, embedding.vector.len()]));
        Ok(!found.await?.is_empty())
    }

    pub(crate) async fn put_embeddings(&self, chunks: &[Chunk], all: Vec<Embedding>) -> Result<()> {
        let pairs = chunks.iter().zip(all);
        self.write(Batch(pairs.map(|(chunk, it)| self.backend.embedding(&chunk.id, it)).collect()))
            .await
    }

    pub(crate) async fn reindex(&self) -> Result<()> {
        self.reading(self.backend.reindex().await)
    }
}
