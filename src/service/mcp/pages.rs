//! Cuts an answer to what fits an agent's context.

use anyhow::{Context, Result};

use crate::audit::report::printable;

/// About 4,000 tokens.
const PAGE_BYTES: usize = 14_000;

/// Each page of a long answer starts with `header`, so that none looks clean or whole by itself.
pub(super) fn page(text: &str, header: &[String], wanted: Option<usize>) -> Result<String> {
    let text = anstream::adapter::strip_str(text).to_string();
    let (pages, number) = (split(&text), wanted.unwrap_or(1));
    let count = pages.len();
    let page = number.checked_sub(1).and_then(|at| pages.get(at));
    let page = page.with_context(|| format!("there is no page {number}; the last is {count}"))?;
    if count == 1 {
        return Ok(text);
    }
    let header: String = header.iter().map(|line| printable(line) + "\n").collect();
    let next = if number < count {
        format!(" Call again with page = {} for more.", number + 1)
    } else {
        String::new()
    };
    Ok(format!("{header}Page {number} of {count}.{next}\n\n{page}"))
}

/// At the end of a paragraph if there is one, else of a line.
fn split(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let room = &text[..text.floor_char_boundary(PAGE_BYTES)];
        let end = ["\n\n", "\n"]
            .into_iter()
            .find_map(|gap| Some(room.rfind(gap).filter(|at| *at > PAGE_BYTES / 2)? + gap.len()));
        let (page, rest) = text.split_at(end.unwrap_or(room.len()));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}
