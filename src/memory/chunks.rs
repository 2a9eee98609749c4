//! Markdown as chunks, each under the headings above it.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::base::text::{clipped, digest};
use crate::system::store::Chunk;

/// Names the way of cutting. Give it a new number when the same text would be stored differently.
pub(super) const CHUNKING: u32 = if cfg!(feature = "ingest") { 1 } else { 0 };

const MAX_CHUNK_CHARS: usize = 1_200;
const MAX_HEADING_CHARS: usize = 120;

struct Section<'m> {
    headings: Vec<(HeadingLevel, String)>,
    text: &'m str,
}

/// The title in its front matter, or else its first heading if that is of the top level.
pub(super) fn title_of(markdown: &str) -> Option<String> {
    let mut events = parser(markdown);
    let stated = match (events.next(), events.next()) {
        (Some(Event::Start(Tag::MetadataBlock(_))), Some(Event::Text(matter))) => {
            let title = matter.lines().find_map(|line| line.strip_prefix("title:"));
            title.map(|title| clipped(title.trim().trim_matches(['"', '\'']), MAX_HEADING_CHARS))
        }
        _ => None,
    };
    let first = || sections(markdown).into_iter().find_map(|it| it.headings.into_iter().next());
    let title = stated.or_else(|| first().filter(|it| it.0 == HeadingLevel::H1).map(|it| it.1));
    title.filter(|title| !title.is_empty())
}

/// No chunk spans two sections.
pub(super) fn chunks(source: &str, title: &str, markdown: &str) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut sections = sections(markdown).into_iter().peekable();
    while let Some(Section { headings, text }) = sections.next() {
        // A heading with nothing below it, as in a checklist, is its own text.
        let has_parts = sections.peek().is_some_and(|next| next.headings.len() > headings.len());
        let alone = headings.last().filter(|_| !has_parts && text.trim().is_empty());
        let text = alone.map_or(text, |(_, heading)| heading);
        let below = headings.iter().map(|(_, text)| text.as_str()).filter(|text| *text != title);
        let heading = [title].into_iter().chain(below).collect::<Vec<_>>().join(" > ");
        for text in pieces(text).into_iter().filter(|text| text.contains(char::is_alphanumeric)) {
            let id = chunk_id(source, chunks.len());
            chunks.push(Chunk { id, heading: heading.clone(), text: text.to_owned() });
        }
    }
    chunks
}

#[cfg(feature = "ingest")]
fn pieces(text: &str) -> Vec<&str> {
    /// The splitter's time grows with the square of what it is given.
    const MAX_WINDOW_BYTES: usize = 16 << 10;
    let splitter = text_splitter::MarkdownSplitter::new(MAX_CHUNK_CHARS);
    windows(text, MAX_WINDOW_BYTES).flat_map(|window| splitter.chunks(window)).collect()
}

/// Such a build stores only the built-in pages.
#[cfg(not(feature = "ingest"))]
fn pieces(text: &str) -> Vec<&str> {
    windows(text, MAX_CHUNK_CHARS).map(str::trim).collect()
}

/// Each ends at the best break in its second half.
fn windows(mut text: &str, max_bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(max_bytes)];
        let breaks = ["\n\n", "\n", " "].into_iter().filter_map(|gap| most.rfind(gap));
        let end = breaks.filter(|_| most.len() < text.len()).find(|end| *end > most.len() / 2);
        let window;
        (window, text) = text.split_at(end.unwrap_or(most.len()));
        (!window.is_empty()).then_some(window)
    })
}

pub(super) fn chunk_id(source: &str, index: usize) -> String {
    digest(&format!("{source}#{index}"))
}

/// Where its links lead, as they are written. Those of images are left out.
pub(crate) fn links_in(markdown: &str) -> Vec<String> {
    let links = parser(markdown).flat_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => vec![dest_url.to_string()],
        Event::Text(text) => {
            let bare = text.split_whitespace().filter(|word| word.starts_with("http"));
            bare.map(|word| word.trim_end_matches(['.', ',', ';', ')']).to_owned()).collect()
        }
        _ => Vec::new(),
    });
    links.collect()
}

fn sections(markdown: &str) -> Vec<Section<'_>> {
    let (mut sections, mut headings, mut start) =
        (Vec::new(), Vec::<(HeadingLevel, String)>::new(), 0);
    let mut open: Option<String> = None;
    for (event, range) in parser(markdown).into_offset_iter() {
        match (event, &mut open) {
            (Event::End(TagEnd::MetadataBlock(_)), _) if range.start == 0 => start = range.end,
            (Event::Start(Tag::Heading { .. }), _) => {
                let text = markdown.get(start..range.start).unwrap_or_default();
                sections.push(Section { headings: headings.clone(), text });
                (open, start) = (Some(String::new()), range.end);
            }
            (Event::Text(text) | Event::Code(text), Some(heading)) => *heading += &text,
            (Event::End(TagEnd::Heading(level)), _) => {
                headings.retain(|(above, _)| *above < level);
                headings.extend(open.take().map(|text| (level, clipped(&text, MAX_HEADING_CHARS))));
            }
            _ => {}
        }
    }
    sections.push(Section { headings, text: &markdown[start..] });
    sections
}

fn parser(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
}
