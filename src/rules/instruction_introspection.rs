use std::ops::Range;

use super::{Claim, Context, Rule};
use crate::engine::facts::{Event, Kind, Term};
use crate::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::InstructionIntrospection,
    summary: "Another instruction of the transaction is trusted without being identified",
    page: include_str!("../../rules/instruction-introspection.md"),
    check,
};

/// The bytes of each verifier's instruction that say where the key and the message lie.
const HEADERS: [(&str, Range<i128>); 3] =
    [("ed25519", 2..16), ("secp256r1", 2..16), ("secp256k1", 1..12)];

fn check(context: &Context) -> Vec<Claim> {
    context
        .notes("introspection")
        .filter(|(_, other)| context.matters(*other))
        .filter_map(|(event, other)| judge(context, event, other))
        .collect()
}

fn judge(context: &Context, event: &Event, other: Term) -> Option<Claim> {
    let terms = context.terms;
    let is_part = |term: Term, name: &str| matches!(terms.parts(term), (Kind::Field(field), [base]) if field == name && *base == other);
    let is_used = |name: &str| {
        (0..terms.0.len() as u32).map(Term).any(|term| is_part(term, name) && context.matters(term))
    };
    let comparisons = || {
        context.tests().filter(|(_, test)| terms[*test].kind == Kind::Eq).flat_map(|(_, test)| {
            [(terms[test].args[0], terms[test].args[1]), (terms[test].args[1], terms[test].args[0])]
        })
    };
    let program = comparisons()
        .find(|(side, _)| is_part(*side, "program_id"))
        .map(|(_, program)| context.text(program).to_lowercase());
    let header = HEADERS.into_iter().find_map(|(verifier, header)| {
        program.as_ref().is_some_and(|program| program.contains(verifier)).then_some(header)
    });
    let (is_verifier, header) = (header.is_some(), header.unwrap_or_default());
    let data_tests: Vec<_> = comparisons()
        .filter(|(side, _)| terms.contains(*side, |part| is_part(part, "data")))
        .collect();
    let range = |side: Term| match terms.parts(super::arithmetic::bare(terms, side)) {
        (Kind::Slice, [_, start, end]) => {
            Some((terms.int(*start)?, terms.int(*end).unwrap_or(i128::MAX)))
        }
        (Kind::Index, [_, at]) => terms.int(*at).map(|at| (at, at + 1)),
        _ => None,
    };
    let ranges: Option<Vec<_>> = data_tests
        .iter()
        .filter(|(side, _)| !matches!(&terms[*side].kind, Kind::Call(name) if name == "len"))
        .map(|(side, _)| range(*side))
        .collect();
    let (title, cause, fix) = match ranges {
        _ if matches!(&terms[super::arithmetic::bare(terms, terms[other].args[1])].kind, Kind::Call(name) if name == "current_index") =>
        {
            return None;
        }
        _ if program.is_none()
            && (is_used("data") || is_used("accounts"))
            && !is_used("program_id") =>
        {
            (
                "An inspected instruction can belong to any program",
                "Its data is believed, and its program is never compared, so a program that does nothing can carry the same bytes",
                "Compare its `program_id` with the program that is meant.",
            )
        }
        _ if terms.int(terms[other].args[1]).is_some() && !is_verifier && is_used("data") => (
            "An instruction is looked for at a fixed position",
            "One such instruction then serves every call of this one in the transaction",
            "Find it relative to the current index, with `get_instruction_relative`.",
        ),
        Some(_) if is_verifier && !is_used("data") => (
            "Any valid signature passes",
            "The verifier's instruction is only required to be there; neither its key nor its message is read",
            "Compare the public key and the message in its data, and the offsets that point to them.",
        ),
        Some(ranges)
            if is_verifier
                && !ranges.is_empty()
                && !ranges
                    .iter()
                    .any(|(start, end)| *start < header.end && *end > header.start) =>
        {
            (
                "The offsets of a signature check are not compared",
                "The key and message are read at fixed places, while the header can point the verifier at other bytes, or at another instruction",
                "Require the expected offsets, and that each instruction index names the verifier's own instruction.",
            )
        }
        Some(ranges)
            if is_verifier
                && !ranges.is_empty()
                && ranges.iter().filter(|(start, _)| *start >= header.end).count() < 2 =>
        {
            (
                "Only one of a signature's key and message is compared",
                "A signature by any key, or over any message, then passes",
                "Compare both the public key and the message in its data.",
            )
        }
        _ => return None,
    };
    let effect = context
        .effects
        .iter()
        .find(|effect| effect.payment().is_some())
        .or(context.effects.first())?;
    let claim = Claim::in_code(context, event, title.to_owned()).explain(
        format!("{cause}. On that word, {}.", context.effect_text(effect)),
        fix.to_owned(),
    );
    let is_passed_whole = terms.0.iter().any(|node| {
        matches!(&node.kind, Kind::Call(name) if name != "len")
            && node.args.iter().any(|arg| *arg == other || is_part(*arg, "data"))
    });
    Some(
        claim.graded(Level::High, Level::Medium).exposing(context, effect).doubt_if(
            is_passed_whole,
            "the instruction went into a function that was not followed",
        ),
    )
}
