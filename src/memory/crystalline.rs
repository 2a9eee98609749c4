//! Crystalline memory: what audits left behind, in five levels, with an activation that fades.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::Clock;
use super::chunks::chunk_id;
use super::likeness::Stems;
use super::recall::Retriever;
use crate::system::store::{Batch, Crystal, Kind, Level, Passage, Query, Store};

const HALF_LIFE_MS: f64 = 3_600_000.0;

/// A new crystal's activation, and what a recall adds.
const BOOST: f64 = 0.6;
const FADED: f64 = 0.02;
const ACCESSES_TO_PROMOTE: i64 = 3;
const SAME_THING: f64 = 0.9;

/// The share of a query's words that a crystal must hold. Activation only orders those that do.
const MIN_SHARE: f64 = 0.6;
const WEIGHT_OF_ACTIVATION: f64 = 0.4;
const MAX_CANDIDATES: usize = 200;

pub(super) struct Crystalline {
    pub store: Arc<Store>,
    pub clock: Clock,
}

impl Crystal {
    /// `source` identifies it, as it does a document.
    pub(super) fn new(
        source: &str,
        kind: Kind,
        project: &str,
        title: String,
        text: String,
        now: i64,
    ) -> Self {
        let level = match kind {
            Kind::Audit => Level::Sensory,
            Kind::Lead => Level::Working,
            Kind::Playbook => Level::Procedural,
            _ => Level::Episodic,
        };
        let (id, project) = (chunk_id(source, 0), project.to_owned());
        Self {
            id,
            level,
            kind,
            class: None,
            project,
            title,
            text,
            activation: BOOST,
            activated_at: now,
            accesses: 0,
        }
    }

    /// Only a recall stores a new value, with its time, so that decay never compounds.
    fn activation_at(&self, now: i64) -> f64 {
        self.activation * 0.5f64.powf((now - self.activated_at).max(0) as f64 / HALF_LIFE_MS)
    }

    fn stems(&self) -> Stems {
        Stems::of(&format!("{} {}", self.title, self.text))
    }
}

