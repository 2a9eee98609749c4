//! How much of an effect is the caller's choice, and whether they pay for it.

use crate::analysis::engine::derive::{Assumptions, Change, Effect, Payment};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Term, Traits};
use crate::analysis::rules::Context;

/// How much of an effect the caller decides.
#[derive(PartialEq, PartialOrd, Clone, Copy)]
pub(super) enum Stakes {
    /// The program computes it, or the caller pays for it.
    None,
    /// It may be a crank's reward, or state that is public by design.
    Unclear,
    Chosen,
}

pub(super) fn stakes(
    context: &Context,
    effect: &Effect,
    world: &Assumptions,
    anchored: AccountSet,
) -> Stakes {
    let terms = context.terms;
    let is_bound =
        |input: Term| world.equals(|term| term == input).any(|other| !terms.is_argument(other));
    let is_free = |input: &Term| {
        terms.key_owner(*input).map_or_else(|| !is_bound(*input), |account| !anchored.has(account))
    };
    let inputs: Vec<_> = terms.plain_inputs(effect.value()).into_iter().filter(is_free).collect();
    let is_paid_for = caller_pays(context, world, !inputs.is_empty());
    match &effect.change {
        Change::Write { account, ty, field, value } => {
            let id = ((*ty).clone(), (*field).clone());
            let is_signers_key =
                |input: &Term| terms.key_owner(*input).is_some_and(|key| world.signers.has(key));
            let names_authority = context.tables.field(&id).is_authority()
                && (context.tables.is_key(&id) || inputs.iter().any(is_signers_key));
            let has_holder = ty.is_empty()
                || context
                    .tables
                    .program
                    .layouts
                    .get(*ty)
                    .is_none_or(|layout| layout.keys().next().is_some())
                || context.tables.is_singleton(ty);
            let is_switch =
                || terms.is_constant(*value) && is_plain_setter(context, world, *account);
            match () {
                () if is_paid_for
                    && !(names_authority
                        && !inputs.is_empty()
                        && !inputs.iter().all(is_signers_key)) =>
                {
                    Stakes::None
                }
                () if inputs.iter().all(is_signers_key)
                    && (inputs.is_empty() || !names_authority)
                    && !is_switch() =>
                {
                    Stakes::None
                }
                () if inputs.is_empty() && is_transition(context, world, *account) => {
                    Stakes::Unclear
                }
                () if has_holder && !context.instruction.account(*account).is_repeated => {
                    Stakes::Chosen
                }
                () => Stakes::Unclear,
            }
        }
        Change::Pay(payment) => {
            let is_to_anchored = !payment.to.is_empty()
                && (payment.to - anchored).is_empty()
                && !payment.is("token.burn");
            let is_refund = payment.to.meets(context.noted("payer"))
                && terms[payment.amount].traits.has(Traits::SYSVAR);
            let is_fee = terms.is_constant(payment.amount) && payment.amount != Term::OPAQUE
                || terms[payment.amount].traits.has(Traits::SYSVAR) && inputs.is_empty();
            match () {
                () if is_to_anchored
                    && payment.is("token.mint")
                    && !inputs.is_empty()
                    && !is_paid_for =>
                {
                    Stakes::Unclear
                }
                () if is_to_anchored || is_refund || is_paid_for => Stakes::None,
                () if payment.to.is_empty() && inputs.is_empty()
                    || payment.is("token.burn") && inputs.is_empty() =>
                {
                    Stakes::None
                }
                () if is_fee
                    || inputs.is_empty()
                        && context
                            .payments()
                            .any(|(_, main)| main.is_by_program && main.to.meets(anchored)) =>
                {
                    Stakes::Unclear
                }
                () => Stakes::Chosen,
            }
        }
        // What a call with no model does is unknown, but an argument in it is the caller's word.
        Change::Call(_) if inputs.iter().any(|input| terms.is_argument(*input)) && !is_paid_for => {
            if world.signers.is_empty() {
                Stakes::Chosen
            } else {
                Stakes::Unclear
            }
        }
        Change::Call(_) => Stakes::None,
    }
}

/// Whether the caller pays: by their own signature, or by having made the program their delegate.
pub(in crate::analysis::rules) fn is_inbound(
    context: &Context,
    world: &Assumptions,
    payment: &Payment,
) -> bool {
    !payment.is_by_program
        || payment.from.iter().all(|from| !context.is_named(world, from))
            && payment.to.iter().any(|to| context.is_named(world, to))
}

/// A flat fee does not pay for an amount that the caller chooses.
pub(in crate::analysis::rules) fn caller_pays(
    context: &Context,
    world: &Assumptions,
    is_chosen: bool,
) -> bool {
    let is_price = |payment: &Payment| {
        let traits = context.terms[payment.amount].traits;
        let is_rent = payment.is("system")
            && traits.has(Traits::SYSVAR)
            && context.terms.plain_inputs(payment.amount).is_empty();
        let is_priced = payment.amount != Term::OPAQUE
            && !is_rent
            && !(is_chosen && context.terms.is_constant(payment.amount));
        payment.call.is_some()
            && is_priced
            && !payment.is("token.mint")
            && is_inbound(context, world, payment)
    };
    let is_unknown_transfer = |effect: &Effect| matches!(effect.change, Change::Call(call) if call.operation.is_empty() && call.signers.is_empty());
    context.payments().any(|(_, payment)| is_price(payment))
        || context.effects.iter().any(is_unknown_transfer)
}

/// Whether the instruction only sets fields, whatever the time and the balances are.
fn is_plain_setter(context: &Context, world: &Assumptions, account: AccountId) -> bool {
    let terms = context.terms;
    let sets_only = context.effects.iter().all(|effect| matches!(effect.change, Change::Write { account: same, value, .. } if same == account && terms[value].accounts.is_empty() && !terms[value].traits.has(Traits::SYSVAR)));
    let is_about_state = |term: Term| {
        terms[term].traits.has(Traits::SYSVAR)
            || terms[term].kind == Kind::Lt
                && !terms
                    .fields_in(term)
                    .iter()
                    .all(|(field, _)| matches!(terms[*field].kind, Kind::Data(_)))
    };
    sets_only && !world.literals.iter().any(|(term, _)| is_about_state(*term))
}

/// Whether the account must be in a certain state first, as when a crank moves it on to the next.
fn is_transition(context: &Context, world: &Assumptions, account: AccountId) -> bool {
    let terms = context.terms;
    world.literals.iter().any(|(test, holds)| {
        let is_state = match terms.parts(*test) {
            (Kind::Is(variant), [_]) => !matches!(variant.as_str(), "Some" | "Decoded" | "InRange"),
            (Kind::Eq, [_, constant]) => terms.int(*constant).is_some(),
            _ => false,
        };
        let field = terms[*test].args.first().and_then(|value| terms.stored_field(*value));
        let is_changed =
            |name: &str| context.writes(account).any(|(_, written, _)| written == name);
        *holds
            && is_state
            && field.is_some_and(|field| field.account == account && is_changed(&field.id.1))
    })
}
