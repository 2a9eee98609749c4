use std::collections::BTreeSet;

use super::shared::{Creations, Seed};
use super::{Claim, Context, Rule};
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{AccountId, Kind, Name, Shape, Term};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

pub(super) const RULE: Rule = Rule {
    class: Class::PdaSeedCollision,
    summary: "Different things can get one address, or share one authority",
    page: include_str!("../../../rules/pda-seed-collision.md"),
    check,
};

fn prefix<'f>(seeds: &[Seed<'f>]) -> &'f str {
    if let [Seed::Text(text), ..] = seeds { text } else { "" }
}

fn all_creations<'f>(readings: &[InstructionFacts<'f>]) -> Creations<'f> {
    let mut all = Creations::new();
    for (at, reading) in readings.iter().enumerate() {
        for (account, seeds) in creations(reading) {
            all.entry(prefix(&seeds)).or_default().push((at, account, seeds));
        }
    }
    all
}

fn check(context: &Context) -> Vec<Claim> {
    let created = creations(context.facts);
    let mut claims: Vec<_> =
        created.iter().filter_map(|(account, seeds)| collision(context, *account, seeds)).collect();
    claims.extend(shared_authorities(context));
    claims
}

fn creations<'f>(reading: &InstructionFacts<'f>) -> Vec<(AccountId, Vec<Seed<'f>>)> {
    let (terms, world) = (reading.terms, reading.on_some_path());
    let seed = |term: Term| match (&terms[term].kind, terms[term].shape) {
        (Kind::Text(text), _) => Seed::Text(text),
        _ if terms.is_constant(term) => Seed::Constant(reading.instruction.describe(term, 2)),
        (Kind::Call(name), _) if name == "decimal" => Seed::Unsized,
        (Kind::Key(_), _) => Seed::Bytes(32),
        (_, Shape::Unsigned(bits) | Shape::Signed(bits)) => Seed::Bytes(u32::from(bits) / 8),
        (_, Shape::Unsized)
            if !matches!(terms[term].kind, Kind::Slice) && terms.is_argument(term) =>
        {
            Seed::Unsized
        }
        (Kind::Arg(_), Shape::Other) => Seed::Bytes(32),
        _ => Seed::Unknown,
    };
    let created = (world.fresh | reading.noted("created if needed")).iter().filter_map(|account| {
        let address =
            world.key_equals(terms, account).find(|address| match terms.parts(*address) {
                (Kind::Pda, [seeds, _, Term::PROGRAM_ID]) => terms[*seeds].kind == Kind::List,
                _ => false,
            })?;
        Some((account, terms[terms[address].args[0]].values().map(seed).collect()))
    });
    created.collect()
}

/// Whether an argument is one of the account's seeds.
fn is_aimed(reading: &InstructionFacts, account: AccountId) -> bool {
    let terms = reading.terms;
    let addresses = reading.on_some_path().key_equals(terms, account);
    addresses
        .filter(|address| terms[*address].kind == Kind::Pda)
        .any(|address| terms[terms[address].args[0]].values().any(|seed| terms.is_argument(seed)))
}

