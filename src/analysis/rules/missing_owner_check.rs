use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::derive::{Assumptions, Change, Effect, Proof};
use crate::analysis::engine::facts::{AccountId, Framework, Kind, Operator, Term};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::MissingOwnerCheck,
    summary: "Data is trusted from an account that anyone could have written",
    page: include_str!("../../../rules/missing-owner-check.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let accounts = context
        .accounts()
        .filter(|account| !super::sysvar_spoofing::is_read_as_sysvar(context, *account));
    accounts.filter_map(|account| judge(context, account)).collect()
}

fn judge(context: &Context, account: AccountId) -> Option<Claim> {
    let (effect, proof) = unauthenticated(context, account)?;
    // What is forged at set-up misleads only those who then choose to use the new state.
    let is_set_up = context.recorded.has(account)
        || context.written.iter().all(|state| context.is_new(context.on_some_path(), state))
            && context
                .payments()
                .all(|(_, payment)| !payment.is_by_program || payment.is("token.mint"))
            && !context.written.is_empty();
    let has_named_signer = context
        .on_every_path()
        .signers
        .iter()
        .any(|signer| context.is_named(context.on_some_path(), signer));
    let is_appointed =
        context.recorded.has(account) && has_named_signer && !context.is_a(account, "TokenAccount");
    let name = context.name(account);
    let fix = match context.tables.program.framework {
        Framework::Anchor => {
            format!("Declare `{name}` as `Account<'info, T>`, or add `#[account(owner = ..)]`.")
        }
        Framework::Quasar => format!("Declare `{name}` as `Account<T>`."),
        Framework::Steel => {
            format!("Read it with `{name}.as_account::<T>(&ID)?`, or add `{name}.has_owner(..)?`.")
        }
        _ => format!(
            "Return an error unless the owner of `{name}` is the program that writes such accounts."
        ),
    };
    let description = format!(
        "The data of `{name}` is believed, but neither its owner nor its address is checked. A caller can fill an account of their own program with any bytes, and then {}.",
        context.effect_text(effect)
    );
    let claim =
        Claim::on(context, account, format!("`{name}` is read without a check of its owner"))
            .explain(description, fix)
            .shown_by(Tampering::Forged(account));
    Some(
        with_path(
            context,
            claim.doubt_if(is_self_contained(context, account), "the program signs only with seeds that hold its address, so a forgery commands only its own funds").doubt_if(!context.fields_naming(context.on_some_path(), account).is_empty(), "other state names it, so it is as good as that state").doubt_if(is_appointed,
                "an authority appoints it, and may be trusted to choose well",
            ),
            account,
            effect,
        )
        .proof(proof)
        .graded(Level::High, if is_set_up { Level::Low } else { Level::High }),
    )
}

/// The read, the effect, and the doubts that every forged account shares.
pub(super) fn with_path(
    context: &Context,
    claim: Claim,
    account: AccountId,
    effect: &Effect,
) -> Claim {
    let claim = match context.decodings(account).next() {
        Some(event) => claim.through(context, event, "its bytes are decoded here".to_owned()),
        None => claim,
    };
    let is_checked_list =
        context.may_be_checked_in_list(account, |other| context.on_some_path().owned.has(other));
    claim
        .named_for(context, account)
        .exposing(context, effect)
        .doubt_if(
            context.is_forwarded(account),
            "it is passed to another program, which may check it",
        )
        .doubt_if(
            is_checked_list,
            "a loop checks accounts of the same list, and may cover this one",
        )
}

