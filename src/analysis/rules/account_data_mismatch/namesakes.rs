//! State stores an address, an account of the same name is relied on, and nothing equates them.
//!
//! Types cannot pair an unchecked account or a signer with its field. The shared name proposes the
//! pair, and the verdict comes from what the program does with both.

use rustc_hash::FxHashSet;

use crate::analysis::engine::derive::{Assumptions, Change, Effect, FieldId, FieldRef, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind};
use crate::analysis::rules::authority::caller_pays;
use crate::analysis::rules::missing_owner_check::unauthenticated;
use crate::analysis::rules::{Claim, Context, Tampering};
use crate::base::finding::Level;

/// What native code adds to a name to tell an account from its data.
const SUFFIXES: [&str; 6] = ["_info", "_ai", "_account", "_acc", "_key", "_pubkey"];

struct Pair<'p> {
    holder: AccountId,
    field: &'p FieldId,
    account: AccountId,
}

pub(super) fn check(context: &Context) -> Vec<Claim> {
    let (consulted, mut claims) = (consulted(context), Vec::new());
    for holder in
        context.accounts().filter(|holder| !context.is_new(context.on_some_path(), *holder))
    {
        let fields = context
            .types(holder)
            .iter()
            .filter(|ty| !matches!(ty.as_str(), "TokenAccount" | "Mint"));
        let fields = fields.flat_map(|ty| context.tables.fields_of(ty)).map(|(id, _)| id);
        for field in fields.filter(|field| {
            !consulted.contains(&FieldRef { account: holder, id: (*field).clone() })
        }) {
            let namesakes = context.accounts().filter(|other| is_namesake(context, *other, field));
            let pairs = namesakes.map(|account| Pair { holder, field, account });
            claims.extend(pairs.filter_map(|pair| judge(context, &pair)));
        }
    }
    claims
}

fn stem(name: &str) -> &str {
    SUFFIXES.iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}

/// It has the name of the field, or of an account that another instruction compares the field with.
fn is_namesake(context: &Context, account: AccountId, field: &FieldId) -> bool {
    let (name, stored) = (context.name(account), field.1.rsplit('.').next().unwrap_or_default());
    let facts = context.tables.field(field);
    // Native code also puts the holder's name in front.
    let is_qualified =
        stem(stored).contains('_') && stem(name).ends_with(&format!("_{}", stem(stored)));
    stem(name) == stem(stored)
        || is_qualified
        || facts.signed_in.is_empty()
            && facts.compared_with.contains(name)
            && !context.reads(account, "owner")
}

/// The stored fields that are compared with something, derived from, or called.
fn consulted(context: &Context) -> FxHashSet<FieldRef> {
    let terms = context.terms;
    let operands = terms.0.iter().filter(|node| match node.kind {
        Kind::Eq => node.args.iter().all(|side| !terms.is_blank(*side)),
        _ => matches!(node.kind, Kind::List | Kind::Call(_)),
    });
    let programs = context.effects.iter().filter_map(Effect::call).map(|call| call.program);
    let used = operands.flat_map(|node| node.args.iter().copied()).chain(programs);
    used.filter_map(|term| terms.stored_field(term)).collect()
}

fn judge(context: &Context, pair: &Pair) -> Option<Claim> {
    let Pair { holder, field, account } = *pair;
    let (world, facts) = (context.on_some_path(), context.tables.field(field));
    let declared = |account| context.instruction.account(account);
    let is_its_kind = facts.points_to.is_empty()
        || context.types(account).is_empty()
        || !facts.points_to.is_disjoint(context.types(account));
    let is_open_to_question = account != holder
        && is_its_kind
        && context.tables.is_key(field)
        && context.tables.is_single_key(field)
        && context.writes(holder).all(|(_, name, _)| *name != field.1)
        && !context.is_new(world, account)
        && !declared(account).is_remaining
        && !declared(holder).is_remaining;

    if !is_open_to_question || are_tied(context, world, holder, account) {
        return None;
    }
    // One comparison mends a forged account too, and that has a finding of its own.
    if unauthenticated(context, account).is_some_and(|(_, proof)| proof == Proof::Lacking)
        && !context.moved.has(account)
    {
        return None;
    }
    let effect = match context.on_every_path().signers.has(account) {
        true => usurped(context, pair)?,
        false => misdirected(context, pair)?,
    };
    let (holder_name, name, stored) = (context.name(holder), context.name(account), &field.1);
    let description = format!(
        "`{holder_name}.{stored}` says which account this must be, but any `{name}` is accepted, and then {}.",
        context.effect_text(effect)
    );
    let fix = context.advice(
        format!("Add `address = {holder_name}.{stored}` to the constraints of `{name}`."),
        format!("Return an error unless `{holder_name}.{stored}` equals the address of `{name}`."),
    );
    let title = format!("`{name}` is never compared with `{holder_name}.{stored}`");
    let is_only_forwarded = context.is_forwarded(account)
        && !(context.read | context.moved | context.written | world.signers).has(account);
    let is_own_signature = effect
        .call()
        .into_iter()
        .flat_map(|call| &call.signers)
        .any(|address| context.terms[*address].accounts.has(holder));
    let is_callees_affair = context.is_forwarded(holder)
        && (context.own_type(holder).is_none()
            || facts.compared_in.is_empty() && !is_own_signature);
    let is_directed = effect.payment().is_some_and(|payment| payment.to.has(account))
        && world.signers.iter().any(|signer| {
            context.fields_naming(world, signer).iter().any(|(other, _)| *other == holder)
        });
    let claim = Claim::on(context, account, title)
        .field(stored)
        .shown_by(Tampering::untie(account, holder, stored, account))
        .named_for(context, account)
        .unless_checked_in_gaps(context, holder.into())
        .explain(description, fix)
        .graded(Level::High, Level::Medium)
        .exposing(context, effect)
        .doubt_if(context.recorded.has(account), "it is being appointed")
        .doubt_if(is_directed, "the state's own authority signs, and may be meant to choose")
        .doubt_if(context.is_introspective(), "another instruction may compare them")
        .doubt_if(
            is_only_forwarded && (is_callees_affair || !is_signed_for(effect)),
            "it is only passed to another program, which may check it",
        );
    Some(claim)
}

