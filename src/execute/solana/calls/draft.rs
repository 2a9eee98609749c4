//! A call in the making: a value for each thing that its caller or the chain's state decides.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use solana_address::Address;

use super::callees::{calls, type_in};
use super::catalog::Catalog;
use super::codec::{Value, below, part};
use super::guesses::{Guess, Guesses};
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{AccountId, AccountSet, Cpi, Kind, Name, Schema, Term, Terms};
use crate::execute::solana::chain::vm::NOW;
use crate::execute::solana::chain::well_known::{
    self, KEY, MINT, NUMBER, SYSTEM, TOKEN, TOKEN_2022, TOKEN_ACCOUNT,
};
use crate::execute::solana::chain::world::{Held, Seeds, World};

/// Evaluations in one draft. Real instructions take a few thousand.
const FUEL: usize = 400_000;

/// Enough to keep the largest account exempt from rent.
pub(crate) const LAMPORTS: i128 = 100_000_000_000;

/// The time of a value that no repair may change.
pub(crate) const FIRM: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Buffer {
    Input,
    Account(AccountId),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Var {
    Key(AccountId),
    Owner(AccountId),
    Lamports(AccountId),
    Signs(AccountId),
    IsNew(AccountId),
    Length(Buffer),
    /// How many accounts are passed.
    Count,
    /// The seconds since the start.
    Elapsed,
    /// From a position, so many bytes.
    Raw(Buffer, usize, usize),
    /// Of a stored type or an argument, the part at a path.
    Part(Buffer, Name, Name),
}

#[derive(Debug, Clone)]
pub(crate) struct Place<'f> {
    pub var: Var,
    pub schema: &'f Schema,
}

#[derive(Clone)]
pub(crate) struct Draft<'c, 'f> {
    pub catalog: &'c Catalog<'f>,
    pub facts: &'c InstructionFacts<'f>,
    pub terms: &'f Terms,
    pub guesses: Guesses,
    /// What the engine's stand-ins for parsers mean in bytes.
    pub parsed: Arc<FxHashMap<Term, Term>>,
    /// The types that each account's data is read as.
    pub types: Arc<BTreeMap<AccountId, BTreeSet<Name>>>,
    pub calls: Arc<[Cpi]>,
    /// Each with the time at which a condition set it. A wish has the time 0, and yields to all.
    pub values: BTreeMap<Var, (Value, u32)>,
    pub time: u32,
    /// Where accounts are read from, once they have an address. `None` if all are to be planted.
    pub world: Option<Arc<World>>,
    /// Accounts that cannot be changed to suit the call. In a world, only their addresses.
    pub frozen: AccountSet,
    /// Accounts that hold nothing yet.
    pub blank: AccountSet,
    /// The second account is the first.
    pub twice: Option<(AccountId, AccountId)>,
    /// How far the code reads and writes in each buffer.
    pub reach: BTreeMap<Buffer, usize>,
    /// The arguments that are decoded from the instruction data, each with its position.
    pub inputs: BTreeMap<Name, usize>,
    /// What the code calls the parts of the instruction data that it reads as bytes.
    pub labels: Arc<BTreeMap<Var, Name>>,
    pub memo: RefCell<FxHashMap<Term, Option<Value>>>,
    /// The addresses that were derived for it.
    pub derived: RefCell<FxHashMap<Address, Seeds>>,
    fuel: Cell<usize>,
}

impl Var {
    pub(crate) fn account(&self) -> Option<AccountId> {
        match self {
            Self::Key(id) | Self::Owner(id) | Self::Lamports(id) | Self::IsNew(id) => Some(*id),
            Self::Length(buffer) | Self::Raw(buffer, ..) | Self::Part(buffer, ..) => match buffer {
                Buffer::Account(id) => Some(*id),
                Buffer::Input => None,
            },
            Self::Signs(_) | Self::Count | Self::Elapsed => None,
        }
    }
}

impl<'c, 'f> Draft<'c, 'f> {
    pub(crate) fn new(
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
        for (account, own) in types.iter_mut().filter(|it| it.1.is_empty()) {
            let is_plain = !(facts.written | facts.on_every_path().signers).has(*account);
            own.extend(type_by_name(facts.name(*account)).filter(|_| is_plain).map(Name::from));
        }
        Self {
            catalog,
            facts,
            terms: facts.terms,
            guesses,
            parsed: Arc::new(facts.instruction.wire.parsed.iter().copied().collect()),
            types: types.into(),
            calls: calls.into(),
            values: BTreeMap::new(),
            time: 2,
            world: None,
            frozen: AccountSet::default(),
            blank: AccountSet::default(),
            twice: None,
            reach: BTreeMap::new(),
            inputs: BTreeMap::new(),
            labels: Arc::default(),
            memo: RefCell::default(),
            derived: RefCell::default(),
            fuel: FUEL.into(),
        }
    }

