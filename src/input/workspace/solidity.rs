//! The target's Foundry projects: which files are their own, and the copy that is built.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::disk::Disk;
use super::file_names::{FOUNDRY_CONFIG, is_solidity};
use super::listing::SolidityFiles;
use super::target::Target;
use crate::base::source::SourceFile;

const MAX_COPY_MIB: u64 = 1_024;
const MAX_COPY_FILES: usize = 200_000;

/// Where Foundry keeps what is not the project's product.
const NOT_OWN: [&str; 4] = ["lib", "dependencies", "test", "script"];
const BUILT: [&str; 3] = ["out", "cache", "broadcast"];

/// With these, the target would choose what Slither reports.
const OF_SLITHER: [&str; 3] = ["slither.config.json", "slither.conf.json", "slither.db.json"];

impl SolidityFiles {
    /// The projects' folders, and their own files.
    pub(super) fn read(
        mut self,
        disk: &mut Disk,
        target: &Target,
    ) -> (Vec<String>, Vec<SourceFile>) {
        let mut above = target.folder.ancestors().take_while(|folder| disk.allows(folder));
        self.projects
            .extend(above.find(|folder| folder.join(FOUNDRY_CONFIG).exists()).map(Path::to_owned));
        let is_own = |path: &&PathBuf| {
            let mut folders = path
                .ancestors()
                .filter(|it| NOT_OWN.iter().chain(&BUILT).any(|name| it.ends_with(name)));
            !folders
                .any(|folder| folder.parent().is_some_and(|parent| self.projects.contains(parent)))
        };
        let files: Vec<_> = self.files.iter().filter(is_own).collect();
        let projects = self
            .projects
            .iter()
            .filter(is_own)
            .filter(|it| files.iter().any(|file| file.starts_with(it)));
        let projects = projects.map(|folder| disk.name(folder)).collect();
        let read = |file: &PathBuf| {
            let text = disk.read(file).map_err(|error| format!("the file was not read: {error}"));
            SourceFile {
                path: disk.name(file),
                unreadable: text.clone().err(),
                text: text.unwrap_or_default(),
                in_scope: true,
            }
        };
        (projects, files.into_iter().map(read).collect())
    }
}

impl Target {
    /// Copies the project, and the Solidity around it that it may import. Hidden files, such as
    /// `.env` and `.git`, stay behind. Returns the way from `to` to the project.
    pub(crate) fn copy_project(&self, project: &str, to: &Path) -> Result<PathBuf> {
        let (root, project) = (self.extent(), self.disk().resolve(&self.folder.join(project))?);
        let is_wanted = |entry: &DirEntry| {
            let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
            let is_built =
                path.parent() == Some(&project) && BUILT.contains(&&*name) || name == "target";
            project.starts_with(path)
                || !(name.starts_with('.') && name != ".pnpm"
                    || is_built
                    || OF_SLITHER.contains(&&*name))
        };
        let (mut bytes, mut links) = (0, Vec::new());
        let entries = WalkDir::new(root).into_iter().filter_entry(is_wanted).flatten();
        let is_needed = |entry: &DirEntry| {
            let is_package = entry.path().iter().any(|part| part == "node_modules");
            is_solidity(entry.path())
                || entry.path_is_symlink()
                || entry.path().starts_with(&project) && !is_package
        };
        for (count, entry) in entries.filter(is_needed).enumerate() {
            let copy = to.join(entry.path().strip_prefix(root)?);
            fs::create_dir_all(
                copy.parent().filter(|_| !entry.file_type().is_dir()).unwrap_or(&copy),
            )?;
            bytes += entry.metadata()?.len();
            ensure!(
                count < MAX_COPY_FILES && bytes <= MAX_COPY_MIB << 20,
                "the project exceeds {MAX_COPY_FILES} files or {MAX_COPY_MIB} MiB; \
                 narrow it with --root"
            );
            if entry.file_type().is_file() && is_solidity(entry.path()) {
                // Forge drops these before it compiles, and Slither would count them.
                let mut text = fs::read(entry.path())?;
                text.retain(|byte| *byte != b'\r');
                fs::write(copy, text)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), copy)?;
            } else if entry.path_is_symlink() {
                links.push((fs::read_link(entry.path())?, copy));
            }
        }
        // They are followed only in the sandbox, where they can lead to nothing else.
        #[cfg(unix)]
        links.iter().try_for_each(|(original, link)| std::os::unix::fs::symlink(original, link))?;
        Ok(project.strip_prefix(root)?.to_owned())
    }
}
