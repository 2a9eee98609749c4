//! Between bytes and types. However it is done, the result is "this account's data as that type".

use smol_str::format_smolstr;

use super::Machine;
use super::calls::Hints;
use super::numbers::is_number;
use crate::analysis::engine::facts::{
    AccountId, Action, INSTRUCTION_DATA, Kind, Name, Term, Traits, ViewKind,
};
use crate::analysis::engine::ir::Function;
use crate::analysis::engine::resolve::{FunctionId, Head, ScopeId, Ty};

impl Machine<'_, '_> {
    pub(crate) fn argument(&mut self, name: &Name, ty: Ty) -> Term {
        let argument = self.arena.leaf(Kind::Arg(name.clone()));
        self.arena.typed(argument, ty)
    }

    pub(crate) fn instruction_data(&mut self) -> Term {
        let byte = self.resolver.external("u8");
        let bytes = self.resolver.make(Head::List(None), vec![byte]);
        self.argument(&INSTRUCTION_DATA.into(), bytes)
    }

    pub(super) fn is_instruction_data(&self, value: Term) -> bool {
        match self.arena.parts(value) {
            (Kind::Arg(name), _) => name == INSTRUCTION_DATA,
            (Kind::Slice | Kind::Index | Kind::Cast(_), [base, ..]) => {
                self.is_instruction_data(*base)
            }
            _ => false,
        }
    }

    fn is_structured(&self, ty: Ty) -> bool {
        match self.resolver.head(ty) {
            Head::Adt(_) => true,
            Head::External(name) => {
                name.starts_with(char::is_uppercase)
                    && !is_number(name)
                    && !matches!(name.as_str(), "Pubkey" | "Address" | "String" | "Cursor")
            }
            _ => false,
        }
    }

    /// Gives a value the type that the code declares for it.
    pub(super) fn coerce(&mut self, value: Term, declared: Ty) -> Term {
        match self.arena.kind(value).clone() {
            // A model that states no result is read as returning `()`.
            _ if !declared.is_known()
                || *self.resolver.head(declared) == Head::Tuple
                    && self.resolver.args(declared).is_empty() =>
            {
                value
            }
            Kind::View(account, name, kind) if name.is_empty() => {
                let wrapped = self
                    .resolver
                    .args(declared)
                    .first()
                    .copied()
                    .filter(|_| kind != ViewKind::Borrowed);
                self.view(account, wrapped.unwrap_or(declared), kind)
            }
            Kind::Data(_) | Kind::Slice if self.is_structured(declared) => {
                self.reinterpret(value, declared)
            }
            Kind::Data(_) | Kind::Slice
                if matches!(self.resolver.head(declared), Head::List(None))
                    && self.resolver.is_own(self.resolver.arg(declared, 0)) =>
            {
                let item = self.reinterpret(value, self.resolver.arg(declared, 0));
                self.many(&[(Term::TRUE, item)])
            }
            Kind::Cast(name)
                if name == "u8"
                    && self.is_structured(declared)
                    && self.bytes_owner(value).is_some() =>
            {
                self.cast_pointer(value, declared)
            }
            Kind::Call(_)
            | Kind::Field(_)
            | Kind::Index
            | Kind::Op(_)
            | Kind::Unknown(_)
            | Kind::Choice => self.arena.typed(value, declared),
            _ => value,
        }
    }

    /// A pointer to a byte, cast to a struct, is the data from that byte on.
    pub(super) fn cast_pointer(&mut self, value: Term, ty: Ty) -> Term {
        let pointee = self.read(value);
        match self.bytes_owner(pointee).filter(|_| {
            self.is_structured(ty)
                && self.resolver.adt(ty).is_none_or(|adt| adt.variants.is_empty())
        }) {
            Some(account) => self.view_of(pointee, account, ty),
            None => self.coerce(value, ty),
        }
    }

