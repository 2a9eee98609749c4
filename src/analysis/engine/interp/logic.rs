//! Builds conditions and choices in their simplest form.

use smallvec::SmallVec;

use super::Machine;
use crate::analysis::engine::facts::{Action, Event, Kind, Term, Traits};

pub(super) type Arms = SmallVec<[(Term, Term); 4]>;

/// Past this, a choice between plain values forgets its conditions.
const MAX_ARMS: usize = 8;
const MAX_HANDLE_ARMS: usize = 24;
/// The most entries of a table of functions.
pub(super) const MAX_CODE_ARMS: usize = 1_024;

impl Machine<'_, '_> {
    pub(crate) fn not(&mut self, condition: Term) -> Term {
        match self.arena.parts(condition) {
            (Kind::Bool(true), _) => Term::FALSE,
            (Kind::Bool(false), _) => Term::TRUE,
            (Kind::Not, [inner]) => *inner,
            _ => self.arena.make(Kind::Not, &[condition]),
        }
    }

    pub(crate) fn and(&mut self, conditions: &[Term]) -> Term {
        self.connect(Kind::And, Term::TRUE, Term::FALSE, conditions)
    }

    pub(crate) fn or(&mut self, conditions: &[Term]) -> Term {
        self.connect(Kind::Or, Term::FALSE, Term::TRUE, conditions)
    }

    fn connect(&mut self, kind: Kind, neutral: Term, decisive: Term, conditions: &[Term]) -> Term {
        let mut kept: SmallVec<[Term; 8]> =
            conditions.iter().copied().filter(|condition| *condition != neutral).collect();
        kept.sort_unstable();
        kept.dedup();
        let is_opposed = |condition: &Term| match self.arena.parts(*condition) {
            (Kind::Not, [inner]) => kept.binary_search(inner).is_ok(),
            _ => false,
        };
        match kept[..] {
            [] => neutral,
            [only] => only,
            _ if kept.contains(&decisive) || kept.iter().any(is_opposed) => decisive,
            _ => self.arena.make(kind, &kept),
        }
    }

    /// Whether any value that the choice may take passes the test.
    fn for_some_arm(
        &mut self,
        choice: Term,
        mut test: impl FnMut(&mut Self, Term) -> Term,
    ) -> Term {
        if !self.budget.enter_choice() {
            return self.arena.unknown();
        }
        let arms = self.arena.alternatives(choice);
        let results: SmallVec<[Term; 4]> =
            arms.iter().map(|(_, value)| test(self, *value)).collect();
        self.budget.leave_choice();
        if results.iter().all(|result| *result == results[0]) {
            return results[0];
        }
        let cases: SmallVec<[Term; 4]> = arms
            .iter()
            .zip(results)
            .map(|((condition, _), result)| self.and(&[*condition, result]))
            .collect();
        self.or(&cases)
    }

    pub(crate) fn is(&mut self, value: Term, variant: &str) -> Term {
        let value = self.read(value);
        match self.arena.parts(value) {
            (Kind::Opaque, _) => self.arena.unknown(),
            (Kind::Record(tag), [Term::OPAQUE, ..]) => boolean(variant_of(tag) == variant),
            (Kind::Record(_), [base, ..]) => self.is(*base, variant),
            (Kind::Choice, _) => self.for_some_arm(value, |this, arm| this.is(arm, variant)),
            // Results that were collected into one succeed together.
            (Kind::List | Kind::Many, _) if variant == "Some" => {
                let items = self.items(value);
                let each = items.into_iter().map(|(is_there, item)| {
                    let either = [self.not(is_there), self.is(item, variant)];
                    self.or(&either)
                });
                let each: Vec<_> = each.collect();
                self.and(&each)
            }
            _ if variant == "None" => {
                let is_some = self.is(value, "Some");
                self.not(is_some)
            }
            // An optional account is one handle, whichever view of it the code holds.
            (Kind::View(account, ..), _) if variant == "Some" => {
                let info = self.info(*account);
                self.is(info, variant)
            }
            (Kind::View(..), _) => {
                let content = self.content(value);
                self.is(content, variant)
            }
            _ => {
                let atom = self.arena.make(Kind::Is(variant.into()), &[value]);
                if self.bytes_owner(value).is_some() && variant != "Some" {
                    self.arena.mark(atom, Traits::IDENTITY);
                }
                self.dispatch.decide(&self.arena, atom)
            }
        }
    }

