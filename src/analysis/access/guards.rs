//! What a successful call has to prove.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::wording::Wording;
use crate::analysis::engine::derive::{Effect, InstructionFacts, Proof};
use crate::analysis::engine::facts::{
    AccountId, Action, Event, Kind, Name, Operator, Overflow, Phrase, Term,
};
use crate::base::finding::Location;
use crate::base::source::Sources;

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
    /// The account holds state already.
    Initialized,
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
pub(super) fn proved(instruction_facts: &InstructionFacts, traps_overflow: bool) -> Vec<Proved> {
    let certain = &instruction_facts.on_every_path().literals;
    let demanded = instruction_facts.events(|action| match action {
        Action::Demand { condition, holds } => Some((*condition, *holds)),
        _ => None,
    });
    let clauses = instruction_facts.clauses().into_iter();
    let alternatives = clauses.flat_map(|clause| instruction_facts.terms.one_sided(&[clause]));
    let mut all: IndexMap<_, _> =
        certain.iter().map(|(term, holds)| (*term, (*holds, true))).collect();
    for (term, holds) in alternatives.chain(demanded.map(|(_, literal)| literal)) {
        if !is_signed_by_program(instruction_facts, term) {
            all.entry(term).or_insert((holds, false));
        }
    }
    // A library's getter fails on an old price, by a test that its model leaves out.
    for (event, price) in instruction_facts.notes("price") {
        let always = instruction_facts.prover.implies(Term::TRUE, event.path) == Proof::Holds;
        all.entry(price).or_insert((true, always));
    }
    for (event, difference) in withdrawals(instruction_facts, traps_overflow) {
        let always = instruction_facts.prover.implies(Term::TRUE, event.path) == Proof::Holds;
        all.entry(difference).or_insert((true, always));
    }
    let proved = |(condition, (holds, always))| Proved { condition, holds, always };
    all.into_iter().map(proved).collect()
}

/// Where an argument is taken from stored state, by a subtraction that fails below zero.
fn withdrawals<'f>(
    instruction_facts: &InstructionFacts<'f>,
    traps_overflow: bool,
) -> impl Iterator<Item = (&'f Event, Term)> {
    let terms = instruction_facts.terms;
    instruction_facts.events(move |action| {
        let Action::Compute { result, ty, overflow } = action else { return None };
        let fails = *overflow == Overflow::Fails || *overflow == Overflow::ByProfile && traps_overflow;
        let is_stored = |held: Term| terms.alternatives(held).iter().any(|(_, arm)| terms.stored_field(*arm).is_some());
        let is_taken = matches!(terms.parts(*result), (Kind::Op(Operator::Sub), &[held, taken]) if is_stored(held) && terms.is_argument(taken));
        (fails && is_taken && ty.starts_with('u')).then_some(*result)
    })
}

/// A call needs its authority's signature, or the program's for it. The second is what is meant.
fn is_signed_by_program(instruction_facts: &InstructionFacts, condition: Term) -> bool {
    let Kind::Signer(account) = instruction_facts.terms[condition].kind else { return false };
    let mut calls = instruction_facts.effects.iter().filter_map(Effect::call);
    instruction_facts.tests().all(|(_, test)| test != condition)
        && calls.any(|call| {
            !call.signers.is_empty() && instruction_facts.terms[call.inputs].accounts.has(account)
        })
}

pub(super) fn worded(
    instruction_facts: &InstructionFacts,
    proved: &[Proved],
    sources: &Sources,
) -> Vec<Guard> {
    let prices = instruction_facts.notes("price").map(|(event, price)| (price, event));
    let differences =
        withdrawals(instruction_facts, true).map(|(event, difference)| (difference, event));
    let mut tests: FxHashMap<Term, &Event> = prices.chain(differences).collect();
    for event in &instruction_facts.instruction.events {
        if let Action::Test { condition } | Action::Consult { condition } = event.action {
            // A comparison with a value that is chosen among several is a test of each.
            instruction_facts.terms.walk([condition], |part| {
                tests.entry(part).or_insert(event);
                matches!(instruction_facts.terms[part].kind, Kind::Or | Kind::And | Kind::Not)
            });
        }
    }
    let wording = Wording::new(instruction_facts);
    let mut guards: IndexMap<Phrase, Guard> = IndexMap::new();
    for literal in proved {
        let Some((kind, condition)) = wording.of(literal.condition, literal.holds) else {
            continue;
        };
        let subject = subject(instruction_facts, literal.condition);
        let tested = tests
            .get(&literal.condition)
            .map(|event| instruction_facts.instruction.home_of(event).1);
        let declared = subject.map(|account| instruction_facts.instruction.account(account).span);
        let mentioned = condition.leaves().into_iter().filter_map(|leaf| match leaf {
            Phrase::Account(name) => Some(name),
            _ => None,
        });
        let accounts: IndexSet<_> = subject
            .map(|account| instruction_facts.name(account))
            .into_iter()
            .chain(mentioned)
            .cloned()
            .collect();
        let guard = guards.entry(condition.normal()).or_insert_with(|| Guard {
            kind,
            accounts: accounts.into_iter().collect(),
            condition,
            always: literal.always,
            location: Location::of(
                sources,
                tested.or(declared).unwrap_or(instruction_facts.instruction.span),
            ),
        });
        guard.always |= literal.always;
    }
    let mut guards: Vec<_> = guards.into_values().collect();
    guards.sort_by_cached_key(|guard| (guard.kind, !guard.always, guard.location.clone()));
    guards
}

/// The account whose address a condition pins, or else the first that it reads.
fn subject(instruction_facts: &InstructionFacts, condition: Term) -> Option<AccountId> {
    let (terms, node) = (instruction_facts.terms, &instruction_facts.terms[condition]);
    let keyed = node.args.iter().find_map(|side| terms.key_owner(*side));
    let first = || node.args.iter().find_map(|side| terms[*side].accounts.iter().next());
    node.kind.account().or(keyed).or_else(first)
}

impl Guard {
    /// As a clause: "`admin` signs".
    pub(crate) fn clause(&self) -> String {
        match (self.kind, self.accounts.first()) {
            (GuardKind::Signer, Some(account)) => format!("`{account}` signs"),
            (GuardKind::Type, Some(account)) => format!("`{account}` has its type's tag"),
            (GuardKind::New, Some(account)) => format!("`{account}` is new"),
            (GuardKind::Initialized, Some(account)) => format!("`{account}` is initialised"),
            _ => format!("`{}`", self.condition),
        }
    }
}
