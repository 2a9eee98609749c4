//! After a run, follows the codecs that it stood in for, to learn the form of the bytes.

use rustc_hash::FxHashMap;

use super::Machine;
use super::state::State;
use crate::analysis::engine::facts::{Action, Kind, Name, Schema, Term, Wire};
use crate::analysis::engine::ir::{Adt, Field};
use crate::analysis::engine::resolve::{FunctionId, Head, ScopeId, Ty};

const MAX_CODECS: usize = 200;
const MAX_SCHEMA_DEPTH: usize = 12;
const MAX_SCHEMA_PARTS: usize = 5_000;

/// What a run leaves for [`Machine::wire`].
#[derive(Default)]
pub(crate) struct Skipped {
    /// Each with its arguments, and the value that stands for its result.
    pub(super) codecs: Vec<(FunctionId, ScopeId, Vec<Term>, Term)>,
    pub(super) sources: Vec<(Term, Term)>,
    pub(super) parsed: Vec<(Term, Term)>,
    /// A parser has a case for each instruction, and none of them may be dropped.
    pub(super) is_being_followed: bool,
}

impl Machine<'_, '_> {
    pub(super) fn wire(&mut self) -> Wire {
        let mut wire = Wire::default();
        let Some(skipped) = &mut self.skipped else { return wire };
        skipped.is_being_followed = true;
        let count = self.arena.0.len();
        self.budget = Default::default();
        let scope = self.resolver.scope(Default::default());
        self.with_locals(scope, 0, |this| {
            this.follow_library_codecs(&mut wire, count);
            let decodes = this.follow_codecs(&mut wire);
            wire.parsed = this.reread(decodes);
            None
        });
        wire.sources = self.skipped.take().unwrap_or_default().sources;
        wire.address = self.own_address.and_then(|address| match self.arena.kind(address) {
            Kind::Constant(text) => Some(text.clone()),
            _ => None,
        });
        self.add_schemas(&mut wire);
        wire
    }

    /// `Pack` calls the type's own parser, which its model does not.
    fn follow_library_codecs(&mut self, wire: &mut Wire, count: usize) {
        for term in (0..count as u32).map(Term) {
            let (Kind::Stored(account, name, _) | Kind::View(account, name, _)) =
                self.arena.kind(term).clone()
            else {
                continue;
            };
            let ty = self.arena.ty(term);
            if !self.resolver.is_own(ty) {
                continue;
            }
            for member in ["unpack_from_slice", "LEN", "SIZE", "SPACE"] {
                let Some(function) = self.resolver.members(ty, &member.into(), self.program).pop()
                else {
                    continue;
                };
                self.state = State::new();
                let data = self.arena.leaf(Kind::Data(account));
                let length = self.call(function, ty, vec![data]).and_then(|it| self.arena.int(it));
                wire.lengths
                    .extend(length.and_then(|it| Some((name.clone(), it.try_into().ok()?))));
            }
        }
    }

    /// Gives the condition on which each parser accepts the instruction data.
    fn follow_codecs(&mut self, wire: &mut Wire) -> FxHashMap<Term, Term> {
        let mut decodes = FxHashMap::default();
        for at in 0..MAX_CODECS {
            let codec = self.skipped.as_ref().and_then(|skipped| skipped.codecs.get(at));
            let Some((function, scope, args, stand_in)) = codec.cloned() else { break };
            (self.state, self.events) = (State::new(), Vec::new());
            let written = self.content(args[0]);
            let Some(result) = self.run(function, scope, args) else { continue };
            if stand_in == Term::UNIT {
                let ty = self.resolver.name(self.arena.ty(written));
                wire.marks.extend(self.events.iter().filter_map(|event| match &event.action {
                    Action::Write { ty: raw, field, value, .. } if raw.is_empty() => {
                        Some((ty.clone(), field.clone(), *value))
                    }
                    _ => None,
                }));
                continue;
            }
            let is_fallible = self.is_maybe(result);
            let built = if is_fallible { self.payload(result) } else { result };
            let accepts = if is_fallible { self.is(result, "Some") } else { Term::TRUE };
            if let Some(skipped) = self.skipped.as_mut().filter(|_| built != stand_in) {
                skipped.parsed.push((stand_in, built));
            }
            decodes.insert(stand_in, self.and(&[self.state.path, accepts]));
        }
        decodes
    }

    /// Reads each field and variant of a stand-in off what the parser built.
    fn reread(&mut self, decodes: FxHashMap<Term, Term>) -> Vec<(Term, Term)> {
        let parsed = self.skipped.as_mut().map(|skipped| std::mem::take(&mut skipped.parsed));
        let mut parsed: indexmap::IndexMap<_, _> = parsed.into_iter().flatten().collect();
        for term in (0..self.arena.0.len() as u32).map(Term) {
            let (kind, &[base]) = self.arena.parts(term) else { continue };
            let exact = match (kind.clone(), parsed.get(&base).copied()) {
                (Kind::Is(variant), _) if variant == "Decoded" => decodes.get(&base).copied(),
                (Kind::Is(variant), Some(built)) => Some(self.is(built, &variant)),
                (Kind::Field(name), Some(built)) => Some(match name.split_once('.') {
                    Some((variant, field)) => {
                        self.variant_field(built, Some(variant), &field.into())
                    }
                    None if self.is_maybe(built) => self.payload(built),
                    None => self.project(built, &name),
                }),
                _ => None,
            };
            parsed.extend(exact.filter(|exact| *exact != term).map(|exact| (term, exact)));
        }
        parsed.into_iter().collect()
    }

