//! An upload as files in memory, and those files as one archive that is named by its hash.
//!
//! Nothing is unpacked to disk under a name from the upload until that name has been checked, and
//! links are never made.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::{GzDecoder, MultiGzDecoder};
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

use crate::base::source::join_path;
use crate::base::text::clipped;
use crate::input::workspace::tree;

const MAX_KEPT_MIB: u64 = 256;
const MAX_UNPACKED_MIB: u64 = 2_048;
const MAX_ENTRIES: usize = 200_000;
const MAX_PATH_BYTES: usize = 1_024;
/// What file systems allow.
const MAX_NAME_BYTES: usize = 255;
const HEADER_BYTES: u64 = 512;

/// A folder that holds one of these is a project's root.
const ROOT_FILES: [&str; 3] = ["Cargo.toml", "Anchor.toml", "foundry.toml"];

/// Only those that an audit could need, so that no key or `.env` is ever stored.
#[derive(Default)]
pub(super) struct Files {
    by_path: BTreeMap<String, Vec<u8>>,
    bytes: u64,
    entries: usize,
    /// Whether a file lies at the top, needed or not.
    is_flat: bool,
    pub links: usize,
}

pub(super) fn is_needed(path: &str) -> bool {
    let is_binary = path.ends_with(".so")
        && path.rsplit_once('/').is_some_and(|(folder, _)| folder.ends_with("target/deploy"));
    // macOS adds a `._NAME` beside each file that it packs.
    (tree::is_source(path) || is_binary && tree::stays_inside(path))
        && !path.split('/').any(|part| part.starts_with("._"))
}

impl Files {
    /// A zip file, or a tar file with or without gzip.
    pub(super) fn of_upload(mut upload: impl BufRead + Seek) -> Result<Self> {
        let mut files = Self::default();
        match upload.fill_buf()? {
            [b'P', b'K', ..] => files.add_zip(upload),
            [0x1f, 0x8b, ..] => files.add_tar(MultiGzDecoder::new(upload)),
            start if start.get(257..262) == Some(b"ustar") => files.add_tar(upload),
            _ => bail!("it is no .tar.gz, .tar or .zip file"),
        }?;
        if let Some(path) = files.by_path.keys().find(|path| files.inside(path).next().is_some()) {
            bail!("`{}` is both a file and a folder", clipped(path, 200));
        }
        Ok(files.without_wrapper())
    }

    fn add_tar(&mut self, stream: impl Read) -> Result<()> {
        let mut archive = tar::Archive::new(Bounded(stream, MAX_UNPACKED_MIB << 20));
        // The library would read a long name whole, whatever its length.
        let mut long_name = None;
        for entry in archive.entries()?.raw(true) {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            if kind.is_gnu_longname() || kind.is_pax_local_extensions() {
                let mut text = Vec::new();
                (&mut entry).take(64 << 10).read_to_end(&mut text)?;
                let of_pax =
                    tar::PaxExtensions::new(&text).flatten().find(|it| it.key() == Ok("path"));
                long_name = if kind.is_gnu_longname() {
                    Some(text.clone())
                } else {
                    of_pax.map(|it| it.value_bytes().to_vec())
                };
                continue;
            }
            let name = long_name
                .take_if(|_| !kind.is_gnu_longlink())
                .unwrap_or_else(|| entry.path_bytes().into_owned());
            self.links += usize::from(kind.is_symlink() || kind.is_hard_link());
            self.add(
                String::from_utf8_lossy(&name).trim_end_matches('\0'),
                kind.is_file().then_some(entry),
            )?;
        }
        Ok(())
    }

