//! The files that a walk of a folder found, sorted by kind. None of them is read yet.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use heck::ToSnakeCase;

use super::file_names::{FOUNDRY_CONFIG, MANIFEST, is_rust, is_solidity, may_be_idl};

/// What lies below a folder.
#[derive(Default)]
pub(super) struct Listing {
    pub rust_files: BTreeSet<PathBuf>,
    pub manifest_folders: BTreeSet<PathBuf>,
    pub idls: IdlFiles,
    pub solidity: SolidityFiles,
}

/// Files in a folder of IDLs, by their names in snake case.
#[derive(Default)]
pub(super) struct IdlFiles(HashMap<String, PathBuf>);

#[derive(Default)]
pub(super) struct SolidityFiles {
    pub files: BTreeSet<PathBuf>,
    pub projects: BTreeSet<PathBuf>,
}

impl Listing {
    pub(super) fn add(&mut self, file: &Path) {
        if is_rust(file) {
            self.rust_files.insert(file.to_owned());
        } else if file.ends_with(MANIFEST) {
            self.manifest_folders.extend(file.parent().map(Path::to_owned));
        } else if is_solidity(file) {
            self.solidity.files.insert(file.to_owned());
        } else if file.ends_with(FOUNDRY_CONFIG) {
            self.solidity.projects.extend(file.parent().map(Path::to_owned));
        } else if may_be_idl(file) {
            self.idls.add(file);
        }
    }
}

impl IdlFiles {
    fn add(&mut self, file: &Path) {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().to_snake_case();
        self.0.entry(name).or_insert_with(|| file.to_owned());
    }

    pub(super) fn named(&self, name: &str) -> Option<&PathBuf> {
        self.0.get(name)
    }
}
