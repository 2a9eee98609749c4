//! Values as bytes.

use solana_address::Address;

use crate::analysis::engine::facts::{Name, Schema};

/// No account is larger.
pub(super) const MAX_BYTES: usize = 10 << 20;

/// The later items of an array are zero.
const FILLED_ITEMS: usize = 8;
const MAX_PARTS: usize = 20_000;

/// A flag, a variant, whether an option is set, and the length of a list are all numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Value {
    Int(i128),
    Bytes(Vec<u8>),
}

/// A part that has no parts, and where it lies.
#[derive(Debug, Clone)]
pub(super) struct Leaf<'s> {
    pub path: Name,
    pub start: usize,
    pub length: usize,
    pub schema: &'s Schema,
    /// Whether nothing before it can change in size.
    pub is_fixed: bool,
}

pub(super) struct Encoder<'s, 'r> {
    pub bytes: Vec<u8>,
    pub leaves: Vec<Leaf<'s>>,
    is_fixed: bool,
    parts: usize,
    /// Gives the value at a path.
    read: &'r dyn Fn(&Name, &'s Schema) -> Value,
}

impl Value {
    pub(super) fn int(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Bytes(bytes) if bytes.len() <= 16 => {
                Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | i128::from(*byte)))
            }
            Self::Bytes(bytes) => bytes.iter().all(|byte| *byte == 0).then_some(0),
        }
    }

    /// Cut or padded to the length.
    pub(super) fn bytes(&self, length: usize) -> Vec<u8> {
        let mut bytes = match self {
            Self::Int(number) => number.to_le_bytes().to_vec(),
            Self::Bytes(bytes) => bytes.clone(),
        };
        bytes.resize(length.min(MAX_BYTES), 0);
        bytes
    }

    pub(super) fn address(&self) -> Address {
        Address::try_from(self.bytes(32)).unwrap_or_default()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(own), Self::Bytes(other)) if own.len() == other.len() => own == other,
            _ => self.int().is_some() && self.int() == other.int(),
        }
    }
}

impl From<Address> for Value {
    fn from(address: Address) -> Self {
        Self::Bytes(address.to_bytes().into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Int(flag.into())
    }
}

impl<'s, 'r> Encoder<'s, 'r> {
    pub(super) fn run(schema: &'s Schema, read: &'r dyn Fn(&Name, &'s Schema) -> Value) -> Self {
        let mut encoder =
            Self { bytes: Vec::new(), leaves: Vec::new(), is_fixed: true, parts: 0, read };
        encoder.add(schema, &Name::default());
        encoder
    }

    fn add(&mut self, schema: &'s Schema, path: &Name) {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.bytes.len() >= MAX_BYTES {
            return;
        }
        match schema {
            Schema::Unknown => self.is_fixed = false,
            Schema::Bool | Schema::Int { .. } | Schema::Bytes(_) => drop(self.leaf(schema, path)),
            Schema::Text => {
                let text = match (self.read)(path, schema) {
                    Value::Bytes(text) => text,
                    Value::Int(_) => Vec::new(),
                };
                self.bytes.extend((text.len() as u32).to_le_bytes().into_iter().chain(text));
                self.is_fixed = false;
            }
            Schema::Array(item, count) => self.items(item, *count, path),
            Schema::List(item) => {
                let count = self.leaf(schema, path);
                self.is_fixed = false;
                self.items(item, count.try_into().unwrap_or_default(), path);
            }
            Schema::Maybe { inner, is_fixed } => {
                let is_set = self.leaf(schema, path) != 0;
                self.is_fixed &= is_fixed;
                if is_set || *is_fixed {
                    self.add(inner, &below(path, "0"));
                }
            }
            Schema::Struct { fields, is_aligned } => {
                let start = self.bytes.len();
                let align = |this: &mut Self, schema| {
                    let step = if *is_aligned { alignment(schema) } else { 1 };
                    this.bytes.resize(start + (this.bytes.len() - start).next_multiple_of(step), 0);
                };
                for (name, field) in fields {
                    align(self, field);
                    self.add(field, &below(path, name));
                }
                align(self, schema);
            }
            Schema::Enum { variants, .. } => {
                let tag = self.leaf(schema, path);
                self.is_fixed &= variants.iter().all(|(.., fields)| is_empty(fields));
                if let Some((name, _, fields)) = variants.iter().find(|(_, own, _)| *own == tag) {
                    self.add(fields, &below(path, name));
                }
            }
        }
    }

