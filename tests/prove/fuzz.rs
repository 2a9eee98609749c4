//! `ares fuzz`, on the pairs in `sequences`.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::common::{HOME, ares, exits, write};
use super::programs::{binary, names, project, report};

/// The share of the bugs that has to be found, in a minute each.
const FLOOR_PERCENT: usize = 80;

/// Enough for the bug of the first test.
const CALLS: u32 = 1;

fn fuzzed(project: &TempDir, calls: u32) -> Value {
    report(project, &["fuzz", ".", "--seed=1", &format!("--calls={calls}")])
}

fn steps(finding: &Value) -> Vec<&str> {
    let steps = finding["reproduction"]["steps"].as_array().unwrap();
    steps.iter().map(|it| it.as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_harm_is_told_in_a_few_steps_and_its_fix_is_clean() {
    let bug = project("cooldown-stake", "bug", "bug");
    let found = fuzzed(&bug, CALLS);
    let [finding] = &found["findings"].as_array().unwrap()[..] else { panic!("{found:#}") };
    assert_eq!(
        (&finding["class"], &finding["instruction"]),
        (&json!("broken-accounting"), &json!("unbond"))
    );
    let calls: Vec<_> = steps(finding).iter().map(|it| it.split('`').nth(1).unwrap()).collect();
    assert!(calls.len() <= 5 && calls.ends_with(&["stake", "unbond", "unbond"]), "{calls:?}");
    assert!(found["instructions"].as_array().unwrap().iter().all(|it| it["succeeded"] == true));
    let fix = project("cooldown-stake", "fix", "fix");
    exits(0, &mut ares(fix.path(), &["fuzz", ".", "--seed=1", &format!("--calls={CALLS}")]));
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_seed_gives_the_same_result_whatever_earlier_runs_have_kept() {
    let project = project("tip-jar", "bug", "bug");
    let [first, second] = [(); 2].map(|()| fuzzed(&project, 1));
    assert_eq!(first["findings"][0]["class"], "missing-signer", "{first:#}");
    assert_eq!(first["findings"], second["findings"]);
    assert_eq!(
        (&first["fuzzing"]["calls"], &json!(0)),
        (&second["fuzzing"]["calls"], &second["fuzzing"]["resumed"])
    );

    let resumed = |more: &[&str]| {
        report(&project, &[&["fuzz", ".", "--calls=0"], more].concat())["fuzzing"]["resumed"]
            .clone()
    };
    assert!(resumed(&[]).as_u64() > Some(0));
    assert_eq!(resumed(&["--ephemeral"]), 0);
    let corpus = std::fs::read_dir(project.path().join(HOME).join("fuzz")).unwrap().next().unwrap();
    std::fs::write(corpus.unwrap().path(), "{").unwrap();
    assert_eq!(resumed(&[]), 0);
}

const POLICY: &str = r#"
[[policy]]
name = "only the creator cashes out"
moves_from = "Jar"
signed_by = "Jar.creator"

[[policy]]
name = "tips are counted"
always = "Jar.tips >= old(Jar.tips)"
"#;

#[test]
#[ignore = "needs tests/prove/build"]
fn a_broken_policy_is_found_and_proved() {
    let broken = |report: Value| {
        let findings = report["findings"].as_array().unwrap().iter();
        let broken = findings.filter(|it| it["class"] == "policy-violation");
        Vec::from_iter(
            broken.map(|it| (it["title"].clone(), it["reproduction"]["outcome"].clone())),
        )
    };
    let expected =
        [(json!("The policy \"only the creator cashes out\" is broken"), json!("reproduced"))];
    let [bug, fix] = ["bug", "fix"].map(|side| project("tip-jar", side, side));
    [&bug, &fix].iter().for_each(|it| write(it.path(), "ares.toml", POLICY));
    assert_eq!(broken(fuzzed(&bug, 1)), expected);
    assert_eq!(broken(report(&bug, &["audit", ".", "--prove"])), expected);
    assert_eq!(broken(fuzzed(&fix, 1)), []);
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_binary_of_other_source_is_never_clean() {
    let project = project("savings-vault", "fix", "fix");
    let code = std::fs::read_to_string(project.path().join("src/lib.rs")).unwrap();
    write(project.path(), "src/lib.rs", code.replace("fn withdraw", "fn take_out"));
    let (told, _) = exits(3, &mut ares(project.path(), &["fuzz", ".", "--calls=0"]));
    assert!(told.contains("may not match the source: it has no instruction `take_out`"), "{told}");
}

#[test]
#[ignore = "needs tests/prove/build"]
fn a_binary_that_never_ends_is_stopped() {
    const JUMP_TO_ITSELF: [u8; 8] = [5, 0, 0xff, 0xff, 0, 0, 0, 0];
    let (project, mut code) = (project("tip-jar", "fix", "fix"), binary("tip-jar-fix"));
    let entry = usize::from_le_bytes(code[24..32].try_into().unwrap());
    code[entry..entry + 8].copy_from_slice(&JUMP_TO_ITSELF);
    write(project.path(), "loop.so", code);
    let (told, _) =
        exits(3, &mut ares(project.path(), &["fuzz", ".", "--binary=loop.so", "--seconds=2"]));
    assert!(told.contains("0 of 3 instructions reached"), "{told}");
}

#[test]
#[ignore = "needs tests/prove/build --all, a release build and most of an hour"]
fn slow_most_bugs_are_found_in_a_minute_and_no_fix_is_blamed() {
    let findings = |name: &str, side| {
        report(&project(name, side, side), &["fuzz", ".", "--seed=1", "--seconds=60"])["findings"]
            .clone()
    };
    let (names, mut found) = (names("sequences"), 0);
    for name in &names {
        assert_eq!(findings(name, "fix"), json!([]), "{name}");
        found += usize::from(findings(name, "bug") != json!([]));
    }
    eprintln!("{found} of {} bugs are found", names.len());
    assert!(names.len() >= 20 && 100 * found >= FLOOR_PERCENT * names.len());
}
