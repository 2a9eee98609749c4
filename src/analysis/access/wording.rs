//! Words a condition as a guard, in one way however the code wrote it.

use heck::ToSnakeCase;
use rustc_hash::FxHashSet;

use super::guard_kind::GuardKind;
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{
    INSTRUCTION_DATA, Kind, Operator, Phrase, Shape, Term, Traits,
};

/// A value is spelled out as deeply as this, or as still keeps to so many names and numbers.
const MAX_DEPTH: usize = 3;
const MAX_LEAVES: usize = 12;
const MAX_LEAVES_OF_ADDRESS: usize = 40;

pub(super) struct Wording<'r, 'f> {
    facts: &'r InstructionFacts<'f>,
    /// The results of calls that were not followed, where the code goes on to use them.
    used_results: FxHashSet<Term>,
}

impl<'r, 'f> Wording<'r, 'f> {
    pub(super) fn new(facts: &'r InstructionFacts<'f>) -> Self {
        let reads = facts.terms.0.iter().filter(|node| matches!(node.kind, Kind::Field(_)));
        Self { facts, used_results: reads.map(|node| node.args[0]).collect() }
    }

    /// `None` for what only says that a step did not fail, or which instruction was called.
    pub(super) fn of(&self, condition: Term, holds: bool) -> Option<(GuardKind, Phrase)> {
        let (terms, node) = (self.facts.terms, &self.facts.terms[condition]);
        if node.accounts.is_empty() && !node.traits.has(Traits::ARG | Traits::SYSVAR)
            || self.is_dispatch(condition)
        {
            return None;
        }
        let value = |phrase| Some((GuardKind::Value, phrase));
        match (&node.kind, &node.args[..], holds) {
            (Kind::Signer(_), _, true) => Some((GuardKind::Signer, self.phrase(condition))),
            (Kind::Typed(_), _, true) => Some((GuardKind::Type, self.phrase(condition))),
            (Kind::Fresh(_), _, true) => Some((GuardKind::New, self.phrase(condition))),
            (Kind::Fresh(account), _, false) => {
                let account = Phrase::Account(self.facts.name(*account).clone());
                Some((GuardKind::Initialized, affixed("", account, " is not new")))
            }
            (
                Kind::Signer(_)
                | Kind::Typed(_)
                | Kind::Writable(_)
                | Kind::Info(_)
                | Kind::View(..),
                ..,
            ) => None,
            // Sides that read the same, as two rounds of a loop do, would tell a reader nothing.
            (Kind::Eq, &[left, right], _) => Some(self.equality(condition, [left, right], holds))
                .filter(|(_, it)| it.relation().is_some_and(|(left, _, right)| left != right)),
            (Kind::Lt, [small, large], _) if small == large => None,
            (Kind::Op(Operator::Sub), &[held, taken], _) => value(self.bound(held, taken, false)),
            (Kind::Lt, &[small, large], _) => value(self.bound(small, large, holds)),
            (Kind::Is(variant), &[subject], _) => match variant.as_str() {
                "Decoded" | "InRange" => None,
                "Some" if self.is_optional(subject) => value(affixed(
                    "",
                    self.phrase(subject),
                    if holds { " is passed" } else { " is left out" },
                )),
                "Some" if self.is_check(subject) => value(affixed(
                    "",
                    self.phrase(subject),
                    if holds { " succeeds" } else { " fails" },
                )),
                "Some" if terms.stored_field(subject).is_none() => None,
                _ => value(pair(
                    self.phrase(subject),
                    if holds { " is " } else { " is not " },
                    Phrase::Label(variant.clone()),
                )),
            },
            (Kind::Call(getter), &[feed, age, ..], _) if getter == "recent_price" => {
                value(pair(affixed("price_age(", self.phrase(feed), ")"), " <= ", self.phrase(age)))
            }
            _ if self.facts.notes("price").any(|(_, price)| price == condition) => None,
            _ => value(affixed(if holds { "" } else { "!" }, self.phrase(condition), "")),
        }
    }

