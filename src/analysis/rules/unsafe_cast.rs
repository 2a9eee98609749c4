use super::arithmetic::{bits, computations, has_upper_bound, is_balance, unbounded_arguments};
use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::Change;
use crate::analysis::engine::facts::{Event, Kind, Operator, Shape, Term, Traits};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::UnsafeCast,
    summary: "`as` cuts a number that the caller chooses, or flips its sign",
    page: include_str!("../../../rules/unsafe-cast.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    computations(context)
        .filter_map(|(event, (result, ..))| judge(context, event, result))
        .collect()
}

fn judge(context: &Context, event: &Event, result: Term) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Cast(target), &[value]) = terms.parts(result) else { return None };
    let effect = context
        .fed_by(result)
        .filter(|_| terms[value].traits.has(Traits::ARG) && target != "usize")?;
    terms[value].shape.bits()?;
    let loses_sign =
        matches!((terms[value].shape, terms[result].shape), (Shape::Signed(_), Shape::Unsigned(_)));
    let is_sign_tested = || {
        context
            .tests()
            .any(|(_, test)| terms[test].kind == Kind::Lt && terms[test].args.contains(&value))
    };
    let is_lossy = bits(terms, value) > terms[result].shape.bits()?
        || loses_sign && terms.is_argument(value) && !is_sign_tested();
    // A quotient is usually scaled back into range, which its factors' types cannot show.
    let (dividend, is_scaled) = match terms.parts(terms.bare(value)) {
        (Kind::Op(Operator::Div), [dividend, _]) => (*dividend, true),
        _ => (value, false),
    };
    if !is_lossy || has_upper_bound(context, value) {
        return None;
    }
    // A price in a ratio of balances can be of any size, and what is cut from a charge is not paid.
    let is_charge = context.payments().any(|(_, payment)| {
        !payment.is_by_program
            && terms.alternatives(payment.amount).iter().any(|(_, arm)| *arm == result)
    });
    let (mut scaled_argument, mut is_by_balance) = (None, false);
    terms.contains(value, |part| {
        scaled_argument = scaled_argument.or(terms.is_argument(part).then_some(part));
        is_by_balance |= matches!(terms.parts(part), (Kind::Op(Operator::Div), [_, divisor])
            if is_balance(context, terms.bare(*divisor)));
        false
    });
    let priced = scaled_argument.filter(|_| is_charge && is_by_balance);
    let argument = priced.or_else(|| unbounded_arguments(context, dividend).first().copied())?;
    context.prover.at(event.path)?;
    let text = context.text(value);
    let claim = Claim::in_code(context, event, format!("`{text}` may not fit in `{target}`"))
        .field(&text)
        .explain(
            format!(
                "The caller chooses `{}`, and `as {target}` drops whatever does not fit. With the \
                 changed value, {}.",
                context.text(argument),
                context.effect_text(effect)
            ),
            format!("Use `{target}::try_from`, and return an error if it fails."),
        );
    let claim = claim.gaining(Gain::Setting).exposing(context, effect);
    Some(
        claim
            .doubt_if(
                matches!(effect.change, Change::Call(_)),
                "it is only passed to another instruction, which may refuse it",
            )
            .doubt_if(is_scaled && priced.is_none(), "the division may bring it back into range")
            .doubt_if(context.is_privileged(), "only a privileged key can choose the number"),
    )
}
