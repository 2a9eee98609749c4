//! Proofs of each bug in `programs`, and of its fix.

use rayon::prelude::*;
use serde_json::Value;

use super::programs::{names, project, report};

/// The share of the bugs that has to be reproduced.
const FLOOR_PERCENT: usize = 80;

fn runs(pair: &str, source: &str, binary: &str) -> Vec<Value> {
    let report = report(&project(pair, source, binary), &["audit", ".", "--prove", "--ephemeral"]);
    report["findings"].as_array().unwrap().iter().map(|it| it["reproduction"].clone()).collect()
}

/// Each fix is tried twice: by an audit of its own source, and with the calls of the bug's audit.
#[test]
#[ignore = "needs tests/prove/build"]
fn bugs_are_reproduced_and_their_fixes_are_not() {
    let with =
        |runs: &[Value], outcome: &str| runs.iter().find(|it| it["outcome"] == outcome).cloned();
    let each = names("programs").into_par_iter().map(|name| {
        let (against_fix, of_fix) = (runs(&name, "bug", "fix"), runs(&name, "fix", "fix"));
        assert_eq!(with(&against_fix, "reproduced"), None, "{name}: the fix lets the call through");
        assert_eq!(with(&of_fix, "reproduced"), None, "{name}: the fix has a fault");
        let reproduced = with(&runs(&name, "bug", "bug"), "reproduced");
        let is_real = reproduced.as_ref().is_some_and(|it| it["steps"].is_array());
        let counts = [reproduced.is_some(), is_real, with(&against_fix, "blocked").is_some()];
        eprintln!("{name}: {counts:?}");
        counts
    });
    let all: Vec<_> = each.collect();
    let [reproduced, real, blocked] = [0, 1, 2].map(|at| all.iter().filter(|it| it[at]).count());
    eprintln!(
        "of {} bugs, {reproduced} are reproduced, {real} with nothing planted; \
         {blocked} fixes block",
        all.len()
    );
    assert!(all.len() >= 20);
    assert!(100 * reproduced.min(blocked) >= FLOOR_PERCENT * all.len());
    assert!(2 * real > all.len());
}
