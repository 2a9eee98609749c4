//! Manifests and lockfiles: which workspace builds a package, and with which versions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use semver::{Op, Version, VersionReq};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::disk::Disk;
use super::file_names::{LOCKFILE, MANIFEST};

pub(super) type Manifest = cargo_toml::Manifest<toml::Table>;

/// Parses each file once. A broken one is a loss, and reads as absent.
#[derive(Default)]
pub(super) struct Manifests {
    manifests: HashMap<PathBuf, Option<Rc<Manifest>>>,
    lockfiles: HashMap<PathBuf, Rc<Lockfile>>,
}

/// The root of a workspace, or a package that stands alone.
#[derive(Clone)]
pub(super) struct Workspace {
    pub folder: PathBuf,
    manifest: Rc<Manifest>,
}

/// A dependency as its manifest states it, after workspace inheritance.
pub(super) struct Declared {
    pub key: String,
    pub package: String,
    pub is_renamed: bool,
    pub requirement: VersionReq,
    pub folder: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
pub(super) struct Lockfile {
    #[serde(default)]
    package: Vec<Locked>,
}

#[derive(Deserialize)]
pub(super) struct Locked {
    name: String,
    pub version: Version,
    source: Option<String>,
    /// Each is `name`, or `name version` where the name alone is ambiguous.
    #[serde(default)]
    dependencies: Vec<String>,
}

impl Manifests {
    pub(super) fn at(&mut self, disk: &mut Disk, folder: &Path) -> Option<Rc<Manifest>> {
        let read = || parse_manifest(disk, &folder.join(MANIFEST)).map(Rc::new);
        self.manifests.entry(folder.to_owned()).or_insert_with(read).clone()
    }

    pub(super) fn lockfile(&mut self, disk: &mut Disk, workspace: &Workspace) -> Rc<Lockfile> {
        let read = || Rc::new(parse(disk, &workspace.folder.join(LOCKFILE)).unwrap_or_default());
        self.lockfiles.entry(workspace.folder.clone()).or_insert_with(read).clone()
    }

    pub(super) fn workspace_of(&mut self, disk: &mut Disk, package: &Path) -> Workspace {
        let own = self.at(disk, package).unwrap_or_default();
        let named = own.package.as_ref().and_then(|table| table.workspace.as_ref());
        let named = named.and_then(|folder| disk.resolve(&package.join(folder)).ok());
        for folder in named.as_deref().into_iter().chain(package.ancestors()) {
            if disk.allows(folder)
                && let Some(manifest) = self.at(disk, folder)
                && let Some(table) = &manifest.workspace
                && !excludes(table, folder, package)
            {
                return Workspace { folder: folder.to_owned(), manifest };
            }
        }
        Workspace { folder: package.to_owned(), manifest: own }
    }
}

impl Workspace {
    pub(super) fn overflow_checks(&self, package: &str) -> bool {
        let Some(release) = &self.manifest.profile.release else { return false };
        let own = release.package.get(package).and_then(|table| table.get("overflow-checks"));
        own.and_then(toml::Value::as_bool).or(release.overflow_checks).unwrap_or(false)
    }

    pub(super) fn version_of(&self, manifest: &Manifest) -> Option<Version> {
        let inherited = || self.manifest.workspace.as_ref()?.package.as_ref()?.version.clone();
        manifest.package.as_ref()?.version.get().ok().cloned().or_else(inherited)
    }

    /// The local folder that `[patch]` puts in place of a package.
    pub(super) fn patch_for(&self, package: &str) -> Option<PathBuf> {
        let patches = self.manifest.patch.values().flatten();
        let mut patches = patches.map(|(key, patch)| Declared::new(key, patch, &self.folder));
        patches.find(|patch| patch.package == package)?.folder
    }

