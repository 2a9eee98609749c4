//! A call in the making: a value for each thing that its caller or the chain's state decides.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use solana_address::Address;

use super::calls::{calls, type_in};
use super::catalog::Catalog;
use super::codec::{Value, below, part};
use super::guesses::{Guess, Guesses};
use super::vm::NOW;
use super::well_known::{self, KEY, MINT, NUMBER, SYSTEM, TOKEN, TOKEN_ACCOUNT};
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{AccountId, AccountSet, Cpi, Kind, Name, Schema, Term, Terms};

/// Evaluations in one draft. Real instructions take a few thousand.
const FUEL: usize = 400_000;

/// Enough to keep the largest account exempt from rent.
pub(super) const LAMPORTS: i128 = 100_000_000_000;

/// The address and the bump for each list of seeds, which are slow to find.
type Derived = FxHashMap<Vec<Vec<u8>>, Option<(Address, u8)>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Buffer {
    Input,
    Account(AccountId),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Var {
    Key(AccountId),
    Owner(AccountId),
    Lamports(AccountId),
    Signs(AccountId),
    IsNew(AccountId),
    Length(Buffer),
    /// How many accounts are passed.
    Count,
    /// From a position, so many bytes.
    Raw(Buffer, usize, usize),
    /// Of a stored type or an argument, the part at a path.
    Part(Buffer, Name, Name),
}

#[derive(Debug, Clone)]
pub(super) struct Place<'f> {
    pub var: Var,
    pub schema: &'f Schema,
}

#[derive(Clone)]
pub(super) struct Draft<'c, 'f> {
    pub catalog: &'c Catalog<'f>,
    pub facts: &'c InstructionFacts<'f>,
    pub terms: &'f Terms,
    pub guesses: Guesses,
    /// What the engine's stand-ins for parsers mean in bytes.
    pub parsed: Rc<FxHashMap<Term, Term>>,
    /// The types that each account's data is read as.
    pub types: Rc<BTreeMap<AccountId, BTreeSet<Name>>>,
    pub calls: Rc<[Cpi]>,
    /// Each with the time at which a condition set it. A wish has the time 0, and yields to all.
    pub values: BTreeMap<Var, (Value, u32)>,
    pub time: u32,
    /// Accounts that exist already, and cannot be changed to suit the call.
    pub frozen: AccountSet,
    /// Accounts that hold nothing yet.
    pub blank: AccountSet,
    /// The second account is the first.
    pub twice: Option<(AccountId, AccountId)>,
    /// How far the code reads and writes in each buffer.
    pub reach: BTreeMap<Buffer, usize>,
    /// The arguments that are decoded from the instruction data, each with its position.
    pub inputs: BTreeMap<Name, usize>,
    pub memo: RefCell<FxHashMap<Term, Option<Value>>>,
    pub addresses: Rc<RefCell<Derived>>,
    fuel: Cell<usize>,
}

impl Var {
    pub(super) fn account(&self) -> Option<AccountId> {
        match self {
            Self::Key(id) | Self::Owner(id) | Self::Lamports(id) | Self::IsNew(id) => Some(*id),
            Self::Length(buffer) | Self::Raw(buffer, ..) | Self::Part(buffer, ..) => match buffer {
                Buffer::Account(id) => Some(*id),
                Buffer::Input => None,
            },
            Self::Signs(_) | Self::Count => None,
        }
    }
}

impl<'c, 'f> Draft<'c, 'f> {
    pub(super) fn new(
        catalog: &'c Catalog<'f>,
        facts: &'c InstructionFacts<'f>,
        guesses: Guesses,
    ) -> Self {
        let mut types = BTreeMap::<_, BTreeSet<_>>::new();
        for node in &facts.terms.0 {
            if let Kind::Stored(account, ty, _) | Kind::View(account, ty, _) = &node.kind {
                types.entry(*account).or_default().insert(ty.clone());
            }
        }
        for account in facts.instruction.account_ids() {
            let own = types.entry(account).or_default();
            own.extend(facts.types(account).iter().cloned());
            own.retain(|ty| catalog.forms.contains_key(ty));
        }
        let calls = calls(facts, guesses);
        for (call, (role, key)) in
            calls.iter().flat_map(|call| std::iter::repeat(call).zip(&call.roles))
        {
            let own = facts.terms.key_owner(*key).and_then(|id| types.get_mut(&id));
            if let Some(own) = own.filter(|own| own.is_empty()) {
                own.extend(type_in(call, role).map(Name::from));
            }
        }
        Self {
            catalog,
            facts,
            terms: facts.terms,
            guesses,
            parsed: Rc::new(facts.instruction.wire.parsed.iter().copied().collect()),
            types: types.into(),
            calls: calls.into(),
            values: BTreeMap::new(),
            time: 2,
            frozen: AccountSet::default(),
            blank: AccountSet::default(),
            twice: None,
            reach: BTreeMap::new(),
            inputs: BTreeMap::new(),
            memo: RefCell::default(),
            addresses: Rc::default(),
            fuel: FUEL.into(),
        }
    }

