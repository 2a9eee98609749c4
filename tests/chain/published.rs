//! IDLs and security.txt.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};

use crate::cluster::{CODE, Cluster};
use crate::common::{FAULTY, ares, exits, package, repaired, write};
use crate::{asking, assert_has, report};

fn with(names: &[&str]) -> Cluster {
    names.iter().fold(Cluster::deployed(None), |cluster, name| cluster.with(name))
}

/// Such as `signer-only-in-idl set_admin admin`.
fn disagreements(report: &Value) -> Vec<String> {
    let found = report["cross_check"]["idls"][0]["disagreements"].as_array().unwrap();
    let words = |it: &Value| {
        ["kind", "instruction", "account"].map(|key| it[key].as_str().unwrap_or("-")).join(" ")
    };
    found.iter().map(words).collect()
}

#[test]
fn every_place_and_format_gives_the_same_instructions() {
    for (names, format) in [
        (&["idl-legacy"][..], "anchor-legacy"),
        (&["idl-metadata"], "anchor"),
        (&["idl-metadata-codama"], "codama"),
        (&["idl-metadata-external", "idl-external-data"], "anchor"),
    ] {
        let idl = &report(0, with(names), &[])["deployment"]["idls"][0];
        assert_eq!(
            [&idl["name"], &idl["format"], &idl["instructions"][0]["name"]],
            ["registry", format, "set_admin"]
        );
        let accounts = idl["instructions"][1]["accounts"].as_array().unwrap().iter();
        let flags: Value =
            accounts.map(|it| json!([it["signer"], it["writable"], it["optional"]])).collect();
        assert_eq!(
            flags,
            json!([
                [false, false, false],
                [true, false, false],
                [false, true, false],
                [false, true, true]
            ])
        );
    }
}

#[test]
fn inspect_lists_signers_and_writable_accounts() {
    let server = with(&["idl-legacy"]).serve();
    let (text, _) =
        exits(0, &mut asking(&server, "inspect", &["--format=markdown", "--instruction=sweep"]));
    assert_has(
        &text,
        "| `sweep` | `common.admin` | `treasury`, `receiver` (optional) | `common.config` |",
    );
    assert!(!text.contains("set_admin"), "{text}");
    assert_has(
        exits(2, &mut asking(&server, "inspect", &["--instruction=swep"])).1,
        "did you mean `sweep`",
    );
}

#[test]
fn a_url_is_named_and_not_followed() {
    let found = &report(0, with(&["idl-metadata-url"]), &[])["deployment"];
    assert_eq!(found["idls"], json!([]));
    assert_has(&found["notes"], "lies at `https://idl.example.invalid/registry.json`");
}

#[test]
fn a_bomb_is_refused_and_costs_nothing_else() {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(&vec![b' '; 9 << 20]).unwrap();
    let bomb = borsh::to_vec(&packer.finish().unwrap()).unwrap();
    let cluster =
        with(&["idl-metadata"]).with_changed("idl-legacy", |data| drop(data.splice(40.., bomb)));
    let found = &report(0, cluster, &[])["deployment"];
    assert_has(&found["notes"], "larger than 8 MiB");
    assert_eq!(found["idls"][0]["place"], "Program Metadata");
}

#[test]
fn security_txt_is_marked_as_self_declared_and_stays_text() {
    let fields = "name\0<script>\x1b[2J\0contacts\0[mail](https://example.invalid)\0";
    let text =
        format!("=======BEGIN SECURITY.TXT V1=======\0{fields}=======END SECURITY.TXT V1=======\0");
    let server =
        Cluster::running(None, &[CODE, text.as_bytes()].concat()).with("security-metadata").serve();
    let found = &crate::json(0, &mut asking(&server, "audit", &[]))["deployment"]["security_txt"];
    assert_eq!(
        [&found[0]["fields"]["name"], &found[1]["fields"]["name"]],
        ["<script>\x1b[2J", "Registry"]
    );
    for (format, markup) in [("text", "\x1b"), ("html", "<script"), ("markdown", "[mail](")] {
        let (text, _) = exits(0, &mut asking(&server, "audit", &["--format", format]));
        assert_has(&text, "self-declared");
        assert!(!text.contains(markup), "{text}");
    }
}

