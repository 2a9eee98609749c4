//! What every store starts with: the rule pages, and bugs that real projects shipped.

use anyhow::Result;
use serde::Deserialize;

use super::{Changes, Memory, Text};
use crate::analysis::rules::RULES;
use crate::base::finding::Class;
use crate::system::store::Kind;

const COLLECTION: &str = "ares:built-in";
const BUGS: [&str; 2] =
    [include_str!("../../eval/bugs.jsonl"), include_str!("../../eval/mined.jsonl")];

/// Their bugs are not shown, so that whoever works on the rules does not learn them.
const SET_ASIDE: &str = include_str!("../../eval/set-aside.txt");

#[derive(Deserialize)]
struct Bug {
    repo: String,
    commit: String,
    class: Class,
    file: String,
    symbol: String,
    lines: [u32; 2],
    summary: String,
}

impl Memory {
    pub(crate) async fn add_built_in(&self) -> Result<()> {
        let (texts, mut changes) = (texts(), Changes::default());
        self.add(COLLECTION, &texts, &mut changes).await?;
        if changes.unchanged < texts.len() {
            self.keep_only(
                COLLECTION,
                |held| texts.iter().any(|text| text.source == held.source),
                &mut changes,
            )
            .await?;
        }
        self.reindex(&changes).await
    }
}

fn texts() -> Vec<Text> {
    let text = |kind, class, source, name, markdown| {
        let licence = Some(env!("CARGO_PKG_LICENSE").to_owned());
        Text { kind, class: Some(class), source, name, licence, markdown }
    };
    let pages = RULES.iter().map(|rule| {
        let source = format!("ares explain {}", rule.class);
        text(
            Kind::Rule,
            rule.class,
            source,
            rule.class.to_string(),
            rule.page.replace("\r\n", "\n"),
        )
    });
    let bugs =
        BUGS.iter().flat_map(|file| file.lines()).filter_map(|row| serde_json::from_str(row).ok());
    let shown = bugs.filter(|bug: &Bug| SET_ASIDE.lines().all(|line| line.trim() != bug.repo));
    let bugs = shown.map(|Bug { repo, commit, class, file, symbol, lines: [line, _], summary }| {
        let source = format!("https://github.com/{repo}/blob/{commit:.12}/{file}#L{line}");
        text(Kind::Bug, class, source, format!("{class} in `{symbol}` of {repo}"), summary)
    });
    // Two bugs of one function share an address, and so a document.
    let mut texts = indexmap::IndexMap::new();
    for text in pages.chain(bugs) {
        texts.entry(text.source.clone()).or_insert(text);
    }
    texts.into_values().collect()
}
