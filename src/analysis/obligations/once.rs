//! Once, and how much: what a record entitles to is paid once and no further, and an account is
//! set up once.

use super::need::{Gain, Need, Outcome, Owed, Reason};
use super::scope::Scope;
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldRef, Origin, Payment, Proof,
};
use crate::analysis::engine::facts::{
    AccountId, AccountSet, Action, Kind, Operator, Overflow, Term,
};

pub(super) fn needs<'c, 'f>(scope: &Scope<'c, 'f>, consents: &[Need<'c, 'f>]) -> Vec<Need<'c, 'f>> {
    let may_exist = scope.noted("created if needed")
        | (scope.on_some_path().fresh - scope.on_every_path().fresh);
    let mut needs: Vec<_> = may_exist.iter().filter_map(|account| set_up(scope, account)).collect();
    // Whoever has a say over the funds may take them as often as they like.
    let shared = consents.iter().filter(|need| {
        matches!(
            need.outcome,
            Outcome::Met(Reason::PaidFor | Reason::Mechanical | Reason::Attested)
        )
    });
    for (effect, payment) in shared.filter_map(|need| Some((need.effect, need.effect.payment()?))) {
        if !scope.payments().any(|(_, other)| scope.is_price(other)) {
            needs.extend(settled(scope, effect, payment));
            needs.extend(limit(scope, effect, payment));
        }
    }
    needs
}

/// A write that wipes a running total needs an account that is new.
fn set_up<'c, 'f>(scope: &Scope<'c, 'f>, account: AccountId) -> Option<Need<'c, 'f>> {
    let terms = scope.terms;
    let looks_first = |assumed: &Assumptions| {
        let is_address = |side: &Term| matches!(terms[*side].kind, Kind::Pda | Kind::Stored(..));
        let reads_it = |test: Term| {
            !terms[test].args.iter().any(is_address)
                && terms.fields_in(test).iter().any(|it| it.1.account == account)
        };
        assumed.fresh.has(account) || assumed.literals.iter().any(|(test, _)| reads_it(*test))
    };
    let wipes = scope.facts.writes(account).map(|(effect, ..)| effect).filter(|effect| {
        matches!(effect.change, Change::Write { ty, field, value, .. }
            if !terms[value].accounts.has(account)
                && scope.program.field(&(ty.clone(), field.clone())).comes_from(Origin::Running))
    });
    let is_open = |effect: &Effect| {
        // A write that waits on other state may be meant for the first call alone.
        scope.prover.implies(Term::TRUE, effect.event.path) != Proof::Partly
            && scope.prover.prove(effect.event.path, looks_first) == Proof::Lacking
    };
    let (effect, is_open) = wipes.map(|effect| (effect, is_open(effect))).max_by_key(|it| it.1)?;
    let outcome = match is_open {
        true => Outcome::open(scope.stake(effect).max(Gain::Setting))
            .unless_any(scope.unfollowed(account.into())),
        false => Outcome::Met(Reason::UsedUp),
    };
    Some(Need { owed: Owed::SetUp { account }, effect, outcome })
}

