use super::{Claim, Context, Rule, Tampering};
use crate::analysis::engine::derive::{Assumptions, Effect, Proof};
use crate::analysis::engine::facts::{Cpi, Kind, Term, Traits};
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::ArbitraryCpi,
    summary: "The caller chooses which program is called",
    page: include_str!("../../../rules/arbitrary-cpi.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let calls = context.effects.iter().filter_map(|effect| Some((effect, effect.call()?)));
    let targets = calls.flat_map(|(effect, call)| {
        context
            .terms
            .alternatives(call.program)
            .into_iter()
            .map(move |(_, program)| (effect, call, program))
    });
    targets.filter_map(|(effect, call, program)| judge(context, effect, call, program)).collect()
}

fn judge(context: &Context, effect: &Effect, call: &Cpi, program: Term) -> Option<Claim> {
    let terms = context.terms;
    let program = builders_program(context, program).unwrap_or(program);
    let account = terms.key_owner(program);
    if account.is_none() && !terms.is_argument(program) {
        return None;
    }
    let is_fixed = |world: &Assumptions| {
        world
            .equals(|term| term == program)
            .any(|other| terms.key_owner(other).is_none() && !terms.is_argument(other))
            || is_owner_of_checked(context, world, program)
            || is_owner_of_pinned(context, world, program)
    };
    let proof = Some(context.prover.prove(effect.event.path, is_fixed))
        .filter(|proof| *proof != Proof::Holds)?;
    let name =
        account.map_or_else(|| context.text(program), |account| context.name(account).to_string());
    let title = format!("`{name}` can be any program");
    let claim = account.map_or_else(
        || Claim::at(effect.event.span, &name, title.clone()),
        |account| Claim::on(context, account, title.clone()).shown_by(Tampering::Program(account)),
    );
    let (rights, impact) = if call.signers.is_empty() {
        ("the signatures of this transaction", Level::Medium)
    } else {
        ("this program's own signature", Level::High)
    };
    let is_from_list = account.is_some_and(|account| {
        let is_checked = |other| context.is_named(context.on_some_path(), other);
        context.instruction.account(account).is_repeated
            || context.instruction.account(account).is_remaining
                && context.accounts().any(|other| {
                    context.instruction.account(other).is_repeated && is_checked(other)
                })
    });
    let is_callback = !call.signers.is_empty()
        && call.signers.iter().all(|address| terms.contains(*address, |seed| seed == program));
    let claim = claim
        .explain(
            format!("`{name}` is called and never compared with a known program. The caller's own program can take its place: it gets {rights}, and can report success without doing the work."),
            format!("Compare `{name}` with the address of the program that is meant before the call."),
        )
        .graded(impact, Level::High)
        .through(context, effect.event, "the call is made here".to_owned())
        .proof(proof)
        .doubt_if(is_from_list, "it comes from a list, whose entries may be checked elsewhere")
        .doubt_if(
            context.attested().is_some_and(|signed| signed.meets(terms[program].accounts)),
            "its address is part of a message that is matched against the state",
        )
        .doubt_if(is_own_wallet(context, call), "the signer owns the address that signs, as with a wallet")
        .doubt_if(is_callback, "each program gets a signature of its own, as a callback does");
    Some(claim)
}

/// By convention a builder's first argument is the program, if it takes one.
/// Only the token programs' builders are known to check it, and those have models.
fn builders_program(context: &Context, program: Term) -> Option<Term> {
    let terms = context.terms;
    let mut built = program;
    while let (Kind::Field(_), [base]) = terms.parts(built) {
        built = *base;
    }
    let (Kind::Call(_), [first, ..]) = terms.parts(built) else { return None };
    let account = terms.key_owner(*first)?;
    let is_bare = context.types(account).is_empty()
        && !(context.read | context.moved | context.on_some_path().signers).has(account);
    (is_bare && !context.instruction.account(account).is_saved).then_some(*first)
}

/// The owner of an account that the state names is as fixed as that account.
fn is_owner_of_pinned(context: &Context, world: &Assumptions, program: Term) -> bool {
    world.literals.iter().filter(|(_, holds)| *holds).any(|(term, _)| {
        let sides = &context.terms[*term].args;
        let is_pinned_owner = |side: &Term| matches!(context.terms[*side].kind, Kind::Owner(account) if context.is_pinned(world, account) && !context.on_some_path().typed.has(account));
        context.terms[*term].kind == Kind::Eq && sides.contains(&program) && sides.iter().any(is_pinned_owner) && context.effects.iter().filter_map(Effect::call).all(|call| call.operation.is_empty())
    })
}

/// It equals the owner of an account, and that owner is compared with known programs.
fn is_owner_of_checked(context: &Context, world: &Assumptions, program: Term) -> bool {
    let terms = context.terms;
    let others = |of: Term| {
        let equalities = world.literals.iter().filter(|(_, holds)| *holds);
        equalities.filter_map(move |(test, _)| match terms.parts(*test) {
            (Kind::Eq, &[one, other] | &[other, one]) if one == of => Some(other),
            _ => None,
        })
    };
    let mut owners = others(program).filter(|other| matches!(terms[*other].kind, Kind::Owner(_)));
    owners.any(|owner| others(owner).any(|known| terms.is_constant(known)))
}

/// Whether the caller writes the whole call, and it bears only a signature that is theirs to give.
fn is_own_wallet(context: &Context, call: &Cpi) -> bool {
    let (terms, world) = (context.terms, context.on_some_path());
    let is_signers = |address: &Term| {
        let wallets = terms[*address].accounts;
        let mut holders = context.strict_trust(world, wallets).anchored.iter();
        wallets
            .iter()
            .any(|wallet| context.own_type(wallet).is_some() && !context.is_singleton(wallet))
            && holders.any(|holder| context.on_every_path().signers.has(holder))
    };
    let inputs = &terms[call.inputs];
    call.operation.is_empty()
        && !call.signers.is_empty()
        && call.signers.iter().all(is_signers)
        && inputs.traits.has(Traits::ARG)
        && context.effects.len() == 1
}
