//! The tests that `--emit-tests` writes are compiled, and run against both twins.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::common::{ares, exits, write};
use super::programs::{deploy, project, source};

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Compiles with the libraries that ares itself was linked to, which saves minutes over Cargo.
fn compile(tests: &Path, test: &Path) -> PathBuf {
    let built = std::env::current_exe().unwrap().with_file_name("");
    let libraries = |name: &str| {
        let start = format!("lib{}-", name.replace('-', "_"));
        let is_wanted = move |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.starts_with(&start) && name.ends_with(".rlib")
        };
        files(&built).filter(is_wanted)
    };
    let vm =
        libraries("litesvm").max_by_key(|it| it.metadata().unwrap().modified().unwrap()).unwrap();
    let used = String::from_utf8_lossy(&fs::read(vm.with_extension("rmeta")).unwrap()).into_owned();

    let manifest: toml::Table =
        fs::read_to_string(tests.join("Cargo.toml")).unwrap().parse().unwrap();
    let (mut rustc, program) = (Command::new("rustc"), test.with_extension("exe"));
    for (name, wanted) in manifest["dev-dependencies"].as_table().unwrap() {
        let version = wanted.get("version").unwrap_or(wanted).as_str().unwrap();
        let major = version.trim_start_matches('=').split('.').next().unwrap();
        let fits = |library: &PathBuf| {
            let stem = &library.file_stem().unwrap().to_str().unwrap()["lib".len()..];
            let sources = fs::read_to_string(built.join(stem).with_extension("d")).unwrap();
            sources.contains(&format!("/{name}-{major}."))
                && used.contains(stem.rsplit('-').next().unwrap())
        };
        let library = libraries(name).find(fits).unwrap();
        rustc.arg(format!("--extern={}={}", name.replace('-', "_"), library.display()));
    }
    rustc.args(["--test", "--edition=2024", "-Dwarnings", "-L"]).arg(&built);
    assert!(rustc.arg(test).arg("-o").arg(&program).status().unwrap().success());
    program
}

fn run_first(tests: &Path) -> Output {
    let test = files(&tests.join("tests"))
        .filter(|it| it.extension() == Some("rs".as_ref()))
        .min()
        .unwrap();
    let program = Some(test.with_extension("exe")).filter(|it| it.exists());
    let program = program.unwrap_or_else(|| compile(tests, &test));
    Command::new(program).current_dir(tests).output().unwrap()
}

fn fails_on_the_bug_and_passes_on_the_fix(name: &str, run: impl Fn(&Path) -> Output) {
    let [bug, fix] = ["bug", "fix"].map(|side| format!("{name}-{side}"));
    let project = source(&bug);
    deploy(&project, &bug, &bug);
    ares(project.path(), &["audit", ".", "--emit-tests=regressions"]).output().unwrap();
    let tests = project.path().join("regressions");
    let told = String::from_utf8(run(&tests).stdout).unwrap();
    assert!(told.contains("the_honest_call_succeeds ... ok"), "{name}: {told}");
    assert!(told.contains("the_changed_call_has_no_effect ... FAILED"), "{name}: {told}");
    deploy(&project, &bug, &fix);
    let fixed = run(&tests);
    assert!(fixed.status.success(), "{name}: {}", String::from_utf8_lossy(&fixed.stdout));
}

#[test]
#[ignore = "needs tests/prove/build"]
fn each_test_fails_on_the_bug_and_passes_on_the_fix() {
    for program in
        files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/prove/programs/pinocchio"))
    {
        fails_on_the_bug_and_passes_on_the_fix(
            program.file_stem().unwrap().to_str().unwrap(),
            run_first,
        );
    }
}

#[test]
#[ignore = "needs tests/prove/build"]
fn the_fuzzers_test_replays_the_whole_sequence() {
    let project = project("cooldown-stake", "bug", "bug");
    exits(
        1,
        &mut ares(
            project.path(),
            &["fuzz", ".", "--seed=1", "--calls=1", "--emit-tests=regressions"],
        ),
    );
    let tests = project.path().join("regressions");
    let told = String::from_utf8(run_first(&tests).stdout).unwrap();
    assert!(told.contains("the_changed_call_has_no_effect ... FAILED"), "{told}");
    assert!(told.contains("ends as in the report"), "{told}");
    deploy(&project, "cooldown-stake-bug", "cooldown-stake-fix");
    assert!(run_first(&tests).status.success());
}

#[test]
#[ignore = "needs tests/prove/build, and compiles LiteSVM"]
fn slow_cargo_runs_them_as_they_are() {
    fails_on_the_bug_and_passes_on_the_fix("tip-jar", |tests| {
        let mut cargo = Command::new("cargo");
        cargo.arg("test").env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR")).current_dir(tests);
        cargo.stderr(std::process::Stdio::inherit()).output().unwrap()
    });
}

#[test]
#[ignore = "needs tests/prove/build"]
fn an_edited_file_is_kept() {
    let project = source("tip-jar-bug");
    deploy(&project, "tip-jar-bug", "tip-jar-bug");
    write(project.path(), "regressions/tests/replay/mod.rs", "// Mine.");
    let (_, log) = exits(1, &mut ares(project.path(), &["audit", ".", "--emit-tests=regressions"]));
    assert!(log.contains("was left as it is"), "{log}");
    let kept = fs::read_to_string(project.path().join("regressions/tests/replay/mod.rs"));
    assert_eq!(kept.unwrap(), "// Mine.");
}

#[test]
#[ignore = "needs tests/prove/build"]
fn they_take_the_binary_from_where_the_audit_did() {
    let (root, project) = (tempfile::tempdir().unwrap(), source("tip-jar-bug"));
    deploy(&project, "tip-jar-bug", "tip-jar-bug");
    fs::rename(project.path(), root.path().join("jar")).unwrap();
    exits(1, &mut ares(root.path(), &["audit", ".", "--emit-tests=regressions"]));
    let support = fs::read_to_string(root.path().join("regressions/tests/replay/mod.rs")).unwrap();
    assert!(support.contains(r#""../jar/target/deploy""#), "{support}");
}
