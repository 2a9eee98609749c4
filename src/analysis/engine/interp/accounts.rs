//! Account identities, the handles on them, and the names that the code gives them.

use rustc_hash::FxHashMap;
use smol_str::format_smolstr;

use super::Machine;
use crate::analysis::engine::facts::{
    Account, AccountId, AccountSet, Action, Kind, Name, Term, Traits, ViewKind,
};
use crate::analysis::engine::resolve::Ty;
use crate::base::source::Span;

#[derive(Default)]
pub(crate) struct AccountTable {
    pub list: Vec<Account>,
    /// By list, start and offset. No offset stands for any account from the start on.
    by_position: FxHashMap<(u32, u32, bool), AccountId>,
    /// Accounts whose name a caller may still improve on.
    pub(super) unnamed: AccountSet,
    /// The variable that each account from a list was first bound to.
    first_names: FxHashMap<AccountId, Name>,
    /// Accounts that an attribute of the instruction lists.
    pub(super) listed: AccountSet,
    /// How many calls so far may have changed each account.
    pub(super) changes: FxHashMap<AccountId, u32>,
    /// The same for its lamports.
    pub(super) payments: FxHashMap<AccountId, u32>,
    /// The whole type of each account's field, where a framework declares it.
    pub declared_types: FxHashMap<AccountId, Ty>,
    pub(super) loop_depth: usize,
    pub(super) is_binding_params: bool,
}

impl AccountTable {
    /// The list that a native entry point receives.
    pub(crate) const ALL: u32 = 0;
    /// What follows the accounts that a framework took.
    pub(crate) const REMAINING: u32 = 1;

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn repeats(&self, accounts: AccountSet) -> bool {
        accounts.iter().any(|account| self.list[account.index()].is_repeated)
    }
}

impl Machine<'_, '_> {
    pub(crate) fn all_accounts(&mut self) -> Term {
        self.arena.leaf(Kind::Accounts { list: AccountTable::ALL, from: 0 })
    }

    pub(crate) fn remaining_accounts(&mut self) -> Term {
        self.arena.leaf(Kind::Accounts { list: AccountTable::REMAINING, from: 0 })
    }

    pub(crate) fn add_account(&mut self, account: Account) -> AccountId {
        if self.accounts.len() < AccountId::LIMIT {
            self.accounts.list.push(account);
        } else {
            self.budget.is_exhausted = true;
        }
        AccountId(self.accounts.len() as u8 - 1)
    }

    pub(super) fn account_at(&mut self, list: u32, from: u32, offset: Option<usize>) -> Term {
        let position = from
            .saturating_add(offset.map_or(0, |offset| u32::try_from(offset).unwrap_or(u32::MAX)));
        let key = (list, position, offset.is_none());
        let account = self.accounts.by_position.get(&key).copied().unwrap_or_else(|| {
            let is_repeated = offset.is_none() || self.accounts.loop_depth > 0;
            let list_name =
                if list == AccountTable::ALL { "accounts" } else { "remaining_accounts" };
            let account = self.add_account(Account {
                name: if offset.is_some() {
                    format_smolstr!("{list_name}[{position}]")
                } else {
                    format_smolstr!("{list_name}[..]")
                },
                span: self.site,
                position: (list == AccountTable::ALL && !is_repeated).then_some(position),
                is_remaining: list != AccountTable::ALL || is_repeated,
                is_repeated,
                ..Account::default()
            });
            self.accounts.unnamed |= account;
            self.accounts.by_position.insert(key, account);
            account
        });
        let replaced = self.state.replaced.iter().find(|(old, _)| *old == account);
        self.info(replaced.map_or(account, |(_, new)| *new))
    }

    /// Branches that take the same position under different names mean different accounts.
    pub(super) fn in_this_branch(&mut self, value: Term, name: &Name, span: Span) -> Term {
        let Kind::Info(account) = *self.arena.kind(value) else { return value };
        if self.frame().is_library {
            return value;
        }
        let known = &self.accounts.list[account.index()];
        let is_taken_elsewhere = !(self.state.seen | self.accounts.unnamed | self.accounts.listed)
            .has(account)
            && !self.accounts.is_binding_params
            && self.accounts.first_names.get(&account).is_some_and(|first| first != name)
            && known.name != *name
            && !known.is_repeated;
        if !is_taken_elsewhere {
            self.state.seen |= account;
            if self.accounts.unnamed.has(account) {
                self.accounts.first_names.entry(account).or_insert_with(|| name.clone());
            }
            return value;
        }
        let own = Account { name: name.clone(), span, is_written_in_place: false, ..known.clone() };
        let mut all = self.accounts.list.iter();
        let earlier = all.position(|other| other.name == *name && other.position == own.position);
        let own = earlier.map_or_else(|| self.add_account(own), |at| AccountId(at as u8));
        self.state.replaced.push((account, own));
        self.state.seen |= own;
        self.info(own)
    }