fn is_signed_for(effect: &Effect) -> bool {
    effect.call().is_some_and(|call| !call.signers.is_empty())
}

/// Whether the address of either follows from the other's, or the account is the state's own.
fn are_tied(context: &Context, world: &Assumptions, holder: AccountId, account: AccountId) -> bool {
    let from_holder = context.trust(world, holder.into());
    let is_seed = |address| {
        matches!(context.terms.parts(address), (Kind::Pda, [seeds, ..])
            if context.terms[*seeds].values().any(|seed| context.terms.key_owner(seed) == Some(account)))
    };
    from_holder.pinned.has(account)
        || world.key_equals(context.terms, holder).any(is_seed)
        || context.own_type(account).is_some() && from_holder.anchored.has(account)
}

/// The effect that a signer gets in place of the stored authority.
fn usurped<'c>(context: &'c Context, pair: &Pair) -> Option<&'c Effect<'c>> {
    let Pair { holder, field, account } = *pair;
    let (world, facts) = (context.on_some_path(), context.tables.field(field));
    let peers: AccountSet =
        context.accounts().filter(|other| context.is_a(*other, &field.0)).collect();
    let has_other_authority = context
        .strict_trust(context.on_every_path(), peers)
        .anchored
        .meets(context.on_every_path().signers)
        || context.fields_naming(world, account).iter().any(|(other, _)| peers.has(*other));

    if has_other_authority || facts.signed_in.is_empty() && !facts.compared_in.is_empty() {
        return None;
    }
    let is_paid_in = caller_pays(context, world, true);
    // Its own record shows that the signer is here as the holder of accounts like this one.
    let is_holder_elsewhere = context
        .fields_naming(world, account)
        .iter()
        .any(|(other, id)| id.1 == field.1 && context.written.has(*other));
    let is_new_holder = context.recorded.has(account) && !world.fresh.is_empty();
    let is_for_holder = |effect: &&Effect| match &effect.change {
        Change::Write { account: written, .. } if world.fresh.has(*written) => {
            !is_new_holder
                && !context.is_named(world, account)
                && !context.seeds(world).has(account)
        }
        Change::Write { account: written, value, .. } => {
            *written == holder
                && !is_paid_in
                && (is_holder_elsewhere || !context.terms.plain_inputs(*value).is_empty())
        }
        Change::Pay(payment) => {
            payment.call.is_none() && payment.from.has(holder) && payment.to.has(account)
        }
        Change::Call(_) => false,
    };
    context.effects.iter().find(is_for_holder)
}

/// The effect that goes to, or rests on, an account of the caller's choice.
fn misdirected<'c>(context: &'c Context, pair: &Pair) -> Option<&'c Effect<'c>> {
    let Pair { holder, field, account } = *pair;
    let (world, facts) = (context.on_some_path(), context.tables.field(field));
    let is_holder_used = (context.read | context.written | context.moved).has(holder);
    let is_called = context
        .effects
        .iter()
        .filter_map(Effect::call)
        .any(|call| context.terms.key_owner(call.program) == Some(account));
    // Any token account names some mint and some owner.
    let is_named = world.key_equals(context.terms, account).any(|other| {
        let field = context.terms.stored_field(other);
        field.map_or(context.terms.key_owner(other).is_none(), |field| field.id.0 != "TokenAccount")
    });
    if !is_holder_used || is_called || is_named || facts.is_authority() {
        return None;
    }
    let involves = |effect: &&Effect| match &effect.change {
        Change::Pay(payment) => {
            let mint = payment.call.and_then(|call| call.role("mint"));
            (payment.from | payment.to).has(account)
                || mint.is_some_and(|mint| context.terms.key_owner(mint) == Some(account))
        }
        Change::Write { account: written, .. } => *written == account,
        Change::Call(call) => context.terms[call.inputs].accounts.has(account),
    };
    let informs = || {
        let mut effects = context.effects_after(account).into_iter();
        effects.next().filter(|_| context.read.has(account))
    };
    context.effects.iter().find(involves).or_else(informs)
}
