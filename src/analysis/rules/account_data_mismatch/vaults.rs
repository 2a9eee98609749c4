//! The accounts on the program's side of a payment must be the program's, and the right ones.

use super::relations::is_compared;
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldFacts, FieldId, Origin, Payment, Proof,
};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Name, Operator, Term, Traits};
use crate::analysis::rules::authority::idle_signers;
use crate::analysis::rules::{Claim, Context, Tampering};
use crate::base::finding::Level;

pub(super) fn check(context: &Context) -> Vec<Claim> {
    let mut seen = AccountSet::default();
    let mut claims = Vec::new();
    for (effect, payment) in context
        .payments()
        .filter(|(_, payment)| payment.call.is_some() && payment.amount != Term::OPAQUE)
    {
        let is_deposit = !payment.is_by_program
            && (payment.is("token.transfer") || payment.is("token.burn") || payment.is("system"));
        let is_payout = payment.is_by_program && payment.is("token.transfer");
        let side = if is_deposit {
            payment.to
        } else if is_payout {
            payment.from
        } else {
            continue;
        };
        for account in (side - seen).iter() {
            let claim = if is_deposit {
                deposit(context, effect, payment, account)
            } else {
                payout(context, effect, payment, account)
            };
            seen |= claim.as_ref().map(|_| account).into_iter().collect::<AccountSet>();
            claims.extend(claim);
        }
        if is_payout {
            claims.extend(sweep(context, effect, payment));
        }
    }
    claims.extend(diverted_fee(context));
    claims
        .extend(context.payments().find_map(|(effect, payment)| pulled(context, effect, payment)));
    claims
}

/// A stored address of this kind of account that the instruction compares with nothing.
fn idle_pointer(
    context: &Context,
    world: &Assumptions,
    holders: AccountSet,
    fits: impl Fn(&FieldFacts) -> bool,
) -> Option<(AccountId, Name)> {
    holders.iter().filter(|holder| !context.is_new(context.on_some_path(), *holder)).find_map(
        |holder| {
            let mut pointers = context
                .tables
                .fields_of(context.own_type(holder)?)
                .filter(|(_, facts)| fits(facts));
            pointers
                .find(|(id, _)| !is_compared(context, world, holder, id))
                .map(|(id, _)| (holder, id.1.clone()))
        },
    )
}

fn own_accounts(context: &Context) -> AccountSet {
    context.accounts().filter(|account| context.own_type(*account).is_some()).collect()
}

/// What the caller gets for paying: a payout, or a record of the amount.
fn rewards<'c, 'f>(
    context: &Context<'c, 'f>,
    payment: &Payment,
) -> Vec<(&'c Effect<'f>, AccountSet)> {
    let terms = context.terms;
    let paid = terms.plain_inputs(payment.amount);
    let is_from_amount = |value: Term| {
        terms.contains(value, |part| part == payment.amount || paid.contains(&part))
            && !terms.is_constant(payment.amount)
    };
    let rewards = context.reading().effects.iter().filter_map(|effect| match &effect.change {
        Change::Pay(other) if other.is_by_program && other.amount != Term::OPAQUE => {
            let seeds = other
                .call
                .into_iter()
                .flat_map(|call| &call.signers)
                .map(|address| terms[*address].accounts);
            Some((effect, other.from | seeds.collect::<AccountSet>()))
        }
        Change::Call(call) if call.operation.is_empty() && !call.signers.is_empty() => {
            Some((effect, terms[call.inputs].accounts & handed_over(context, call.inputs)))
        }
        Change::Write { account, value, .. } if is_from_amount(*value) => {
            Some((effect, (*account).into()))
        }
        _ => None,
    });
    rewards.collect()
}

fn handed_over(context: &Context, inputs: Term) -> AccountSet {
    let mut accounts = AccountSet::default();
    context.terms.walk([inputs], |term| {
        let node = &context.terms[term];
        let is_handle = node.traits.has(Traits::HANDLE | Traits::IDENTITY);
        accounts |= node.kind.account().filter(|_| is_handle).into_iter().collect::<AccountSet>();
        is_handle
    });
    accounts - context.on_some_path().signers
}

fn token_field(context: &Context, account: AccountId, name: &str) -> impl Fn(Term) -> bool {
    move |term| context.terms.is_field(term, account, name)
}

