//! What the whole program says about how its accounts look once they are set up.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use solana_address::Address;

use super::codec::{Encoder, Leaf, Value, decode, width};
use crate::analysis::engine::derive::{InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::{AccountId, Name, Schema};

const MAX_DERIVED: usize = 200_000;

/// The address and the bump for seeds and a program, which are slow to find.
type Derived = FxHashMap<(Vec<Vec<u8>>, Address), Option<(Address, u8)>>;

pub(crate) struct Catalog<'f> {
    pub program: Address,
    /// The account that holds its code.
    pub code: Option<Address>,
    /// The programs and sysvars that there are.
    pub fixed: Arc<FxHashSet<Address>>,
    pub derived: Mutex<Derived>,
    pub program_facts: &'f ProgramFacts<'f>,
    pub forms: BTreeMap<Name, Form<'f>>,
    /// The types that some instruction creates accounts of by a call.
    pub made: BTreeSet<Name>,
}

/// A type as it lies in an account.
pub(crate) struct Form<'f> {
    pub schema: &'f Schema,
    /// The bytes before the type's own.
    pub start: usize,
    /// With `start`, and with nothing in its lists and options.
    pub size: usize,
    /// Those whose place is certain, from the start of the account.
    pub leaves: Vec<Leaf<'f>>,
    /// Whether a parser of its own places the leaves, instead of their order.
    pub is_parsed: bool,
    /// Whether `leaves` are all that it ever has.
    is_fixed: bool,
    pub marks: Vec<Mark>,
    /// The sizes that its constants state.
    pub lengths: Vec<usize>,
}

/// A constant that an account gets when it is set up.
#[derive(Clone)]
pub(crate) struct Mark {
    pub start: usize,
    pub bytes: Vec<u8>,
    /// Whether nothing ever writes another value there.
    pub is_tag: bool,
}

impl<'f> Catalog<'f> {
    pub(crate) fn derive(&self, seeds: Vec<Vec<u8>>, program: Address) -> Option<(Address, u8)> {
        let (key, known) =
            ((seeds, program), || self.derived.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(found) = known().get(&key) {
            return *found;
        }
        let seeds: Vec<_> = key.0.iter().map(Vec::as_slice).collect();
        let (found, mut known) = (Address::try_find_program_address(&seeds, &program), known());
        if known.len() >= MAX_DERIVED {
            known.clear();
        }
        known.insert(key, found);
        found
    }

    /// The type that bytes of unknown origin most likely have, by their size and their tags.
    pub(crate) fn recognise(&self, data: &[u8]) -> Option<&Name> {
        let own = self.forms.iter().filter(|(name, form)| {
            let is_there =
                |mark: &Mark| data.get(mark.start..).is_some_and(|it| it.starts_with(&mark.bytes));
            self.program_facts.is_own(name)
                && form.size <= data.len()
                && form.marks.iter().filter(|mark| mark.is_tag).all(is_there)
        });
        own.max_by_key(|(_, form)| (form.lengths.contains(&data.len()), form.size)).map(|it| it.0)
    }

    pub(crate) fn is_made(&self, ty: &Name) -> bool {
        self.made.contains(ty) || self.program_facts.is_created(ty)
    }

    /// Whether instructions give this name to the account whose address the field holds.
    pub(crate) fn is_called(&self, ty: &Name, field: &Name, name: &Name) -> bool {
        let uses = self.program_facts.field(&(ty.clone(), field.clone()));
        field == name || uses.compared_with.contains(name)
    }

    /// The name of the account's form. One that is used as raw bytes goes by its own name.
    pub(crate) fn name_of(&self, facts: &InstructionFacts, account: AccountId) -> Name {
        let typed = facts.types(account).iter().find(|ty| self.forms.contains_key(*ty));
        typed.cloned().unwrap_or_else(|| format!("raw {}", facts.name(account)).into())
    }
}

impl<'f> Form<'f> {
    pub(crate) fn new(schema: &'f Schema) -> Self {
        let Encoder { bytes, mut leaves, is_fixed, .. } =
            Encoder::run(schema, &|_, _, _| Value::Int(0));
        leaves.retain(|leaf| leaf.is_fixed);
        let (marks, lengths) = Default::default();
        Self {
            schema,
            start: 0,
            size: bytes.len(),
            leaves,
            is_parsed: false,
            is_fixed,
            marks,
            lengths,
        }
    }

    pub(crate) fn leaves_in(&self, data: &[u8]) -> Cow<'_, [Leaf<'f>]> {
        if self.is_parsed || self.is_fixed {
            return Cow::Borrowed(&self.leaves);
        }
        let mut leaves = decode(self.schema, data.get(self.start..).unwrap_or_default());
        leaves.iter_mut().for_each(|leaf| leaf.start += self.start);
        Cow::Owned(leaves)
    }

    pub(crate) fn read(&self, data: &[u8], path: &str) -> Option<Value> {
        let find = |leaves: &[Leaf]| Some(leaves.iter().find(|it| it.path == path)?.read(data));
        find(&self.leaves).or_else(|| find(&self.leaves_in(data)))
    }

    pub(crate) fn move_to(&mut self, start: usize) {
        let step = if self.is_parsed { 0 } else { start.saturating_sub(self.start) };
        self.leaves.iter_mut().for_each(|leaf| leaf.start += step);
        (self.start, self.size) = (self.start + step, self.size + step);
    }

    pub(crate) fn parse_at(&mut self, places: &BTreeMap<Name, usize>) {
        self.leaves.retain(|leaf| places.contains_key(&leaf.path) && width(leaf.schema).is_some());
        self.leaves.iter_mut().for_each(|leaf| leaf.start = places[&leaf.path]);
        let ends = self.leaves.iter().map(|leaf| leaf.start + leaf.length);
        (self.is_parsed, self.size) = (true, ends.max().unwrap_or_default());
    }
}
