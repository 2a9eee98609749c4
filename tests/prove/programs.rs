//! Projects made of what `build` left.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::common::{ares, write};

fn built() -> PathBuf {
    let usual = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/programs");
    std::env::var_os("ARES_PROGRAMS").map_or(usual, PathBuf::from)
}

/// Of the pairs in `programs` or `sequences`.
pub(super) fn names(family: &str) -> Vec<String> {
    let files =
        WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/prove").join(family));
    let paths =
        files.min_depth(2).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    paths.map(|it| it.file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

/// The source of one side of a pair, with the binary of one.
pub(super) fn project(pair: &str, source_side: &str, binary_side: &str) -> TempDir {
    let name = format!("{pair}-{source_side}");
    let project = source(&name);
    deploy(&project, &name, &format!("{pair}-{binary_side}"));
    project
}

pub(super) fn report(project: &TempDir, arguments: &[&str]) -> Value {
    let output = ares(project.path(), arguments).arg("--format=json").output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

pub(super) fn binary(name: &str) -> Vec<u8> {
    fs::read(built().join("deploy").join(file_name(name))).expect("run tests/prove/build first")
}

fn file_name(name: &str) -> String {
    name.replace('-', "_") + ".so"
}

pub(super) fn source(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in ["Cargo.toml", "src/lib.rs"] {
        write(folder.path(), file, fs::read(built().join("crates").join(name).join(file)).unwrap());
    }
    folder
}

/// Puts the binary of `build` where a build of `name` would be.
pub(super) fn deploy(project: &TempDir, name: &str, build: &str) {
    write(project.path(), &format!("target/deploy/{}", file_name(name)), binary(build));
}
