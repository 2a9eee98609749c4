//! The files that a Rust file may pull in, found without parsing it.
//!
//! The list is generous: it only decides what is read, and the engine decides what is used.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::source::join_path;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r##"(?:path\s*=|include!\s*[(\[{])\s*(?:r#*)?"([^"\n]+)"#*\s*[)\]},]"##;
    let module = r"mod\s+(?:r#)?([^\s;{}/.]+)\s*;";
    Regex::new(&format!("{quoted}|{module}")).expect("the pattern is valid")
});

/// Paths in the form of [`crate::base::source::SourceFile::path`]. Most will not exist.
pub(super) fn candidates(path: &str, text: &str) -> BTreeSet<String> {
    let beside = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let below = path.trim_end_matches(".rs");
    let tails = REFERENCE.captures_iter(text).flat_map(|found| match found.get(1) {
        Some(quoted) => vec![quoted.as_str().to_owned()],
        None => vec![format!("{}.rs", &found[2]), format!("{}/mod.rs", &found[2])],
    });
    let paths = tails.flat_map(|tail| [join_path(beside, &tail), join_path(below, &tail)]);
    paths.filter(|candidate| candidate != path).collect()
}
