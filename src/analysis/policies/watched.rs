//! Checks policies against one call that ran. Where a value cannot be told, nothing is broken.

use num_bigint::{BigInt, Sign};
use num_traits::{CheckedDiv, Zero};

use super::condition::{Field, Holder, Property, Value};
use super::demands::Demands;
use super::finding;
use super::intent::Meant;
use super::resolve::Resolved;
use super::subject::{Subject, plain_name};
use crate::analysis::engine::facts::{Kind, Name, Operator};
use crate::base::finding::Severity;

pub(crate) type Key = [u8; 32];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Time {
    Before,
    After,
}

/// An address is a number too, and so is a truth.
#[derive(PartialEq)]
pub(crate) enum Datum {
    Number(BigInt),
    Variant(Name),
}

/// A call that succeeded, and the accounts before and after it.
pub(crate) trait Observed {
    fn instruction(&self) -> &str;
    /// Each with its name, and whether it signs.
    fn passed(&self) -> Vec<(&str, Key, bool)>;
    /// The addresses of the programs that it called.
    fn called(&self) -> Vec<String>;
    fn of_type(&self, ty: &str, time: Time) -> Vec<Key>;
    fn belongs(&self, one: Key, other: Key) -> bool;
    /// The token accounts of the call that the account names or signs for.
    fn vaults_of(&self, holder: Key) -> Vec<Key>;
    fn field(&self, account: Key, path: &str, time: Time) -> Option<Datum>;
    fn argument(&self, path: &str) -> Option<BigInt>;
    fn owner(&self, account: Key, time: Time) -> Option<Key>;
    fn lamports(&self, account: Key, time: Time) -> u64;
    fn balance(&self, account: Key, time: Time) -> BigInt;
    fn clock(&self, field: &str) -> Option<i64>;
    /// A constant's, or else the program's own.
    fn address(&self, constant: Option<&str>) -> Option<Key>;
}

#[derive(Default)]
pub(crate) struct Watchlist {
    pub policies: Vec<Watched>,
    pub(super) meant: Meant,
}

pub(crate) struct Watched {
    pub name: String,
    pub program: String,
    pub severity: Severity,
    pub(super) resolved: Resolved,
    /// The names of the program's instructions, which `resolved` gives by their places.
    pub(super) instructions: Vec<String>,
}

/// What a condition's names stand for.
#[derive(Clone)]
struct Scene<'s> {
    seen: &'s dyn Observed,
    accounts: Vec<(Name, Key)>,
    moved: Option<BigInt>,
    /// The field that the policy is about, which stands for its new value.
    written: Option<(&'s str, &'s str)>,
}

impl Watchlist {
    pub(crate) fn is_permissionless(&self, program: &str, instruction: &str) -> bool {
        self.meant.permissionless.contains(&(program.to_owned(), instruction.to_owned()))
    }
}

impl Watched {
    pub(crate) fn title(&self) -> String {
        finding::title(&self.name)
    }

    pub(crate) fn is_broken(&self, seen: &dyn Observed) -> bool {
        let empty = Scene { seen, accounts: Vec::new(), moved: None, written: None };
        match &self.resolved {
            Resolved::Always(condition, _) => {
                empty.with_all(&condition.types()).iter().any(|scene| {
                    scene.truth(condition, Time::After) == Some(false)
                        && (condition.looks_back()
                            || scene.truth(condition, Time::Before) != Some(false))
                })
            }
            Resolved::When(subject, demands) => {
                self.occasions(subject, &empty).iter().any(|scene| self.is_unmet(demands, scene))
            }
        }
    }