    /// The bytes themselves as a type, so that writes reach the account at once.
    pub(super) fn reinterpret(&mut self, bytes: Term, ty: Ty) -> Term {
        let bytes = self.read(bytes);
        self.map_arms(bytes, |this, bytes| match this.borrowed_account(bytes) {
            _ if !this.is_structured(ty) => bytes,
            Some(account) => this.view_of(bytes, account, ty),
            None => this.decode(bytes, ty),
        })
    }

    /// A copy of the bytes as a type.
    pub(super) fn decode(&mut self, bytes: Term, ty: Ty) -> Term {
        let bytes = self.read(bytes);
        // Accounts that go into a type whose code was not found could not be told apart.
        self.budget.is_cut |= matches!(self.arena.kind(bytes), Kind::Accounts { from: 0, .. })
            && self.is_structured(ty)
            && self.accounts.list.is_empty();
        self.map_arms(bytes, |this, bytes| match this.bytes_owner(bytes) {
            Some(account)
                if this.is_structured(ty)
                    && this.resolver.adt(ty).is_none_or(|adt| {
                        adt.variants.is_empty()
                            || adt.variants.iter().any(|variant| !variant.fields.is_empty())
                    }) =>
            {
                let view = this.view_of(bytes, account, ty);
                this.content(view)
            }
            None if this.is_structured(ty) && this.is_instruction_data(bytes) => {
                let argument = this.argument(&this.resolver.name(ty), ty);
                this.read_from(bytes, argument)
            }
            None if !this.is_structured(ty) && !this.is_instruction_data(bytes) => bytes,
            _ => {
                let value = this.arena.make(Kind::Cast(this.resolver.name(ty)), &[bytes]);
                this.arena.typed(value, ty)
            }
        })
    }

    fn view_of(&mut self, bytes: Term, account: AccountId, ty: Ty) -> Term {
        let view = self.view(account, ty, ViewKind::Borrowed);
        self.read_from(bytes, view)
    }

    fn read_from(&mut self, bytes: Term, value: Term) -> Term {
        self.skipped.iter_mut().for_each(|skipped| skipped.sources.push((value, bytes)));
        value
    }

    /// Decoding fails on bytes of the wrong shape.
    pub(super) fn if_well_formed(&mut self, value: Term) -> Term {
        let is_well_formed = self.arena.make(Kind::Is("Decoded".into()), &[value]);
        self.some_if(is_well_formed, value)
    }

    /// Stands in for the target's own parsers of instruction data and its own serialisers.
    pub(super) fn replace_codec(
        &mut self,
        id: FunctionId,
        scope: ScopeId,
        args: &[Term],
        output: Ty,
    ) -> Option<Term> {
        let (function, payload) = (self.index.functions[id].ir, self.resolver.payload(output));
        let skip = |this: &mut Self, stand_in| {
            this.skipped
                .iter_mut()
                .for_each(|it| it.codecs.push((id, scope, args.into(), stand_in)))
        };
        match *args {
            [data]
                if self.is_instruction_data(data)
                    && self.resolver.is_own(payload)
                    && !self.skipped.as_ref().is_some_and(|it| it.is_being_followed) =>
            {
                let decoded = self.decode(data, payload);
                skip(self, decoded);
                Some(if payload == output { decoded } else { self.if_well_formed(decoded) })
            }
            [value, bytes]
                if function.has_receiver
                    && function.params[1].is_mut_ref
                    && !function.params[0].is_mut_ref =>
            {
                let (account, content) = (self.borrowed_account(bytes)?, self.content(value));
                let kind = self.arena.kind(self.unpatched(content));
                let is_other_account = matches!(kind, Kind::Stored(owner, ..) if *owner != account);
                let is_whole = matches!(kind, Kind::Stored(..) | Kind::Record(_));
                (is_whole && !is_other_account && self.resolver.name(payload).is_empty()).then(
                    || {
                        skip(self, Term::UNIT);
                        self.write_bytes(bytes, content);
                        if payload == output { Term::UNIT } else { self.some(Term::UNIT) }
                    },
                )
            }
            _ => None,
        }
    }

