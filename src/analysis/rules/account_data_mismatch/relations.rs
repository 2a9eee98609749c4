//! A type stores the address of some kind of account, the instruction takes one, and nothing equates them.

use crate::analysis::engine::derive::{Assumptions, FieldId, InstructionFacts, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind};
use crate::analysis::rules::{Claim, Context, Tampering};
use crate::base::finding::Level;

/// A comparison that this many instructions make is the program's habit.
const MIN_HABIT: usize = 3;

pub(super) fn check(context: &Context) -> Vec<Claim> {
    let used = context.read | context.written | context.moved;
    let is_existing = |account: &AccountId| !context.is_new(context.on_some_path(), *account);
    let mut claims = Vec::new();
    let mut reported = AccountSet::default();
    for holder in used.iter().filter(is_existing) {
        let own_types = context.types(holder).iter().filter(|ty| context.tables.is_own(ty));
        for (field, facts) in own_types
            .flat_map(|ty| context.tables.fields_of(ty))
            .filter(|(_, facts)| !facts.points_to.is_empty() && facts.signed_in.is_empty())
        {
            let is_kind = |other: &AccountId| {
                let is_peer = context.is_a(*other, &field.0)
                    || is_listed(context, holder) && is_listed(context, *other);
                !is_peer && !context.types(*other).is_disjoint(&facts.points_to)
            };
            // An entry of a list names one account among many.
            if !context.tables.is_single_key(field) {
                continue;
            }
            let candidates: Vec<_> = context.accounts().filter(is_kind).collect();
            if candidates.is_empty()
                || is_compared(context, context.on_every_path(), holder, field)
                || context.writes(holder).any(|(_, name, _)| *name == field.1)
            {
                continue;
            }
            for target in candidates
                .iter()
                .copied()
                .filter(|target| is_relied_on(context, *target) && is_existing(target))
            {
                if !reported.has(target)
                    && let Some(claim) = judge(context, holder, field, target, &candidates)
                {
                    reported |= if claim.is_lead() { AccountSet::default() } else { target.into() };
                    claims.push(claim);
                }
            }
        }
    }
    claims
}

fn is_listed(context: &Context, account: AccountId) -> bool {
    context.instruction.account(account).is_remaining
}

/// A token account is the program's only by its role, which `vaults` looks at.
fn is_relied_on(context: &Context, account: AccountId) -> bool {
    let reads = |name: &str| context.reads(account, name);
    // Fields that only derive the account's own address say nothing to anyone else.
    let own_seeds: Vec<_> = context
        .on_some_path()
        .key_equals(context.terms, account)
        .filter(|address| context.terms[*address].kind == Kind::Pda)
        .flat_map(|address| context.terms.fields_in(address))
        .map(|(_, field)| field)
        .collect();
    let is_consulted = || {
        context
            .fields_read
            .iter()
            .any(|field| field.account == account && !own_seeds.contains(field))
    };
    let vouches = || {
        context.on_some_path().signers.iter().any(|signer| {
            context
                .fields_naming(context.on_some_path(), signer)
                .iter()
                .any(|(holder, _)| *holder == account)
        })
    };
    match () {
        () if context.own_type(account).is_some() => {
            (context.written | context.moved).has(account)
                || is_consulted()
                || context.read.has(account)
                    && !context.fields_naming(context.on_some_path(), account).is_empty()
        }
        () if context.is_a(account, "TokenAccount") => {
            reads("amount") && !context.moved.has(account) && !vouches()
        }
        () if context.is_a(account, "Mint") => {
            reads("supply")
                || context
                    .payments()
                    .any(|(_, payment)| payment.is_by_program && payment.from.has(account))
        }
        () => context.read.has(account),
    }
}

pub(super) fn is_compared(
    context: &Context,
    world: &Assumptions,
    holder: AccountId,
    field: &FieldId,
) -> bool {
    let is_it = |term| {
        context
            .terms
            .stored_field(term)
            .is_some_and(|found| found.account == holder && found.id == *field)
    };
    world.classes.iter().flatten().any(|term| is_it(*term))
}