    fn is_among<'p>(
        &self,
        mut places: impl Iterator<Item = &'p usize>,
        seen: &dyn Observed,
    ) -> bool {
        places.any(|at| self.instructions[*at] == seen.instruction())
    }

    fn occasions<'s>(&self, subject: &'s Subject, empty: &Scene<'s>) -> Vec<Scene<'s>> {
        let seen = empty.seen;
        let each = |ty: &Name| {
            let (ty, passed) = (ty.clone(), seen.passed());
            let all = seen
                .of_type(&ty, Time::Before)
                .into_iter()
                .filter(move |it| passed.iter().any(|own| own.1 == *it));
            all.map(move |key| (key, Scene { accounts: vec![(ty.clone(), key)], ..empty.clone() }))
        };
        let fall = |key| seen.balance(key, Time::Before) - seen.balance(key, Time::After);
        let paying = |scene: Scene<'s>, moved: BigInt| {
            (moved > BigInt::ZERO).then_some(Scene { moved: Some(moved), ..scene })
        };
        match subject {
            Subject::Writes((ty, path)) => {
                let value = |key, time| seen.field(key, path, time);
                let changed = each(ty).filter(|(key, _)| {
                    value(*key, Time::After).is_some_and(|it| Some(it) != value(*key, Time::Before))
                });
                changed.map(|(_, scene)| Scene { written: Some((ty, path)), ..scene }).collect()
            }
            Subject::MovesFromVault(vault) => {
                let (ty, path) = &vault.field;
                each(ty)
                    .filter_map(|(key, scene)| {
                        paying(scene, fall(as_key(seen.field(key, path, Time::Before)?)?))
                    })
                    .collect()
            }
            Subject::MovesFromType(ty) => each(ty)
                .filter_map(|(key, scene)| {
                    paying(scene, seen.vaults_of(key).into_iter().chain([key]).map(fall).max()?)
                })
                .collect(),
            Subject::Calls(names) => Vec::from_iter(
                seen.called()
                    .iter()
                    .any(|it| names.contains(&plain_name(it)))
                    .then(|| empty.clone()),
            ),
            Subject::Instructions(all) => {
                Vec::from_iter(self.is_among(all.iter(), seen).then(|| empty.clone()))
            }
        }
    }

    fn is_unmet(&self, Demands { signed_by, only_in, requires }: &Demands, scene: &Scene) -> bool {
        let is_unsigned = |(key, _): &(Value, String)| {
            let plain = Scene { written: None, ..scene.clone() };
            plain.value(key, Time::Before).and_then(as_key).is_some_and(|it| !scene.signs(it))
        };
        let is_false = |(condition, _): &(Value, String)| {
            let time = if condition.looks_back() { Time::After } else { Time::Before };
            scene.truth(condition, time) == Some(false)
        };
        !signed_by.is_empty() && signed_by.iter().all(is_unsigned)
            || only_in.as_ref().is_some_and(|all| !self.is_among(all.iter(), scene.seen))
            || requires.as_ref().is_some_and(is_false)
    }
}

fn as_key(datum: Datum) -> Option<Key> {
    let Datum::Number(number) = datum else { return None };
    let mut bytes = number.to_bytes_le().1;
    bytes.resize(bytes.len().max(32), 0);
    bytes.try_into().ok()
}

fn as_number(key: Key) -> BigInt {
    BigInt::from_bytes_le(Sign::Plus, &key)
}

