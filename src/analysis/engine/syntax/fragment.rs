//! Finds where a piece of Rust ends in a row of tokens, without parsing it.

use proc_macro2::{Delimiter, Spacing, TokenTree};

pub(super) fn is_punct(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == wanted)
}

pub(super) fn is_word(token: Option<&TokenTree>, wanted: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == wanted)
}

fn is_group(token: Option<&TokenTree>, delimiter: Delimiter) -> bool {
    matches!(token, Some(TokenTree::Group(group)) if group.delimiter() == delimiter)
}

fn is_fat_arrow(tokens: &[TokenTree]) -> bool {
    let [TokenTree::Punct(first), second, ..] = tokens else { return false };
    first.as_char() == '=' && first.spacing() == Spacing::Joint && is_punct(Some(second), '>')
}

/// How many tokens a `macro_rules!` fragment of this kind takes from the front, if it matches.
pub(super) fn length(kind: &str, tokens: &[TokenTree]) -> Option<usize> {
    let first = tokens.first();
    let length = match kind {
        "vis" if is_word(first, "pub") => {
            1 + usize::from(is_group(tokens.get(1), Delimiter::Parenthesis))
        }
        "vis" => return Some(0),
        "ident" => usize::from(matches!(first, Some(TokenTree::Ident(_)))),
        "lifetime" | "tt" if is_punct(first, '\'') => 2,
        "tt" => 1,
        "block" => usize::from(is_group(first, Delimiter::Brace)),
        "literal" if is_punct(first, '-') => 2,
        "literal" => usize::from(
            matches!(first, Some(TokenTree::Literal(_)))
                || is_word(first, "true")
                || is_word(first, "false"),
        ),
        "item" => item_length(tokens),
        "ty" | "path" => type_length(tokens),
        "pat" | "pat_param" => {
            let whole = expression_length(tokens);
            (0..whole).find(|at| is_word(tokens.get(*at), "if")).unwrap_or(whole)
        }
        "expr" | "expr_2021" | "stmt" | "meta" => expression_length(tokens),
        _ => 0,
    };
    (1..=tokens.len()).contains(&length).then_some(length)
}

pub(super) fn expression_length(tokens: &[TokenTree]) -> usize {
    let (mut angles, mut in_closure_params) = (0, false);
    for (at, token) in tokens.iter().enumerate() {
        let TokenTree::Punct(punct) = token else { continue };
        let previous = at.checked_sub(1).map(|before| &tokens[before]);
        match punct.as_char() {
            '<' if angles > 0 || at == 0 || is_punct(previous, ':') => angles += 1,
            '>' if angles > 0 && !is_punct(previous, '-') => angles -= 1,
            '|' if in_closure_params => in_closure_params = false,
            '|' if at == 0 || is_word(previous, "move") => in_closure_params = true,
            ',' if angles == 0 && !in_closure_params => return at,
            ';' => return at,
            '=' if is_fat_arrow(&tokens[at..]) => return at,
            _ => {}
        }
    }
    tokens.len()
}

fn type_length(tokens: &[TokenTree]) -> usize {
    let mut angles = 0;
    for (at, token) in tokens.iter().enumerate() {
        let previous = at.checked_sub(1).map(|before| &tokens[before]);
        let ends = match token {
            TokenTree::Punct(punct) => match punct.as_char() {
                '<' => {
                    angles += 1;
                    false
                }
                '>' if is_punct(previous, '-') => false,
                '>' if angles > 0 => {
                    angles -= 1;
                    false
                }
                ':' => !is_punct(previous, ':') && !is_punct(tokens.get(at + 1), ':'),
                ',' | ';' | '=' | '|' | '>' => true,
                _ => false,
            },
            TokenTree::Ident(ident) => ident == "as" || ident == "where",
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            TokenTree::Literal(_) => at == 0,
        };
        if ends && angles == 0 {
            return at;
        }
    }
    tokens.len()
}

/// An item ends at `;`, or at a closing brace that nothing continues.
pub(super) fn item_length(tokens: &[TokenTree]) -> usize {
    let ends_at = |at: &usize| {
        let next = tokens.get(at + 1);
        let is_continued = matches!(next, Some(TokenTree::Punct(_))) && !is_punct(next, '#')
            || is_word(next, "else");
        is_punct(tokens.get(*at), ';')
            || is_group(tokens.get(*at), Delimiter::Brace) && !is_continued
    };
    (0..tokens.len()).find(ends_at).map_or(tokens.len(), |at| at + 1)
}
