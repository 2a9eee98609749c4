use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::Proof;
use crate::analysis::engine::facts::{AccountId, Action, Event};
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::SysvarSpoofing,
    summary: "A sysvar is read from an account whose address is not checked",
    page: include_str!("../../../rules/sysvar-spoofing.md"),
    check,
};

const SYSVARS: [&str; 8] = [
    "Clock",
    "Rent",
    "EpochSchedule",
    "EpochRewards",
    "Fees",
    "SlotHashes",
    "StakeHistory",
    "RecentBlockhashes",
];

fn check(context: &Context) -> Vec<Claim> {
    context.accounts().filter_map(|account| judge(context, account)).collect()
}

pub(super) fn is_read_as_sysvar(context: &Context, account: AccountId) -> bool {
    reads(context, account).next().is_some()
}

fn reads<'f>(
    context: &Context<'_, 'f>,
    account: AccountId,
) -> impl Iterator<Item = (&'f Event, &'f str)> {
    context.events(move |action| match action {
        Action::Decode { account: read, ty }
            if *read == account && SYSVARS.contains(&ty.as_str()) && !context.tables.is_own(ty) =>
        {
            Some(ty.as_str())
        }
        Action::Note { name, inputs }
            if name == "sysvar bytes" && context.terms[inputs[0]].accounts.has(account) =>
        {
            Some("Instructions")
        }
        _ => None,
    })
}

fn judge(context: &Context, account: AccountId) -> Option<Claim> {
    let proofs = reads(context, account).map(|(read, sysvar)| {
        (read, sysvar, context.prover.prove(read.path, |world| context.is_pinned(world, account)))
    });
    let (read, sysvar, proof) = proofs
        .filter(|(.., proof)| *proof != Proof::Holds)
        .min_by_key(|(.., proof)| *proof != Proof::Lacking)?;
    let effect = context.effects_after(account).first().copied().or(context.effects.last())?;
    let name = context.name(account);
    let claim = Claim::on(context, account, format!("`{name}` can be a forged `{sysvar}` sysvar")).explain(
        format!("The bytes of `{name}` are read as the `{sysvar}` sysvar, and its address is never checked. A caller can pass an account that says anything, and then {}.", context.effect_text(effect)),
        format!("Compare the address of `{name}` with the sysvar's, or use a loader that does: `Sysvar::get`, `from_account_info` or a `_checked` function."),
    );
    Some(
        claim
            .through(context, read, "the bytes are read here".to_owned())
            .exposing(context, effect)
            .proof(proof),
    )
}
