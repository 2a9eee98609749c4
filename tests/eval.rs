//! `ares eval`, on a git repository, a crate and labels made for the purpose.

mod common;

use std::path::Path;
use std::process::Command;

use common::{FAULTY, MANIFEST, ares, exits, package, repaired, write};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

struct Corpus {
    folder: TempDir,
    faulty: String,
    /// The fault is still there, further down.
    moved: String,
    fixed: String,
    /// There is no program any more.
    emptied: String,
}

fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "")
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]).args(arguments);
    let output = git.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Corpus {
    fn new() -> Self {
        let (folder, work) = (TempDir::new().unwrap(), package(""));
        git(work.path(), &["init"]);
        let versions = [FAULTY.to_owned(), "\n".repeat(40) + FAULTY, repaired(), String::new()];
        let [faulty, moved, fixed, emptied] = versions.map(|library| {
            write(work.path(), "src/lib.rs", library);
            git(work.path(), &["add", "."]);
            git(work.path(), &["commit", "-m", "Change"]);
            git(work.path(), &["rev-parse", "HEAD"])
        });
        git(
            folder.path(),
            &["clone", "--bare", work.path().to_str().unwrap(), "repos/acme/registry"],
        );
        Self { folder, faulty, moved, fixed, emptied }
    }

    fn label(&self, file: &str, rows: &[Value]) {
        let lines: Vec<_> = rows.iter().map(Value::to_string).collect();
        write(self.folder.path(), &format!("labels/{file}"), lines.join("\n"));
    }

    #[track_caller]
    fn eval(&self, code: i32, more: &[&str]) -> String {
        let arguments =
            [&["eval", "--repos", "repos", "--labels", "labels", "--work-dir", "work"], more];
        let (stdout, stderr) = exits(code, &mut ares(self.folder.path(), &arguments.concat()));
        if code == 2 { stderr } else { stdout }
    }

    /// Each row's reason for not passing.
    #[track_caller]
    fn reasons(&self, code: i32, more: &[&str]) -> Value {
        let card: Value =
            serde_json::from_str(&self.eval(code, &[&["--format=json"], more].concat())).unwrap();
        card["suites"][0]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["reason"].clone())
            .collect()
    }
}

fn row(id: &str, expect: &str, commit: &str, fixed_commit: Option<&str>) -> Value {
    json!({
        "id": id, "repo": "acme/registry", "commit": commit, "fixed_commit": fixed_commit,
        "subtree": ".", "expect": expect, "class": "missing-signer", "structural": true,
        "file": "src/lib.rs", "symbol": "SetAdmin", "lines": [16, 20],
    })
}

#[test]
fn a_bug_counts_only_when_its_fix_really_silences_it() {
    let corpus = Corpus::new();
    let bug = |id, commit, fix| row(id, "finding", commit, Some(fix));
    corpus.label(
        "bugs.jsonl",
        &[
            bug("cured", &corpus.faulty, &corpus.fixed),
            bug("moved", &corpus.faulty, &corpus.moved),
            bug("emptied", &corpus.faulty, &corpus.emptied),
            bug("absent", &corpus.fixed, &corpus.fixed),
        ],
    );
    let expected = json!([
        null,
        "still reported at the fix",
        "at the fix, no instruction was found",
        "not reported"
    ]);
    assert_eq!(corpus.reasons(1, &[]), expected);
    assert_eq!(corpus.reasons(1, &["--disguise"]), expected);
    assert_eq!(corpus.reasons(0, &["--only", "cure"]), json!([null]));
    assert!(
        corpus
            .eval(1, &[])
            .contains("absent [missing-signer]: not reported\n  src/lib.rs:16 SetAdmin")
    );
}

#[test]
fn a_twin_that_was_not_audited_is_not_quiet() {
    let corpus = Corpus::new();
    let commits = [&corpus.fixed, &corpus.faulty, &corpus.emptied, &"0".repeat(40)];
    corpus.label("teaching.jsonl", &commits.map(|commit| row("twin", "quiet", commit, None)));
    let reasons = corpus.reasons(1, &[]);
    assert_eq!(
        reasons.as_array().unwrap()[..3],
        [json!(null), json!("false alarm"), json!("no instruction was found")]
    );
    assert!(reasons[3].as_str().unwrap().contains("clone it"));
}

#[test]
fn rows_set_aside_show_only_as_totals() {
    let corpus = Corpus::new();
    corpus.label("bugs.jsonl", &[row("secret", "finding", &corpus.fixed, None)]);
    write(corpus.folder.path(), "labels/set-aside.txt", "acme/registry\n");
    let table = corpus.eval(1, &[]);
    assert!(table.contains("total, set aside") && !table.contains("secret"), "{table}");
    assert_eq!(corpus.reasons(1, &[]), json!([]));
    assert!(corpus.eval(1, &["--show-set-aside"]).contains("secret"));
    assert!(corpus.eval(2, &["--skip-set-aside"]).contains("no labelled row"));
}