    /// What the member in `folder` needs at run time, by key.
    pub(super) fn dependencies_of(&self, manifest: &Manifest, folder: &Path) -> Vec<Declared> {
        let shared = self.manifest.workspace.as_ref().map(|table| &table.dependencies);
        let by_platform = manifest.target.values().flat_map(|target| &target.dependencies);
        let mut declared: Vec<_> = (manifest.dependencies.iter().chain(by_platform))
            .map(|(key, own)| match (own, shared.and_then(|shared| shared.get(key))) {
                (cargo_toml::Dependency::Inherited(_), Some(shared)) => {
                    Declared::new(key, shared, &self.folder)
                }
                _ => Declared::new(key, own, folder),
            })
            .collect();
        declared.sort_by(|a, b| a.key.cmp(&b.key));
        declared.dedup_by(|a, b| a.key == b.key);
        declared
    }
}

impl Declared {
    fn new(key: &str, dependency: &cargo_toml::Dependency, folder: &Path) -> Self {
        let detail = dependency.detail();
        let renamed = detail.and_then(|detail| detail.package.as_deref());
        Self {
            key: key.to_owned(),
            package: renamed.unwrap_or(key).to_owned(),
            is_renamed: renamed.is_some(),
            requirement: dependency.try_req().cloned().unwrap_or_default(),
            folder: detail.and_then(|detail| detail.path.as_ref()).map(|path| folder.join(path)),
        }
    }

    pub(super) fn accepts(&self, version: &Version) -> bool {
        // A git dependency states no version, and may well be a pre-release.
        self.requirement == VersionReq::STAR || self.requirement.matches(version)
    }

    pub(super) fn lowest_version(&self) -> Option<Version> {
        let bounds = self.requirement.comparators.iter();
        let lower = bounds.filter(|bound| !matches!(bound.op, Op::Less | Op::LessEq));
        let versions = lower.map(|bound| Version {
            pre: bound.pre.clone(),
            ..Version::new(bound.major, bound.minor.unwrap_or(0), bound.patch.unwrap_or(0))
        });
        versions.max()
    }

    pub(super) fn is_exact(&self) -> bool {
        let mut bounds = self.requirement.comparators.iter();
        bounds.any(|bound| bound.op == Op::Exact && bound.patch.is_some())
    }
}

impl Lockfile {
    /// `None` if the lockfile is absent, or too stale to satisfy the requirement.
    pub(super) fn entry_for(&self, dependent: &str, wanted: &Declared) -> Option<&Locked> {
        let is_chosen = |locked: &Locked| {
            let version = locked.version.to_string();
            let dependents = self.package.iter().filter(|entry| entry.name == dependent);
            (dependents.flat_map(|entry| &entry.dependencies))
                .any(|edge| edge.split(' ').take(2).eq([locked.name.as_str(), &version]))
        };
        (self.package.iter())
            .filter(|locked| locked.name == wanted.package && wanted.accepts(&locked.version))
            .max_by_key(|locked| (is_chosen(locked), &locked.version))
    }
}

impl Locked {
    /// The commit of a git dependency.
    pub(super) fn commit(&self) -> Option<&str> {
        let (_, commit) = self.source.as_ref()?.strip_prefix("git+")?.rsplit_once('#')?;
        commit.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(commit)
    }
}

fn excludes(workspace: &cargo_toml::Workspace<toml::Table>, root: &Path, package: &Path) -> bool {
    let lists = |paths: &[String]| paths.iter().any(|path| package.starts_with(root.join(path)));
    lists(&workspace.exclude) && !lists(&workspace.members)
}

fn parse_manifest(disk: &mut Disk, path: &Path) -> Option<Manifest> {
    let manifest: Manifest = parse(disk, path)?;
    if manifest.package.is_none() && manifest.workspace.is_none() {
        disk.lose(path, None, "it has neither a [package] nor a [workspace]".to_owned());
        return None;
    }
    Some(manifest)
}

fn parse<T: DeserializeOwned>(disk: &mut Disk, path: &Path) -> Option<T> {
    path.symlink_metadata().ok()?;
    let (line, cause) = match disk.read(path) {
        Err(error) => (None, error.to_string()),
        Ok(text) => match toml::from_str(&text) {
            Ok(parsed) => return Some(parsed),
            Err(error) => {
                let before = error.span().and_then(|span| text.get(..span.start));
                (before.map(|text| text.split('\n').count() as u32), error.message().to_owned())
            }
        },
    };
    disk.lose(path, line, format!("its versions and settings were not used: {}", cause.trim()));
    None
}