    pub(crate) fn info(&mut self, account: AccountId) -> Term {
        self.leaf_of_type(Kind::Info(account), "AccountInfo")
    }

    pub(super) fn leaf_of_type(&mut self, kind: Kind, ty: &str) -> Term {
        let leaf = self.arena.leaf(kind);
        if self.arena.ty(leaf).is_known() {
            return leaf;
        }
        let ty = self.resolver.external(ty);
        self.arena.typed(leaf, ty)
    }

    pub(super) fn info_field(&mut self, account: AccountId, name: &Name) -> Term {
        self.state.seen |= account;
        match name.as_str() {
            "key" => self.leaf_of_type(Kind::Key(account), "Pubkey"),
            "owner" => self.leaf_of_type(Kind::Owner(account), "Pubkey"),
            "is_signer" => {
                let is_signer = self.arena.leaf(Kind::Signer(account));
                self.tested(is_signer);
                is_signer
            }
            "is_writable" => self.arena.leaf(Kind::Writable(account)),
            "lamports" => self.arena.leaf(Kind::Balance(account)),
            "data" => self.arena.leaf(Kind::Data(account)),
            // The inside of one of Solitaire's layers.
            "0" => self.info(account),
            _ => {
                let info = self.info(account);
                self.arena.make(Kind::Field(name.clone()), &[info])
            }
        }
    }

    /// Applies `build` to the account behind a handle, an address or some of its data.
    pub(super) fn for_account(
        &mut self,
        value: Term,
        mut build: impl FnMut(&mut Self, AccountId) -> Term,
    ) -> Term {
        let value = self.read(value);
        self.state.seen |= self.arena[value].accounts;
        self.map_arms(value, |this, arm| {
            let direct =
                this.arena.kind(this.unpatched(arm)).account().or_else(|| this.bytes_owner(arm));
            let wrapped =
                this.arena[arm].accounts.only().filter(|_| this.arena.has(arm, Traits::HANDLE));
            direct.or(wrapped).map_or(Term::OPAQUE, |account| build(this, account))
        })
    }

    pub(crate) fn key_of(&mut self, value: Term) -> Term {
        let value = self.read(value);
        if self.arena.has(value, Traits::HANDLE) {
            self.for_account(value, |this, account| this.leaf_of_type(Kind::Key(account), "Pubkey"))
        } else {
            value
        }
    }

    pub(super) fn view(&mut self, account: AccountId, ty: Ty, kind: ViewKind) -> Term {
        let name = self.decoded(account, ty);
        let view = self.arena.leaf(Kind::View(account, name, kind));
        self.arena.typed(view, ty)
    }

    pub(super) fn decoded(&mut self, account: AccountId, ty: Ty) -> Name {
        let name = self.resolver.name(ty);
        if ty.is_known() {
            self.stored_types.entry(name.clone()).or_insert(ty);
            self.note(Action::Decode { account, ty: name.clone() });
        }
        name
    }

    /// An account's data as a library sees it, which is no read by the program.
    pub(super) fn peek_as(&mut self, account: AccountId, ty: Ty) -> Term {
        let stored = self.arena.leaf(Kind::Stored(account, self.resolver.name(ty), 0));
        self.arena.typed(stored, ty)
    }

    /// What lies behind a handle that has not been written.
    pub(super) fn initial_content(&mut self, handle: Term) -> Term {
        match self.arena.kind(handle).clone() {
            Kind::Balance(account) => {
                let calls =
                    self.accounts.payments.get(&account).map(|it| self.arena.number((*it).into()));
                let lamports = self.arena.make(Kind::Lamports(account), calls.as_slice());
                self.arena.typed(lamports, self.resolver.external("u64"))
            }
            Kind::View(account, name, kind) => {
                let changes = self
                    .accounts
                    .changes
                    .get(&account)
                    .copied()
                    .filter(|_| kind == ViewKind::Borrowed);
                let stored =
                    self.arena.leaf(Kind::Stored(account, name, changes.unwrap_or_default()));
                self.arena.typed(stored, self.arena.ty(handle))
            }
            _ => handle,
        }
    }

