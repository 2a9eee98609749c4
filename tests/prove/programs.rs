//! Projects made of what `build` left.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::common::write;

fn built() -> PathBuf {
    let usual = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/programs");
    std::env::var_os("ARES_PROGRAMS").map_or(usual, PathBuf::from)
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
