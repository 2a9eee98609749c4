//! Cuts lines of source into pieces for a page to colour.

use rustc_lexer::TokenKind;
use serde::Serialize;

use super::excerpt::{marked_line, numbered_lines};
use crate::base::finding::Location;
use crate::base::source::Sources;

const KEYWORDS: [&str; 30] = [
    "as", "break", "const", "continue", "crate", "else", "enum", "false", "fn", "for", "if",
    "impl", "in", "let", "loop", "match", "mod", "move", "mut", "pub", "ref", "return", "self",
    "static", "struct", "trait", "true", "unsafe", "use", "while",
];

#[derive(Serialize)]
pub(super) struct CodeLine {
    number: u32,
    is_inside: bool,
    pieces: Vec<Piece>,
}

#[derive(Serialize)]
struct Piece {
    text: String,
    style: &'static str,
    is_marked: bool,
}

pub(super) fn excerpt(sources: &Sources, location: &Location) -> Vec<CodeLine> {
    let line = |(number, text): (u32, String)| {
        let marked = marked_line(sources, location).filter(|_| number == location.line);
        let (text, mark) = marked.map_or((text, 0..0), |line| (line.text, line.mark));
        let mut start = 0;
        let piece = |token: rustc_lexer::Token| {
            let own = &text[start..][..token.len];
            let is_marked = mark.contains(&start);
            start += token.len;
            Piece { text: own.to_owned(), style: style(token.kind, own), is_marked }
        };
        let pieces = rustc_lexer::tokenize(&text).map(piece).collect();
        CodeLine {
            number,
            is_inside: (location.line..=location.end_line).contains(&number),
            pieces,
        }
    };
    numbered_lines(sources, location).into_iter().map(line).collect()
}

fn style(kind: TokenKind, text: &str) -> &'static str {
    match kind {
        TokenKind::LineComment | TokenKind::BlockComment { .. } => "comment",
        TokenKind::Literal { .. } => "literal",
        TokenKind::Lifetime { .. } => "keyword",
        TokenKind::Ident if KEYWORDS.contains(&text) => "keyword",
        TokenKind::Ident if text.starts_with(char::is_uppercase) => "type",
        _ => "",
    }
}
