//! Runs, and stores under strain.

use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

use super::*;

fn finished(desk: &Desk) -> BTreeSet<String> {
    let listing = desk.json(0, &["runs"]);
    let runs = list(&listing["runs"]).iter().filter(|run| run["status"] == "finished");
    let whole = runs.inspect(|run| assert_eq!(run["counts"]["findings"], 1));
    whole.map(|run| run["id"].as_str().unwrap().to_owned()).collect()
}

fn run_of(report: &Value) -> String {
    report["memory"]["run"].as_str().unwrap().to_owned()
}

#[test]
fn eight_audits_at_once_are_all_stored() {
    let (desk, program) = (Desk::new(), package(FAULTY));
    let audit = || run_of(&desk.json(1, &["audit", program.path().to_str().unwrap()]));
    let runs: BTreeSet<_> = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(audit)).map(|it| it.join().unwrap()).into()
    });
    assert_eq!((runs.len(), &runs), (8, &finished(&desk)));
    let shown = desk.json(0, &["runs", runs.first().unwrap()]);
    assert_eq!(shown["findings"][0]["class"], "missing-signer");
    assert_has(&shown["checkpoints"]["phases"], r#""engine""#);
}

/// `ARES_TEST_KILLS` sets their number.
#[test]
fn kills_at_random_moments_lose_no_finished_run_and_damage_nothing() {
    let kills = std::env::var("ARES_TEST_KILLS").map_or(20, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let scale = |desk: &Desk| {
        desk.add_program("program", FAULTY);
        let started = Instant::now();
        desk.json(1, &["audit", "program"]);
        started.elapsed()
    };
    // The first audit also creates the store, so it is longer.
    let trial = Desk::new();
    let (first, later) = (scale(&trial), scale(&trial));
    for _ in 0..kills / 20 {
        let (desk, mut reported) = (Desk::new(), BTreeSet::new());
        desk.add_program("program", FAULTY);
        for kill in 0..20 {
            let moment = if kill < 4 { first } else { later }.mul_f64(random.f64() * 1.2);
            let output =
                desk.ares(&["audit", "program", "--format=json"]).timeout(moment).output().unwrap();
            reported
                .extend(serde_json::from_slice(&output.stdout).ok().map(|report| run_of(&report)));
        }
        assert!(finished(&desk).is_superset(&reported));
        exits(0, &mut desk.ares(&["db", "migrate"]));
        let listing = desk.json(0, &["runs"]);
        for run in list(&listing["runs"]).iter().filter(|run| run["status"] != "finished") {
            let report = desk.json(1, &["audit", "--resume", run["id"].as_str().unwrap()]);
            assert_eq!((&report["memory"]["run"], &report["warnings"]), (&run["id"], &json!([])));
        }
    }
}

/// The audit goes on, and says why it has no memory. All else stops.
fn assert_is_refused(desk: &Desk, cause: &str) {
    let name = if desk.is_shared() { "Postgres database `ares_" } else { "ares.db" };
    for arguments in [
        &["runs"][..],
        &["recall", "signer"],
        &["triage"],
        &["ingest", "notes"],
        &["db", "migrate"],
    ] {
        let (_, stderr) = exits(2, &mut desk.ares(arguments));
        assert!(stderr.contains(name) && stderr.contains(cause), "{arguments:?}: {stderr}");
    }
    let report = desk.json(1, &["audit", "program"]);
    assert_eq!((&report["complete"], &report["memory"]["run"]), (&json!(true), &Value::Null));
    assert_has(&report["warnings"][0], name);
    assert_has(exits(1, &mut desk.ares(&["doctor"])).0, cause);
}

#[test]
fn a_newer_store_is_named_and_left_alone() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program"]);
    desk.execute("INSERT INTO ares_migrations (version, name) VALUES (99, 'future')");
    let before = desk.contents();
    assert_is_refused(&desk, "upgrade ares");
    assert!(desk.contents() == before);
}

