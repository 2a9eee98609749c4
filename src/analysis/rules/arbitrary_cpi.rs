use super::{Claim, Context, Rule, Tampering};
use crate::analysis::obligations::{Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::ArbitraryCpi,
    summary: "The caller chooses which program is called",
    page: include_str!("../../../rules/arbitrary-cpi.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(word)
}

fn word(context: &Context, need: &Need) -> Option<Claim> {
    let Owed::Callee { program } = need.owed else { return None };
    let account = context.terms.key_owner(program);
    let name = account.map_or_else(|| context.text(program), |it| context.name(it).to_string());
    let title = format!("`{name}` can be any program");
    let claim = match account {
        Some(account) => {
            Claim::for_need(context, need, account, title).shown_by(Tampering::Program(account))
        }
        None => Claim::at(need.effect.event.span, &name, title).open(context, need),
    };
    let rights = match need.effect.call()?.signers.is_empty() {
        true => "the signatures of this transaction",
        false => "this program's own signature",
    };
    Some(claim.explain(
        format!(
            "`{name}` is called, and nothing that a stranger cannot choose says which program it \
             is. The caller's own can take its place: it gets {rights}, and can report success \
             without doing the work."
        ),
        format!("Compare `{name}` with the address of the program that is meant before the call."),
    ))
}
