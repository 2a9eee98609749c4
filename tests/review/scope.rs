//! What `ares.toml` may leave out of an audit, and what it may not hide.

use tempfile::TempDir;

use crate::common::{FAULTY, MANIFEST, ares, exits, package, repaired, write};
use crate::{each, json};

/// A sound program, and a mock with this source.
fn workspace(mock: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "Cargo.toml", "[workspace]\nmembers = ['programs/*']");
    for (name, text) in [("real", &*repaired()), ("mock", mock)] {
        let [manifest, text] = [MANIFEST, text].map(|it| it.replace("registry", name));
        write(folder.path(), &format!("programs/{name}/Cargo.toml"), manifest);
        write(folder.path(), &format!("programs/{name}/src/lib.rs"), text);
        write(folder.path(), &format!("programs/{name}/tests/it.rs"), "");
    }
    folder
}

#[test]
fn hiding_every_file_of_a_program_is_incomplete() {
    let folder = workspace(FAULTY);
    for paths in [
        "exclude = ['programs/mock/src']",
        "exclude = ['**/*.rs']",
        "exclude = ['programs']",
        "exclude = ['programs/mock', 'programs/real']",
        "include = ['programs/real']",
        "include = ['Cargo.toml']",
        "include = ['programs/*/src']\nexclude = ['**/mock/**/lib.rs']",
    ] {
        write(folder.path(), "ares.toml", format!("[paths]\n{paths}"));
        let warnings = json(3, folder.path(), &["audit", "."])["warnings"].to_string();
        assert!(warnings.contains("`mock`: `ares.toml` hides every file"), "{paths}: {warnings}");
        exits(0, &mut ares(folder.path(), &["inspect", "."]));
    }
}

#[test]
fn a_whole_program_may_be_excluded_while_another_remains() {
    let folder = workspace(FAULTY);
    for pattern in ["programs/mo*", "programs/mock/**"] {
        write(folder.path(), "ares.toml", format!("paths.exclude = ['{pattern}']"));
        let report = json(0, folder.path(), &["audit", "."]);
        assert_eq!(each(&report["notices"], "/message"), ["ares.toml excludes the program `mock`"]);
        exits(3, &mut ares(folder.path(), &["audit", "programs/mock"]));
    }
}

#[test]
fn ignoring_every_class_is_incomplete() {
    let folder = package(FAULTY);
    let (list, _) = exits(0, &mut ares(folder.path(), &["explain"]));
    let classes: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    write(folder.path(), "ares.toml", format!("classes.ignore = {classes:?}"));
    assert!(exits(3, &mut ares(folder.path(), &["audit", "."])).0.contains("ignores every class"));
}

#[test]
fn an_excluded_loss_is_listed_and_leaves_the_audit_complete() {
    for (mock, pattern) in [
        (format!("{}mod legacy;", repaired()), "**/legacy.rs"),
        ("#[program] pub mod mock {}".to_owned(), "programs/mock/**"),
    ] {
        let folder = workspace(&mock);
        write(folder.path(), "programs/mock/src/legacy.rs", "fn (");
        write(folder.path(), "ares.toml", "paths.exclude = ['**/other.rs']");
        exits(3, &mut ares(folder.path(), &["audit", "."]));
        write(folder.path(), "ares.toml", format!("paths.exclude = ['{pattern}']"));
        for format in ["text", "json", "markdown", "sarif", "html"] {
            let (stdout, _) =
                exits(0, ares(folder.path(), &["audit", ".", "--format"]).arg(format));
            assert!(stdout.contains("(excluded by ares.toml)"), "{stdout}");
        }
        exits(3, &mut ares(folder.path(), &["audit", ".", "--no-ignores"]));
    }
}
