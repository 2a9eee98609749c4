//! Token accounts that are believed or taken over while something about them is left open.

use crate::analysis::engine::derive::{Change, FieldFacts};
use crate::analysis::engine::facts::{AccountId, Kind, Term};
use crate::analysis::rules::{Claim, Context, Tampering};
use crate::base::finding::Level;

pub(super) fn check(context: &Context) -> Vec<Claim> {
    let tokens = context.accounts().filter(|account| {
        context.is_a(*account, "TokenAccount") && !context.on_some_path().fresh.has(*account)
    });
    tokens
        .filter_map(|account| {
            any_mint(context, account)
                .or_else(|| any_holder(context, account))
                .or_else(|| idle_mint(context, account))
                .or_else(|| adopted(context, account))
                .or_else(|| kept_by_creator(context, account))
        })
        .chain(context.read.iter().filter_map(|account| any_metadata(context, account)))
        .collect()
}

/// Its balance counts for something, whichever token it holds.
fn any_mint(context: &Context, account: AccountId) -> Option<Claim> {
    let is_identified = context.reads(account, "mint")
        || context.on_some_path().key_equals(context.terms, account).next().is_some()
        || context.seeds(context.on_some_path()).has(account)
        || (context.moved | context.passed_on | context.recorded | context.written).has(account);
    let effect = *context
        .effects_after(account)
        .first()
        .filter(|_| context.reads(account, "amount") && !is_identified)?;
    let name = context.name(account);
    let claim = Claim::on(context, account, format!("A balance of any token passes as `{name}`")).field("mint").shown_by(Tampering::Reissued(account, "mint")).named_for(context, account).explain(
        format!("The amount in `{name}` is believed, and its mint is never compared. Anyone can mint a token of their own, and then {}.", context.effect_text(effect)),
        format!("Require that the mint of `{name}` is the one that the program expects."),
    );
    Some(claim.graded(Level::High, Level::Medium).exposing(context, effect))
}

/// Its balance admits the signer, whoever holds it.
fn any_holder(context: &Context, account: AccountId) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let is_threshold = |(_, test): (_, Term)| {
        let sides = &terms[test].args;
        sides.iter().any(|side| terms.is_field(*side, account, "amount"))
            && sides.iter().any(|side| terms.is_constant(*side))
    };
    let is_identified = context.reads(account, "owner")
        || context.reads(account, "delegate")
        || world.key_equals(terms, account).next().is_some()
        || (context.seeds(world) | context.moved | context.passed_on | context.recorded)
            .has(account);
    let signer = world
        .signers
        .iter()
        .next()
        .filter(|_| !is_identified && context.tests().any(is_threshold))?;
    let effect = context.effects_after(account).first().copied()?;
    let (name, signer) = (context.name(account), context.name(signer));
    let title = format!("Anyone's tokens pass as `{name}`");
    let description = format!(
        "The balance of `{name}` admits the call, and its owner is never compared. A caller can show another holder's account, and then {}.",
        context.effect_text(effect)
    );
    let fix = format!("Require that the owner of `{name}` is `{signer}`.");
    let claim = Claim::on(context, account, title)
        .field("owner")
        .shown_by(Tampering::Reissued(account, "owner"))
        .named_for(context, account)
        .explain(description, fix);
    Some(claim.graded(Level::High, Level::Medium).exposing(context, effect))
}

/// A mint is vouched for by the program's state, and the tokens that move need not be of it.
fn idle_mint(context: &Context, account: AccountId) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let (effect, payment) = context
        .payments()
        .find(|(_, payment)| payment.is("token.transfer") && payment.from.has(account))?;
    let is_idle = |mint: &AccountId| {
        context.is_a(*mint, "Mint")
            && !(context.read | context.moved | context.passed_on | context.recorded).has(*mint)
            && world.key_equals(terms, *mint).all(|other| {
                terms.stored_field(other).is_none_or(|field| field.id.0 != "TokenAccount")
            })
    };
    let is_vouched =
        |mint: &AccountId| context.seeds(world).has(*mint) || context.is_pinned(world, *mint);
    let mint = context.accounts().filter(is_idle).find(is_vouched)?;
    let is_tied = |side: AccountId| {
        let is_fixed =
            |mint: Term| terms.stored_field(mint).is_none_or(|field| field.id.0 != "TokenAccount");
        let fixes_mint =
            |address| terms.associated_parts(address).is_none_or(|(_, mint)| is_fixed(mint));
        world.key_equals(terms, side).any(fixes_mint)
            || world.equals(|term| terms.is_field(term, side, "mint")).any(is_fixed)
    };
    let (name, mint_name) = (context.name(account), context.name(mint));
    let claim = Claim::on(context, account, format!("`{name}` need not hold `{mint_name}`")).field("mint").shown_by(Tampering::Reissued(account, "mint")).explain(
        format!("`{mint_name}` is checked against the program's state, but neither side of the transfer is compared with it. A caller can show the right mint and move another token."),
        format!("Require that the mint of `{name}` is `{mint_name}`."),
    );
    (!(payment.from | payment.to).iter().any(is_tied))
        .then(|| claim.graded(Level::High, Level::Medium).exposing(context, effect))
}

