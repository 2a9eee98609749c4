//! Fills a [`Catalog`] from a draft of each instruction: where fields lie, and what marks a type.

use std::collections::BTreeMap;

use solana_address::Address;

use super::catalog::{Catalog, Form, Mark};
use super::codec::raw_range;
use super::draft::{Draft, Var};
use super::guesses::Guesses;
use crate::analysis::engine::derive::{Change, InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::{Kind, Name, Schema, Term};
use crate::execute::solana::chain::runner::Network;
use crate::execute::solana::chain::well_known::TOKEN_TYPES;

impl<'f> Catalog<'f> {
    pub(crate) fn new(
        program: Address,
        network: &Network,
        program_facts: &'f ProgramFacts<'f>,
        all_facts: &[InstructionFacts<'f>],
    ) -> Self {
        let (code, fixed) = (network.vm.code_address(program), network.fixed.clone());
        let (derived, forms, made) = Default::default();
        let mut catalog = Self { program, code, fixed, derived, program_facts, forms, made };
        let own = all_facts.iter().flat_map(|facts| &facts.instruction.wire.types);
        let shared = TOKEN_TYPES.iter().map(|(name, schema)| (Name::from(*name), schema));
        for (name, schema) in own.map(|(name, schema)| (name.clone(), schema)).chain(shared) {
            catalog.forms.entry(name).or_insert_with(|| Form::new(schema));
        }
        for (name, layout) in &program_facts.program.layouts {
            if let Some((form, tag)) = catalog.forms.get_mut(name).zip(layout.discriminator.clone())
            {
                form.move_to(tag.len());
                form.marks.push(Mark { start: 0, bytes: tag, is_tag: true });
            }
        }
        all_facts.iter().for_each(|facts| catalog.place(facts));
        // The instruction that writes the most sets accounts up, and so has the first word.
        let mut writers: Vec<_> = all_facts.iter().collect();
        writers.sort_by_key(|facts| std::cmp::Reverse(facts.effects.len()));
        writers.into_iter().for_each(|facts| catalog.mark(facts));
        catalog
    }

    fn place(&mut self, facts: &InstructionFacts<'f>) {
        let (terms, wire) = (facts.terms, &facts.instruction.wire);
        let draft = Draft::new(self, facts, Guesses::new(0));
        let type_of = |value: Term| match &terms[value].kind {
            Kind::View(_, name, _) | Kind::Stored(_, name, _) => Some(name),
            _ => None,
        };
        let starts = wire
            .sources
            .iter()
            .filter_map(|(value, bytes)| Some((type_of(*value)?, draft.raw_span(*bytes)?.1)));
        let parsed = wire.parsed.iter().filter_map(|(value, built)| {
            let (name, mut leaves) = (type_of(*value)?, Vec::new());
            for leaf in &self.forms.get(name)?.leaves {
                let value = leaf.path.split('.').try_fold(*built, |it, name| terms.entry(it, name));
                let start = value.and_then(|value| first_byte(&draft, value));
                leaves.extend(start.map(|start| (leaf.path.clone(), start)));
            }
            Some((name, BTreeMap::from_iter(leaves)))
        });
        let (starts, parsed): (Vec<_>, Vec<_>) = (starts.collect(), parsed.collect());
        let made = draft.made_by_call().iter().flat_map(|it| draft.types[&it].clone());
        self.made.extend(made.collect::<Vec<_>>());
        for (name, start) in starts {
            self.forms.get_mut(name).into_iter().for_each(|form| form.move_to(start));
        }
        for (name, places) in parsed.into_iter().filter(|(_, places)| !places.is_empty()) {
            self.forms.get_mut(name).into_iter().for_each(|form| form.parse_at(&places));
        }
        for (name, length) in &wire.lengths {
            let form = self.forms.get_mut(name).filter(|it| !it.lengths.contains(&(*length as _)));
            form.into_iter().for_each(|form| form.lengths.push(*length as usize));
        }
    }

    fn mark(&mut self, facts: &InstructionFacts<'f>) {
        let draft = Draft::new(self, facts, Guesses::new(0));
        let writes = facts.effects.iter().filter_map(|effect| match effect.change {
            Change::Write { account, ty, field, value } => {
                let name = if ty.is_empty() { self.name_of(facts, account) } else { ty.clone() };
                Some((name, field, value))
            }
            _ => None,
        });
        let serialised = facts.instruction.wire.marks.iter();
        let all = writes.chain(serialised.map(|(ty, field, value)| (ty.clone(), field, *value)));
        let marks = all.filter_map(|(name, field, value)| {
            let value = draft.value(value).filter(|_| facts.terms.is_constant(value));
            let (start, length) = match raw_range(field) {
                Some((start, Some(end))) => (start, end.checked_sub(start)?),
                Some((start, None)) => (start, draft.seed(value.clone()?, None).len()),
                None => {
                    let leaves = &self.forms.get(&name)?.leaves;
                    let leaf = leaves.iter().find(|leaf| leaf.path == *field)?;
                    (leaf.start, leaf.length)
                }
            };
            Some((name, start, value.map(|value| value.bytes(length))))
        });
        for (name, start, bytes) in marks.collect::<Vec<_>>() {
            let marks = &mut self.forms.entry(name).or_insert(Form::new(&Schema::Unknown)).marks;
            match marks.iter_mut().find(|mark| mark.start == start) {
                Some(known) => known.is_tag &= Some(&known.bytes) == bytes.as_ref(),
                None => marks.push(Mark {
                    start,
                    is_tag: bytes.is_some(),
                    bytes: bytes.unwrap_or_default(),
                }),
            }
        }
    }
}

/// Where the bytes start that a parser makes a field from, be it through a test of them.
fn first_byte(draft: &Draft, value: Term) -> Option<usize> {
    let (mut pending, mut starts) = (vec![value], Vec::new());
    for _ in 0..64 {
        let Some(term) = pending.pop() else { break };
        match draft.bare_place(term) {
            Some(Var::Raw(_, start, _)) => starts.push(start),
            _ => pending.extend(&draft.terms[term].args),
        }
    }
    starts.into_iter().min()
}