/// A payout that a record sets changes something that the next call looks at.
fn settled<'c, 'f>(
    scope: &Scope<'c, 'f>,
    effect: &'c Effect<'f>,
    payment: &Payment,
) -> Option<Need<'c, 'f>> {
    let terms = scope.terms;
    let fields: Vec<_> =
        terms.fields_in(payment.amount).into_iter().map(|(_, field)| field).collect();
    let is_claim = |field: &&FieldRef| {
        scope.program.is_open(&field.id.0)
            && scope.program.has_holder(&field.id.0)
            && !scope.created.has(field.account)
    };
    let claim =
        fields.iter().find(is_claim).filter(|_| terms.arguments_in(payment.amount).is_empty())?;
    let tested =
        || scope.tests().flat_map(|(_, test)| terms.fields_in(test)).map(|(_, field)| field);
    let flags = || {
        let consulted = scope.events(|action| match action {
            Action::Consult { condition } | Action::Demand { condition, .. } => Some(*condition),
            _ => None,
        });
        let conditions =
            consulted.map(|it| it.1).chain(scope.on_some_path().literals.iter().map(|it| it.0));
        conditions.flat_map(|condition| terms.fields_in(condition)).map(|(_, field)| field)
    };
    let is_written = |read: FieldRef| {
        scope.writes(read.account).any(|(_, name, _)| {
            name.is_empty()
                || read.id.1.is_empty()
                || name.split('.').next() == read.id.1.split('.').next()
        })
    };
    let is_drained = terms[payment.amount].accounts.meets(payment.from)
        && !payment.from.has(claim.account)
        || terms.contains(payment.amount, |part| matches!(terms[part].kind, Kind::Lamports(_)));
    let is_used_up = is_drained
        || !(scope.on_some_path().fresh | (scope.created - scope.noted("created if needed")))
            .is_empty()
        || scope
            .payments()
            .any(|(_, other)| other.amount == Term::OPAQUE || other.is("token.burn"))
        || scope.effects.iter().any(|it| it.written().is_some_and(|it| scope.types(it).is_empty()))
        || fields.iter().cloned().chain(tested()).chain(flags()).any(is_written);
    let is_uncertain = scope
        .effects
        .iter()
        .filter_map(Effect::call)
        .any(|call| call.operation.is_empty() && call.program != Term::PROGRAM_ID);
    let outcome = match is_used_up {
        true => Outcome::Met(Reason::UsedUp),
        false => Outcome::open(scope.stake(effect))
            .unless_any(scope.unfollowed(claim.account.into()))
            .unless(is_uncertain, "another program is called, and may use something up"),
    };
    Some(Need {
        owed: Owed::Settled { record: (claim.account, claim.id.1.clone()) },
        effect,
        outcome,
    })
}

/// An amount that the caller asks for out of shared funds is limited by a record of theirs.
fn limit<'c, 'f>(
    scope: &Scope<'c, 'f>,
    effect: &'c Effect<'f>,
    payment: &Payment,
) -> Option<Need<'c, 'f>> {
    let (terms, assumed) = (scope.terms, scope.on_some_path());
    let amount = terms.bare(payment.amount);
    let is_held = |record: &AccountId| {
        scope.own_type(*record).is_some_and(|ty| scope.program.is_open(ty))
            && scope.fixed(assumed, (*record).into()).accounts.meets(assumed.signers)
    };
    let held: AccountSet = (scope.records & scope.written).iter().filter(is_held).collect();
    let record = held.iter().next().filter(|_| terms.is_argument(amount))?;
    let fails = scope.events(|action| match action {
        Action::Compute { result, overflow, .. } if *overflow != Overflow::Saturates => {
            Some(*result)
        }
        _ => None,
    });
    let mut debits =
        fails.map(|(_, result)| result).filter(|it| terms[*it].kind == Kind::Op(Operator::Sub));
    let joins = |term: Term| terms[term].accounts.meets(held) && terms.includes(term, amount);
    let is_limited = debits.any(joins)
        || scope.tests().any(|(_, test)| joins(test))
        || scope.fixed(assumed, scope.records).has(amount)
        || scope.guards().iter().any(|it| scope.measures_again(*it).meets(payment.from));
    let is_unfollowed = terms.0.iter().any(|node| {
        matches!(node.kind, Kind::Call(_))
            && node.accounts.meets(held)
            && node.args.iter().any(|it| terms.bare(*it) == amount)
    });
    let outcome = match is_limited {
        true => Outcome::Met(Reason::Limited),
        false => Outcome::open(scope.stake(effect))
            .unless_any(scope.unfollowed(record.into()))
            .unless(
                is_unfollowed || scope.instruction.is_partial,
                "the amount went into a function that was not followed",
            )
            .unless(
                scope.is_introspective(),
                "another instruction of the transaction may repay it",
            ),
    };
    Some(Need { owed: Owed::Limit { record, amount }, effect, outcome })
}
