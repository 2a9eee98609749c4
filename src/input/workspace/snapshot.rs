//! A commit's source in a temporary folder: from a git URL, or from the target's own history.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::file_names::LOCKFILE;
use super::git::{ANY_PROTOCOL, Reach, Repository};
use super::target::Target;
use super::tree::{self, Contents};
use super::url::without_credentials;
use crate::base::source::join_path;

/// Deleted when dropped.
pub(crate) struct Snapshot {
    root: TempDir,
    subfolder: String,
    /// `None` before a checkout's first commit.
    pub commit: Option<String>,
}

/// Where audited source was fetched from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Without credentials.
    pub url: String,
    pub commit: String,
}

impl Snapshot {
    pub(crate) fn fetch(
        url: &str,
        revision: &str,
        subfolder: &str,
        reach: Reach,
    ) -> Result<(Self, Origin)> {
        let subfolder = join_path("", subfolder);
        ensure!(
            subfolder.is_empty() || tree::stays_inside(&subfolder),
            "the folder `{subfolder}` must lie inside the repository"
        );
        ensure!(!revision.contains([':', '*']), "--rev must be a branch, a tag or a commit");
        let (commit, contents) = download(url, revision, reach, tree::is_source)?;
        let snapshot = Self::of(&contents, Some(commit.clone()), subfolder)?;
        ensure!(
            snapshot.holds_path(),
            "commit {commit:.12} has no source in `{}`; check the folder's name",
            snapshot.subfolder
        );
        Ok((snapshot, Origin { url: without_credentials(url), commit }))
    }

    /// The target as it was at a revision of its checkout.
    pub(crate) fn at(target: &Target, revision: &str) -> Result<Self> {
        let advice = "--base needs a git checkout; to compare two folders, run `ares diff OLD NEW`";
        let checkout = target.checkout().context(advice)?;
        let repository = Repository(checkout.to_owned());
        let is_unborn = revision == "HEAD"
            && repository.succeeds(&["symbolic-ref", "--quiet", "HEAD"])
            && repository.commit(revision).is_err();
        let (commit, mut contents) =
            if is_unborn { Default::default() } else { history(&repository, revision)? };

        // A lockfile that git does not track applies to both versions.
        for folder in Path::new(&target.path_in_checkout).ancestors() {
            let path = join_path(&folder.to_string_lossy(), LOCKFILE);
            let file = checkout.join(&path);
            if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
                && contents.files.iter().all(|(known, _)| *known != path)
                && !repository.succeeds(&["cat-file", "-e", &format!("HEAD:{path}")])
            {
                contents.files.extend(super::read_text(&file).ok().map(|text| (path, text.into())));
            }
        }
        let file = target.file.iter().filter_map(|file| file.file_name()?.to_str());
        let subfolder =
            file.fold(target.path_in_checkout.clone(), |folder, file| join_path(&folder, file));
        // A program that is new has an empty earlier version.
        let placeholder =
            if target.file.is_some() { subfolder.clone() } else { join_path(&subfolder, ".empty") };
        contents.files.insert(0, (placeholder, Vec::new()));
        Self::of(&contents, commit, subfolder)
    }

    pub(crate) fn of(
        contents: &Contents,
        commit: Option<String>,
        subfolder: String,
    ) -> Result<Self> {
        let root = tree::private_folder()?;
        contents.write(root.path())?;
        // This marks the border, as in a checkout.
        fs::create_dir(root.path().join(".git"))?;
        Ok(Self { root, subfolder, commit })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.root.path().join(&self.subfolder)
    }

    /// A link in the commit must not lead the audit out of it.
    fn holds_path(&self) -> bool {
        let real = self.path().canonicalize().ok().zip(self.root.path().canonicalize().ok());
        real.is_some_and(|(path, root)| path.starts_with(root))
    }
}

/// The wanted files at a repository's head, without its links.
pub(crate) fn fetch_files(
    url: &str,
    is_wanted: fn(&str) -> bool,
) -> Result<Vec<(String, Vec<u8>)>> {
    Ok(download(url, "HEAD", ANY_PROTOCOL, is_wanted)?.1.files)
}

pub(crate) fn download(
    url: &str,
    revision: &str,
    reach: Reach,
    is_wanted: fn(&str) -> bool,
) -> Result<(String, Contents)> {
    let store = tree::private_folder()?;
    let repository = Repository::create(store.path())?;
    let commit = repository.fetch(url, revision, reach).map_err(|error| {
        let (shown, cause) = (without_credentials(url), without_credentials(&format!("{error:#}")));
        anyhow!("cannot fetch `{revision}` of `{shown}`: {cause}")
    })?;
    let contents = repository.contents_at(&commit, is_wanted, 0)?;
    Ok((commit, contents))
}

fn history(repository: &Repository, revision: &str) -> Result<(Option<String>, Contents)> {
    let commit = repository.commit(revision).map_err(|error| {
        // Its own words for an unknown name add nothing.
        let cause = format!("{error:#}").replace(": fatal: Needed a single revision", "");
        anyhow!("{cause}; check its name, or fetch it if the clone is shallow")
    })?;
    if !repository.succeeds(&["merge-base", "--is-ancestor", &commit, "HEAD"]) {
        tracing::warn!(
            "`{revision}` is not an ancestor of HEAD, so its own changes appear undone; use \
             `--base $(git merge-base {revision} HEAD)` to leave them out"
        );
    }
    let contents = repository.contents(&commit)?;
    Ok((Some(commit), contents))
}
