//! Structs, variants and tuples: building them, taking them apart and merging them.

use smallvec::SmallVec;
use smol_str::format_smolstr;

use super::Machine;
use super::logic::{Arms, is_variant, variant_of};
use crate::analysis::engine::facts::{Kind, Name, Term};
use crate::analysis::engine::resolve::{Head, Ty};

impl Machine<'_, '_> {
    pub(crate) fn record(
        &mut self,
        tag: Name,
        ty: Ty,
        base: Term,
        fields: Vec<(Name, Term)>,
    ) -> Term {
        let mut args: SmallVec<[Term; 8]> = smallvec::smallvec![base];
        args.extend(
            fields.into_iter().map(|(name, value)| self.arena.make(Kind::Entry(name), &[value])),
        );
        let record = self.arena.make(Kind::Record(tag), &args);
        self.arena.typed(record, ty)
    }

    pub(super) fn entries(&self, record: Term) -> Vec<(Name, Term)> {
        self.arena.entries(record).map(|(name, value)| (name.clone(), value)).collect()
    }

    pub(crate) fn some(&mut self, value: Term) -> Term {
        let entry = self.arena.make(Kind::Entry("0".into()), &[value]);
        self.arena.make(Kind::Record("Some".into()), &[Term::OPAQUE, entry])
    }

    pub(super) fn some_if(&mut self, condition: Term, value: Term) -> Term {
        let (some, otherwise) = (self.some(value), self.not(condition));
        match condition {
            Term::TRUE => some,
            Term::FALSE => Term::NONE,
            _ => self.arena.make(Kind::Choice, &[condition, some, otherwise, Term::NONE]),
        }
    }

    pub(crate) fn is_maybe(&self, value: Term) -> bool {
        match self.arena.parts(value) {
            (Kind::Record(tag), _) if tag == "Some" || tag == "None" => true,
            (Kind::Choice, _) => self.arena[value].values().any(|arm| self.is_maybe(arm)),
            _ => *self.resolver.head(self.arena.ty(value)) == Head::Maybe,
        }
    }

    pub(super) fn payload(&mut self, maybe: Term) -> Term {
        self.variant_field(maybe, Some("Some"), &Name::new_static("0"))
    }

    /// A field of a struct, or of the given variant.
    pub(super) fn variant_field(
        &mut self,
        value: Term,
        variant: Option<&str>,
        name: &Name,
    ) -> Term {
        let Some(variant) = variant else { return self.member(value, name) };
        let value = self.read(value);
        match self.arena.parts(value) {
            (Kind::Choice, _) if !self.budget.enter_choice() => Term::OPAQUE,
            (Kind::Choice, _) => {
                let mut arms = self.arena.alternatives(value);
                arms.retain(|(_, arm)| match self.arena.parts(*arm) {
                    (Kind::Record(tag), [Term::OPAQUE, ..]) => variant_of(tag) == variant,
                    _ => true,
                });
                let fields: Arms = arms
                    .into_iter()
                    .map(|(condition, arm)| {
                        (condition, self.variant_field(arm, Some(variant), name))
                    })
                    .collect();
                self.budget.leave_choice();
                self.choice(&fields)
            }
            (Kind::Info(_) | Kind::View(..), _) if variant == "Some" => value,
            (Kind::List, items) if variant == "Some" => {
                let items: Vec<_> = items.to_vec();
                let items: Vec<_> = items.into_iter().map(|item| self.payload(item)).collect();
                self.arena.make(Kind::List, &items)
            }
            (Kind::Many, _) if variant == "Some" => {
                let items: Arms = self
                    .items(value)
                    .into_iter()
                    .map(|(is_there, item)| (is_there, self.payload(item)))
                    .collect();
                self.many(&items)
            }
            (Kind::Record(_), [Term::OPAQUE, ..]) => self.project(value, name),
            _ if variant == "Some" => self.project(value, name),
            _ => self.member(value, &format_smolstr!("{variant}.{name}")),
        }
    }

    /// A field of a plain value.
    pub(super) fn project(&mut self, value: Term, name: &Name) -> Term {
        let field = match self.arena.parts(value) {
            (Kind::Opaque, _) => return Term::OPAQUE,
            (Kind::Record(_), [base, ..]) => {
                let base = *base;
                return self.arena.entry(value, name).unwrap_or_else(|| self.project(base, name));
            }
            (Kind::List, items) => {
                return name
                    .parse()
                    .ok()
                    .and_then(|at: usize| items.get(at).copied())
                    .unwrap_or(Term::OPAQUE);
            }
            (Kind::Choice, _) => return self.map_arms(value, |this, arm| this.member(arm, name)),
            // Calls change balances, but not whose they are.
            (Kind::Stored(account, stored, 1..), _) => {
                let (original, ty) =
                    (Kind::Stored(*account, stored.clone(), 0), self.arena.ty(value));
                let is_key = self
                    .resolver
                    .field(ty, name)
                    .is_some_and(|field| self.resolver.name(field) == "Pubkey");
                let base = if is_key { self.arena.leaf(original) } else { value };
                self.arena.typed(base, ty);
                self.arena.make(Kind::Field(name.clone()), &[base])
            }
            _ => self.arena.make(Kind::Field(name.clone()), &[value]),
        };
        if !self.arena.ty(field).is_known() {
            let ty = self.resolver.field(self.arena.ty(value), name).unwrap_or_default();
            self.arena.typed(field, ty);
        }
        field
    }

