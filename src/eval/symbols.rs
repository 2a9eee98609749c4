//! Finds the lines of a function or type by its name.
//!
//! It reads tokens rather than a syntax tree, so that items inside macro calls are found too.

use std::ops::RangeInclusive;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const DEFINERS: [&str; 5] = ["fn", "struct", "enum", "trait", "type"];

#[derive(Debug, PartialEq)]
pub(super) struct Definition {
    /// The headers of the enclosing `impl` and `mod` blocks, which tell namesakes apart.
    pub container: String,
    pub lines: RangeInclusive<u32>,
}

pub(super) fn definitions(text: &str, name: &str) -> Vec<Definition> {
    let mut found = Vec::new();
    search(text.parse().unwrap_or_default(), name, "", &mut found);
    proc_macro2::extra::invalidate_current_thread_spans();
    found
}

fn search(tokens: TokenStream, name: &str, container: &str, found: &mut Vec<Definition>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for item in tokens.split_inclusive(ends_item) {
        let words = || item.iter().filter_map(word);
        let last = &item[item.len() - 1];
        let is_definition = |pair: &&[TokenTree]| {
            word(&pair[0]).is_some_and(|keyword| DEFINERS.contains(&keyword.as_str()))
                && word(&pair[1]).is_some_and(|own| own == name)
        };
        if let Some(pair) = item.windows(2).find(is_definition) {
            let lines = pair[0].span().start().line as u32..=last.span().end().line as u32;
            found.push(Definition { container: container.to_owned(), lines });
        }
        // A macro may define a struct with no keyword, as in `accounts! { Name { .. } }`.
        if let [.., TokenTree::Punct(bang), TokenTree::Group(body)] = item
            && bang.as_char() == '!'
            && let [.., own, TokenTree::Group(fields)] = &Vec::from_iter(body.stream())[..]
            && word(own).is_some_and(|own| own == name)
            && !body
                .stream()
                .into_iter()
                .filter_map(|token| word(&token))
                .any(|word| DEFINERS.contains(&word.as_str()))
        {
            let lines = own.span().start().line as u32..=fields.span().end().line as u32;
            found.push(Definition { container: container.to_owned(), lines });
        }
        let header: Vec<_> = words().skip_while(|word| word != "impl" && word != "mod").collect();
        for token in item {
            if let TokenTree::Group(group) = token {
                search(group.stream(), name, &format!("{container} {}", header.join(" ")), found);
            }
        }
    }
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => punct.as_char() == ';',
        _ => false,
    }
}

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_differ_by_container_and_calls_are_not_definitions() {
        let text = "impl A {\n#[inline]\nfn check() {\n}\n}\n\
                    impl B {\nfn check() { check(); }\n}\n\
                    wrap! { struct check; }\nlist! { check { a } }";
        let found = definitions(text, "check");
        let found: Vec<_> =
            found.iter().map(|own| (own.container.trim(), own.lines.clone())).collect();
        assert_eq!(found, [("impl A", 3..=4), ("impl B", 7..=7), ("", 9..=9), ("", 10..=10)]);
    }
}
