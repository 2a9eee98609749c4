//! Gathers the target's packages, then the packages that they depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::file_names::{MANIFEST, is_solidity};
use super::libraries::Search;
use super::listing::{Listing, SolidityFiles};
use super::manifest::{Declared, Manifest, Manifests, Workspace};
use super::target::Target;
use super::{members, references};
use crate::base::source::{Dependency, FileId, IdlFile, Package, SourceFile, Sources, join_path};

/// Not the folder's name, which would make fingerprints depend on where the target lies.
const UNNAMED: &str = "program";

impl Target {
    /// Never fails: whatever cannot be read is a named loss.
    pub(crate) fn load(&self) -> Sources {
        Loader::new(self).load()
    }
}

struct Loader<'a> {
    target: &'a Target,
    disk: Disk,
    manifests: Manifests,
    files: BTreeMap<String, SourceFile>,
    drafts: Vec<Draft>,
}

/// A package whose files and dependencies have no numbers yet.
struct Draft {
    package: Package,
    /// `None` for loose files.
    folder: Option<PathBuf>,
    /// The workspace whose lockfile, patches and profile apply.
    built_by: Workspace,
    root: Option<String>,
    files: BTreeSet<String>,
}

impl<'a> Loader<'a> {
    fn new(target: &'a Target) -> Self {
        Self {
            target,
            disk: target.disk(),
            manifests: Manifests::default(),
            files: BTreeMap::new(),
            drafts: Vec::new(),
        }
    }

    fn load(mut self) -> Sources {
        let mut asked = match &self.target.file {
            Some(file) if is_solidity(file) => {
                let solidity = SolidityFiles { files: [file.clone()].into(), ..Default::default() };
                Listing { solidity, ..Listing::default() }
            }
            Some(file) => Listing { rust_files: [file.clone()].into(), ..Listing::default() },
            None => self.disk.list(&self.target.folder),
        };
        members::add_skipped(&mut asked, &mut self.disk, &mut self.manifests, &self.target.folder);
        asked.manifest_folders.extend(self.enclosing_package());
        self.add_audited_packages(&asked);
        let mut next = 0;
        while next < self.drafts.len() {
            self.drafts[next].package.dependencies = self.dependencies_of(next);
            next += 1;
        }
        // A path dependency is a member too, even in a folder that the walk skips.
        for draft in self.drafts.iter_mut().filter(|_| self.target.file.is_none()) {
            let is_inside =
                draft.folder.as_ref().is_some_and(|it| it.starts_with(&self.target.folder));
            draft.package.audited |=
                is_inside && !draft.package.is_library && draft.package.is_deployable;
        }
        self.mark_scope(&asked);
        let idls = self.idls(&asked);
        let (foundry_projects, contracts) = asked.solidity.read(&mut self.disk, self.target);
        self.files.extend(contracts.into_iter().map(|file| (file.path.clone(), file)));
        Sources { idls, foundry_projects, ..self.finish() }
    }

    fn idls(&mut self, asked: &Listing) -> Vec<IdlFile> {
        let audited = self.drafts.iter().filter(|draft| draft.package.audited);
        let read = |Draft { package, folder, built_by, .. }: &Draft| {
            let name = package.library.as_ref().unwrap_or(&package.name);
            asked.idls.read(&mut self.disk, package, name, [folder.as_ref()?, &built_by.folder])
        };
        audited.filter_map(read).collect()
    }

    /// The package whose source tree the target is a part of. Its tests and fixtures are not.
    fn enclosing_package(&mut self) -> Option<PathBuf> {
        let ancestors = self.target.folder.ancestors();
        let mut readable = ancestors.take_while(|folder| self.disk.allows(folder));
        let folder = readable.find(|folder| folder.join(MANIFEST).exists())?;
        let manifest = self.manifests.at(&mut self.disk, folder).unwrap_or_default();
        let root = root_file(&manifest, folder)?;
        self.target.folder.starts_with(root.parent()?).then(|| folder.to_owned())
    }

    fn add_audited_packages(&mut self, asked: &Listing) {
        let mut packages = BTreeMap::new();
        for folder in &asked.manifest_folders {
            let manifest = self.manifests.at(&mut self.disk, folder);
            if manifest.is_none_or(|manifest| manifest.package.is_some()) {
                let workspace = self.manifests.workspace_of(&mut self.disk, folder);
                packages.insert(folder.as_path(), self.add_package(folder, &workspace));
            }
        }
        let mut loose = None;
        for file in &asked.rust_files {
            let owner = match file.ancestors().find_map(|folder| packages.get(folder)) {
                // Cargo builds nothing else into the program, so the rest is tests and scripts.
                Some(owner) if self.drafts[*owner].root.is_some() => continue,
                Some(owner) => *owner,
                None => *loose.get_or_insert_with(|| self.add_loose_package()),
            };
            self.add_file(owner, file);
        }
        for draft in &mut self.drafts {
            draft.package.audited = true;
        }
    }

