//! States one instruction in the relations that claims are made of.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Record, Relation};
use super::values::{Mentions, field_name, mentions, name_of, owner_of_data};
use crate::analysis::access::InstructionMap;
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldRef, InstructionFacts, ProgramFacts, Proof,
};
use crate::analysis::engine::facts::{AccountId, AccountSet, Action, Event, Kind, Operator, Term};
use crate::base::debate::Holds;
use crate::base::finding::Location;
use crate::base::source::Sources;

/// A comparison or a sum of more values than this is too tangled to be stated pair by pair.
const MAX_OPERANDS: usize = 6;
const MAX_FIELDS_OF_TYPE: usize = 200;

/// What the engine lists in full, unless it meets code that it cannot follow.
const COMPLETE: [Relation; 10] = [
    Relation::Signs,
    Relation::OwnerChecked,
    Relation::TypeChecked,
    Relation::AddressChecked,
    Relation::Checked,
    Relation::ComparedWith,
    Relation::Written,
    Relation::FlowsTo,
    Relation::Debited,
    Relation::Credited,
];

struct Writer<'w, 'f> {
    facts: &'w InstructionFacts<'f>,
    sources: &'w Sources,
    record: Record,
}

pub(super) fn record(
    map: &InstructionMap,
    facts: &InstructionFacts,
    program_facts: &ProgramFacts,
    sources: &Sources,
) -> Record {
    let mut writer = Writer { facts, sources, record: Record::default() };
    writer.record.instruction.clone_from(&map.name);
    writer.declarations(map, program_facts);
    writer.identities(map);
    writer.conditions();
    facts.effects.iter().for_each(|effect| writer.effect(effect));
    writer.absences();
    writer.record
}

impl Writer<'_, '_> {
    fn declarations(&mut self, map: &InstructionMap, program_facts: &ProgramFacts) {
        let record = &mut self.record;
        let own = |relation, object: String| (map.name.clone(), relation, Some(object));
        for account in &map.accounts {
            let name = account.name.to_string();
            let wrapper =
                account.wrapper.as_ref().map(|it| format!("as `{it}`")).unwrap_or_default();
            record.add(
                own(Relation::Takes, name.clone()),
                Holds::Always,
                wrapper,
                Some(&account.location),
            );
            record.names.extend([name.clone(), format!("{name}.lamports")]);
            for ty in &account.types {
                let said = (name.clone(), Relation::HasType, Some(ty.to_string()));
                record.add(said, Holds::Always, String::new(), Some(&account.location));
                let fields =
                    program_facts.program.layouts.get(ty).into_iter().flat_map(|it| &it.fields);
                for field in fields.take(MAX_FIELDS_OF_TYPE) {
                    let id = (ty.clone(), field.name.clone());
                    record.fields.insert(format!("{name}.{}", field.name), id);
                }
            }
        }
        record.names.extend(record.fields.keys().cloned());
        let arguments = self.facts.instruction.arguments.iter();
        record.names.extend(arguments.filter_map(|argument| name_of(self.facts, *argument)));
        for guard in &map.guards {
            let said = own(Relation::Requires, guard.condition.to_string());
            record.add(said, how_often(guard.always), String::new(), Some(&guard.location));
        }
        for power in &map.powers {
            let Some(program) = power.program.clone() else { continue };
            record.add(
                own(Relation::Calls, program),
                Holds::Sometimes,
                power.clause(),
                Some(&power.location),
            );
        }
    }

    fn identities(&mut self, map: &InstructionMap) {
        let (facts, terms) = (self.facts, self.facts.terms);
        let proved = |assumed: &Assumptions, account: AccountId| {
            [
                (Relation::Signs, assumed.signers.has(account)),
                (Relation::OwnerChecked, assumed.owned.has(account)),
                (Relation::TypeChecked, assumed.typed.has(account)),
                (Relation::AddressChecked, assumed.key_equals(terms, account).next().is_some()),
                (Relation::IsNew, facts.is_new(assumed, account)),
            ]
        };
        for account in facts.instruction.account_ids() {
            let name = facts.name(account);
            let at = map.account(name).map(|it| &it.location);
            for (assumed, holds) in
                [(facts.on_every_path(), Holds::Always), (facts.on_some_path(), Holds::Sometimes)]
            {
                for (relation, _) in proved(assumed, account).into_iter().filter(|(_, is)| *is) {
                    self.record.add((name.to_string(), relation, None), holds, String::new(), at);
                }
            }
        }
        for class in
            facts.on_every_path().classes.iter().filter(|class| class.len() <= MAX_OPERANDS)
        {
            let names: Vec<_> = class.iter().filter_map(|term| name_of(facts, *term)).collect();
            self.compared([&names, &names], Holds::Always, None);
        }
    }

