//! Names the accounts, fields and arguments that a term is made from.

use indexmap::IndexSet;

use crate::analysis::engine::derive::{FieldRef, InstructionFacts};
use crate::analysis::engine::facts::{Kind, Term};

/// The stored data of an account goes by this, where no field of it is picked.
const DATA: &str = "data";

#[derive(Default)]
pub(super) struct Mentions {
    pub names: IndexSet<String>,
    /// Those that code which was not followed gets whole, so that it may use any part of them.
    pub hidden: IndexSet<String>,
}

pub(super) fn mentions(
    facts: &InstructionFacts,
    roots: impl IntoIterator<Item = Term>,
) -> Mentions {
    let (terms, mut found) = (facts.terms, Mentions::default());
    terms.walk(roots, |term| {
        let node = &terms[term];
        match &node.kind {
            Kind::Call(name) | Kind::Is(name) if name == "len" || name == "Decoded" => {
                let measured = node.args.iter().filter(|arg| terms.is_argument(**arg));
                found.names.extend(measured.filter_map(|arg| name_of(facts, *arg)));
                return false;
            }
            Kind::Call(_) => {
                let accounts = node.args.iter().filter(|arg| is_whole(facts, **arg));
                let accounts = accounts.flat_map(|arg| terms[*arg].accounts.iter());
                found.hidden.extend(accounts.map(|account| facts.name(account).to_string()));
                found.hidden.extend(node.args.iter().filter_map(|arg| name_of(facts, *arg)));
            }
            _ => {}
        }
        let name = name_of(facts, term);
        let looks_inside = name.is_none();
        found.names.extend(name);
        looks_inside
    });
    found
}

pub(super) fn name_of(facts: &InstructionFacts, term: Term) -> Option<String> {
    let terms = facts.terms;
    match &terms[term].kind {
        Kind::Key(account) => Some(facts.name(*account).to_string()),
        Kind::Owner(account) => Some(format!("{}.owner()", facts.name(*account))),
        Kind::Lamports(account) => Some(format!("{}.lamports", facts.name(*account))),
        Kind::Sysvar(name) | Kind::Arg(name) => Some(name.to_string()),
        // An index is a value of its own.
        Kind::Index | Kind::Slice | Kind::Cast(_) => None,
        Kind::Field(field) if terms.stored_field(term).is_none() => {
            let base = name_of(facts, terms[term].args[0])?;
            let field = field.rsplit('.').next().filter(|it| it.starts_with(char::is_alphabetic));
            Some(field.map_or(base.clone(), |field| format!("{base}.{field}")))
        }
        _ => terms.stored_field(term).map(|field| field_name(facts, &field)),
    }
}

pub(super) fn field_name(
    facts: &InstructionFacts,
    FieldRef { account, id: (ty, field) }: &FieldRef,
) -> String {
    let field = if ty.is_empty() || field.is_empty() { DATA } else { field };
    format!("{}.{field}", facts.name(*account))
}

/// The account, if the name stands for all of its data.
pub(super) fn owner_of_data(name: &str) -> Option<&str> {
    name.strip_suffix(DATA)?.strip_suffix('.')
}

fn is_whole(facts: &InstructionFacts, term: Term) -> bool {
    matches!(
        facts.terms[term].kind,
        Kind::Info(_) | Kind::View(..) | Kind::Stored(..) | Kind::Record(_)
    )
}
