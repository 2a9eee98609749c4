//! Lists, iterators and byte slices. An iterator is the list of what it yields.

use super::Machine;
use super::logic::Arms;
use crate::analysis::engine::facts::{AccountId, Kind, Name, Operator, Term, Traits};
use crate::analysis::engine::resolve::{Head, Ty};

/// A list of unknown length keeps this many possible items.
const MAX_ITEMS: usize = 32;
/// Wraps the accounts of an `enumerate`, so that each `next` still takes the following one.
const NUMBERED: &str = "enumerate";

impl Machine<'_, '_> {
    /// The items that a list may hold, each with the condition under which it does.
    pub(super) fn items(&mut self, list: Term) -> Arms {
        let value = self.content(list);
        self.arena.work += self.arena[value].args.len();
        match self.arena.parts(value) {
            _ if self.arena.is_spent() => Arms::new(),
            (Kind::List, items) => items.iter().map(|item| (Term::TRUE, *item)).collect(),
            (Kind::Many, _) => self.arena[value].arms().collect(),
            (Kind::Call(name), &[accounts]) if name == NUMBERED => self.numbered(accounts),
            (Kind::Choice, _) => {
                let many = self.gather(&self.arena.alternatives(value));
                self.arena[many].arms().collect()
            }
            (Kind::Record(tag), _) if tag == "Some" || tag == "None" => {
                self.entries(value).into_iter().map(|(_, item)| (Term::TRUE, item)).collect()
            }
            (Kind::Record(tag), _) if tag == "Range" => {
                let round = self.arena.unknown();
                smallvec::smallvec![(
                    Term::TRUE,
                    self.arena.make(Kind::Call("each".into()), &[value, round])
                )]
            }
            _ => {
                let ty = self.arena.ty(value);
                if self.arena.has(value, Traits::ACCOUNTS) && self.is_iterator(ty) {
                    self.accounts.loop_depth += 1;
                    let next = self.call_type(ty, "next", vec![value]).unwrap_or(Term::NONE);
                    self.accounts.loop_depth -= 1;
                    return smallvec::smallvec![(self.is(next, "Some"), self.payload(next))];
                }
                let any = self.arena.unknown();
                smallvec::smallvec![(Term::TRUE, self.element_place(list, any))]
            }
        }
    }

    pub(super) fn many(&mut self, items: &[(Term, Term)]) -> Term {
        let args: Vec<_> = items
            .iter()
            .take(MAX_ITEMS)
            .flat_map(|(condition, item)| [*condition, *item])
            .collect();
        self.arena.make(Kind::Many, &args)
    }

    /// One list with the items of several, each of which is the list under its condition.
    pub(super) fn gather(&mut self, lists: &Arms) -> Term {
        let per_list: Vec<_> =
            lists.iter().map(|(condition, list)| (*condition, self.items(*list))).collect();
        let mut gathered = Arms::new();
        for (outer, items) in &per_list {
            for arm @ (inner, item) in items.iter().take(MAX_ITEMS) {
                let is_in_all = per_list.iter().all(|(_, others)| others.contains(arm));
                let condition = if is_in_all { *inner } else { self.and(&[*outer, *inner]) };
                match gathered.iter_mut().find(|(_, known)| known == item) {
                    Some((known, _)) => *known = self.or(&[*known, condition]),
                    None => gathered.push((condition, *item)),
                }
            }
        }
        self.many(&gathered)
    }

    pub(super) fn concat(&mut self, first: Term, second: Term) -> Term {
        let (first, second) = (self.content(first), self.content(second));
        match (self.arena.parts(first), self.arena.parts(second)) {
            ((Kind::List, front), (Kind::List, back)) if front.len() + back.len() <= MAX_ITEMS => {
                let items = [front, back].concat();
                self.arena.make(Kind::List, &items)
            }
            _ => {
                let items = [self.items(first), self.items(second)].concat();
                self.many(&items)
            }
        }
    }