    fn add_schemas(&mut self, wire: &mut Wire) {
        for term in (0..self.arena.0.len() as u32).map(Term) {
            let (ty, mut room) = (self.arena.ty(term), MAX_SCHEMA_PARTS);
            let name = self.resolver.name(ty);
            if let Kind::Arg(name) = self.arena.kind(term).clone() {
                wire.arguments.insert(name, self.schema(ty, 0, &mut room));
            }
            let is_data = |adt: &Adt| adt.scope.is_none();
            if self.resolver.is_own(ty)
                && self.resolver.adt(ty).is_some_and(is_data)
                && !wire.types.contains_key(&name)
            {
                wire.types.insert(name, self.schema(ty, 0, &mut { MAX_SCHEMA_PARTS }));
            }
        }
    }

    fn schema(&mut self, ty: Ty, depth: usize, room: &mut usize) -> Schema {
        *room = room.saturating_sub(1);
        if depth > MAX_SCHEMA_DEPTH || *room == 0 {
            return Schema::Unknown;
        }
        let mut inner = |this: &mut Self, ty| this.schema(ty, depth + 1, room);
        let item = self.resolver.arg(ty, 0);
        match self.resolver.head(ty).clone() {
            Head::List(Some(length)) if self.resolver.name(item) == "u8" => {
                Schema::Bytes(length as usize)
            }
            Head::List(Some(length)) => Schema::Array(inner(self, item).into(), length as usize),
            Head::List(None) => Schema::List(inner(self, item).into()),
            Head::Maybe => Schema::Maybe { inner: inner(self, item).into(), is_fixed: false },
            Head::Tuple => {
                let parts = self.resolver.args(ty).to_vec().into_iter().enumerate();
                let fields = parts.map(|(at, part)| (at.to_string().into(), inner(self, part)));
                Schema::Struct { fields: fields.collect(), is_aligned: false }
            }
            Head::External(name) => primitive(&name),
            Head::Adt(_) => {
                let Some(adt) = self.resolver.adt(ty) else { return Schema::Unknown };
                let mut fields = |prefix: &str, fields: &[Field]| Schema::Struct {
                    fields: Vec::from_iter(fields.iter().map(|field| {
                        let path = Name::from(format!("{prefix}{}", field.name));
                        let ty = self.resolver.field(ty, &path).unwrap_or_default();
                        (field.name.clone(), inner(self, ty))
                    })),
                    is_aligned: is_aligned(adt),
                };
                if adt.variants.is_empty() {
                    return fields("", &adt.fields);
                }
                let variants = adt.variants.iter().scan(-1, |number: &mut i128, variant| {
                    *number = variant.discriminant.unwrap_or(number.saturating_add(1));
                    let prefix = format!("{}.", variant.name);
                    Some((variant.name.clone(), *number, fields(&prefix, &variant.fields)))
                });
                let is_bincode = adt.attributes.has("Deserialize") && !is_borsh(adt);
                Schema::Enum {
                    variants: variants.collect(),
                    tag_bytes: if is_bincode { 4 } else { 1 },
                }
            }
            Head::Unknown | Head::Constant(_) => Schema::Unknown,
        }
    }
}

fn is_borsh(adt: &Adt) -> bool {
    let is_copied = adt.attributes.arguments("account").flatten().any(|word| word == "zero_copy");
    ["BorshDeserialize", "AnchorDeserialize", "account"].iter().any(|it| adt.attributes.has(it))
        && !is_copied
}

fn is_aligned(adt: &Adt) -> bool {
    let has = |wanted: &str| adt.attributes.arguments("repr").flatten().any(|word| word == wanted);
    has("C") && !has("packed") && !is_borsh(adt)
}

fn primitive(name: &str) -> Schema {
    let name = match name.trim_start_matches("Pod").to_lowercase().as_str() {
        "pubkey" | "address" | "hash" => return Schema::Bytes(32),
        "bool" => return Schema::Bool,
        "string" | "str" => return Schema::Text,
        "usize" | "slot" | "epoch" => "u64".to_owned(),
        "isize" | "unixtimestamp" => "i64".to_owned(),
        other => other.to_owned(),
    };
    match name.strip_prefix(['u', 'i', 'f']).and_then(|bits| bits.parse::<usize>().ok()) {
        Some(bits @ (8 | 16 | 32 | 64 | 128)) => {
            Schema::Int { bytes: bits / 8, is_signed: name.starts_with('i') }
        }
        _ => Schema::Unknown,
    }
}
