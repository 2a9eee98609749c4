//! A query as plain words, so that no syntax in it reaches a database; and how rankings are merged.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};

const MAX_WORDS: usize = 32;
const MAX_WORD_BYTES: usize = 64;

const STOP_WORDS: &str = "a about an and any are as at be been but by can could did do does for \
                          from had has have how i if in into is it its me my no not of on or our \
                          s should so t than that the their them then there these they this to us \
                          was we were what when where which while who why will with would you your";

#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub text: String,
    /// Letters and digits only.
    pub words: Vec<String>,
    pub embedding: Option<Embedding>,
    /// False where the answer must not change just because an audit was stored.
    pub wants_audits: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Embedding {
    pub model: String,
    pub vector: Vec<f32>,
}

impl Query {
    /// In merging a search by words with one by meaning.
    pub(crate) const DAMPING: u8 = 10;

    pub(crate) fn new(text: &str) -> Self {
        let telling = words(text).filter(|word| is_telling(word));
        let words = telling.collect::<IndexSet<_>>().into_iter().take(MAX_WORDS).collect();
        Self { text: text.to_owned(), words, embedding: None, wants_audits: true }
    }

    /// The words that stand side by side in it, such as `remaining accounts`.
    pub(super) fn pairs(&self) -> Vec<String> {
        let all: Vec<_> = words(&self.text).take(2 * MAX_WORDS).collect();
        let pairs = all.windows(2).filter(|pair| pair.iter().all(|word| is_telling(word)));
        pairs.map(|pair| pair.join(" ")).collect()
    }

    /// In the syntax that FTS5 and `websearch_to_tsquery` share.
    pub(crate) fn any_word(&self) -> String {
        any_of(&self.words)
    }
}

pub(super) fn any_of(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| format!("\"{}\"", word.as_ref())).collect::<Vec<_>>().join(" OR ")
}

/// In lower case.
pub(crate) fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len())).map(str::to_lowercase)
}

pub(crate) fn is_telling(word: &str) -> bool {
    static STOP: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    !STOP.contains(word)
}

/// Each list gives an item its weight, divided by `damping` plus the item's rank. Best first.
pub(crate) fn by_reciprocal_rank<T: Hash + Eq>(
    damping: f64,
    lists: impl IntoIterator<Item = (f64, Vec<T>)>,
) -> Vec<(T, f64)> {
    let mut scores = IndexMap::new();
    for (weight, list) in lists {
        for (item, rank) in list.into_iter().zip(1u32..) {
            *scores.entry(item).or_insert(0.0) += weight / (damping + f64::from(rank));
        }
    }
    scores.sorted_by(|_, one: &f64, _, other| other.total_cmp(one)).collect()
}
