//! What the whole program says about how its accounts look once they are set up.

use std::collections::BTreeMap;

use solana_address::Address;

use super::codec::{Encoder, Leaf, Value, raw_range, width};
use super::draft::{Draft, Var};
use super::guesses::Guesses;
use super::well_known::TOKEN_TYPES;
use crate::analysis::engine::derive::{Change, InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::{AccountId, Kind, Name, Schema, Term};

pub(super) struct Catalog<'f> {
    pub program: Address,
    pub program_facts: &'f ProgramFacts<'f>,
    pub forms: BTreeMap<Name, Form<'f>>,
}

/// A type as it lies in an account.
pub(super) struct Form<'f> {
    pub schema: &'f Schema,
    /// The bytes before the type's own.
    pub start: usize,
    /// With `start`, and with nothing in its lists and options.
    pub size: usize,
    /// Those whose place is certain, from the start of the account.
    pub leaves: Vec<Leaf<'f>>,
    /// Whether a parser of its own places the leaves, instead of their order.
    pub is_parsed: bool,
    pub marks: Vec<Mark>,
    /// The sizes that its constants state.
    pub lengths: Vec<usize>,
}

/// A constant that an account gets when it is set up.
#[derive(Clone)]
pub(super) struct Mark {
    pub start: usize,
    pub bytes: Vec<u8>,
    /// Whether nothing ever writes another value there.
    pub is_tag: bool,
}

impl<'f> Catalog<'f> {
    pub(super) fn new(
        program: Address,
        program_facts: &'f ProgramFacts<'f>,
        all_facts: &[InstructionFacts<'f>],
    ) -> Self {
        let mut catalog = Self { program, program_facts, forms: BTreeMap::new() };
        let own = all_facts
            .iter()
            .flat_map(|instruction_facts| &instruction_facts.instruction.wire.types);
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
        all_facts.iter().for_each(|instruction_facts| catalog.place(instruction_facts));
        // The instruction that writes the most sets accounts up, and so has the first word.
        let mut writers: Vec<_> = all_facts.iter().collect();
        writers.sort_by_key(|instruction_facts| std::cmp::Reverse(instruction_facts.effects.len()));
        writers.into_iter().for_each(|instruction_facts| catalog.mark(instruction_facts));
        catalog
    }

    /// The name of the account's form. One that is used as raw bytes goes by its own name.
    pub(super) fn name_of(&self, instruction_facts: &InstructionFacts, account: AccountId) -> Name {
        let typed = instruction_facts.types(account).iter().find(|ty| self.forms.contains_key(*ty));
        typed.cloned().unwrap_or_else(|| format!("raw {}", instruction_facts.name(account)).into())
    }

    fn place(&mut self, instruction_facts: &InstructionFacts<'f>) {
        let (terms, wire) = (instruction_facts.terms, &instruction_facts.instruction.wire);
        let draft = Draft::new(self, instruction_facts, Guesses::new(0));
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

    fn mark(&mut self, instruction_facts: &InstructionFacts<'f>) {
        let draft = Draft::new(self, instruction_facts, Guesses::new(0));
        let writes = instruction_facts.effects.iter().filter_map(|effect| match effect.change {
            Change::Write { account, ty, field, value } => {
                let name = if ty.is_empty() {
                    self.name_of(instruction_facts, account)
                } else {
                    ty.clone()
                };
                Some((name, field, value))
            }
            _ => None,
        });
        let serialised = instruction_facts.instruction.wire.marks.iter();
        let all = writes.chain(serialised.map(|(ty, field, value)| (ty.clone(), field, *value)));
        let marks = all.filter_map(|(name, field, value)| {
            let value = draft.value(value).filter(|_| instruction_facts.terms.is_constant(value));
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

impl<'f> Form<'f> {
    fn new(schema: &'f Schema) -> Self {
        let Encoder { bytes, mut leaves, .. } = Encoder::run(schema, &|_, _| Value::Int(0));
        leaves.retain(|leaf| leaf.is_fixed);
        let (marks, lengths) = Default::default();
        Self { schema, start: 0, size: bytes.len(), leaves, is_parsed: false, marks, lengths }
    }

    fn move_to(&mut self, start: usize) {
        let step = if self.is_parsed { 0 } else { start.saturating_sub(self.start) };
        self.leaves.iter_mut().for_each(|leaf| leaf.start += step);
        (self.start, self.size) = (self.start + step, self.size + step);
    }

    fn parse_at(&mut self, places: &BTreeMap<Name, usize>) {
        self.leaves.retain(|leaf| places.contains_key(&leaf.path) && width(leaf.schema).is_some());
        self.leaves.iter_mut().for_each(|leaf| leaf.start = places[&leaf.path]);
        let ends = self.leaves.iter().map(|leaf| leaf.start + leaf.length);
        (self.is_parsed, self.size) = (true, ends.max().unwrap_or_default());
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
