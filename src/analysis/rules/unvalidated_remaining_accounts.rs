use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::{AccountId, Kind, Operator};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::UnvalidatedRemainingAccounts,
    summary: "An account from a trailing list is used with nothing to say that it is the right one",
    page: include_str!("../../../rules/unvalidated-remaining-accounts.md"),
    check,
};

/// Faults of owner, type and relation in such accounts are found by those rules, and filed here.
fn check(context: &Context) -> Vec<Claim> {
    context
        .accounts()
        .filter(|account| {
            context.instruction.account(*account).is_repeated
                && context.on_some_path().signers.has(*account)
        })
        .filter_map(|account| counted_twice(context, account))
        .collect()
}

/// Signers are counted by position in the caller's list, where one can stand many times.
fn counted_twice(context: &Context, account: AccountId) -> Option<Claim> {
    let terms = context.terms;
    let is_counter = |term| {
        terms.operands(term, Operator::Add).is_some_and(|(old, one)| {
            matches!(terms[old].kind, Kind::Unknown(_)) && terms.int(one) == Some(1)
        })
    };
    let (event, test) = context.tests().find(|(_, test)| {
        terms[*test].kind == Kind::Lt
            && terms.contains(*test, is_counter)
            && !terms.fields_in(*test).is_empty()
    })?;
    let mut counts = terms[test]
        .args
        .iter()
        .flat_map(|side| terms.alternatives(*side))
        .filter(|(_, value)| is_counter(*value));
    // Counting each member once takes a second condition: a mark, or a loop over the members.
    let (counted_if, _) =
        counts.next().filter(|(condition, _)| terms[*condition].accounts.has(account))?;
    let is_marked = terms.contains(counted_if, |part| terms[part].kind == Kind::Not)
        || terms[counted_if].args.iter().any(|part| matches!(terms[*part].kind, Kind::Unknown(_)));
    let (name, effect) = (context.name(account), context.effects.first()?);
    let claim = Claim::on(context, account, format!("One `{name}` can be counted many times"))
        .explain(
            format!(
                "Each entry of the list that signs and is a member adds to the count, and nothing \
                 says that they differ. One member meets any threshold alone, and then {}.",
                context.effect_text(effect)
            ),
            "Mark each member when it is counted, or loop over the members instead of the list."
                .to_owned(),
        );
    let claim = claim
        .gaining(Gain::Funds)
        .through(context, event, "the count is tested here".to_owned())
        .exposing(context, effect);
    (!is_marked).then_some(claim)
}
