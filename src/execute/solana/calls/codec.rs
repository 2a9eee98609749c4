//! Values as bytes.

use solana_address::Address;

use crate::analysis::engine::facts::{Name, Schema};

/// No account is larger.
pub(crate) const MAX_BYTES: usize = 10 << 20;

/// The later items of an array are zero.
const FILLED_ITEMS: usize = 8;
const MAX_PARTS: usize = 20_000;

/// A flag, a variant, whether an option is set, and the length of a list are all numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Value {
    Int(i128),
    Bytes(Vec<u8>),
}

/// A part that has no parts, and where it lies.
#[derive(Debug, Clone)]
pub(crate) struct Leaf<'s> {
    pub path: Name,
    pub start: usize,
    pub length: usize,
    pub schema: &'s Schema,
    /// Whether nothing before it can change in size.
    pub is_fixed: bool,
}

pub(crate) struct Encoder<'s, 'r> {
    pub bytes: Vec<u8>,
    pub leaves: Vec<Leaf<'s>>,
    pub is_fixed: bool,
    parts: usize,
    read: Read<'s, 'r>,
}

/// Gives the value at a path, which starts so many bytes in.
type Read<'s, 'r> = &'r dyn Fn(&Name, &'s Schema, usize) -> Value;

impl Value {
    pub(crate) fn int(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Bytes(bytes) if bytes.len() <= 16 => {
                Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | i128::from(*byte)))
            }
            Self::Bytes(bytes) => bytes.iter().all(|byte| *byte == 0).then_some(0),
        }
    }

    /// Cut or padded to the length.
    pub(crate) fn bytes(&self, length: usize) -> Vec<u8> {
        let mut bytes = match self {
            Self::Int(number) => number.to_le_bytes().to_vec(),
            Self::Bytes(bytes) => bytes.clone(),
        };
        bytes.resize(length.min(MAX_BYTES), 0);
        bytes
    }

    pub(crate) fn address(&self) -> Address {
        match self {
            Self::Bytes(bytes) if bytes.len() == 32 => Address::try_from(&bytes[..]).ok(),
            _ => Address::try_from(self.bytes(32)).ok(),
        }
        .unwrap_or_default()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(own), Self::Bytes(other)) if own.len() == other.len() => own == other,
            _ => self.int().is_some() && self.int() == other.int(),
        }
    }
}

impl Leaf<'_> {
    /// Zero if the data ends before it.
    pub(crate) fn read(&self, data: &[u8]) -> Value {
        let bytes = data.get(self.start..self.start.saturating_add(self.length));
        let value = Value::Bytes(bytes.unwrap_or_default().into());
        match (self.schema, value.int()) {
            (Schema::Text | Schema::Bytes(_), _) if bytes.is_some() => value,
            (Schema::Int { is_signed: true, .. }, Some(number)) => {
                let spare = 128 - 8 * self.length.clamp(1, 16);
                Value::Int(number << spare >> spare)
            }
            (_, number) => Value::Int(number.unwrap_or_default()),
        }
    }

    /// Whether it may hold an amount. Zero-copy types keep those as bytes.
    pub(crate) fn is_amount(&self) -> bool {
        matches!(
            self.schema,
            Schema::Int { bytes: 4.., is_signed: false } | Schema::Bytes(4 | 8 | 16)
        )
    }

    pub(crate) fn is_key(&self) -> bool {
        *self.schema == Schema::Bytes(32)
    }

    /// As the engine names it, without variants, and places in lists and options.
    pub(crate) fn field(&self) -> Name {
        let is_named = |part: &&str| {
            !part.starts_with(|first: char| first.is_ascii_digit() || first.is_uppercase())
        };
        self.path.split('.').filter(is_named).collect::<Vec<_>>().join(".").into()
    }
}

/// The leaves of a value that is encoded at the start of the data.
pub(crate) fn decode<'s>(schema: &'s Schema, data: &[u8]) -> Vec<Leaf<'s>> {
    let take = |start: usize, length: usize| {
        Value::Bytes(data.get(start..start.saturating_add(length)).unwrap_or_default().into())
    };
    let read = |_: &Name, schema: &Schema, start: usize| match schema {
        Schema::Text => take(start + 4, take(start, 4).int().unwrap_or_default() as usize),
        _ => take(start, width(schema).unwrap_or_default()),
    };
    Encoder::run(schema, &read).leaves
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
    pub(crate) fn run(schema: &'s Schema, read: Read<'s, 'r>) -> Self {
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
                let text = match (self.read)(path, schema, self.bytes.len()) {
                    Value::Bytes(text) => text,
                    Value::Int(_) => Vec::new(),
                };
                let (path, start, length) = (path.clone(), self.bytes.len() + 4, text.len());
                self.leaves.push(Leaf { path, start, length, schema, is_fixed: false });
                self.bytes.extend((length as u32).to_le_bytes().into_iter().chain(text));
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
        let (start, is_fixed) = (self.bytes.len(), self.is_fixed);
        let (value, length) = ((self.read)(path, schema, start), width(schema).unwrap_or_default());
        self.leaves.push(Leaf { path: path.clone(), start, length, schema, is_fixed });
        self.bytes.extend(value.bytes(length));
        value.int().unwrap_or_default()
    }
}

/// The bytes of a value, or of the tag or length that it starts with.
pub(crate) fn width(schema: &Schema) -> Option<usize> {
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

pub(crate) fn below(path: &str, name: &str) -> Name {
    if path.is_empty() { name.into() } else { smol_str::format_smolstr!("{path}.{name}") }
}

/// The part at a path of fields, variants and positions.
pub(crate) fn part<'s>(schema: &'s Schema, path: &str) -> Option<&'s Schema> {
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

pub(crate) fn number_of(schema: &Schema, variant: &str) -> Option<i128> {
    match schema {
        Schema::Maybe { .. } => (variant == "Some").then_some(1),
        Schema::Enum { variants, .. } => {
            variants.iter().find(|(name, ..)| name == variant).map(|(_, number, _)| *number)
        }
        _ => None,
    }
}

/// Makes the buffer longer if it has to.
pub(crate) fn overlay(buffer: &mut Vec<u8>, start: usize, bytes: &[u8]) {
    let end = start.saturating_add(bytes.len());
    if end <= MAX_BYTES {
        buffer.resize(buffer.len().max(end), 0);
        buffer[start..end].copy_from_slice(bytes);
    }
}

/// The range that a raw write names, such as `8..40` or `0`.
pub(crate) fn raw_range(field: &str) -> Option<(usize, Option<usize>)> {
    match field.split_once("..") {
        Some((start, end)) => Some((start.parse().ok()?, end.parse().ok())),
        None => field.parse().ok().map(|at: usize| (at, at.checked_add(1))),
    }
}
