//! `ares audit` and `ares explain`, through the real binary.

mod common;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use common::{FAULTY, MANIFEST, ares, exits, package, repaired, write};
use serde_json::{Value, json};
use tempfile::TempDir;

#[track_caller]
fn audit(code: i32, folder: &Path, source: &str) -> Value {
    let (stdout, _) = exits(code, &mut ares(folder, &["audit", source, "--format", "json"]));
    serde_json::from_str(&stdout).unwrap()
}

fn lost_paths(report: &Value) -> Vec<&str> {
    let losses = report["analyzers"][0]["losses"].as_array().unwrap();
    losses.iter().map(|loss| loss["path"].as_str().unwrap()).collect()
}

#[test]
fn a_sound_program_exits_0() {
    let report = audit(0, package(&repaired()).path(), ".");
    assert_eq!(report["complete"], true);
    // The one-step change of admin is a note, which fails no run.
    let severities: Vec<_> =
        report["findings"].as_array().unwrap().iter().map(|finding| &finding["severity"]).collect();
    assert_eq!(severities, ["info"]);
    assert_eq!(report["analyzers"][0]["outcome"], "ok");
    assert_eq!(report["programs"][0]["instructions"], 1);
}

#[test]
fn the_example_has_its_planted_faults_and_no_others() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/vault");
    let report = audit(1, TempDir::new().unwrap().path(), example);
    let fixes = report["findings"].as_array().unwrap().iter().map(|finding| &finding["fix"]);
    assert_eq!(
        Vec::from_iter(fixes),
        [
            "Declare `admin` as `Signer<'info>`.",
            "Add `has_one = owner` to the constraints of `position`.",
            "Add `constraint = destination.key() != source.key()` to the constraints of \
             `destination`.",
        ]
    );
}

#[test]
fn a_finding_exits_1_unless_fail_on_allows_it() {
    let folder = package(FAULTY);
    let finding = &audit(1, folder.path(), ".")["findings"][0];
    assert_eq!(
        [&finding["id"], &finding["class"], &finding["verdict"]],
        ["ARES-001", "missing-signer", "supported"]
    );
    assert_eq!(
        [&finding["location"]["file"], &finding["location"]["line"]],
        [&json!("src/lib.rs"), &json!(19)]
    );
    exits(
        0,
        &mut ares(
            folder.path(),
            &["audit", "--source", ".", "--fail-on", "never", "--offline", "--ephemeral"],
        ),
    );
}

#[test]
fn wrong_usage_exits_2_and_says_what_to_do() {
    let folder = package(FAULTY);
    let cases: [(&[&str], &str); 8] = [
        (&["audit"], "ares audit ."),
        (&["audit", "nowhere"], "cannot open `nowhere`"),
        (&["audit", ".", "--source", "."], "cannot be used with"),
        (&["audit", ".", "--format", "pdf"], "markdown"),
        (&["audit", ".", "--root", "src"], "contains the source"),
        (&["audit", ".", "--output", "nowhere/report"], "create it first"),
        (&["audit", ".", "--env-file", "nowhere"], "env file `nowhere`"),
        (&["explain", "missing-singer"], "did you mean `missing-signer`"),
    ];
    for (arguments, advice) in cases {
        let (stdout, stderr) = exits(2, &mut ares(folder.path(), arguments));
        assert!(stdout.is_empty() && stderr.contains(advice), "{arguments:?}: {stderr}");
    }
}

#[test]
fn no_program_exits_3_with_a_warning_on_top_of_every_format() {
    for folder in [TempDir::new().unwrap(), package("pub fn add() {}")] {
        for format in ["text", "json", "sarif", "markdown"] {
            let (stdout, _) =
                exits(3, &mut ares(folder.path(), &["audit", ".", "--format", format]));
            assert!(
                stdout.lines().take(15).any(|line| line.contains("no Solana program")),
                "{stdout}"
            );
        }
    }
}

#[test]
fn a_bad_file_costs_only_itself_and_is_named() {
    let deep = format!("const A: u8 = {}1{};", "(".repeat(200_000), ")".repeat(200_000));
    let contents: [&[u8]; 5] = [
        b"fn broken( {",
        b"// caf\xe9",
        deep.as_bytes(),
        b"macro_rules! again { () => { again!(); again!(); } } again!();",
        b"#[path = \"lib.rs\"] mod cycle;",
    ];
    for contents in contents {
        for (library, code) in [(FAULTY.to_owned(), 1), (repaired(), 3)] {
            let folder = package(&(library + "mod bad;"));
            write(folder.path(), "src/bad.rs", contents);
            let report = audit(code, folder.path(), ".");
            assert_eq!(report["analyzers"][0]["outcome"], "degraded");
            assert!(lost_paths(&report).contains(&"src/bad.rs"), "{report:#}");
        }
    }
}