    pub(super) fn spend(&self) -> Option<()> {
        self.fuel.get().checked_sub(1).map(|left| self.fuel.set(left))
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = AccountId> + Clone + use<> {
        self.facts.instruction.account_ids()
    }

    pub(super) fn id(&self, account: AccountId) -> AccountId {
        self.twice.filter(|(_, second)| *second == account).map_or(account, |(first, _)| first)
    }

    pub(super) fn is_a(&self, account: AccountId, ty: &str) -> bool {
        self.types[&account].contains(ty)
    }

    pub(super) fn key_place(&self, account: AccountId) -> Place<'f> {
        Place { var: Var::Key(self.id(account)), schema: &KEY }
    }

    pub(super) fn key(&self, account: AccountId) -> Address {
        self.get(&self.key_place(account)).address()
    }

    pub(super) fn flag(&self, var: Var) -> bool {
        self.get(&Place { var, schema: &Schema::Bool }).int() != Some(0)
    }

    /// A field of whichever of the account's types has it.
    pub(super) fn field(&self, account: AccountId, path: &str) -> Option<Place<'f>> {
        self.types[&account].iter().find_map(|ty| {
            let whole = self.catalog.forms[ty].schema;
            let var = Var::Part(Buffer::Account(self.id(account)), ty.clone(), Name::default());
            Place { var, schema: whole }.part(path)
        })
    }

    pub(super) fn get(&self, place: &Place) -> Value {
        self.values.get(&place.var).map_or_else(|| self.usual(place), |(value, _)| value.clone())
    }

    /// How firmly it has its value. An address yields later than a field that should hold it.
    pub(super) fn firmness(&self, var: &Var) -> u32 {
        if var.account().is_some_and(|account| self.frozen.has(account)) {
            return u32::MAX;
        }
        self.values.get(var).map_or(0, |(_, time)| *time).max(matches!(var, Var::Key(_)).into())
    }

    /// False if it cannot be changed.
    pub(super) fn set(&mut self, var: Var, value: Value, firmness: Option<u32>) -> bool {
        if self.firmness(&var) == u32::MAX {
            return false;
        }
        self.time += 1;
        let time = firmness.map_or(self.time, |firmness| firmness.clamp(2, self.time));
        self.values.insert(var, (value, time));
        self.memo.get_mut().clear();
        true
    }

    pub(super) fn wish(&mut self, var: Var, value: Value) {
        if self.firmness(&var) <= 1 && self.values.get(&var).is_none_or(|(own, _)| *own != value) {
            self.values.insert(var, (value, 0));
            self.memo.get_mut().clear();
        }
    }

    pub(super) fn holds_data(&self, account: AccountId) -> bool {
        !self.types[&account].is_empty() || self.reach.contains_key(&Buffer::Account(account))
    }

    /// What a thing is while nothing says otherwise.
    pub(super) fn usual(&self, Place { var, schema }: &Place) -> Value {
        let name = |account: &AccountId| self.facts.name(*account);
        match var {
            Var::Key(id) => well_known::wallet(&format!("{} {}", name(id), id.0)).into(),
            Var::Owner(id) if self.is_a(*id, TOKEN_ACCOUNT) || self.is_a(*id, MINT) => TOKEN.into(),
            Var::Owner(id) => {
                let mut payments = self.facts.payments();
                let is_debited = payments.any(|(_, it)| it.call.is_none() && it.from.has(*id));
                if is_debited || self.holds_data(*id) { self.catalog.program } else { SYSTEM }
                    .into()
            }
            Var::Lamports(_) => Value::Int(LAMPORTS),
            Var::Signs(_) => false.into(),
            Var::IsNew(id) => self.blank.has(*id).into(),
            Var::Length(buffer) => Value::Int(self.natural_length(*buffer) as i128),
            Var::Count => Value::Int(self.positions().len() as i128),
            _ if var.account().is_some_and(|account| self.blank.has(account)) => Value::Int(0),
            Var::Raw(buffer, start, length) => {
                let number = Schema::Int { bytes: *length, is_signed: false };
                let schema = if matches!(length, 1 | 2 | 4 | 8 | 16) { &number } else { *schema };
                self.sample(*buffer, &start.to_string(), schema)
            }
            Var::Part(buffer, root, path) => self.sample(*buffer, &below(root, path), schema),
        }
    }

    /// Stored numbers are large, and arguments small and unlike each other, so that amounts can be
    /// paid and writes show.
    fn sample(&self, buffer: Buffer, label: &str, schema: &Schema) -> Value {
        let (guesses, is_input) = (self.guesses, buffer == Buffer::Input);
        let own = label.bytes().fold(guesses.salt, |sum, byte| (sum * 31 + usize::from(byte)) % 89);
        let (own, scale) = (own as i128, guesses.pick(Guess::Scale, 3));
        match schema {
            Schema::Bool => (guesses.pick(Guess::Flags, 2) == usize::from(!is_input)).into(),
            Schema::Int { bytes: 8, is_signed: true } if scale == 0 => {
                Value::Int(i128::from(NOW) + if is_input { 86_400 + own } else { -86_400 })
            }
            Schema::Int { .. } if label.ends_with("decimals") => Value::Int(guesses.decimals()),
            Schema::Int { bytes, .. } | Schema::Bytes(bytes @ (2 | 4 | 8 | 16)) => {
                Value::Int(match (is_input, *bytes) {
                    (true, 1) => [2 + own % 7, 0, 1][scale],
                    (true, 2 | 4) => 10 + own,
                    (true, _) => [1_000 + own, 2 + own, 1_000_000 + own][scale],
                    (false, 1) => 1,
                    (false, 2 | 4) => 100,
                    (false, _) => [1_000_000, 1_000, 1_000_000_000][scale],
                })
            }
            Schema::Bytes(32) if is_input => {
                well_known::wallet(&format!("{label} {}", guesses.salt)).into()
            }
            Schema::Bytes(32) => well_known::wallet(&format!("{buffer:?} {label}")).into(),
            Schema::Bytes(length) if is_input => {
                Value::Bytes(vec![1 + own as u8; (*length).min(1024)])
            }
            Schema::Text if scale == 1 => {
                Value::Bytes(vec![if is_input { b'a' + own as u8 % 26 } else { b'0' }])
            }
            Schema::Text if is_input => Value::Bytes(format!("new{own:02}").into()),
            Schema::Text => Value::Bytes(b"older".into()),
            Schema::Maybe { is_fixed: false, .. } | Schema::List(_) => {
                (guesses.pick(Guess::Options, 2) == 0).into()
            }
            Schema::Enum { variants, .. } => {
                let chosen = variants.get(guesses.pick(Guess::Flags, variants.len().max(1)));
                Value::Int(chosen.map_or(0, |(_, number, _)| *number))
            }
            _ => Value::Int(0),
        }
    }
}

impl<'f> Place<'f> {
    pub(super) fn number(var: Var) -> Self {
        Self { var, schema: &NUMBER }
    }

    pub(super) fn part(&self, name: &str) -> Option<Self> {
        let Var::Part(buffer, root, path) = &self.var else { return None };
        let schema = part(self.schema, name)?;
        Some(Self { var: Var::Part(*buffer, root.clone(), below(path, name)), schema })
    }

    /// What a struct of one field wraps.
    pub(super) fn unwrapped(self) -> Self {
        match self.schema {
            Schema::Struct { fields, .. } if fields.len() == 1 => {
                self.part(&fields[0].0).map_or(self, Self::unwrapped)
            }
            _ => self,
        }
    }
}
