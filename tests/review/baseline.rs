use std::fs;

use tempfile::TempDir;

use crate::common::{FAULTY, ares, exits, package, repaired, write};
use crate::{each, edited, json};

const CHECK: [&str; 3] = ["audit", ".", "--baseline=known.json"];

fn accepted() -> TempDir {
    let folder = package(FAULTY);
    exits(0, &mut ares(folder.path(), &["audit", ".", "--write-baseline=known.json"]));
    folder
}

#[test]
fn it_survives_moved_code_and_is_written_the_same_again() {
    let folder = accepted();
    let (program, accounts) = FAULTY.split_at(FAULTY.find("#[derive(Accounts)]").unwrap());
    write(folder.path(), "src/lib.rs", format!("{program}mod moved;\nuse moved::*;"));
    write(folder.path(), "src/moved.rs", format!("use super::*;\n\n\n{accounts}"));
    assert_eq!(each(&json(0, folder.path(), &CHECK)["hidden"], "/location/file"), ["src/moved.rs"]);
    exits(0, &mut ares(folder.path(), &["audit", ".", "--write-baseline=again.json"]));
    let [first, second] =
        ["known.json", "again.json"].map(|file| fs::read(folder.path().join(file)).unwrap());
    assert_eq!(first, second);
}

#[test]
fn a_second_fault_of_the_same_kind_is_new() {
    let folder = accepted();
    let accounts =
        &FAULTY[FAULTY.find("#[derive(Accounts)]").unwrap()..FAULTY.find("#[account]").unwrap()];
    let handler = "pub fn seize(ctx: Context<Seize>, to: Pubkey) -> Result<()> { ctx.accounts.config.admin = to; Ok(()) }\npub fn";
    write(
        folder.path(),
        "src/lib.rs",
        edited(FAULTY, "pub fn", handler) + &accounts.replace("SetAdmin", "Seize"),
    );
    assert_eq!(each(&json(1, folder.path(), &CHECK)["findings"], "/instruction"), ["seize"]);
}

#[test]
fn a_fault_that_grew_graver_or_surer_is_new() {
    for (from, to) in [("critical", "medium"), ("supported", "unresolved")] {
        let folder = accepted();
        let text = fs::read_to_string(folder.path().join("known.json")).unwrap();
        write(folder.path(), "known.json", edited(&text, from, to));
        exits(1, &mut ares(folder.path(), &CHECK));
    }
}

#[test]
fn an_entry_that_is_fixed_is_reported() {
    let folder = accepted();
    write(folder.path(), "src/lib.rs", repaired());
    assert!(exits(0, &mut ares(folder.path(), &CHECK)).0.contains("1 result no longer found"));
}

/// The file is kept as version 1 wrote it. Never write it anew.
#[test]
fn version_1_still_opens() {
    let folder = package(FAULTY);
    write(folder.path(), "known.json", include_str!("baseline-v1.json"));
    assert_eq!(each(&json(0, folder.path(), &CHECK)["hidden"], "/hidden_by"), ["baseline"]);
}

#[test]
fn an_entry_of_version_1_outlives_the_rule_that_made_it() {
    let folder = package(FAULTY);
    let mut known: serde_json::Value =
        serde_json::from_str(include_str!("baseline-v1.json")).unwrap();
    let entry = &mut known["findings"][0];
    (entry["fingerprint"], entry["severity"]) = ("0123456789abcdef".into(), "medium".into());
    (entry["class"], entry["title"]) =
        ("account-data-mismatch".into(), "Nothing ties `admin` down".into());
    write(folder.path(), "known.json", known.to_string());
    assert_eq!(each(&json(0, folder.path(), &CHECK)["hidden"], "/hidden_by"), ["baseline"]);
    known["findings"][0]["class"] = "integer-overflow".into();
    write(folder.path(), "known.json", known.to_string());
    exits(1, &mut ares(folder.path(), &CHECK));
}

#[test]
fn a_damaged_one_is_an_error_that_names_the_file_and_the_cause() {
    let (folder, good) = (package(FAULTY), include_str!("baseline-v1.json"));
    for (text, cause) in [
        (String::new(), "it is empty"),
        (good[..good.len() / 2].to_owned(), "EOF while parsing"),
        (format!("<<<<<<< HEAD\n{good}"), "merge conflict"),
        (edited(good, "\"fingerprint\"", "\"print\""), "missing field `fingerprint`"),
        (edited(good, "baseline\": 1", "baseline\": 2"), "upgrade ares"),
        (json(1, folder.path(), &["audit", "."]).to_string(), "not a baseline"),
    ] {
        write(folder.path(), "known.json", text);
        let (_, stderr) = exits(2, &mut ares(folder.path(), &CHECK));
        assert!(stderr.contains("`known.json`") && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_broken_audit_leaves_the_baseline_as_it_was() {
    let folder = accepted();
    let before = fs::read(folder.path().join("known.json")).unwrap();
    for broken in ["fn (".to_owned(), format!("{}mod absent;", repaired())] {
        write(folder.path(), "src/lib.rs", broken);
        exits(3, &mut ares(folder.path(), &["audit", ".", "--write-baseline=known.json"]));
        assert_eq!(fs::read(folder.path().join("known.json")).unwrap(), before);
    }
}
