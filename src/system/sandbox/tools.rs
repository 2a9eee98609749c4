//! What a sandbox must see of a program that is installed outside the system's folders.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// A script may be run by a script.
const MAX_INTERPRETERS: usize = 3;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub path: PathBuf,
    /// The program, its interpreter and their libraries, and nothing else that lies beside them.
    pub(super) files: Vec<PathBuf>,
    /// For `PATH`.
    pub(super) folders: Vec<PathBuf>,
}

impl Tool {
    pub(crate) fn find(name: &Path) -> Result<Self> {
        let path = std::path::absolute(which::which(name)?)?;
        let mut tool = Self { path: path.canonicalize()?, ..Self::default() };
        let programs = std::iter::successors(Some(path), |program| interpreter(program));
        for program in programs.take(1 + MAX_INTERPRETERS) {
            tool.folders.extend(program.parent().map(Path::to_owned));
            // Each link on the way may lie in an installation of its own.
            let links = std::iter::successors(Some(program), |link| {
                Some(link.parent()?.join(link.read_link().ok()?))
            });
            tool.files.extend(links.take(8).filter_map(|link| installation(&link)).flatten());
        }
        tool.files.sort();
        tool.files.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(tool)
    }
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(512).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?).into_owned();
    let mut words = text.lines().next()?.split_whitespace();
    which::which(words.find(|word| !word.ends_with("/env") && !word.starts_with('-'))?).ok()
}

fn installation(program: &Path) -> Option<Vec<PathBuf>> {
    let folder = program.parent()?.canonicalize().ok()?;
    if super::SYSTEM.iter().any(|system| folder.starts_with(system)) {
        return None;
    }
    if let Some(packages) = folder.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return Some(vec![packages.to_owned()]);
    }
    Some(match folder.parent().filter(|_| folder.ends_with("bin")) {
        Some(prefix) => ["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| prefix.join(part)).into(),
        None => vec![folder.join(program.file_name()?), folder.join("node_modules")],
    })
}
