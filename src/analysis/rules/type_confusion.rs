use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::derive::{Assumptions, Proof};
use crate::analysis::engine::facts::{AccountId, Kind, Name, Term};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::TypeConfusion,
    summary: "One of the program's account types can be passed for another",
    page: include_str!("../../../rules/type-confusion.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.read.iter().filter_map(|account| judge(context, account)).collect()
}

fn judge(context: &Context, account: AccountId) -> Option<Claim> {
    let ty = context.own_type(account);
    let by_length = context.noted("typed by length");
    let is_ours = (context.on_some_path().owned | context.written | context.moved).has(account);
    let is_identified = |world: &Assumptions| {
        ((world.typed - by_length) | world.fresh).has(account)
            || context.is_pinned(world, account)
            || world
                .literals
                .iter()
                .any(|(term, holds)| is_tag_test(context, account, *term, *holds))
    };
    if !is_ours
        || is_identified(context.on_every_path())
        || context.is_new(context.on_some_path(), account)
    {
        return None;
    }
    let (ty, other) = match ty {
        Some(ty) => (format!("`{ty}`"), format!("`{}`", lookalike(context, account, ty)?)),
        None if context.types(account).is_empty()
            && !context.instruction.account(account).is_remaining
            && writes_several_tags(context) =>
        {
            ("one layout".to_owned(), "differently tagged".to_owned())
        }
        None => return None,
    };
    let decoded = context.prove_where_decoded(account, is_identified).unwrap_or(Proof::Lacking);
    let (effect, proof) = context.weakest(
        if decoded == Proof::Holds { Vec::new() } else { context.effects_after(account) },
        is_identified,
    )?;
    let proof = proof.min(decoded);
    let name = context.name(account);
    let is_keyed = context
        .fields_read
        .iter()
        .any(|field| field.account == account && context.tables.is_key(&field.id));
    let claim = Claim::on(context, account, format!("A {other} account passes for `{name}`")).explain(
        format!("`{name}` is decoded as {ty} with no test of a type tag, and the bytes of a {other} account fit. They are believed all the same, and then {}.", context.effect_text(effect)),
        format!("Start each account type with a tag of its own, and compare the tag of `{name}` before its data is used."),
    );
    let claim = super::missing_owner_check::with_path(context, claim, account, effect)
        .shown_by(Tampering::Retyped(account))
        .proof(proof)
        .graded(Level::High, Level::Medium);
    Some(claim.doubt_if(
        !is_keyed
            && !context.written.has(account)
            && context.terms[effect.value()].accounts.is_empty(),
        "little rests on its data",
    ))
}

/// A comparison of the length, or of a stored field, with a constant that is not just "set".
fn is_tag_test(context: &Context, account: AccountId, term: Term, holds: bool) -> bool {
    let terms = context.terms;
    let is_first_field = |value: Term| {
        terms.stored_field(value).filter(|field| field.account == account).is_some_and(|field| {
            let layout = context.tables.program.layouts.get(&field.id.0);
            layout.is_none_or(|layout| {
                layout
                    .fields
                    .iter()
                    .take(3)
                    .any(|known| field.id.1.starts_with(known.name.as_str()) && known.ty != "bool")
            })
        })
    };
    let is_length = |value: Term| matches!(terms.parts(value), (Kind::Call(name), [data]) if name == "len" && terms[*data].accounts.has(account));
    match terms.parts(term) {
        (Kind::Eq, [value, constant]) => {
            holds
                && terms.is_constant(*constant)
                && (is_first_field(*value)
                    || is_length(*value) && !context.types(account).is_empty()
                    || matches!(&terms[*value].kind, Kind::Call(name) if name != "len")
                        && terms[*value].accounts.has(account))
        }
        (Kind::Is(variant), [value]) => {
            holds
                && !matches!(variant.as_str(), "Some" | "Decoded" | "InRange")
                && terms[*value].accounts.has(account)
        }
        _ => false,
    }
}

/// Another type that the program stores, whose bytes would decode as this one.
fn lookalike<'f>(context: &Context<'_, 'f>, account: AccountId, ty: &Name) -> Option<&'f Name> {
    let layouts = &context.tables.program.layouts;
    let (size, is_exact) = (
        layouts[ty].size(),
        (context.noted("exact length") | context.noted("typed by length")).has(account),
    );
    let fits = |other: Option<u64>| match (size, other) {
        (Some(own), Some(other)) => own == other || !is_exact && own < other,
        _ => !is_exact,
    };
    // Parts of one account, such as a header and its entries, are no alternatives to each other.
    let is_part = |other: &Name| {
        context.all.iter().any(|reading| {
            reading
                .instruction
                .account_ids()
                .any(|id| reading.is_a(id, ty) && reading.is_a(id, other))
        })
    };
    let is_stored =
        |other: &Name| context.tables.fields_of(other).any(|(_, facts)| !facts.writers.is_empty());
    layouts
        .iter()
        .find(|(other, layout)| {
            *other != ty
                && !layout.is_foreign
                && fits(layout.size())
                && is_stored(other)
                && !is_part(other)
        })
        .map(|(other, _)| other)
}

/// Whether a program that works on raw bytes starts its accounts with different constants.
fn writes_several_tags(context: &Context) -> bool {
    let tags = context.all.iter().flat_map(|reading| {
        let writes = reading.written.iter().flat_map(|account| reading.writes(account));
        let at_start = writes.filter(|(_, field, value)| {
            (*field == "0" || field.starts_with("0.."))
                && reading.terms.is_constant(*value)
                && !reading.terms.is_blank(*value)
        });
        at_start.map(|(.., value)| reading.instruction.describe(value, 2))
    });
    tags.collect::<std::collections::BTreeSet<_>>().len() > 1
}
