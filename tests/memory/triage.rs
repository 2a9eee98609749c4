//! Decisions on findings, and what later audits make of them.

use super::*;

const EFFECT: &str = "ctx.accounts.config.admin = successor;";

fn guarded_by(condition: &str) -> String {
    FAULTY
        .replace(EFFECT, &format!("require!({condition}, ErrorCode::ConstraintRaw);\n{EFFECT}"))
        .replace(
            "pub admin: Pubkey,",
            "pub admin: Pubkey,\npub quorum_left: u64,\npub cooldown_left: u64,",
        )
}

fn notes(report: &Value) -> &Value {
    &report["memory"]["findings"][0]
}

#[test]
fn a_decision_is_shown_in_every_format_and_changes_no_finding_and_no_exit_code() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    let first = desk.json(1, &["audit", "program"]);
    let fingerprint = first["findings"][0]["fingerprint"].as_str().unwrap();
    for decision in ["confirmed", "accepted", "false"] {
        let reason = format!("<b>{decision}</b> [x](y)");
        exits(
            0,
            &mut desk.ares(&["triage", fingerprint, decision, "--reason", &reason, "--by=tester"]),
        );
        let next = desk.json(1, &["audit", "program"]);
        assert_eq!((&next["findings"], &next["hidden"]), (&first["findings"], &json!([])));
        let triage = &notes(&next)["triage"];
        assert_eq!(
            [&triage["decision"], &triage["reason"], &triage["by"]],
            [decision, &reason, "tester"]
        );
    }
    for (format, reason) in [
        ("text", "<b>false"),
        ("markdown", r"\<b\>false"),
        ("html", "&lt;b&gt;false"),
        ("sarif", r"\\[x\\]"),
    ] {
        let (report, _) = exits(1, &mut desk.ares(&["audit", "program", "--format", format]));
        assert_has(&report, "Marked false by tester");
        assert_has(report, reason);
    }
    assert_eq!(desk.json(1, &["audit", "program", "--ephemeral"])["memory"], Value::Null);
}

#[test]
fn a_change_of_guards_is_named_and_moved_code_is_no_change() {
    let desk = Desk::new();
    let audit = |library: &str| {
        desk.add_program("program", library);
        let report = json_of(1, desk.ares(&["audit", "program"]).env("ARES_SHARE_SOURCE", "true"));
        notes(&report)["triage"].clone()
    };
    let original = guarded_by("ctx.accounts.config.quorum_left == 0");
    audit(&original);
    let run = desk.json(0, &["runs"])["runs"][0]["id"].clone();
    desk.json(
        0,
        &[
            "triage",
            "ares-001",
            "Accepted",
            "--reason=A vote comes first",
            "--run",
            run.as_str().unwrap(),
        ],
    );
    assert_eq!(audit(&format!("// A comment\n\n{original}"))["guards_changed"], false);

    let changed = audit(&guarded_by("ctx.accounts.config.cooldown_left == 0"));
    assert_has(&changed["guards_lost"], "quorum_left");
    assert_has(&changed["guards_gained"], "cooldown_left");
    assert_has(
        exits(1, &mut desk.ares(&["audit", "program"])).0,
        "The guards around it have changed",
    );
}

#[test]
fn a_shared_store_gets_no_source_unless_the_user_opts_in_and_still_sees_a_change() {
    let desk = Desk::new();
    desk.add_program("program", &guarded_by("ctx.accounts.config.quorum_left == 0"));
    let report = desk.json(1, &["audit", "program"]);
    let finding = &report["findings"][0];
    desk.json(
        0,
        &["triage", finding["fingerprint"].as_str().unwrap(), "confirmed", "--reason=Seen"],
    );
    let quotes =
        ["quorum_left", finding["title"].as_str().unwrap(), finding["fix"].as_str().unwrap()];
    assert_eq!(quotes.map(|quote| desk.contents().contains(quote)), [!desk.is_shared(); 3]);

    desk.add_program("program", FAULTY);
    let triage = notes(&desk.json(1, &["audit", "program"]))["triage"].clone();
    assert_eq!(
        (&triage["guards_changed"], triage["guards_lost"][0].is_null()),
        (&json!(true), desk.is_shared())
    );
    exits(1, desk.ares(&["audit", "program"]).env("ARES_SHARE_SOURCE", "true"));
    assert_has(desk.contents(), quotes[1]);
}