    fn equality(&self, condition: Term, mut sides: [Term; 2], holds: bool) -> (GuardKind, Phrase) {
        let terms = self.facts.terms;
        let is_about =
            |wanted: fn(&Kind) -> bool| sides.iter().any(|side| wanted(&terms[*side].kind));
        let kind = match terms[condition].traits.has(Traits::IDENTITY) {
            _ if is_about(|kind| matches!(kind, Kind::Owner(_))) => GuardKind::Owner,
            _ if is_about(|kind| *kind == Kind::Bump) => GuardKind::Address,
            true if terms.int(sides[1]).is_none() => GuardKind::Address,
            _ => GuardKind::Value,
        };
        sides.sort_by_key(|side| terms.key_owner(*side).is_none());
        let sign = if holds { Phrase::EQUALS } else { Phrase::DIFFERS };
        (kind, pair(self.phrase(sides[0]), sign, self.phrase(sides[1])))
    }

    fn bound(&self, small: Term, large: Term, holds: bool) -> Phrase {
        let terms = self.facts.terms;
        let is_unsigned = |side: Term| matches!(terms[side].shape, Shape::Unsigned(_));
        let to_zero = |side, sign| pair(self.phrase(side), sign, Phrase::word("0"));
        match (terms.int(small), terms.int(large), holds) {
            (Some(0), _, true) if is_unsigned(large) => to_zero(large, Phrase::DIFFERS),
            (Some(0), _, false) if is_unsigned(large) => to_zero(large, Phrase::EQUALS),
            (_, Some(1), false) if is_unsigned(small) => to_zero(small, Phrase::DIFFERS),
            (_, _, true) => pair(self.phrase(small), " < ", self.phrase(large)),
            (_, _, false) => pair(self.phrase(large), " <= ", self.phrase(small)),
        }
    }

    fn is_optional(&self, handle: Term) -> bool {
        matches!(self.facts.terms[handle].kind, Kind::Info(account)
            if self.facts.instruction.account(account).is_optional)
    }

    /// Whether it is a call that is made for its failure alone, rather than to work something out.
    fn is_check(&self, call: Term) -> bool {
        let terms = self.facts.terms;
        let is_whole = |input: &Term| {
            terms[*input].traits.has(Traits::HANDLE)
                || matches!(
                    terms[*input].kind,
                    Kind::Stored(..) | Kind::Record(_) | Kind::Key(_) | Kind::Data(_)
                )
        };
        matches!(terms[call].kind, Kind::Call(_))
            && !self.used_results.contains(&call)
            && terms[call].args.iter().any(is_whole)
    }

    /// Whether the condition is on the instruction's tag, or on how much was passed.
    fn is_dispatch(&self, condition: Term) -> bool {
        let terms = self.facts.terms;
        let is_raw = |term: Term| {
            let whole = if terms[term].kind == Kind::Slice { terms[term].args[0] } else { term };
            matches!(&terms[whole].kind, Kind::Arg(name) if name == INSTRUCTION_DATA)
        };
        let is_amount = |term: &Term| match terms.parts(*term) {
            (Kind::Accounts { .. }, _) => true,
            (Kind::Call(name), [list]) if name == "len" || name == "is_empty" => {
                terms[*list].traits.has(Traits::ACCOUNTS | Traits::HANDLE) || is_raw(*list)
            }
            _ => false,
        };
        match terms.parts(condition) {
            (Kind::Is(variant), [tag]) if terms.is_argument(*tag) => {
                self.facts.instruction.name.contains(&variant.to_snake_case())
            }
            (_, sides) => is_amount(&condition) || sides.iter().any(is_amount),
        }
    }

    fn phrase(&self, term: Term) -> Phrase {
        let is_address = self.facts.terms[term].kind == Kind::Pda;
        let limit = if is_address { MAX_LEAVES_OF_ADDRESS } else { MAX_LEAVES };
        let at = |depth| self.facts.instruction.phrase(term, depth).without_casts();
        let mut shortest = at(0);
        for depth in 1..=MAX_DEPTH {
            match at(depth) {
                deeper if deeper == shortest || deeper.leaves().len() > limit => break,
                deeper => shortest = deeper,
            }
        }
        shortest
    }
}

fn pair(left: Phrase, sign: &'static str, right: Phrase) -> Phrase {
    Phrase::joined("", vec![left, right], sign, "")
}

fn affixed(before: &'static str, phrase: Phrase, after: &'static str) -> Phrase {
    Phrase::joined(before, vec![phrase], "", after)
}