    /// Forgets what was worked out, so that copies are cheap and start anew.
    pub(crate) fn rest(&mut self) {
        (self.memo, self.derived, self.fuel) =
            (RefCell::default(), RefCell::default(), FUEL.into());
    }

    pub(crate) fn spend(&self) -> Option<()> {
        self.fuel.get().checked_sub(1).map(|left| self.fuel.set(left))
    }

    pub(crate) fn accounts(&self) -> impl Iterator<Item = AccountId> + Clone + use<> {
        self.facts.instruction.account_ids()
    }

    pub(crate) fn id(&self, account: AccountId) -> AccountId {
        self.twice.filter(|(_, second)| *second == account).map_or(account, |(first, _)| first)
    }

    pub(crate) fn is_a(&self, account: AccountId, ty: &str) -> bool {
        self.types[&account].contains(ty)
    }

    pub(crate) fn is_token(&self, account: AccountId) -> bool {
        self.is_a(account, TOKEN_ACCOUNT) || self.is_a(account, MINT)
    }

    /// Whether a guard asks that some account hold exactly one token, as of an NFT.
    pub(crate) fn wants_single_token(&self) -> bool {
        let amounts = self
            .accounts()
            .filter(|it| self.is_a(*it, TOKEN_ACCOUNT))
            .filter_map(|it| self.field(it, "amount"));
        amounts.filter_map(|it| self.values.get(&it.var)).any(|(amount, _)| amount.int() == Some(1))
    }