#[test]
fn the_idl_on_chain_is_held_against_the_source() {
    let audit = |code, source: &str| {
        let folder = package(source);
        disagreements(&report(code, with(&["idl-metadata"]), &[folder.path().to_str().unwrap()]))
    };
    assert_eq!(audit(0, &repaired()), ["only-in-idl sweep -"]);
    assert_eq!(audit(1, FAULTY), ["signer-only-in-idl set_admin admin", "only-in-idl sweep -"]);
}

#[test]
fn a_local_idl_is_loaded_with_the_source() {
    let (config, admin) =
        (json!({"name": "config", "isMut": true}), json!({"name": "admin", "isSigner": true}));
    let instruction = |accounts: Value| json!({"name": "setAdmin", "accounts": accounts});
    for (file, instruction, expected) in [
        ("target/idl/registry.json", instruction(json!([config, admin])), &[][..]),
        (
            "sdk/idl/Registry.json",
            instruction(json!([admin, config])),
            &["account-order set_admin -"],
        ),
        ("idl.json", instruction(json!([config])), &["only-in-source set_admin admin"]),
        (
            "idl/registry.json",
            instruction(json!([{"name": "config"}, {"name": "admin"}])),
            &["writable-only-in-source set_admin config", "signer-only-in-source set_admin admin"],
        ),
        (
            "idl/registry.json",
            json!({"name": "set_admin", "discriminator": [1], "accounts": [config, admin]}),
            &["discriminator set_admin -"],
        ),
        (
            "idl/registry.json",
            json!({"name": "other"}),
            &["only-in-idl other -", "only-in-source set_admin -"],
        ),
    ] {
        let folder = package(&repaired());
        let idl =
            format!("\u{feff}{:#}", json!({"instructions": [instruction]})).replace('\n', "\r\n");
        write(folder.path(), file, idl);
        assert_eq!(
            disagreements(&crate::json(0, &mut ares(folder.path(), &["audit", "."]))),
            expected,
            "{file}"
        );
    }
}

#[test]
fn a_damaged_local_idl_is_named_and_leaves_the_audit_complete() {
    let folder = package(&repaired());
    write(folder.path(), "idl/registry.json", "{\n<<<<<<<");
    let (text, _) = exits(0, &mut ares(folder.path(), &["audit", "."]));
    assert_has(text, "`idl/registry.json` was not read: it is no IDL in JSON (line 2)");
}

#[test]
fn what_frameworks_add_and_rename_is_no_disagreement() {
    let native = r"
        solana_program::entrypoint!(entry);
        fn entry(_: &Pubkey, accounts: &[AccountInfo], data: &[u8]) -> ProgramResult {
            match data[0] { 0 => process_ping(accounts), 1 => answer(accounts), _ => Err(ProgramError::InvalidArgument) }
        }
        fn process_ping(accounts: &[AccountInfo]) -> ProgramResult { assert!(accounts[0].is_signer); Ok(()) }
        fn answer(accounts: &[AccountInfo]) -> ProgramResult { assert!(accounts[1].is_signer); Ok(()) }";
    let accounts = json!([{"name": "config", "writable": true}, {"name": "admin", "signer": true}, {"name": "event_authority"}, {"name": "program"}]);
    for (source, instructions) in [
        (
            native.to_owned(),
            json!([{"name": "Ping"}, {"name": "Pong", "discriminant": {"type": "u8", "value": 1}}]),
        ),
        (
            repaired().replace("#[derive(Acc", "#[event_cpi] #[derive(Acc"),
            json!([{"name": "set_admin", "accounts": accounts}]),
        ),
    ] {
        let folder = package(&source);
        write(folder.path(), "idl.json", json!({"instructions": instructions}).to_string());
        assert_eq!(
            disagreements(&crate::json(0, &mut ares(folder.path(), &["audit", "."]))),
            [""; 0]
        );
    }
}
