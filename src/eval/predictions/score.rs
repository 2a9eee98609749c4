//! Precision, recall and F1 of a predictions file against a truth file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use heck::ToKebabCase;
use serde::Serialize;
use tabwriter::TabWriter;

use super::table::{self, Row};
use crate::audit::report::printable;
use crate::base::finding::Class;

const SCHEMA_VERSION: u32 = 1;
/// The catalog's id for whatever has no other.
const CATCH_ALL: &str = "other";

#[derive(Serialize)]
pub(crate) struct Score {
    schema_version: u32,
    pub passed: bool,
    target_f1: Option<f64>,
    #[serde(flatten)]
    total: Figures,
    by_category: BTreeMap<String, Figures>,
    missed: Vec<Pair>,
    spurious: Vec<Pair>,
}

#[derive(Serialize)]
struct Figures {
    true_positives: usize,
    false_positives: usize,
    false_negatives: usize,
    precision: f64,
    recall: f64,
    f1: f64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Pair {
    target_id: String,
    category: String,
}

pub(crate) fn score(
    predictions: &Path,
    truth_file: &Path,
    target_f1: Option<f64>,
) -> Result<Score> {
    let truth = table::read(truth_file, "target_id")?
        .iter()
        .map(Pair::of)
        .collect::<Result<BTreeSet<_>>>()?;
    ensure!(
        !truth.is_empty(),
        "`{}` has no row, so recall means nothing; add labels",
        truth_file.display()
    );
    let mut predicted = BTreeSet::new();
    for row in table::read(predictions, "target_id")? {
        if is_asserted(&row)? {
            predicted.insert(Pair::of(&row)?);
        }
    }
    let categories: BTreeSet<_> = truth.union(&predicted).map(|pair| &pair.category).collect();
    for unknown in categories.iter().filter(|own| **own != CATCH_ALL && Class::named(own).is_none())
    {
        tracing::warn!(
            "the category `{}` is unknown, so it matches only itself",
            printable(unknown)
        );
    }
    warn_of_near_ids(&truth, &predicted);
    let figures = |category: Option<&String>| {
        let is_counted = |pair: &&Pair| category.is_none_or(|category| pair.category == *category);
        Figures::new(
            predicted.intersection(&truth).filter(is_counted).count(),
            predicted.difference(&truth).filter(is_counted).count(),
            truth.difference(&predicted).filter(is_counted).count(),
        )
    };
    let total = figures(None);
    Ok(Score {
        schema_version: SCHEMA_VERSION,
        passed: target_f1.is_none_or(|target| total.f1 >= target),
        target_f1,
        total,
        by_category: categories.iter().map(|own| ((*own).clone(), figures(Some(own)))).collect(),
        missed: truth.difference(&predicted).cloned().collect(),
        spurious: predicted.difference(&truth).cloned().collect(),
    })
}

/// A target with no label is a clean one, so a misspelt id would otherwise pass unnoticed.
fn warn_of_near_ids(truth: &BTreeSet<Pair>, predicted: &BTreeSet<Pair>) {
    let mut spellings = BTreeMap::<_, BTreeSet<_>>::new();
    for Pair { target_id, .. } in truth.union(predicted) {
        spellings.entry(target_id.to_kebab_case()).or_default().insert(target_id.as_str());
    }
    for ids in spellings.into_values().filter(|ids| ids.len() > 1) {
        let ids = printable(&Vec::from_iter(ids).join("` and `")).to_string();
        tracing::warn!("`{ids}` count as different targets; spell them alike if they are one");
    }
}

fn is_asserted(row: &Row) -> Result<bool> {
    let is_speculative = match row.get("speculative").to_lowercase().as_str() {
        "true" | "yes" | "1" => true,
        "false" | "no" | "0" | "" => false,
        other => bail!("{} has `speculative` = `{other}`; write true or false", row.place),
    };
    Ok(!is_speculative && row.get("status").to_kebab_case() != "false-positive")
}

impl Pair {
    fn of(row: &Row) -> Result<Self> {
        let category = row.require("category")?.to_kebab_case();
        let category = Class::named(&category).map_or(category, |class| class.to_string());
        Ok(Self { target_id: row.require("target_id")?.to_owned(), category })
    }
}

impl Figures {
    fn new(true_positives: usize, false_positives: usize, false_negatives: usize) -> Self {
        let share = |part: usize, rest: usize| part as f64 / (part + rest).max(1) as f64;
        Self {
            true_positives,
            false_positives,
            false_negatives,
            precision: share(true_positives, false_positives),
            recall: share(true_positives, false_negatives),
            f1: share(2 * true_positives, false_positives + false_negatives),
        }
    }
}

impl Score {
    pub(crate) fn to_text(&self) -> Result<String> {
        let mut out = TabWriter::new(Vec::new());
        writeln!(out, "category\tright\tspurious\tmissed\tprecision\trecall\tF1")?;
        let categories = self.by_category.iter().map(|(name, figures)| (name.as_str(), figures));
        for (name, figures) in categories.chain([("total", &self.total)]) {
            let Figures { true_positives, false_positives, false_negatives, .. } = figures;
            let Figures { precision, recall, f1, .. } = figures;
            write!(
                out,
                "{}\t{true_positives}\t{false_positives}\t{false_negatives}",
                printable(name)
            )?;
            writeln!(out, "\t{precision:.3}\t{recall:.3}\t{f1:.3}")?;
        }
        let Figures { precision, recall, f1, .. } = self.total;
        writeln!(out, "\nprecision {precision:.3}, recall {recall:.3}, F1 {f1:.3}")?;
        if let Some(target) = self.target_f1 {
            writeln!(
                out,
                "F1 must be at least {target}: {}",
                if self.passed { "passed" } else { "FAILED" }
            )?;
        }
        Ok(String::from_utf8(out.into_inner()?)?)
    }
}
