//! Finds each place in a file where a variable or a field is named.

use std::collections::HashSet;
use std::ops::Range;

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};

use super::{Fields, Record};

pub(super) struct Site {
    pub bytes: Range<usize>,
    pub name: String,
    pub role: Role,
}

pub(super) enum Role {
    Variable,
    Field,
    /// A field's name in a struct literal or pattern.
    Label {
        record: String,
        labels: Vec<String>,
        builds_accounts: bool,
    },
    /// A path that is no renamed variable.
    Kept,
}

pub(super) struct Sites<'a> {
    fields: &'a mut Fields,
    found: Vec<Site>,
    /// The function being read, with whatever it nests.
    scope: Option<Scope>,
    /// The type of the enclosing `impl`.
    self_type: String,
}

#[derive(Default)]
struct Scope {
    bound: HashSet<String>,
    pinned: HashSet<String>,
    /// Bare words in macro calls. One that is no variable may be a field that the macro reads.
    in_macros: HashSet<String>,
}

impl<'a> Sites<'a> {
    pub(super) fn guard_scan(text: &str, fields: &'a mut Fields) -> Vec<Site> {
        let mut sites = Self { fields, found: Vec::new(), scope: None, self_type: String::new() };
        if let Ok(file) = syn::parse_str(text) {
            sites.visit_file(&file);
        }
        sites.found
    }

    fn add(&mut self, ident: &Ident, role: Role) {
        let role =
            if matches!(role, Role::Variable) && self.scope.is_none() { Role::Kept } else { role };
        self.found.push(Site { bytes: ident.span().byte_range(), name: ident.to_string(), role });
    }

    fn pin_variable(&mut self, name: &str) {
        if let Some(scope) = &mut self.scope {
            scope.pinned.insert(name.to_owned());
        }
    }

    fn function(&mut self, read: impl FnOnce(&mut Self)) {
        let (outer, first) = (self.scope.replace(Scope::default()), self.found.len());
        read(self);
        let scope = std::mem::replace(&mut self.scope, outer).unwrap_or_default();
        for site in &mut self.found[first..] {
            let is_renamed = scope.bound.contains(&site.name) && !scope.pinned.contains(&site.name);
            if matches!(site.role, Role::Variable) && !is_renamed {
                site.role = Role::Kept;
            }
        }
        self.fields.pinned.extend(scope.in_macros.difference(&scope.bound).cloned());
    }

    fn record(&mut self, name: &Ident, fields: &syn::Fields, holds_accounts: bool) {
        let names = fields.iter().filter_map(|field| Some(field.ident.as_ref()?.to_string()));
        let record = Record { fields: names.collect(), holds_accounts };
        if holds_accounts {
            self.fields.of_accounts.extend(record.fields.iter().cloned());
        }
        self.fields.records.entry(name.to_string()).or_default().push(record);
    }

