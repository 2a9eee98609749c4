use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::{AccountId, Action, Event, Kind, Node, Operator, Term};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::StaleAfterCpi,
    summary: "A copy of an account is used after a call has changed the account",
    page: include_str!("../../../rules/stale-after-cpi.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let by_framework = context.events(|action| {
        if let Action::StaleRead { account, value } = action {
            Some((*account, *value))
        } else {
            None
        }
    });
    let reads = by_framework.chain(tests_of_old_copies(context));
    reads.filter_map(|(event, (account, value))| judge(context, event, account, value)).collect()
}

/// A balance that was unpacked before a payment, and is first looked at after it.
fn tests_of_old_copies<'f>(context: &Context<'_, 'f>) -> Vec<(&'f Event, (AccountId, Term))> {
    let terms = context.terms;
    let limits = context.tests().filter(|(_, test)| {
        terms[*test].kind == Kind::Lt
            && terms[*test].args.iter().any(|side| terms.is_constant(*side))
    });
    let balances = limits.flat_map(|(event, test)| {
        terms[test]
            .args
            .iter()
            .filter_map(move |side| Some((event, (terms.stored_field(*side)?.account, *side))))
    });
    let is_outdated = |(event, (account, value)): &(&Event, (AccountId, Term))| {
        let is_first_copy = match terms.parts(*value) {
            (Kind::Field(_), [base]) => matches!(terms[*base].kind, Kind::Stored(_, _, 0)),
            _ => false,
        };
        let is_paid_before = context.payments().any(|(effect, payment)| {
            payment.is("token")
                && (payment.from | payment.to).has(*account)
                && std::ptr::from_ref(effect.event) < std::ptr::from_ref(*event)
        });
        is_first_copy && is_paid_before && context.instruction.account(*account).wrapper.is_none()
    };
    balances.filter(is_outdated).collect()
}

fn judge(context: &Context, event: &Event, account: AccountId, value: Term) -> Option<Claim> {
    let terms = context.terms;
    let field = terms
        .stored_field(value)
        .filter(|field| !context.program.is_own(&field.id.0) && context.matters(value))?;
    if context.instruction.account(account).wrapper.as_deref() == Some("Sysvar") {
        return None;
    }
    let is_token_state = matches!(field.id.0.as_str(), "TokenAccount" | "Mint");
    let is_changed = context.payments().any(|(_, payment)| {
        let is_handover = payment.is("token.approve") || payment.is("token.set_authority");
        (payment.from | payment.to).has(account) && payment.is("token") && !is_handover
    });
    if is_token_state && !matches!(field.id.1.as_str(), "amount" | "supply")
        || field.id.1 == "supply" && !is_changed
    {
        return None;
    }
    context.prover.at(event.path)?;
    // Code that corrects the old balance by the amount moved, or takes a difference, knows its age.
    let is_newer =
        |other: Term| other != value && terms.stored_field(other).as_ref() == Some(&field);
    let is_moved_amount = |other: Term| {
        context
            .payments()
            .any(|(_, payment)| payment.amount == other && (payment.from | payment.to).has(account))
    };
    let is_deliberate = terms.0.iter().any(|node| {
        matches!(node.kind, Kind::Op(Operator::Add | Operator::Sub) | Kind::Eq)
            && node.args.contains(&value)
            && node.args.iter().any(|other| {
                *other != value
                    && (is_newer(*other)
                        || is_moved_amount(*other)
                        || context.is_forwarded(account) && terms.is_argument(*other))
            })
    });
    // A share of what was burnt is rightly worked out from the supply before the burn.
    let is_divisor =
        |node: &Node| node.kind == Kind::Op(Operator::Div) && terms.bare(node.args[1]) == value;
    let is_share = field.id.1 == "supply"
        && context
            .payments()
            .any(|(_, payment)| payment.is("token.burn") && payment.to.has(account))
        && terms.0.iter().any(is_divisor);
    let was_sent = is_moved_amount(value);
    let (name, text) = (context.name(account), context.text(value));
    let effect = context.fed_by(value).or(context.effects.last())?;
    let claim =
        Claim::in_code(context, event, format!("`{text}` is from before a call that changed it"))
            .field(&text)
            .explain(
                format!(
                    "`{name}` was copied before another program changed the account, so this \
                     reads the old value. It then decides whether, or how, {}.",
                    context.effect_text(effect)
                ),
                format!("Call `{name}.reload()?`, or unpack it again, after the call."),
            );
    let claim = claim
        .gaining(Gain::Setting)
        .exposing(context, effect)
        .doubt_if(!is_changed, "the call that got the account may leave this field alone");
    (!is_deliberate && !was_sent && !is_share).then_some(claim)
}