/// The caller's own account becomes the program's vault, with a power of the caller's left on it.
fn adopted(context: &Context, account: AccountId) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let owners = world.equals(|term| terms.is_field(term, account, "owner"));
    let is_opened = context.effects.iter().filter_map(|effect| effect.call()).any(|call| {
        call.operation.starts_with("token.open")
            && call.role("account").is_some_and(|key| terms.key_owner(key) == Some(account))
    });
    let is_vault = context.recorded.has(account)
        && owners.into_iter().any(|owner| terms[owner].kind == Kind::Pda)
        && !context.has_derived_address(world, account)
        && !is_opened;
    let (effect, ..) = context
        .written
        .iter()
        .flat_map(|state| context.writes(state))
        .find(|(.., value)| terms.key_owner(*value) == Some(account))?;
    let name = context.name(account);
    let claim = Claim::on(context, account, format!("`{name}` becomes a vault with its close authority unchecked")).field("close_authority").explain(
        format!("A token account keeps its close authority when its owner changes. Whoever prepared `{name}` can close it once it is empty, and open another at the same address."),
        format!("Require that `{name}` has no close authority and no delegate, or create it in this instruction."),
    );
    (is_vault && !context.reads(account, "close_authority")).then(|| {
        claim.graded(Level::Medium, Level::Low).exposing(context, effect).doubt_if(
            !context.reads(account, "delegate"),
            "whoever sets the vault up may be trusted",
        )
    })
}

/// An account is stored as a vault, with no look at who can spend from it.
fn kept_by_creator(context: &Context, account: AccountId) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let is_handed_over = context.effects.iter().filter_map(|effect| effect.call()).any(|call| {
        !call.operation.starts_with("token.transfer") && terms[call.inputs].accounts.has(account)
    });
    if context.reads(account, "owner") || context.is_pinned(world, account) || is_handed_over {
        return None;
    }
    let is_vault = |facts: &FieldFacts| facts.takes_deposits && !facts.spent_under.is_empty();
    let effect = context.effects.iter().find(|effect| {
        matches!(effect.change, Change::Write { ty, field, value, .. }
            if terms.key_owner(value) == Some(account)
                && is_vault(context.tables.field(&(ty.clone(), field.clone()))))
    })?;
    let name = context.name(account);
    let title = format!("`{name}` becomes a vault, whoever owns it");
    let description = format!(
        "Other instructions pay into and out of `{name}` as the program's own, but its owner is never compared. Whoever sets it up can keep it, and take what is paid in."
    );
    let fix =
        format!("Require that the owner of `{name}` is the address that the program signs with.");
    let claim = Claim::on(context, account, title)
        .field("owner")
        .shown_by(Tampering::Reissued(account, "owner"))
        .explain(description, fix);
    Some(claim.graded(Level::High, Level::Medium).exposing(context, effect))
}

/// An NFT is judged by metadata that may be any other's.
fn any_metadata(context: &Context, account: AccountId) -> Option<Claim> {
    let is_metadata = context.is_a(account, "Metadata") && context.own_type(account).is_none();
    let is_tied = context.reads(account, "mint")
        || context.is_named(context.on_some_path(), account)
        || context.seeds(context.on_some_path()).has(account)
        || context.recorded.has(account);
    let is_token =
        |other: &AccountId| context.is_a(*other, "Mint") || context.is_a(*other, "TokenAccount");
    let token = context.accounts().filter(|_| is_metadata && !is_tied).find(is_token)?;
    let effect = context.effects_after(account).first().copied()?;
    let (name, token) = (context.name(account), context.name(token));
    let title = format!("`{name}` need not be the metadata of `{token}`");
    let description = format!(
        "Neither the address of `{name}` nor its `mint` is compared. A caller can show the metadata of a real item beside a token of their own, and then {}.",
        context.effect_text(effect)
    );
    let fix = format!(
        "Require that `{name}.mint` is the mint of the token, or derive the address of `{name}` from it."
    );
    let claim = Claim::on(context, account, title).field("mint").explain(description, fix);
    let claim = claim.graded(Level::High, Level::Medium).exposing(context, effect);
    Some(claim.doubt_if(
        context.is_forwarded(account),
        "it is passed to another program, which may check it",
    ))
}
