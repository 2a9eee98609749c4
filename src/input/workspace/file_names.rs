//! Tells the files of a target apart by their names alone.

use std::path::Path;

pub(super) const MANIFEST: &str = "Cargo.toml";
pub(super) const LOCKFILE: &str = "Cargo.lock";
pub(super) const FOUNDRY_CONFIG: &str = "foundry.toml";

/// Where `cargo vendor` puts its copies, and the file that it marks each with.
pub(super) const VENDOR: &str = "vendor";
pub(super) const VENDOR_MARK: &str = ".cargo-checksum.json";

pub(super) const OWN_IDL: &str = "idl.json";
const IDL_FOLDERS: [&str; 2] = ["idl", "idls"];

pub(super) fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

pub(super) fn is_solidity(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sol")
}

/// Other JSON files may be keys, which must not be read.
pub(super) fn may_be_idl(path: &Path) -> bool {
    let is_shelved =
        path.parent().is_some_and(|folder| IDL_FOLDERS.iter().any(|it| folder.ends_with(it)));
    path.ends_with(OWN_IDL)
        || is_shelved && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
}
