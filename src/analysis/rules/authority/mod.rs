//! Finds the effects that need someone's consent and get none. Three rules share the answer.

mod roles;
mod stakes;

pub(super) use self::roles::idle_signers;
use self::roles::{claim_to_authority, ignores_a_payee, is_set_up, lost_authority};
use self::stakes::{Stakes, stakes};
pub(super) use self::stakes::{caller_pays, is_inbound};
use super::context::Context;
use super::exposure::{Cause, Exposure};
use crate::analysis::engine::derive::{Assumptions, Change, Effect, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Cpi, Kind, Operator, Term};

/// An instruction that sets more fields than this at once is no mere setter.
const SETTER_WRITES: usize = 4;

impl<'c, 'f> Context<'c, 'f> {
    /// The effects that need an authority and lack one.
    pub(super) fn exposures(&self) -> &[Exposure<'c, 'f>] {
        self.exposures.get_or_init(|| exposures(self))
    }
}

fn exposures<'c, 'f>(context: &Context<'c, 'f>) -> Vec<Exposure<'c, 'f>> {
    let changed = context.written
        | context
            .accounts()
            .filter(|account| context.on_some_path().fresh.has(*account))
            .collect::<AccountSet>();
    let mut effects: Vec<_> = context.reading().effects.iter().collect();
    effects.sort_by_key(|effect| effect.payment().is_none());
    let (mut found, mut cleared) = (Vec::<Exposure>::new(), rustc_hash::FxHashSet::default());
    let mut routine = rustc_hash::FxHashSet::default();
    for effect in effects {
        let Some(at_risk) = at_risk(context, effect) else { continue };
        let roots = if is_taking(context, effect) {
            at_risk
        } else {
            at_risk | changed | debited(context) | entitling(context, effect)
        };
        // One write that the program computes stands for all such writes to the account.
        let is_routine = matches!(effect.change, Change::Write { value, .. } if context.terms.plain_inputs(value).is_empty());
        if is_routine && !routine.insert(at_risk) {
            continue;
        }
        if cleared.contains(&(roots, effect.event.path))
            || found.iter().any(|known| at_risk.has(known.subject) && known.doubt.is_none())
        {
            continue;
        }
        let proof =
            context.prover.prove(effect.event.path, |world| has_authority(context, world, roots));
        match (proof, context.prover.at(effect.event.path)) {
            (Proof::Partly | Proof::Lacking, Some(case)) => found.extend(explain(
                context,
                effect,
                at_risk,
                roots,
                proof,
                [case.on_every_path(), case.on_some_path()],
            )),
            _ => cleared.extend([(roots, effect.event.path)]),
        }
    }
    let otherwise = other_consent(context);
    found.iter_mut().for_each(|exposure| exposure.doubt = exposure.doubt.or(otherwise));
    // One missing tie is one fault, however many effects it exposes.
    found.sort_by_key(|exposure| (exposure.doubt.is_some(), exposure.proof != Proof::Lacking));
    let mut causes = Vec::new();
    found.retain(|exposure| {
        exposure.cause == Cause::Overwritten
            || !causes.contains(&exposure.cause) && {
                causes.push(exposure.cause);
                true
            }
    });
    found
}

/// A kind of consent that the instruction asks for, and that is no single signature.
fn other_consent(context: &Context) -> Option<&'static str> {
    let world = context.on_some_path();
    let is_member =
        |signer| context.instruction.account(signer).is_repeated && context.is_named(world, signer);
    // Who can get such a record is the other program's affair.
    let is_record = |account: AccountId| {
        let is_signers = |address: Term| {
            context.terms[address].kind == Kind::Pda
                && context.terms[address].accounts.meets(context.on_every_path().signers)
                && context.terms.associated_parts(address).is_none()
        };
        context.own_type(account).is_none()
            && !context.is_a(account, "TokenAccount")
            && context.on_every_path().typed.has(account)
            && world.key_equals(context.terms, account).any(is_signers)
    };
    match () {
        () if context.accounts().any(is_record) => {
            Some("the signer has a record in another program")
        }
        () if context.on_every_path().signers.iter().any(|signer| is_weighed(context, signer)) => {
            Some("the signer's key is compared, and the outcome is used in arithmetic")
        }
        () if context.attested().is_some() => {
            Some("a proof or a foreign signature is matched against the state")
        }
        () if world.signers.iter().any(is_member) => Some("a loop looks for members' signatures"),
        () => None,
    }
}

