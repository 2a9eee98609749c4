use super::{Claim, Context, Rule};
use crate::analysis::obligations::{Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::SysvarSpoofing,
    summary: "A sysvar is read from an account whose address is not checked",
    page: include_str!("../../../rules/sysvar-spoofing.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let Owed::Sysvar { account, name: sysvar } = &need.owed else { return None };
    let (name, (read, _)) = (context.name(*account), context.sysvar_reads(*account).next()?);
    let claim = Claim::for_need(
        context,
        need,
        *account,
        format!("`{name}` can be a forged `{sysvar}` sysvar"),
    )
    .because(format!(
        "The bytes of `{name}` are read as the `{sysvar}` sysvar, and its address is never \
         checked. A caller can pass an account that says anything"
    ))
    .fix(format!(
        "Compare the address of `{name}` with the sysvar's, or use a loader that does: \
         `Sysvar::get`, `from_account_info` or a `_checked` function."
    ));
    Some(claim.through(context, read, "the bytes are read here".to_owned()))
}
