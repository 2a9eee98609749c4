//! Headings, lists and tables that are written once, and shown in a terminal, as Markdown or in a
//! page. In all text, backticks mark code.

use anstyle::Style;
use serde::Serialize;

use super::escape::{code_span, prose};
use super::excerpt::printable;
use crate::base::finding::Location;

const TEXT_WIDTH: usize = 100;
/// What is left of a list, a table and a sentence in an abridged document.
const MAX_LINES: usize = 24;
const MAX_ROWS: usize = 32;
const MAX_SENTENCE_BYTES: usize = 600;
const HEADING: Style = Style::new().bold().underline();
const LABEL: Style = Style::new().bold();
const PLACE: Style = Style::new().dimmed();

#[derive(Default, Serialize)]
pub(crate) struct Document(Vec<Block>);

#[derive(Serialize)]
#[serde(tag = "block", rename_all = "lowercase")]
enum Block {
    Warning {
        text: String,
    },
    Heading {
        level: usize,
        line: Line,
    },
    Paragraph {
        text: String,
    },
    List {
        items: Vec<Line>,
    },
    /// The first cell of a row names it.
    Table {
        columns: &'static [&'static str],
        rows: Vec<Vec<Cell>>,
    },
}

#[derive(Serialize)]
pub(crate) struct Line {
    pub text: String,
    pub place: Option<String>,
    pub details: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Cell {
    Text(String),
    Lines(Vec<Line>),
}

impl Line {
    pub(crate) fn new(text: String, location: Option<&Location>) -> Self {
        Self { text, place: location.map(Location::to_string), details: Vec::new() }
    }

    /// So many of the lines, and a count of the rest.
    pub(super) fn first(limit: usize, lines: impl ExactSizeIterator<Item = Self>) -> Vec<Self> {
        let more = lines.len().saturating_sub(limit);
        let more = (more > 0)
            .then(|| Self::new(format!("and {more} more, listed by --format json"), None));
        lines.take(limit).chain(more).collect()
    }

    fn text(&self, indent: &str) -> String {
        let place =
            self.place.iter().map(|place| format!("  {PLACE}{}{PLACE:#}", printable(place)));
        let details = self.details.iter().map(|detail| wrapped(detail, &format!("{indent}    ")));
        format!(
            "{indent}{}{}\n{}",
            printable(&self.text),
            place.collect::<String>(),
            details.collect::<String>()
        )
    }

    fn markdown(&self) -> String {
        let place = self.place.iter().map(|place| format!(" ({})", code_span(place)));
        let details = self.details.iter().map(|detail| format!("\n  - {}", prose(detail)));
        prose(&self.text) + &place.chain(details).collect::<String>()
    }
}

impl Document {
    pub(super) fn warnings(&mut self, warnings: &[String]) {
        self.0.extend(warnings.iter().map(|text| Block::Warning { text: text.clone() }));
    }

    pub(crate) fn heading(&mut self, level: usize, text: String, location: Option<&Location>) {
        self.0.push(Block::Heading { level, line: Line::new(text, location) });
    }

    pub(super) fn paragraph(&mut self, text: String) {
        self.0.push(Block::Paragraph { text });
    }

    pub(crate) fn list(&mut self, items: Vec<Line>) {
        self.0.extend((!items.is_empty()).then_some(Block::List { items }));
    }

    pub(super) fn table(&mut self, columns: &'static [&'static str], rows: Vec<Vec<Cell>>) {
        self.0.extend((!rows.is_empty()).then_some(Block::Table { columns, rows }));
    }

    /// Shortens each list and sentence. What instructions share is told for each of them, so
    /// without a bound a page would grow with their product.
    pub(super) fn abridge(&mut self) {
        let lines = |lines: &mut Vec<Line>| {
            let more = lines.split_off(lines.len().min(MAX_LINES)).len();
            lines.iter_mut().for_each(|line| abridge(&mut line.text));
            lines.extend((more > 0).then(|| Line::new(rest(more), None)));
        };
        for block in &mut self.0 {
            match block {
                Block::Warning { .. } | Block::Heading { .. } => {}
                Block::Paragraph { text } => abridge(text),
                Block::List { items } => lines(items),
                Block::Table { rows, .. } => {
                    for cell in rows.iter_mut().flat_map(|row| row.iter_mut().skip(1)) {
                        match cell {
                            Cell::Text(text) => abridge(text),
                            Cell::Lines(items) => lines(items),
                        }
                    }
                }
            }
        }
    }