    pub(crate) fn eq(&mut self, left: Term, right: Term) -> Term {
        let (left, right) = (self.content(left), self.content(right));
        let rank = |term: Term| {
            (
                self.arena.is_constant(term),
                matches!(self.arena.kind(term), Kind::Record(_) | Kind::List),
                term,
            )
        };
        let (left, right) = if rank(left) <= rank(right) { (left, right) } else { (right, left) };
        if !self.budget.spend() {
            return self.arena.unknown();
        }
        if self.arena.int(right) == Some(0)
            && let Some(is_empty) = self.emptiness(left)
        {
            return is_empty;
        }
        match (self.arena.parts(left), self.arena.parts(right)) {
            ((Kind::Opaque, _), _) | (_, (Kind::Opaque, _)) => self.arena.unknown(),
            _ if left == right => {
                // Two rounds of a loop, or two calls that were not followed, may differ.
                let is_certain = self.arena.is_constant(left)
                    || self.arena.has(left, Traits::IDENTITY)
                        && !self.accounts.repeats(self.arena[left].accounts);
                if is_certain { Term::TRUE } else { self.arena.unknown() }
            }
            ((Kind::Int(_), _), (Kind::Int(_), _)) | ((Kind::Text(_), _), (Kind::Text(_), _)) => {
                Term::FALSE
            }
            (_, (Kind::Bool(value), _)) => {
                if *value {
                    left
                } else {
                    self.not(left)
                }
            }
            ((Kind::Bool(value), _), _) => {
                if *value {
                    right
                } else {
                    self.not(right)
                }
            }
            ((Kind::Choice, _), _) => self.for_some_arm(left, |this, arm| this.eq(arm, right)),
            (_, (Kind::Choice, _)) => self.for_some_arm(right, |this, arm| this.eq(left, arm)),
            (_, (Kind::Record(_), [Term::OPAQUE, ..])) => self.eq_record(left, right),
            ((Kind::Record(_), [Term::OPAQUE, ..]), _) => self.eq_record(right, left),
            ((Kind::List, lefts), (Kind::List, rights)) if lefts.len() == rights.len() => {
                let pairs: Vec<_> = lefts.iter().copied().zip(rights.iter().copied()).collect();
                let equalities: Vec<_> =
                    pairs.into_iter().map(|(left, right)| self.eq(left, right)).collect();
                self.and(&equalities)
            }
            ((Kind::Many, _), _) if self.arena.has(left, Traits::IDENTITY) => {
                self.eq_items(left, right)
            }
            (_, (Kind::Many, _)) if self.arena.has(right, Traits::IDENTITY) => {
                self.eq_items(right, left)
            }
            ((Kind::Call(function), [first, second, ..]), (Kind::Int(0), _))
                if function == "memcmp" =>
            {
                self.eq(*first, *second)
            }
            _ => {
                let atom = self.arena.make(Kind::Eq, &[left, right]);
                let names_something = |term| {
                    self.resolver.name(self.arena.ty(term)) == "Pubkey"
                        || self.bytes_owner(term).is_some()
                };
                if names_something(left) || names_something(right) {
                    self.arena.mark(atom, Traits::IDENTITY);
                }
                self.dispatch.decide(&self.arena, atom)
            }
        }
    }

    /// Equal lists have each item in common.
    fn eq_items(&mut self, list: Term, other: Term) -> Term {
        let (position, mut parts) = (self.arena.unknown(), vec![self.arena.unknown()]);
        let counterpart = self.element(other, position);
        parts.extend(self.items(list).into_iter().map(|(_, item)| self.eq(item, counterpart)));
        self.and(&parts)
    }

    fn eq_record(&mut self, value: Term, record: Term) -> Term {
        let Kind::Record(tag) = self.arena.kind(record).clone() else {
            return self.arena.unknown();
        };
        let variant = is_variant(&tag).then(|| variant_of(&tag));
        let mut parts = vec![variant.map_or(Term::TRUE, |variant| self.is(value, variant))];
        for (name, expected) in self.entries(record) {
            let actual = self.variant_field(value, variant, &name);
            parts.push(self.eq(actual, expected));
        }
        self.and(&parts)
    }

    pub(super) fn lt(&mut self, left: Term, right: Term) -> Term {
        let (left, right) = (self.scalar(left), self.scalar(right));
        match (self.arena.int(left), self.arena.int(right)) {
            (Some(left), Some(right)) => boolean(left < right),
            (Some(0), _) if let Some(is_empty) = self.emptiness(right) => self.not(is_empty),
            _ if left == Term::OPAQUE || right == Term::OPAQUE => self.arena.unknown(),
            _ => self.arena.make(Kind::Lt, &[left, right]),
        }
    }

