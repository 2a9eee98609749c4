use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::facts::Framework;
use crate::analysis::obligations::{Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::MissingOwnerCheck,
    summary: "Data is trusted from an account that anyone could have written",
    page: include_str!("../../../rules/missing-owner-check.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let Owed::Owner { account } = need.owed else { return None };
    let name = context.name(account);
    let fix = match context.program.program.framework {
        Framework::Anchor => {
            format!("Declare `{name}` as `Account<'info, T>`, or add `#[account(owner = ..)]`.")
        }
        Framework::Quasar => format!("Declare `{name}` as `Account<T>`."),
        Framework::Steel => {
            format!("Read it with `{name}.as_account::<T>(&ID)?`, or add `{name}.has_owner(..)?`.")
        }
        _ => format!(
            "Return an error unless the owner of `{name}` is the program that writes such \
             accounts."
        ),
    };
    let claim = Claim::for_need(
        context,
        need,
        account,
        format!("`{name}` is read without a check of its owner"),
    )
    .because(format!(
        "The data of `{name}` is believed, but neither its owner nor its address is fixed. A \
         caller can fill an account of their own program with any bytes"
    ));
    Some(claim.fix(fix).shown_by(Tampering::Forged(account)).decoded(context, account))
}
