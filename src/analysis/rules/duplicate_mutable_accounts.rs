use super::{Claim, Context, Rule, Tampering};
use crate::analysis::obligations::{Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::DuplicateMutableAccounts,
    summary: "One account can be passed in two places that are both changed",
    page: include_str!("../../../rules/duplicate-mutable-accounts.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let (account, other) = match need.owed {
        Owed::Apart { first, second } => (second, first),
        Owed::TwoSides { source, vault } => (source, vault),
        _ => return None,
    };
    let (name, other_name) = (context.name(account), context.name(other));
    let claim = Claim::for_need(
        context,
        need,
        account,
        format!("`{other_name}` and `{name}` can be one account"),
    )
    .field(other_name);
    let fix = match context.program.program.framework.is_like_anchor() {
        true => format!(
            "Add `constraint = {name}.key() != {other_name}.key()` to the constraints of `{name}`."
        ),
        false => {
            format!("Return an error if the addresses of `{other_name}` and `{name}` are equal.")
        }
    };
    Some(match need.owed {
        Owed::Apart { .. } => claim.shown_by(Tampering::Twice(other, account)).explain(
            format!(
                "Both are read before either is stored, and nothing says that they differ. Given \
                 one account twice, the change to one of `{other_name}` and `{name}` overwrites \
                 the change to the other."
            ),
            fix,
        ),
        _ => claim.explain(
            format!(
                "The program signs for the transfer from `{name}` into `{other_name}`. Given the \
                 vault twice, nothing moves, and the caller is still paid."
            ),
            fix,
        ),
    })
}
