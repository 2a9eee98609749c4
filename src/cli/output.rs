//! Where a command's result goes.

use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::audit::report::printable;
use crate::system::files;

pub(super) enum Output {
    Stdout,
    File(PathBuf),
}

impl Output {
    /// Checks the path before the work starts. Links below `untrusted` are the target's doing,
    /// and would let it choose which file is overwritten.
    pub(super) fn open(
        option: &str,
        file: Option<PathBuf>,
        untrusted: Option<&Path>,
    ) -> Result<Self> {
        let Some(file) = file.filter(|file| file != Path::new("-")) else {
            return Ok(Self::Stdout);
        };
        let absolute = path::absolute(&file)?;
        let shown = file.display();
        ensure!(!absolute.is_dir(), "{option} `{shown}` is a folder; give the name of a file");
        ensure!(
            absolute.parent().is_some_and(Path::is_dir),
            "the folder of {option} `{shown}` does not exist; create it first"
        );
        Self::refuse_links(option, &file, untrusted)?;
        Ok(Self::File(file))
    }

    pub(super) fn refuse_links(option: &str, file: &Path, untrusted: Option<&Path>) -> Result<()> {
        let (absolute, shown) = (path::absolute(file)?, file.display());
        let is_planted = |step: &Path| {
            let folder = step.parent().and_then(|folder| folder.canonicalize().ok());
            step.is_symlink()
                && folder
                    .zip(untrusted)
                    .is_some_and(|(folder, untrusted)| folder.starts_with(untrusted))
        };
        ensure!(
            !absolute.ancestors().any(is_planted),
            "{option} `{shown}` goes through a link in the audited code; give another path"
        );
        Ok(())
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub(super) fn exists(&self) -> bool {
        matches!(self, Self::File(file) if file.is_file())
    }

    /// A warning that went to a file is repeated on stderr, where someone will see it.
    pub(super) fn report(&self, text: &str, warnings: &[String]) -> Result<()> {
        self.write(text)?;
        for warning in warnings.iter().filter(|_| self.is_file()) {
            tracing::warn!("{}", printable(warning));
        }
        Ok(())
    }

    /// Colour reaches a terminal only.
    pub(super) fn write(&self, text: &str) -> Result<()> {
        match self {
            Self::File(file) => {
                files::replace(file, anstream::adapter::strip_str(text).to_string().as_bytes())
                    .with_context(|| format!("cannot write `{}`", file.display()))
            }
            Self::Stdout => {
                let mut stdout = anstream::stdout().lock();
                match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
                    // The reader has seen enough, as with `| head`.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                    written => written.context("cannot write to stdout"),
                }
            }
        }
    }
}