fn judge<'c>(
    context: &Context<'c, '_>,
    holder: AccountId,
    field: &FieldId,
    target: AccountId,
    candidates: &[AccountId],
) -> Option<Claim> {
    let is_tied = |world: &Assumptions| {
        let is_own_pair = context.own_type(target).is_some()
            && !context.tables.field(field).compared_in.is_empty();
        let from_holder = if is_own_pair {
            context.strict_trust(world, holder.into())
        } else {
            context.trust(world, holder.into())
        };
        let reaches = |other: &AccountId| {
            *other != target
                && from_holder.pinned.has(*other)
                && (context.own_type(*other).is_some() || context.is_a(target, "TokenAccount"))
        };
        // The address may be owed to another account of the holder's type.
        let is_claimed = context
            .fields_naming(world, target)
            .iter()
            .any(|(other, id)| *other != holder && id == field)
            && context.own_type(target).is_none();
        is_compared(context, world, holder, field)
            || from_holder.anchored.has(target)
                && (from_holder.pinned.has(target)
                    || !context.tables.is_open(&field.0)
                    || context.own_type(target).is_some())
            || candidates.iter().any(reaches)
            || is_claimed
            || context.trust(world, target.into()).pinned.has(holder)
    };
    let both = AccountSet::from(holder) | target;
    if is_tied(context.on_every_path()) || !is_customary(context, field) {
        return None;
    }
    // An account that is only looked at on one branch needs the tie on that branch only.
    let where_used = both
        .iter()
        .filter_map(|account| context.prove_where_decoded(account, is_tied))
        .min()
        .unwrap_or(Proof::Lacking);
    let mut effects =
        if where_used == Proof::Holds { Vec::new() } else { context.effects_after(target) };
    effects.extend(
        context
            .reading()
            .writes(target)
            .map(|(effect, ..)| effect)
            .take(usize::from(where_used != Proof::Holds)),
    );
    let (effect, proof) = context.weakest(effects, is_tied)?;
    // A tie that one branch happens to make is no stand-in for a comparison that others always make.
    let is_forgotten = context.tables.field(field).compared_in.len() >= MIN_HABIT
        && !is_compared(context, context.on_some_path(), holder, field)
        && !is_listed(context, holder)
        && !is_listed(context, target);
    let proof = if is_forgotten { Proof::Lacking } else { proof.min(where_used) };
    let (holder_name, name, stored) = (context.name(holder), context.name(target), &field.1);
    // The account that is loose is the one that fewer of the others hang on.
    let reach = |account: AccountId| {
        context.trust(context.on_some_path(), account.into()).anchored.iter().count()
    };
    let is_holder_loose = context.tables.is_open(&field.0)
        && !context.written.has(holder)
        && context.moved.has(target)
        || context.own_type(target).is_some()
            && (reach(holder) < reach(target) || is_listed(context, holder));
    let is_only_scanned = context.instruction.account(holder).is_repeated
        && !(context.written | context.moved).has(holder)
        && context.effects.iter().all(|effect| !context.terms[effect.value()].accounts.has(holder));
    let is_checked_in_list = context.may_be_checked_in_list(holder, |other| {
        is_compared(context, context.on_some_path(), other, field)
            || context.is_pinned(context.on_some_path(), other)
    }) || context
        .may_be_checked_in_list(target, |other| context.is_pinned(context.on_some_path(), other));
    let claim = Claim::on(context, if is_holder_loose { holder } else { target }, format!("`{name}` is never compared with `{holder_name}.{stored}`"))
        .field(stored).named_for(context, if is_holder_loose { holder } else { target })
        .shown_by(Tampering::untie(if is_holder_loose { holder } else { target }, holder, stored, target))
        .unless_checked_in_gaps(context, both)
        .explain(
            format!(
                "`{holder_name}.{stored}` holds the address of such an account, but this instruction accepts any `{name}`. A caller can pair two accounts that do not belong together, and then {}.",
                context.effect_text(effect)
            ),
            context.advice(format!("Add `address = {holder_name}.{stored}` to the constraints of `{name}`."), format!("Return an error unless `{holder_name}.{stored}` equals the address of `{name}`.")),
        )
        .graded(Level::High, Level::Medium)
        .exposing(context, effect)
        .doubt_if(context.is_introspective(), "it relies on another instruction of the transaction, which may compare them")
    .doubt_if(context.recorded.has(target), "it is being appointed, so it need not be the stored one")
    .doubt_if(is_only_scanned, "a loop looks through the accounts, and takes nothing from this one")
    .doubt_if(is_checked_in_list, "a loop checks accounts of the same list, and may cover this one")
        .doubt_if(is_forwarded(context, both), "both are passed to another program, which may compare them");
    Some(claim.proof(proof))
}

fn is_forwarded(context: &Context, accounts: AccountSet) -> bool {
    let mut calls = context.effects.iter().filter_map(|effect| effect.call());
    calls.any(|call| {
        call.operation.is_empty() && (accounts - context.terms[call.inputs].accounts).is_empty()
    })
}

/// A pointer that most instructions with both kinds of account leave alone has a special purpose.
fn is_customary(context: &Context, field: &FieldId) -> bool {
    let facts = context.tables.field(field);
    let takes_both = |reading: &InstructionFacts<'_>| {
        let is_existing = |account: &AccountId| {
            (reading.read | reading.written).has(*account)
                && !reading.on_some_path().fresh.has(*account)
        };
        let mut accounts = reading.instruction.account_ids().filter(is_existing);
        accounts.clone().any(|account| reading.is_a(account, &field.0))
            && accounts.any(|account| !reading.types(account).is_disjoint(&facts.points_to))
    };
    let others = context
        .all
        .iter()
        .enumerate()
        .filter(|(at, reading)| *at != context.position && takes_both(reading));
    facts.compared_in.is_empty() || 4 * facts.compared_in.len() >= others.count()
}
