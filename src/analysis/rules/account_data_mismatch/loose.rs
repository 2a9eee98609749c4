//! An account decides what happens to another, and nothing at all connects the two.

use crate::analysis::engine::derive::{Assumptions, Change, Effect};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Operator, Term, Traits};
use crate::analysis::rules::{Claim, Context, Tampering};
use crate::base::finding::Level;

pub(super) fn check(context: &Context) -> Vec<Claim> {
    let world = context.on_some_path();
    let is_state = |account: &AccountId| {
        let declared = context.instruction.account(*account);
        let is_typed = !context.types(*account).is_empty()
            && !context.is_a(*account, "TokenAccount")
            && declared.wrapper.as_deref() != Some("Sysvar");
        is_typed
            && !declared.is_remaining
            && !world.fresh.has(*account)
            && !context.is_named(world, *account)
            && (world.owned | context.written).has(*account)
    };
    context
        .read
        .iter()
        .filter(|account| is_state(account) && !context.is_singleton(*account))
        .filter_map(|account| {
            underived(context, account)
                .or_else(|| unowned(context, account))
                .or_else(|| unconnected(context, account))
        })
        .collect()
}

/// The accounts that equalities lead to from this one, in any direction.
fn connected(context: &Context, world: &Assumptions, start: AccountId) -> AccountSet {
    let terms = context.terms;
    let mut links: Vec<AccountSet> = world
        .classes
        .iter()
        .map(|class| class.iter().map(|term| terms[*term].accounts).collect())
        .collect();
    // Two accounts that one argument selects belong together as well.
    let selected = world.classes.iter().flatten().filter(|term| terms[**term].kind == Kind::Index);
    links.extend(selected.map(|term| terms[*term].accounts));
    let mut reached = AccountSet::from(start);
    while let Some(at) = links.iter().position(|link| link.meets(reached)) {
        reached |= links.swap_remove(at);
    }
    reached
}

/// Elsewhere its address is derived from an account that is here too.
fn underived(context: &Context, account: AccountId) -> Option<Claim> {
    let world = context.on_some_path();
    let is_parent = |other: &AccountId| {
        let is_used = (context.read | context.written | context.moved).has(*other)
            && !world.fresh.has(*other);
        *other != account
            && is_used
            && context
                .types(account)
                .iter()
                .any(|ty| context.tables.is_derived_from(ty, context.types(*other)))
    };
    let parents: AccountSet = context.accounts().filter(is_parent).collect();
    let is_tied = |parent: AccountId| {
        context.trust(world, parent.into()).anchored.has(account)
            || context.trust(world, account.into()).anchored.has(parent)
    };
    let parent = parents.iter().next().filter(|_| !parents.iter().any(is_tied))?;
    // It may name a parent of its own, which is then the one that is checked.
    let names_parent = |term: &Term| {
        context.terms.stored_field(*term).is_some_and(|field| {
            field.account == account
                && !context.tables.field(&field.id).points_to.is_disjoint(context.types(parent))
        })
    };
    let effect = *context
        .effects_after(account)
        .first()
        .filter(|_| !world.classes.iter().flatten().any(names_parent))?;
    let (name, parent_name) = (context.name(account), context.name(parent));
    let claim = Claim::on(context, account, format!("`{name}` need not be the one derived from `{parent_name}`")).shown_by(Tampering::swap(account)).explain(
        format!("Other instructions derive the address of such an account from `{parent_name}`. This one accepts any, so a caller can bring one that belongs elsewhere, and then {}.", context.effect_text(effect)),
        format!("Check the address of `{name}` against its seeds, as the other instructions do."),
    );
    Some(finish(context, claim, account, effect))
}