    fn add_zip(&mut self, file: impl Read + Seek) -> Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for at in 0..archive.len() {
            let entry = archive.by_index(at)?;
            self.links += usize::from(entry.is_symlink());
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            self.add(&name, entry.is_file().then_some(entry))?;
        }
        Ok(())
    }

    /// `contents` is `None` for what is no file.
    pub(super) fn add(&mut self, name: &str, contents: Option<impl Read>) -> Result<()> {
        self.entries += 1;
        ensure!(
            self.entries <= MAX_ENTRIES,
            "it has over {MAX_ENTRIES} entries; leave out `target` and `node_modules`"
        );
        let name = name.replace('\\', "/");
        let leaves = name.starts_with('/')
            || name.get(1..2) == Some(":")
            || name.split('/').any(|part| part == "..");
        ensure!(!leaves, "`{}` leads outside the archive's folder", clipped(&name, 200));
        let path = join_path("", &name);
        self.is_flat |= contents.is_some() && !path.contains('/') && !path.starts_with("._");
        let Some(contents) = contents.filter(|_| is_needed(&path)) else { return Ok(()) };
        ensure!(
            path.len() <= MAX_PATH_BYTES
                && path.split('/').all(|part| part.len() <= MAX_NAME_BYTES && !part.contains('\0')),
            "`{}` is no usable path",
            clipped(&path, 200)
        );
        let mut bytes = Vec::new();
        contents.take((MAX_KEPT_MIB << 20) + 1 - self.bytes).read_to_end(&mut bytes)?;
        self.bytes += (bytes.len() + path.len()) as u64 + HEADER_BYTES;
        ensure!(
            self.bytes <= MAX_KEPT_MIB << 20,
            "it has over {MAX_KEPT_MIB} MiB of source; submit it in parts"
        );
        self.by_path.insert(path, bytes);
        Ok(())
    }

    /// A release's archive has its project in one folder, whose name is no part of the source.
    fn without_wrapper(self) -> Self {
        let top = self
            .by_path
            .keys()
            .next()
            .and_then(|path| path.split_once('/'))
            .map(|(top, _)| format!("{top}/"));
        let is_wrapper = |top: &String| {
            !self.is_flat
                && self.by_path.keys().all(|path| path.starts_with(top))
                && ROOT_FILES.iter().any(|file| self.by_path.contains_key(&format!("{top}{file}")))
        };
        let cut = top.filter(is_wrapper).map_or(0, |top| top.len());
        Self {
            by_path: self
                .by_path
                .into_iter()
                .map(|(path, bytes)| (path[cut..].to_owned(), bytes))
                .collect(),
            ..self
        }
    }

    fn inside(&self, folder: &str) -> impl Iterator<Item = &String> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let later = self.by_path.range(start.clone()..).map(|(path, _)| path);
        later.take_while(move |path| path.starts_with(&start))
    }

    pub(super) fn has_source_in(&self, folder: &str) -> bool {
        self.inside(folder).any(|path| path.ends_with(".rs") || path.ends_with(".sol"))
    }

    /// The SHA-256 of a tar file of them, which depends on nothing but their paths and contents,
    /// and that file with gzip.
    pub(super) fn pack(self) -> Result<(String, Vec<u8>)> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, bytes) in self.by_path {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, path, &bytes[..])?;
        }
        let (plain, mut packed) =
            (archive.into_inner()?, GzEncoder::new(Vec::new(), Compression::fast()));
        packed.write_all(&plain)?;
        Ok((hex::encode(Sha256::digest(&plain)), packed.finish()?))
    }

    pub(super) fn unpack(packed: &[u8], hash: &str) -> Result<tree::Contents> {
        let (mut plain, mut files) = (Vec::new(), Self::default());
        GzDecoder::new(packed).read_to_end(&mut plain).context("the stored source is damaged")?;
        ensure!(
            hex::encode(Sha256::digest(&plain)) == hash,
            "the stored source does not have its hash"
        );
        files.add_tar(Cursor::new(plain))?;
        Ok(tree::Contents { files: files.by_path.into_iter().collect(), links: Vec::new() })
    }
}

/// Fails past so many bytes, where `Take` would pretend that the archive ends.
struct Bounded<R>(R, u64);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.0.read(buffer)?;
        let too_much = || {
            std::io::Error::other(format!(
                "it unpacks to over {MAX_UNPACKED_MIB} MiB; leave out `target`"
            ))
        };
        self.1 = self.1.checked_sub(count as u64).ok_or_else(too_much)?;
        Ok(count)
    }
}
