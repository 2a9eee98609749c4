//! Reads programs that are published as crates. Cargo fetches them; nothing builds or runs them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use semver::Version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::text::spaced;
use crate::input::workspace::in_cargo_home;
use crate::input::workspace::tree::{self, Contents};

/// Crates side by side, each in a folder of its name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Published {
    pub crates: Vec<Pin>,
    /// Their dependencies, which go into `vendor/` as `cargo vendor` would put them.
    #[serde(default)]
    pub vendored: Vec<Pin>,
    /// A manifest above them, for what publishing drops: the release profile, and paths.
    pub workspace: Option<String>,
    #[serde(skip_deserializing)]
    pub insertion: Option<Insertion>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pin {
    pub name: String,
    pub version: Version,
    sha256: String,
}

/// A line to add to a file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Insertion {
    file: String,
    after_line: usize,
    text: String,
}

impl Published {
    pub(super) fn read(&self) -> Result<Contents> {
        let mut files = Vec::new();
        for pin in &self.crates {
            files.extend(pin.unpack(&pin.name)?);
        }
        for pin in &self.vendored {
            let folder = format!("vendor/{}", pin.name);
            files.extend(pin.unpack(&folder)?);
            files.push((format!("{folder}/.cargo-checksum.json"), b"{}".to_vec()));
        }
        files.extend(self.workspace.clone().map(|text| ("Cargo.toml".to_owned(), text.into())));
        if let Some(Insertion { file, after_line, text }) = &self.insertion {
            let found = files.iter_mut().find(|(path, _)| path == file);
            let (_, bytes) =
                found.with_context(|| format!("{self} has no file `{file}` to fix"))?;
            let mut lines: Vec<_> = str::from_utf8(bytes)?.lines().collect();
            ensure!(*after_line <= lines.len(), "`{file}` has no line {after_line} to fix");
            lines.insert(*after_line, text);
            *bytes = lines.join("\n").into();
        }
        Ok(Contents { files, links: Vec::new() })
    }

    pub(super) fn digest(&self) -> String {
        let recipe = serde_json::to_vec(self).expect("it has no map, so it has a JSON form");
        hex::encode(&Sha256::digest(recipe)[..4])
    }
}

impl Pin {
    /// The registry's newest stable release of the same crate.
    #[cfg(test)]
    pub(super) fn newest(&self) -> Result<Self> {
        let project = tempfile::tempdir()?;
        let manifest = "[package]\nname = \"empty\"\nedition = \"2021\"\n[workspace]\n";
        tree::write(project.path(), &[("Cargo.toml", manifest), ("src/lib.rs", "")])?;
        let output = cargo(&["add", "--ignore-rust-version", &self.name], project.path())?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let manifest: toml::Table =
            fs::read_to_string(project.path().join("Cargo.toml"))?.parse()?;
        let version =
            manifest["dependencies"][&self.name].as_str().context("no version")?.parse()?;
        let mut newest = Self { version, ..self.clone() };
        newest.download()?;
        let archive = fs::read(newest.downloads().first().context("no download")?)?;
        newest.sha256 = hex::encode(Sha256::digest(archive));
        Ok(newest)
    }

    pub(super) fn unpack(&self, folder: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let archive = self.archive().with_context(|| format!("cannot get the crate {self}"))?;
        let mut files = Vec::new();
        for entry in tar::Archive::new(GzDecoder::new(archive.as_slice())).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let Some((_, path)) = path.split_once('/') else { continue };
            let path = format!("{folder}/{path}");
            if entry.header().entry_type().is_file() && tree::is_source(&path) {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                files.push((path, bytes));
            }
        }
        Ok(files)
    }

    fn archive(&self) -> Result<Vec<u8>> {
        if self.downloads().is_empty() {
            self.download()?;
        }
        let downloads = self.downloads();
        let mut archives = downloads.iter().filter_map(|path| fs::read(path).ok());
        let pinned = archives.find(|bytes| hex::encode(Sha256::digest(bytes)) == self.sha256);
        match (pinned, downloads.first()) {
            (Some(bytes), _) => Ok(bytes),
            (None, Some(path)) => bail!(
                "`{}` does not have the checksum in crates.toml; delete it to fetch it again",
                path.display()
            ),
            (None, None) => bail!("cargo did not put it in its cache; check CARGO_HOME"),
        }
    }

    fn downloads(&self) -> Vec<PathBuf> {
        in_cargo_home("registry/cache", &format!("{}-{}.crate", self.name, self.version))
    }

    /// `cargo info` downloads one crate without resolving its dependencies.
    fn download(&self) -> Result<()> {
        let advice = "`--suite fixtures` needs no crates";
        // A workspace around the working folder would take part in the choice.
        let elsewhere = tempfile::tempdir()?;
        let args = ["info", "--quiet", "--color=never", "--", &self.to_string()];
        let output = cargo(&args, elsewhere.path())
            .with_context(|| format!("cannot run cargo (install it; {advice})"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "check that `cargo info {self}` can reach its registry ({advice}); cargo said: {}",
            spaced(&complaint)
        );
        Ok(())
    }
}

fn cargo(args: &[&str], folder: &Path) -> std::io::Result<Output> {
    let program = env::var_os("CARGO").unwrap_or("cargo".into());
    Command::new(program).args(args).current_dir(folder).stdin(Stdio::null()).output()
}

impl fmt::Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}@{}", self.name, self.version)
    }
}

impl fmt::Display for Published {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let pins: Vec<_> = self.crates.iter().map(Pin::to_string).collect();
        formatter.write_str(&pins.join("+"))
    }
}
