//! Who can upgrade, and how that is graded.

use serde_json::json;

use crate::cluster::{Cluster, encoded, key, program, program_data};
use crate::common::exits;
use crate::http::{Reply, Server};
use crate::{asking, assert_has, findings, report};

const UNKNOWN: &str = "medium: A PDA whose controller is unknown can replace the program";

fn under(name: &str) -> Cluster {
    Cluster::deployed(Some(encoded(name, "authority"))).with(name)
}

fn upgraded_by(cluster: Cluster, name: &str) -> Cluster {
    let [account, authority, owner] = ["address", "authority", "owner"].map(|it| encoded(name, it));
    cluster.with_transaction(&[key(), program(), &program_data(), account, authority, owner])
}

#[test]
fn each_controller_is_found_and_graded_in_six_round_trips() {
    for (name, finding, details) in [
        (
            "squads-v4",
            "info: A 3 of 5 multisig can replace the program after a time lock",
            json!({"kind": "squads", "version": 4, "threshold": 3, "time_lock_seconds": 86400, "config_authority": null}),
        ),
        (
            "squads-v4-no-lock",
            "low: A 2 of 3 multisig can replace the program at once",
            json!({"vault_index": 2}),
        ),
        (
            "squads-v4-one",
            "high: Any one voter of a multisig can replace the program",
            json!({"threshold": 1}),
        ),
        (
            "squads-v4-controlled",
            "high: One key can rewrite the 3 of 5 multisig that upgrades the program",
            json!({"config_authority": key()}),
        ),
        (
            "squads-v3",
            "low: A 2 of 4 multisig can replace the program at once",
            json!({"version": 3, "vault_index": 1}),
        ),
        (
            "governance",
            "info: A governance vote can replace the program after a time lock",
            json!({"kind": "governance", "realm": encoded("governance", "realm"), "community_threshold_percent": 60, "time_lock_seconds": 172_800}),
        ),
        (
            "governance-treasury",
            "low: A governance vote can replace the program at once",
            json!({"community_threshold_percent": null, "council_threshold_percent": 50, "time_lock_seconds": 0}),
        ),
        (
            "governance-own-program",
            "medium: A separate governance program can replace the program",
            json!({"is_shared_instance": false}),
        ),
    ] {
        let server = upgraded_by(under(name), name).serve();
        let report =
            crate::json(finding.starts_with("high").into(), &mut asking(&server, "audit", &[]));
        assert_eq!(findings(&report), [finding]);
        for (field, value) in details.as_object().unwrap() {
            assert_eq!(&report["deployment"]["authority"][field], value, "{name}: {field}");
        }
        assert!(server.requests().len() <= 6, "{name}: {}", server.requests().len());
    }
}

#[test]
fn a_multisig_that_never_upgraded_is_found_in_its_vaults_history() {
    let [multisig, vault] = ["address", "authority"].map(|it| encoded("squads-v4", it));
    let cluster = under("squads-v4")
        .with_transaction(&[key(), &program_data(), vault])
        .with_transaction(&[key(), multisig, vault]);
    assert_eq!(report(0, cluster, &[])["deployment"]["authority"]["multisig"], multisig);
}

#[test]
fn a_time_lock_of_a_second_counts_as_none() {
    let cluster = under("squads-v4")
        .with_changed("squads-v4", |data| data[74..78].copy_from_slice(&[1, 0, 0, 0]));
    let report = report(0, upgraded_by(cluster, "squads-v4"), &[]);
    assert_eq!(findings(&report), ["low: A 3 of 5 multisig can replace the program at once"]);
}

#[test]
fn a_transaction_that_the_node_has_lost_is_passed_over() {
    let cluster = upgraded_by(upgraded_by(under("squads-v4"), "squads-v4"), "squads-v4");
    let server = Server::start(move |request| match request.body["params"][0] == "0" {
        true => Reply::status(200, json!({"error": {"code": -32009, "message": "Slot skipped"}})),
        false => cluster.answer(request),
    });
    assert_eq!(
        crate::json(0, &mut asking(&server, "audit", &[]))["deployment"]["authority"]["kind"],
        "squads"
    );
}

#[test]
fn a_multisig_that_only_stands_beside_the_authority_is_not_believed() {
    let decoy = upgraded_by(under("squads-v4-one").with("squads-v4"), "squads-v4");
    assert_eq!(findings(&report(0, decoy, &[])), [UNKNOWN]);
}

#[test]
fn a_copy_of_a_multisig_under_another_program_is_not_believed() {
    let mut data = Vec::new();
    let cluster = under("squads-v4").with_changed("squads-v4", |own| data.clone_from(own));
    let forged = cluster.with_account(encoded("squads-v4", "address"), program(), false, data);
    assert_eq!(findings(&report(0, upgraded_by(forged, "squads-v4"), &[])), [UNKNOWN]);
}

#[test]
fn with_no_history_the_user_can_name_the_multisig_and_that_is_checked() {
    let naming =
        |name| report(0, under("squads-v4").with(name), &["--multisig", encoded(name, "address")]);
    assert_eq!(naming("squads-v4")["deployment"]["authority"]["threshold"], 3);
    let wrong = naming("squads-v3");
    assert_eq!(findings(&wrong), [UNKNOWN]);
    assert_has(&wrong["deployment"]["notes"], "does not control");
}

#[test]
fn a_baseline_accepts_an_authority_only_until_it_changes_hands() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.json");
    let run = |code, authority, option| {
        exits(
            code,
            asking(&Cluster::deployed(Some(authority)).serve(), "audit", &[option]).arg(&file),
        )
    };
    run(0, key(), "--write-baseline");
    run(0, key(), "--baseline");
    run(1, program(), "--baseline");
}