/// Whether some number is chosen by comparing the signer's key, as a mask of permissions is.
fn is_weighed(context: &Context, signer: AccountId) -> bool {
    let terms = context.terms;
    let choices = terms.0.iter().filter(|node| node.kind == Kind::Choice);
    choices.flat_map(|node| node.arms()).any(|(condition, value)| {
        terms.int(value).is_some()
            && terms[condition].accounts.has(signer)
            && terms.contains(condition, |test| {
                terms[test].kind == Kind::Eq
                    && terms[test].args.iter().any(|side| terms.key_owner(*side) == Some(signer))
            })
    })
}

/// The accounts that stand to lose by the effect. `None` if it is the caller's own affair.
fn at_risk(context: &Context, effect: &Effect) -> Option<AccountSet> {
    let signing = |call: &Cpi| {
        call.signers.iter().map(|address| context.terms[*address].accounts).collect::<AccountSet>()
    };
    match &effect.change {
        Change::Write { account, .. } => Some((*account).into()),
        Change::Pay(payment) if payment.is_by_program => {
            Some(payment.from | payment.call.map(signing).unwrap_or_default())
        }
        Change::Call(call)
            if !call.signers.is_empty()
                && !call.operation.starts_with("system")
                && !call.operation.starts_with("token.open")
                && call.operation != "token.prepare" =>
        {
            Some(signing(call))
        }
        _ => None,
    }
    .filter(|accounts| !accounts.is_empty())
}

/// Taking a chosen amount off a balance needs the consent of that very account's holder,
/// unless it is a total that moves along with the signer's own share.
fn is_taking(context: &Context, effect: &Effect) -> bool {
    let Change::Write { account, value, .. } = effect.change else { return false };
    let taken = |value: Term| match context.terms.parts(value) {
        (Kind::Op(Operator::Sub), [_, amount]) => {
            Some(*amount).filter(|amount| context.terms.is_argument(*amount))
        }
        _ => None,
    };
    let is_shared = |other: &Effect| matches!(other.change, Change::Write { account: second, value, .. } if second != account && taken(value).is_some());
    taken(value).is_some()
        && context.payments().next().is_none()
        && !context.effects.iter().any(is_shared)
}

fn debited(context: &Context) -> AccountSet {
    context
        .payments()
        .filter(|(_, payment)| payment.call.is_none())
        .map(|(_, payment)| payment.from)
        .collect()
}

/// The accounts that say how much is due.
fn entitling(context: &Context, effect: &Effect) -> AccountSet {
    effect.payment().map(|payment| context.terms[payment.amount].accounts).unwrap_or_default()
}

fn has_authority(context: &Context, world: &Assumptions, roots: AccountSet) -> bool {
    let is_vetted = |account: &AccountId| {
        context.types(*account).iter().any(|ty| context.tables.is_vetted(ty) || ty == "ProgramData")
    };
    // A new account's own key signs for its creation, and for nothing else.
    let signers = world.signers - world.fresh;
    !signers.is_empty()
        && context
            .trust(world, roots | context.accounts().filter(is_vetted).collect::<AccountSet>())
            .anchored
            .meets(signers)
}

