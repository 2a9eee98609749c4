use super::exposure::Cause;
use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::derive::{Assumptions, Change, Effect, Origin, Proof};
use crate::analysis::engine::facts::{AccountId, Kind, Term};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::Reinitialization,
    summary: "An initialiser can run again on an account that is in use",
    page: include_str!("../../../rules/reinitialization.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let taken_over =
        context.exposures().iter().filter(|exposure| exposure.cause == Cause::Overwritten);
    let taken_over = taken_over.map(|exposure| {
        claim(context, exposure.subject, exposure.effect)
            .shown_by(Tampering::TakenOver(exposure.subject))
            .proof(exposure.proof)
    });
    let may_exist = context.noted("created if needed")
        | (context.on_some_path().fresh - context.on_every_path().fresh);
    let resets = may_exist.iter().filter_map(|account| {
        Some(
            claim(context, account, reset(context, account)?)
                .shown_by(Tampering::Reset(account))
                .graded(Level::Medium, Level::High),
        )
    });
    taken_over.chain(resets).collect()
}

/// A write that wipes a running total, whether or not the account was just created.
fn reset<'c, 'f>(context: &'c Context<'_, 'f>, account: AccountId) -> Option<&'c Effect<'f>> {
    let writes = context
        .writes(account)
        .filter(|(_, _, value)| !context.terms[*value].accounts.has(account));
    writes.map(|(effect, ..)| effect).find(|effect| {
        let Change::Write { ty, field, .. } = effect.change else { return false };
        let is_total =
            context.tables.field(&(ty.clone(), field.clone())).comes_from(Origin::Running);
        let looks_first = |world: &Assumptions| {
            world.fresh.has(account)
                || world.literals.iter().any(|(term, _)| {
                    context.terms.fields_in(*term).iter().any(|(_, read)| {
                        read.account == account && !is_address_part(context, *term)
                    })
                })
        };
        // A write that waits on other state may be meant for the first call alone.
        is_total
            && context.prover.implies(Term::TRUE, effect.event.path) != Proof::Partly
            && context.prover.prove(effect.event.path, looks_first) == Proof::Lacking
    })
}

fn is_address_part(context: &Context, test: Term) -> bool {
    context.terms[test]
        .args
        .iter()
        .any(|side| matches!(context.terms[*side].kind, Kind::Pda | Kind::Stored(..)))
}

fn claim(context: &Context, account: AccountId, effect: &Effect) -> Claim {
    let (name, instruction) = (context.name(account), &context.instruction.name);
    Claim::on(context, account, format!("`{instruction}` can set up `{name}` a second time"))
        .explain(
            format!("`{instruction}` fills `{name}` with no test that it is new. Called on an account that is in use, {} as if it were.", context.effect_text(effect)),
            format!("Create `{name}` in this instruction (in Anchor, with `init`), or return an error if it is already initialised."),
        )
        .exposing(context, effect)
}
