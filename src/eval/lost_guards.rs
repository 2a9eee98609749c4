//! Undoes each fix that added a guard, and expects `ares diff` to name that guard as lost.

use rayon::prelude::*;
use serde::Deserialize;

use super::Suite;
use super::audit_cache::{Attempt, AuditCache};
use super::corpus::{GuardFix, Label};
use super::rows::{Outcome, Row, Rows};
use super::scan::run_ares;
use super::suite_score::SuiteScore;

#[derive(Deserialize)]
struct JsonDiff {
    guards_lost: Vec<Change>,
    guards_changed: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    before: Requirement,
}

#[derive(Deserialize)]
struct Requirement {
    condition: String,
}

pub(super) fn score(
    fixes: Vec<(&Label, &GuardFix)>,
    cache: &AuditCache,
    show_set_aside: bool,
) -> Option<SuiteScore> {
    let rows = fixes.par_iter().map(|(label, fix)| row(label, fix, cache)).collect();
    let rows = Rows::new(rows, show_set_aside)?;
    let mut score = SuiteScore::of_rows(Suite::LostGuards, rows, "named");
    // A diff has no leads.
    score.measures.truncate(1);
    Some(score)
}

fn row(label: &Label, fix: &GuardFix, cache: &AuditCache) -> Row {
    let lost = lost_guards(label, cache);
    let is_it = |condition: &String| {
        fix.mentions.iter().all(|names| names.iter().any(|name| condition.contains(name)))
    };
    let judge = |lost: &Vec<String>| {
        let passed = lost.iter().any(is_it);
        let reason = (!passed).then(|| "not named".to_owned());
        Outcome { passed, passed_with_leads: passed, reason, claims: Vec::new() }
    };
    let listed = lost.iter().flatten().map(|condition| format!("lost: {condition}"));
    Row {
        id: label.id.clone(),
        groups: [("class", label.class.to_string())].into(),
        set_aside: label.is_set_aside,
        place: format!("{} {}", label.symbol.file, label.symbol.name),
        source: cache
            .checkout(&label.origin)
            .ok()
            .map(|root| root.join(&label.subtree).display().to_string()),
        notes: [format!("expected: {}", fix.guard)].into_iter().chain(listed).collect(),
        outcome: lost.as_ref().map_or_else(|reason| Outcome::unusable(reason.clone()), judge),
    }
}

fn lost_guards(label: &Label, cache: &AuditCache) -> Attempt<Vec<String>> {
    let fixed = cache.checkout(&label.fixed_origin().ok_or("the row has no fix")?)?;
    let (old, faulty) = (fixed.join(&label.subtree), cache.checkout(&label.origin)?);
    (cache.progress)(&format!("undoing the fix of {}", label.id));
    let diff = run_ares(&["diff".as_ref(), old.as_os_str()], &faulty, &label.subtree, None);
    let JsonDiff { guards_lost, guards_changed } = diff.map_err(|error| format!("{error:#}"))?;
    Ok(guards_lost
        .into_iter()
        .chain(guards_changed)
        .map(|change| change.before.condition)
        .collect())
}