#[test]
fn a_finding_shows_known_bugs_of_its_class_and_those_that_the_team_confirmed() {
    let desk = Desk::new();
    desk.add_program("one", FAULTY);
    desk.add_program("two", &FAULTY.replace("registry", "roster"));
    desk.write("two/Cargo.toml", MANIFEST.replace("registry", "roster"));
    let first = desk.json(1, &["audit", "one"]);
    let similar = &notes(&first)["similar"][0];
    assert_eq!([&similar["kind"], &similar["class"]], ["bug", "missing-signer"]);

    let fingerprint = first["findings"][0]["fingerprint"].as_str().unwrap();
    let has_playbook =
        |program| desk.json(1, &["audit", program]).to_string().contains(r#""kind":"playbook""#);
    desk.json(0, &["triage", fingerprint, "confirmed", "--reason=Anyone can take over as admin"]);
    assert_eq!([has_playbook("one"), has_playbook("two")], [false, true]);
    desk.json(0, &["triage", fingerprint, "false", "--reason=On second thought"]);
    assert!(!has_playbook("two"));
}

#[test]
fn a_decision_belongs_to_its_repository_wherever_that_is_cloned() {
    let desk = Desk::new();
    let remotes = [
        ("a", "https://token@example.org/team/app.git"),
        ("b", "git@example.org:team/app"),
        ("c", "https://example.org/rival/app"),
    ];
    for (folder, remote) in remotes {
        desk.add_program(folder, FAULTY);
        for arguments in [&["init", "--quiet"][..], &["remote", "add", "origin", remote]] {
            exits(0, Command::new("git").current_dir(desk.path().join(folder)).args(arguments));
        }
    }
    let fingerprint = desk.json(1, &["audit", "a"])["findings"][0]["fingerprint"].clone();
    desk.json(1, &["audit", "c"]);
    let ambiguous =
        exits(2, &mut desk.ares(&["triage", fingerprint.as_str().unwrap(), "false", "--reason=x"]));
    assert_has(ambiguous.1, "choose with --run");
    let in_clone = |code| {
        exits(
            code,
            desk.ares(&["triage", "ARES-001", "false", "--reason", "- x"])
                .current_dir(desk.path().join("b")),
        )
    };
    assert_has(in_clone(2).1, "the last audit was of another project");
    desk.json(1, &["audit", "b"]);
    in_clone(0);
    let other_project =
        |folder| notes(&desk.json(1, &["audit", folder]))["triage"]["other_project"].clone();
    assert_eq!(
        [other_project("b"), other_project("c")],
        [Value::Null, json!("https://example.org/team/app")]
    );
}

#[test]
fn a_decision_needs_a_reason_and_a_finding_that_exists() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    let run = desk.json(1, &["audit", "program"])["memory"]["run"].clone();
    for (arguments, advice) in [
        (&["triage", "ARES-001", "false"][..], "--reason"),
        (
            &["triage", "ARES-001", "false", "--reason= ", "--run", run.as_str().unwrap()],
            "give some words",
        ),
        (
            &["triage", "ARES-009", "false", "--reason=x", "--run", run.as_str().unwrap()],
            "lists its findings",
        ),
        (&["triage", "0123456789abcdef", "false", "--reason=x"], "no run has a finding"),
    ] {
        assert_has(exits(2, &mut desk.ares(arguments)).1, advice);
    }
    assert_eq!(desk.json(0, &["triage"])["decisions"], json!([]));
}

#[test]
fn a_key_in_the_source_reaches_no_store() {
    let desk = Desk::local();
    desk.add_program("program", &guarded_by("ctx.accounts.config.quorum_left == 0"));
    exits(1, desk.ares(&["audit", "program"]).env("OPENROUTER_API_KEY", "quorum_left"));
    assert!(desk.contents().contains("[redacted]") && !desk.contents().contains("quorum_left"));
}

#[cfg(unix)]
#[test]
fn a_pipe_in_place_of_the_git_config_does_not_hang_the_audit() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    exits(0, Command::new("git").args(["init", "--quiet", "program"]).current_dir(desk.path()));
    let config = desk.path().join("program/.git/config");
    std::fs::remove_file(&config).unwrap();
    exits(0, Command::new("mkfifo").arg(config));
    assert!(desk.json(1, &["audit", "program"])["memory"]["run"].is_string());
}