    /// Every condition counts as a check, also one that only picks a branch: a claim that a check
    /// is missing must not pass on a detail.
    fn conditions(&mut self) {
        let (facts, terms) = (self.facts, self.facts.terms);
        let tested: Vec<_> = facts
            .events(|action| match action {
                Action::Test { condition }
                | Action::Consult { condition }
                | Action::Demand { condition, .. } => Some(*condition),
                _ => None,
            })
            .collect();
        let events: BTreeMap<Term, &Event> =
            tested.iter().rev().map(|(event, it)| (*it, *event)).collect();
        let certain: BTreeSet<_> =
            facts.on_every_path().literals.iter().map(|(term, _)| *term).collect();
        let roots = tested.iter().map(|(_, it)| *it).chain([facts.instruction.success]);
        let mut atoms = BTreeSet::new();
        terms.walk(roots, |term| {
            let is_compound =
                matches!(terms[term].kind, Kind::And | Kind::Or | Kind::Not | Kind::Then);
            atoms.extend((!is_compound).then_some(term));
            is_compound
        });
        for atom in atoms {
            let holds = how_often(certain.contains(&atom));
            self.condition(atom, holds, events.get(&atom).map(|event| self.place(event)));
        }
        // Checked arithmetic refuses some values, too.
        for (_, result) in facts.events(|action| match action {
            Action::Compute { result, .. } => Some(*result),
            _ => None,
        }) {
            if let (Kind::Op(Operator::Sub), sides) = terms.parts(result) {
                for name in sides.iter().filter_map(|side| name_of(facts, *side)) {
                    let text = "it takes part in a subtraction, which may fail below zero";
                    self.open(name.clone(), Relation::Checked, text);
                    self.open(name, Relation::ComparedWith, text);
                }
            }
        }
    }

    fn condition(&mut self, atom: Term, holds: Holds, at: Option<Location>) {
        let (facts, terms) = (self.facts, self.facts.terms);
        let (kind, sides) = terms.parts(atom);
        let identity = |term: &Term| match terms[*term].kind {
            Kind::Signer(account) => Some((account, Relation::Signs)),
            Kind::Typed(account) => Some((account, Relation::TypeChecked)),
            Kind::Owner(account) => Some((account, Relation::OwnerChecked)),
            Kind::Key(account) if *kind == Kind::Eq => Some((account, Relation::AddressChecked)),
            _ => None,
        };
        for (account, relation) in [atom].iter().chain(sides).filter_map(identity) {
            let said = (facts.name(account).to_string(), relation, None);
            self.record.add(
                said,
                Holds::Unknown,
                "some condition looks at it".to_owned(),
                at.as_ref(),
            );
        }
        let Mentions { names, hidden } = mentions(facts, [atom]);
        let text = format!("in `{}`", facts.instruction.describe(atom, 1));
        for name in names {
            self.touch(&name, Relation::Checked, holds, &text, at.as_ref());
        }
        for name in hidden {
            let text = "code that was not followed gets it";
            self.open(format!("{name}.*"), Relation::Checked, text);
            self.open(format!("{name}.*"), Relation::ComparedWith, text);
        }
        if let (Kind::Eq | Kind::Lt, [left, right]) = (kind, sides) {
            let [left, right] =
                [left, right].map(|side| Vec::from_iter(mentions(facts, [*side]).names));
            self.compared([&left, &right], holds, at.as_ref());
        }
    }

    fn compared(&mut self, [left, right]: [&[String]; 2], holds: Holds, at: Option<&Location>) {
        for (ones, others) in [(left, right), (right, left)] {
            for one in ones {
                self.relate(one, Relation::ComparedWith, others, ones.len(), holds, at);
            }
        }
    }

