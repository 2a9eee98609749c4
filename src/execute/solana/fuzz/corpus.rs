//! Keeps the routes of a search for the next one. A route that no longer fits the program is only
//! another random sequence, so the file is never out of date.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Route {
    /// The place among the states that were reached.
    pub start: usize,
    /// The seed of each move.
    pub moves: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct Corpus {
    version: u32,
    routes: Vec<Route>,
}

pub(super) fn read(file: &Path) -> Vec<Route> {
    let Ok(bytes) = std::fs::read(file) else { return Vec::new() };
    serde_json::from_slice::<Corpus>(&bytes).map(|it| it.routes).unwrap_or_else(|error| {
        tracing::warn!(
            "the corpus `{}` is damaged, and the search starts anew: {error}",
            file.display()
        );
        Vec::new()
    })
}

pub(super) fn write(file: &Path, routes: Vec<Route>) -> Result<()> {
    let bytes = serde_json::to_vec(&Corpus { version: 1, routes })?;
    std::fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| crate::system::files::replace(file, &bytes))
        .with_context(|| format!("cannot write `{}`", file.display()))
}
