//! What a successful call has to prove.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::DEPTH;
use crate::engine::derive::Reading;
use crate::engine::facts::{AccountId, Action, Event, Kind, Name, Phrase, Shape, Term, Traits};
use crate::finding::Location;
use crate::source::Sources;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Guard {
    pub kind: GuardKind,
    pub condition: Phrase,
    /// False where only some paths need it, or another condition may stand in for it.
    pub always: bool,
    /// The accounts that it mentions. The first is the one that it is about.
    pub accounts: Vec<Name>,
    pub location: Location,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GuardKind {
    Signer,
    Owner,
    Type,
    /// The account holds no state yet.
    New,
    /// On an account's address, or on one that is stored.
    Address,
    /// On any other state, or on an argument.
    Value,
}

pub(super) struct Proved {
    pub condition: Term,
    pub holds: bool,
    pub always: bool,
}

/// The conditions of every successful call, then those of some.
pub(super) fn proved(reading: &Reading) -> Vec<Proved> {
    let certain = &reading.certain().literals;
    let demanded = reading.events(|action| match action {
        Action::Demand { condition, holds } => Some((*condition, *holds)),
        _ => None,
    });
    let clauses = reading.clauses().into_iter();
    let alternatives = clauses.flat_map(|clause| reading.terms.one_sided(&[clause]));
    let mut all: IndexMap<_, _> =
        certain.iter().map(|(term, holds)| (*term, (*holds, true))).collect();
    for (term, holds) in alternatives.chain(demanded.map(|(_, literal)| literal)) {
        all.entry(term).or_insert((holds, false));
    }
    let proved = |(condition, (holds, always))| Proved { condition, holds, always };
    all.into_iter().map(proved).collect()
}

pub(super) fn worded(reading: &Reading, proved: &[Proved], sources: &Sources) -> Vec<Guard> {
    let mut tests: FxHashMap<Term, &Event> = FxHashMap::default();
    for event in &reading.instruction.events {
        if let Action::Test { condition } | Action::Consult { condition } = event.action {
            // A comparison with a value that is chosen among several is a test of each.
            reading.terms.walk([condition], |part| {
                tests.entry(part).or_insert(event);
                matches!(reading.terms[part].kind, Kind::Or | Kind::And | Kind::Not)
            });
        }
    }
    let mut guards: IndexMap<Phrase, Guard> = IndexMap::new();
    for literal in proved {
        let Some((kind, condition)) = word(reading, literal) else { continue };
        let subject = subject(reading, literal.condition);
        let tested =
            tests.get(&literal.condition).map(|event| reading.instruction.home_of(event).1);
        let declared = subject.map(|account| reading.instruction.account(account).span);
        let mentioned = condition.leaves().into_iter().filter_map(|leaf| match leaf {
            Phrase::Account(name) => Some(name),
            _ => None,
        });
        let accounts: IndexSet<_> = subject
            .map(|account| reading.name(account))
            .into_iter()
            .chain(mentioned)
            .cloned()
            .collect();
        guards.entry(condition.normal()).or_insert_with(|| Guard {
            kind,
            accounts: accounts.into_iter().collect(),
            condition,
            always: literal.always,
            location: Location::of(
                sources,
                tested.or(declared).unwrap_or(reading.instruction.span),
            ),
        });
    }
    let mut guards: Vec<_> = guards.into_values().collect();
    guards.sort_by_cached_key(|guard| (guard.kind, !guard.always, guard.location.clone()));
    guards
}

/// The account whose address a condition pins, or else the first that it reads.
fn subject(reading: &Reading, condition: Term) -> Option<AccountId> {
    let (terms, node) = (reading.terms, &reading.terms[condition]);
    let keyed = node.args.iter().find_map(|side| terms.key_owner(*side));
    let first = || node.args.iter().find_map(|side| terms[*side].accounts.iter().next());
    node.kind.account().or(keyed).or_else(first)
}

/// `None` for what only says that a step did not fail, or that an account was passed.
fn word(reading: &Reading, literal: &Proved) -> Option<(GuardKind, Phrase)> {
    let (terms, &Proved { condition, holds, .. }) = (reading.terms, literal);
    let node = &terms[condition];
    let phrase = |term| reading.instruction.phrase(term, DEPTH);
    let pair = |left, sign, right| Phrase::joined("", vec![left, right], sign, "");
    let negated = |phrase| if holds { phrase } else { Phrase::joined("!", vec![phrase], "", "") };
    if node.accounts.is_empty() && !node.traits.has(Traits::ARG | Traits::SYSVAR)
        || is_about_shape(reading, condition)
    {
        return None;
    }
    let is_address = |side: &Term| terms.key_owner(*side).is_some();
    let is_owner = |side: &Term| matches!(terms[*side].kind, Kind::Owner(_));
    let is_unsigned = |side: Term| matches!(terms[side].shape, Shape::Unsigned(_));
    let zero = || Phrase::word("0");
    Some(match (&node.kind, &node.args[..]) {
        (Kind::Signer(_), _) if holds => (GuardKind::Signer, phrase(condition)),
        (Kind::Typed(_), _) if holds => (GuardKind::Type, phrase(condition)),
        (Kind::Fresh(_), _) if holds => (GuardKind::New, phrase(condition)),
        (Kind::Fresh(account), _) => {
            let account = Phrase::Account(reading.name(*account).clone());
            (GuardKind::Value, Phrase::joined("", vec![account], "", " is not new"))
        }
        (Kind::Signer(_) | Kind::Typed(_) | Kind::Writable(_), _) => return None,
        (Kind::Eq, sides @ &[left, right]) => {
            let kind = match node.traits.has(Traits::IDENTITY) {
                _ if sides.iter().any(is_owner) => GuardKind::Owner,
                _ if sides.iter().any(|side| terms[*side].kind == Kind::Bump) => GuardKind::Address,
                true if terms.int(right).is_none() => GuardKind::Address,
                _ => GuardKind::Value,
            };
            let (left, right) = if is_address(&right) && !is_address(&left) {
                (right, left)
            } else {
                (left, right)
            };
            let sign = if holds { Phrase::EQUALS } else { Phrase::DIFFERS };
            (kind, pair(phrase(left), sign, phrase(right)))
        }
        (Kind::Lt, &[small, large]) => {
            let relation = match (terms.int(small), terms.int(large), holds) {
                (Some(0), _, true) if is_unsigned(large) => {
                    pair(phrase(large), Phrase::DIFFERS, zero())
                }
                (Some(0), _, false) if is_unsigned(large) => {
                    pair(phrase(large), Phrase::EQUALS, zero())
                }
                (_, Some(1), false) if is_unsigned(small) => {
                    pair(phrase(small), Phrase::DIFFERS, zero())
                }
                (_, _, true) => pair(phrase(small), " < ", phrase(large)),
                (_, _, false) => pair(phrase(large), " <= ", phrase(small)),
            };
            (GuardKind::Value, relation)
        }
        (Kind::Is(variant), &[value]) => {
            let is_call = matches!(terms[value].kind, Kind::Call(_));
            let relation = match variant.as_str() {
                "Decoded" | "InRange" => return None,
                "Some" if is_call => Phrase::joined(
                    "",
                    vec![phrase(value)],
                    "",
                    if holds { " succeeds" } else { " fails" },
                ),
                "Some" if terms.stored_field(value).is_none() => return None,
                _ => pair(
                    phrase(value),
                    if holds { " is " } else { " is not " },
                    Phrase::Label(variant.clone()),
                ),
            };
            (GuardKind::Value, relation)
        }
        (Kind::Info(_) | Kind::View(..) | Kind::Unknown(_), _) => return None,
        _ => (GuardKind::Value, negated(phrase(condition))),
    })
}

/// Whether the condition is on how many accounts or bytes of instruction data were passed.
fn is_about_shape(reading: &Reading, condition: Term) -> bool {
    let terms = reading.terms;
    let is_passed = |term: Term| match terms.parts(term) {
        (Kind::Accounts { .. }, _) => true,
        (Kind::Call(name), [list]) if name == "len" || name == "is_empty" => {
            terms[*list].traits.has(Traits::ACCOUNTS | Traits::HANDLE)
        }
        _ => false,
    };
    is_passed(condition) || terms[condition].args.iter().any(|side| is_passed(*side))
}

impl Guard {
    /// As a clause: "`admin` signs".
    pub(crate) fn clause(&self) -> String {
        match (self.kind, self.accounts.first()) {
            (GuardKind::Signer, Some(account)) => format!("`{account}` signs"),
            (GuardKind::Type, Some(account)) => format!("`{account}` has its type's tag"),
            (GuardKind::New, Some(account)) => format!("`{account}` is new"),
            _ => format!("`{}`", self.condition),
        }
    }
}
