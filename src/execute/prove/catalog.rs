//! What the whole program says about how its accounts look once they are set up.

use std::collections::BTreeMap;

use solana_address::Address;

use super::codec::{Encoder, Leaf, Value, width};
use crate::analysis::engine::derive::{InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::{AccountId, Name, Schema};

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
    /// The name of the account's form. One that is used as raw bytes goes by its own name.
    pub(super) fn name_of(&self, facts: &InstructionFacts, account: AccountId) -> Name {
        let typed = facts.types(account).iter().find(|ty| self.forms.contains_key(*ty));
        typed.cloned().unwrap_or_else(|| format!("raw {}", facts.name(account)).into())
    }
}

impl<'f> Form<'f> {
    pub(super) fn new(schema: &'f Schema) -> Self {
        let Encoder { bytes, mut leaves, .. } = Encoder::run(schema, &|_, _| Value::Int(0));
        leaves.retain(|leaf| leaf.is_fixed);
        let (marks, lengths) = Default::default();
        Self { schema, start: 0, size: bytes.len(), leaves, is_parsed: false, marks, lengths }
    }

    pub(super) fn move_to(&mut self, start: usize) {
        let step = if self.is_parsed { 0 } else { start.saturating_sub(self.start) };
        self.leaves.iter_mut().for_each(|leaf| leaf.start += step);
        (self.start, self.size) = (self.start + step, self.size + step);
    }

    pub(super) fn parse_at(&mut self, places: &BTreeMap<Name, usize>) {
        self.leaves.retain(|leaf| places.contains_key(&leaf.path) && width(leaf.schema).is_some());
        self.leaves.iter_mut().for_each(|leaf| leaf.start = places[&leaf.path]);
        let ends = self.leaves.iter().map(|leaf| leaf.start + leaf.length);
        (self.is_parsed, self.size) = (true, ends.max().unwrap_or_default());
    }
}
