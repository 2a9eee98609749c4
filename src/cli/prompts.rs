//! `ares prompts`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::Exit;
use crate::input::workspace::tree;
use crate::llm::client::Prompts;

#[derive(Args)]
pub(super) struct Arguments {
    /// A new or empty folder
    folder: PathBuf,
}

pub(super) fn run(Arguments { folder }: &Arguments) -> Result<Exit> {
    let (is_used, shown) =
        (folder.read_dir().is_ok_and(|mut it| it.next().is_some()), folder.display());
    ensure!(!is_used, "`{shown}` is not empty; give a new folder, so that no edit is lost");
    tree::publish(folder, &Prompts::built_in().files())?;
    tracing::info!("edit the prompts in `{shown}`, and set ARES_PROMPTS_DIR to that folder");
    Ok(Exit::Clean)
}
