//! Guards in registry and git dependencies, read from `vendor/` or from Cargo's cache.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::common::{FAULTY, MANIFEST, ares, package, write};

const REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";
const GIT: &str = "git+https://example.org/doorman#0123abcd0123abcd0123abcd0123abcd0123abcd";

const STRICT: &str = "pub fn admit(key: &AccountInfo) -> ProgramResult {
    if !key.is_signer { return Err(ProgramError::MissingRequiredSignature); }
    Ok(())
}";
const LAX: &str = "pub fn admit(key: &AccountInfo) -> ProgramResult { Ok(()) }";

/// A program whose only test of `admin` is a call into `doorman`.
fn program(source: &str) -> TempDir {
    let call = "doorman::admit(&ctx.accounts.admin)?; ctx.accounts.config.admin =";
    let folder = package(&FAULTY.replace("ctx.accounts.config.admin =", call));
    write(folder.path(), "Cargo.toml", format!("{MANIFEST}doorman = \"1\"\n"));
    let lock = format!("[[package]]\nname = 'doorman'\nversion = '1.2.0'\nsource = '{source}'");
    write(folder.path(), "Cargo.lock", lock);
    folder
}

fn library(root: &Path, folder: &str, version: &str, code: &str) {
    let manifest = format!(
        "[package]\nname = 'doorman'\nversion = '{version}'\n[dependencies]\nsolana-program = '2'"
    );
    write(root, &format!("{folder}/Cargo.toml"), manifest);
    write(root, &format!("{folder}/src/lib.rs"), "mod door; pub use door::*;");
    write(root, &format!("{folder}/src/door.rs"), code);
    write(root, &format!("{folder}/.cargo-checksum.json"), "{}");
}

fn audit(program: &Path, cargo_home: &Path) -> Value {
    let mut command = ares(program, &["audit", ".", "--format", "json"]);
    let output = command.env("CARGO_HOME", cargo_home).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["complete"], true, "{report:#}");
    report
}

fn signer_verdicts(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let about_signer = findings.filter(|finding| finding["class"] == "missing-signer");
    about_signer.map(|finding| finding["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_library_settles_the_lead_wherever_its_source_lies() {
    for (source, is_in_cache, folder) in [
        (REGISTRY, false, "vendor/doorman"),
        (REGISTRY, false, "vendor/doorman-1.2.0"),
        (REGISTRY, true, "registry/src/index-0/doorman-1.2.0"),
        (GIT, true, "git/checkouts/doorman-0/0123abc/crates/door"),
    ] {
        for (code, verdicts) in [(STRICT, &[][..]), (LAX, &["supported"])] {
            let (program, home) = (program(source), TempDir::new().unwrap());
            library(if is_in_cache { home.path() } else { program.path() }, folder, "1.2.0", code);
            let report = audit(program.path(), home.path());
            assert_eq!(signer_verdicts(&report), verdicts, "{folder}");
            assert_eq!(report["programs"][0]["libraries"], json!(["doorman 1.2.0"]));
            assert!(!report["findings"].to_string().contains("door.rs"), "{report:#}");
        }
    }
}

#[test]
fn another_release_is_not_believed() {
    let (program, home) = (program(REGISTRY), TempDir::new().unwrap());
    library(program.path(), "vendor/doorman", "1.3.0", STRICT);
    library(home.path(), "registry/src/index-0/doorman-1.1.0", "1.1.0", STRICT);
    let report = audit(program.path(), home.path());
    assert_eq!(signer_verdicts(&report), ["unresolved"]);
    assert_eq!(report["programs"][0]["libraries"], json!([]));
}

#[test]
fn a_broken_library_leaves_a_lead_and_a_complete_audit() {
    let (program, home) = (program(REGISTRY), TempDir::new().unwrap());
    library(home.path(), "registry/src/index-0/doorman-1.2.0", "1.2.0", "pub fn admit(");
    assert_eq!(signer_verdicts(&audit(program.path(), home.path())), ["unresolved"]);
}

#[test]
fn a_vendored_program_is_not_audited() {
    let program = package(&common::repaired());
    library(program.path(), "vendor/doorman", "1.2.0", "");
    write(program.path(), "vendor/doorman/src/lib.rs", FAULTY);
    let report = audit(program.path(), &program.path().join("no-such-home"));
    assert_eq!(report["programs"].as_array().unwrap().len(), 1);
    assert!(signer_verdicts(&report).is_empty());
}

#[test]
fn a_package_name_cannot_lead_out_of_the_cache() {
    let (program, home) = (program(REGISTRY), TempDir::new().unwrap());
    let escape = "doorman = { package = '../../../private/doorman', version = '=1.2.0' }";
    write(program.path(), "Cargo.toml", format!("{MANIFEST}{escape}\n"));
    write(home.path(), "registry/src/index-0/other", "");
    library(home.path(), "private/doorman-1.2.0", "1.2.0", STRICT);
    assert_eq!(signer_verdicts(&audit(program.path(), home.path())), ["unresolved"]);
}
