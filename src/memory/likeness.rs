//! How alike two texts are, by the stems of their words.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

use crate::store::{is_telling, words};

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

pub(super) struct Stems(HashSet<String>);

/// In the order of the text.
pub(super) fn stems(text: &str) -> impl Iterator<Item = String> {
    words(text).filter(|word| is_telling(word)).map(|word| STEMMER.stem(&word).into_owned())
}

impl Stems {
    pub(super) fn of(text: &str) -> Self {
        Self(stems(text).collect())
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