    pub(super) fn element(&mut self, list: Term, position: Term) -> Term {
        // Only a map takes an address for a position, and this one's code was not found.
        let key = self.read(position);
        if matches!(self.arena.kind(key), Kind::Key(_)) {
            self.gap(&"a lookup by address".into(), &[key]);
        }
        let (list, position) = (self.content(list), self.content(position));
        if matches!(self.arena.kind(position), Kind::Record(tag) if tag == "Range") {
            let [start, end] = ["start", "end"]
                .map(|bound| self.arena.entry(position, bound).unwrap_or(Term::OPAQUE));
            return self.slice(list, start, end);
        }
        let known = self.arena.int(position).and_then(|at| usize::try_from(at).ok());
        match (self.arena.parts(list), known) {
            ((Kind::Opaque, _), _) => Term::OPAQUE,
            // A builder with no model may give one instruction or a list of them.
            ((Kind::Record(tag), _), _) if tag == "Instruction" => list,
            ((Kind::List, items), Some(at)) if at < items.len() => items[at],
            ((Kind::List | Kind::Many, _), _) => {
                let mut items = self.items(list);
                let is_table = *self.arena.kind(list) == Kind::List
                    && (self.arena.has(list, Traits::CODE)
                        || self.are_of_several_types(items.iter().map(|(_, item)| *item)));
                for (at, (condition, _)) in (0..).zip(&mut items).filter(|_| is_table) {
                    let at = self.arena.number(at);
                    *condition = self.eq(position, at);
                }
                if items.len() > 1 && !is_table {
                    items.iter_mut().for_each(|(condition, _)| *condition = self.arena.unknown());
                }
                self.choice(&items)
            }
            ((Kind::Choice, _), _) => self.map_arms(list, |this, arm| this.element(arm, position)),
            ((&Kind::Accounts { list, from }, _), at) => self.account_at(list, from, at),
            ((Kind::Slice, &[base, start, _]), _) => {
                let offset = self.add(start, position);
                self.element(base, offset)
            }
            ((Kind::Record(_), &[base, ..]), _) if base != Term::OPAQUE => self
                .arena
                .entry(list, &element_name(position))
                .unwrap_or_else(|| self.element(base, position)),
            _ => {
                let ty = self.arena.ty(list);
                let item = if matches!(self.resolver.head(ty), Head::List(_)) {
                    self.resolver.arg(ty, 0)
                } else {
                    Ty::UNKNOWN
                };
                let element = self.arena.make(Kind::Index, &[list, position]);
                self.arena.typed(element, item)
            }
        }
    }

    /// Either bound may be opaque, for an open end.
    pub(super) fn slice(&mut self, list: Term, start: Term, end: Term) -> Term {
        let (list, start, end) = (self.content(list), self.content(start), self.content(end));
        let start = if start == Term::OPAQUE { self.arena.number(0) } else { start };
        let position = |bound: Term| self.arena.int(bound).and_then(|at| u32::try_from(at).ok());
        match (self.arena.parts(list), position(start)) {
            (_, Some(0)) if end == Term::OPAQUE => list,
            ((Kind::Choice, _), _) => self.map_arms(list, |this, arm| this.slice(arm, start, end)),
            ((&Kind::Accounts { list, from }, _), Some(skipped)) => {
                self.arena.leaf(Kind::Accounts { list, from: from.saturating_add(skipped) })
            }
            ((Kind::Call(name), &[accounts]), _) if name == NUMBERED => {
                let rest = self.slice(accounts, start, end);
                self.enumerate(rest)
            }
            ((Kind::Accounts { .. }, _), None) => {
                let id = self.arena.make(Kind::Slice, &[list, start, Term::OPAQUE]);
                self.arena.leaf(Kind::Accounts { list: id.0, from: 0 })
            }
            ((Kind::List, items), Some(from)) => {
                let kept = items
                    .iter()
                    .take(position(end).map_or(usize::MAX, |end| end as usize))
                    .skip(from as usize);
                let kept: Vec<_> = kept.copied().collect();
                self.arena.make(Kind::List, &kept)
            }
            ((Kind::List | Kind::Many | Kind::Opaque | Kind::Key(_), _), _) => list,
            ((Kind::Slice, &[base, offset, limit]), _) => {
                let (start, end) = (
                    self.add(offset, start),
                    if end == Term::OPAQUE { limit } else { self.add(offset, end) },
                );
                self.slice(base, start, end)
            }
            _ => {
                let slice = self.arena.make(Kind::Slice, &[list, start, end]);
                self.arena.typed(slice, self.arena.ty(list))
            }
        }
    }

