//! Finds a package's IDL: where Anchor builds it, or wherever the repository has one of its name.

use std::path::Path;

use heck::ToSnakeCase;

use super::disk::Disk;
use super::file_names::OWN_IDL;
use super::listing::IdlFiles;
use crate::base::source::{IdlFile, Package};

impl IdlFiles {
    /// `library` names the package's library, and `folders` are its own and its workspace's.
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
        let elsewhere = names.iter().filter_map(|name| self.named(name).cloned());
        let mut candidates = usual.chain([folders[0].join(OWN_IDL)]).chain(elsewhere);
        let file = candidates.find(|file| disk.resolve(file).is_ok())?;
        let text = disk.read(&file).map_err(|error| format!("{error:#}"));
        Some(IdlFile { package: package.path.clone(), path: disk.name(&file), text })
    }
}
