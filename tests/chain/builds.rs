//! Whether some source or build is what runs.

use std::path::Path;

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::{CODE, Cluster, HASH, key, program};
use crate::common::{FAULTY, MANIFEST, exits, package, repaired, write};
use crate::{asking, assert_has, findings, report, status};

const RECORDED: &str = "https://git.example.invalid/registry.git";

fn verified(mut cluster: Cluster, hash: &str, commit: &str) -> Cluster {
    let verdict = json!({"is_verified": true, "on_chain_hash": hash, "executable_hash": hash, "commit": commit, "repo_url": format!("{RECORDED}/tree/{commit}")});
    cluster.verdict = Some(verdict);
    cluster
}

fn recording(url: &str, commit: &str) -> Cluster {
    Cluster::deployed(None).with_changed("build-record-ottersec", |data| {
        let start =
            data.windows(RECORDED.len()).position(|it| it == RECORDED.as_bytes()).unwrap() - 4;
        data.splice(start..start + RECORDED.len() + 48, borsh::to_vec(&(url, commit)).unwrap());
    })
}

fn declared(source: &str) -> String {
    source.replace("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS", program())
}

fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.current_dir(folder).env("GIT_CONFIG_GLOBAL", folder.join("none"));
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(arguments);
    exits(0, &mut command).0.trim().to_owned()
}

fn committed(folder: TempDir) -> (TempDir, String) {
    for step in [&["init"][..], &["add", "."], &["commit", "--message=Release"]] {
        git(folder.path(), step);
    }
    let commit = git(folder.path(), &["rev-parse", "HEAD"]);
    (folder, commit)
}

/// git's own `insteadOf` leads the recorded URL to the folder.
#[track_caller]
fn fetching(code: i32, cluster: Cluster, folder: &Path) -> Value {
    let server = cluster.serve();
    let mut command = asking(&server, "audit", &["--fetch-source"]);
    command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_VALUE_0", RECORDED);
    crate::json(
        code,
        command.env("GIT_CONFIG_KEY_0", format!("url.file://{}.insteadOf", folder.display())),
    )
}

#[test]
fn a_record_alone_verifies_nothing() {
    let build =
        &report(1, Cluster::deployed(Some(key())).with("build-record"), &[])["deployment"]["build"];
    let record = json!({"signer": key(), "git_url": RECORDED, "commit": "a".repeat(40), "arguments": ["--library-name", "registry"], "deployed_slot": 4200});
    assert_eq!((&build["status"], &build["records"]), (&json!("unverified"), &json!([record])));
}

#[test]
fn the_verifier_is_believed_only_for_the_hash_that_runs_now() {
    let audit = |hash| report(0, verified(Cluster::deployed(None), hash, "abcdef0"), &[]);
    assert_eq!(audit(HASH)["deployment"]["build"]["status"], "verified");
    let stale = audit(&HASH[1..]);
    assert_eq!(stale["deployment"]["build"]["status"], "differs");
    assert_eq!(findings(&stale), ["medium: The deployed program is not the verifier's build"]);
}

#[test]
fn a_local_build_is_compared_without_its_padding() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("registry.so");
    let compare = |code, tail: &[u8]| {
        std::fs::write(&file, [CODE, tail].concat()).unwrap();
        report(code, Cluster::deployed(None), &["--binary", file.to_str().unwrap()])
    };
    assert_eq!(
        compare(0, &[0; 7])["deployment"]["build"]["local"],
        json!({"hash": HASH, "matches": true})
    );
    assert_eq!(findings(&compare(1, &[0, 1])), ["high: The deployed program is not your build"]);
    std::fs::write(&file, "{}").unwrap();
    assert_has(
        exits(2, asking(&Cluster::default().serve(), "audit", &["--binary"]).arg(&file)).1,
        "no ELF file",
    );
}

#[test]
fn local_source_is_what_runs_only_while_it_is_the_verified_commit() {
    let source = declared(&repaired());
    let (folder, commit) = committed(package(&source));
    let audit = |cluster| report(0, cluster, &["--source", folder.path().to_str().unwrap()]);
    let checked = || verified(Cluster::deployed(None), HASH, &commit);
    let same = audit(checked());
    assert_eq!(
        (&same["cross_check"]["provenance"]["status"], &same["warnings"]),
        (&json!("verified"), &json!([]))
    );
    assert_has(
        &audit(recording(RECORDED, &commit))["warnings"],
        "Nothing shows that the source is what runs",
    );
    write(folder.path(), "src/lib.rs", source + "// later");
    write(folder.path(), "Cargo.toml", format!("{MANIFEST}[features]\n"));
    assert_has(
        &audit(checked())["warnings"][0],
        &format!("differs from the verified commit `{commit}` in `src/lib.rs`, `Cargo.toml`"),
    );
}

#[test]
fn another_program_of_the_verified_commit_or_a_tag_like_its_hash_proves_nothing() {
    let (other, commit) = committed(package(&repaired()));
    let (tagged, _) = committed(package(&declared(&repaired())));
    git(tagged.path(), &["tag", "abcdef0"]);
    for (folder, commit, reason) in
        [(other, &*commit, "declares the address"), (tagged, "abcdef0", "does not have")]
    {
        let report = report(
            0,
            verified(Cluster::deployed(None), HASH, commit),
            &[folder.path().to_str().unwrap()],
        );
        assert_has(&report["cross_check"]["provenance"]["reason"], reason);
    }
}

#[test]
fn the_recorded_commit_is_fetched_and_audited_and_cannot_hide_its_faults() {
    let folder = package(&declared(FAULTY));
    write(folder.path(), "ares.toml", "[classes]\nignore = [\"missing-signer\"]\n");
    let (folder, commit) = committed(folder);
    write(folder.path(), "src/lib.rs", repaired());
    git(folder.path(), &["commit", "--all", "--message=Repair"]);
    for (cluster, provenance) in [
        (recording(RECORDED, &commit), "unproven"),
        (verified(Cluster::deployed(None), HASH, &commit), "verified"),
    ] {
        let report = fetching(1, cluster, folder.path());
        assert_eq!(report["source"], json!({"url": RECORDED, "commit": commit}));
        assert_eq!(
            [&report["findings"][0]["class"], &report["cross_check"]["provenance"]["status"]],
            ["missing-signer", provenance]
        );
    }
}

#[test]
fn only_a_commit_over_https_is_fetched_and_a_failure_is_never_clean() {
    let (folder, commit) = committed(package(&repaired()));
    git(folder.path(), &["branch", "abcdef0"]);
    let path = folder.path().to_str().unwrap();
    for (cluster, cause) in [
        (Cluster::deployed(None), "no build record"),
        (recording(&format!("file://{path}"), &commit), "https://"),
        (recording(path, &commit), "https://"),
        (recording("--upload-pack=false", &commit), "https://"),
        (recording(RECORDED, "HEAD"), "no commit"),
        (recording(RECORDED, "abcdef0"), "another commit"),
        (recording(RECORDED, &"b".repeat(40)), "cannot fetch"),
    ] {
        let report = fetching(3, cluster, folder.path());
        assert_has(&status(&report, "engine")["detail"], cause);
        assert_has(&report["warnings"][0], "logic was not audited");
        assert_eq!(report["deployment"]["state"], "immutable");
    }
}