    fn labels<'m>(
        &mut self,
        path: &syn::Path,
        members: impl Iterator<Item = &'m syn::Member>,
        is_pattern: bool,
    ) {
        let idents: Vec<_> = members.filter_map(named).collect();
        let labels: Vec<_> = idents.iter().map(ToString::to_string).collect();
        let last = path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let is_self = last == "Self";
        let record = if is_self { self.self_type.clone() } else { last };
        let builds_accounts =
            is_pattern || is_self || path.segments.iter().any(|part| part.ident == "accounts");
        for ident in idents {
            self.add(
                ident,
                Role::Label { record: record.clone(), labels: labels.clone(), builds_accounts },
            );
        }
    }

    /// A string can name a field (`bumps.get("vault")`) or a variable (`"{amount}"`).
    fn string(&mut self, literal: &str) {
        self.fields.pinned.insert(literal.trim_matches('"').to_owned());
        for placeholder in literal.split('{').skip(1) {
            self.pin_variable(words(placeholder).next().unwrap_or_default());
        }
    }

    /// Reads tokens that have no syntax tree. `accounts` are the fields that a bare word may mean.
    fn tokens(
        &mut self,
        tokens: &[TokenTree],
        in_braces: bool,
        accounts: Option<&HashSet<String>>,
    ) {
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    let inner: Vec<_> = group.stream().into_iter().collect();
                    self.tokens(&inner, group.delimiter() == Delimiter::Brace, accounts);
                }
                TokenTree::Literal(literal) => self.string(&literal.to_string()),
                TokenTree::Ident(ident) => {
                    let (before, after) = (&tokens[..index], &tokens[index + 1..]);
                    self.word(ident, before, after, in_braces, accounts);
                }
                TokenTree::Punct(_) => {}
            }
        }
    }

    fn word(
        &mut self,
        ident: &Ident,
        before: &[TokenTree],
        after: &[TokenTree],
        in_braces: bool,
        accounts: Option<&HashSet<String>>,
    ) {
        let name = ident.to_string();
        let (left, right) = (operator_before(before), operator_after(after));
        let is_called = matches!(
            after.first(),
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis
        );
        if right.starts_with("::")
            || right == "!"
            || ["::", "$", "'"].iter().any(|end| left.ends_with(end))
        {
            return;
        }
        if left.ends_with('.') && !left.ends_with("..") {
            if !is_called {
                self.add(ident, Role::Field);
            }
            return;
        }
        let stands_alone = (before.is_empty() || left.ends_with(','))
            && (after.is_empty() || right.starts_with(','));
        if is_called {
            self.pin_variable(&name);
        } else if right.starts_with(':') || (in_braces && stands_alone) {
            // A label, a declaration or a shorthand: there is no telling which.
            self.pin_variable(&name);
            self.fields.pinned.insert(name);
        } else if let Some(accounts) = accounts {
            if accounts.contains(&name) {
                self.add(ident, Role::Field);
            }
        } else if let Some(scope) = &mut self.scope {
            scope.in_macros.insert(name);
            self.add(ident, Role::Variable);
        } else {
            self.fields.pinned.insert(name);
        }
    }

    /// In `#[account(key = value, flag)]`, only values name accounts.
    fn constraints(&mut self, tokens: TokenStream, accounts: &HashSet<String>) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for constraint in tokens.split(|token| is_punct(token, ',')) {
            // Quasar writes `has_one(value)` and `close(key = value)`.
            if let [TokenTree::Ident(key), TokenTree::Group(group), ..] = constraint {
                if key == "has_one" || key == "constraints" {
                    let values: Vec<_> = group.stream().into_iter().collect();
                    self.tokens(&values, false, Some(accounts));
                } else {
                    self.constraints(group.stream(), accounts);
                }
                continue;
            }
            match constraint.iter().position(|token| is_punct(token, '=')) {
                Some(equals) => self.tokens(&constraint[equals + 1..], false, Some(accounts)),
                // Early Anchor wrote whole conditions as strings.
                None => {
                    let literals =
                        constraint.iter().filter(|token| matches!(token, TokenTree::Literal(_)));
                    for literal in literals.map(ToString::to_string) {
                        self.fields.pinned.extend(words(&literal).map(str::to_owned));
                    }
                }
            }
        }
    }
}

