use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::{Assumptions, Proof};
use crate::analysis::engine::facts::{Action, Event, Kind, Term};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::NonCanonicalBump,
    summary: "The caller chooses a bump, so several addresses pass for one",
    page: include_str!("../../../rules/non-canonical-bump.md"),
    check,
};

fn check(context: &Context) -> Vec<Claim> {
    let derived =
        context.events(
            |action| if let Action::Derive { address } = action { Some(*address) } else { None },
        );
    let creations = context.effects.iter().filter_map(|effect| {
        Some((effect.event, effect.call().filter(|call| call.role("created").is_some())?))
    });
    let signed = creations
        .flat_map(|(event, call)| call.signers.iter().map(move |address| (event, *address)));
    derived.chain(signed).filter_map(|(event, address)| judge(context, event, address)).collect()
}

fn judge(context: &Context, event: &Event, address: Term) -> Option<Claim> {
    let terms = context.terms;
    let (Kind::Pda, &[seeds, bump, _]) = terms.parts(address) else { return None };
    let case = context.prover.at(event.path)?;
    let account = case
        .on_some_path()
        .equals(|term| term == address)
        .find_map(|other| terms.key_owner(other))?;
    let chosen = terms.plain_inputs(bump).into_iter().find(|input| terms.is_argument(*input));
    let stored = terms
        .stored_field(bump)
        .filter(|field| field.account != account && is_unchecked_argument(context, &field.id));
    if chosen.is_none() && stored.is_none() {
        return None;
    }
    // An account that must exist can only be one that the program created.
    let must_exist = (case.on_every_path().typed | case.on_every_path().owned).has(account)
        && !(case.on_some_path().fresh | context.noted("created if needed")).has(account);
    // Only the program that an address belongs to can sign with it, whatever its bump.
    let is_voice =
        case.on_every_path().signers.has(account) && terms[address].args[2] != Term::PROGRAM_ID;
    if is_voice
        || must_exist && context.program.is_created_canonically(&context.seed_pattern(address))
    {
        return None;
    }
    let is_only_one = |world: &Assumptions| {
        let is_canonical = |other: Term| {
            other != address && !terms.is_argument(other) && terms.key_owner(other).is_none()
        };
        world.equals(|term| Some(term) == chosen).any(is_canonical)
            || world.key_equals(terms, account).any(is_canonical)
    };
    // An authority for one new account is as good with any bump, once that bump is stored.
    let is_recorded =
        context.effects.iter().any(|effect| effect.call().is_none() && effect.value() == bump)
            || stored.is_some();
    let is_per_instance = terms[seeds].accounts.iter().any(|seed| {
        context.own_type(seed).is_some() && context.written.has(seed)
            || stored.as_ref().is_some_and(|field| field.account == seed)
    });
    let is_set_once = context.written.iter().any(|state| context.is_singleton(state));
    if is_recorded
        && (is_per_instance || is_set_once)
        && context.own_type(account).is_none()
        && !case.on_some_path().fresh.has(account)
    {
        return None;
    }
    let proof = Some(context.prover.prove(event.path, is_only_one))
        .filter(|proof| *proof != Proof::Holds)?;
    let effect = context.effects_after(account).first().copied().or(context.effects.first())?;
    let is_one_of_signers = terms[seeds].accounts.meets(case.on_every_path().signers)
        && terms
            .arguments_in(seeds)
            .iter()
            .any(|it| Some(*it) != chosen && terms[*it].shape.bits().is_some());
    let (name, bump) = (context.name(account), context.text(bump));
    let claim = Claim::on(context, account, format!("The caller chooses the bump of `{name}`"))
        .explain(
            format!(
                "The address of `{name}` is derived with `{bump}`, which comes from instruction \
                 data. About half of all bumps give a valid address, so one set of seeds has many \
                 accounts, and whatever should exist once can exist many times."
            ),
            "Derive the address with `find_program_address` (in Anchor, `bump` with no value), or \
             use a bump that was stored from it."
                .to_owned(),
        );
    Some(
        claim
            .gaining(Gain::Setting)
            .through(context, event, "the address is derived here".to_owned())
            .exposing(context, effect)
            .proof(proof)
            .doubt_if(is_one_of_signers, "the signer can have many such accounts anyway"),
    )
}

/// Whether some instruction stores an argument in the field without deriving anything from it.
fn is_unchecked_argument(
    context: &Context,
    field: &crate::analysis::engine::derive::FieldId,
) -> bool {
    let writers = context
        .program
        .field(field)
        .writers
        .iter()
        .filter(|(_, origin)| *origin == crate::analysis::engine::derive::Origin::Argument);
    writers.map(|(at, _)| &context.all[*at]).any(|writer| {
        let values = writer
            .written
            .iter()
            .flat_map(|account| writer.writes(account))
            .filter(|(_, name, _)| **name == field.1);
        values
            .map(|(.., value)| value)
            .any(|value| writer.on_some_path().equals(|term| term == value).next().is_none())
    })
}
