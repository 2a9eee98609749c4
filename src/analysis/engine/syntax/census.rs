//! Lists what looks like an entry point or a handler, from a file's tokens alone.
//!
//! It parses nothing, expands no macro and applies no `cfg`, so it cannot share the engine's slips.

use rustc_hash::FxHashSet;
use rustc_lexer::TokenKind;

use crate::analysis::engine::ir::Name;

/// More `cfg`s than this around one place, or more tokens in a function's generics, are not read.
const MAX_GATES: usize = 32;
const MAX_GENERICS: usize = 500;
pub(super) const ENTRY_MACROS: [&str; 6] = [
    "entrypoint",
    "entrypoint_no_alloc",
    "entrypoint_deprecated",
    "program_entrypoint",
    "lazy_entrypoint",
    "lazy_program_entrypoint",
];
const ITEM_WORDS: [&str; 10] =
    ["fn", "impl", "mod", "struct", "enum", "trait", "const", "static", "let", "type"];
/// Attributes and macros that make no entry point.
const PLAIN_MACROS: &str = "access_control allow assert async_trait automatically_derived \
    cfg_eval cfg_if cfg_select cold compile_error const_assert const_assert_eq declare_id \
    declare_program deny deprecated derive doc expect export_name forbid generate_cpi_crate \
    generate_cpi_interface include inline link_section macro_export macro_use must_use napi \
    no_mangle path pyclass pyfunction pymethods pymodule security_txt skip solitaire \
    track_caller unsafe warn wasm_bindgen";

#[derive(Debug, Clone)]
pub(crate) struct Mark {
    pub kind: MarkKind,
    pub name: Name,
    pub line: u32,
    /// The predicates of the `cfg`s around it, with commas between.
    pub condition: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum MarkKind {
    Entry,
    /// A public function of a `#[program]` module.
    Instruction,
    /// Any other function that takes a context or a list of accounts.
    Handler,
    /// A wanted name, with its path. A method's path is empty.
    Use(Vec<Name>),
    /// Code that a `cfg` switches.
    Gate,
    Module,
    /// A macro that may well write an entry point.
    Macro,
}

struct Token<'t> {
    text: &'t str,
    line: u32,
    is_word: bool,
    /// The closing bracket of an opening one.
    partner: usize,
    /// One past the item that starts here, and one past the field, arm or statement.
    item_end: usize,
    part_end: usize,
}

#[derive(PartialEq)]
enum Region {
    Gate(String),
    Program,
    Body,
}

struct Census<'t> {
    tokens: Vec<Token<'t>>,
    /// Each with its end, the innermost last.
    regions: Vec<(usize, Region)>,
    /// Where an `else` of `cfg_if!` starts, and the predicate that leads to it.
    otherwise: Vec<(usize, String)>,
    marks: Vec<Mark>,
}

pub(crate) fn may_hold_entry(text: &str) -> bool {
    ["entrypoint", "program]", "program)", "program(", "solitaire!"]
        .iter()
        .any(|mark| text.contains(mark))
}

pub(crate) fn marks(text: &str, wanted: &FxHashSet<Name>) -> Vec<Mark> {
    let (regions, otherwise, marks) = Default::default();
    let mut census = Census { tokens: tokens(text), regions, otherwise, marks };
    let mut at = 0;
    while at < census.tokens.len() {
        while census.regions.pop_if(|(end, _)| *end <= at).is_some() {}
        if let Some((_, predicate)) = census.otherwise.pop_if(|(start, _)| *start <= at) {
            census.open_gate(at, census.tokens[at].item_end, predicate);
        }
        at = census.read(at, wanted);
    }
    census.marks
}

impl<'t> Census<'t> {
    fn text(&self, at: usize) -> &'t str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    fn before(&self, at: usize, count: usize) -> &'t str {
        at.checked_sub(count).map_or("", |earlier| self.text(earlier))
    }

    fn inside(&self, open: usize) -> &[Token<'t>] {
        let close = self.tokens.get(open).map_or(0, |token| token.partner);
        self.tokens.get(open + 1..close).unwrap_or_default()
    }

