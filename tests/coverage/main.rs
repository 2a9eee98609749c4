//! Whatever the source holds is analysed or named, and what is said of it is true.

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "these tests bring their own programs")]
mod common;
mod dispatch;
mod facts;
mod features;
mod limits;
mod workspaces;

use serde_json::Value;
use tempfile::TempDir;

use self::common::{ares, exits, write};

const MANIFEST: &str = r#"[package]
name = "jar"
version = "0.1.0"
[lib]
crate-type = ["cdylib", "lib"]
[features]
default = ["live"]
live = []
extra = []
[dependencies]
solana-program = "2"
"#;

/// The state, and a sound handler.
const HANDLERS: &str = r#"
use solana_program::{account_info::*, entrypoint::ProgramResult, pubkey::Pubkey};

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Jar { pub keeper: Pubkey, pub label: u8 }

fn label(program_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let [labelled, author, ..] = accounts else { return Err(Refused) };
    let mut state = Jar::try_from_slice(&labelled.data.borrow())?;
    if labelled.owner != program_id || !author.is_signer || state.keeper != *author.key {
        return Err(Refused);
    }
    state.label = data[1];
    state.serialize(&mut &mut labelled.data.borrow_mut()[..])?;
    Ok(())
}
"#;
/// It lets anyone take the keeper's lamports.
const DRAIN: &str = r#"
fn drain(program_id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
    let [jar, keeper, payee, ..] = accounts else { return Err(Refused) };
    if jar.owner != program_id || Jar::try_from_slice(&jar.data.borrow())?.keeper != *keeper.key {
        return Err(Refused);
    }
    /* sign */
    let amount = u64::try_from_slice(&data[1..])?;
    **jar.lamports.borrow_mut() = jar.lamports().checked_sub(amount).ok_or(Refused)?;
    **payee.lamports.borrow_mut() = payee.lamports().checked_add(amount).ok_or(Refused)?;
    Ok(())
}
"#;
const MATCH: &str = "match data[0] {
    0 => label(id, accounts, data),
    1 => drain(id, accounts, data),
    _ => Err(Refused),
}";

/// A native program whose entry point has this body.
fn native(dispatch: &str, items: &str) -> String {
    format!(
        "{HANDLERS}\n{items}\nentrypoint!(start);
        fn start(id: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {{
            {dispatch}
        }}"
    )
}

fn repaired(source: &str) -> String {
    source.replace("/* sign */", "if !keeper.is_signer { return Err(Refused); }")
}

fn crate_of(source: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "Cargo.toml", MANIFEST);
    write(folder.path(), "src/lib.rs", source);
    folder
}

#[track_caller]
fn run(code: i32, folder: &TempDir, arguments: &[&str]) -> Value {
    let mut command = ares(folder.path(), arguments);
    let (stdout, _) = exits(code, command.args([".", "--format=json", "--ephemeral"]));
    serde_json::from_str(&stdout).unwrap()
}

fn list<'v>(value: &'v Value, pointer: &str) -> &'v [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn texts<'v>(items: &'v [Value], key: &str) -> Vec<&'v str> {
    items.iter().filter_map(|item| item[key].as_str()).collect()
}

/// The faulty program gives its finding, and its repaired twin is clean and complete.
#[track_caller]
fn finds_the_drain(source: &str) -> Value {
    run(0, &crate_of(&repaired(source)), &["audit"]);
    let report = run(1, &crate_of(source), &["audit"]);
    assert_eq!(report["findings"][0]["class"], "missing-signer", "{source}");
    assert_eq!(report["complete"], true, "{source}");
    report
}

/// The audit is incomplete, for a reason that holds these words.
#[track_caller]
fn is_lost(folder: &TempDir, words: &str) {
    let report = run(3, folder, &["audit"]);
    let reasons = texts(list(&report, "/analyzers/0/losses"), "reason");
    assert!(reasons.iter().any(|reason| reason.contains(words)), "{words}: {reasons:?}");
}
