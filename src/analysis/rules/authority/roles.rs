//! What an account is there for, judged by how this instruction and the others use it.

use super::stakes::{Stakes, caller_pays};
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldId, InstructionFacts, Origin,
};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Name, Term, Traits};
use crate::analysis::rules::Context;

/// Why a missing signature may be intended. `None` if nothing suggests that it is.
pub(super) type Doubt = Option<&'static str>;

/// Whether an account that need not sign is here to say who the caller is.
pub(super) fn claim_to_authority(
    context: &Context,
    world: &Assumptions,
    account: AccountId,
    stakes: Stakes,
) -> Option<Doubt> {
    let (terms, declared) = (context.terms, context.instruction.account(account));
    let is_bare =
        context.types(account).is_empty() && !(context.read | context.written).has(account);
    if !is_bare
        || declared.is_repeated
        || belongs_to_a_program(context, account)
        || declared.wrapper.as_deref() == Some("Program")
    {
        return None;
    }
    let is_used = (context.moved | context.passed_on | context.recorded).has(account);
    if let Some(address) =
        world.key_equals(terms, account).find(|other| terms[*other].kind == Kind::Pda)
    {
        // An address of a program that the caller or the state names stands for that program.
        let is_foreign = !terms.is_constant(terms[address].args[2]);
        return (is_foreign && !is_used && world.signers.is_empty()).then_some(None);
    }
    let mut fields: Vec<FieldId> =
        context.fields_naming(world, account).into_iter().map(|(_, id)| id).collect();
    fields.retain(|(ty, _)| ty != "TokenAccount" && ty != "Mint" || context.tables.is_own(ty));
    let facts = || fields.iter().map(|field| context.tables.field(field));
    let wallet = fixed_wallet(context, world, account);
    let signs_elsewhere = wallet == Some(true) || facts().any(|facts| facts.is_authority());
    let signing_siblings = facts()
        .filter(|facts| facts.signed_in.len() + 1 >= facts.compared_in.len())
        .map(|facts| facts.signed_in.len())
        .max()
        .unwrap_or_default();
    let is_seed = world.classes.iter().flatten().any(|term| matches!(terms.parts(*term), (Kind::Pda, [seeds, ..]) if terms[*seeds].values().any(|seed| terms.key_owner(seed) == Some(account))));
    let is_named = !fields.is_empty() || wallet == Some(true);
    let is_paid = is_paid(context, world, account);
    let is_paid_for = stakes == Stakes::None && caller_pays(context, world, false);
    // Paying for a new account is no role, but paying to grow someone else's is the whole of one.
    let funders =
        if world.fresh.is_empty() { AccountSet::default() } else { context.noted("payer") };
    let has_other_signer = !(world.signers - funders - context.passed_on - account).is_empty();
    match () {
        () if world.signers.has(account) => {
            ((is_named || is_seed || wallet.is_some()) && !is_paid_for).then_some(None)
        }
        // A payer is meant to sign, and is spared that if the rent is there already.
        () if context.noted("payer").has(account)
            && world.signers.is_empty()
            && (is_named || is_seed) =>
        {
            Some((!is_named && !stores_a_choice(context, account)).then_some(
                "the caller chooses nothing that is stored, so anyone may be meant to set it up",
            ))
        }
        () if facts().any(|facts| !facts.points_to.is_empty()) && !signs_elsewhere => None,
        () if !signs_elsewhere
            && world
                .signers
                .iter()
                .any(|signer| !context.fields_naming(world, signer).is_empty()) =>
        {
            None
        }
        () if stakes == Stakes::Chosen
            && (is_named && (signs_elsewhere || !is_used)
                || !is_named && (is_seed || wallet.is_some() && !is_used)) =>
        {
            Some(None)
        }
        () if stakes == Stakes::None && is_refresh(context) && (is_named || is_seed) => {
            Some(Some("it only brings figures up to date, so anyone may be meant to call it"))
        }
        () if stakes == Stakes::None
            && !signs_elsewhere
            && is_an_index(context, world, account) =>
        {
            None
        }
        () if is_named
            && is_paid
            && (signing_siblings == 0 || !context.on_every_path().signers.is_empty())
            && !context.moved.has(account) =>
        {
            Some(Some("the payment goes to that key's tokens, so anyone may be meant to send it"))
        }
        () if signing_siblings > 0 && is_paid_for && world.fresh.is_empty() => {
            Some(Some("the caller pays, so anyone may be meant to do this for that key"))
        }
        () if is_paid_for && signing_siblings == 0 => None,
        () if signing_siblings > 1 && !(has_other_signer && is_paid)
            || signing_siblings > 0 && !has_other_signer && !is_paid =>
        {
            Some(None)
        }
        () if is_named
            && signs_elsewhere
            && context.noted("payer").meets(world.signers)
            && facts().any(|facts| facts.compared_in.len() > facts.signed_in.len() + 1) =>
        {
            Some(Some(
                "another key pays, and the program lets strangers act for this one elsewhere too",
            ))
        }
        () if is_named && !is_used => Some(
            (has_other_signer && !(signs_elsewhere && is_decided_alone(context, world)))
                .then_some("another key signs, so anyone may be meant to do this for that key"),
        ),
        () if is_named && signs_elsewhere && context.moved.has(account) => {
            Some(Some("the payment goes to that key, so anyone may be meant to send it"))
        }
        () if wallet.is_some() && !is_used => {
            Some((!world.signers.is_empty()).then_some("the fixed address may be a program's"))
        }
        () => None,
    }
}

