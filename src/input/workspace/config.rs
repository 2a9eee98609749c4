//! Finds and reads the files that hold a team's policy.

use std::path::Path;

use anyhow::{Context, Error, Result};

use super::disk::{read_text, slashed};
use super::target::Target;
use crate::base::policy::{Baseline, Config, Ignores, Policy};

impl Target {
    /// What the target's own config and comments ask for.
    pub(crate) fn policy(&self, ignores: Ignores) -> Result<Policy> {
        Ok(Policy {
            config: if ignores == Ignores::Unread { None } else { self.config()? },
            obeys_comments: ignores == Ignores::Obeyed,
            is_untrusted: ignores == Ignores::Listed,
            baseline: None,
        })
    }

    /// The nearest `ares.toml` in the audited folder or above it, within the border.
    pub(crate) fn config(&self) -> Result<Option<Config>> {
        let mut folders =
            self.folder.ancestors().take_while(|folder| folder.starts_with(self.extent()));
        let has_config = |folder: &&Path| folder.join(Config::FILE_NAME).symlink_metadata().is_ok();
        let Some(folder) = folders.find(has_config) else { return Ok(None) };
        let (file, mut disk) = (folder.join(Config::FILE_NAME), self.disk());
        let below = slashed(self.folder.strip_prefix(folder)?);
        let config =
            disk.read(&file).and_then(|text| Config::parse(&text, below).map_err(Error::msg));
        config.map(Some).with_context(|| {
            let name = slashed(file.strip_prefix(self.extent()).unwrap_or(&file));
            format!("cannot use `{name}` (--no-ignores disregards it)")
        })
    }
}

pub(crate) fn read_baseline(file: &Path) -> Result<Baseline> {
    let baseline = read_text(file).and_then(|text| Baseline::parse(&text).map_err(Error::msg));
    baseline.with_context(|| format!("cannot use the baseline `{}`", file.display()))
}