/// The caller pays into `vault` and gets something for it.
fn deposit(
    context: &Context,
    effect: &Effect,
    payment: &Payment,
    vault: AccountId,
) -> Option<Claim> {
    let rewards = rewards(context, payment);
    let (reward, _) =
        rewards.iter().min_by_key(|(effect, _)| matches!(effect.change, Change::Write { .. }))?;
    let is_paid_out = !matches!(reward.change, Change::Write { .. });
    let roots = rewards
        .iter()
        .filter(|(effect, _)| !is_paid_out || !matches!(effect.change, Change::Write { .. }))
        .map(|(_, roots)| *roots)
        .collect::<AccountSet>();
    let world = context.on_some_path();
    let is_opened = context.effects.iter().filter_map(Effect::call).any(|call| {
        call.operation == "token.open_derived" && handed_over(context, call.inputs).has(vault)
    });
    let is_from_vault = payment.from.iter().any(|source| {
        let mut fields = context.fields_naming(world, source).into_iter();
        fields.any(|(_, id)| !context.tables.field(&id).spent_under.is_empty())
    });
    if (roots | context.recorded | world.fresh | world.signers).has(vault)
        || is_from_vault
        || is_opened
    {
        return None;
    }
    let holders = roots | (context.written & own_accounts(context));
    let is_token = payment.is("token.transfer");
    let is_ours = |world: &Assumptions| {
        context.trust(world, holders).anchored.has(vault)
            || context.is_pinned(world, vault) && !payment.is("token.burn")
    };
    let is_right_mint = |world: &Assumptions| {
        let trust = context.trust(world, holders);
        let mut mints = world.equals(token_field(context, vault, "mint"));
        !is_token
            || trust.pinned.has(vault) && !is_associated(context, world, vault)
            || mints.any(|mint| {
                trust.trusts(mint)
                    || is_vetted_field(context, mint)
                    || context.terms.key_owner(mint).is_some_and(|mint| context.recorded.has(mint))
            })
            || context.is_pinned(world, vault) && !is_associated(context, world, vault)
    };
    let (name, gain) = (context.name(vault), context.effect_text(reward));
    let kind = if payment.is("token.burn") { "Mint" } else { "TokenAccount" };
    let is_custodian = is_paid_out
        || idle_pointer(context, world, own_accounts(context), |facts| {
            facts.points_to.contains(kind)
        })
        .is_some()
        || context.all.iter().any(|other| {
            other
                .payments()
                .any(|(_, out)| out.is_by_program && out.is("token") == payment.is("token"))
        });
    let (claim, proof) = match (
        context.prover.prove(effect.event.path, is_ours),
        context.prover.prove(effect.event.path, is_right_mint),
    ) {
        (Proof::Holds, Proof::Holds) => return None,
        (Proof::Holds, proof) => {
            let claim = Claim::on(context, vault, format!("`{name}` may hold any token")).field("mint").shown_by(Tampering::Reissued(vault, "mint")).explain(
                format!("Anyone can open a token account for any owner and any mint, and nothing ties the mint of `{name}` to what is given in return. A caller can pay in a worthless token, and then {gain}."),
                format!("Compare the address or the mint of `{name}` with state that is tied to what is paid out."),
            );
            (claim, proof)
        }
        (proof, _) => {
            let claim = Claim::on(context, vault, format!("The caller chooses `{name}`, and so what the payment is worth")).shown_by(Tampering::swap(vault)).explain(
                format!("Nothing ties `{name}` to the program's state. A caller can pass an account of their own, lose nothing of value, and still {gain}."),
                format!("Compare `{name}` with the address that the state stores, or derive it from the state's address."),
            );
            (claim, proof)
        }
    };
    // A tie that one branch happens to make is no stand-in for a comparison that others always make.
    let is_habit =
        |facts: &FieldFacts| facts.points_to.contains(kind) && facts.compared_in.len() > 1;
    let is_forgotten = idle_pointer(context, world, own_accounts(context), is_habit).is_some()
        && !context.is_named(world, vault);
    let proof = if is_forgotten { Proof::Lacking } else { proof };
    let claim = claim
        .through(context, effect.event, "the caller pays here".to_owned())
        .exposing(context, reward)
        .proof(proof);
    let is_commission = context
        .terms
        .contains(payment.amount, |part| context.terms[part].kind == Kind::Op(Operator::Div))
        && idle_pointer(context, world, own_accounts(context), |facts| {
            facts.points_to.contains(kind)
        })
        .is_none()
        && context.payments().any(|(_, main)| {
            !main.is_by_program
                && main.from == payment.from
                && main.to.iter().any(|to| to != vault && context.is_named(world, to))
        });
    Some(claim.doubt_if(is_commission, "it is a share beside the main payment, as a referrer's is").doubt_if(
        !is_custodian,
        "the program never pays such funds out, so the recipient may be the caller's to choose",
    ))
}