    fn add(&mut self, left: Term, right: Term) -> Term {
        self.operate(Operator::Add, left, right)
    }

    pub(super) fn length(&mut self, list: Term) -> Term {
        let list = self.content(list);
        let length = match self.arena.parts(list) {
            (Kind::List, items) => return self.arena.number(items.len() as i128),
            (Kind::Choice, _) => return self.map_arms(list, Self::length),
            (Kind::Opaque | Kind::Many, _) => self.arena.unknown(),
            (Kind::Accounts { .. }, _) => {
                let length = self.arena.make(Kind::Call("len".into()), &[list]);
                self.arena.mark(length, Traits::UNKNOWN);
                length
            }
            _ => self.arena.make(Kind::Call("len".into()), &[list]),
        };
        let ty = self.resolver.external("usize");
        self.arena.typed(length, ty)
    }

    pub(super) fn enumerate(&mut self, list: Term) -> Term {
        let value = self.content(list);
        match self.arena.kind(value) {
            Kind::Accounts { .. } => self.arena.make(Kind::Call(NUMBERED.into()), &[value]),
            Kind::List => {
                let items: Vec<_> = self.numbered(list).iter().map(|(_, item)| *item).collect();
                self.arena.make(Kind::List, &items)
            }
            _ => {
                let items = self.numbered(list);
                self.many(&items)
            }
        }
    }

    /// The items, each paired with its position.
    fn numbered(&mut self, list: Term) -> Arms {
        let value = self.content(list);
        let is_exact = *self.arena.kind(value) == Kind::List;
        let mut items = self.items(list);
        for (at, (_, item)) in items.iter_mut().enumerate() {
            let position = match self.arena.parts(*item) {
                _ if is_exact => self.arena.number(at as i128),
                (Kind::Index | Kind::Element, [_, position]) => *position,
                _ => self.arena.unknown(),
            };
            *item = self.arena.make(Kind::List, &[position, *item]);
        }
        items
    }

    /// Takes the next item from an iterator.
    pub(super) fn take(&mut self, iterator: Term, advances: bool) -> Term {
        let list = self.content(iterator);
        let (zero, one) = (self.arena.number(0), self.arena.number(1));
        let (is_present, item) = match self.arena.parts(list) {
            (Kind::List, []) => return Term::NONE,
            (Kind::List, [first, ..]) => (Term::TRUE, *first),
            (Kind::Accounts { .. }, _) => {
                let info = self.element(list, zero);
                (self.is(info, "Some"), info)
            }
            (Kind::Call(name), &[accounts]) if name == NUMBERED => {
                let (position, info) = (self.arena.unknown(), self.element(accounts, zero));
                (self.is(info, "Some"), self.arena.make(Kind::List, &[position, info]))
            }
            _ => {
                let mut items = self.items(list);
                items.iter_mut().for_each(|(condition, _)| {
                    *condition = {
                        let is_next = self.arena.unknown();
                        self.and(&[*condition, is_next])
                    }
                });
                let conditions: Vec<_> = items.iter().map(|(condition, _)| *condition).collect();
                let (is_present, item) = (self.or(&conditions), self.choice(&items));
                return self.some_if(is_present, item);
            }
        };
        if advances {
            let rest = self.slice(list, one, Term::OPAQUE);
            self.write(iterator, rest);
        }
        self.some_if(is_present, item)
    }

    /// The account whose raw bytes these are.
    pub(super) fn bytes_owner(&self, value: Term) -> Option<AccountId> {
        match self.arena.parts(value) {
            (Kind::Data(account), _) => Some(*account),
            (Kind::Slice | Kind::Index | Kind::Cast(_), [base, ..]) => self.bytes_owner(*base),
            _ => None,
        }
    }

    /// The account whose bytes can be read and written through this value.
    pub(super) fn borrowed_account(&self, value: Term) -> Option<AccountId> {
        self.bytes_owner(value).filter(|_| self.arena.has(value, Traits::HANDLE))
    }
}

/// A changed element is kept like a changed field, under a name that no field can have.
pub(super) fn element_name(position: Term) -> Name {
    smol_str::format_smolstr!("[{}]", position.0)
}
