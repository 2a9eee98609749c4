//! Escapes text for Markdown, so that it cannot become a link, an image or markup.

use super::excerpt::printable;

/// Keeps code spans, and makes all else plain text.
pub(super) fn prose(text: &str) -> String {
    let text = printable(text);
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return plain(&text);
    }
    let pieces = text.split('`').enumerate();
    pieces
        .map(|(index, piece)| if index % 2 == 1 { format!("`{piece}`") } else { plain(piece) })
        .collect()
}

fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\`*_[]<>&~#$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

pub(super) fn code_span(text: &str) -> String {
    let (text, fence) = (printable(text), fence_for(text, 1));
    let padding = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// More backticks than any run in `text`.
pub(super) fn fence_for(text: &str, shortest: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest_run + 1))
}