/// Whether an argument is stored, or the address of any account but this one.
fn stores_a_choice(context: &Context, account: AccountId) -> bool {
    let terms = context.terms;
    let writes = context.effects.iter().filter(|effect| effect.call().is_none());
    let mut inputs = writes.flat_map(|effect| terms.plain_inputs(effect.value()));
    inputs.any(|input| terms.key_owner(input) != Some(account))
}

/// Whether it must be owned by a program other than System, which no wallet is.
fn belongs_to_a_program(context: &Context, account: AccountId) -> bool {
    let terms = context.terms;
    context.on_every_path().literals.iter().filter(|(_, holds)| *holds).any(|(test, _)| {
        matches!(terms.parts(*test), (Kind::Eq, &[owner, program]) if terms[owner].kind == Kind::Owner(account)
            && matches!(&terms[program].kind, Kind::Constant(name) if !name.to_lowercase().contains("system") && !name.starts_with("1111")))
    })
}

/// Whether a switch is thrown, and the keys that do sign have no part in it.
fn is_decided_alone(context: &Context, world: &Assumptions) -> bool {
    let is_set = |value| context.terms.contains(value, |part| part == Term::TRUE);
    (world.signers - idle_signers(context)).is_empty()
        && context.effects.iter().any(|effect| effect.call().is_none() && is_set(effect.value()))
}

/// Whether the program pays the account, or a token account of its own.
fn is_paid(context: &Context, world: &Assumptions, account: AccountId) -> bool {
    let payouts = context.payments().filter(|(_, payment)| payment.is_by_program);
    let mut recipients = payouts.flat_map(|(_, payment)| payment.to.iter());
    context.moved.has(account)
        || recipients.any(|recipient| {
            let mut equals = world.key_equals(context.terms, account);
            equals.any(|other| context.terms.is_field(other, recipient, "owner"))
        })
}

/// Whether its address serves to find other accounts, as a mint's, a program's or a list entry's does.
fn is_an_index(context: &Context, world: &Assumptions, account: AccountId) -> bool {
    let mut fields = context.fields_naming(world, account).into_iter();
    let mut calls = context.effects.iter().filter_map(Effect::call);
    fields.any(|(_, id)| !context.tables.is_single_key(&id) || id.0 == "TokenAccount" && id.1 == "mint")
        || calls.any(|call| context.terms[call.program].accounts.has(account))
        || world.classes.iter().flatten().any(|term| {
            matches!(context.terms.parts(*term), (Kind::Pda, [.., program]) if context.terms[*program].accounts.has(account))
        })
}

/// Whether all that happens is that stored figures are worked out anew from the clock.
fn is_refresh(context: &Context) -> bool {
    let terms = context.terms;
    let is_computed = |effect: &Effect| {
        matches!(effect.change, Change::Write { value, .. }
            if !terms.is_constant(value) && !terms[value].traits.has(Traits::ARG))
    };
    let is_timed = |effect: &Effect| {
        terms[effect.value()].traits.has(Traits::SYSVAR)
            && !terms[effect.value()].accounts.is_empty()
    };
    context.effects.iter().all(is_computed) && context.effects.iter().any(is_timed)
}

