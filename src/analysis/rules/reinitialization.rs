use super::{Claim, Context, Rule, Tampering};
use crate::analysis::obligations::{Lack, Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::Reinitialization,
    summary: "An initialiser can run again on an account that is in use",
    page: include_str!("../../../rules/reinitialization.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let (account, tampering) = match need.owed {
        Owed::Consent { loser, lack: Some(Lack::Overwritten) } => {
            (loser, Tampering::TakenOver(loser))
        }
        Owed::SetUp { account } => (account, Tampering::Reset(account)),
        _ => return None,
    };
    let (name, instruction) = (context.name(account), &context.instruction.name);
    let claim = Claim::for_need(
        context,
        need,
        account,
        format!("`{instruction}` can set up `{name}` a second time"),
    )
    .because(format!(
        "`{instruction}` fills `{name}` with no test that it is new. A caller can pass one that \
         is in use"
    ))
    .fix(format!(
        "Create `{name}` in this instruction (in Anchor, with `init`), or return an error if it \
         is already initialised."
    ));
    Some(claim.shown_by(tampering))
}