    fn add_package(&mut self, folder: &Path, built_by: &Workspace) -> usize {
        let manifest = self.manifests.at(&mut self.disk, folder).unwrap_or_default();
        let name = manifest.package.as_ref().map_or(UNNAMED, |table| &table.name);
        let package = Package {
            name: name.to_owned(),
            library: manifest.lib.as_ref().and_then(|library| library.name.clone()),
            version: self.manifests.workspace_of(&mut self.disk, folder).version_of(&manifest),
            path: self.disk.name(folder),
            features: manifest.features.clone(),
            overflow_checks: built_by.overflow_checks(name),
            is_deployable: manifest
                .lib
                .iter()
                .flat_map(|it| &it.crate_type)
                .any(|it| it == "cdylib"),
            is_library: self.disk.is_in_library(folder),
            ..Package::default()
        };
        let root = root_file(&manifest, folder);
        let index = self.drafts.len();
        self.drafts.push(Draft {
            package,
            folder: Some(folder.to_owned()),
            built_by: built_by.clone(),
            root: root.as_ref().map(|root| self.name_of(root)),
            files: BTreeSet::new(),
        });
        if let Some(root) = root {
            for file in self.files_around(&root, folder) {
                self.add_file(index, &file);
            }
            self.add_file(index, &root);
        }
        index
    }

    /// The Rust files in the folder of a package's root, other than those of nested packages.
    fn files_around(&mut self, root: &Path, package: &Path) -> Vec<PathBuf> {
        let Some(sources) = root.parent() else { return Vec::new() };
        if !self.disk.resolve(sources).is_ok_and(|real| real.starts_with(package)) {
            return Vec::new();
        }
        let listing = self.disk.list(sources);
        let is_nested =
            |folder: &Path| folder != package && listing.manifest_folders.contains(folder);
        let own = listing.rust_files.iter().filter(|file| file.starts_with(sources));
        own.filter(|file| !file.ancestors().any(is_nested)).cloned().collect()
    }

    fn add_loose_package(&mut self) -> usize {
        let built_by = self.manifests.workspace_of(&mut self.disk, &self.target.folder);
        let package = Package {
            name: UNNAMED.to_owned(),
            path: ".".to_owned(),
            overflow_checks: built_by.overflow_checks(UNNAMED),
            ..Package::default()
        };
        self.drafts.push(Draft {
            package,
            folder: None,
            built_by,
            root: None,
            files: BTreeSet::new(),
        });
        self.drafts.len() - 1
    }

    /// Adds a file to a package, with every file that it pulls in.
    fn add_file(&mut self, package: usize, file: &Path) {
        let mut pending = vec![(self.name_of(file), file.to_owned())];
        while let Some((name, path)) = pending.pop() {
            if !self.drafts[package].files.insert(name.clone()) {
                continue;
            }
            let file = self.files.entry(name.clone()).or_insert_with(|| {
                let (text, unreadable) = match self.disk.read(&path) {
                    Ok(text) => (text, None),
                    Err(error) => (String::new(), Some(format!("the file was not read: {error}"))),
                };
                SourceFile { path: name, text, unreadable, in_scope: false }
            });
            let candidates = references::candidates(&file.path, &file.text);
            for name in candidates.difference(&self.drafts[package].files) {
                let path = self.disk.path(name);
                if self.disk.resolve(&path).is_ok_and(|real| may_be_source(&real)) {
                    pending.push((name.clone(), path));
                }
            }
        }
    }

    fn name_of(&self, file: &Path) -> String {
        join_path("", &self.disk.name(file))
    }

    fn dependencies_of(&mut self, package: usize) -> Vec<Dependency> {
        let Some(folder) = self.drafts[package].folder.clone() else { return Vec::new() };
        let Some(manifest) = self.manifests.at(&mut self.disk, &folder) else { return Vec::new() };
        let workspace = self.manifests.workspace_of(&mut self.disk, &folder);
        let declared = workspace.dependencies_of(&manifest, &folder);
        let text = self.disk.read(&folder.join(MANIFEST)).unwrap_or_default();
        let line_of = |key: &str| {
            (1..).zip(text.lines()).find(|(_, line)| {
                line.split(|next: char| "[]=. \t\"".contains(next))
                    .find(|word| !word.is_empty() && *word != "dependencies")
                    == Some(key)
            })
        };
        let placed = |declared: &Declared| Dependency {
            line: line_of(&declared.key).map(|(line, _)| line),
            ..self.dependency(package, &folder, declared)
        };
        declared.iter().map(placed).collect()
    }