    /// Shortens each table.
    pub(super) fn abridge_rows(&mut self) {
        for block in &mut self.0 {
            if let Block::Table { rows, .. } = block
                && let more @ 1.. = rows.split_off(rows.len().min(MAX_ROWS)).len()
            {
                rows.push(vec![Cell::Text(rest(more))]);
            }
        }
    }

    /// With colour codes, for the caller's stream to keep or strip.
    pub(crate) fn text(&self) -> String {
        let block = |block: &Block| match block {
            Block::Warning { text } => wrapped(&format!("warning: {text}"), ""),
            Block::Heading { line, .. } => {
                let rest =
                    Line { text: String::new(), place: line.place.clone(), details: Vec::new() };
                format!("\n{HEADING}{}{HEADING:#}{}", printable(&line.text), rest.text(""))
            }
            Block::Paragraph { text } => wrapped(text, ""),
            Block::List { items } => items.iter().map(|item| item.text("  ")).collect(),
            Block::Table { columns, rows } => {
                rows.iter().map(|row| text_row(columns, row)).collect()
            }
        };
        self.0.iter().map(block).collect::<String>().trim_start_matches('\n').to_owned()
    }

    pub(super) fn markdown(&self) -> String {
        let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        // A table ends a cell at any bare `|`, even one inside a code span.
        let cell = |cell: &Cell| {
            match cell {
                Cell::Text(text) => prose(text),
                Cell::Lines(lines) => {
                    lines.iter().map(Line::markdown).collect::<Vec<_>>().join("<br>")
                }
            }
            .replace('|', r"\|")
        };
        let block = |block: &Block| match block {
            Block::Warning { text } => format!("> **Warning.** {}\n", prose(text)),
            Block::Heading { level, line } => {
                format!("{} {}\n", "#".repeat(*level), line.markdown())
            }
            Block::Paragraph { text } => prose(text) + "\n",
            Block::List { items } => {
                items.iter().map(|item| format!("- {}\n", item.markdown())).collect()
            }
            Block::Table { columns, rows } => {
                let head = row(columns.iter().map(|name| (*name).to_owned()).collect());
                let body = rows.iter().map(|cells| row(cells.iter().map(cell).collect()));
                head + &"|---".repeat(columns.len()) + "|\n" + &body.collect::<String>()
            }
        };
        self.0.iter().map(block).collect::<Vec<_>>().join("\n")
    }
}

/// Cuts a long sentence after one of the names that it lists.
pub(super) fn abridge(text: &mut String) {
    let ends = text.match_indices('`').skip(1).step_by(2).map(|(at, _)| at + 1);
    let mut ends = ends.skip_while(|end| *end < MAX_SENTENCE_BYTES);
    if let (Some(end), more @ 1..) = (ends.next(), ends.count()) {
        text.replace_range(end.., &format!(" {}", rest(more)));
    }
}

fn rest(count: usize) -> String {
    format!("and {count} more, listed by `ares inspect`")
}

/// Long cells do not fit beside each other in a terminal, so they stand below the first.
fn text_row(columns: &[&str], row: &[Cell]) -> String {
    let cell = |(at, (column, cell)): (usize, (&&str, &Cell))| match cell {
        Cell::Text(text) if at == 0 => format!("  {LABEL}{}{LABEL:#}\n", printable(text)),
        Cell::Text(text) if text.is_empty() => String::new(),
        Cell::Text(text) => wrapped(&format!("{}: {text}", column.to_lowercase()), "    "),
        Cell::Lines(lines) => lines.iter().map(|line| line.text("    ")).collect(),
    };
    columns.iter().zip(row).enumerate().map(cell).collect()
}

fn wrapped(text: &str, indent: &str) -> String {
    let hanging = format!("{indent}  ");
    let options =
        textwrap::Options::new(TEXT_WIDTH).initial_indent(indent).subsequent_indent(&hanging);
    let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options) + "\n"
}

/// Such as `` `a`, `b` ``.
pub(super) fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect()
}