impl Scene<'_> {
    /// One for each set of accounts of these types that belong together.
    fn with_all(&self, types: &[Name]) -> Vec<Self> {
        let Some((ty, rest)) = types.split_first() else { return vec![self.clone()] };
        let fitting =
            self.seen.of_type(ty, Time::After).into_iter().filter(|it| self.is_companion(*it));
        let longer = fitting.map(|key| Self {
            accounts: [&self.accounts[..], &[(ty.clone(), key)]].concat(),
            ..self.clone()
        });
        longer.flat_map(|scene| scene.with_all(rest)).collect()
    }

    fn signs(&self, key: Key) -> bool {
        self.seen.passed().iter().any(|it| it.1 == key && it.2)
    }

    fn is_companion(&self, key: Key) -> bool {
        self.accounts
            .iter()
            .all(|(_, own)| self.seen.belongs(*own, key) || self.seen.belongs(key, *own))
    }

    fn account(&self, holder: &Holder) -> Option<Key> {
        let passed = self.seen.passed();
        match holder {
            Holder::Type(ty) => {
                self.accounts.iter().find(|it| it.0 == *ty).map(|it| it.1).or_else(|| {
                    let mut all = self.seen.of_type(ty, Time::Before);
                    all.retain(|it| self.is_companion(*it));
                    if all.len() > 1 {
                        all.retain(|key| passed.iter().any(|it| it.1 == *key));
                    }
                    all.first().copied().filter(|_| all.len() == 1)
                })
            }
            Holder::Account(name) => passed.iter().find(|it| it.0 == name).map(|it| it.1),
            Holder::Payee => None,
        }
    }

    fn truth(&self, value: &Value, time: Time) -> Option<bool> {
        self.number(value, time).map(|it| !it.is_zero())
    }

    fn number(&self, value: &Value, time: Time) -> Option<BigInt> {
        match self.value(value, time)? {
            Datum::Number(number) => Some(number),
            Datum::Variant(_) => None,
        }
    }

    fn value(&self, value: &Value, time: Time) -> Option<Datum> {
        let seen = self.seen;
        Some(Datum::Number(match value {
            Value::Number(number) => number.clone(),
            Value::Truth(truth) => (*truth).into(),
            Value::Fixed(Kind::Constant(name)) => as_number(seen.address(Some(name))?),
            Value::Fixed(_) => as_number(seen.address(None)?),
            Value::Variant(name) => return Some(Datum::Variant(name.rsplit("::").next()?.into())),
            Value::Field(Field { holder, path, .. }) => {
                let is_written =
                    matches!(holder, Holder::Type(ty) if self.written == Some((ty, path)));
                return seen.field(
                    self.account(holder)?,
                    path,
                    if is_written { Time::After } else { time },
                );
            }
            Value::Of(holder, property) => {
                let key = self.account(holder)?;
                match property {
                    Property::Key => as_number(key),
                    Property::Owner => as_number(seen.owner(key, time)?),
                    Property::IsSigner => self.signs(key).into(),
                    Property::Lamports => seen.lamports(key, time).into(),
                }
            }
            Value::Argument { name, path } => {
                seen.argument(format!("{name}.{path}").trim_end_matches('.'))?
            }
            Value::Clock(field) => seen.clock(field)?.into(),
            Value::Moved => self.moved.clone()?,
            Value::Sum((ty, path)) => {
                let members = seen
                    .of_type(ty, time)
                    .into_iter()
                    .filter(|it| self.accounts.iter().all(|own| seen.belongs(*it, own.1)));
                let numbers = members.map(|key| match seen.field(key, path, time)? {
                    Datum::Number(number) => Some(number),
                    Datum::Variant(_) => None,
                });
                numbers.sum::<Option<_>>()?
            }
            Value::Balance(vault) => {
                let holder = self.account(&Holder::Type(vault.field.0.clone()))?;
                seen.balance(as_key(seen.field(holder, &vault.field.1, time)?)?, time)
            }
            Value::Tied(..) => return None,
            Value::Old(inner) => {
                return Self { written: None, ..self.clone() }.value(inner, Time::Before);
            }
            Value::Not(inner) => (!self.truth(inner, time)?).into(),
            Value::Extreme { is_least, sides } => {
                let (one, other) = (self.number(&sides[0], time)?, self.number(&sides[1], time)?);
                if *is_least { one.min(other) } else { one.max(other) }
            }
            Value::Binary(operator, sides) => self.operate(*operator, sides, time)?,
        }))
    }

    fn operate(
        &self,
        operator: Operator,
        [left, right]: &[Value; 2],
        time: Time,
    ) -> Option<BigInt> {
        if matches!(operator, Operator::And | Operator::Or) {
            let (decisive, sides) =
                (operator == Operator::Or, [left, right].map(|it| self.truth(it, time)));
            return match sides.contains(&Some(decisive)) {
                true => Some(decisive.into()),
                false => (!sides.contains(&None)).then(|| (!decisive).into()),
            };
        }
        if operator == Operator::Eq {
            let (left, right) = (self.value(left, time)?, self.value(right, time)?);
            let are_alike = std::mem::discriminant(&left) == std::mem::discriminant(&right);
            return are_alike.then(|| (left == right).into());
        }
        let (left, right) = (self.number(left, time)?, self.number(right, time)?);
        Some(match operator {
            Operator::Add => left + right,
            Operator::Sub => left - right,
            Operator::Mul => left * right,
            Operator::Div => CheckedDiv::checked_div(&left, &right)?,
            Operator::Rem => (!right.is_zero()).then(|| left % right)?,
            Operator::BitAnd => left & right,
            Operator::Lt => (left < right).into(),
            Operator::Le => (left <= right).into(),
            Operator::Gt => (left > right).into(),
            Operator::Ge => (left >= right).into(),
            _ => return None,
        })
    }
}