fn is_vetted_field(context: &Context, term: Term) -> bool {
    context.terms.stored_field(term).is_some_and(|field| context.tables.is_vetted(&field.id.0))
}

/// Every owner has an associated account for every mint, so that address fixes neither.
fn is_associated(context: &Context, world: &Assumptions, account: AccountId) -> bool {
    let mut addresses = world.key_equals(context.terms, account).peekable();
    addresses.peek().is_some()
        && addresses.all(|address| context.terms.associated_parts(address).is_some())
}

/// The program signs for a transfer out of `source`, which it may hold more than one of.
fn payout(
    context: &Context,
    effect: &Effect,
    payment: &Payment,
    source: AccountId,
) -> Option<Claim> {
    let (holders, call) = (own_accounts(context), payment.call?);
    // An account that is its own authority is the one that the seeds give.
    if call.role("authority") == call.role("from") {
        return None;
    }
    // Seeds of another pattern cannot spend from the vault, so it is not what is meant.
    let is_vault = |facts: &FieldFacts| {
        let mut patterns = call.signers.iter().map(|address| context.seed_pattern(*address));
        facts.points_to.contains("TokenAccount")
            && (facts.spent_under.is_empty()
                || patterns.any(|own| facts.spent_under.contains(&own)))
    };
    let is_chosen_by_state = |world: &Assumptions| {
        let trust = context.trust(world, holders);
        let is_signers = world
            .equals(token_field(context, source, "owner"))
            .any(|owner| context.terms.key_owners(owner).meets(world.signers));
        let has_known_mint = world.equals(token_field(context, source, "mint")).any(|mint| {
            trust.trusts(mint)
                && context.terms.stored_field(mint).is_none_or(|field| field.id.0 != "TokenAccount")
        });
        trust.pinned.has(source)
            || context.is_named(world, source)
            || is_signers
            || has_known_mint
                && idle_pointer(context, world, holders, is_vault).is_none_or(|(holder, field)| {
                    // An address that is being replaced says nothing of this call's source.
                    context.writes(holder).any(|(_, name, _)| *name == field)
                })
    };
    let proof = Some(context.prover.prove(effect.event.path, is_chosen_by_state))
        .filter(|proof| *proof != Proof::Holds)?;
    let case = context.prover.at(effect.event.path)?;
    let name = context.name(source);
    let is_pulled = payment.to.iter().all(|to| {
        !context.fields_naming(case.on_every_path(), to).is_empty()
            && context
                .fields_naming(case.on_every_path(), to)
                .iter()
                .all(|(_, id)| id.0 != "TokenAccount")
    });
    let pointer = idle_pointer(context, case.on_every_path(), holders, is_vault);
    // A rescue of stray funds must take from any account but the vault.
    let is_excluded = case.on_every_path().literals.iter().any(|(test, holds)| {
        !holds
            && context.terms[*test]
                .args
                .iter()
                .any(|side| context.terms.key_owner(*side) == Some(source))
            && context.terms[*test]
                .args
                .iter()
                .any(|side| context.terms.stored_field(*side).is_some())
    });
    if pointer.is_none() && !is_pulled || is_excluded {
        return None;
    }
    let stored = pointer.map_or("the signer's own account".to_owned(), |(holder, field)| {
        format!("`{}.{field}`", context.name(holder))
    });
    let claim = Claim::on(context, source, format!("The program signs for a transfer out of any `{name}`")).shown_by(Tampering::swap(source)).explain(
        format!("`{name}` is never required to be {stored}. A caller can pass any token account that the program's authority can spend from, and have it debited instead."),
        format!("Require that `{name}` is {stored}."),
    );
    let is_sweep =
        context.terms.stored_field(payment.amount).is_some_and(|field| field.account == source)
            && payment.to.iter().all(|to| context.is_pinned(case.on_every_path(), to));
    Some(
        claim
            .graded(Level::High, Level::Medium)
            .exposing(context, effect)
            .proof(proof)
            .doubt_if(is_sweep, "all of it goes to a fixed account, as when rewards are swept"),
    )
}

