//! Refuses token trees that would overflow the stack of a recursive parser.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The most tokens that may stand between a point and the start of its enclosing statements.
pub(super) const MAX_NESTING: usize = 4096;

/// A bracket costs the parser several frames.
const BRACKET_COST: usize = 12;

#[derive(Default)]
struct Run {
    /// Tokens since the last separator: operators, `.` and `else` nest without brackets.
    tokens: usize,
    /// Open `<` and `|`, which keep nesting across commas.
    angles: usize,
    after_brace: bool,
    previous: Option<char>,
}

pub(super) fn is_shallow(tokens: &TokenStream) -> bool {
    let mut stack = vec![(tokens.clone().into_iter(), 0, Run::default())];
    while let Some((rest, outer, run)) = stack.last_mut() {
        let Some(token) = rest.next() else {
            stack.pop();
            continue;
        };
        run.count(&token);
        let depth = *outer + run.tokens + run.angles;
        if depth > MAX_NESTING {
            return false;
        }
        if let TokenTree::Group(group) = token {
            stack.push((group.stream().into_iter(), depth + BRACKET_COST, Run::default()));
        }
    }
    true
}

impl Run {
    fn count(&mut self, token: &TokenTree) {
        let previous = self.previous.take();
        let after_brace = std::mem::take(&mut self.after_brace);
        match token {
            TokenTree::Punct(punct) => {
                self.previous = Some(punct.as_char());
                match (previous, punct.as_char()) {
                    (_, ';') | (Some('='), '>') => (self.tokens, self.angles) = (0, 0),
                    (_, ',') => self.tokens = 0,
                    (Some('#'), '!') => self.previous = previous,
                    (_, '#') => self.after_brace = after_brace,
                    (_, '<' | '|') => self.angles += 1,
                    (Some('-'), '>') => {}
                    (_, '>') => self.angles = self.angles.saturating_sub(1),
                    _ => self.tokens += 1,
                }
            }
            TokenTree::Group(_) if previous == Some('#') => self.after_brace = after_brace,
            TokenTree::Group(group) => {
                self.tokens += 1;
                self.after_brace = group.delimiter() == Delimiter::Brace;
            }
            TokenTree::Ident(ident) if after_brace && ident != "else" && ident != "as" => {
                (self.tokens, self.angles) = (0, 0);
            }
            _ => self.tokens += 1,
        }
    }
}
