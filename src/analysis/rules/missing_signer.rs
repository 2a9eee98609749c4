use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::facts::{AccountId, Framework, Kind, Term};
use crate::analysis::obligations::{Lack, Need, Owed};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::MissingSigner,
    summary: "An effect needs someone's consent, and no signature is required",
    page: include_str!("../../../rules/missing-signer.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    context.word_needs(|context, need| match need.owed {
        Owed::Consent { lack: Some(Lack::Unsigned(account)), .. } => {
            Some(unsigned(context, need, account))
        }
        Owed::Consent { lack: Some(Lack::NoSigner), loser } => {
            Some(open_to_all(context, need, loser))
        }
        // With no signer, even the first set-up is anyone's to make.
        Owed::Consent { lack: Some(Lack::Overwritten), loser }
            if context.on_some_path().signers.is_empty() && !context.created.has(loser) =>
        {
            Some(open_to_all(context, need, loser))
        }
        _ => None,
    })
}

fn unsigned(context: &Context, need: &Need, account: AccountId) -> Claim {
    let (terms, name) = (context.terms, context.name(account));
    let title = format!("`{name}` can call `{}` without signing", context.instruction.name);
    let is_comparison = |test: Term| {
        terms[test].kind == Kind::Eq
            && terms[test].args.iter().any(|side| terms.key_owner(*side) == Some(account))
    };
    let claim = Claim::for_need(context, need, account, title)
        .shown_by(Tampering::Unsigned(account.into()))
        .because(format!(
            "`{name}` is matched by its address, but never has to sign. Addresses are public, so \
             anyone can pass it"
        ))
        .fix(match context.instruction.account(account).is_optional {
            true => format!("Return an error unless `{name}` is passed, and signs."),
            false => require_signature(context, name),
        });
    match context.tests().find(|(_, test)| is_comparison(*test)) {
        Some((event, _)) => {
            claim.through(context, event, "only the address is compared".to_owned())
        }
        None => claim,
    }
}

fn open_to_all(context: &Context, need: &Need, loser: AccountId) -> Claim {
    let (name, instruction) = (context.name(loser), &context.instruction.name);
    Claim::for_need(context, need, loser, format!("Anyone can call `{instruction}` on `{name}`"))
        .shown_by(Tampering::Unsigned(context.accounts().collect()))
        .because(format!("`{instruction}` requires no signature at all. Anyone can call it"))
        .fix(format!(
            "Take the account that controls `{name}`, and compare it with the stored key. {}",
            require_signature(context, "authority")
        ))
}

fn require_signature(context: &Context, name: &str) -> String {
    match context.program.program.framework {
        Framework::Anchor => format!("Declare `{name}` as `Signer<'info>`."),
        Framework::Quasar => format!("Declare `{name}` as `Signer`."),
        Framework::Solitaire => format!("Wrap the type of `{name}` in `Signer<..>`."),
        Framework::Steel => format!("Add `{name}.is_signer()?`."),
        Framework::Pinocchio => format!("Return an error unless `{name}.is_signer()`."),
        Framework::Native => format!("Return an error unless `{name}.is_signer`."),
    }
}
