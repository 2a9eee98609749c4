//! `ares explain`

use anyhow::{Error, Result};
use clap::Args;

use super::Exit;
use super::output::Output;
use crate::analysis::rules;

#[derive(Args)]
pub(super) struct Arguments {
    /// A class of finding, such as missing-signer
    class: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Exit> {
    match &arguments.class {
        Some(class) => Output::Stdout.write(rules::rule_for(class).map_err(Error::msg)?.page)?,
        None => Output::Stdout.write(&rules::list())?,
    }
    Ok(Exit::Clean)
}
