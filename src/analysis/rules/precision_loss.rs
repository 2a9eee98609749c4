use super::arithmetic::computations;
use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::{Event, Kind, Operator, Term, Terms};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::PrecisionLoss,
    summary: "A remainder is dropped before the value is scaled up",
    page: include_str!("../../../rules/precision-loss.md"),
    check,
};

/// A dividend that was multiplied by this much first keeps enough digits.
const AMPLE_SCALE: i128 = 1_000;

fn check(context: &Context) -> Vec<Claim> {
    let results = computations(context).filter(|(_, (result, ..))| context.matters(*result));
    results
        .filter_map(|(event, (result, ..))| {
            divided_first(context, event, result).or_else(|| through_float(context, event, result))
        })
        .collect()
}

fn divided_first(context: &Context, event: &Event, product: Term) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Op(Operator::Mul), &[left, right]) = terms.parts(product) else { return None };
    let (quotient, factor) = [(left, right), (right, left)]
        .into_iter()
        .find(|(quotient, _)| terms[terms.bare(*quotient)].kind == Kind::Op(Operator::Div))?;
    let quotient = terms.bare(quotient);
    let (dividend, divisor) =
        (terms.bare(terms[quotient].args[0]), terms.bare(terms[quotient].args[1]));
    terms[quotient].shape.bits()?;
    // Multiplying by the divisor rounds to a step on purpose, and whole periods are counted so too.
    let is_intended = divisor == terms.bare(factor)
        || terms[dividend].traits.has(crate::analysis::engine::facts::Traits::SYSVAR)
            && terms.is_constant(divisor);
    if is_intended
        || is_scaled(terms, dividend)
        || terms.is_constant(quotient)
        || terms.int(factor).is_some_and(|factor| factor < 10)
    {
        return None;
    }
    let effect = context
        .fed_by(product)
        .or(context.effects.iter().find(|effect| effect.payment().is_some()))?;
    context.prover.at(event.path)?;
    let text = context.text(quotient);
    let claim =
        Claim::in_code(context, event, format!("`{text}` is truncated before it is multiplied"))
            .field(&text)
            .explain(
                format!(
                    "The division drops its remainder, and the multiplication by `{}` magnifies \
                     the loss. Small amounts come to nothing when {}.",
                    context.text(factor),
                    context.effect_text(effect)
                ),
                "Multiply first, in a wider type, and divide last.".to_owned(),
            );
    let is_plain = |term: Term| {
        !terms.contains(term, |part| {
            matches!(terms[part].kind, Kind::Op(Operator::Mul) | Kind::Call(_))
        })
    };
    let is_clear = (!terms.is_constant(divisor)
        || terms[dividend].traits.has(crate::analysis::engine::facts::Traits::ARG))
        && is_plain(divisor)
        && (is_plain(dividend) || terms[dividend].kind == Kind::Op(Operator::Div));
    Some(
        claim
            .gaining(Gain::Slight)
            .exposing(context, effect)
            .doubt_if(!is_clear, "the dividend may be in fine enough units"),
    )
}

fn is_scaled(terms: &Terms, dividend: Term) -> bool {
    match terms.parts(dividend) {
        (Kind::Op(Operator::Mul), factors) => factors
            .iter()
            .any(|factor| terms.int(*factor).is_none_or(|factor| factor >= AMPLE_SCALE)),
        (Kind::Op(Operator::Shl), _) => true,
        (Kind::Op(Operator::Div | Operator::Add | Operator::Sub), [inner, _]) => {
            terms[dividend].kind != Kind::Op(Operator::Sub) && is_scaled(terms, terms.bare(*inner))
        }
        _ => false,
    }
}

fn through_float(context: &Context, event: &Event, result: Term) -> Option<Claim> {
    let (Kind::Cast(target), &[value]) = context.terms.parts(result) else { return None };
    let effect = context.fed_by(result).filter(|effect| {
        effect.payment().is_some()
            && context.terms[value].shape.bits() > Some(53)
            && target.starts_with('f')
    })?;
    let text = context.text(value);
    let claim = Claim::in_code(context, event, format!("`{text}` passes through `{target}`"))
        .field(&text)
        .explain(
            format!(
                "`{target}` cannot hold every 64-bit amount, so large ones are rounded before {}.",
                context.effect_text(effect)
            ),
            "Compute with integers, in `u128` where a product needs it.".to_owned(),
        );
    Some(
        claim
            .gaining(Gain::Slight)
            .exposing(context, effect)
            .doubt_if(target != "f32", "amounts below 2^53 are exact"),
    )
}
