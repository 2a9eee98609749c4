use super::exposure::{Cause, Exposure};
use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::facts::{AccountId, Framework, Kind};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::MissingSigner,
    summary: "An effect needs someone's consent, and no signature is required",
    page: include_str!("../../../rules/missing-signer.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let claims = context.exposures().iter().filter_map(|exposure| {
        let claim = match exposure.cause {
            Cause::Unsigned(authority) => unsigned(context, exposure, authority),
            Cause::NoSigner => open_to_all(context, exposure),
            Cause::Overwritten if is_anonymous(context) => open_to_all(context, exposure),
            _ => return None,
        };
        let claim = claim
            .exposing(context, exposure.effect)
            .proof(exposure.proof)
            .graded(Level::High, Level::High);
        Some(claim.doubt_if(exposure.doubt.is_some(), exposure.doubt.unwrap_or_default()))
    });
    claims.collect()
}

/// Nobody signs, so even the first set-up of an account is anyone's to make.
fn is_anonymous(context: &Context) -> bool {
    context.on_some_path().signers.is_empty() && context.noted("created if needed").is_empty()
}

fn unsigned(context: &Context, exposure: &Exposure, authority: AccountId) -> Claim {
    let (name, instruction) = (context.name(authority), &context.instruction.name);
    let description = format!(
        "`{name}` is matched by its address, but never has to sign. Addresses are public, so anyone can pass it, and then {}.",
        context.effect_text(exposure.effect)
    );
    let claim =
        Claim::on(context, authority, format!("`{name}` can call `{instruction}` without signing"))
            .explain(description, require_signature(context, name))
            .shown_by(Tampering::Unsigned(authority.into()));
    let is_comparison = |test| {
        context.terms[test].kind == Kind::Eq
            && context.terms[test]
                .args
                .iter()
                .any(|side| context.terms.key_owner(*side) == Some(authority))
    };
    let claim = match context.tests().find(|(_, test)| is_comparison(*test)) {
        Some((event, _)) => {
            claim.through(context, event, "only the address is compared".to_owned())
        }
        None => claim,
    };
    let is_forwarded = context.effects.iter().filter_map(|effect| effect.call()).any(|call| {
        call.operation.is_empty() && context.terms[call.inputs].accounts.has(authority)
    });
    claim.doubt_if(is_forwarded, "it is passed to another program, which may demand its signature")
}

fn open_to_all(context: &Context, exposure: &Exposure) -> Claim {
    let (name, instruction) = (context.name(exposure.subject), &context.instruction.name);
    let description = format!(
        "`{instruction}` requires no signature at all, yet {} on the caller's word.",
        context.effect_text(exposure.effect)
    );
    let fix = format!(
        "Take the account that controls `{name}`, and compare it with the stored key. {}",
        require_signature(context, "authority")
    );
    Claim::on(context, exposure.subject, format!("Anyone can call `{instruction}` on `{name}`"))
        .unless_checked_in_gaps(context, context.accounts().collect())
        .doubt_if(
            context.is_introspective(),
            "another instruction of the transaction is inspected, and may carry the consent",
        )
        .explain(description, fix)
        .shown_by(Tampering::Unsigned(context.accounts().collect()))
}

fn require_signature(context: &Context, name: &str) -> String {
    match context.tables.program.framework {
        Framework::Anchor => format!("Declare `{name}` as `Signer<'info>`."),
        Framework::Quasar => format!("Declare `{name}` as `Signer`."),
        Framework::Solitaire => format!("Wrap the type of `{name}` in `Signer<..>`."),
        Framework::Steel => format!("Add `{name}.is_signer()?`."),
        Framework::Pinocchio => format!("Return an error unless `{name}.is_signer()`."),
        Framework::Native => format!("Return an error unless `{name}.is_signer`."),
    }
}