#[async_trait]
impl Retriever for Crystalline {
    fn name(&self) -> &'static str {
        "crystalline"
    }

    fn weight(&self) -> f64 {
        0.9
    }

    async fn retrieve(&self, query: &Query, limit: usize) -> Result<Vec<Passage>> {
        if query.words.is_empty() {
            return Ok(Vec::new());
        }
        let (asked, now) = (Stems::of(&query.text), (self.clock)());
        let candidates = self.store.crystals_matching(query, MAX_CANDIDATES).await?;
        let scored = candidates.into_iter().filter_map(|crystal| {
            let share = asked.share_in(&crystal.stems());
            let score = (1.0 - WEIGHT_OF_ACTIVATION) * share
                + WEIGHT_OF_ACTIVATION * crystal.activation_at(now);
            (share >= MIN_SHARE).then_some((score, crystal.id))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        self.store.passages(&Vec::from_iter(scored.into_iter().take(limit).map(|it| it.1))).await
    }
}

/// Raises the activation of the crystals among `recalled`, and counts an access of each.
pub(super) async fn reinforce(
    store: &Store,
    recalled: &[&String],
    now: i64,
    batch: &mut Batch,
) -> Result<()> {
    for crystal in store.crystals(recalled).await? {
        batch.activate(&crystal.id, (crystal.activation_at(now) + BOOST).min(1.0), now, 1);
    }
    Ok(())
}

/// Drops what has faded from the two lowest levels, and promotes often recalled episodic crystals.
/// One that says what a semantic crystal says already is merged into that.
pub(super) async fn consolidate(store: &Store, now: i64) -> Result<()> {
    let (mut batch, mut gone) = (Batch::default(), Vec::new());
    for level in [Level::Sensory, Level::Working] {
        let crystals = store.crystals_at(level, 0).await?.into_iter();
        gone.extend(crystals.filter(|it| it.activation_at(now) < FADED).map(|it| it.id));
    }
    let proven = store.crystals_at(Level::Episodic, ACCESSES_TO_PROMOTE).await?;
    if !proven.is_empty() {
        let general = store.crystals_at(Level::Semantic, 0).await?.into_iter();
        let mut general: Vec<_> = general.map(|crystal| (crystal.stems(), crystal)).collect();
        for crystal in proven {
            let stems = crystal.stems();
            let is_same = |(other, it): &&(Stems, Crystal)| {
                it.kind == crystal.kind && stems.cosine(other) >= SAME_THING
            };
            if let Some((_, twin)) = general.iter().find(is_same) {
                let activation = twin.activation_at(now).max(crystal.activation_at(now));
                batch.activate(&twin.id, activation, now, crystal.accesses);
                gone.push(crystal.id);
            } else {
                batch.move_crystal(&crystal.id, Level::Semantic);
                general.push((stems, crystal));
            }
        }
    }
    batch.remove_crystals(&gone);
    store.write(batch).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::store::Place;

    const HOUR: i64 = HALF_LIFE_MS as i64;

    struct Fixture(Arc<Store>, tempfile::TempDir);

    impl Fixture {
        async fn with(crystals: &[(&str, Kind, &str)]) -> Self {
            let home = tempfile::tempdir().unwrap();
            let store = Store::open(&Place::Sqlite(home.path().join("db")), true).await.unwrap();
            let crystal = |(name, kind, text): &(&str, Kind, &str)| {
                Crystal::new(name, *kind, "project", String::new(), (*text).to_owned(), 0)
            };
            let mut batch = Batch::default();
            batch.put_crystals(&crystals.iter().map(crystal).collect::<Vec<_>>());
            store.write(batch).await.unwrap();
            Self(store.into(), home)
        }

        /// Through a connection of its own, which shows that it is durable.
        async fn get(&self, name: &str) -> Option<Crystal> {
            let store = Store::open(&Place::Sqlite(self.1.path().join("db")), false).await.unwrap();
            store.crystals(&[chunk_id(name, 0)]).await.unwrap().pop()
        }

        async fn recall(&self, name: &str, now: i64) {
            let mut batch = Batch::default();
            reinforce(&self.0, &[&chunk_id(name, 0)], now, &mut batch).await.unwrap();
            self.0.write(batch).await.unwrap();
        }
    }

    #[tokio::test]
    async fn only_the_two_lowest_levels_fade_away_and_consolidating_does_not_hasten_it() {
        let kinds = [Kind::Audit, Kind::Lead, Kind::Finding, Kind::Playbook];
        let fixture = Fixture::with(&kinds.map(|kind| (kind.into(), kind, "text"))).await;
        let left = async || {
            futures::future::join_all(
                kinds.map(async |kind| fixture.get(kind.into()).await.is_some()),
            )
            .await
        };
        for minute in (0..=290).step_by(10) {
            consolidate(&fixture.0, minute * HOUR / 60).await.unwrap();
        }
        assert_eq!(left().await, [true; 4]);
        consolidate(&fixture.0, 5 * HOUR).await.unwrap();
        assert_eq!(left().await, [false, false, true, true]);
    }

    #[tokio::test]
    async fn a_recall_adds_to_the_decayed_activation_up_to_one() {
        let fixture = Fixture::with(&[("a", Kind::Lead, "text")]).await;
        fixture.recall("a", 2 * HOUR).await;
        assert!((fixture.get("a").await.unwrap().activation_at(3 * HOUR) - 0.375).abs() < 1e-9);
        fixture.recall("a", 2 * HOUR).await;
        let crystal = fixture.get("a").await.unwrap();
        assert_eq!((crystal.activation, crystal.accesses), (1.0, 2));
    }

    #[tokio::test]
    async fn the_third_recall_promotes_and_a_repetition_is_merged() {
        let texts = [
            ("a", "Vaults need an owner."),
            ("b", "A vault needs its owner"),
            ("c", "Prices go stale"),
        ];
        let fixture = Fixture::with(&texts.map(|(name, text)| (name, Kind::Lesson, text))).await;
        for name in ["a", "b", "c"] {
            for _ in 0..3 {
                assert_eq!(fixture.get(name).await.unwrap().level, Level::Episodic);
                fixture.recall(name, 0).await;
                consolidate(&fixture.0, 0).await.unwrap();
            }
        }
        let state = async |name| fixture.get(name).await.map(|it| (it.level, it.accesses));
        let semantic = |accesses| Some((Level::Semantic, accesses));
        assert_eq!(
            [state("a").await, state("b").await, state("c").await],
            [semantic(6), None, semantic(3)]
        );
    }

    #[tokio::test]
    async fn activation_orders_what_fits_and_brings_up_nothing_else() {
        let texts = [("a", "stale price one"), ("b", "stale price two"), ("c", "stale bread")];
        let fixture = Fixture::with(&texts.map(|(name, text)| (name, Kind::Finding, text))).await;
        let retriever = Crystalline { store: fixture.0.clone(), clock: || 20 * HOUR };
        for (name, at, expected) in
            [("a", 10, ["a", "b"]), ("b", 19, ["b", "a"]), ("c", 20, ["b", "a"])]
        {
            fixture.recall(name, at * HOUR).await;
            let found = retriever.retrieve(&Query::new("stale prices"), 5).await.unwrap();
            assert!(found.into_iter().map(|it| it.id).eq(expected.map(|name| chunk_id(name, 0))));
        }
    }
}