/// Its data sets an amount that is paid or booked to accounts that it has no tie with.
fn unconnected(context: &Context, account: AccountId) -> Option<Claim> {
    let reached = connected(context, context.on_some_path(), account);
    let is_global = |other: AccountId| context.is_singleton(other);
    let is_charged = |effect: &Effect| {
        effect.payment().is_some()
            && context.writes(account).any(|(.., value)| {
                matches!(context.terms.parts(value), (Kind::Op(Operator::Sub), [_, taken]) if *taken == effect.value())
            })
    };
    let (effect, target) = context
        .effects
        .iter()
        .filter(|effect| context.terms[effect.value()].accounts.has(account) || is_charged(effect))
        .find_map(|effect| {
            let target = match &effect.change {
                Change::Pay(payment) if payment.is_by_program => payment.from.only()?,
                Change::Write { account: target, value, .. }
                    if context.terms.key_owner(*value).is_none()
                        && !context.on_some_path().fresh.has(*target) =>
                {
                    *target
                }
                _ => return None,
            };
            let is_shared = is_global(target)
                || context.on_some_path().key_equals(context.terms, target).any(|address| {
                    context.terms.is_constant(address)
                        || context.terms[address].accounts.iter().any(is_global)
                });
            // The seeds that sign may tie the source down as well as its address does.
            let signers = effect.call().into_iter().flat_map(|call| &call.signers);
            let is_signed_for =
                signers.filter_map(|address| context.terms[*address].args.first()).any(|seeds| {
                    let is_reached = |seed: Term| {
                        let mut equals =
                            context.on_some_path().equals(|term| term == seed).chain([seed]);
                        equals.any(|other| context.terms[other].accounts.meets(reached))
                    };
                    context.terms.is_constant(*seeds)
                        || context.terms[*seeds].values().any(is_reached)
                });
            let is_tied = reached.has(target) || is_shared || is_signed_for && is_charged(effect);
            (!is_tied && context.types(target) != context.types(account))
                .then_some((effect, target))
        })?;
    let (name, target_name) = (context.name(account), context.name(target));
    let claim = Claim::on(context, account, format!("Nothing ties `{name}` to `{target_name}`, whose amount it sets")).shown_by(Tampering::swap(account)).explain(
        format!("`{name}` is an authentic account, but any of its type is accepted. A caller can choose the one with the best figures, and then {}.", context.effect_text(effect)),
        format!("Store the address of one of `{name}` and `{target_name}` in the other, and compare it here."),
    );
    let has_named_signer = context
        .on_every_path()
        .signers
        .iter()
        .any(|signer| context.is_named(context.on_some_path(), signer))
        && context.payments().next().is_none();
    let is_one_of_few = context.own_type(account).is_some_and(|ty| !context.tables.is_open(ty));
    Some(finish(context, claim, account, effect).doubt_if(
        is_one_of_few || has_named_signer && !context.written.has(account),
        "an authority may be trusted to choose it, or to have made it",
    ))
}

fn finish(context: &Context, claim: Claim, account: AccountId, effect: &Effect) -> Claim {
    claim
        .named_for(context, account)
        .graded(Level::High, Level::Medium)
        .exposing(context, effect)
        .doubt_if(
            context.is_forwarded(account),
            "it is passed to another program, which may check it",
        )
        .doubt_if(context.recorded.has(account), "it is being appointed")
}

/// It is charged for a payout, and its holder, who signs for such things elsewhere, is never asked.
fn unowned(context: &Context, account: AccountId) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let mut fields = context.types(account).iter().flat_map(|ty| context.tables.fields_of(ty));
    let (holder, _) =
        fields.find(|(id, facts)| facts.signed_in.len() > 1 && !context.tables.is_vetted(&id.0))?;
    let is_examined = context.fields_read.iter().any(|field| {
        field.account == account
            && context.tables.field(&field.id).is_authority()
            && world
                .classes
                .iter()
                .flatten()
                .any(|term| terms.stored_field(*term).as_ref() == Some(field))
    });
    let is_free =
        |recipient: AccountId| !context.is_named(world, recipient) || world.signers.has(recipient);
    let (effect, _) = context.payments().find(|(_, payment)| {
        payment.is_by_program
            && payment.to.iter().any(is_free)
            && terms[payment.amount].traits.has(Traits::ARG)
    })?;
    // A pool is changed by everyone's withdrawals, and the signer's own record hangs on it.
    let is_parent = context.accounts().any(|other| {
        other != account
            && context.written.has(other)
            && context.strict_trust(world, other.into()).pinned.has(account)
    });
    let only_gains = context.writes(account).all(|(.., value)| {
        !terms.contains(value, |part| terms[part].kind == Kind::Op(Operator::Sub))
    });
    let signer = world.signers.iter().find(|signer| context.is_named(world, *signer))?;
    let tampering = Tampering::untie(account, account, &holder.1, signer);
    let (name, signer) = (context.name(account), context.name(signer));
    let claim = Claim::on(context, account, format!("`{name}` is charged without a look at `{name}.{}`", holder.1)).field(&holder.1).shown_by(tampering).explain(
        format!("Other instructions need the signature of `{name}.{}`. Here `{signer}` is tied to other state only, so a caller can name anyone's `{name}`, and then {}.", holder.1, context.effect_text(effect)),
        format!("Require that `{name}.{}` is the address of `{signer}`.", holder.1),
    );
    let is_paid_for = context.payments().any(|(_, payment)| !payment.is_by_program);
    (context.written.has(account) && !is_examined && !is_parent && !only_gains && !is_paid_for)
        .then(|| finish(context, claim, account, effect))
}