    /// If this is the length of an account's data: the condition that it has none.
    fn emptiness(&mut self, length: Term) -> Option<Term> {
        let (Kind::Call(name), &[data]) = self.arena.parts(length) else { return None };
        let Kind::Data(account) = *self.arena.kind(data) else { return None };
        let may_be_it =
            |it: Term| self.arena[it].accounts.has(account) || *self.arena.kind(it) == Kind::Pda;
        let creates_it = |event: &Event| match &event.action {
            Action::Call(call) => call.role("created").is_some_and(may_be_it),
            _ => false,
        };
        (name == "len" && !self.events.iter().any(creates_it))
            .then(|| self.arena.leaf(Kind::Fresh(account)))
    }

    /// One value for several cases, whose conditions exclude each other.
    pub(crate) fn choice(&mut self, cases: &[(Term, Term)]) -> Term {
        let Some((_, first)) = cases.first() else { return Term::OPAQUE };
        if cases.iter().all(|(_, value)| value == first) || !self.budget.spend() {
            return *first;
        }
        if cases.iter().any(|(_, value)| is_condition(self.arena.kind(*value))) {
            let parts: SmallVec<[Term; 4]> =
                cases.iter().map(|(condition, value)| self.and(&[*condition, *value])).collect();
            return self.or(&parts);
        }
        let mut groups: SmallVec<[Arms; 4]> = SmallVec::new();
        for (outer, value) in cases {
            for (inner, value) in self.arena.alternatives(*value) {
                self.arena.work += groups.len();
                if self.arena.is_spent() {
                    return self.arena.unknown();
                }
                let condition = self.and(&[*outer, inner]);
                match groups.iter_mut().find(|group| self.have_one_shape(group[0].1, value)) {
                    _ if condition == Term::FALSE => {}
                    Some(group) => group.push((condition, value)),
                    None => groups.push(smallvec::smallvec![(condition, value)]),
                }
            }
        }
        let mut args: SmallVec<[Term; 8]> = SmallVec::new();
        for group in &groups {
            let conditions: SmallVec<[Term; 4]> =
                group.iter().map(|(condition, _)| *condition).collect();
            args.extend([self.or(&conditions), self.blend(group)]);
        }
        let values = || args.iter().copied().skip(1).step_by(2);
        let ty =
            values().map(|value| self.arena.ty(value)).find(|ty| ty.is_known()).unwrap_or_default();
        let is_mixed = self.are_of_several_types(values());
        let limit = if self.skipped.as_ref().is_some_and(|it| it.is_being_followed) {
            usize::MAX
        } else if is_mixed || values().any(|value| self.arena.has(value, Traits::CODE)) {
            MAX_CODE_ARMS
        } else if values().any(|value| self.arena.has(value, Traits::HANDLE | Traits::IDENTITY)) {
            MAX_HANDLE_ARMS
        } else {
            MAX_ARMS
        };
        let choice = match groups.len() {
            0 => *first,
            1 => args[1],
            arms if arms > limit => {
                self.arena.make(Kind::Call("either".into()), &values().collect::<Vec<_>>())
            }
            _ => self.arena.make(Kind::Choice, &args),
        };
        self.arena.typed(choice, ty)
    }

    /// Values of the target's own types differ so only behind a trait object.
    pub(super) fn are_of_several_types(&self, values: impl Iterator<Item = Term>) -> bool {
        let types = values.map(|value| self.arena.ty(value)).filter(|ty| self.resolver.is_own(*ty));
        let mut heads = types.map(|ty| self.resolver.head(ty));
        heads.next().is_some_and(|first| heads.any(|other| other != first))
    }

    /// Applies `change` to each value that a term may take.
    pub(super) fn map_arms(
        &mut self,
        term: Term,
        mut change: impl FnMut(&mut Self, Term) -> Term,
    ) -> Term {
        if *self.arena.kind(term) != Kind::Choice {
            return change(self, term);
        }
        if !self.budget.enter_choice() {
            return Term::OPAQUE;
        }
        let arms: Arms = self
            .arena
            .alternatives(term)
            .into_iter()
            .map(|(condition, value)| (condition, change(self, value)))
            .collect();
        self.budget.leave_choice();
        self.choice(&arms)
    }
}

pub(super) fn boolean(value: bool) -> Term {
    if value { Term::TRUE } else { Term::FALSE }
}

pub(super) fn is_variant(tag: &str) -> bool {
    matches!(tag, "Some" | "None") || tag.contains("::")
}

pub(super) fn variant_of(tag: &str) -> &str {
    tag.rsplit(':').next().unwrap_or(tag)
}

pub(super) fn is_condition(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Bool(_)
            | Kind::Signer(_)
            | Kind::Writable(_)
            | Kind::Eq
            | Kind::Lt
            | Kind::Is(_)
            | Kind::And
            | Kind::Or
    )
}