/// The gravest effect that rests on the account's data while nothing vouches for that data.
pub(super) fn unauthenticated<'c, 'f>(
    context: &Context<'c, 'f>,
    account: AccountId,
) -> Option<(&'c Effect<'f>, Proof)> {
    let is_adopted = context.recorded.has(account) && !context.types(account).is_empty();
    let is_authentic = |world: &Assumptions| {
        (world.owned | world.fresh).has(account) || context.is_pinned(world, account)
    };
    if !context.read.has(account) && !is_adopted || is_authentic(context.on_every_path()) {
        return None;
    }
    let is_changed = is_changed(context, account);
    let may_skip_change = |effect: &Effect| {
        let mut changes =
            context.writes(account).map(|(write, ..)| write.event.path).take(8).peekable();
        effect.payment().is_some_and(|payment| payment.is_by_program && !payment.from.has(account))
            && changes.peek().is_some()
            && changes.all(|path| {
                context.prover.implies_despite(effect.event.path, path, account.into())
                    == Proof::Lacking
            })
    };
    if is_changed && !context.effects.iter().any(may_skip_change) {
        return None;
    }
    // Data that is read on one branch needs the check on that branch only.
    let at_reads = context.prove_where_decoded(account, is_authentic).or_else(|| {
        let tests = context.tests().filter(|(_, test)| {
            context.terms.fields_in(*test).iter().any(|(_, field)| field.account == account)
        });
        tests.take(8).map(|(event, _)| context.prover.prove(event.path, is_authentic)).max()
    });
    let mut effects =
        if at_reads == Some(Proof::Holds) { Vec::new() } else { context.effects_after(account) };
    effects.retain(|effect| {
        (is_adopted || reads_data(context, account, effect))
            && (!is_changed || may_skip_change(effect))
    });
    let (effect, proof) = context.weakest(effects, is_authentic)?;
    Some((effect, at_reads.map_or(proof, |at_reads| at_reads.min(proof))))
}

fn reads_data(context: &Context, account: AccountId, effect: &Effect) -> bool {
    let mentions = |term: Term| context.terms[term].accounts.has(account);
    let signs_with =
        effect.call().is_some_and(|call| call.signers.iter().any(|address| mentions(*address)));
    mentions(effect.value())
        || signs_with
        || context.prover.at(effect.event.path).is_some_and(|case| {
            case.on_some_path().literals.iter().any(|(term, _)| mentions(*term))
        })
}

/// Only its owner can change an account. A write that leaves the bytes as they were proves nothing.
fn is_changed(context: &Context, account: AccountId) -> bool {
    let terms = context.terms;
    let mut last = std::collections::BTreeMap::new();
    last.extend(context.writes(account).map(|(_, field, value)| (field, value)));
    let is_undone = |value: Term| match terms.parts(value) {
        (Kind::Op(Operator::Add), [rest, _]) => terms[*rest].kind == Kind::Op(Operator::Sub),
        (Kind::Op(Operator::Sub), [rest, _]) => terms[*rest].kind == Kind::Op(Operator::Add),
        _ => false,
    };
    // An amount of zero does no harm if it makes the payout zero too.
    let pays_for_nothing = |value: Term| {
        let (Kind::Op(Operator::Add | Operator::Sub), &[_, amount]) = terms.parts(value) else {
            return false;
        };
        let is_flat = |paid: Term| {
            terms.int(paid).is_some()
                || terms[paid].kind == Kind::Op(Operator::Add)
                    && terms[paid].args.iter().any(|part| terms.int(*part).is_some())
        };
        let may_be_zero = terms.is_argument(amount)
            && !context.on_every_path().literals.iter().any(|(test, _)| {
                terms[*test].args.contains(&amount)
                    && terms[*test].args.iter().any(|side| terms.is_constant(*side))
            });
        may_be_zero
            && !context.on_some_path().owned.has(account)
            && context
                .payments()
                .any(|(_, payment)| payment.is_by_program && is_flat(payment.amount))
    };
    let is_debited =
        context.payments().any(|(_, payment)| payment.call.is_none() && payment.from.has(account));
    is_debited || !last.into_values().all(|value| is_undone(value) || pays_for_nothing(value))
}

/// Whether all that the program puts at stake belongs to an address derived from this account's.
fn is_self_contained(context: &Context, account: AccountId) -> bool {
    let terms = context.terms;
    let is_derived = |address: &Term| {
        terms[*address].args.first().is_some_and(|seeds| {
            terms[*seeds].values().any(|seed| terms.key_owner(seed) == Some(account))
        })
    };
    let is_contained = |effect: &Effect| match effect.call() {
        Some(call) => call.signers.iter().all(is_derived),
        None => {
            matches!(effect.change, Change::Write { account: written, .. } if written == account)
        }
    };
    !context.is_a(account, "TokenAccount")
        && context.effects.iter().all(is_contained)
        && context.effects.iter().filter_map(Effect::call).any(|call| !call.signers.is_empty())
}
