//! Replaces a file whole or not at all, so that a full disk or a kill leaves the old one.

use std::fs::{self, File};
use std::io::{ErrorKind, Result, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// For a file that the user names. It keeps its owner and its permissions, and a link stays a link.
/// A device, a pipe or an open descriptor such as `/dev/stdout` is written to as it is.
pub(crate) fn replace(file: &Path, contents: &[u8]) -> Result<()> {
    let old = match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    let Some(file) = behind_links(file)?.filter(|_| old.as_ref().is_none_or(|it| it.is_file()))
    else {
        return File::options().append(true).open(file)?.write_all(contents);
    };
    let mut builder = Builder::new();
    if old.is_some() {
        // A rename would not stop at a read-only file.
        File::options().write(true).open(&file)?;
    } else {
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let draft = draft_of(&file, contents, &builder)?;
    if let Some(old) = old {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only a member may give it to a group.
            let _ = fchown(&draft, None, Some(old.gid()));
            let _ = fchown(&draft, Some(old.uid()), None);
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// For a file that ares keeps for itself and can make again, so no time is spent on a sync.
pub(crate) fn replace_private(file: &Path, contents: &[u8]) -> Result<()> {
    Ok(draft_of(file, contents, &Builder::new())?.persist(file).map(drop)?)
}

fn draft_of(file: &Path, contents: &[u8], builder: &Builder) -> Result<NamedTempFile> {
    let mut draft = builder.tempfile_in(folder_of(file))?;
    draft.as_file_mut().write_all(contents)?;
    Ok(draft)
}

/// Where the file is, or will be. `None` for an open descriptor, which a rename would cut off.
fn behind_links(file: &Path) -> Result<Option<PathBuf>> {
    let mut file = std::path::absolute(file)?;
    for _ in 0..MAX_LINKS {
        let folder = folder_of(&file);
        if folder.canonicalize().is_ok_and(|it| it.starts_with("/proc") || it == *"/dev/fd") {
            return Ok(None);
        }
        let Ok(next) = file.read_link() else { break };
        file = folder.join(next);
    }
    Ok(Some(file))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
