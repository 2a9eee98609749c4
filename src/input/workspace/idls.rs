//! Finds a package's IDL: where Anchor builds it, or wherever the repository keeps a file of its
//! name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use heck::ToSnakeCase;

use super::disk::Disk;
use crate::base::source::{IdlFile, Package};

const FOLDERS: [&str; 2] = ["idl", "idls"];
const OWN_FILE: &str = "idl.json";

/// Files in a folder of IDLs, by their names in snake case.
#[derive(Default)]
pub(super) struct Listed(HashMap<String, PathBuf>);

/// Other JSON files may be keys, which must not be read.
pub(super) fn may_be_idl(path: &Path) -> bool {
    let is_shelved =
        path.parent().is_some_and(|folder| FOLDERS.iter().any(|it| folder.ends_with(it)));
    path.ends_with(OWN_FILE)
        || is_shelved && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
}

impl Listed {
    pub(super) fn add(&mut self, file: &Path) {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().to_snake_case();
        self.0.entry(name).or_insert_with(|| file.to_owned());
    }

    /// `library` is the name of the package's library, and `folders` are its own and its
    /// workspace's.
    pub(super) fn read(
        &self,
        disk: &mut Disk,
        package: &Package,
        library: &str,
        folders: [&Path; 2],
    ) -> Option<IdlFile> {
        let own = package.name.to_snake_case();
        let names =
            [&*library.to_snake_case(), &own, own.trim_end_matches("_program")].map(str::to_owned);
        let places = ["target/idl", "idl", "idls"]
            .into_iter()
            .flat_map(|place| folders.map(|it| it.join(place)));
        let usual = places
            .flat_map(|place| names.each_ref().map(|name| place.join(format!("{name}.json"))));
        let elsewhere = names.iter().filter_map(|name| self.0.get(name).cloned());
        let mut candidates = usual.chain([folders[0].join(OWN_FILE)]).chain(elsewhere);
        let file = candidates.find(|file| disk.resolve(file).is_ok())?;
        let text = disk.read(&file).map_err(|error| format!("{error:#}"));
        Some(IdlFile { package: package.path.clone(), path: disk.name(&file), text })
    }
}