    pub(crate) fn key_place(&self, account: AccountId) -> Place<'f> {
        Place { var: Var::Key(self.id(account)), schema: &KEY }
    }

    pub(crate) fn key(&self, account: AccountId) -> Address {
        self.get(&self.key_place(account)).address()
    }

    pub(crate) fn flag(&self, var: Var) -> bool {
        self.get(&Place { var, schema: &Schema::Bool }).int() != Some(0)
    }

    /// A field of whichever of the account's types has it.
    pub(crate) fn field(&self, account: AccountId, path: &str) -> Option<Place<'f>> {
        self.types[&account].iter().find_map(|ty| {
            let whole = self.catalog.forms[ty].schema;
            let var = Var::Part(Buffer::Account(self.id(account)), ty.clone(), Name::default());
            Place { var, schema: whole }.part(path)
        })
    }

    pub(crate) fn get(&self, place: &Place) -> Value {
        let chosen = || self.values.get(&place.var).map(|(value, _)| value.clone());
        self.stored(&place.var).or_else(chosen).unwrap_or_else(|| self.usual(place))
    }

    /// What the world has at the account's address.
    pub(crate) fn held(&self, account: AccountId) -> Option<&Held> {
        self.world.as_ref()?.get(self.values.get(&Var::Key(account))?.0.address())
    }

    fn stored(&self, var: &Var) -> Option<Value> {
        let Held { owner, lamports, data, .. } =
            self.held(var.account().filter(|_| !matches!(var, Var::Key(_)))?)?;
        Some(match var {
            Var::Owner(_) => (*owner).into(),
            Var::Lamports(_) => Value::Int((*lamports).into()),
            Var::IsNew(_) => data.iter().all(|byte| *byte == 0).into(),
            Var::Raw(_, start, length) => {
                data.get(*start..start + length).map_or(Value::Int(0), |it| Value::Bytes(it.into()))
            }
            Var::Part(_, ty, path) => {
                self.catalog.forms[ty].read(data, path).unwrap_or(Value::Int(0))
            }
            _ => Value::Int(data.len() as i128),
        })
    }

    pub(crate) fn elapsed(&self) -> i64 {
        self.get(&Place::number(Var::Elapsed)).int().unwrap_or_default() as i64
    }

    /// The one that the call is given.
    pub(crate) fn token_program(&self) -> Address {
        let is_passed = |program: Address| {
            let keys = self.values.range(..=Var::Key(AccountId(u8::MAX)));
            keys.into_iter().any(|(_, (key, _))| key.address() == program)
        };
        if is_passed(TOKEN_2022) && !is_passed(TOKEN) { TOKEN_2022 } else { TOKEN }
    }

    /// How firmly it has its value. An address yields later than a field that should hold it.
    pub(crate) fn firmness(&self, var: &Var) -> u32 {
        let is_key = matches!(var, Var::Key(_));
        let is_given = |account| match self.world.is_some() && !is_key {
            true => self.held(account).is_some(),
            false => self.frozen.has(account),
        };
        if var.account().is_some_and(is_given) {
            return FIRM;
        }
        self.values.get(var).map_or(0, |(_, time)| *time).max(is_key.into())
    }

    /// Gives it a value that no repair changes, or takes its value away.
    pub(crate) fn fix(&mut self, var: Var, value: Option<Value>) {
        match value {
            Some(value) => self.values.insert(var, (value, FIRM)),
            None => self.values.remove(&var),
        };
        self.memo.get_mut().clear();
    }

    /// False if it cannot be changed.
    pub(crate) fn set(&mut self, var: Var, value: Value, firmness: Option<u32>) -> bool {
        if self.firmness(&var) == FIRM {
            return false;
        }
        self.time += 1;
        let time = firmness.map_or(self.time, |firmness| firmness.clamp(2, self.time));
        self.values.insert(var, (value, time));
        self.memo.get_mut().clear();
        true
    }

    pub(crate) fn wish(&mut self, var: Var, value: Value) {
        if self.firmness(&var) <= 1 && self.values.get(&var).is_none_or(|(own, _)| *own != value) {
            self.values.insert(var, (value, 0));
            self.memo.get_mut().clear();
        }
    }

    /// Those that the instruction creates, or opens as token accounts, by a call.
    pub(crate) fn made_by_call(&self) -> AccountSet {
        let made = self.calls.iter().filter_map(|call| {
            let role = if call.operation.starts_with("token.open") { "account" } else { "created" };
            self.terms.key_owner(call.role(role)?)
        });
        let is_declared = |id: &AccountId| self.facts.instruction.account(*id).wrapper.is_some();
        made.chain(self.facts.created.iter().filter(is_declared)).collect()
    }

    /// Also those that it first fills, unless another instruction creates their type: then a test
    /// for a blank field has some other meaning.
    pub(crate) fn new_accounts(&self) -> AccountSet {
        let is_filled = |id: &AccountId| {
            let is_fresh = self.facts.on_some_path().fresh.has(*id);
            let is_new =
                self.facts.created.has(*id) || self.facts.is_new(self.facts.on_every_path(), *id);
            is_new && (is_fresh || self.types[id].is_disjoint(&self.catalog.made))
        };
        self.made_by_call() | self.accounts().filter(is_filled).collect::<AccountSet>()
    }

    pub(crate) fn holds_data(&self, account: AccountId) -> bool {
        !self.types[&account].is_empty() || self.reach.contains_key(&Buffer::Account(account))
    }

    /// What a thing is while nothing says otherwise.
    pub(crate) fn usual(&self, Place { var, schema }: &Place) -> Value {
        let name = |account: &AccountId| self.facts.name(*account);
        match var {
            Var::Key(id) => well_known::wallet(&format!("{} {}", name(id), id.0)).into(),
            Var::Owner(id) if self.is_token(*id) => self.token_program().into(),
            Var::Owner(id) => {
                let mut payments = self.facts.payments();
                let is_debited = payments.any(|(_, it)| it.call.is_none() && it.from.has(*id));
                if is_debited || self.holds_data(*id) { self.catalog.program } else { SYSTEM }
                    .into()
            }
            Var::Lamports(id) if self.world.is_some() && self.blank.has(*id) => Value::Int(0),
            Var::Lamports(_) => Value::Int(LAMPORTS),
            Var::Elapsed => Value::Int(self.world.as_ref().map_or(0, |it| it.elapsed).into()),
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

/// A guess, for an account that the code passes on or hardly looks at.
fn type_by_name(name: &str) -> Option<&'static str> {
    let name = name.trim_end_matches("_info").trim_end_matches("_acc");
    let ends = |ends: &[&str]| ends.iter().any(|it| name.ends_with(it));
    match () {
        _ if ends(&["mint", "mint_account"]) => Some(MINT),
        _ if ends(&["token_account", "_ata"]) => Some(TOKEN_ACCOUNT),
        _ => None,
    }
}

impl<'f> Place<'f> {
    pub(crate) fn number(var: Var) -> Self {
        Self { var, schema: &NUMBER }
    }

    pub(crate) fn part(&self, name: &str) -> Option<Self> {
        let Var::Part(buffer, root, path) = &self.var else { return None };
        let schema = part(self.schema, name)?;
        Some(Self { var: Var::Part(*buffer, root.clone(), below(path, name)), schema })
    }

    /// What a struct of one field wraps.
    pub(crate) fn unwrapped(self) -> Self {
        match self.schema {
            Schema::Struct { fields, .. } if fields.len() == 1 => {
                self.part(&fields[0].0).map_or(self, Self::unwrapped)
            }
            _ => self,
        }
    }
}
