//! Conditional compilation, as for an on-chain build.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::fragment::{is_punct, is_word};
use crate::base::source::{Package, Sources};

/// Features that only a program's dependents or tools switch on.
const CLIENT_FEATURES: [&str; 3] = ["no-entrypoint", "cpi", "idl-build"];

#[derive(Debug, Default, Clone)]
pub(crate) struct Cfg {
    pub features: BTreeSet<String>,
}

impl Cfg {
    /// The requested features, or else the defaults and whichever one the program needs to build.
    pub(super) fn choose(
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
        let entry_gates: Vec<_> =
            package.files.iter().filter_map(|file| entry_gates(text(file))).collect();
        let has_entry = |cfg: &Self| {
            entry_gates.is_empty()
                || entry_gates.iter().any(|gates| gates.iter().all(|gate| cfg.holds(gate.clone())))
        };
        let builds = |cfg: &Self| {
            has_entry(cfg) && !refusals.iter().any(|predicate| cfg.holds(predicate.clone()))
        };
        if builds(&cfg) {
            return cfg;
        }
        let with_one_more = package.features.keys().map(|feature| {
            let mut candidate = cfg.clone();
            candidate.enable(package, feature);
            candidate
        });
        with_one_more.into_iter().find(builds).unwrap_or(cfg)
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
    let stream = text.contains("compile_error").then(|| text.parse::<TokenStream>().ok());
    let stream = stream.flatten().filter(super::limits::is_shallow);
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

/// The predicates that a file's `entrypoint!` stands under. `None` if it has none.
fn entry_gates(text: &str) -> Option<Vec<TokenStream>> {
    let stream = text.contains("entrypoint!").then(|| text.parse::<TokenStream>().ok())??;
    let tokens: Vec<_> = Some(stream).filter(super::limits::is_shallow)?.into_iter().collect();
    let call = tokens
        .windows(2)
        .position(|pair| is_word(pair.first(), "entrypoint") && is_punct(pair.get(1), '!'))?;
    let start = tokens[..call]
        .iter()
        .rposition(|token| is_punct(Some(token), ';'))
        .map_or(0, |end| end + 1);
    let of_file = tokens.windows(2).filter(|pair| is_punct(pair.first(), '!')).map(|pair| &pair[1]);
    Some(of_file.chain(&tokens[start..call]).filter_map(predicate_of).collect())
}