#[test]
fn a_store_of_the_first_format_is_migrated_whole() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program"]);
    let runs = desk.json(0, &["runs"]);
    let added = include_str!("../../db/sqlite/V2__service.sql").lines();
    for table in
        added.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()).rev()
    {
        desk.execute(&format!("DROP TABLE {table}"));
    }
    desk.execute("DELETE FROM ares_migrations WHERE version > 1");
    assert_eq!(desk.json(0, &["runs"]), runs);
    exits(0, &mut desk.ares(&["credits", "grant", "5"]));
}

#[test]
fn a_damaged_store_is_named_and_never_replaced() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program"]);
    let whole = fs::read(desk.file()).unwrap();
    let zeroed = [&whole[..4096], &vec![0; whole.len() - 4096]].concat();
    for damaged in [
        &b"not a database, though long enough to be taken for one"[..],
        b"",
        &whole[..whole.len() / 2],
        &zeroed,
    ] {
        fs::write(desk.file(), damaged).unwrap();
        assert_is_refused(&desk, "restore it, or move it away");
        assert!(fs::read(desk.file()).unwrap() == damaged);
    }
}

#[test]
fn a_home_that_cannot_be_written_still_gives_a_report() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    let report =
        json_of(1, desk.ares(&["audit", "program"]).env("ARES_HOME", "program/Cargo.toml/home"));
    assert_eq!((&report["complete"], list(&report["findings"]).len()), (&json!(true), 1));
    assert_has(&report["warnings"], "cannot be resumed");
    assert_has(&report["warnings"], "set ARES_HOME");
}

#[test]
fn an_ephemeral_audit_leaves_nothing() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    desk.json(1, &["audit", "program", "--ephemeral"]);
    assert!(!desk.path().join(HOME).exists());
}

#[test]
fn a_run_resumes_from_any_folder_with_its_options_and_refuses_other_source() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    let first = desk.json(0, &["audit", "program", "--fail-on=never"]);
    let run = run_of(&first);
    let mut resume = desk.ares(&["audit", "--resume", &run, "--format=json"]);
    let (again, log) = exits(
        0,
        resume.current_dir(desk.path().join("program/src")).env("ARES_LOG_LEVEL", "debug"),
    );
    assert_eq!(serde_json::from_str::<Value>(&again).unwrap()["findings"], first["findings"]);
    assert_has(log, r#"taken from its checkpoint phase="engine""#);

    fs::rename(desk.path().join("program"), desk.path().join("moved")).unwrap();
    exits(1, &mut desk.ares(&["audit", "--resume", &run, "--source=moved", "--fail-on=high"]));
    desk.add_program("moved", &repaired());
    assert_has(exits(2, &mut desk.ares(&["audit", "--resume", &run])).1, "the source has changed");
    assert_has(exits(2, &mut desk.ares(&["audit", "--resume=../runs"])).1, "`ares runs` lists");
    assert_eq!(finished(&desk), [run].into());
}

#[test]
fn only_the_newest_complete_runs_keep_their_checkpoints() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    desk.write("empty/README.md", "");
    desk.json(3, &["audit", "empty"]);
    (0..22).for_each(|_| drop(desk.json(1, &["audit", "program"])));
    let listing = desk.json(0, &["runs"]);
    let kept: Vec<_> =
        list(&listing["runs"]).iter().map(|run| !run["checkpoints"].is_null()).collect();
    assert_eq!(kept, [&[true; 20][..], &[false, false, true]].concat());
}

