//! Conditional compilation, as for an on-chain build.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::census::{self, MarkKind};
use super::fragment::is_word;
use super::limits::{is_shallow, tokens_of};
use crate::base::source::{Package, Sources};

/// Features that only a program's dependents or tools switch on.
const CLIENT_FEATURES: [&str; 3] = ["no-entrypoint", "cpi", "idl-build"];

/// Of the features in one condition, this many are tried in every combination.
const MAX_SWITCHED: usize = 8;

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Cfg {
    pub features: BTreeSet<String>,
}

impl Cfg {
    /// The requested features, or else the defaults and those that the program needs to build.
    pub(crate) fn choose(
        sources: &Sources,
        package: &Package,
        requested: Option<&[String]>,
    ) -> Self {
        let mut cfg = Self::default();
        cfg.enable(package, "default");
        if let Some(requested) = requested {
            requested.iter().for_each(|feature| cfg.enable(package, feature));
            return cfg;
        }
        let text = |file: &crate::base::source::FileId| sources.file(*file).text.as_str();
        let refusals = compile_errors(package.root.as_ref().map_or("", text));
        let builds = |cfg: &Self| !refusals.iter().any(|predicate| cfg.holds(predicate.clone()));
        if !builds(&cfg) {
            let mut with_one_more = package.features.keys().map(|it| cfg.switched(package, &[it]));
            cfg = with_one_more.find(builds).unwrap_or(cfg);
        }
        let may_gate_entry = |text: &&str| text.contains("entrypoint!") && text.contains("feature");
        let files = package.files.iter().filter(|_| package.root.is_some()).map(text);
        let marks =
            files.filter(may_gate_entry).flat_map(|it| census::marks(it, &Default::default()));
        let entries = marks.filter(|mark| mark.kind == MarkKind::Entry);
        let switches = entries.filter_map(|mark| cfg.switches_for(package, &mark.condition));
        cfg.switched(package, &switches.min_by_key(Vec::len).unwrap_or_default())
    }

    /// The fewest features to switch for the predicates to hold. `None` if no build for the chain
    /// meets them.
    pub(crate) fn switches_for(&self, package: &Package, predicates: &str) -> Option<Vec<String>> {
        let tokens = predicates.parse::<TokenStream>().ok().filter(is_shallow)?;
        let is_known = |name: &&str| {
            package.root.is_none()
                || package.features.contains_key(*name)
                || package.dependencies.iter().any(|dependency| dependency.package == *name)
        };
        let named = predicates.split("feature=\"").skip(1).filter_map(|it| it.split('"').next());
        let named: BTreeSet<_> = named.filter(is_known).collect();
        let mut choices: Vec<u32> = (0..1 << named.len().min(MAX_SWITCHED)).collect();
        choices.sort_by_key(|choice| choice.count_ones());
        choices.into_iter().find_map(|choice| {
            let chosen = named.iter().zip(0..MAX_SWITCHED).filter(|(_, at)| choice >> at & 1 == 1);
            let switches: Vec<_> = chosen.map(|(name, _)| (*name).to_owned()).collect();
            self.switched(package, &switches).holds(tokens.clone()).then_some(switches)
        })
    }

    pub(crate) fn switched(&self, package: &Package, features: &[impl AsRef<str>]) -> Self {
        let mut other = self.clone();
        for feature in features.iter().map(AsRef::as_ref) {
            if self.features.contains(feature) {
                other.features.remove(feature);
            } else {
                other.enable(package, feature);
            }
        }
        other
    }

    /// Takes over what a dependent's features ask of this package, as in `api/mainnet`.
    pub(super) fn follow(&mut self, package: &Package, dependent: &Package, chosen: &Self) {
        let implied = chosen.features.iter().filter_map(|name| dependent.features.get(name));
        for (name, feature) in implied.flatten().filter_map(|it| it.split_once('/')) {
            if name.trim_end_matches('?') == package.name {
                self.enable(package, feature);
            }
        }
    }

    /// The branch of a `cfg_if!` or a `cfg_select!` that is built.
    pub(super) fn branch_of(&self, call: TokenStream) -> TokenStream {
        let mut predicate = Vec::new();
        for token in call {
            match token {
                TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => {
                    let holds = match &predicate[..] {
                        [] => true,
                        [only] if is_word(Some(only), "_") => true,
                        [only] if let Some(inner) = predicate_of(only) => self.holds(inner),
                        written => self.evaluate(written),
                    };
                    if holds {
                        return body.stream();
                    }
                    predicate.clear();
                }
                TokenTree::Ident(word) if word == "if" || word == "else" => {}
                TokenTree::Punct(sign) if sign.as_char() == '>' => drop(predicate.pop()),
                TokenTree::Punct(sign) if sign.as_char() != '=' => {}
                token => predicate.push(token),
            }
        }
        TokenStream::new()
    }

