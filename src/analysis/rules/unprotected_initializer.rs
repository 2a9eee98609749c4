use super::{Claim, Context, Rule};
use crate::analysis::obligations::{Lack, Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::UnprotectedInitializer,
    summary: "Whoever calls first takes control of state that exists only once",
    page: include_str!("../../../rules/unprotected-initializer.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let Owed::Address { account, is_single } = need.owed else { return None };
    // Setting it up again is the graver fault, and has a finding of its own.
    if context.needs().iter().any(|it| {
        it.outcome.is_finding()
            && it.owed == Owed::Consent { loser: account, lack: Some(Lack::Overwritten) }
    }) {
        return None;
    }
    let (name, instruction) = (context.name(account), &context.instruction.name);
    let (scope, fix) = match is_single {
        true => ("", "the program's upgrade authority, or of a key that the source fixes"),
        false => (" for its seeds", "whoever controls the accounts among its seeds"),
    };
    let claim = Claim::for_need(
        context,
        need,
        account,
        format!("Whoever calls `{instruction}` first controls `{name}`"),
    )
    .because(format!(
        "Only one `{name}` can exist{scope}, and any key may create it. Someone who watches the \
         chain can get there before its rightful owner"
    ));
    Some(claim.fix(format!("Require the signature of {fix}.")))
}