    /// The value with one field changed.
    pub(super) fn patch(&mut self, value: Term, name: &Name, new: Term) -> Term {
        let ty = self.arena.ty(value);
        let (tag, base) = match self.arena.parts(value) {
            (Kind::Choice, _) => {
                return self.map_arms(value, |this, arm| this.patch(arm, name, new));
            }
            (Kind::List, items) if name.parse().is_ok_and(|at: usize| at < items.len()) => {
                let mut items = items.to_vec();
                items[name.parse::<usize>().unwrap_or_default()] = new;
                return self.arena.make(Kind::List, &items);
            }
            (Kind::Record(tag), [base, ..]) => (tag.clone(), *base),
            _ => (self.resolver.name(ty), value),
        };
        let mut fields = self.entries(value);
        match fields.iter_mut().find(|(field, _)| field == name) {
            Some(field) => field.1 = new,
            None => fields.push((name.clone(), new)),
        }
        self.record(tag, ty, base, fields)
    }

    /// The number inside any wrappers of one field.
    pub(super) fn scalar(&mut self, value: Term) -> Term {
        let value = self.content(value);
        match self.arena.parts(value) {
            (Kind::Record(tag), [Term::OPAQUE, entry]) if !is_variant(tag) => {
                self.scalar(self.arena.operand(*entry, 0))
            }
            _ => value,
        }
    }

    /// What a changed value was before its changes.
    pub(super) fn unpatched(&self, value: Term) -> Term {
        match self.arena.parts(value) {
            (Kind::Record(_), [base, ..]) if *base != Term::OPAQUE => *base,
            _ => value,
        }
    }

    pub(super) fn have_one_shape(&self, first: Term, second: Term) -> bool {
        self.unpatched(first) == self.unpatched(second)
            || match (self.arena.parts(first), self.arena.parts(second)) {
                (
                    (Kind::Record(first), [Term::OPAQUE, ..]),
                    (Kind::Record(second), [Term::OPAQUE, ..]),
                ) => first == second,
                ((Kind::List, first), (Kind::List, second)) => first.len() == second.len(),
                (
                    (Kind::Accounts { list: first, .. }, _),
                    (Kind::Accounts { list: second, .. }, _),
                ) => first == second,
                ((Kind::Many, _), (Kind::Many, _)) => true,
                _ => false,
            }
    }

    /// Merges values of one shape part by part, so that what they share stays certain.
    pub(super) fn blend(&mut self, cases: &Arms) -> Term {
        let first = cases[0].1;
        if cases.iter().all(|(_, value)| *value == first) {
            return first;
        }
        let part = |this: &mut Self, take: &dyn Fn(&mut Self, Term) -> Term| {
            let parts: Arms =
                cases.iter().map(|(condition, value)| (*condition, take(this, *value))).collect();
            this.choice(&parts)
        };
        let values = || cases.iter().map(|(_, value)| *value);
        if let Some(record) =
            values().find(|value| matches!(self.arena.kind(*value), Kind::Record(_)))
            && let Kind::Record(tag) = self.arena.kind(record).clone()
        {
            let names: indexmap::IndexSet<_> =
                values().flat_map(|value| self.entries(value)).map(|(name, _)| name).collect();
            let fields = names
                .into_iter()
                .map(|name| (name.clone(), part(self, &|this, value| this.project(value, &name))))
                .collect();
            return self.record(tag, self.arena.ty(record), self.arena.operand(record, 0), fields);
        }
        match self.arena.kind(first) {
            Kind::List => {
                let items: Vec<_> = (0..self.arena[first].args.len())
                    .map(|at| part(self, &|this, list| this.arena.operand(list, at)))
                    .collect();
                self.arena.make(Kind::List, &items)
            }
            Kind::Many => self.gather(cases),
            // An optional account was taken on one side: later ones get identities of their own.
            _ => {
                let taken = |cursor: &Term| {
                    if let Kind::Accounts { from, .. } = self.arena.kind(*cursor) {
                        *from
                    } else {
                        0
                    }
                };
                values().max_by_key(taken).unwrap_or(first)
            }
        }
    }
}
