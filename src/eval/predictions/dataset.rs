//! Imports `FraChiacc99/solana-vuln-rust`, whose rows are chats: a snippet, then a verdict on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::table;
use crate::base::finding::Class;
use crate::input::workspace::tree;

const ID_PREFIX: &str = "solana-vuln-rust:train:";
const CLEAN: &str = "No, it does not contain any vulnerabilities";
/// The dataset does not tell signer, owner and key tests apart.
const LABELS: [(&str, Class); 6] = [
    ("missing key check", Class::MissingOwnerCheck),
    ("integer flow", Class::IntegerOverflow),
    ("type confusion", Class::TypeConfusion),
    ("cross program invocation", Class::ArbitraryCpi),
    ("precision", Class::PrecisionLoss),
    ("bump seed", Class::NonCanonicalBump),
];

static CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)```(?:[a-z]*\n)?(.*?)```").expect("the pattern is valid"));

/// Returns a summary for the user.
pub(crate) fn import(dataset: &Path, folder: &Path) -> Result<String> {
    let (mut snippets, mut labels) = (BTreeMap::new(), BTreeSet::new());
    let rows = table::read(dataset, "text")?;
    ensure!(!rows.is_empty(), "`{}` has no row", dataset.display());
    for row in &rows {
        let (code, class) =
            parse(row.require("text")?).with_context(|| format!("cannot import {}", row.place))?;
        let hash = hex::encode(&Sha256::digest(code)[..6]);
        labels.extend(class.map(|class| (format!("{ID_PREFIX}{hash}"), class)));
        snippets.insert(hash, code);
    }
    let path = |hash| format!("snippets/{hash}.rs");
    let files: Vec<_> =
        snippets.iter().map(|(hash, code)| (path(hash), format!("{code}\n"))).collect();
    tree::publish(folder, &files)?;
    let targets =
        snippets.keys().map(|hash| [format!("{ID_PREFIX}{hash}"), path(hash)].map(Value::from));
    table::write(&folder.join("targets.csv"), ["target_id", "path"], &targets.collect::<Vec<_>>())?;
    let truth = labels.iter().map(|(id, class)| [id, class.catalog_id()].map(Value::from));
    table::write(&folder.join("truth.csv"), ["target_id", "category"], &truth.collect::<Vec<_>>())?;
    Ok(format!(
        "rows: {}, distinct snippets: {}, labels: {}\n",
        rows.len(),
        snippets.len(),
        labels.len()
    ))
}

/// The snippet, and its fault if it has one.
fn parse(chat: &str) -> Result<(&str, Option<Class>)> {
    let (question, answer) = chat.split_once("[/INST]").context("it has no `[/INST]`")?;
    let code = CODE.captures(question).and_then(|found| found.get(1));
    let code = code.context("its question has no block of code")?.as_str().trim();
    let verdict = answer.split("</s>").next().unwrap_or_default().trim();
    if verdict.starts_with(CLEAN) {
        return Ok((code, None));
    }
    let label = verdict
        .split_once("classified as ")
        .and_then(|(_, rest)| rest.split_once(" and is related to the code:"));
    let (label, _) = label.context("its verdict is neither clean nor classified")?;
    let known = LABELS.iter().find(|(name, _)| label.to_lowercase().contains(name));
    Ok((code, Some(known.with_context(|| format!("its label `{label}` is unknown"))?.1)))
}