/// If the account is a key that the source spells out and never calls: whether it signs elsewhere.
fn fixed_wallet(context: &Context, world: &Assumptions, account: AccountId) -> Option<bool> {
    let is_spelt_out = |kind: &&Kind| matches!(kind, Kind::Constant(text) if !text.contains("::") && text.len() >= 32 && !text.ends_with("111111"));
    let wallet = world
        .key_equals(context.terms, account)
        .map(|other| &context.terms[other].kind)
        .find(is_spelt_out)?;
    let calls_it = |other: &InstructionFacts| {
        other
            .effects
            .iter()
            .filter_map(Effect::call)
            .any(|call| other.terms[call.program].kind == *wallet)
    };
    let has_it_sign = |other: &InstructionFacts| {
        other.on_some_path().signers.iter().any(|signer| {
            other
                .on_some_path()
                .key_equals(other.terms, signer)
                .any(|key| other.terms[key].kind == *wallet)
        })
    };
    (!context.all.iter().any(calls_it)).then(|| context.all.iter().any(has_it_sign))
}

/// Signers that pay for nothing and whose key is never looked at.
pub(in crate::analysis::rules) fn idle_signers(reading: &InstructionFacts) -> AccountSet {
    let mentioned: AccountSet = reading
        .tests()
        .filter(|(_, test)| reading.terms[*test].kind == Kind::Eq)
        .map(|(_, test)| reading.terms[test].accounts)
        .collect();
    let in_gaps: AccountSet = reading
        .on_every_path()
        .signers
        .iter()
        .map(AccountSet::from)
        .filter(|signer| reading.gaps(*signer).chain(reading.gaps_on_address(*signer)).count() > 0)
        .collect();
    reading.on_every_path().signers
        - mentioned
        - in_gaps
        - reading.noted("payer")
        - reading.moved
        - reading.passed_on
        - reading.recorded
        - reading.written
}

/// A signer with no purpose, in a program whose signers have one, beside state that names an authority.
pub(super) fn lost_authority(context: &Context) -> Option<(AccountId, AccountId)> {
    let signer = idle_signers(context).iter().next()?;
    let names_authority = |account: &AccountId| {
        let mut fields = context.types(*account).iter().flat_map(|ty| context.tables.fields_of(ty));
        !context.on_some_path().fresh.has(*account)
            && fields.any(|(_, facts)| !facts.signed_in.is_empty())
    };
    let holder = context.accounts().find(names_authority)?;
    (context.all.iter().filter(|other| !idle_signers(other).is_empty()).count() == 1
        && context.all.len() > 4)
        .then_some((signer, holder))
}

/// Whether some state stores a payee that this instruction does not look at.
pub(super) fn ignores_a_payee(context: &Context, subject: AccountId, has_signer: bool) -> bool {
    let is_read = |id: &FieldId| context.fields_read.iter().any(|field| field.id == *id);
    context.accounts().any(|account| {
        let mut fields =
            context.types(account).iter().flat_map(|ty| context.tables.fields_of(ty)).filter(
                |(id, facts)| context.tables.is_key(id) && !facts.is_authority() && !is_read(id),
            );
        fields.any(|(_, facts)| {
            facts.is_payee && facts.points_to.is_empty()
                || account == subject
                    && !has_signer
                    && facts.compared_in.is_empty()
                    && facts.points_to.is_empty()
        })
    })
}

/// Whether the write belongs to an initialiser: it names an authority, and ignores the old state.
pub(super) fn is_set_up(context: &Context, effect: &Effect, world: &Assumptions) -> bool {
    let Change::Write { account, ty, .. } = effect.change else { return false };
    let terms = context.terms;
    let id = |field: &Name| (ty.clone(), field.clone());
    let writes = || context.writes(account).map(|(_, field, value)| (field, value));
    let takes_over = writes().any(|(_, value)| {
        terms
            .plain_inputs(value)
            .iter()
            .any(|input| terms.key_owner(*input).is_some_and(|key| world.signers.has(key)))
    });
    let resets = writes().any(|(field, value)| {
        terms.is_constant(value)
            && (!context.tables.is_created(ty)
                || context.tables.field(&id(field)).comes_from(Origin::Running))
    });
    let names_keys = writes().any(|(field, _)| context.tables.is_key(&id(field)));
    let is_only_creation = !context.tables.is_created(ty) && writes().count() > 1
        || context.noted("created if needed").has(account)
        || world.fresh.has(account);
    let reads_keys = context
        .fields_read
        .iter()
        .any(|field| field.account == account && context.tables.is_key(&field.id));
    let is_incremental = writes()
        .any(|(_, value)| terms.fields_in(value).iter().any(|(_, field)| field.account == account));
    !reads_keys && !is_incremental && (takes_over || names_keys && (resets || is_only_creation))
}
