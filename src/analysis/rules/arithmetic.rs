//! What the arithmetic rules share: how large a value can get, and who chooses it.

use super::Context;
use crate::analysis::engine::derive::{FieldRef, Origin, Rank};
use crate::analysis::engine::facts::{Action, Event, Kind, Operator, Overflow, Term, Terms};

/// How far into an expression these questions look.
const DEPTH: usize = 8;

/// Each computation, with the name of its type and what happens when it overflows.
pub(super) fn computations<'f>(
    context: &Context<'_, 'f>,
) -> impl Iterator<Item = (&'f Event, (Term, &'f str, Overflow))> {
    context.events(|action| match action {
        Action::Compute { result, ty, overflow } => Some((*result, ty.as_str(), *overflow)),
        _ => None,
    })
}

/// The arguments that make a value as large as the caller likes: it is their sum or product.
pub(super) fn unbounded_arguments(context: &Context, value: Term) -> Vec<Term> {
    let (terms, mut found) = (context.terms, Vec::new());
    terms.walk([value], |term| {
        let is_argument = terms.is_argument(term) || is_stored_argument(context, term);
        let is_limited = terms.is_constant(term) || has_upper_bound(context, term);
        found.extend((is_argument && !is_limited).then_some(term));
        !is_argument
            && !is_limited
            && matches!(
                terms[term].kind,
                Kind::Op(Operator::Add | Operator::Sub | Operator::Mul)
                    | Kind::Cast(_)
                    | Kind::Choice
            )
    });
    found
}

/// Whether the code compares the value with something other than zero and the caller's own numbers.
pub(super) fn has_upper_bound(context: &Context, value: Term) -> bool {
    context.limited.get_or_init(|| limited_values(context)).contains(&context.terms.bare(value))
}

fn limited_values(context: &Context) -> rustc_hash::FxHashSet<Term> {
    let terms = context.terms;
    let is_limit =
        |limit: Term| !terms.is_argument(limit) && !matches!(terms.int(limit), Some(0 | 1));
    // To equal a number that anyone may have stored is no limit.
    let is_fixed = |side: &Term| !is_stored_argument(context, *side);
    let settled: rustc_hash::FxHashMap<_, _> =
        context.on_every_path().literals.iter().copied().collect();
    let mut pairs = Vec::new();
    for (_, test) in context.tests() {
        match (terms.parts(test), settled.get(&test)) {
            ((Kind::Lt, &[small, large]), Some(true))
            | ((Kind::Lt, &[large, small]), Some(false)) => pairs.push((small, large)),
            ((Kind::Eq, sides), _) if !sides.iter().all(is_fixed) => {}
            // A test on one branch may go either way.
            ((Kind::Lt, &[first, second]), None) | ((Kind::Eq, &[first, second]), Some(true)) => {
                pairs.extend([(first, second), (second, first)])
            }
            _ => {}
        }
    }
    pairs
        .into_iter()
        .filter(|(_, limit)| is_limit(*limit))
        .map(|(value, _)| terms.bare(value))
        .collect()
}

/// The most bits that the value's magnitude can need, as far as types and constants tell.
pub(super) fn bits(terms: &Terms, term: Term) -> u32 {
    bits_within(terms, term, DEPTH)
}

fn bits_within(terms: &Terms, term: Term, depth: usize) -> u32 {
    let node = &terms[term];
    let limit = node.shape.bits().unwrap_or(u32::from(u16::MAX));
    let part = |at: usize| bits_within(terms, node.args[at], depth - 1);
    let needed = match &node.kind {
        Kind::Int(value) => 128 - value.unsigned_abs().leading_zeros(),
        _ if depth == 0 => limit,
        Kind::Cast(_) => part(0),
        Kind::Op(Operator::Add) => part(0).max(part(1)) + 1,
        Kind::Op(Operator::Mul) => part(0) + part(1),
        Kind::Op(Operator::Div) if terms.int(node.args[1]).is_some() => {
            (part(0) + 1).saturating_sub(part(1))
        }
        Kind::Op(Operator::Sub | Operator::Div | Operator::Shr) => part(0),
        Kind::Op(Operator::Rem | Operator::Bits) => part(1),
        Kind::Call(name) if name == "min" && node.args.len() == 2 => part(0).min(part(1)),
        Kind::Call(name) if name == "len" => 24,
        Kind::Choice => {
            node.values().map(|arm| bits_within(terms, arm, depth / 2)).max().unwrap_or(limit)
        }
        _ => limit,
    };
    needed.min(limit)
}

/// Whether the instruction moves this very amount, which the payer's balance then limits.
pub(super) fn is_paid_in(context: &Context, amount: Term) -> bool {
    let amount = context.terms.bare(amount);
    context.payments().any(|(_, payment)| {
        payment.call.is_some()
            && context
                .terms
                .plain_inputs(payment.amount)
                .into_iter()
                .chain([payment.amount])
                .any(|paid| context.terms.bare(paid) == amount)
    })
}

/// Whether anyone can have stored any number in this field, in an earlier instruction.
fn is_stored_argument(context: &Context, term: Term) -> bool {
    let Some(field) = context.terms.stored_field(term).filter(|field| {
        context.program.is_open(&field.id.0) && context.terms[term].shape.bits().is_some()
    }) else {
        return false;
    };
    let writers = context
        .program
        .field(&field.id)
        .writers
        .iter()
        .filter(|(_, origin)| *origin == Origin::Argument)
        .map(|(at, _)| &context.all[*at]);
    writers.filter(|writer| context.program.rank(writer, Term::TRUE) == Rank::Anyone).any(
        |writer| {
            let mut values = writer
                .written
                .iter()
                .flat_map(|account| writer.writes(account))
                .filter(|(_, name, _)| **name == field.id.1);
            let is_examined = |value: Term| {
                let is_limit = |test: Term| {
                    writer.terms[test].kind == Kind::Lt
                        && writer.terms[test].args.contains(&value)
                        && writer.terms[test]
                            .args
                            .iter()
                            .all(|side| writer.terms.int(*side) != Some(0))
                };
                writer.tests().any(|(_, test)| is_limit(test))
                    || writer
                        .payments()
                        .any(|(_, payment)| writer.terms.includes(payment.amount, value))
            };
            values.any(|(.., value)| writer.terms.is_argument(value) && !is_examined(value))
        },
    )
}

/// Whether it is a balance or a running total, which other callers change.
pub(super) fn is_balance(context: &Context, term: Term) -> bool {
    let is_running = |field: FieldRef| {
        matches!(field.id.1.as_str(), "amount" | "supply") && !context.program.is_own(&field.id.0)
            || context.program.field(&field.id).comes_from(Origin::Running)
    };
    matches!(context.terms[term].kind, Kind::Lamports(_))
        || context.terms.stored_field(term).is_some_and(is_running)
}