    /// A struct that the target assembled from one account's bytes is that account's data.
    pub(super) fn as_decoded(
        &mut self,
        function: &Function,
        args: &[Term],
        result: Term,
        output: Ty,
    ) -> Term {
        let ty = self.resolver.payload(output);
        let is_struct = self.resolver.adt(ty).is_some_and(|adt| {
            adt.variants.is_empty() && adt.fields.iter().all(|field| field.name != "0")
        });
        let Some(bytes) = args.first().copied().filter(|first| {
            is_struct && !function.has_receiver && self.borrowed_account(*first).is_some()
        }) else {
            return result;
        };
        let built = if ty == output { result } else { self.payload(result) };
        let has_decoded_part = self
            .arena
            .entries(built)
            .any(|(_, field)| matches!(self.arena.kind(field), Kind::Stored(..)));
        let is_wrapper = has_decoded_part
            && self.arena.has(built, Traits::HANDLE)
            && self.arena.entries(built).count() <= 3;
        let keeps_handle = |(_, field): (&Name, Term)| {
            matches!(
                self.arena.parts(field),
                (Kind::View(..) | Kind::Data(_), _) | (Kind::Slice, [.., Term::OPAQUE])
            )
        };
        if !matches!(self.arena.parts(built), (Kind::Record(_), [Term::OPAQUE, ..]))
            || self.arena.entries(built).any(keeps_handle)
            || is_wrapper
        {
            return result;
        }
        let (stored, succeeds) = (self.decode(bytes, ty), self.is(result, "Some"));
        self.skipped.iter_mut().for_each(|skipped| skipped.parsed.push((stored, built)));
        if ty == output { stored } else { self.some_if(succeeds, stored) }
    }

    /// A library function that gets nothing but an account's bytes cannot check whose they are.
    pub(super) fn external_decoding(
        &mut self,
        name: &str,
        args: &[Term],
        hints: &Hints,
    ) -> Option<Term> {
        let handles: Vec<_> = args
            .iter()
            .filter(|arg| self.arena.has(**arg, Traits::HANDLE | Traits::IDENTITY))
            .collect();
        let [&bytes] = handles[..] else { return None };
        self.bytes_owner(bytes)?;
        let ty = hints
            .generics
            .first()
            .copied()
            .unwrap_or_default()
            .or(hints.self_ty)
            .or(self.resolver.payload(hints.expected));
        if !self.is_structured(ty) {
            return Some(self.opaque_call(name, args, Ty::UNKNOWN));
        }
        // Whether the result is a `Result` is unknown, and a view serves as either.
        Some(self.reinterpret(bytes, ty))
    }

    pub(super) fn write_bytes(&mut self, bytes: Term, value: Term) {
        let Some(account) = self.bytes_owner(bytes) else { return };
        let value = self.content(value);
        let ty = self.arena.ty(value);
        let is_whole =
            |kind: &Kind| matches!(kind, Kind::Record(_) | Kind::Stored(..) | Kind::Choice);
        if self.is_structured(ty) && is_whole(self.arena.kind(value)) {
            let view = self.write_as(account, ty, value);
            self.read_from(bytes, view);
            return;
        }
        let bound = |term: Term| self.arena.int(term).map_or_else(String::new, |at| at.to_string());
        let field = match self.arena.parts(bytes) {
            (Kind::Slice, [_, start, end]) => format_smolstr!("{}..{}", bound(*start), bound(*end)),
            (Kind::Index, [_, position]) => bound(*position).into(),
            _ => Name::default(),
        };
        self.emit(Action::Write { account, ty: Name::default(), field, value });
    }

    fn write_as(&mut self, account: AccountId, ty: Ty, value: Term) -> Term {
        let name = self.resolver.name(ty);
        self.stored_types.entry(name.clone()).or_insert(ty);
        let view = self.arena.leaf(Kind::View(account, name.clone(), ViewKind::Borrowed));
        self.arena.typed(view, ty);
        self.state.set_cell(view, value);
        self.emit_writes(account, &name, &Name::default(), value);
        view
    }
}