    fn enable(&mut self, package: &Package, feature: &str) {
        let mut pending = vec![feature];
        while let Some(feature) = pending.pop() {
            if !CLIENT_FEATURES.contains(&feature) && self.features.insert(feature.to_owned()) {
                let implied = package.features.get(feature).into_iter().flatten();
                pending
                    .extend(implied.map(String::as_str).filter(|name| !name.contains(['/', ':'])));
            }
        }
    }

    pub(super) fn keeps(&self, attributes: &[syn::Attribute]) -> bool {
        attributes.iter().all(|attribute| match &attribute.meta {
            syn::Meta::List(list) if list.path.is_ident("cfg") => self.holds(list.tokens.clone()),
            syn::Meta::Path(path) => !path.is_ident("test"),
            _ => true,
        })
    }

    /// The attributes in force, with `cfg_attr` applied.
    pub(super) fn active(&self, attributes: &[syn::Attribute]) -> Vec<syn::Meta> {
        let mut active = Vec::new();
        for attribute in attributes.iter().filter(|attribute| !attribute.path().is_ident("doc")) {
            match &attribute.meta {
                syn::Meta::List(list) if list.path.is_ident("cfg_attr") => {
                    let mut parts = split_commas(list.tokens.clone()).into_iter();
                    if parts.next().is_some_and(|predicate| self.evaluate(&predicate)) {
                        let metas = parts.map(|part| syn::parse2(part.into_iter().collect()));
                        active.extend(metas.filter_map(Result::ok));
                    }
                }
                meta => active.push(meta.clone()),
            }
        }
        active
    }

    pub(super) fn holds(&self, predicate: TokenStream) -> bool {
        split_commas(predicate).iter().all(|part| self.evaluate(part))
    }

    fn evaluate(&self, predicate: &[TokenTree]) -> bool {
        match predicate {
            [TokenTree::Ident(name), TokenTree::Group(group)] => {
                let parts = split_commas(group.stream());
                match name.to_string().as_str() {
                    "not" => !parts.iter().all(|part| self.evaluate(part)),
                    "any" => parts.iter().any(|part| self.evaluate(part)),
                    _ => parts.iter().all(|part| self.evaluate(part)),
                }
            }
            [TokenTree::Ident(key), _, value] => {
                let value = value.to_string();
                match (key.to_string().as_str(), value.trim_matches('"')) {
                    ("feature", feature) => self.features.contains(feature),
                    ("target_os", "solana")
                    | ("target_arch", "bpf" | "sbf")
                    | ("target_endian", "little")
                    | ("target_pointer_width", "64") => true,
                    _ => false,
                }
            }
            [TokenTree::Ident(name)] => name == "true",
            _ => false,
        }
    }
}

/// The predicate of `#[cfg(..)]`, given the bracketed part.
pub(super) fn predicate_of(attribute: &TokenTree) -> Option<TokenStream> {
    let TokenTree::Group(group) = attribute else { return None };
    let mut tokens = group.stream().into_iter();
    match (group.delimiter(), tokens.next()?, tokens.next()?) {
        (Delimiter::Bracket, TokenTree::Ident(name), TokenTree::Group(predicate))
            if name == "cfg" =>
        {
            Some(predicate.stream())
        }
        _ => None,
    }
}

/// The predicates under which the file calls `compile_error!`.
fn compile_errors(text: &str) -> Vec<TokenStream> {
    let stream = text.contains("compile_error").then(|| tokens_of(text).ok());
    let stream = stream.flatten().filter(is_shallow);
    let tokens: Vec<_> = stream.into_iter().flatten().collect();
    let calls = tokens
        .windows(2)
        .filter(|pair| matches!(&pair[1], TokenTree::Ident(name) if name == "compile_error"));
    calls.filter_map(|pair| predicate_of(&pair[0])).collect()
}

/// Splits at commas outside brackets, turbofish and closure parameters.
pub(super) fn split_commas(stream: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = stream.into_iter().collect();
    let mut parts = Vec::new();
    let mut rest = tokens.as_slice();
    while !rest.is_empty() {
        let length = super::fragment::expression_length(rest);
        if length > 0 {
            parts.push(rest[..length].to_vec());
        }
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    parts
}
