//! The part of a page that a model is shown in one step.

use crate::base::text::{clipped, spaced};
use crate::llm::browser::Page;
use crate::llm::client::section;

const TEXT_CHARS: usize = 12_000;
const LIST_CHARS: usize = 6_000;
const CHARS_BEFORE_MATCH: usize = 300;

pub(super) struct View {
    pub page: Page,
    /// The byte of the text at which the part starts.
    start: usize,
}

impl View {
    pub(super) fn new(page: Page) -> Self {
        Self { page: Page { text: spaced(&page.text), ..page }, start: 0 }
    }

    pub(super) fn holds(&self, quote: &str) -> bool {
        self.page.text.contains(&spaced(quote))
    }

    pub(super) fn more(&mut self) -> Result<(), &'static str> {
        self.start = Some(self.end())
            .filter(|end| *end < self.page.text.len())
            .ok_or("the page ends here")?;
        Ok(())
    }

    /// The first match after this part, or else the first of all.
    pub(super) fn find(&mut self, words: &str) -> Result<(), &'static str> {
        let (text, words) =
            (self.page.text.to_ascii_lowercase(), spaced(words).to_ascii_lowercase());
        let later = text[self.end()..].find(&words).map(|at| self.end() + at);
        let at = later.or_else(|| text.find(&words)).ok_or("the page does not hold these words")?;
        self.start = text.floor_char_boundary(at.saturating_sub(CHARS_BEFORE_MATCH));
        Ok(())
    }

    pub(super) fn presented(&self) -> String {
        let Page { url, title, text, links, buttons } = &self.page;
        let (start, end, length) = (self.start, self.end(), text.len());
        let part = &text[start..end];
        // The links of this part come first, since a long page has more than fit.
        let (near, far): (Vec<_>, Vec<_>) =
            links.iter().partition(|(label, _)| part.contains(label));
        let links = near.into_iter().chain(far).map(|(label, url)| format!("{label} <{url}>"));
        let listed = |items: Vec<String>| clipped(&items.join(" | "), LIST_CHARS);
        section("page", &format!("{url}\n{title}\nBytes {start} to {end} of {length}:\n{part}"))
            + &section("links", &listed(links.collect()))
            + &section("buttons", &listed(buttons.clone()))
    }

    fn end(&self) -> usize {
        self.page.text.floor_char_boundary(self.start + TEXT_CHARS)
    }
}