    /// Names an account after the variable or field that first holds it.
    pub(super) fn label(&mut self, value: Term, name: &Name, span: Span) {
        let node = &self.arena[value];
        let is_first_holder = node.traits.has(Traits::HANDLE)
            && !node.traits.has(Traits::ACCOUNTS)
            && !self.accounts.is_binding_params;
        if let Some(account) = node
            .accounts
            .only()
            .filter(|account| is_first_holder && self.accounts.unnamed.has(*account))
            && !self.frame().is_library
            && self.bytes_owner(value).is_none()
        {
            // A place that names several accounts lies in a macro or a helper, and names none well.
            let known = self.accounts.list.iter().zip(0..);
            let namesakes: AccountSet = known
                .filter(|(other, _)| other.name == *name && other.span == span)
                .map(|(_, id)| AccountId(id))
                .collect();
            self.accounts.unnamed = match (namesakes - account).is_empty() {
                true => self.accounts.unnamed - account,
                false => self.accounts.unnamed | namesakes,
            };
            let entry = &mut self.accounts.list[account.index()];
            (entry.name, entry.span) = (name.clone(), span);
        }
    }

    /// Places a listed account at the first read of its field.
    pub(super) fn label_field(&mut self, value: Term, name: &Name, span: Span) {
        if let Kind::Info(account) = self.arena.kind(value)
            && self.accounts.listed.has(*account)
        {
            self.label(value, name, span);
        }
    }

    /// A helper that takes one account and returns it leaves the naming to its caller.
    pub(super) fn offer_label(&mut self, result: Term, known_before: usize) {
        let newest =
            self.arena[result].accounts.only().filter(|_| self.arena.has(result, Traits::HANDLE));
        if let Some(account) = newest.filter(|account| {
            account.index() == known_before
                && self.accounts.len() == known_before + 1
                && !self.accounts.repeats((*account).into())
        }) {
            self.accounts.unnamed |= account;
        }
    }

    /// The seeds that the `Seeded` impl of a Solitaire account's type gives.
    pub(super) fn seeds_of(&mut self, handle: Term, input: Term) -> Option<Term> {
        let account = self.read(handle);
        let account = self.arena[account].accounts.only();
        let mut ty = account
            .and_then(|account| self.accounts.declared_types.get(&account).copied())
            .unwrap_or_default();
        while ty.is_known() {
            if let Some(seeds) = self.resolver.members(ty, &"seeds".into(), self.program).pop() {
                return self.call(seeds, ty, vec![input]);
            }
            if self.resolver.name(ty) == "Derive" {
                let seed =
                    self.arena.leaf(Kind::Text(self.resolver.name(self.resolver.arg(ty, 1))));
                return Some(self.arena.make(Kind::List, &[seed]));
            }
            ty = self.resolver.arg(ty, 0);
        }
        Some(self.opaque_call("seeds", &[input], Ty::UNKNOWN))
    }

    /// The struct that Shank's `AccountContext` derives from an instruction's listed accounts.
    pub(super) fn listed_context(
        &mut self,
        variant: &Name,
        function: &Name,
        args: &[Term],
    ) -> Option<Term> {
        let base = variant.strip_suffix("Accounts").unwrap_or(variant);
        let [list] =
            args.get(..1).filter(|_| matches!(function.as_str(), "to_context" | "context"))?
        else {
            return None;
        };
        let own = self
            .index
            .adts
            .iter()
            .filter(|(_, module)| self.index.modules[*module].krate == self.program);
        let listed = &own
            .flat_map(|(adt, _)| &adt.variants)
            .find(|it| (it.name == base || it.name == *variant) && !it.listed_accounts.is_empty())?
            .listed_accounts;
        let mut fields = Vec::new();
        for (position, name) in listed.iter().enumerate() {
            let position = self.arena.number(position as i128);
            let info = self.element(*list, position);
            // The list only names it. Its place is where a handler first takes it.
            if let Some(id) = self.arena.kind(info).account() {
                self.accounts.list[id.index()].name = name.clone();
                self.accounts.listed |= id;
            }
            fields.extend([(name.clone(), info), (format_smolstr!("{name}_info"), info)]);
        }
        let count = self.arena.number(listed.len() as i128);
        let accounts = self.record(variant.clone(), Ty::UNKNOWN, Term::OPAQUE, fields);
        let remaining = self.slice(*list, count, Term::OPAQUE);
        let context = self.record(
            "Context".into(),
            Ty::UNKNOWN,
            Term::OPAQUE,
            vec![("accounts".into(), accounts), ("remaining_accounts".into(), remaining)],
        );
        Some(self.some(context))
    }
}
