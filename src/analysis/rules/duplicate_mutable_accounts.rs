use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::derive::Assumptions;
use crate::analysis::engine::facts::{AccountId, AccountSet, Action, Kind, Term, Traits};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::DuplicateMutableAccounts,
    summary: "One account can be passed in two places that are both changed",
    page: include_str!("../../../rules/duplicate-mutable-accounts.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let copies: Vec<_> = context
        .written
        .iter()
        .filter(|account| !context.instruction.account(*account).is_repeated)
        .collect();
    let pairs = copies
        .iter()
        .enumerate()
        .flat_map(|(at, second)| copies[..at].iter().map(move |first| (*first, *second)));
    pairs
        .filter_map(|(first, second)| overwritten(context, first, second))
        .chain(self_transfers(context))
        .collect()
}

fn overwritten(context: &Context, first: AccountId, second: AccountId) -> Option<Claim> {
    let world = context.on_some_path();
    let [is_first_new, is_second_new] =
        [first, second].map(|account| context.is_new(world, account));
    let is_blank = |account| {
        context.noted("zeroed").has(account) && is_older_than(context, "0.31.0")
            || !world.fresh.has(account)
    };
    let are_both_blank = is_first_new && is_second_new && is_blank(first) && is_blank(second);
    let are_alike =
        context.types(first) == context.types(second) && !is_first_new && !is_second_new;
    let is_harmful = are_both_blank || are_alike && is_update_lost(context, first, second);
    if !is_harmful || are_distinct(context, world, first, second) {
        return None;
    }
    let is_declared =
        |account| context.instruction.account(account).wrapper.as_deref() == Some("Account");
    if is_declared(first)
        && is_declared(second)
        && !is_older_than(context, "1.0.0-0")
        && !context.noted("may repeat").meets(AccountSet::from(first) | second)
    {
        return None;
    }
    let shares_field = context.writes(first).any(|(_, field, value)| {
        !context.terms.is_blank(value)
            && (!field.is_empty() || context.types(first).is_empty())
            && (context.terms[value].traits.has(Traits::ARG)
                || matches!(context.terms[value].kind, Kind::Op(_)))
            && context.writes(second).any(|(_, other, _)| field == other)
    });
    let (first_name, name) = (context.name(first), context.name(second));
    let (effect, ..) = context.writes(second).next()?;
    context.prover.at(effect.event.path)?;
    let claim = Claim::on(context, second, format!("`{first_name}` and `{name}` can be one account"))
        .field(first_name)
        .shown_by(Tampering::Twice(first, second))
        .explain(
            format!("Both are read before either is stored, and nothing says that they differ. Given one account twice, the change to one of `{first_name}` and `{name}` overwrites the change to the other."),
            context.advice(format!("Add `constraint = {name}.key() != {first_name}.key()` to `{name}`."), format!("Return an error if the addresses of `{first_name}` and `{name}` are equal.")),
        )
        .exposing(context, context.writes(first).next()?.0)
        .exposing(context, effect)
.doubt_if(!are_both_blank && !shares_field, "they have different fields changed, so little may be gained");
    Some(if are_both_blank {
        claim.graded(Level::Low, Level::Medium)
    } else {
        claim.graded(Level::High, Level::Medium)
    })
}

/// With no manifest, the release is taken to be an old one.
fn is_older_than(context: &Context, version: &str) -> bool {
    context.package().uses_older("anchor-lang", version).unwrap_or(true)
}

/// Whether both are held as copies at once, and one's new value rests on what was read.
fn is_update_lost(context: &Context, first: AccountId, second: AccountId) -> bool {
    let position = |wanted: &dyn Fn(&Action) -> bool| {
        context.instruction.events.iter().position(|event| wanted(&event.action))
    };
    let decoded = |account| {
        position(
            &|action| matches!(action, Action::Decode { account: same, .. } if *same == account),
        )
    };
    let stored = |account| {
        position(
            &|action| matches!(action, Action::Write { account: same, .. } if *same == account),
        )
    };
    let is_in_place = [first, second]
        .into_iter()
        .any(|account| context.instruction.account(account).is_written_in_place);

    let overlaps = decoded(first).max(decoded(second)) < stored(first).min(stored(second));
    !is_in_place && overlaps
}