    fn effect(&mut self, effect: &Effect) {
        let (facts, at) = (self.facts, self.place(effect.event));
        let holds = how_often(facts.prover.implies(Term::TRUE, effect.event.path) == Proof::Holds);
        let value = facts.instruction.describe(effect.value(), 2);
        let names = |accounts: AccountSet| -> Vec<_> {
            accounts.iter().map(|it| facts.name(it).to_string()).collect()
        };
        let targets = match &effect.change {
            Change::Write { account, ty, field, .. } => {
                let name = field_name(
                    facts,
                    &FieldRef { account: *account, id: ((*ty).clone(), (*field).clone()) },
                );
                self.touch(&name, Relation::Written, holds, &format!("to `{value}`"), Some(&at));
                vec![name]
            }
            Change::Pay(payment) => {
                let (from, to) = (names(payment.from), names(payment.to));
                let signer = if payment.is_by_program { "the program" } else { "a caller" };
                let text = format!("by `{value}`, on the authority of {signer}");
                let holds = if from.len().max(to.len()) > 1 { Holds::Sometimes } else { holds };
                for (ones, relation, others) in
                    [(&from, Relation::Debited, &to), (&to, Relation::Credited, &from)]
                {
                    for one in ones {
                        self.record.add(
                            (
                                one.clone(),
                                relation,
                                others.first().cloned().filter(|_| others.len() == 1),
                            ),
                            holds,
                            text.clone(),
                            Some(&at),
                        );
                        if payment.call.is_none() {
                            self.touch(
                                &format!("{one}.lamports"),
                                Relation::Written,
                                holds,
                                "",
                                Some(&at),
                            );
                        }
                    }
                    if ones.is_empty() {
                        self.open(
                            "*".to_owned(),
                            relation,
                            "an account of a payment is worked out at run time",
                        );
                    }
                }
                from
            }
            Change::Call(call) => {
                let text = "another program is given it";
                for name in names(facts.terms[call.inputs].accounts) {
                    self.open(name.clone(), Relation::Debited, text);
                    self.open(name, Relation::Credited, text);
                }
                return;
            }
        };
        let Mentions { names: inputs, hidden } = mentions(facts, [effect.value()]);
        for input in &inputs {
            self.relate(
                input,
                Relation::FlowsTo,
                &targets,
                inputs.len(),
                Holds::Sometimes,
                Some(&at),
            );
        }
        for name in hidden {
            self.open(format!("{name}.*"), Relation::FlowsTo, "code that was not followed gets it");
        }
    }

    fn absences(&mut self) {
        let facts = self.facts;
        if facts.instruction.is_partial {
            return;
        }
        let mut is_any_hidden = false;
        for (event, (gap, inputs)) in facts.events(|action| match action {
            Action::Gap { name, inputs } => Some((name, inputs)),
            _ => None,
        }) {
            let (text, at) = (format!("`{gap}` gets it, and was not followed"), self.place(event));
            let accounts: AccountSet =
                inputs.iter().map(|input| facts.terms[*input].accounts).collect();
            is_any_hidden |= inputs
                .iter()
                .any(|input| matches!(facts.terms[*input].kind, Kind::Accounts { .. }));
            for account in accounts.iter() {
                let said = (format!("{}.*", facts.name(account)), Relation::Any, None);
                self.record.add(said, Holds::Unknown, text.clone(), Some(&at));
            }
        }
        for relation in COMPLETE.into_iter().filter(|_| !is_any_hidden) {
            let text = "no other case was found on any path that was followed".to_owned();
            self.record.add(("*".to_owned(), relation, None), Holds::Never, text, None);
        }
    }

    /// What is done to a part is done to the whole. What is done to the whole may reach any part.
    fn touch(
        &mut self,
        name: &str,
        relation: Relation,
        holds: Holds,
        text: &str,
        at: Option<&Location>,
    ) {
        self.record.add((name.to_owned(), relation, None), holds, text.to_owned(), at);
        for (end, _) in name.match_indices('.') {
            self.record.add(
                (name[..end].to_owned(), relation, None),
                holds,
                format!("through `{name}`"),
                at,
            );
        }
        let below = format!("{name}.");
        let has_parts = self
            .record
            .fields
            .range(below.clone()..)
            .next()
            .is_some_and(|(it, _)| it.starts_with(&below));
        if let Some(whole) = owner_of_data(name).or(has_parts.then_some(name)) {
            self.open(format!("{whole}.*"), relation, "the whole of it is");
        }
    }

    fn relate(
        &mut self,
        one: &str,
        relation: Relation,
        others: &[String],
        peers: usize,
        holds: Holds,
        at: Option<&Location>,
    ) {
        if others.len().max(peers) > MAX_OPERANDS {
            return self.open(
                one.to_owned(),
                relation,
                "it is one of many values in an expression",
            );
        }
        for other in others.iter().filter(|other| *other != one) {
            self.record.add(
                (one.to_owned(), relation, Some(other.clone())),
                holds,
                String::new(),
                at,
            );
            if owner_of_data(other).is_some() {
                self.open(one.to_owned(), relation, "the other side is raw data");
            }
        }
        if let Some(account) = owner_of_data(one) {
            self.open(format!("{account}.*"), relation, "its raw data is used");
        }
    }

    fn open(&mut self, subject: String, relation: Relation, reason: &str) {
        self.record.add((subject, relation, None), Holds::Unknown, reason.to_owned(), None);
    }

    fn place(&self, event: &Event) -> Location {
        Location::of(self.sources, self.facts.instruction.home_of(event).1)
    }
}

fn how_often(is_always: bool) -> Holds {
    if is_always { Holds::Always } else { Holds::Sometimes }
}
