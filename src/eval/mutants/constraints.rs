//! Reads the guards that an Anchor or Solitaire account struct declares.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::code::{is_built, mentions};
use super::conditions::{clauses, ingredients};
use super::facts::{Edit, Fact, Kind};
use super::places::{Place, Scope};
use super::trace::Tracer;
use crate::base::source::FileId;

/// One `key = value @ error` of `#[account(..)]`.
struct Constraint {
    key: String,
    value: Option<syn::Expr>,
    /// With the comma after it.
    deletion: Edit,
}

impl Tracer<'_> {
    pub(super) fn account_struct(&mut self, name: &str) {
        let Some(declared) = self.code.account_structs.get(name) else { return };
        let fields = declared.fields.iter().filter(|field| is_built(&field.attrs));
        let fields: Vec<_> =
            fields.filter_map(|field| Some((field.ident.as_ref()?.to_string(), field))).collect();
        for (name, field) in &fields {
            if let syn::Type::Path(own) = &field.ty
                && let Some(group) =
                    self.code.struct_named_in(&own.path.segments.last().map(|last| &last.ident))
                && self.frame.scope.groups.insert(name.clone())
            {
                self.account_struct(&group);
            }
        }
        let mut scope = Scope { groups: self.frame.scope.groups.clone(), ..Scope::default() };
        for (name, _) in &fields {
            scope.variables.insert(name.clone(), scope.member(Place::CONTEXT, name));
        }
        self.within(declared.file, name, scope, |tracer| {
            for (name, field) in &fields {
                tracer.account_field(&Place::account(name), field, declared.file);
            }
        });
    }

    fn account_field(&mut self, account: &Place, field: &syn::Field, file: FileId) {
        let mut signer = SignerType { file, edit: None };
        signer.visit_type(&field.ty);
        if let Some(edit) = signer.edit {
            self.guard(Kind::SignerType, Fact::Signs(account.clone()), edit);
        }
        if mentions(&field.ty, &["Program", "Interface", "Sysvar", "Derive"]) {
            self.note(Fact::Derived(account.clone(), Vec::new()));
        }
        if mentions(&field.ty, &["Account", "AccountLoader", "InterfaceAccount", "Loader"]) {
            self.note(Fact::Owned(account.clone()));
        }
        let constraints = constraints_of(field, file);
        let is_created = constraints.iter().any(|constraint| constraint.key == "init");
        for constraint in constraints {
            self.constraint(account, constraint, is_created);
        }
    }

    fn constraint(&mut self, account: &Place, constraint: Constraint, is_created: bool) {
        let Constraint { key, value, deletion } = constraint;
        let account = account.clone();
        let Some(value) = value else {
            match key.as_str() {
                "signer" => self.guard(Kind::SignerType, Fact::Signs(account), deletion),
                "init" | "zero" => self.note(Fact::Written(account)),
                _ => {}
            }
            return;
        };
        let place = self.frame.scope.place_or_value(&value);
        match key.as_str() {
            "has_one" => {
                let stored = account.field(&value.to_token_stream().to_string());
                self.guard(Kind::HasOne, Fact::Equal(place, stored), deletion);
            }
            "address" => self.guard(Kind::Address, Fact::Equal(account, place), deletion),
            "seeds" => self.note(Fact::Derived(account, ingredients(&self.frame.scope, &value))),
            "constraint" => {
                let facts = clauses(&self.frame.scope, &value, true);
                facts.into_iter().flatten().for_each(|fact| self.note(fact));
                self.condition(&value);
            }
            "payer" if is_created => self.note(Fact::SignatureDemanded(place)),
            "close" => {
                self.note(Fact::Written(account));
                self.note(Fact::Used(place));
            }
            "token::mint" | "associated_token::mint" => {
                self.note(Fact::Equal(account.field("mint"), place))
            }
            "token::authority" | "associated_token::authority" if !is_created => {
                self.note(Fact::Equal(account.field("owner"), place));
            }
            _ => self.visit_expr(&value),
        }
    }
}

fn constraints_of(field: &syn::Field, file: FileId) -> Vec<Constraint> {
    let attributes = field.attrs.iter().filter(|attribute| attribute.path().is_ident("account"));
    let lists = attributes.filter_map(|attribute| attribute.meta.require_list().ok());
    let mut constraints = Vec::new();
    for list in lists {
        let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
        for whole in tokens.split_inclusive(|token| is_punct(token, ",")) {
            let text = whole.split(|token| is_punct(token, ",@")).next().unwrap_or_default();
            let mut sides = text.splitn(2, |token| is_punct(token, "="));
            let key = sides.next().unwrap_or_default().iter().map(ToString::to_string).collect();
            let value = sides.next().map(|value| value.iter().cloned().collect::<TokenStream>());
            let bytes =
                whole[0].span().byte_range().start..whole[whole.len() - 1].span().byte_range().end;
            constraints.push(Constraint {
                key,
                value: value.and_then(|value| syn::parse2(value).ok()),
                deletion: Edit::deletion(file, bytes),
            });
        }
    }
    constraints
}

fn is_punct(token: &TokenTree, any_of: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if any_of.contains(punct.as_char()))
}

struct SignerType {
    file: FileId,
    edit: Option<Edit>,
}

impl Visit<'_> for SignerType {
    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        let syn::PathArguments::AngleBracketed(arguments) = &segment.arguments else { return };
        if segment.ident != "Signer" {
            return visit::visit_path_segment(self, segment);
        }
        let (replaced, replacement) = match arguments.args.first() {
            // Solitaire's `Signer` wraps the account that is left without it.
            Some(syn::GenericArgument::Type(inner)) => (segment.span(), inner.span().source_text()),
            _ => (segment.ident.span(), Some("UncheckedAccount".to_owned())),
        };
        let deletion = Edit::deletion(self.file, replaced.byte_range());
        self.edit = replacement.map(|replacement| Edit { replacement, ..deletion });
    }
}
