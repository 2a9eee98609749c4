//! Finds the source of registry and git dependencies, vendored or in Cargo's downloads.

use std::fs;
use std::path::PathBuf;

use semver::Version;

use super::disk::Disk;
use super::file_names::VENDOR;
use super::manifest::{Declared, Locked, Manifests, Workspace};

/// A library that uses none of these cannot look at an account.
const ACCOUNT_LIBRARIES: [&str; 6] = [
    "anchor-lang",
    "pinocchio",
    "solana-account-info",
    "solana-account-view",
    "solana-program",
    "steel",
];

/// How many digits of a commit Cargo names a checkout by.
const SHORT_COMMIT: usize = 7;

pub(super) struct Search<'a> {
    pub disk: &'a mut Disk,
    pub manifests: &'a mut Manifests,
    pub wanted: &'a Declared,
    pub locked: Option<&'a Locked>,
}

impl Search<'_> {
    /// The folder of the release that is built, if it can hold a guard and has no model.
    pub(super) fn run(mut self, built_by: &Workspace) -> Option<PathBuf> {
        let name = &self.wanted.package;
        // The name becomes a part of a path.
        let is_plain = name.chars().all(|next| next.is_ascii_alphanumeric() || "-_".contains(next));
        if !is_plain || crate::analysis::engine::has_model(name) {
            return None;
        }
        let exact = self.wanted.lowest_version().filter(|_| self.wanted.is_exact());
        let version = self.locked.map(|locked| locked.version.clone()).or(exact);
        let folder = self.vendored(built_by, version.as_ref()).or_else(|| {
            match self.locked.and_then(Locked::commit) {
                Some(commit) => self.checked_out(commit),
                None => self.downloaded(version.as_ref()?),
            }
        })?;
        let manifest = self.manifests.at(self.disk, &folder)?;
        let workspace = self.manifests.workspace_of(self.disk, &folder);
        let mut used = workspace.dependencies_of(&manifest, &folder).into_iter();
        used.any(|used| ACCOUNT_LIBRARIES.contains(&used.package.as_str())).then_some(folder)
    }

    fn vendored(&mut self, built_by: &Workspace, version: Option<&Version>) -> Option<PathBuf> {
        let name = &self.wanted.package;
        let folders = version.map(|version| format!("{name}-{version}")).into_iter();
        folders.chain([name.clone()]).find_map(|folder| {
            let folder = self.disk.admit_vendored(&built_by.folder.join(VENDOR).join(folder))?;
            let manifest = self.manifests.at(self.disk, &folder)?;
            let found = manifest.package.as_ref()?.version.get().ok()?;
            version.map_or(self.wanted.accepts(found), |built| built == found).then_some(folder)
        })
    }

    fn downloaded(&mut self, version: &Version) -> Option<PathBuf> {
        let release = format!("{}-{version}", self.wanted.package);
        let mut copies = in_cargo_home("registry/src", &release).into_iter();
        copies.find_map(|folder| self.disk.admit_download(&folder, &release))
    }

    fn checked_out(&mut self, commit: &str) -> Option<PathBuf> {
        let short = commit.get(..SHORT_COMMIT)?;
        let checkout = in_cargo_home("git/checkouts", short).into_iter().next()?;
        let checkout = self.disk.admit_download(&checkout, short)?;
        self.disk.list(&checkout).manifest_folders.into_iter().find(|folder| {
            let manifest = self.manifests.at(self.disk, folder);
            manifest.is_some_and(|manifest| {
                manifest.package.as_ref().is_some_and(|table| table.name == self.wanted.package)
            })
        })
    }
}

/// Cargo keeps a folder for each registry or repository. These are the ones that hold `name`.
pub(crate) fn in_cargo_home(store: &str, name: &str) -> Vec<PathBuf> {
    let origins = home::cargo_home().and_then(|home| fs::read_dir(home.join(store)));
    let copies = origins.into_iter().flatten().flatten().map(|origin| origin.path().join(name));
    let mut copies: Vec<_> = copies.filter(|copy| copy.exists()).collect();
    copies.sort();
    copies
}
