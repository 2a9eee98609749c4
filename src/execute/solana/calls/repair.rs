//! Changes a draft, one value at a time, until a condition holds.

use super::codec::{Value, number_of};
use super::draft::{Draft, Place, Var};
use crate::analysis::engine::facts::{Kind, Operator, Schema, Term, Traits};
use crate::execute::solana::chain::vm::clock_field;
use crate::execute::solana::chain::well_known;
use crate::execute::solana::chain::world::MAX_ELAPSED;

/// A term, or a value of the draft that no term reads.
#[derive(Clone)]
pub(crate) enum Side<'f> {
    Term(Term),
    Place(Place<'f>),
}

impl<'f> Draft<'_, 'f> {
    pub(crate) fn satisfy(&mut self, condition: Term, holds: bool) {
        let truth = self.truth(condition);
        if truth == Some(holds) || self.spend().is_none() {
            return;
        }
        let (terms, term) = (self.terms, self.settled(condition));
        match terms.parts(term) {
            (Kind::Not, [inner]) => self.satisfy(*inner, !holds),
            (kind @ (Kind::And | Kind::Then | Kind::Or), parts) if holds != (*kind == Kind::Or) => {
                parts.iter().for_each(|part| self.satisfy(*part, holds));
            }
            (Kind::And | Kind::Then | Kind::Or, parts) => self.satisfy_one(term, parts, holds),
            (Kind::Eq, &[left, right]) if holds => {
                self.equate(&Side::Term(left), &Side::Term(right))
            }
            (Kind::Eq, &[left, right]) if truth.is_some() => {
                for side in self.softest_first([left, right]) {
                    let Some(value) = self.value(side) else { continue };
                    let other = match self.place(side).map(|place| self.usual(&place)) {
                        Some(usual) if !usual.is(&value) => usual,
                        _ => self.other_than(side, &value),
                    };
                    if self.assign(side, other, None) {
                        break;
                    }
                }
            }
            (Kind::Lt, &[left, right]) if holds => self.order(left, right, 1),
            (Kind::Lt, &[left, right]) => self.order(right, left, 0),
            (Kind::Is(variant), &[value]) => {
                let Some(place) = self.place(value) else { return };
                let Some(number) = number_of(place.schema, variant) else { return };
                let wanted = Value::Int(number);
                let wanted = if holds { wanted } else { self.other_than(value, &wanted) };
                self.set(place.var, wanted, None);
            }
            _ => drop(self.assign(term, holds.into(), None)),
        }
    }

    /// A case that may hold already is tried before one that does not.
    fn satisfy_one(&mut self, whole: Term, cases: &[Term], holds: bool) {
        let mut cases = cases.to_vec();
        let first = self.guesses.random(whole.0.into(), cases.len());
        cases.rotate_left(first);
        cases.sort_by_cached_key(|case| self.truth(*case).is_some());
        for case in cases {
            let before = self.values.clone();
            self.satisfy(case, holds);
            if self.truth(case) != Some(!holds) {
                return;
            }
            self.values = before;
            self.memo.get_mut().clear();
        }
    }

    pub(crate) fn equate(&mut self, left: &Side<'f>, right: &Side<'f>) {
        let [mut left, mut right] = [left, right].map(|side| match side {
            Side::Term(term) => (side, self.value(*term), self.place(*term)),
            Side::Place(place) => (side, Some(self.get(place)), Some(place.clone())),
        });
        if left.1.as_ref().zip(right.1.as_ref()).is_some_and(|(left, right)| left.is(right)) {
            return;
        }
        let firmness = |place: &Option<Place>| place.as_ref().map(|it| self.firmness(&it.var));
        let (mut soft, mut firm) = (firmness(&left.2), firmness(&right.2));
        if soft.unwrap_or(u32::MAX) > firm.unwrap_or(u32::MAX) {
            (left, right, soft, firm) = (right, left, firm, soft);
        }
        for (target, source, firmness) in [(&left, &right, firm), (&right, &left, soft)] {
            let Some(value) = source.1.clone() else { continue };
            let is_set = match target.0 {
                Side::Term(term) => self.assign(*term, value, firmness),
                Side::Place(place) => self.set(place.var.clone(), value, firmness),
            };
            if is_set {
                return;
            }
        }
    }

    /// Makes `low` less than `high` by `gap` at least.
    pub(crate) fn order(&mut self, low: Term, high: Term, gap: i128) {
        let Some((small, large)) = self.number(low).zip(self.number(high)) else { return };
        if small.saturating_add(gap) <= large {
            return;
        }
        for side in self.softest_first([high, low]) {
            let wanted = match side == low {
                true => large.saturating_sub(gap),
                false => small.saturating_add(gap),
            };
            if wanted >= 0 && self.assign(side, Value::Int(wanted), None) {
                return;
            }
        }
    }

    /// Arguments yield before stored state does.
    fn softest_first(&self, mut sides: [Term; 2]) -> [Term; 2] {
        sides.sort_by_cached_key(|side| {
            let firmness = self.place(*side).map_or(1, |place| self.firmness(&place.var));
            (firmness, !self.terms[*side].traits.has(Traits::ARG))
        });
        sides
    }

    /// Time moves only forward, and only in a world: planted state can be made to fit it.
    fn wait_until(&mut self, field: &str, wanted: i128) -> bool {
        let is_early = |elapsed| clock_field(field, elapsed).is_none_or(|it| wanted > it.into());
        let (mut early, mut late) = (self.elapsed(), MAX_ELAPSED);
        if self.world.is_none() || !is_early(early) || is_early(late) {
            return false;
        }
        while late - early > 1 {
            let middle = early.midpoint(late);
            *if is_early(middle) { &mut early } else { &mut late } = middle;
        }
        self.set(Var::Elapsed, Value::Int(late.into()), None)
    }

    fn other_than(&self, term: Term, value: &Value) -> Value {
        self.place(term)
            .map_or_else(|| different(&Schema::Unknown, value), |it| different(it.schema, value))
    }

    /// Changes one of the values that the term is made from. False if there is none to change.
    pub(crate) fn assign(&mut self, term: Term, value: Value, firmness: Option<u32>) -> bool {
        if self.spend().is_none() {
            return false;
        }
        let term = self.settled(term);
        if let Some(place) = self.place(term) {
            return self.set(place.var, value, firmness);
        }
        match (self.terms.parts(term), value.int()) {
            ((Kind::Slice, _), _) => match (self.raw_span(term), value) {
                (Some((buffer, start, None)), Value::Bytes(bytes)) => {
                    self.set(Var::Raw(buffer, start, bytes.len()), Value::Bytes(bytes), firmness)
                }
                _ => false,
            },
            ((Kind::Field(name), &[base]), Some(wanted)) if self.is_clock(base) => {
                self.wait_until(name, wanted)
            }
            ((Kind::Cast(_), &[inner]), _) => self.assign(inner, value, firmness),
            ((Kind::Call(name), &[list]), Some(length))
                if name == "len"
                    && let Some(from) = self.accounts_from(list) =>
            {
                self.set(Var::Count, Value::Int(length.saturating_add(from)), None)
            }
            ((Kind::Call(name), &[list]), Some(length)) if name == "len" => {
                match (self.raw_span(list), self.place(list)) {
                    (Some((buffer, start, None)), _) => {
                        let whole = length.saturating_add(start as i128);
                        self.set(Var::Length(buffer), Value::Int(whole), None)
                    }
                    (None, Some(Place { var, schema: Schema::Text })) => self.set(
                        var,
                        Value::Bytes(vec![b'a'; length.clamp(0, 1024) as usize]),
                        None,
                    ),
                    _ => false,
                }
            }
            ((Kind::Op(operator), &[left, right]), Some(result)) => {
                self.softest_first([left, right]).into_iter().any(|side| {
                    let other = self.number(if side == left { right } else { left });
                    let operand = other.and_then(|it| invert(*operator, result, it, side == left));
                    operand.is_some_and(|it| it >= 0 && self.assign(side, Value::Int(it), None))
                })
            }
            _ => false,
        }
    }
}

pub(crate) fn different(schema: &Schema, value: &Value) -> Value {
    match (schema, value.int()) {
        (Schema::Enum { variants, .. }, number) => {
            let mut others = variants.iter().filter(|(_, own, _)| Some(*own) != number);
            Value::Int(others.next().map_or(0, |(_, own, _)| *own))
        }
        (Schema::Bool | Schema::Maybe { .. }, number) => (number == Some(0)).into(),
        (Schema::Bytes(32), _) | (_, None) => well_known::wallet(&format!("not {value:?}")).into(),
        (_, Some(number)) => Value::Int(number.saturating_add(1)),
    }
}

/// The operand that gives the result, with the other one as it is.
fn invert(operator: Operator, result: i128, other: i128, is_left: bool) -> Option<i128> {
    match (operator, is_left) {
        (Operator::Add, _) => result.checked_sub(other),
        (Operator::Sub, true) => result.checked_add(other),
        (Operator::Sub, false) => other.checked_sub(result),
        (Operator::Mul, _) => result.checked_div(other),
        (Operator::Div, true) => result.checked_mul(other),
        (Operator::Div, false) => other.checked_div(result),
        (Operator::Rem, true) => result.checked_add(other),
        _ => None,
    }
}