#[test]
fn noise_is_listed_and_held_to_its_limit() {
    let corpus = Corpus::new();
    let program = json!({"name": "registry", "repo": "acme/registry", "commit": corpus.faulty, "subtrees": [".", "src"], "lines": 5000});
    corpus.label("audited.jsonl", &[program]);
    let with_limit = |limit: &str, code| {
        write(
            corpus.folder.path(),
            "labels/floors.toml",
            format!("version = 1\n[suites.noise]\n{limit}"),
        );
        corpus.eval(code, &["--suite=noise"])
    };
    assert!(with_limit("findings-per-10k-lines.max = 2", 0).contains("src/lib.rs:19"));
    assert!(with_limit("findings-per-10k-lines.max = 1.9", 1).contains("FAILED"));
    assert!(with_limit("findings.max = 2", 2).contains("does not measure"));

    with_limit("programs-that-exit-0.min = 1", 1);
    for (real, code) in [(true, 0), (false, 1)] {
        let row = |line, real| json!({"program": "registry", "file": "src/lib.rs", "line": line, "class": "missing-signer", "real": real});
        corpus.label("judged.jsonl", &[row(19, real), row(20, !real)]);
        with_limit("precision-high-or-critical.min = 100", code);
    }
}

#[test]
fn a_missed_mutant_is_listed_and_its_source_is_kept() {
    let corpus = Corpus::new();
    let program = json!({"name": "registry", "repo": "acme/registry", "commit": corpus.fixed, "subtrees": ["."], "lines": 25});
    corpus.label("audited.jsonl", &[program]);
    write(
        corpus.folder.path(),
        "labels/floors.toml",
        "version = 1\n[suites.mutants]\ncaught.min = 100",
    );
    assert_eq!(corpus.reasons(0, &["--suite=mutants", "--only=signer"]), json!([null]));

    let table = corpus.eval(1, &["--suite=mutants", "--without=missing-signer"]);
    let miss = "registry-signer-type-lib-19 [missing-signer]: not reported\n  src/lib.rs:19";
    assert!(table.contains(miss) && table.contains("`Signer` became"), "{table}");
    let kept = corpus.folder.path().join("work/misses/registry-signer-type-lib-19/src/lib.rs");
    assert_eq!(
        std::fs::read_to_string(kept).unwrap(),
        FAULTY.replace("AccountInfo", "UncheckedAccount")
    );
}

#[test]
fn the_gate_fails_when_a_rule_is_broken() {
    let folder = TempDir::new().unwrap();
    let gate = |code, more: &[&str]| {
        let arguments = [&["eval", "--suite=fixtures", "--class=missing-signer"], more].concat();
        exits(code, &mut ares(folder.path(), &arguments)).0
    };
    gate(0, &[]);
    let table = gate(1, &["--without=missing-signer"]);
    assert!(table.contains("finding [missing-signer]") && table.contains("FAILED"), "{table}");
    assert!(table.contains("rules/missing-signer:bad"), "{table}");
}

#[test]
fn a_fixture_on_disk_fails_on_a_missing_mark_and_on_an_unmarked_finding() {
    let folder = TempDir::new().unwrap();
    let run = |code, fixture: &str| {
        write(folder.path(), "own/one.rs", fixture);
        exits(code, &mut ares(folder.path(), &["eval", "--fixtures", "own"])).0
    };
    let mark = |mark| FAULTY.replace("AccountInfo<'info>,", &format!("AccountInfo<'info>, {mark}"));
    run(0, &mark("//~ missing-signer"));
    assert!(run(1, FAULTY).contains("unexpected: src/lib.rs:19"));
    assert!(run(1, &mark("//? missing-signer")).contains("expected: src/lib.rs:19 lead"));
    assert!(run(1, &mark("//~ missing-signer\n//+ //+")).contains("own/one:repaired"));
    assert!(run(1, "fn main() {}").contains("no instruction was found"));
}

#[test]
fn a_crate_is_used_only_with_its_checksum_and_its_twin_gets_the_fix() {
    let folder = TempDir::new().unwrap();
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    archive.append_dir_all("registry-0.1.0", package(FAULTY).path()).unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let labels = format!(
        r#"version = 1
        [[bugs]]
        id = "unsigned"
        crates = [{{ name = "registry", version = "0.1.0", sha256 = "{}" }}]
        subtree = "registry"
        expect = "finding"
        class = "missing-signer"
        structural = true
        file = "registry/src/lib.rs"
        symbol = "SetAdmin"
        fix = {{ file = "registry/src/lib.rs", after_line = 18, text = "FIX" }}"#,
        hex::encode(Sha256::digest(&archive))
    );
    let run = |code, fix| {
        write(folder.path(), "labels/crates.toml", labels.replace("FIX", fix));
        let mut command = ares(folder.path(), &["eval", "--suite=crate-bugs", "--labels=labels"]);
        command.env("CARGO_HOME", folder.path().join("cargo")).env("CARGO_NET_OFFLINE", "true");
        <[String; 2]>::from(exits(code, &mut command)).concat()
    };
    assert!(run(2, "").contains("check that `cargo info registry@0.1.0` can reach"));
    let cached = "cargo/registry/cache/mirror/registry-0.1.0.crate";
    write(folder.path(), cached, MANIFEST);
    assert!(run(2, "").contains("does not have the checksum"));
    write(folder.path(), cached, &archive);
    run(0, "#[account(signer)]");
    assert!(run(1, "#[account(mut)]").contains("still reported at the fix"));
}
