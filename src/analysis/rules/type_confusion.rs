use super::{Claim, Context, Rule, Tampering};
use crate::analysis::obligations::{Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::TypeConfusion,
    summary: "One of the program's account types can be passed for another",
    page: include_str!("../../../rules/type-confusion.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let Owed::Type { account, ty, other } = &need.owed else { return None };
    let name = context.name(*account);
    let ty = ty.as_ref().map_or("one layout".to_owned(), |ty| format!("`{ty}`"));
    let other = other.as_ref().map_or("differently tagged".to_owned(), |ty| format!("`{ty}`"));
    let claim =
        Claim::for_need(context, need, *account, format!("A {other} account passes for `{name}`"))
            .because(format!(
                "`{name}` is decoded as {ty} with no test of a type tag, and the bytes of a \
                 {other} account fit. They are believed all the same"
            ))
            .fix(format!(
                "Start each account type with a tag of its own, and compare the tag of `{name}` \
                 before its data is used."
            ));
    Some(claim.shown_by(Tampering::Retyped(*account)).decoded(context, *account))
}