    fn mark(&mut self, kind: MarkKind, at: usize) {
        let gates = self.regions.iter().filter_map(|(_, region)| match region {
            Region::Gate(predicate) => Some(predicate.as_str()),
            _ => None,
        });
        let condition = gates.collect::<Vec<_>>().join(",");
        let name = self.text(at).trim_start_matches("r#").into();
        self.marks.push(Mark { kind, name, line: self.tokens[at].line, condition });
    }

    fn open(&mut self, end: usize, region: Region) {
        if self.regions.len() < MAX_GATES {
            self.regions.push((end, region));
        }
    }

    fn open_gate(&mut self, at: usize, end: usize, predicate: String) {
        self.open(end, Region::Gate(predicate));
        self.mark(MarkKind::Gate, at);
    }

    fn is_directly_in(&self, wanted: &Region) -> bool {
        let mut regions = self.regions.iter().rev().map(|(_, region)| region);
        regions.find(|region| !matches!(region, Region::Gate(_))) == Some(wanted)
    }

    /// Gives the position to go on from.
    fn read(&mut self, at: usize, wanted: &FxHashSet<Name>) -> usize {
        match (self.text(at), self.text(at + 1), self.text(at + 2)) {
            ("#", "[", _) => return self.attribute(at + 1, false),
            ("#", "!", "[") => return self.attribute(at + 2, true),
            ("macro_rules", "!", _) => return self.tokens[at].item_end.max(at + 1),
            ("mod", _, ";") => self.mark(MarkKind::Module, at + 1),
            ("impl" | "trait", ..) => self.open(self.tokens[at].item_end, Region::Body),
            ("fn", _, "(" | "<") => {
                self.function(at + 1);
                return at + 2;
            }
            (_, "!", "(" | "[" | "{") if self.tokens[at].is_word => self.macro_call(at),
            (name, ..) if !wanted.is_empty() && wanted.contains(name) => {
                let path = (self.path_start(at)..=at).step_by(3).map(|at| self.text(at).into());
                let is_method = self.before(at, 1) == ".";
                self.mark(MarkKind::Use(path.filter(|_| !is_method).collect()), at);
            }
            _ => {}
        }
        at + 1
    }

    fn path_start(&self, last: usize) -> usize {
        let is_continued = |at: &usize| {
            *at >= 3
                && self.text(at - 1) == ":"
                && self.text(at - 2) == ":"
                && self.tokens[at - 3].is_word
        };
        let steps = std::iter::successors(Some(last), |at| is_continued(at).then(|| at - 3));
        steps.take(MAX_GATES).last().unwrap_or(last)
    }

    fn attribute(&mut self, open: usize, is_inner: bool) -> usize {
        let next = self.tokens[open].partner + 1;
        let Some(target) = self.tokens.get(next) else { return next };
        let end = if is_inner {
            self.regions.last().map_or(usize::MAX, |(end, _)| *end)
        } else {
            target.part_end
        };
        let mut name = open + 1;
        while self.text(name + 1) == ":" && name + 3 < next {
            name += 3;
        }
        let arguments = self.inside(name + 1);
        match self.text(name) {
            "cfg" if self.before(open, 2) == "if" => {
                let (predicate, end) = (joined(arguments), target.partner + 1);
                if self.text(end) == "else" {
                    self.otherwise.push((end, format!("not({predicate})")));
                }
                self.open_gate(name, end, predicate);
            }
            "cfg" => self.open_gate(name, end, joined(arguments)),
            "test" => self.open(end, Region::Gate("test".to_owned())),
            "program" => self.program(name, end),
            "cfg_attr" if arguments.last().is_some_and(|last| last.text == "program") => {
                let comma = arguments.iter().rposition(|token| token.text == ",");
                self.open_gate(name, end, joined(&arguments[..comma.unwrap_or_default()]));
                self.program(next - 3, end);
            }
            "cfg_attr" => {}
            _ if !is_inner && self.is_code_item(next) => self.unknown_macro(name),
            _ => {}
        }
        next
    }

    fn program(&mut self, name: usize, end: usize) {
        self.mark(MarkKind::Entry, name);
        self.open(end, Region::Program);
    }

    /// Whether a module, an impl or a function starts here.
    fn is_code_item(&self, start: usize) -> bool {
        let words = self.tokens[start..self.tokens[start].item_end.max(start)].iter();
        let first = words.take(MAX_GENERICS).find(|token| ITEM_WORDS.contains(&token.text));
        first.is_some_and(|token| matches!(token.text, "mod" | "impl" | "fn"))
    }

