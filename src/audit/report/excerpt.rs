//! Makes the target's text safe and short enough to show.

use std::ops::Range;

use crate::base::finding::Location;
use crate::base::source::Sources;

const MAX_LINE_CHARS: usize = 160;
const CHARS_BEFORE_MARK: usize = 40;
const MAX_LINES: usize = 12;

/// The first line of a location.
pub(super) struct MarkedLine {
    pub text: String,
    /// The bytes of `text` that the location covers.
    pub mark: Range<usize>,
}

/// Spells out characters that could steer a terminal, or reorder or hide what is read.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown.push_str("    "),
            _ if is_deceptive(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

pub(super) fn is_deceptive(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

pub(super) fn marked_line(sources: &Sources, location: &Location) -> Option<MarkedLine> {
    let line = lines_from(sources, location)?.next()?;
    let start = location.column.saturating_sub(1) as usize;
    let is_one_line = location.end_line == location.line;
    let end = if is_one_line { location.end_column.saturating_sub(1) as usize } else { usize::MAX };
    Some(cut(line, start..end))
}

/// The lines that a location covers, with a little of what stands around them.
pub(super) fn numbered_lines(sources: &Sources, location: &Location) -> Vec<(u32, String)> {
    let first = location.line.saturating_sub(2).max(1);
    let lines = lines_from(sources, &Location { line: first, ..location.clone() });
    let numbered = (first..=location.end_line + 2).zip(lines.into_iter().flatten());
    let shown = numbered.take(MAX_LINES).map(|(number, line)| {
        let start = if number == location.line { location.column.saturating_sub(1) } else { 0 };
        (number, cut(line, start as usize..start as usize).text)
    });
    shown.collect()
}

fn lines_from<'a>(
    sources: &'a Sources,
    location: &Location,
) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
    let file = sources.file(sources.find(&location.file)?);
    Some(file.text.lines().skip(location.line.checked_sub(1)? as usize))
}

/// Keeps the part of a long line that holds the start of `marked`, which counts characters.
fn cut(line: &str, marked: Range<usize>) -> MarkedLine {
    let length = line.chars().count();
    let start = marked.start.min(length);
    let from = if length > MAX_LINE_CHARS { start.saturating_sub(CHARS_BEFORE_MARK) } else { 0 };
    let to = length.min(from + MAX_LINE_CHARS);
    let end = marked.end.clamp(start, to);
    let piece = |range: Range<usize>| {
        printable(&line.chars().skip(range.start).take(range.len()).collect::<String>())
    };
    let ellipsis = |is_cut| if is_cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(from > 0), piece(from..start));
    let inside = piece(start..end);
    MarkedLine {
        mark: before.len()..before.len() + inside.len(),
        text: format!("{before}{inside}{}{}", piece(end..to), ellipsis(to < length)),
    }
}