impl<'ast> Visit<'ast> for Sites<'_> {
    fn visit_item_fn(&mut self, item: &'ast syn::ItemFn) {
        self.function(|sites| visit::visit_item_fn(sites, item));
    }

    fn visit_impl_item_fn(&mut self, item: &'ast syn::ImplItemFn) {
        self.function(|sites| visit::visit_impl_item_fn(sites, item));
    }

    fn visit_trait_item_fn(&mut self, item: &'ast syn::TraitItemFn) {
        self.function(|sites| visit::visit_trait_item_fn(sites, item));
    }

    fn visit_item_impl(&mut self, item: &'ast syn::ItemImpl) {
        if let syn::Type::Path(own) = &*item.self_ty {
            self.self_type =
                own.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_item_struct(&mut self, item: &'ast syn::ItemStruct) {
        let derives = attribute_text(&item.attrs, "derive");
        let holds_accounts =
            words(&derives).any(|word| ["Accounts", "FromAccounts"].contains(&word));
        self.record(&item.ident, &item.fields, holds_accounts);
        let names = item.fields.iter().filter_map(|field| Some(field.ident.as_ref()?.to_string()));
        let accounts: HashSet<_> = names.collect();
        for field in &item.fields {
            for attribute in
                field.attrs.iter().filter(|attribute| attribute.path().is_ident("account"))
            {
                if let syn::Meta::List(list) = &attribute.meta {
                    self.constraints(list.tokens.clone(), &accounts);
                }
            }
        }
        // In a constraint, an instruction argument and an account of the same name look alike.
        let arguments = attribute_text(&item.attrs, "instruction");
        self.fields
            .pinned
            .extend(words(&arguments).filter(|word| accounts.contains(*word)).map(str::to_owned));
        visit::visit_item_struct(self, item);
    }

    fn visit_variant(&mut self, variant: &'ast syn::Variant) {
        self.record(&variant.ident, &variant.fields, false);
        visit::visit_variant(self, variant);
    }

    fn visit_field(&mut self, field: &'ast syn::Field) {
        if let Some(ident) = &field.ident {
            self.add(ident, Role::Field);
        }
    }

    fn visit_expr_field(&mut self, access: &'ast syn::ExprField) {
        if let Some(ident) = named(&access.member) {
            self.add(ident, Role::Field);
        }
        visit::visit_expr_field(self, access);
    }

    fn visit_expr_struct(&mut self, literal: &'ast syn::ExprStruct) {
        self.labels(&literal.path, literal.fields.iter().map(|field| &field.member), false);
        visit::visit_expr_struct(self, literal);
    }

    fn visit_pat_struct(&mut self, pattern: &'ast syn::PatStruct) {
        for field in pattern.fields.iter().filter(|field| field.colon_token.is_none()) {
            // `ref x` cannot be spelled out in place.
            let text = field.pat.to_token_stream().to_string();
            if let Some((_, name)) = text.rsplit_once(' ') {
                self.pin_variable(name);
                self.fields.pinned.insert(name.to_owned());
            }
        }
        self.labels(&pattern.path, pattern.fields.iter().map(|field| &field.member), true);
        visit::visit_pat_struct(self, pattern);
    }

    fn visit_pat_ident(&mut self, pattern: &'ast syn::PatIdent) {
        let name = pattern.ident.to_string();
        if let Some(scope) = self.scope.as_mut().filter(|_| !name.starts_with(char::is_uppercase)) {
            scope.bound.insert(name);
        }
        self.add(&pattern.ident, Role::Variable);
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_path(&mut self, expression: &'ast syn::ExprPath) {
        if let Some(ident) = expression.path.get_ident().filter(|_| expression.qself.is_none()) {
            self.add(ident, Role::Variable);
        }
    }

    fn visit_expr_call(&mut self, call: &'ast syn::ExprCall) {
        // As in `let fee = fee()`, a variable may share a function's name.
        if let syn::Expr::Path(callee) = &*call.func
            && let Some(ident) = callee.path.get_ident()
        {
            self.pin_variable(&ident.to_string());
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_expr_method_call(&mut self, call: &'ast syn::ExprMethodCall) {
        if let Some(key @ syn::Expr::Lit(_)) = call.args.first().filter(|_| call.method == "get") {
            self.string(&key.to_token_stream().to_string());
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_expr_index(&mut self, lookup: &'ast syn::ExprIndex) {
        if let key @ syn::Expr::Lit(_) = &*lookup.index {
            self.string(&key.to_token_stream().to_string());
        }
        visit::visit_expr_index(self, lookup);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.tokens(&call.tokens.clone().into_iter().collect::<Vec<_>>(), false, None);
    }

    fn visit_meta_list(&mut self, list: &'ast syn::MetaList) {
        if list.path.is_ident("access_control") {
            self.tokens(&list.tokens.clone().into_iter().collect::<Vec<_>>(), false, None);
        }
    }
}

fn named(member: &syn::Member) -> Option<&Ident> {
    match member {
        syn::Member::Named(ident) => Some(ident),
        syn::Member::Unnamed(_) => None,
    }
}

fn attribute_text(attributes: &[syn::Attribute], name: &str) -> String {
    let matching = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    matching.map(|attribute| attribute.to_token_stream().to_string()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// The punctuation that `tokens` end with.
fn operator_before(tokens: &[TokenTree]) -> String {
    let start = tokens.iter().rposition(|token| !matches!(token, TokenTree::Punct(_)));
    tokens[start.map_or(0, |last| last + 1)..].iter().map(ToString::to_string).collect()
}

/// The one operator that `tokens` start with.
fn operator_after(tokens: &[TokenTree]) -> String {
    let mut operator = String::new();
    for token in tokens {
        let TokenTree::Punct(punct) = token else { break };
        operator.push(punct.as_char());
        if punct.spacing() == Spacing::Alone {
            break;
        }
    }
    operator
}