    fn items(&mut self, item: &'s Schema, count: usize, path: &Name) {
        let mut size = 0;
        for at in 0..count.min(FILLED_ITEMS) {
            let start = self.bytes.len();
            self.add(item, &below(path, &at.to_string()));
            size = self.bytes.len() - start;
        }
        let rest = size.saturating_mul(count.saturating_sub(FILLED_ITEMS));
        self.bytes.resize(self.bytes.len() + rest.min(MAX_BYTES), 0);
    }

    fn leaf(&mut self, schema: &'s Schema, path: &Name) -> i128 {
        let (value, length) = ((self.read)(path, schema), width(schema).unwrap_or_default());
        let (start, is_fixed) = (self.bytes.len(), self.is_fixed);
        self.leaves.push(Leaf { path: path.clone(), start, length, schema, is_fixed });
        self.bytes.extend(value.bytes(length));
        value.int().unwrap_or_default()
    }
}

/// The bytes of a value, or of the tag or length that it starts with.
pub(super) fn width(schema: &Schema) -> Option<usize> {
    match schema {
        Schema::Bool | Schema::Maybe { is_fixed: false, .. } => Some(1),
        Schema::List(_) | Schema::Maybe { .. } => Some(4),
        Schema::Int { bytes, .. } | Schema::Enum { tag_bytes: bytes, .. } => Some(*bytes),
        Schema::Bytes(bytes) => Some((*bytes).min(MAX_BYTES)),
        Schema::Unknown | Schema::Text | Schema::Array(..) | Schema::Struct { .. } => None,
    }
}

fn alignment(schema: &Schema) -> usize {
    match schema {
        Schema::Int { bytes, .. } => (*bytes).min(8),
        Schema::Array(item, _) => alignment(item),
        Schema::Struct { fields, is_aligned: true } => {
            fields.iter().map(|(_, field)| alignment(field)).max().unwrap_or(1)
        }
        _ => 1,
    }
}

fn is_empty(schema: &Schema) -> bool {
    matches!(schema, Schema::Struct { fields, .. } if fields.is_empty())
}

pub(super) fn below(path: &str, name: &str) -> Name {
    if path.is_empty() { name.into() } else { smol_str::format_smolstr!("{path}.{name}") }
}

/// The part at a path of fields, variants and positions.
pub(super) fn part<'s>(schema: &'s Schema, path: &str) -> Option<&'s Schema> {
    path.split('.').filter(|name| !name.is_empty()).try_fold(
        schema,
        |schema, wanted| match schema {
            Schema::Array(inner, _) | Schema::List(inner) | Schema::Maybe { inner, .. } => {
                wanted.parse::<usize>().ok().map(|_| &**inner)
            }
            Schema::Struct { fields, .. } => {
                fields.iter().find(|(name, _)| name == wanted).map(|(_, field)| field)
            }
            Schema::Enum { variants, .. } => {
                variants.iter().find(|(name, ..)| name == wanted).map(|(.., fields)| fields)
            }
            _ => None,
        },
    )
}

pub(super) fn number_of(schema: &Schema, variant: &str) -> Option<i128> {
    match schema {
        Schema::Maybe { .. } => (variant == "Some").then_some(1),
        Schema::Enum { variants, .. } => {
            variants.iter().find(|(name, ..)| name == variant).map(|(_, number, _)| *number)
        }
        _ => None,
    }
}

/// Makes the buffer longer if it has to.
pub(super) fn overlay(buffer: &mut Vec<u8>, start: usize, bytes: &[u8]) {
    let end = start.saturating_add(bytes.len());
    if end <= MAX_BYTES {
        buffer.resize(buffer.len().max(end), 0);
        buffer[start..end].copy_from_slice(bytes);
    }
}

/// The range that a raw write names, such as `8..40` or `0`.
pub(super) fn raw_range(field: &str) -> Option<(usize, Option<usize>)> {
    match field.split_once("..") {
        Some((start, end)) => Some((start.parse().ok()?, end.parse().ok())),
        None => field.parse().ok().map(|at: usize| (at, at.checked_add(1))),
    }
}
