//! Audits many targets, and writes what was found as predictions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::table::{self, Format};
use crate::audit::report::printable;
use crate::base::status::Progress;
use crate::eval::scan::{Claim, Scan};

const COLUMNS: [&str; 6] =
    ["target_id", "category", "confidence", "status", "speculative", "severity"];

/// Whether every target was audited in full. One that was not is named in a warning.
pub(crate) fn predict(targets: &Path, output: &Path, progress: Progress) -> Result<bool> {
    // A name that cannot be written should not cost the whole run.
    Format::of(output)?;
    let listed = if targets.is_dir() { entries_of(targets) } else { rows_of(targets) }?;
    ensure!(!listed.is_empty(), "`{}` holds no target", targets.display());
    let audit = |(id, path): (&String, &PathBuf)| {
        progress(&format!("auditing {id}"));
        let path = path.canonicalize()?;
        match path.parent().zip(path.file_name()).filter(|_| path.is_file()) {
            Some((folder, file)) => Scan::run(folder, &file.to_string_lossy(), None),
            None => Scan::run(&path, ".", None),
        }
    };
    let scans: Vec<_> = listed.par_iter().map(audit).collect();
    let (mut rows, mut is_complete) = (Vec::new(), true);
    for (id, scan) in listed.keys().zip(scans) {
        rows.extend(scan.iter().flat_map(|scan| &scan.claims).map(|claim| row(id, claim)));
        let trouble = match scan {
            Ok(scan) => scan.losses.first().map(|loss| format!("{}: {}", loss.path, loss.reason)),
            Err(error) => Some(format!("{error:#}")),
        };
        if let Some(trouble) = trouble {
            tracing::warn!("{}", printable(&format!("`{id}` was not audited in full: {trouble}")));
            is_complete = false;
        }
    }
    table::write(output, COLUMNS, &rows)?;
    Ok(is_complete)
}

/// A lead is speculative, so scoring drops it.
fn row(id: &str, claim: &Claim) -> [Value; 6] {
    let status = if claim.is_finding() { "confirmed" } else { "suspected" };
    let category = claim.class.catalog_id();
    [
        json!(id),
        json!(category),
        json!(claim.confidence),
        json!(status),
        json!(!claim.is_finding()),
        json!(claim.severity),
    ]
}

/// Each folder and Rust file is a target, named without `.rs`.
fn entries_of(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut targets = BTreeMap::new();
    for entry in folder.read_dir().with_context(|| format!("cannot list `{}`", folder.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let id = if path.is_dir() { Some(name.as_str()) } else { name.strip_suffix(".rs") };
        if let Some(id) = id.filter(|id| !id.starts_with('.')) {
            ensure!(
                targets.insert(id.to_owned(), path).is_none(),
                "two targets are named `{id}`; rename one"
            );
        }
    }
    Ok(targets)
}

fn rows_of(file: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut targets = BTreeMap::new();
    for row in table::read(file, "target_id")? {
        let (id, place) = (row.require("target_id")?, &row.place);
        let path = file.parent().unwrap_or(file).join(row.require("path")?);
        ensure!(path.exists(), "{place} names `{}`, which does not exist", path.display());
        ensure!(targets.insert(id.to_owned(), path).is_none(), "{place} repeats `{id}`; remove it");
    }
    Ok(targets)
}