fn explain<'c, 'f>(
    context: &Context<'c, 'f>,
    effect: &'c Effect<'f>,
    at_risk: AccountSet,
    roots: AccountSet,
    proof: Proof,
    [certain, possible]: [&Assumptions; 2],
) -> Option<Exposure<'c, 'f>> {
    let is_new = |account: AccountId| {
        context.is_new(possible, account)
            && context.prover.prove(effect.event.path, |world| {
                world.fresh.has(account) || !possible.fresh.has(account)
            }) != Proof::Lacking
    };
    let is_creation = match effect.change {
        Change::Write { account, .. } => is_new(account),
        _ => (at_risk & context.written).iter().any(is_new),
    };
    // Whoever is named by the state that a new account hangs on may have to agree to it.
    let is_state = |account: &AccountId| {
        context.own_type(*account).is_some()
            && (is_creation
                || context.types(*account).iter().any(|ty| context.tables.is_vetted(ty)))
    };
    let roots = roots | context.accounts().filter(is_state).collect::<AccountSet>();
    let anchored = context.trust(possible, roots).anchored
        - (certain.signers - context.trust(certain, roots).anchored);
    let holds_state = |account: &AccountId| {
        context.own_type(*account).is_some()
            || context.read.has(*account) && context.types(*account).is_empty()
    };
    let near = context.trust(possible, at_risk).anchored;
    let subject = [at_risk, near]
        .into_iter()
        .flat_map(AccountSet::iter)
        .find(holds_state)
        .or(at_risk.iter().next())?;
    let stakes =
        if is_creation { Stakes::None } else { stakes(context, effect, possible, anchored) };
    let doubt = (stakes == Stakes::Unclear)
        .then_some("the caller chooses little here, so it may be open to all by design");
    let exposure = |cause, doubt| Some(Exposure { effect, subject, cause, proof, doubt });

    let claimants = (anchored - certain.signers).iter().filter_map(|account| {
        Some((account, claim_to_authority(context, possible, account, stakes)?))
    });
    if let Some((account, doubt)) = claimants.min_by_key(|(account, doubt)| {
        (
            doubt.is_some(),
            context
                .fields_naming(possible, *account)
                .is_empty()
                .then_some(std::cmp::Reverse(*account)),
        )
    }) {
        // A call on one branch may happen to need the signature, which is no test of it.
        let is_tested =
            context.tests().any(|(_, test)| matches!(context.terms[test].kind, Kind::Signer(_)));
        let proof = if is_tested { proof } else { Proof::Lacking };
        return Some(Exposure { effect, subject, cause: Cause::Unsigned(account), proof, doubt });
    }
    let is_delivery = stakes == Stakes::None
        && context
            .payments()
            .any(|(_, payment)| payment.is_by_program && payment.to.meets(anchored));
    if stakes != Stakes::Chosen
        && let Some((signer, subject)) = lost_authority(context)
    {
        return Some(Exposure {
            effect,
            subject,
            cause: Cause::Untied(signer),
            proof,
            doubt: is_delivery.then_some(
                "the payment goes where the state says, so anyone may be meant to send it",
            ),
        });
    }
    if stakes == Stakes::None {
        return None;
    }
    let named = possible.signers.iter().find_map(|signer| {
        Some((
            signer,
            context
                .fields_naming(possible, signer)
                .into_iter()
                .find(|(holder, _)| !anchored.has(*holder) && !context.moved.has(*holder))?
                .0,
        ))
    });
    let recipient = effect
        .payment()
        .filter(|payment| context.terms.plain_inputs(payment.amount).is_empty())
        .and_then(|payment| payment.to.only());
    let signer = possible.signers.iter().next();
    match (named, signer, recipient) {
        _ if is_set_up(context, effect, possible)
            && (signer.is_some()
                || context.noted("created if needed").has(subject)
                || context.writes(subject).count() > SETTER_WRITES) =>
        {
            exposure(Cause::Overwritten, None)
        }
        (Some((signer, holder)), ..) => {
            let is_forgeable = context.own_type(holder).is_none_or(|ty| context.tables.is_open(ty));
            let is_listed = context.instruction.account(subject).is_remaining;
            exposure(
                Cause::Unrelated(signer, holder),
                doubt
                    .or((!is_forgeable).then_some(
                        "no instruction was seen that lets a stranger create such an account",
                    ))
                    .or(is_listed
                        .then_some("it comes from a list, which a later instruction may check")),
            )
        }
        (None, _, Some(recipient))
            if !possible.signers.has(recipient)
                && ignores_a_payee(context, subject, signer.is_some()) =>
        {
            exposure(Cause::FreeRecipient(recipient), None)
        }
        (None, Some(signer), _) => {
            // Of the accounts that change, the one that names a holder is where the tie belongs.
            let names_holder = |account: &AccountId| {
                context.own_type(*account).is_some_and(|ty| {
                    !context.tables.is_vetted(ty)
                        && context.tables.fields_of(ty).any(|(_, facts)| facts.is_authority())
                })
            };
            let subject = (context.written - possible.fresh)
                .iter()
                .filter(names_holder)
                .last()
                .filter(|_| effect.payment().is_some())
                .unwrap_or(subject);
            Some(Exposure { effect, subject, cause: Cause::Untied(signer), proof, doubt })
        }
        (None, None, _) => exposure(Cause::NoSigner, doubt),
    }
}
