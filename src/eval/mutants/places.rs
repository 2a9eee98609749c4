//! Names what an expression stands for, such as an account's key or a field of its data.

use std::collections::{HashMap, HashSet};

use syn::Expr;
use syn::spanned::Spanned;

use super::code::last_name;

/// Methods and fields that give the same account, key or data in another form.
const VIEWS: &str = "accounts as_mut as_ref base borrow borrow_mut clone copied deref deref_mut \
                     expect info into key load load_full load_full_mut load_init load_mut map_err \
                     ok_or to_account_info to_bytes to_owned unwrap";
/// Parts of the names of functions that turn an account, or its bytes, into its state.
const LOADERS: [&str; 7] = [
    "unpack",
    "from_account_info",
    "deserialize",
    "try_from",
    "load",
    "from_bytes",
    "assert_initialized",
];
const WRAPPERS: [&str; 4] = ["Some", "Ok", "new", "from"];

/// An account alone stands for its key too.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    root: Root,
    fields: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Root {
    /// The instruction's accounts as a whole.
    Context,
    Account(String),
    Constant(String),
    /// An argument, or something computed.
    Value(String),
}

/// The variables of one function.
#[derive(Default, Clone)]
pub(super) struct Scope {
    pub variables: HashMap<String, Place>,
    /// Fields that hold further accounts.
    pub groups: HashSet<String>,
}

impl Place {
    pub(super) const CONTEXT: Self = Self { root: Root::Context, fields: Vec::new() };

    pub(super) fn account(name: &str) -> Self {
        Self { root: Root::Account(name.to_owned()), fields: Vec::new() }
    }

    pub(super) fn value(name: &str) -> Self {
        Self { root: Root::Value(name.to_owned()), fields: Vec::new() }
    }

    pub(super) fn root(&self) -> Self {
        Self { root: self.root.clone(), fields: Vec::new() }
    }

    pub(super) fn field(&self, name: &str) -> Self {
        Self { root: self.root.clone(), fields: [&self.fields[..], &[name.to_owned()]].concat() }
    }

    pub(super) fn is_account(&self) -> bool {
        self.lies_in_account() && self.fields.is_empty()
    }

    pub(super) fn lies_in_account(&self) -> bool {
        matches!(self.root, Root::Account(_))
    }

    pub(super) fn is_account_field(&self, name: &str) -> bool {
        self.lies_in_account() && self.fields == [name]
    }

    pub(super) fn is_constant(&self) -> bool {
        matches!(self.root, Root::Constant(_))
    }

    /// Whether it is in an account's data, rather than among what the runtime says of it.
    pub(super) fn is_data(&self) -> bool {
        let of_runtime = ["lamports", "is_signer", "is_writable", "data_is_empty", "data_len"];
        self.fields.first().is_some_and(|field| !of_runtime.contains(&field.as_str()))
    }

    pub(super) fn is_raw_data(&self) -> bool {
        self.fields.first().is_some_and(|field| field == "data" || field.contains("borrow_data"))
    }

    pub(super) fn names_program(&self) -> bool {
        self.is_named(&["program"]) || (self.is_constant() && self.is_named(&["id"]))
    }

    /// Whether its last name contains one of `parts`, in either case.
    pub(super) fn is_named(&self, parts: &[&str]) -> bool {
        let (Root::Account(root) | Root::Constant(root) | Root::Value(root)) = &self.root else {
            return false;
        };
        let name = self.fields.last().unwrap_or(root).to_lowercase();
        parts.iter().any(|part| name.contains(part))
    }
}

impl Scope {
    /// `None` for an expression that computes something.
    pub(super) fn place(&self, expression: &Expr) -> Option<Place> {
        match bare(expression) {
            Expr::Path(own) => Some(self.named(&own.path)),
            Expr::Field(access) => match &access.member {
                syn::Member::Named(name) => {
                    Some(self.member(self.place(&access.base)?, &name.to_string()))
                }
                syn::Member::Unnamed(_) => self.place(&access.base),
            },
            Expr::MethodCall(call) if call.args.is_empty() || is_view(&call.method.to_string()) => {
                Some(self.member(self.place(&call.receiver)?, &call.method.to_string()))
            }
            Expr::Index(lookup) => self.place(&lookup.expr).filter(|base| *base != Place::CONTEXT),
            Expr::Call(call) => self.result_of(call),
            _ => None,
        }
    }

    pub(super) fn place_or_value(&self, expression: &Expr) -> Place {
        let unique = || Place::value(&format!("{:?}", expression.span().byte_range()));
        self.place(expression).unwrap_or_else(unique)
    }

    pub(super) fn member(&self, base: Place, name: &str) -> Place {
        match base.root {
            _ if is_view(name) => base,
            Root::Context if self.groups.contains(name) => base,
            Root::Context if ["program_id", "bumps", "remaining_accounts"].contains(&name) => {
                Place::value(name)
            }
            Root::Context => Place::account(name),
            _ => base.field(name),
        }
    }

    fn named(&self, path: &syn::Path) -> Place {
        let name = last_name(path);
        match self.variables.get(&name).filter(|_| path.segments.len() == 1) {
            Some(place) => place.clone(),
            None if name.starts_with(char::is_lowercase) => Place::value(&name),
            None => constant(path),
        }
    }

    fn result_of(&self, call: &syn::ExprCall) -> Option<Place> {
        let Expr::Path(callee) = &*call.func else { return None };
        let name = last_name(&callee.path);
        if call.args.is_empty() {
            return Some(constant(&callee.path));
        }
        if name == "next_account_info" {
            return Some(Place::account(&format!("{:?}", call.span().byte_range())));
        }
        let first = self.place(call.args.first()?)?;
        let is_wrapper = WRAPPERS.contains(&name.as_str()) && call.args.len() == 1;
        match first {
            _ if is_loader(&name) && first.lies_in_account() => Some(first.root()),
            Place { root: Root::Context, .. } if is_loader(&name) || name == "to_context" => {
                Some(first)
            }
            _ => is_wrapper.then_some(first),
        }
    }
}

pub(super) fn is_loader(name: &str) -> bool {
    LOADERS.iter().any(|part| name.contains(part))
}

fn is_view(name: &str) -> bool {
    VIEWS.split_whitespace().any(|view| view == name)
}

fn constant(path: &syn::Path) -> Place {
    let parts: Vec<_> = path.segments.iter().map(|part| part.ident.to_string()).collect();
    Place { root: Root::Constant(parts.join("::").to_lowercase()), fields: Vec::new() }
}

/// Without the `&`, `*`, `?`, `unsafe` and parentheses around it.
pub(super) fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Try(syn::ExprTry { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => bare(expr),
        Expr::Unsafe(own) => match &own.block.stmts[..] {
            [syn::Stmt::Expr(only, None)] => bare(only),
            _ => expression,
        },
        _ => expression,
    }
}
