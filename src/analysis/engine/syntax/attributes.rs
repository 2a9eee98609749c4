//! Reads the attributes that carry meaning: derives, Anchor's constraints and Shank's lists.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::parse::Parser;
use syn::punctuated::Punctuated;

use super::cfg::split_commas;
use super::fragment::{is_punct, is_word};
use super::lowerer::{Lowerer, cover, name};
use crate::analysis::engine::ir::{
    Adt, Attributes, Constraint, ConstraintScope, Expr, ExprKind, Name,
};

impl Lowerer<'_> {
    pub(super) fn attributes(&mut self, attributes: &[syn::Attribute]) -> Attributes {
        let mut lowered = Vec::new();
        for meta in self.reader.cfg.active(attributes) {
            let Some(last) = meta.path().segments.last() else { continue };
            let tokens = meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
            let words = tokens.into_iter().filter_map(|token| match token {
                TokenTree::Ident(ident) => Some(name(&ident)),
                _ => None,
            });
            if last.ident == "derive" {
                lowered.extend(words.map(|word| (word, Vec::new())));
            } else {
                lowered.push((name(&last.ident), words.collect()));
            }
        }
        let discriminator = self.discriminator(attributes);
        Attributes(lowered, discriminator.map(|value| Box::new(self.constant(&value))))
    }

    /// From `#[account(discriminator = ..)]`, the same on `instruction`, or `#[discrim = ..]`.
    fn discriminator(&self, attributes: &[syn::Attribute]) -> Option<syn::Expr> {
        self.reader.cfg.active(attributes).into_iter().find_map(|meta| match meta {
            syn::Meta::NameValue(it) if it.path.is_ident("discrim") => Some(it.value),
            syn::Meta::List(it) => {
                let last = &it.path.segments.last()?.ident;
                (last == "account" || last == "instruction").then_some(())?;
                let entry = split_commas(it.tokens).into_iter().find(|entry| {
                    is_word(entry.first(), "discriminator") && is_punct(entry.get(1), '=')
                })?;
                syn::parse2(entry.into_iter().skip(2).collect()).ok()
            }
            _ => None,
        })
    }

    pub(super) fn path_attribute(&self, attributes: &[syn::Attribute]) -> Option<String> {
        self.reader.cfg.active(attributes).into_iter().find_map(|meta| match meta {
            syn::Meta::NameValue(syn::MetaNameValue {
                path, value: syn::Expr::Lit(value), ..
            }) if path.is_ident("path") => match value.lit {
                syn::Lit::Str(text) => Some(text.value()),
                _ => None,
            },
            _ => None,
        })
    }

    /// The arguments of each attribute with this name.
    fn arguments(&self, attributes: &[syn::Attribute], wanted: &str) -> Vec<TokenStream> {
        let lists = self.reader.cfg.active(attributes).into_iter().filter_map(|meta| match meta {
            syn::Meta::List(list) if list.path.is_ident(wanted) => Some(list.tokens),
            _ => None,
        });
        lists.collect()
    }

    /// `#[access_control(a(..) b(..))]` runs `a(..)?; b(..)?;` first.
    /// Commas, or `&&`, may stand between the calls.
    pub(super) fn access_control(&mut self, attributes: &[syn::Attribute]) -> Vec<Expr> {
        let calls = |input: syn::parse::ParseStream| {
            let mut calls = Vec::new();
            while !input.is_empty() {
                let mut pending = vec![input.parse::<syn::Expr>()?];
                while let Some(call) = pending.pop() {
                    match call {
                        syn::Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_)) => {
                            pending.extend([*both.right, *both.left])
                        }
                        call => calls.push(call),
                    }
                }
                input.parse::<Option<syn::Token![,]>>()?;
                input.parse::<Option<syn::Token![;]>>()?;
            }
            Ok(calls)
        };
        let mut checks = Vec::new();
        for tokens in self.arguments(attributes, "access_control") {
            match calls.parse2(tokens) {
                Ok(calls) => checks.extend(calls.iter().map(|call| self.expr(call))),
                Err(error) => {
                    self.lose(error.span(), format!("`access_control` does not parse: {error}"))
                }
            }
        }
        checks
            .into_iter()
            .map(|call| Expr { span: call.span, kind: ExprKind::Try(Box::new(call)) })
            .collect()
    }

    pub(super) fn add_constraints(&mut self, item: &syn::ItemStruct, adt: &mut Adt) {
        let ((params, first_field), frame) = self.in_new_body(|this| {
            let declared =
                this.arguments(&item.attrs, "instruction").into_iter().flat_map(|tokens| {
                    Punctuated::<syn::PatType, syn::Token![,]>::parse_terminated
                        .parse2(tokens)
                        .unwrap_or_default()
                });
            let params: Vec<_> =
                declared.map(|param| this.param(&param.pat, Some(&param.ty))).collect();
            let first_field = this.body.slots;
            for field in &adt.fields {
                this.body.declare(field.name.clone());
            }
            let kept = item.fields.iter().filter(|field| this.reader.cfg.keeps(&field.attrs));
            for (field, lowered) in kept.zip(&mut adt.fields) {
                let entries =
                    this.arguments(&field.attrs, "account").into_iter().flat_map(split_commas);
                lowered.constraints = entries.flat_map(|entry| this.constraints(&entry)).collect();
            }
            (params, first_field)
        });
        adt.scope = Some(ConstraintScope { params, first_field, slots: frame.slots });
    }

    /// Spells a constraint that is written as a call, such as `token(mint = x)`, in the usual way.
    fn constraints(&mut self, entry: &[TokenTree]) -> Vec<Constraint> {
        let (outer, group) = match entry {
            [TokenTree::Ident(outer), TokenTree::Group(group), ..]
                if group.delimiter() == Delimiter::Parenthesis =>
            {
                (outer, group)
            }
            _ => return self.constraint(entry).into_iter().collect(),
        };
        let (key, span) = (name(outer), self.span(outer.span()));
        let mut all = Vec::new();
        for part in split_commas(group.stream()) {
            if key == "has_one" || key == "constraints" {
                let value = syn::parse2(part.into_iter().collect()).ok();
                let key = if key == "has_one" { key.clone() } else { "constraint".into() };
                all.push(Constraint { key, value: value.map(|value| self.expr(&value)), span });
            } else if let Some(mut inner) = self.constraint(&part) {
                inner.key = match (key.as_str(), inner.key.as_str()) {
                    ("init", "idempotent") => "init_if_needed".into(),
                    ("close", "dest") => key.clone(),
                    ("unsafe" | "init", _) => inner.key,
                    _ => format!("{key}::{}", inner.key).into(),
                };
                all.push(inner);
            }
        }
        if key == "init" && all.iter().all(|it| it.key != "init_if_needed") {
            all.push(Constraint { key, value: None, span });
        }
        all
    }

    fn constraint(&mut self, entry: &[TokenTree]) -> Option<Constraint> {
        let before_error = entry.split(|token| is_punct(Some(token), '@')).next()?;
        let (first, last) = (before_error.first()?, before_error.last()?);
        let span = cover(self.span(first.span()), self.span(last.span()));
        let (key, value): (Name, _) = if let [TokenTree::Literal(literal)] = before_error {
            // Before 0.27 a constraint could be a string of code.
            let syn::Lit::Str(code) = syn::Lit::new(literal.clone()) else { return None };
            let tokens = code.parse::<TokenStream>().ok().filter(super::limits::is_shallow)?;
            ("constraint".into(), Some(syn::parse2::<syn::Expr>(tokens)))
        } else {
            let equals = before_error.iter().position(|token| is_punct(Some(token), '='));
            let key = before_error[..equals.unwrap_or(before_error.len())]
                .iter()
                .map(ToString::to_string);
            let value =
                equals.map(|at| syn::parse2(before_error[at + 1..].iter().cloned().collect()));
            (key.collect::<String>().into(), value)
        };
        match value.transpose() {
            Ok(value) => {
                Some(Constraint { key, value: value.map(|value| self.expr(&value)), span })
            }
            Err(error) => {
                self.lose(first.span(), format!("the constraint `{key}` does not parse: {error}"));
                None
            }
        }
    }

    pub(super) fn listed_accounts(&self, attributes: &[syn::Attribute]) -> Vec<Name> {
        let entries = self.arguments(attributes, "account").into_iter().map(split_commas);
        let accounts = entries.filter_map(|parts| {
            let label = parts.iter().find(|part| is_word(part.first(), "name"))?.last()?;
            Some(label.to_string().trim_matches('"').into())
        });
        accounts.collect()
    }
}
