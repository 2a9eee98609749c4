//! A program's compiled code.

use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// No account is larger.
const MAX_BINARY_MIB: u64 = 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Binary {
    pub code: Vec<u8>,
    /// Where it is from, for the report.
    pub origin: String,
    pub file_name: String,
    /// Where it is deployed, if that is known.
    pub address: Option<String>,
    /// Whether source was changed after it was built.
    pub is_stale: bool,
    #[serde(default)]
    pub is_from_chain: bool,
}

impl Binary {
    pub(crate) fn read(file: &Path) -> Result<Self> {
        let (metadata, advice) = (file.metadata()?, "give the .so file of a build");
        ensure!(metadata.is_file(), "it is not a regular file; {advice}");
        ensure!(
            metadata.len() <= MAX_BINARY_MIB << 20,
            "it is larger than {MAX_BINARY_MIB} MiB; {advice}"
        );
        let code = std::fs::read(file)?;
        ensure!(code.starts_with(b"\x7fELF"), "it is no ELF file; {advice}");
        let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self {
            code,
            origin: format!("`{file_name}`"),
            file_name,
            address: None,
            is_stale: false,
            is_from_chain: false,
        })
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let hash = hex::encode(Sha256::digest(&self.code));
        let age = if self.is_stale { ", which is older than the source" } else { "" };
        write!(formatter, "{} (SHA-256 {hash:.16}){age}", self.origin)
    }
}

#[cfg(feature = "vm")]
impl super::Target {
    /// What `cargo build-sbf` or `anchor build` left of the package, inside the border.
    pub(crate) fn built(
        &self,
        package: &crate::base::source::Package,
        sources: &crate::base::source::Sources,
    ) -> Result<Binary> {
        use anyhow::Context;

        let (disk, file) = (self.disk(), Path::new("target/deploy").join(package.binary_name()));
        let folder = disk.resolve(&self.folder.join(&package.path))?;
        let mut places =
            folder.ancestors().take_while(|it| disk.allows(it)).map(|it| it.join(&file));
        let found = places.find(|place| place.symlink_metadata().is_ok());
        let found = found.with_context(|| format!("there is no `{}`", file.display()))?;
        let binary = Binary::read(&disk.resolve(&found)?)?;
        let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let mut own = package.files.iter().map(|id| disk.path(&sources.file(*id).path));
        let is_stale = own.any(|source| changed(&source) > changed(&found));
        Ok(Binary {
            origin: format!("`{}`", disk.name(&found)),
            file_name: package.binary_name(),
            is_stale,
            ..binary
        })
    }

    /// The programs that the nearest `Anchor.toml` gives a file and an address, inside the border.
    pub(crate) fn neighbours(&self) -> Vec<Binary> {
        const MAX_NEIGHBOURS: usize = 16;
        let disk = self.disk();
        let folders = disk
            .resolve(&self.folder)
            .into_iter()
            .flat_map(|own| own.ancestors().map(Path::to_owned).collect::<Vec<_>>());
        let manifest = folders.take_while(|it| disk.allows(it)).find_map(|folder| {
            let text =
                super::disk::read_text(&disk.resolve(&folder.join("Anchor.toml")).ok()?).ok()?;
            Some((folder, text.parse::<toml::Table>().ok()?))
        });
        let Some((folder, manifest)) = manifest else { return Vec::new() };
        let text = |table: &toml::Value, key: &str| Some(table.get(key)?.as_str()?.to_owned());
        let genesis =
            manifest.get("test").and_then(|it| it.get("genesis")?.as_array()).into_iter().flatten();
        let named = genesis.filter_map(|it| text(it, "address").zip(text(it, "program")));
        let clusters = manifest
            .get("programs")
            .and_then(|it| it.as_table())
            .into_iter()
            .flat_map(|it| it.values());
        let listed =
            clusters.filter_map(|it| it.as_table()).flatten().flat_map(|(name, address)| {
                let files = ["target/deploy", "tests/fixtures", "verifiable-builds"]
                    .map(|it| format!("{it}/{name}.so"));
                files.into_iter().filter_map(|file| Some((address.as_str()?.to_owned(), file)))
            });
        let read = named.chain(listed).filter_map(|(address, file)| {
            let binary = Binary::read(&disk.resolve(&folder.join(file)).ok()?).ok()?;
            Some(Binary { address: Some(address), ..binary })
        });
        read.take(MAX_NEIGHBOURS).collect()
    }
}