    fn unknown_macro(&mut self, name: usize) {
        let is_plain = || PLAIN_MACROS.split(' ').any(|plain| plain == self.text(name));
        if !self.is_directly_in(&Region::Body) && !is_plain() {
            self.mark(MarkKind::Macro, name);
        }
    }

    fn macro_call(&mut self, name: usize) {
        let arguments = self.inside(name + 2);
        match self.text(name) {
            "cfg" => {
                let predicate = joined(arguments);
                for side in [format!("not({predicate})"), predicate] {
                    self.open_gate(name, name, side);
                    self.regions.pop_if(|(end, _)| *end == name);
                }
            }
            text if text == "solitaire" || ENTRY_MACROS.contains(&text) => {
                self.mark(MarkKind::Entry, name)
            }
            _ if !self.is_directly_in(&Region::Body) => {
                let is_item = matches!(self.before(self.path_start(name), 1), "" | ";" | "}" | "]");
                let mut words = arguments.iter().take(MAX_GENERICS).map(|token| token.text);
                if is_item && !words.any(|word| matches!(word, "struct" | "enum" | "static")) {
                    self.unknown_macro(name);
                }
            }
            _ => {}
        }
    }

    fn function(&mut self, name: usize) {
        let mut depth = 0;
        let opens_params = |at: &usize| {
            depth += i32::from(self.text(*at) == "<");
            depth -= i32::from(self.text(*at) == ">" && self.text(at - 1) != "-");
            depth == 0 && self.text(*at) == "("
        };
        let Some(open) = (name + 1..name + MAX_GENERICS).find(opens_params) else { return };
        let end = self.tokens[open].item_end;
        if self.before(end, 1) != "}" {
            return;
        }
        if self.text(name) == "entrypoint" && self.before(name, 3) == "extern" {
            self.mark(MarkKind::Entry, name);
        } else if self.is_directly_in(&Region::Program) && self.before(name, 2) == "pub" {
            self.mark(MarkKind::Instruction, name);
        } else if takes_accounts(self.inside(open)) {
            self.mark(MarkKind::Handler, name);
        }
        self.open(end, Region::Body);
    }
}

fn takes_accounts(params: &[Token]) -> bool {
    let mut is_in_list = false;
    params.windows(2).take(MAX_GENERICS).any(|pair| {
        is_in_list = pair[0].text == "[" || is_in_list && pair[0].text != "]";
        matches!((pair[0].text, pair[1].text), ("Context" | "Ctx", "<"))
            || is_in_list && matches!(pair[1].text, "AccountInfo" | "AccountView")
    })
}

fn joined(tokens: &[Token]) -> String {
    tokens.iter().take(MAX_GENERICS).map(|token| token.text).collect()
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut open, mut line) = (Vec::<Token>::new(), Vec::new(), 1);
    for token in rustc_lexer::tokenize(text) {
        let (own, at) = (&text[..token.len], tokens.len());
        match token.kind {
            TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. } => {}
            kind => {
                match own {
                    "(" | "[" | "{" => open.push(at),
                    ")" | "]" | "}" => {
                        open.pop().into_iter().for_each(|it| tokens[it].partner = at)
                    }
                    _ => {}
                }
                let is_word = matches!(kind, TokenKind::Ident | TokenKind::RawIdent);
                tokens.push(Token {
                    text: own,
                    line,
                    is_word,
                    partner: at,
                    item_end: 0,
                    part_end: 0,
                });
            }
        }
        line += own.bytes().filter(|byte| *byte == b'\n').count() as u32;
        text = &text[token.len..];
    }
    for at in (0..tokens.len()).rev() {
        let after = tokens[at].partner + 1;
        let next = tokens.get(after);
        let later = next.map_or((after, after), |next| (next.item_end, next.part_end));
        let goes_on =
            || next.is_some_and(|it| ["else", "=", ".", "?", "|", ";"].contains(&it.text));
        (tokens[at].item_end, tokens[at].part_end) = match tokens[at].text {
            ")" | "]" | "}" => (at, at),
            ";" => (after, after),
            "{" if !goes_on() => (after, after),
            "," => (later.0, after),
            word if tokens[at].is_word && ITEM_WORDS.contains(&word) => (later.0, later.0),
            _ => later,
        };
    }
    tokens
}