/// A finished run with a decision, and one that was killed, as release 0.1.0 left them.
#[test]
fn runs_of_the_first_release_list_and_resume() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    exits(0, &mut desk.ares(&["db", "migrate"]));
    let folder = desk.path().canonicalize().unwrap();
    let stored = include_str!("runs-v1.json").replace("{folder}", folder.to_str().unwrap());
    let stored: Value = serde_json::from_str(&stored).unwrap();
    list(&stored["rows"]).iter().for_each(|row| desk.execute(row.as_str().unwrap()));
    for (file, text) in stored["files"].as_object().unwrap() {
        desk.write(&format!("{HOME}/{file}"), text.as_str().unwrap());
    }

    let listing = desk.json(0, &["runs"]);
    let [stopped, ended] = list(&listing["runs"]) else { panic!("{listing}") };
    assert_eq!([&stopped["status"], &ended["status"]], ["stopped", "finished"]);
    // The stopped run had `--fail-on never`.
    for (run, code) in [(stopped, 0), (ended, 1)] {
        let report = desk.json(code, &["audit", "--resume", run["id"].as_str().unwrap()]);
        let triage = &report["memory"]["findings"][0]["triage"];
        assert_eq!(
            [&triage["reason"], &triage["guards_changed"]],
            [&json!("a crank"), &json!(false)]
        );
    }
    assert_eq!(finished(&desk).len(), 2);
}

/// The first format, as its release wrote it.
#[test]
fn a_store_of_format_1_opens_whole() {
    let desk = Desk::local();
    fs::create_dir(desk.path().join(HOME)).unwrap();
    desk.execute(include_str!("../../db/sqlite/V1__start.sql"));
    desk.execute(include_str!("store-v1.sql"));
    desk.add_program("program", FAULTY);
    assert_eq!(finished(&desk).len(), 1);
    assert_eq!(desk.recalled("quokka"), ["A quokka may cancel twice."]);
    let triage = &desk.json(1, &["audit", "program"])["memory"]["findings"][0]["triage"];
    assert_eq!(
        (&triage["reason"], &triage["guards_changed"]),
        (&json!("A vote comes first"), &json!(false))
    );
    // The recorded checksum shows that the migration was not edited.
    let first = refinery_core::Migration::unapplied(
        "V1__start",
        include_str!("../../db/sqlite/V1__start.sql"),
    );
    assert_has(include_str!("store-v1.sql"), &first.unwrap().checksum().to_string());
}

#[test]
fn a_decision_of_format_1_outlives_the_rule_that_made_its_finding() {
    let desk = Desk::local();
    fs::create_dir(desk.path().join(HOME)).unwrap();
    desk.execute(include_str!("../../db/sqlite/V1__start.sql"));
    desk.add_program("program", FAULTY);
    let project = fs::canonicalize(desk.path().join("program")).unwrap();
    let rows = include_str!("store-v1.sql").replace("08efe53eb3ff7242", "0123456789abcdef");
    desk.execute(&rows.replace("/team/program", project.to_str().unwrap()));
    let triage = &desk.json(1, &["audit", "program"])["memory"]["findings"][0]["triage"];
    assert_eq!(triage["reason"], "A vote comes first");
}

#[test]
fn a_resumed_run_writes_where_it_was_to_and_needs_its_record_of_the_source() {
    let desk = Desk::local();
    desk.add_program("program", FAULTY);
    exits(2, &mut desk.ares(&["audit", "nowhere"]));
    exits(
        0,
        desk.ares(&["audit", "program", "--format=json", "-o", "out.json"])
            .env("ARES_FAIL_ON", "never"),
    );
    let (output, runs) = (desk.path().join("out.json"), desk.path().join(HOME).join("runs"));
    let run = run_of(&serde_json::from_slice(&fs::read(&output).unwrap()).unwrap());
    assert_eq!(fs::read_dir(&runs).unwrap().count(), 1);
    fs::remove_file(&output).unwrap();
    assert_eq!(exits(0, &mut desk.ares(&["audit", "--resume", &run])).0, "");
    assert_has(fs::read_to_string(output).unwrap(), r#""schema_version""#);
    fs::write(runs.join(&run).join("source.json"), "\"cut").unwrap();
    assert_has(exits(2, &mut desk.ares(&["audit", "--resume", &run])).1, "source.json` is damaged");
}
