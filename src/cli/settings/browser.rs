//! The settings of a run in which a model browses.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Settings;

impl Settings {
    #[cfg(not(feature = "browser"))]
    pub(in crate::cli) fn browser_program(&self) -> Result<PathBuf> {
        Err(crate::base::build::Feature::Browser.absence())
    }

    #[cfg(feature = "browser")]
    pub(in crate::cli) fn browser_program(&self) -> Result<PathBuf> {
        let program = crate::llm::browser::find_program(
            self.variables.get("CUA_BROWSER_BIN").as_deref().map(Path::new),
        )?;
        // It starts in its profile's folder.
        Ok(std::path::absolute(program)?)
    }

    /// In steps, and in time.
    pub(in crate::cli) fn browsing_limits(&self) -> Result<(usize, Duration)> {
        let advice = "give a number of hours above 0, such as 0.25";
        let hours = self.variables.parsed("CUA_TIMEOUT_HOURS", advice)?.unwrap_or(0.25);
        let time = Duration::try_from_secs_f64(hours * 3600.0).ok().filter(|time| !time.is_zero());
        let time = time.with_context(|| format!("CUA_TIMEOUT_HOURS cannot be used; {advice}"))?;
        Ok((self.variables.count("CUA_RECURSION_LIMIT", 30)?, time))
    }
}
