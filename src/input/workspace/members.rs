//! The members that a workspace lists, where the walk of its folder did not come to them.

use std::path::{Component, Path, PathBuf};

use globset::Glob;

use super::disk::Disk;
use super::file_names::MANIFEST;
use super::listing::Listing;
use super::manifest::Manifests;

/// The folders that one pattern may stand for.
const MAX_MATCHES: usize = 10_000;

/// Adds each such member to the listing, or names it as a loss.
pub(super) fn add_skipped(
    listing: &mut Listing,
    disk: &mut Disk,
    manifests: &mut Manifests,
    asked: &Path,
) {
    for root in listing.manifest_folders.clone() {
        let Some(manifest) = manifests.at(disk, &root) else { continue };
        let Some(workspace) = &manifest.workspace else { continue };
        for pattern in &workspace.members {
            let is_glob = pattern.contains(['*', '?', '[']);
            let is_excluded =
                |it: &Path| workspace.exclude.iter().any(|path| it.starts_with(root.join(path)));
            for member in matches(disk, &root, pattern) {
                let exists = member.join(MANIFEST).symlink_metadata().is_ok();
                if is_glob && (!exists || is_excluded(&member)) {
                    continue;
                }
                let fault = match disk.resolve(&member) {
                    _ if listing.manifest_folders.contains(&member) => continue,
                    Ok(real) if exists && real.starts_with(asked) => {
                        listing.rust_files.extend(disk.list(&real).rust_files);
                        listing.manifest_folders.insert(real);
                        continue;
                    }
                    Ok(_) if exists => "it lies outside the folder that was asked for".to_owned(),
                    Err(error) if exists => error.to_string(),
                    _ => format!("it has no {MANIFEST}; if it is a submodule, check it out"),
                };
                let reason = format!("the workspace member `{pattern}` was not read: {fault}");
                disk.lose(&member, None, reason);
            }
        }
    }
}

fn matches(disk: &Disk, root: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |folders: Vec<PathBuf>, part: Component| {
        let text = part.as_os_str().to_string_lossy();
        let glob = Glob::new(&text).ok().filter(|_| text.contains(['*', '?', '[']));
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            return folders.iter().map(|folder| folder.join(part)).collect();
        };
        let entries = folders.iter().flat_map(|folder| disk.resolve(folder).ok()?.read_dir().ok());
        let entries = entries.flatten().flatten().filter(|it| glob.is_match(it.file_name()));
        entries.map(|entry| entry.path()).take(MAX_MATCHES).collect()
    };
    Path::new(pattern).components().fold(vec![root.to_owned()], step)
}
