//! What the commands print that give no report: a list or a record, as text or as JSON.

mod credits;
#[cfg(feature = "ingest")]
mod ingest;
mod memory;
#[cfg(feature = "service")]
mod tokens;

use anyhow::Result;
use serde_json::Value;

pub(super) use self::credits::Credits;
pub(super) use self::memory::{Decisions, Passages, RunEntry, Runs};
#[cfg(feature = "service")]
pub(super) use self::tokens::Tokens;
use crate::audit::report::json_document;

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(crate) enum ListingFormat {
    Text,
    Json,
}

pub(crate) trait Listing {
    fn text(&self) -> String;

    /// An object.
    fn json(&self) -> Value;

    fn render(&self, format: ListingFormat) -> Result<String> {
        let mut versioned =
            serde_json::Map::from_iter([("schema_version".to_owned(), SCHEMA_VERSION.into())]);
        match format {
            ListingFormat::Text => Ok(self.text()),
            ListingFormat::Json => {
                versioned.extend(serde_json::from_value::<serde_json::Map<_, _>>(self.json())?);
                json_document(&versioned)
            }
        }
    }
}
