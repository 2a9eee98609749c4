use super::arithmetic::{bits, computations, is_balance, is_paid_in, unbounded_arguments};
use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::FieldRef;
use crate::analysis::engine::facts::{Event, Kind, Operator, Overflow, Shape, Term, Traits};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::IntegerOverflow,
    summary: "Arithmetic on a number that the caller chooses can wrap, or outgrows its type",
    page: include_str!("../../../rules/integer-overflow.md"),
    check,
};

/// Each is compared with every test of the instruction. No real one has nearly as many.
const MAX_CANDIDATES: usize = 400;

fn check(context: &Context) -> Vec<Claim> {
    let wraps = |overflow| {
        overflow == Overflow::Wraps
            || overflow == Overflow::ByProfile && !context.package.overflow_checks
    };
    let wrapping = computations(context).filter(|(_, (result, ty, overflow))| {
        let operator = &context.terms[*result].kind;
        // A shift drops bits in every build. A length or an offset is too small for a sum to wrap.
        (if *operator == Kind::Op(Operator::Shl) {
            !is_mixed(context, *result)
        } else {
            wraps(*overflow)
        }) && (*ty != "usize"
            || *operator != Kind::Op(Operator::Add) && *operator != Kind::Op(Operator::Sub))
            // Wide integers of libraries panic in every build.
&& !ty.starts_with('U') && context.matters(*result)
            && (context.terms[*result].traits.has(Traits::ARG)
                || context.fed_by(*result).is_some_and(|effect| effect.payment().is_some()))
    });
    let wrapped = wrapping
        .take(MAX_CANDIDATES)
        .filter_map(|(event, (result, ty, _))| judge(context, event, result, ty));
    let narrow =
        computations(context).filter_map(|(_, (result, ..))| narrow_share(context, result));
    wrapped.chain(narrow).collect()
}

/// `amount * total / other_total` in 64 bits, which a few thousand tokens of nine decimals exceed.
fn narrow_share(context: &Context, quotient: Term) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Op(Operator::Div), &[product, divisor]) = terms.parts(quotient) else { return None };
    let (Kind::Op(Operator::Mul), &[left, right]) = terms.parts(product) else { return None };
    let is_amount = |factor: Term| {
        bits(terms, factor) == 64 && (is_balance(context, factor) || is_paid_in(context, factor))
    };
    let is_share = terms[product].shape == Shape::Unsigned(64)
        && is_amount(left)
        && is_amount(right)
        && is_balance(context, divisor);
    let effect = context.fed_by(quotient).filter(|_| is_share)?;
    let (event, _) = computations(context).find(|(_, (result, ..))| *result == product)?;
    let text = context.text(product);
    let title = format!("`{text}` overflows 64 bits for ordinary balances");
    let description = format!(
        "Two token amounts are multiplied in `u64` before the division. With nine decimals, five \
         tokens on each side exceed it, so the call fails or wraps before {}.",
        context.effect_text(effect)
    );
    let fix = "Widen both factors to `u128`, and convert the quotient back with `try_from`.";
    let claim =
        Claim::in_code(context, event, title).field(&text).explain(description, fix.to_owned());
    Some(claim.gaining(Gain::Setting).exposing(context, effect))
}

