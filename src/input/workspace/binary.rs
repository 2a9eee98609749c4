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
}
