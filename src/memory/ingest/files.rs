//! The documents of a folder or a repository, each with the licence that stands nearest above it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::formats::{Format, MAX_MIB};
use crate::base::text::clipped;
use crate::input::workspace::{fetch_files, read_text, text_of};
use crate::memory::Text;
use crate::system::store::Kind;

const MAX_LICENCE_CHARS: usize = 100;
const SKIPPED: [&str; 2] = ["node_modules", "target"];

pub(super) struct Listed {
    pub source: String,
    pub name: String,
    pub format: Format,
    pub licence: Option<String>,
    pub contents: Contents,
}

pub(super) enum Contents {
    File(PathBuf),
    Bytes(Vec<u8>),
    /// Of a folder that could not be listed.
    Unreadable(anyhow::Error),
}

/// The opening words of each folder's licence file.
#[derive(Default)]
struct Licences(HashMap<PathBuf, String>);

/// Follows no link below `root`, which may also be one file.
pub(super) fn in_folder(root: &Path) -> Result<Vec<Listed>> {
    let is_entered =
        |entry: &DirEntry| entry.depth() == 0 || !is_skipped(&entry.file_name().to_string_lossy());
    let (mut files, mut unreadable, mut licences) = (Vec::new(), Vec::new(), Licences::default());
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_entered) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) => unreadable.push(Listed {
                source: name_of(error.path().unwrap_or(root)),
                name: String::new(),
                format: Format::Markdown,
                licence: None,
                contents: Contents::Unreadable(error.into()),
            }),
        }
    }
    // A folder inside a checkout is under the checkout's licence.
    let checkout = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let above =
        root.ancestors().take(checkout + 1).skip(1).flat_map(fs::read_dir).flatten().flatten();
    let above: Vec<_> = above.map(|entry| entry.path()).filter(|path| !path.is_symlink()).collect();
    for file in files.iter().chain(&above).filter(|file| is_licence(file)) {
        licences.add(file, read_text(file));
    }
    let listed = files
        .into_iter()
        .filter_map(|file| licences.listed(&file.clone(), name_of(&file), Contents::File(file)));
    Ok(listed.chain(unreadable).collect())
}

/// `name` is the repository's, without a login.
pub(super) fn in_repository(url: &str, name: &str) -> Result<Vec<Listed>> {
    let is_wanted = |path: &str| {
        (Format::of_path(path).is_some() || is_licence(Path::new(path)))
            && !path.split('/').any(is_skipped)
    };
    let (files, mut licences) = (fetch_files(url, is_wanted)?, Licences::default());
    for (path, bytes) in files.iter().filter(|(path, _)| is_licence(Path::new(path))) {
        licences.add(Path::new(path), text_of(bytes));
    }
    let to_file = if name.starts_with("https://github.com/") { "/blob/HEAD/" } else { "#" };
    let listed = files.into_iter().filter_map(|(path, bytes)| {
        licences.listed(Path::new(&path), format!("{name}{to_file}{path}"), Contents::Bytes(bytes))
    });
    Ok(listed.collect())
}

impl Listed {
    pub(super) async fn into_text(self) -> Result<Text> {
        let Self { source, name, format, licence, contents } = self;
        let is_small = |size: u64| size <= MAX_MIB << 20;
        let bytes = match contents {
            Contents::File(file) if is_small(file.metadata()?.len()) => Some(fs::read(file)?),
            Contents::Bytes(bytes) if is_small(bytes.len() as u64) => Some(bytes),
            Contents::Unreadable(error) => {
                anyhow::bail!("{}; check its permissions", error.root_cause())
            }
            _ => None,
        };
        let bytes = bytes.with_context(|| format!("it is larger than {MAX_MIB} MiB"))?;
        let markdown = format.read(&bytes).await?;
        // An empty note is harmless, but a PDF or a page that shows no text has failed.
        ensure!(
            format == Format::Markdown || markdown.contains(char::is_alphanumeric),
            "it holds no text; a scan needs OCR first"
        );
        Ok(Text { kind: Kind::Writing, class: None, source, name, licence, markdown })
    }
}

impl Licences {
    fn add(&mut self, file: &Path, text: Result<String>) {
        let Ok(text) = text else { return };
        let lines = text.lines().map(|line| line.trim_start_matches('#').trim());
        let opening: Vec<_> =
            lines.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty()).collect();
        let stated = self.0.entry(file.parent().unwrap_or(file).to_owned()).or_default();
        let separator = if stated.is_empty() { "" } else { "; " };
        *stated += &format!(
            "{separator}{}",
            clipped(&opening[..opening.len().min(2)].join(" "), MAX_LICENCE_CHARS)
        );
    }

    fn listed(&self, path: &Path, source: String, contents: Contents) -> Option<Listed> {
        let format = Format::of_path(&path.to_string_lossy()).filter(|_| !is_licence(path))?;
        let licence = path.ancestors().find_map(|folder| self.0.get(folder)).cloned();
        // Such a file is about its folder.
        let is_index = |stem| {
            ["readme", "index"].iter().any(|it| std::ffi::OsStr::eq_ignore_ascii_case(stem, it))
        };
        let folder = path
            .parent()
            .and_then(Path::file_name)
            .filter(|_| path.file_stem().is_some_and(is_index));
        let name = folder.or(path.file_stem())?.to_string_lossy().into_owned();
        Some(Listed { source, name, format, licence, contents })
    }
}

/// Two names that are no Unicode stay apart.
fn name_of(path: &Path) -> String {
    path.to_str().map_or_else(|| format!("{path:?}").trim_matches('"').to_owned(), str::to_owned)
}

fn is_licence(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_text = path
        .extension()
        .is_none_or(|it| ["md", "txt"].iter().any(|end| it.eq_ignore_ascii_case(end)));
    is_text
        && ["license", "licence", "copying", "unlicense", "license-mit", "license-apache"]
            .contains(&&*stem)
}

fn is_skipped(name: &str) -> bool {
    name.starts_with('.') || SKIPPED.contains(&name)
}
