//! What pages on the web say, as people read it.

use super::document::{Cell, Document, Line};
use crate::audit::analyzers::{Browsing, Observation};
use crate::base::text::counted;

const MAX_LISTED_REFUSALS: usize = 10;

pub(super) fn add(document: &mut Document, browsing: &Browsing, level: usize) {
    let Browsing { observations, dropped, visited, refused, steps, usage } = browsing;
    document.heading(level, "What pages say".to_owned(), None);
    let dropped = (*dropped > 0)
        .then(|| format!(" Left out for a false quotation: {}.", counted(*dropped, "observation")));
    document.paragraph(format!(
        "A model read {} in {}. Each quotation was found on its page, and nothing else was \
         checked.{} Usage: {usage}.",
        counted(visited.len(), "page"),
        counted(*steps, "step"),
        dropped.unwrap_or_default(),
    ));
    document.list(visited.iter().map(|url| Line::new(format!("read `{url}`"), None)).collect());
    let row = |it: &Observation| {
        [it.statement.clone(), format!("`{}`", it.url), it.quote.clone()].map(Cell::Text).into()
    };
    document.table(&["Observation", "Page", "Quotation"], observations.iter().map(row).collect());
    if !refused.is_empty() {
        document.paragraph("Refused:".to_owned());
    }
    let refused = refused.iter().map(|it| Line::new(format!("`{}`: {}", it.url, it.reason), None));
    document.list(Line::first(MAX_LISTED_REFUSALS, refused));
}