    fn dependency(&mut self, dependent: usize, folder: &Path, declared: &Declared) -> Dependency {
        let built_by = self.drafts[dependent].built_by.clone();
        let local = self.local_folder(declared, &built_by).unwrap_or_else(|error| {
            let reason = format!("the path dependency `{}` was not read: {error}", declared.key);
            self.disk.lose(&folder.join(MANIFEST), None, reason);
            None
        });
        let lockfile = self.manifests.lockfile(&mut self.disk, &built_by);
        let locked = lockfile.entry_for(&self.drafts[dependent].package.name, declared);
        let local = local.or_else(|| {
            let (disk, manifests) = (&mut self.disk, &mut self.manifests);
            Search { disk, manifests, wanted: declared, locked }.run(&built_by)
        });
        let source = local.as_ref().map(|folder| {
            let known = self.drafts.iter().position(|draft| draft.folder.as_ref() == Some(folder));
            known.unwrap_or_else(|| self.add_package(folder, &built_by))
        });
        let built = match source {
            Some(source) => self.drafts[source].package.version.clone(),
            None => locked.map(|locked| locked.version.clone()),
        };
        let manifest = local.and_then(|folder| self.manifests.at(&mut self.disk, &folder));
        let library = manifest.and_then(|manifest| manifest.lib.as_ref()?.name.clone());
        let import_name = library.filter(|_| !declared.is_renamed).unwrap_or(declared.key.clone());
        Dependency {
            import_name: import_name.replace('-', "_"),
            package: declared.package.clone(),
            is_pinned: built.is_some() || declared.is_exact(),
            version: built.or_else(|| declared.lowest_version()),
            source,
            line: None,
        }
    }

    fn local_folder(
        &mut self,
        declared: &Declared,
        built_by: &Workspace,
    ) -> anyhow::Result<Option<PathBuf>> {
        if let Some(folder) = &declared.folder {
            return self.disk.admit_package(folder).map(Some);
        }
        let Some(patch) = built_by.patch_for(&declared.package) else { return Ok(None) };
        let patch = self.disk.admit_package(&patch)?;
        let manifest = self.manifests.at(&mut self.disk, &patch).unwrap_or_default();
        let version = self.manifests.workspace_of(&mut self.disk, &patch).version_of(&manifest);
        // Cargo ignores a patch that does not meet the requirement.
        Ok(version.is_none_or(|version| declared.accepts(&version)).then_some(patch))
    }

    /// Asking for a file means asking for the modules that it declares, too.
    fn mark_scope(&mut self, asked: &Listing) {
        let mut pending: Vec<_> = asked.rust_files.iter().map(|file| self.name_of(file)).collect();
        let audited = self.drafts.iter().filter(|draft| draft.package.audited);
        let whole = audited
            .filter(|draft| self.target.file.is_none() && !draft.package.path.starts_with(".."));
        pending.extend(whole.filter_map(|draft| draft.root.clone()));
        while let Some(name) = pending.pop() {
            if let Some(file) = self.files.get_mut(&name).filter(|file| !file.in_scope) {
                file.in_scope = true;
                pending.extend(references::candidates(&file.path, &file.text));
            }
        }
    }

    fn finish(self) -> Sources {
        let files = self.files.into_values().collect();
        let mut sources = Sources { files, losses: self.disk.into_losses(), ..Sources::default() };
        let mut drafts: Vec<_> = self.drafts.into_iter().enumerate().collect();
        drafts.sort_by(|(_, a), (_, b)| a.package.path.cmp(&b.package.path));
        let positions: BTreeMap<usize, usize> =
            drafts.iter().enumerate().map(|(position, (index, _))| (*index, position)).collect();
        for (_, Draft { mut package, root, files, .. }) in drafts {
            let id = |name: &String| -> Option<FileId> { sources.find(name) };
            package.root = root.as_ref().and_then(id);
            package.files = files.iter().filter_map(id).collect();
            for dependency in &mut package.dependencies {
                dependency.source = dependency.source.map(|index| positions[&index]);
            }
            sources.packages.push(package);
        }
        sources
    }
}

fn root_file(manifest: &Manifest, folder: &Path) -> Option<PathBuf> {
    let present =
        |path: &str| Some(folder.join(path)).filter(|file| file.symlink_metadata().is_ok());
    // A stated root counts even if it is missing, so that its loss is named.
    let stated = manifest.lib.as_ref().and_then(|library| library.path.as_ref());
    (stated.map(|path| folder.join(path)))
        .or_else(|| present("src/lib.rs"))
        .or_else(|| manifest.bin.iter().find_map(|binary| present(binary.path.as_ref()?)))
        .or_else(|| present("src/main.rs"))
}

/// A checkout's secrets lie inside the border too, and must not pass for included source.
fn may_be_source(real: &Path) -> bool {
    let is_hidden = real.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !real.is_dir() && !is_hidden && !real.iter().any(|part| part == ".git")
}
