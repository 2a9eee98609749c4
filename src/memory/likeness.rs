//! How alike two texts are, by the stems of their words.

use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet as HashSet;

use crate::system::store::{Passage, is_telling, words};

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

pub(super) struct Stems(HashSet<String>);

/// In the order of the text.
pub(super) fn stems(text: &str) -> impl Iterator<Item = String> {
    words(text).filter_map(|word| stem(&word))
}

fn stem(word: &str) -> Option<String> {
    is_telling(word).then(|| STEMMER.stem(word).into_owned())
}

impl Stems {
    pub(super) fn of(text: &str) -> Self {
        let distinct: HashSet<_> = words(text).collect();
        Self(distinct.iter().filter_map(|word| stem(word)).collect())
    }

    pub(super) fn of_passage(Passage { heading, text, .. }: &Passage) -> Self {
        Self::of(&format!("{heading} {text}"))
    }

    /// How much of this the other holds, from 0 to 1.
    pub(super) fn share_in(&self, other: &Self) -> f64 {
        self.shared(other) / self.0.len().max(1) as f64
    }

    pub(super) fn cosine(&self, other: &Self) -> f64 {
        self.shared(other) / ((self.0.len() * other.0.len()).max(1) as f64).sqrt()
    }

    fn shared(&self, other: &Self) -> f64 {
        self.0.intersection(&other.0).count() as f64
    }
}
