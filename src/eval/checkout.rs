//! Puts a labelled program's Rust files and manifests into a folder, and keeps them there.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::crates::Published;
use super::disguise::disguise;
use crate::input::workspace::Repository;
use crate::input::workspace::tree::Contents;

/// Raise it when a checkout's contents change, so that cached ones are not reused.
const LAYOUT: &str = "checkouts-v1";

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a row needs `repo` and `commit`, or `crates`")]
pub(super) enum Origin {
    Git { repo: String, commit: String },
    Published(Published),
}

pub(super) struct Checkouts {
    repos: Option<PathBuf>,
    cache: PathBuf,
    disguised: bool,
}

impl Checkouts {
    pub(super) fn new(repos: Option<&Path>, work_dir: &Path, disguised: bool) -> Result<Self> {
        if let Some(repos) = repos {
            ensure!(
                repos.is_dir(),
                "--repos `{}` is not a folder; give one that holds git copies as OWNER/NAME",
                repos.display()
            );
        }
        let cache = work_dir.join(LAYOUT).join(if disguised { "disguised" } else { "plain" });
        fs::create_dir_all(&cache)
            .with_context(|| format!("cannot create `{}`", cache.display()))?;
        Ok(Self { repos: repos.map(Path::to_owned), cache, disguised })
    }

    pub(super) fn checkout(&self, origin: &Origin) -> Result<PathBuf> {
        let folder = self.cache.join(origin.folder_name());
        if folder.is_dir() {
            return Ok(folder);
        }
        let mut contents = self.read(origin)?;
        if self.disguised {
            disguise(&mut contents.files);
        }
        // An interrupted run must not leave half a checkout to be trusted later.
        let staging = tempfile::tempdir_in(&self.cache)?;
        contents.write(staging.path())?;
        match fs::rename(staging.path(), &folder) {
            Err(error) if !folder.is_dir() => Err(error.into()),
            _ => Ok(folder),
        }
    }

    fn read(&self, origin: &Origin) -> Result<Contents> {
        match origin {
            Origin::Git { repo, commit } => {
                let is_hash =
                    commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
                ensure!(is_hash, "`{commit}` is not a commit hash");
                let repos =
                    self.repos.as_ref().context("give the folder of git copies as --repos")?;
                copy_with(repos, repo, commit)?.contents(commit)
            }
            Origin::Published(published) => published.read(),
        }
    }
}

impl Origin {
    pub(super) fn is_in(&self, repository: &str) -> bool {
        matches!(self, Self::Git { repo, .. } if repo == repository)
    }

    /// Differs whenever the contents do.
    pub(super) fn folder_name(&self) -> String {
        let name = match self {
            Self::Git { repo, commit } => format!("{repo}@{commit}"),
            Self::Published(published) => format!("{published}-{}", published.digest()),
        };
        name.replace(['/', '\\'], "+")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Git { repo, commit } => write!(formatter, "{repo} at {commit:.8}"),
            Self::Published(published) => published.fmt(formatter),
        }
    }
}

fn copy_with(repos: &Path, repo: &str, commit: &str) -> Result<Repository> {
    let (owner, name) =
        repo.split_once('/').with_context(|| format!("`{repo}` is not OWNER/NAME"))?;
    let layouts =
        [format!("{owner}+{name}/repo"), format!("{owner}+{name}"), repo.into(), name.into()];
    let folders = layouts.iter().flat_map(|layout| [layout.clone(), format!("{layout}.git")]);
    let copies = folders.map(|folder| repos.join(folder)).filter(|copy| copy.is_dir());
    copies.map(Repository).find(|copy| copy.commit(commit).is_ok()).with_context(|| {
        format!(
            "git finds no copy of {repo} with commit {commit:.8}; clone it into --repos as {repo}"
        )
    })
}