#[test]
fn a_value_without_end_costs_only_its_instruction() {
    let doubling = "let a = Pair { a, b: a };".repeat(300);
    let chain = "a = a + 1;".repeat(5_000);
    for body in ["let mut a = Pair { a: 0 }; a.a = &mut a;", &doubling, &chain] {
        let handler = format!(
            "pub fn grow(ctx: Context<SetAdmin>, mut a: u64) -> Result<()> {{
                {body} ctx.accounts.config.admin = a; Ok(())
            }}
            pub fn set_admin"
        );
        let report = audit(1, package(&FAULTY.replace("pub fn set_admin", &handler)).path(), ".");
        assert_eq!(report["programs"][0]["instructions"], 2);
        assert_eq!(report["findings"][0]["class"], "missing-signer");
    }
}

#[test]
fn a_broken_manifest_does_not_hide_a_finding() {
    let folder = package(FAULTY);
    write(folder.path(), "Cargo.toml", "[package");
    assert_eq!(lost_paths(&audit(1, folder.path(), ".")), ["Cargo.toml"]);
}

#[test]
fn line_ends_marks_and_folder_names_change_nothing() {
    let audit = |folder: &Path, name| {
        let mut report = audit(1, folder, name);
        report["memory"]["run"].take();
        report
    };
    let expected = audit(package(FAULTY).path(), ".");
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for name in ["my prögram [v2] #1", ".hidden", "target", "node_modules"] {
        let folder = TempDir::new().unwrap();
        write(&folder.path().join(name), "Cargo.toml", windows(MANIFEST));
        write(&folder.path().join(name), "src/lib.rs", windows(FAULTY));
        assert_eq!(audit(folder.path(), name), expected, "{name}");
    }
}

#[test]
fn a_single_file_or_a_folder_of_files_needs_no_manifest() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "loose/registry.rs", FAULTY);
    for source in ["loose", "loose/registry.rs"] {
        assert_eq!(
            audit(1, folder.path(), source)["findings"][0]["location"]["file"],
            "registry.rs"
        );
    }
}