/// The program pays on behalf of no signer's own account, into one that a sibling branch pins.
fn sweep(context: &Context, effect: &Effect, payment: &Payment) -> Option<Claim> {
    let recipient = payment.to.only()?;
    let is_named = |world: &Assumptions| {
        !context.fields_naming(world, recipient).is_empty()
            || context.has_derived_address(world, recipient)
    };
    let is_named_somewhere = context.tests().any(|(_, test)| {
        let sides = &context.terms[test].args;
        sides.iter().any(|side| context.terms.key_owner(*side) == Some(recipient))
            && sides.iter().any(|side| context.terms.stored_field(*side).is_some())
    });
    let is_required_somewhere = is_named_somewhere && is_named(context.on_some_path());
    Some(
        context.prover.prove(effect.event.path, |world| !is_required_somewhere || is_named(world)),
    )
    .filter(|proof| *proof != Proof::Holds)?;
    let name = context.name(recipient);
    let claim = Claim::on(context, recipient, format!("`{name}` is compared with the state on one branch only")).shown_by(Tampering::swap(recipient)).explain(
        format!("On another branch the program pays into `{name}` without that comparison, so the caller chooses who is paid."),
        format!("Make the comparison of `{name}` before the branch."),
    );
    Some(claim.graded(Level::High, Level::Medium).exposing(context, effect))
}

/// The program pays two accounts of the caller's choice, and stores a payee that it never looks at.
fn diverted_fee(context: &Context) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let is_free = |account: &AccountId| {
        !context.is_named(world, *account)
            && !world.signers.has(*account)
            && world.equals(token_field(context, *account, "owner")).next().is_none()
    };
    let paid = context.payments().filter(|(_, payment)| {
        payment.is_by_program && payment.amount != Term::OPAQUE && !payment.is("token.burn")
    });
    let mut free: Vec<_> = paid
        .filter_map(|(effect, payment)| {
            Some((effect, payment.to.only().filter(is_free)?, terms.is_argument(payment.amount)))
        })
        .collect();
    free.dedup_by_key(|(_, recipient, _)| *recipient);
    let (effect, recipient, _) =
        free.iter().find(|(.., is_asked_for)| !is_asked_for).filter(|_| free.len() > 1)?;
    let (holder, field) = own_accounts(context).iter().find_map(|holder| {
        let is_never_read = |id: &FieldId| {
            context.all.iter().all(|other| other.fields_read.iter().all(|read| read.id.1 != id.1))
        };
        let mut fields = context.tables.fields_of(context.own_type(holder)?);
        let (id, _) = fields.find(|(id, facts)| {
            facts.comes_from(Origin::OtherKey)
                && facts.points_to.contains("TokenAccount")
                && is_never_read(id)
        })?;
        Some((context.name(holder), &id.1))
    })?;
    let name = context.name(*recipient);
    let claim = Claim::on(context, *recipient, format!("The caller chooses every account that is paid, though `{holder}.{field}` names one")).field(field).explain(
        format!("`{holder}.{field}` stores a token account and is not compared with any recipient here, so a caller can send its share, such as the payment to `{name}`, to themselves."),
        format!("Require that the recipient of the fee is `{holder}.{field}`."),
    );
    Some(claim.graded(Level::Medium, Level::High).exposing(context, effect))
}

/// The program spends as everyone's delegate, and the signer need not own what it spends.
fn pulled(context: &Context, effect: &Effect, payment: &Payment) -> Option<Claim> {
    let (terms, world) = (context.terms, context.on_some_path());
    let source = payment.from.only().filter(|_| payment.is_by_program)?;
    let is_spent = payment.is("token.burn") || payment.is("token.transfer");
    let is_shared =
        payment.call?.signers.iter().all(|address| {
            terms[*address].args.first().is_some_and(|seeds| terms.is_constant(*seeds))
        });
    let is_kept =
        payment.to.iter().all(|to| context.is_pinned(world, to) || payment.is("token.burn"));
    if !is_spent
        || !is_shared
        || !is_kept
        || context.is_named(world, source)
        || context.reads(source, "owner")
    {
        return None;
    }
    let signer = idle_signers(context).iter().next()?;
    let (name, signer) = (context.name(source), context.name(signer));
    let title = format!("`{signer}` need not own `{name}`, which the program spends from");
    let description = format!(
        "The program signs with an address that all users approve, and `{signer}` is tied to nothing. A caller can name the account of anyone with an open approval, and then {}.",
        context.effect_text(effect)
    );
    let fix = format!("Require that the owner of `{name}` is `{signer}`.");
    let claim = Claim::on(context, source, title).field("owner").explain(description, fix);
    Some(claim.graded(Level::High, Level::Medium).exposing(context, effect))
}