fn judge(context: &Context, event: &Event, result: Term, ty: &str) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Op(operator), &[left, right]) = terms.parts(result) else { return None };
    let width = terms[result].shape.bits()?;
    let is_lamports = matches!(terms[left].kind, Kind::Lamports(_));
    let (can_wrap, chosen) = match operator {
        Operator::Add => {
            (!is_lamports && bits(terms, left).max(bits(terms, right)) >= width, result)
        }
        Operator::Mul => (bits(terms, left) + bits(terms, right) > width, result),
        Operator::Shl => (
            terms.int(right).is_some_and(|by| i128::from(bits(terms, left)) + by > width.into()),
            left,
        ),
        Operator::Sub => (matches!(terms[result].shape, Shape::Unsigned(_)), right),
        _ => return None,
    };
    // A narrow number wraps a sum, or an index, only if the rest is at the edge already.
    let is_wide_enough = |operand: Term| {
        let is_index = matches!(terms[result].shape, Shape::Signed(..=32));
        bits(terms, operand) >= width || *operator != Operator::Add && !is_index
    };
    let mut arguments = if can_wrap {
        [left, right]
            .into_iter()
            .filter(|operand| chosen == result || *operand == chosen)
            .filter(|operand| is_wide_enough(*operand))
            .flat_map(|operand| unbounded_arguments(context, operand))
            .collect()
    } else {
        Vec::new()
    };
    // What the vault holds is no limit on what one holder's record can give.
    if can_wrap && *operator == Operator::Sub && is_limited_only_by_funds(context, left, right) {
        arguments.push(right);
    }
    // Nobody holds enough of a token for deposits of it to wrap a total.
    arguments.retain(|argument| {
        *operator != Operator::Add
            || !is_paid_in(context, *argument) && !is_taken_elsewhere(context, *argument)
    });
    let (argument, effect) =
        (context.text(*arguments.first()?), context.fed_by(result).or(context.effects.first())?);
    context
        .prover
        .at(event.path)
        .filter(|_| *operator != Operator::Sub || !are_compared(context, left, right))?;
    let text = context.text(result);
    let claim = Claim::in_code(context, event, format!("`{text}` can wrap")).field(&text).explain(
        format!(
            "The caller chooses `{argument}`, nothing limits it, and this `{ty}` arithmetic wraps \
             in a release build. With the wrapped value, {}.",
            context.effect_text(effect)
        ),
        "Use the `checked_` form and return an error, and set `overflow-checks = true` under \
         `[profile.release]` in the workspace's root manifest."
            .to_owned(),
    );
    // A stored number is a setting of whoever made its account, and a signed one may shrink a sum.
    let is_direct = arguments.iter().any(|it| terms.is_argument(*it))
        && matches!(terms[result].shape, Shape::Unsigned(_));
    let claim = claim
        .gaining(if is_direct { Gain::FundsLater } else { Gain::Setting })
        .exposing(context, effect);
    Some(
        claim
            .doubt_if(context.is_privileged(), "only a privileged key can choose the number")
            .doubt_if(is_lamports, "the runtime refuses most lamport sums that do not balance"),
    )
}

/// Whether some test has the one operand on one side, and the other on the other.
fn are_compared(context: &Context, left: Term, right: Term) -> bool {
    let terms = context.terms;
    let holds = |side: Term, operand: Term| terms.includes(side, terms.bare(operand));
    let is_part_of_left = terms.includes(right, terms.bare(left))
        && !matches!(terms[terms.bare(right)].kind, Kind::Op(Operator::Add));
    // Two values that a branch has put in order.
    let arms = |side: Term| terms.alternatives(terms.bare(side)).into_iter().map(|it| it.1);
    let are_ordered =
        arms(left).count() > 1 && arms(left).all(|arm| arms(right).any(|it| it == arm));
    is_part_of_left
        || are_ordered
        || context.tests().filter(|(_, test)| terms[*test].kind == Kind::Lt).any(|(_, test)| {
            let (first, second) = (terms[test].args[0], terms[test].args[1]);
            holds(first, left) && holds(second, right) || holds(second, left) && holds(first, right)
        })
}

/// Whether the amount also changes another total, by arithmetic that fails if it is too large.
fn is_taken_elsewhere(context: &Context, amount: Term) -> bool {
    computations(context).any(|(_, (result, _, overflow))| match context.terms.parts(result) {
        (Kind::Op(Operator::Sub | Operator::Add), [_, taken]) => {
            overflow == Overflow::Fails && *taken == amount
        }
        _ => false,
    })
}

/// Whether an argument is taken from a holder's own figure, and compared with real balances only.
fn is_limited_only_by_funds(context: &Context, figure: Term, taken: Term) -> bool {
    let terms = context.terms;
    let is_own = |field: &FieldRef| context.program.is_own(&field.id.0);
    let is_holders =
        terms.stored_field(figure).is_some_and(|field| context.program.is_open(&field.id.0));
    let mut limits = context.tests().filter(|(_, test)| terms[*test].args.contains(&taken));
    is_holders
        && terms.is_argument(taken)
        && context.payments().any(|(_, payment)| payment.is_by_program && payment.amount == taken)
        && limits.all(|(_, test)| terms.fields_in(test).iter().all(|(_, field)| !is_own(field)))
}

/// Whether a shifted number is mixed into itself, where losing bits is the point.
fn is_mixed(context: &Context, value: Term) -> bool {
    context.terms.0.iter().any(|node| {
        node.kind == Kind::Op(Operator::Bits)
            && node.args.iter().all(|side| {
                !context.terms.is_constant(*side)
                    && context.terms.includes(*side, context.terms[value].args[0])
            })
    })
}