#[test]
fn sarif_paths_start_at_the_checkout() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), ".git/HEAD", "");
    write(folder.path(), "my programs/lib.rs", FAULTY);
    let (stdout, _) =
        exits(1, &mut ares(folder.path(), &["audit", "my programs", "--format", "sarif"]));
    assert!(stdout.contains(r#""uri": "my%20programs/lib.rs""#), "{stdout}");
}

#[test]
fn features_choose_the_code_that_is_read() {
    let guarded = "#[cfg(feature = \"strict\")] pub admin: Signer<'info>,
        #[cfg(not(feature = \"strict\"))] pub admin: AccountInfo";
    let folder = package(&FAULTY.replace("pub admin: AccountInfo", guarded));
    write(folder.path(), "Cargo.toml", format!("{MANIFEST}[features]\nstrict = []"));
    exits(1, &mut ares(folder.path(), &["audit", "."]));
    let (stdout, _) = exits(0, &mut ares(folder.path(), &["audit", ".", "--features", "strict"]));
    assert!(stdout.contains("features: strict"), "{stdout}");
}

#[test]
fn output_goes_to_the_file_without_colour() {
    let folder = package(FAULTY);
    let (expected, _) = exits(1, &mut ares(folder.path(), &["audit", "."]));
    let mut to_file = ares(folder.path(), &["audit", ".", "--output", "report.txt"]);
    assert_eq!(exits(1, to_file.env("CLICOLOR_FORCE", "1")).0, "");
    assert_eq!(fs::read_to_string(folder.path().join("report.txt")).unwrap(), expected);
    assert!(expected.contains("pub admin: AccountInfo") && !expected.contains('\u{1b}'));
}

#[test]
fn flags_beat_the_environment_which_beats_an_env_file_that_was_asked_for() {
    let folder = package(FAULTY);
    write(folder.path(), ".env", "\u{feff}ARES_FAIL_ON=never\r\n");
    let audit = |more: &[&str]| ares(folder.path(), &[&["audit", "."], more].concat());
    exits(1, &mut audit(&[]));
    exits(0, &mut audit(&["--env-file", ".env"]));
    exits(0, audit(&[]).env("ARES_HOME", folder.path()));
    exits(1, audit(&["--env-file", ".env"]).env("ARES_FAIL_ON", "low"));
    exits(0, audit(&["--fail-on", "never"]).env("ARES_FAIL_ON", "low"));
    exits(2, audit(&[]).env("ARES_FAIL_ON", "sometimes"));
    exits(1, &mut audit(&["--env-file", concat!(env!("CARGO_MANIFEST_DIR"), "/.env.example")]));
}

#[test]
fn a_value_in_an_env_file_stays_as_typed() {
    let folder = package(FAULTY);
    write(folder.path(), "own.env", r"ARES_FAIL_ON=a$HOME\n${b}");
    let (_, stderr) = exits(2, &mut ares(folder.path(), &["audit", ".", "--env-file=own.env"]));
    assert!(stderr.contains(r"`a$HOME\n${b}`"), "{stderr}");
}

#[test]
fn a_misspelt_variable_is_named_with_the_nearest_and_without_its_value() {
    let folder = TempDir::new().unwrap();
    let explain = || ares(folder.path(), &["explain", "--env-file=own.env"]);
    for (name, nearest) in [
        ("ARES_FAILON", "ARES_FAIL_ON"),
        ("ares_llm", "ARES_LLM"),
        ("ARSE_LOG_LEVEL", "ARES_LOG_LEVEL"),
        ("ARES_DB_URL", "ARES_DATABASE_URL"),
    ] {
        write(folder.path(), "own.env", "");
        let (_, of_environment) = exits(0, explain().env(name, "s3cret"));
        write(folder.path(), "own.env", format!("{name}=s3cret"));
        for stderr in [of_environment, exits(0, &mut explain()).1] {
            let is_named = stderr.contains(name) && stderr.trim_end().ends_with(nearest);
            assert!(is_named && !stderr.contains("s3cret"), "{stderr}");
        }
    }
    write(folder.path(), "own.env", "ARES_FAIL_ON=low\nSHARES_HELD=3");
    assert_eq!(exits(0, explain().env("ARES_BIN", "ares")).1, "");
}

#[test]
fn a_closed_pipe_keeps_the_exit_code() {
    let folder = package(FAULTY);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_ares"));
    command.args(["audit", "--fail-on=low"]).arg(folder.path()).env("ARES_HOME", folder.path());
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("pipe"));
}

#[test]
fn explain_shows_a_page_for_every_rule_that_it_lists() {
    let folder = TempDir::new().unwrap();
    let (list, _) = exits(0, &mut ares(folder.path(), &["explain"]));
    assert!(list.contains("missing-signer"));
    for class in list.lines().filter_map(|line| line.split(' ').next()) {
        let page = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("rules/{class}.md"));
        assert_eq!(
            exits(0, &mut ares(folder.path(), &["explain", class])).0,
            fs::read_to_string(page).unwrap()
        );
    }
}

#[cfg(unix)]
mod links {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_loop_is_named_and_the_rest_is_audited() {
        let folder = package(FAULTY);
        symlink("..", folder.path().join("src/again")).unwrap();
        assert_eq!(lost_paths(&audit(1, folder.path(), ".")), ["src/again"]);
    }

    #[test]
    fn nothing_outside_the_border_is_read() {
        let (outside, folder) = (package(FAULTY), package("mod outside;"));
        symlink(outside.path().join("src/lib.rs"), folder.path().join("src/outside.rs")).unwrap();
        let report = audit(3, folder.path(), ".");
        assert_eq!(report["programs"], json!([]));
        assert!(lost_paths(&report).contains(&"src/outside.rs"));
    }

    #[test]
    fn the_target_cannot_redirect_the_report() {
        let (outside, folder) = (package("precious"), package(FAULTY));
        let precious = outside.path().join("src/lib.rs");
        symlink(&precious, folder.path().join("report.md")).unwrap();
        exits(2, &mut ares(folder.path(), &["audit", ".", "--output", "report.md"]));
        assert_eq!(fs::read_to_string(precious).unwrap(), "precious");
    }
}
