//! What `ares ingest` prints.

use serde_json::{Value, json};

use super::Listing;
use crate::audit::report::printable;
use crate::base::text::counted;
use crate::memory::ingest::Ingested;

impl Listing for Ingested {
    fn text(&self) -> String {
        let changes = &self.changes;
        let failed = self.failed.iter().map(|it| format!("failed: {}: {}", it.source, it.cause));
        let totals = format!(
            "{}: {} added, {} changed, {} unchanged, {} removed, {} failed; {} written, {} \
             embedded.",
            self.source,
            counted(changes.added, "document"),
            changes.changed,
            changes.unchanged,
            changes.removed,
            self.failed.len(),
            counted(changes.chunks, "chunk"),
            self.embedded
        );
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        failed.chain(warnings).chain([totals]).map(|line| printable(&line) + "\n").collect()
    }

    fn json(&self) -> Value {
        json!(self)
    }
}