fn collision<'f>(
    context: &Context<'_, 'f>,
    account: AccountId,
    seeds: &[Seed<'f>],
) -> Option<Claim> {
    let name = context.name(account);
    let claim = |title: String, cause: String, fix: &str| {
        Some(
            Claim::on(context, account, title)
                .explain(
                    format!(
                        "{cause} Whoever creates one of them first blocks the other, or passes \
                         for it."
                    ),
                    fix.to_owned(),
                )
                .gaining(Gain::Setting),
        )
    };
    if seeds.windows(2).any(|pair| pair == [Seed::Unsized, Seed::Unsized]) {
        let cause = format!(
            "Seeds are joined with no separator, and two neighbours among those of `{name}` have \
             no fixed length, so (\"ab\", \"c\") and (\"a\", \"bc\") give one address."
        );
        return claim(
            format!("Different seeds give `{name}` one address"),
            cause,
            "Hash each seed of variable length, or put its length before it.",
        );
    }
    let (all, start) =
        (context.shared.creations.get_or_init(|| all_creations(context.all)), prefix(seeds));
    let near = all
        .range(start..)
        .take_while(|(first, _)| **first == start || !start.is_empty() && first.starts_with(start));
    let others = near
        .flat_map(|(_, created)| created)
        .filter(|(at, ..)| *at != context.position)
        .map(|(at, account, seeds)| (*at, &context.all[*at], (*account, &seeds[..])));
    let (_, other, (other_account, _)) =
        others.into_iter().find(|(at, other, (other_account, other_seeds))| {
            let (own_types, other_types) = (context.types(account), other.types(*other_account));
            let is_other_type = !own_types.is_empty()
                && !other_types.is_empty()
                && own_types.is_disjoint(other_types)
                && context.own_type(account).is_some();
            // Of the two, the one that a caller can aim is reported. Their order has no say.
            let fields = |types: &BTreeSet<Name>| {
                types
                    .iter()
                    .filter_map(|ty| context.program.program.layouts.get(ty))
                    .flat_map(|layout| &layout.fields)
                    .map(|field| (&field.ty, &field.name))
                    .collect::<Vec<_>>()
            };
            let is_first = (!is_aimed(context.facts, account), fields(own_types), *at)
                < (!is_aimed(other, *other_account), fields(other_types), context.position);
            let is_alike = is_first
                && is_other_type
                && seeds == *other_seeds
                && !seeds.contains(&Seed::Unknown)
                && !is_keyed_by_state(context, context.facts, account)
                && !is_keyed_by_state(context, other, *other_account);
            let can_spell = match (seeds, *other_seeds) {
                ([Seed::Text(short), Seed::Unsized], [Seed::Text(long), ..]) => {
                    long.len() > short.len() && long.starts_with(short)
                }
                _ => false,
            };
            is_alike || can_spell
        })?;
    let cause = format!(
        "The seeds of `{name}` can spell the same bytes as those of `{}` in `{}`.",
        other.name(other_account),
        other.instruction.name
    );
    claim(
        format!("`{name}` can take the address of another kind of account"),
        cause,
        "Give each kind of account a first seed that is no prefix of another's.",
    )
}

/// Seeds that hold the address of a typed account cannot be made to match those for another type.
fn is_keyed_by_state(context: &Context, reading: &InstructionFacts, account: AccountId) -> bool {
    let is_state = |seed| reading.types(seed).iter().any(|ty| context.program.is_own(ty));
    let mut addresses = reading.on_some_path().key_equals(reading.terms, account);
    addresses.any(|address| reading.terms[address].accounts.iter().any(is_state))
}

/// The program signs with seeds that a stranger can copy into an account of their own.
fn shared_authorities(context: &Context) -> Vec<Claim> {
    let terms = context.terms;
    let claims = context.payments().filter(|(_, payment)| payment.is_by_program).filter_map(
        |(effect, payment)| {
            let call = payment.call?;
            let (authority, seeds) = (
                terms.key_owner(call.role("authority")?)?,
                terms[*call.signers.first()?].args.first().copied()?,
            );
            let mut variable = terms[seeds].values().filter(|seed| !terms.is_constant(*seed));
            let field =
                terms.stored_field(variable.next().filter(|_| variable.next().is_none())?)?;
            let facts = context.program.field(&field.id);
            // A state at the address of those very seeds exists once for them.
            let is_unique =
                context.on_some_path().key_equals(terms, field.account).next().is_some()
                    || context.all.iter().any(|other| {
                        creations(other)
                            .iter()
                            .any(|(created, _)| other.is_a(*created, &field.id.0))
                    });
            let is_copyable = context.program.is_open(&field.id.0)
                && context.program.is_key(&field.id)
                && !facts.is_authority()
                && !facts.points_to.contains(&field.id.0)
                && !is_unique
                && authority != field.account;
            let (name, holder) = (context.name(authority), context.name(field.account));
            let claim = Claim::on(
                context,
                authority,
                format!("`{name}` is shared by every `{holder}` with the same `{}`", field.id.1),
            )
            .explain(
                format!(
                    "Anyone can create a `{holder}` with the same `{}`, and the program then \
                     signs for it with the same address, so that {}.",
                    field.id.1,
                    context.effect_text(effect)
                ),
                format!("Derive `{name}` from the address of `{holder}`."),
            );
            is_copyable.then(|| claim.gaining(Gain::FundsLater).exposing(context, effect))
        },
    );
    claims.collect()
}
