//! The pieces of source that a model is shown, and where a quotation stands in them.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::base::finding::Location;
use crate::base::source::{FileId, SourceFile, Sources, Span};

/// Less than this fits too many places to show that the code was read.
const MIN_QUOTED_CHARS: usize = 6;

/// Whole lines.
#[derive(Debug, Clone)]
pub(crate) struct Excerpt {
    pub file: String,
    pub line: u32,
    pub text: String,
}

/// No line is in two of them.
pub(super) fn of(extents: &[Span], sources: &Sources) -> Vec<Excerpt> {
    let mut files: FxHashMap<FileId, (Vec<&str>, Vec<RangeInclusive<u32>>)> = FxHashMap::default();
    let excerpt = |extent: &Span| {
        let file = sources.file(extent.file);
        let (lines, taken) =
            files.entry(extent.file).or_insert_with(|| (file.text.lines().collect(), Vec::new()));
        let is_free = |line: &u32| !taken.iter().any(|range| range.contains(line));
        let first = (extent.line.max(1)..=extent.end_line).find(is_free)?;
        let last = (first..=extent.end_line).rfind(is_free)?;
        let text = lines.get(first as usize - 1..last as usize)?.join("\n");
        taken.push(first..=last);
        Some(Excerpt { file: file.path.clone(), line: first, text })
    };
    extents.iter().filter_map(excerpt).collect()
}

/// The first place that has the quotation, however that is spaced.
pub(crate) fn locate<'e>(
    quotation: &str,
    excerpts: impl IntoIterator<Item = &'e Excerpt>,
) -> Option<Location> {
    let wanted: String = quotation.split_whitespace().collect();
    let mut excerpts = excerpts.into_iter().filter(|_| wanted.len() >= MIN_QUOTED_CHARS);
    excerpts.find_map(|excerpt| excerpt.find(&wanted))
}

impl Excerpt {
    pub(crate) fn whole(file: &SourceFile) -> Self {
        Self { file: file.path.clone(), line: 1, text: file.text.clone() }
    }

    fn find(&self, wanted: &str) -> Option<Location> {
        let dense: String = self.text.split_whitespace().collect();
        let before = dense[..dense.find(wanted)?].chars().count();
        let lines = self.text.lines().zip(self.line..);
        let places = lines.flat_map(|(text, line)| {
            text.chars().zip(1..).map(move |(it, column)| (it, line, column))
        });
        let mut quoted =
            places.filter(|(it, ..)| !it.is_whitespace()).skip(before).take(wanted.chars().count());
        let first @ (_, line, column) = quoted.next()?;
        let (_, end_line, last_column) = quoted.last().unwrap_or(first);
        Some(Location {
            file: self.file.clone(),
            line,
            column,
            end_line,
            end_column: last_column + 1,
        })
    }
}
