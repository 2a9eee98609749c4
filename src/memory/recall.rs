//! Asks every retriever at once, and merges their answers by reciprocal rank.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Memory, usable};
use crate::base::status::Outcome;
use crate::base::text::counted;
use crate::system::store::{Passage, Query, Store, by_reciprocal_rank};

/// Lower than the usual 50, so that a source's first answer beats one that two rank low.
const DAMPING: f64 = 5.0;
const MIN_CANDIDATES: usize = 20;

/// What each better passage of the same document leaves of a score, so that none fills the list.
const ON_REPEAT: f64 = 0.6;

#[async_trait]
pub(super) trait Retriever: Send + Sync {
    fn name(&self) -> &'static str;

    /// Of its ranks, against those of the others.
    fn weight(&self) -> f64 {
        1.0
    }

    /// The best first.
    async fn retrieve(&self, query: &Query, limit: usize) -> Result<Vec<Passage>>;
}

/// Full-text and vector search in the store.
pub(super) struct Hybrid(pub Arc<Store>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SourceStatus {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Hit {
    #[serde(flatten)]
    pub passage: Passage,
    /// It orders the hits of one query, and means nothing else.
    pub score: f64,
    pub found_by: Vec<&'static str>,
}

pub(crate) struct Recalled {
    /// For each query.
    pub hits: Vec<Vec<Hit>>,
    pub sources: Vec<SourceStatus>,
}

#[async_trait]
impl Retriever for Hybrid {
    fn name(&self) -> &'static str {
        "hybrid"
    }

    async fn retrieve(&self, query: &Query, limit: usize) -> Result<Vec<Passage>> {
        self.0.search(query, limit).await
    }
}

impl Memory {
    /// A source that fails is not asked again, and costs only its own answers.
    pub(crate) async fn recall(&self, mut queries: Vec<Query>, limit: usize) -> Recalled {
        let embedded = self.embed_queries(&mut queries).await;
        let answers = join_all(self.retrievers.iter().map(async |retriever| {
            let mut lists = Vec::new();
            for query in &queries {
                let is_empty = query.words.is_empty() && query.embedding.is_none();
                let limit = limit.max(MIN_CANDIDATES);
                lists.push(if is_empty {
                    Vec::new()
                } else {
                    retriever.retrieve(query, limit).await?
                });
            }
            anyhow::Ok(lists)
        }))
        .await;
        let named = || self.retrievers.iter().zip(&answers);
        let hits = (0..queries.len()).map(|at| {
            let lists = named()
                .filter_map(|(retriever, lists)| Some((&**retriever, &lists.as_ref().ok()?[at])));
            // A caller that chooses among the answers gets each source's own best.
            merged(
                &lists.collect::<Vec<_>>(),
                if queries[at].wants_audits { limit } else { usize::MAX },
            )
        });
        let sources = named().map(|(retriever, lists)| {
            let count =
                usable(lists).map(|lists| counted(lists.iter().map(Vec::len).sum(), "passage"));
            SourceStatus::of(retriever.name(), count)
        });
        let sources = self.absent.iter().cloned().chain(sources).chain(embedded).collect();
        Recalled { hits: hits.collect(), sources }
    }

    async fn embed_queries(&self, queries: &mut [Query]) -> Option<SourceStatus> {
        let embedder = self.embedder.as_ref().filter(|_| !queries.is_empty())?;
        let outcome = async {
            let texts: Vec<_> = queries.iter().map(|query| query.text.clone()).collect();
            let embeddings = usable(embedder)?.embed(&texts).await?;
            let first = embeddings[0].clone();
            for (query, embedding) in queries.iter_mut().zip(embeddings) {
                query.embedding = Some(embedding);
            }
            let shape = format!("{}, in {} dimensions", first.model, first.vector.len());
            // Supabase has vectors of its own.
            let is_only_user =
                self.retrievers.iter().all(|retriever| retriever.name() != "supabase");
            if let Ok(store) = &self.store
                && is_only_user
            {
                let advice = "`ares db migrate` makes them";
                ensure!(
                    store.has_embeddings_like(&first).await?,
                    "no chunk has an embedding of {shape}; {advice}"
                );
            }
            Ok(shape)
        };
        Some(SourceStatus::of("embeddings", outcome.await))
    }
}

fn merged(lists: &[(&dyn Retriever, &Vec<Passage>)], limit: usize) -> Vec<Hit> {
    let mut found: HashMap<&str, (&Passage, Vec<_>)> = HashMap::new();
    for (retriever, passages) in lists {
        for passage in *passages {
            found.entry(&passage.id).or_insert((passage, Vec::new())).1.push(retriever.name());
        }
    }
    let ranks = lists
        .iter()
        .map(|(it, list)| (it.weight(), list.iter().map(|it| it.id.as_str()).collect()));
    let mut shares = HashMap::new();
    let hits = by_reciprocal_rank(DAMPING, ranks).into_iter().map(|(id, score)| {
        let (passage, found_by) = &found[id];
        // The known bugs of a class are alike, and so count as one document.
        let document = (passage.kind, passage.class.as_ref().unwrap_or(&passage.source));
        let share = shares.entry(document).and_modify(|share| *share *= ON_REPEAT).or_insert(1.0);
        Hit { passage: (*passage).clone(), score: score * *share, found_by: found_by.clone() }
    });
    let mut hits: Vec<_> = hits.collect();
    hits.sort_by(|one, other| other.score.total_cmp(&one.score));
    hits.truncate(limit);
    hits
}

impl SourceStatus {
    pub(crate) fn of(name: &str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self { name: name.to_owned(), outcome: Outcome::Ok, detail },
            Err(error) => Self::failed(name, &error),
        }
    }

    pub(crate) fn failed(name: &str, cause: &anyhow::Error) -> Self {
        Self { name: name.to_owned(), outcome: Outcome::Failed, detail: format!("{cause:#}") }
    }

    pub(super) fn unreached(name: &str) -> Self {
        let detail = "this run uses no network".to_owned();
        Self { name: name.to_owned(), outcome: Outcome::Skipped, detail }
    }

    pub(crate) fn failure_of<'s>(sources: &'s [Self], name: &str) -> Option<&'s str> {
        sources
            .iter()
            .find(|it| it.name == name && it.outcome == Outcome::Failed)
            .map(|it| &*it.detail)
    }

    /// One for each cause.
    pub(crate) fn warnings(sources: &[Self]) -> Vec<String> {
        let mut causes = indexmap::IndexMap::new();
        for Self { name, detail, .. } in sources.iter().filter(|it| it.outcome == Outcome::Failed) {
            causes.entry(detail).or_insert(name);
        }
        causes
            .into_iter()
            .map(|(cause, name)| format!("Memory is incomplete: `{name}` failed ({cause})."))
            .collect()
    }
}