fn are_distinct(
    context: &Context,
    world: &Assumptions,
    first: AccountId,
    second: AccountId,
) -> bool {
    let terms = context.terms;
    // Either outcome of a comparison will do: code may also handle the case of one account.
    let is_compared = context.tests().any(|(_, test)| {
        let (Kind::Eq | Kind::Lt, &[left, right]) = terms.parts(test) else { return false };
        let stands_for = |side: Term, account: AccountId| {
            let is_seed = world.key_equals(terms, account).any(|address| {
                terms[address].kind == Kind::Pda
                    && terms[terms[address].args[0]].args.contains(&side)
            });
            let is_own_field =
                |term: Term| terms.stored_field(term).is_some_and(|field| field.account == account);
            terms.key_owner(side) == Some(account)
                || is_seed
                || terms[test].kind == Kind::Eq
                    && (is_own_field(side) || world.equals(|term| term == side).any(is_own_field))
        };
        let is_denied = world.literals.contains(&(test, false))
            || terms.key_owner(left).is_some()
                && !context.on_every_path().literals.contains(&(test, true));
        is_denied
            && (stands_for(left, first) && stands_for(right, second)
                || stands_for(left, second) && stands_for(right, first))
    });
    let addresses = |account| world.key_equals(terms, account).collect::<Vec<_>>();
    let differ = |one: Term, other: Term| match (terms.parts(one), terms.parts(other)) {
        ((Kind::Pda, [one, ..]), (Kind::Pda, [other, ..])) => {
            let (one, other) = (&terms[*one].args, &terms[*other].args);
            one.len() != other.len()
                || one.iter().zip(other).any(|(one, other)| {
                    one != other && terms.is_constant(*one) && terms.is_constant(*other)
                })
        }
        // Two fields of one state were told apart, or not, when they were stored.
        _ => one != other && terms.key_owner(one).is_none() && terms.key_owner(other).is_none(),
    };
    is_compared
        || addresses(first)
            .iter()
            .any(|one| addresses(second).iter().any(|other| differ(*one, *other)))
}

/// The program pulls tokens into its vault from an account that may be that vault.
fn self_transfers(context: &Context) -> Vec<Claim> {
    let world = context.on_some_path();
    let pulls = context
        .payments()
        .filter(|(_, payment)| payment.is_by_program && payment.is("token.transfer"));
    let claims = pulls.filter_map(|(effect, payment)| {
        let (source, vault) = (payment.from.only()?, payment.to.only()?);
        let is_owned = world.classes.iter().flatten().any(|term| context.terms.stored_field(*term).is_some_and(|field| field.account == source && field.id.1 == "owner"));
        let is_programs = world.key_equals(context.terms, vault).any(|address| context.terms.stored_field(address).is_some() || context.terms[address].args.last() == Some(&Term::PROGRAM_ID) || context.terms[address].accounts.iter().any(|seed| context.is_named(world, seed) && !world.signers.has(seed) && context.types(seed).is_empty()));
        let pays_out = context.payments().any(|(_, other)| other.is_by_program && !other.to.has(vault) && other.call.and_then(|call| call.role("authority")) == payment.call.and_then(|call| call.role("authority")));
        if context.is_named(world, source) || is_owned || !is_programs || !pays_out || are_distinct(context, world, source, vault) {
            return None;
        }
        let (name, vault_name) = (context.name(source), context.name(vault));
        let claim = Claim::on(context, source, format!("`{name}` can be `{vault_name}` itself")).field(vault_name).explain(
            format!("The program signs for the transfer from `{name}` into `{vault_name}`. Given the vault twice, nothing moves, and the caller is still paid."),
            format!("Return an error if `{name}` is `{vault_name}`, or let the caller sign for the transfer."),
        );
        Some(claim.exposing(context, effect))
    });
    claims.collect()
}
