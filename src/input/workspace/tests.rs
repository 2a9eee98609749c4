use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::base::source::{Dependency, Package, Sources};

/// The intake and load-source phases in one step.
fn load(path: &Path, root: Option<&Path>) -> anyhow::Result<Sources> {
    Ok(Target::locate(path, root)?.load())
}

/// Loads `(path, text)` pairs as if they were a folder on disk.
pub(crate) fn from_texts(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Sources {
    let folder = folder_with(files);
    load(folder.path(), Some(folder.path())).unwrap()
}

fn folder_with(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.as_ref()).unwrap();
    }
    folder
}

fn load_part(files: &[(&str, &str)], part: &str) -> Sources {
    load(&folder_with(files).path().join(part), None).unwrap()
}

fn paths(sources: &Sources) -> Vec<&str> {
    sources.files.iter().map(|file| file.path.as_str()).collect()
}

fn lost_paths(sources: &Sources) -> Vec<&str> {
    sources.losses.iter().map(|loss| loss.path.as_str()).collect()
}

fn package<'a>(sources: &'a Sources, name: &str) -> &'a Package {
    sources.packages.iter().find(|package| package.name == name).unwrap()
}

fn dependency<'a>(package: &'a Package, import_name: &str) -> &'a Dependency {
    package.dependencies.iter().find(|found| found.import_name == import_name).unwrap()
}

const WORKSPACE: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        r#"[workspace]
        package.version = "2.1.0"
        dependencies = { anchor-lang = "0.29", my-sdk = { path = "sdk" } }
        [profile.release]
        overflow-checks = true
        [patch.crates-io]
        maths = { path = "maths" }"#,
    ),
    (
        "Cargo.lock",
        r#"package = [
            { name = "anchor-lang", version = "0.29.1" },
            { name = "token", version = "3.1.0" },
            { name = "token", version = "4.0.0" },
            { name = "vault", version = "2.1.0", dependencies = ["token 3.1.0"] },
        ]"#,
    ),
    (
        "vault/Cargo.toml",
        r#"package = { name = "vault", version.workspace = true }
        [dependencies]
        anchor-lang.workspace = true
        my-sdk.workspace = true
        spl = { package = "token", version = ">=3" }
        borsh = ">=0.9, <2"
        maths = "1""#,
    ),
    ("vault/src/lib.rs", "mod state; mod other;"),
    ("vault/src/state.rs", ""),
    ("vault/src/other.rs", ""),
    ("vault/tests/fixture.rs", ""),
    ("sdk/Cargo.toml", "package.name = 'my-sdk'\nlib.name = 'sdk'"),
    ("sdk/src/lib.rs", ""),
    ("maths/Cargo.toml", "package = { name = 'maths', version = '1.4.0' }"),
    ("maths/src/lib.rs", ""),
];

#[test]
fn a_member_gets_its_workspace_settings_and_path_dependencies() {
    let sources = load_part(WORKSPACE, "vault");
    let vault = package(&sources, "vault");
    assert!(vault.audited && vault.overflow_checks);
    assert_eq!((vault.path.as_str(), &vault.version), (".", &"2.1.0".parse().ok()));
    assert_eq!(sources.file(vault.root.unwrap()).path, "src/lib.rs");
    for (import_name, path) in [("sdk", "../sdk"), ("maths", "../maths")] {
        let source = &sources.packages[dependency(vault, import_name).source.unwrap()];
        assert_eq!((source.path.as_str(), source.audited), (path, false));
        assert!(!sources.file(source.root.unwrap()).in_scope);
    }
    assert_eq!(sources.losses, []);
}

#[test]
fn versions_come_from_the_lockfile_else_the_requirement() {
    let sources = load_part(WORKSPACE, "vault");
    let expected =
        [("anchor_lang", "0.29.1", true), ("spl", "3.1.0", true), ("borsh", "0.9.0", false)];
    for (import_name, version, is_pinned) in expected {
        let found = dependency(package(&sources, "vault"), import_name);
        assert_eq!((&found.version, found.is_pinned), (&version.parse().ok(), is_pinned));
    }
}

#[test]
fn one_module_brings_its_package_but_is_alone_in_scope() {
    let sources = load_part(WORKSPACE, "vault/src/state.rs");
    let in_scope = sources.files.iter().filter(|file| file.in_scope);
    assert_eq!(in_scope.map(|file| &file.path).collect::<Vec<_>>(), ["state.rs"]);
    assert_eq!(sources.file(package(&sources, "vault").root.unwrap()).path, "lib.rs");
}

#[test]
fn a_file_outside_the_source_tree_is_loose() {
    let sources = load_part(WORKSPACE, "vault/tests");
    assert_eq!(paths(&sources), ["fixture.rs"]);
    assert_eq!(sources.packages[0].root, None);
}

