//! The settings of a run that builds the target.

use std::path::PathBuf;

use anyhow::Result;

use super::Settings;
use crate::execute::foundry::Foundry;
use crate::input::workspace::Target;
use crate::system::sandbox::Sandbox;

impl Settings {
    pub(in crate::cli) fn sandbox(&self) -> Result<Sandbox> {
        let it = &self.variables;
        let readable = it
            .get("ARES_SANDBOX_READ")
            .into_iter()
            .flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
        Ok(Sandbox {
            program: it.text("ARES_BWRAP_BIN", "bwrap").into(),
            time_limit: it.time("ARES_SANDBOX_TIMEOUT_MS", 600)?,
            memory_mib: it.count("ARES_SANDBOX_MEMORY_MIB", 4_096)? as u64,
            readable: readable.map(std::path::absolute).collect::<Result<_, _>>()?,
        })
    }

    pub(in crate::cli) fn foundry(&self, sandbox: Sandbox, target: Target) -> Foundry {
        let (forge, slither) = self.solidity_tools();
        let places =
            [dirs::home_dir().map(|it| it.join(".svm")), dirs::data_dir().map(|it| it.join("svm"))];
        let compilers = places.into_iter().flatten().find(|folder| folder.is_dir());
        let solc = self.variables.get("FOUNDRY_SOLC").map(PathBuf::from);
        Foundry { sandbox, target, forge, slither, solc, compilers }
    }

    /// Forge and Slither.
    pub(in crate::cli) fn solidity_tools(&self) -> (PathBuf, PathBuf) {
        let it = &self.variables;
        (it.text("ARES_FORGE_BIN", "forge").into(), it.text("ARES_SLITHER_BIN", "slither").into())
    }
}
