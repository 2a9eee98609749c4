//! What stands at an address.

use serde_json::json;

use crate::cluster::{CODE, Cluster, HASH, LOADER, SYSTEM, key, program, program_data};
use crate::common::exits;
use crate::{asking, assert_has, findings, report, status};

const NOT_AUDITED: &str = "logic was not audited";

#[test]
fn an_upgradeable_program_is_described_in_two_round_trips_and_one_to_the_verifier() {
    let server = Cluster::deployed(Some(key())).serve();
    let report = crate::json(1, &mut asking(&server, "audit", &[]));
    let found = &report["deployment"];
    let facts =
        ["state", "loader", "size", "last_deployed_slot", "executable_hash"].map(|it| &found[it]);
    assert_eq!(json!(facts), json!(["upgradeable", "v3", CODE.len() + 100, 4200, HASH]));
    assert_eq!(found["authority"], json!({"address": key(), "kind": "key"}));
    assert_eq!(findings(&report), ["high: One key can replace the program"]);
    let finding = &report["findings"][0];
    assert_eq!(
        json!([finding["class"], finding["verdict"], finding["location"], finding["instruction"]]),
        json!(["upgrade-authority", "supported", null, null])
    );
    assert_eq!(
        [&status(&report, "onchain")["outcome"], &status(&report, "engine")["outcome"]],
        ["ok", "skipped"]
    );
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn an_immutable_program_is_clean_whatever_authority_it_once_had() {
    let report = report(0, Cluster::deployed(None), &[]);
    assert_eq!(report["deployment"]["state"], "immutable");
    assert_eq!((&report["complete"], &report["findings"]), (&json!(true), &json!([])));
}

#[test]
fn every_format_starts_by_saying_that_the_logic_was_not_audited() {
    let server = Cluster::deployed(None).serve();
    for format in ["text", "markdown", "json", "sarif", "html"] {
        let (text, _) = exits(0, &mut asking(&server, "audit", &["--format", format]));
        let shown = text.split("<body>").last().unwrap();
        assert_has(&shown[..shown.floor_char_boundary(400)], NOT_AUDITED);
        assert!(format == "sarif" || shown.contains(HASH), "{format}");
    }
}

#[test]
fn where_no_program_runs_each_case_has_its_own_answer_and_none_is_clean() {
    let deployed = || Cluster::deployed(Some(key()));
    let holding =
        |owner, data: &[u8]| Cluster::default().with_account(program(), owner, false, data.into());
    for (cluster, state, words) in [
        (Cluster::default(), "not-on-cluster", "--cluster"),
        (deployed().without(&program_data()), "closed", "its code is gone"),
        (
            deployed().with_account(&program_data(), SYSTEM, false, Vec::new()),
            "closed",
            "is closed",
        ),
        (holding(SYSTEM, &[]), "not-a-program", "wallet"),
        (holding(key(), CODE), "not-a-program", "data account"),
        (holding(LOADER, &[1, 0, 0, 0, 0]), "not-a-program", "buffer"),
    ] {
        let report = report(3, cluster, &[]);
        assert_eq!(
            (&report["deployment"]["state"], &report["complete"]),
            (&json!(state), &json!(false))
        );
        assert_has(&report, words);
    }
}

#[test]
fn the_other_loaders_are_told_apart() {
    let owner = solana_address::Address::from_str_const(key());
    let version_4 =
        |status: u64| [&7_u64.to_le_bytes(), owner.as_ref(), &status.to_le_bytes(), CODE].concat();
    let v4 = "LoaderV411111111111111111111111111111111111";
    for (owner, data, code, expected) in [
        (
            "BPFLoader1111111111111111111111111111111111",
            CODE.into(),
            0,
            json!(["v1", "immutable", HASH]),
        ),
        (
            "BPFLoader2111111111111111111111111111111111",
            CODE.into(),
            0,
            json!(["v2", "immutable", HASH]),
        ),
        (
            "NativeLoader1111111111111111111111111111111",
            b"vote".into(),
            0,
            json!(["native", "built-in", null]),
        ),
        (v4, version_4(0), 3, json!(["v4", "closed", null])),
        (v4, version_4(1), 1, json!(["v4", "upgradeable", HASH])),
        (v4, version_4(2), 0, json!(["v4", "immutable", HASH])),
    ] {
        let found = &report(
            code,
            Cluster::default().with_account(program(), owner, true, data),
            &[],
        )["deployment"];
        assert_eq!(json!([found["loader"], found["state"], found["executable_hash"]]), expected);
    }
}

#[test]
fn a_truncated_header_fails_and_never_passes_for_immutable() {
    let cut = Cluster::deployed(Some(key())).with_account(
        &program_data(),
        LOADER,
        false,
        vec![3, 0, 0, 0, 1],
    );
    assert_eq!(status(&report(3, cut, &[]), "onchain")["outcome"], "failed");
}