#[test]
fn build_output_and_hidden_folders_are_skipped() {
    let names = ["a.rs", "target/b.rs", "node_modules/c.rs", ".cache/d.rs", "src/target/e.rs"];
    assert_eq!(paths(&from_texts(&names.map(|name| (name, "")))), ["a.rs", "src/target/e.rs"]);
}

#[test]
fn references_are_followed_up_to_the_border_and_never_to_secrets() {
    let library = r#"#[path = "../../shared/a.rs"] mod a;
        include!("../../../outside.rs"); include!("../../.env"); include!("../../.git/config");"#;
    let files = [
        ("outside.rs", ""),
        ("repo/.git/config", ""),
        ("repo/.env", ""),
        ("repo/shared/a.rs", "mod b;"),
        ("repo/shared/b.rs", ""),
        ("repo/p/Cargo.toml", "package.name = 'p'"),
        ("repo/p/src/lib.rs", library),
    ];
    let sources = load_part(&files, "repo/p");
    assert_eq!(paths(&sources), ["../shared/a.rs", "../shared/b.rs", "src/lib.rs"]);
}

#[test]
fn without_a_border_only_cargo_packages_are_followed() {
    let files = [
        ("p/Cargo.toml", "package.name = 'p'\n[dependencies]\na.path = '../a'\nb.path = '../b'"),
        ("p/src/lib.rs", ""),
        ("a/Cargo.toml", "package.name = 'a'"),
        ("a/src/lib.rs", ""),
        ("b/src/lib.rs", ""),
    ];
    let sources = load_part(&files, "p");
    assert_eq!(paths(&sources), ["../a/src/lib.rs", "src/lib.rs"]);
    assert!(sources.losses[0].reason.contains("`b`"));

    let package = folder_with(&files);
    let package = package.path().join("p");
    assert_eq!(paths(&load(&package, Some(&package)).unwrap()), ["src/lib.rs"]);
}

#[test]
fn a_broken_manifest_is_named_and_its_files_are_read() {
    let sources = from_texts(&[("Cargo.toml", "\n[package"), ("src/lib.rs", "fn f() {}")]);
    assert_eq!((sources.losses[0].path.as_str(), sources.losses[0].line), ("Cargo.toml", Some(2)));
    assert_eq!(sources.file(sources.packages[0].root.unwrap()).text, "fn f() {}");
    assert_eq!(lost_paths(&from_texts(&[("Cargo.toml", ""), ("src/lib.rs", "")])), ["Cargo.toml"]);
}

#[test]
fn text_is_normalised_or_marked_unreadable() {
    let folder = folder_with(&[("bom.rs", "\u{feff}a\r\nb")]);
    fs::write(folder.path().join("latin.rs"), b"// caf\xe9").unwrap();
    fs::write(folder.path().join("wide.rs"), b"\xff\xfea\0\n\0b\0").unwrap();
    fs::File::create(folder.path().join("huge.rs")).unwrap().set_len(9 << 20).unwrap();
    let sources = load(folder.path(), None).unwrap();
    let file = |path| sources.file(sources.find(path).unwrap());
    assert_eq!([&file("bom.rs").text, &file("wide.rs").text], ["a\nb", "a\nb"]);
    assert!(file("latin.rs").unreadable.as_ref().unwrap().contains("UTF-8"));
    assert!(file("huge.rs").unreadable.as_ref().unwrap().contains("8 MiB"));
}

#[cfg(unix)]
#[test]
fn links_that_loop_or_leave_are_named_and_pipes_are_not_opened() {
    let folder = folder_with(&[
        ("secret/key.rs", "secret"),
        ("p/lib.rs", "mod key; mod inner;"),
        ("p/real/mod.rs", ""),
    ]);
    let target = folder.path().join("p");
    let links = [
        ("again", "."),
        ("itself", "itself"),
        ("key.rs", "../secret/key.rs"),
        ("out", "../secret"),
        ("inner", "real"),
    ];
    for (link, to) in links {
        std::os::unix::fs::symlink(to, target.join(link)).unwrap();
    }
    assert!(
        std::process::Command::new("mkfifo")
            .arg(target.join("pipe.rs"))
            .status()
            .unwrap()
            .success()
    );
    let sources = load(&target, None).unwrap();
    assert_eq!(lost_paths(&sources), ["again", "itself", "key.rs", "out"]);
    assert_eq!(paths(&sources), ["inner/mod.rs", "lib.rs", "pipe.rs", "real/mod.rs"]);
    assert!(sources.files[2].unreadable.is_some());
}
