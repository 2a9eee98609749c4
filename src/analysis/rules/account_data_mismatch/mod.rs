mod loose;
mod namesakes;
mod relations;
mod siblings;
mod tokens;
mod vaults;

use super::exposure::Cause;
use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::facts::{AccountId, AccountSet, Name};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::AccountDataMismatch,
    summary: "A signer or account is never tied to the state that should name it",
    page: include_str!("../../../../rules/account-data-mismatch.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let mut claims = untied_signers(context);
    claims.extend(vaults::check(context));
    // These see one missing tie from different sides, so the first to be sure speaks for all.
    for check in [relations::check, loose::check, namesakes::check] {
        if claims.iter().all(Claim::is_lead) {
            claims.extend(check(context));
        }
    }
    claims.extend(tokens::check(context));
    claims.extend(siblings::check(context));
    claims
}

fn untied_signers(context: &Context) -> Vec<Claim> {
    let claims = context.exposures().iter().filter_map(|exposure| {
        let (subject, effect) = (context.name(exposure.subject), context.effect_text(exposure.effect));
        let claim = match exposure.cause {
            Cause::Untied(signer) => {
                let name = context.name(signer);
                Claim::on(context, exposure.subject, format!("Any signer can call `{}` on `{subject}`", context.instruction.name))
                    .shown_by(match authority_field(context, exposure.subject) {
                        Some(field) => Tampering::untie(signer, exposure.subject, field, signer),
                        None => Tampering::swap(signer),
                    })
                    .unless_checked_in_gaps(context, context.on_some_path().signers)
                    .doubt_if(context.is_introspective(), "another instruction of the transaction is inspected, and may carry the consent")
                    .explain(
                        format!("`{name}` signs, but nothing ties it to `{subject}`. Anyone can sign with a key of their own, and then {effect}."),
                        tie(context, exposure.subject, name),
                    )
            }
            Cause::Unrelated(signer, holder) => {
                let brought = Tampering::Swapped(AccountSet::from(signer) | holder, None);
                let (signer, holder_name) = (context.name(signer), context.name(holder));
                // The fix belongs to the account that should point at the other.
                let place = if context.own_type(exposure.subject).is_some() { exposure.subject } else { holder };
                Claim::on(context, place, format!("`{holder_name}` vouches for the signer, but is not tied to `{subject}`"))
                    .shown_by(brought)
                    .unless_checked_in_gaps(context, holder.into())
                    .explain(
                        format!("`{signer}` is checked against `{holder_name}`, and nothing ties that to `{subject}`. A caller can bring a `{holder_name}` of their own, and then {effect}."),
                        format!("Require that `{subject}` stores the address of `{holder_name}`, or pin `{holder_name}` to its one address."),
                    )
            }
            Cause::FreeRecipient(recipient) => {
                let name = context.name(recipient);
                Claim::on(context, recipient, format!("The caller chooses `{name}`, which is paid")).named_for(context, recipient).shown_by(Tampering::swap(recipient)).explain(
                    format!("Nobody has to sign, and `{name}` is never compared with a key that `{subject}` stores. Whoever calls first names the recipient, and then {effect}."),
                    format!("Require that `{name}` is the payee that `{subject}` stores."),
                )
            }
            _ => return None,
        };
        Some(claim.exposing(context, exposure.effect).proof(exposure.proof).doubt_if(exposure.doubt.is_some(), exposure.doubt.unwrap_or_default()))
    });
    claims.collect()
}

fn authority_field<'c>(context: &'c Context, subject: AccountId) -> Option<&'c Name> {
    let mut fields = context.types(subject).iter().flat_map(|ty| context.tables.fields_of(ty));
    fields.find(|(_, facts)| facts.is_authority()).map(|((_, field), _)| field)
}

/// The fix for a signer that is tied to nothing, by the field that names the holder if there is one.
fn tie(context: &Context, subject: AccountId, signer: &str) -> String {
    let name = context.name(subject);
    match authority_field(context, subject) {
        Some(field) if field == signer => context.advice(
            format!("Add `has_one = {field}` to the constraints of `{name}`."),
            format!("Return an error unless `{name}.{field}` is the address of `{signer}`."),
        ),
        Some(field) => format!("Require that `{name}.{field}` is the address of `{signer}`."),
        None => format!(
            "Store who controls `{name}` and compare `{signer}` with it, or make `{signer}` a seed of its address."
        ),
    }
}
