use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::{Change, Effect};
use crate::analysis::engine::facts::{AccountId, Kind, Term, Traits};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::UnprotectedInitializer,
    summary: "Whoever calls first takes control of state that exists only once",
    page: include_str!("../../../rules/unprotected-initializer.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let mut created = context
        .written
        .iter()
        .filter(|account| context.is_new(context.on_some_path(), *account))
        .peekable();
    if created.peek().is_none() || is_gated(context) {
        return Vec::new();
    }
    created
        .filter_map(|account| {
            let is_single = context.own_type(account).map_or_else(
                || has_fixed_address(context, account),
                |ty| context.tables.is_singleton(ty),
            );
            let effect = appointment(context, account, is_single)
                .filter(|_| is_single || can_be_squatted(context, account))?;
            Some(claim(context, account, effect, is_single))
        })
        .collect()
}

/// Whether its seeds name something that exists already, such as a mint, whose holder has no say.
fn can_be_squatted(context: &Context, account: AccountId) -> bool {
    let (terms, world) = (context.terms, context.on_some_path());
    let mut addresses =
        world.key_equals(terms, account).filter(|address| terms[*address].kind == Kind::Pda);
    let Some(seeds) = addresses.next().map(|address| &terms[terms[address].args[0]]) else {
        return false;
    };
    let has_consent = context.trust(world, seeds.accounts).anchored.meets(world.signers)
        || seeds.accounts.meets(world.fresh);
    !has_consent
        && !seeds.accounts.is_empty()
        && !seeds.traits.has(Traits::ARG)
        && seeds.accounts.iter().all(|seed| {
            context.is_a(seed, "Mint")
                || context.own_type(seed).is_some_and(|ty| context.tables.is_singleton(ty))
        })
}

/// An upgrade authority counts only if the program data is known to be this program's.
fn is_gated(context: &Context) -> bool {
    let world = context.on_some_path();
    let is_loose = |account: &AccountId| {
        context.is_a(*account, "ProgramData") && !context.is_pinned(world, *account)
    };
    let is_program_keypair = world
        .signers
        .iter()
        .any(|signer| world.key_equals(context.terms, signer).any(|key| key == Term::PROGRAM_ID));
    is_program_keypair
        || context.tables.has_privileged_signer(context)
            && !context.accounts().any(|account| is_loose(&account))
}

/// A write of a key that the caller chooses, to a field that says who may act or who is paid.
fn appointment<'c, 'f>(
    context: &'c Context<'_, 'f>,
    account: AccountId,
    is_single: bool,
) -> Option<&'c Effect<'f>> {
    context.writes(account).map(|(effect, ..)| effect).find(|effect| {
        let Change::Write { ty, field, value, .. } = effect.change else { return false };
        let id = (ty.clone(), field.clone());
        let is_chosen = |input: Term| {
            context.terms.key_owner(input).is_none_or(|key| {
                context.on_some_path().signers.has(key)
                    || !context.is_pinned(context.on_some_path(), key)
            })
        };
        let facts = context.tables.field(&id);
        context.tables.is_key(&id)
            && (!facts.signed_in.is_empty()
                || is_single && (facts.is_authority() || facts.points_to.is_empty()))
            && context.terms.plain_inputs(value).into_iter().any(is_chosen)
    })
}

fn claim(context: &Context, account: AccountId, effect: &Effect, is_single: bool) -> Claim {
    let scope = if is_single { "" } else { " for its seeds" };
    let (name, instruction) = (context.name(account), &context.instruction.name);
    let claim = Claim::on(context, account, format!("Whoever calls `{instruction}` first controls `{name}`")).explain(
        format!("Only one `{name}` can exist{scope}, any key may create it, and {} as the caller says. Someone who watches the chain can get there before its rightful owner.", context.effect_text(effect)),
        "Require the signature of the program's upgrade authority, or of a key that the source fixes.".to_owned(),
    );
    claim
        .graded(Level::High, Level::Low)
        .exposing(context, effect)
        .unless_checked_in_gaps(context, context.on_some_path().signers)
}

fn has_fixed_address(context: &Context, account: AccountId) -> bool {
    context.types(account).is_empty()
        && context
            .on_some_path()
            .key_equals(context.terms, account)
            .any(|address| context.terms.is_constant(address))
}
