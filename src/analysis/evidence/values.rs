//! Names the accounts, fields and arguments that a term is made from.

use indexmap::IndexSet;

use crate::analysis::engine::derive::{FieldRef, Reading};
use crate::analysis::engine::facts::{Kind, Term};

/// The stored data of an account goes by this, where no field of it is picked.
const DATA: &str = "data";

#[derive(Default)]
pub(super) struct Mentions {
    pub names: IndexSet<String>,
    /// Those that code which was not followed gets whole, so that it may use any part of them.
    pub hidden: IndexSet<String>,
}

pub(super) fn mentions(reading: &Reading, roots: impl IntoIterator<Item = Term>) -> Mentions {
    let (terms, mut found) = (reading.terms, Mentions::default());
    terms.walk(roots, |term| {
        let node = &terms[term];
        match &node.kind {
            Kind::Call(name) | Kind::Is(name) if name == "len" || name == "Decoded" => {
                let measured = node.args.iter().filter(|arg| terms.is_argument(**arg));
                found.names.extend(measured.filter_map(|arg| name_of(reading, *arg)));
                return false;
            }
            Kind::Call(_) => {
                let accounts = node.args.iter().filter(|arg| is_whole(reading, **arg));
                let accounts = accounts.flat_map(|arg| terms[*arg].accounts.iter());
                found.hidden.extend(accounts.map(|account| reading.name(account).to_string()));
                found.hidden.extend(node.args.iter().filter_map(|arg| name_of(reading, *arg)));
            }
            _ => {}
        }
        let name = name_of(reading, term);
        let looks_inside = name.is_none();
        found.names.extend(name);
        looks_inside
    });
    found
}

pub(super) fn name_of(reading: &Reading, term: Term) -> Option<String> {
    let terms = reading.terms;
    match &terms[term].kind {
        Kind::Key(account) => Some(reading.name(*account).to_string()),
        Kind::Owner(account) => Some(format!("{}.owner()", reading.name(*account))),
        Kind::Lamports(account) => Some(format!("{}.lamports", reading.name(*account))),
        Kind::Sysvar(name) | Kind::Arg(name) => Some(name.to_string()),
        // An index is a value of its own.
        Kind::Index | Kind::Slice | Kind::Cast(_) => None,
        Kind::Field(field) if terms.stored_field(term).is_none() => {
            let base = name_of(reading, terms[term].args[0])?;
            let field = field.rsplit('.').next().filter(|it| it.starts_with(char::is_alphabetic));
            Some(field.map_or(base.clone(), |field| format!("{base}.{field}")))
        }
        _ => terms.stored_field(term).map(|field| field_name(reading, &field)),
    }
}

pub(super) fn field_name(
    reading: &Reading,
    FieldRef { account, id: (ty, field) }: &FieldRef,
) -> String {
    let field = if ty.is_empty() || field.is_empty() { DATA } else { field };
    format!("{}.{field}", reading.name(*account))
}

/// The account, if the name stands for all of its data.
pub(super) fn owner_of_data(name: &str) -> Option<&str> {
    name.strip_suffix(DATA)?.strip_suffix('.')
}

fn is_whole(reading: &Reading, term: Term) -> bool {
    matches!(
        reading.terms[term].kind,
        Kind::Info(_) | Kind::View(..) | Kind::Stored(..) | Kind::Record(_)
    )
}
