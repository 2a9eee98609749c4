//! What a rule may ask about the instruction that it looks at.

use std::cell::OnceCell;
use std::ops::Deref;

use super::exposure::Exposure;
use super::shared::Shared;
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldId, InstructionFacts, ProgramFacts, Proof, Trust,
};
use crate::analysis::engine::facts::{
    AccountId, AccountSet, Action, Event, Kind, Name, Term, Traits,
};
use crate::base::source::{Package, Sources};

pub(super) struct Context<'c, 'f> {
    /// This instruction's index among `all`.
    pub position: usize,
    pub all: &'c [InstructionFacts<'f>],
    pub tables: &'c ProgramFacts<'f>,
    pub shared: &'c Shared<'f>,
    pub sources: &'c Sources,
    /// The values that the code compares with a limit.
    pub limited: OnceCell<rustc_hash::FxHashSet<Term>>,
    pub exposures: OnceCell<Vec<Exposure<'c, 'f>>>,
    pub routes: OnceCell<crate::base::finding::Routes>,
}

impl<'f> Deref for Context<'_, 'f> {
    type Target = InstructionFacts<'f>;
    fn deref(&self) -> &InstructionFacts<'f> {
        &self.all[self.position]
    }
}

impl<'c, 'f> Context<'c, 'f> {
    pub(super) fn new(
        position: usize,
        all: &'c [InstructionFacts<'f>],
        tables: &'c ProgramFacts<'f>,
        shared: &'c Shared<'f>,
        sources: &'c Sources,
    ) -> Self {
        Self {
            position,
            all,
            tables,
            shared,
            sources,
            limited: OnceCell::new(),
            exposures: OnceCell::new(),
            routes: OnceCell::new(),
        }
    }

    pub(super) fn reading(&self) -> &'c InstructionFacts<'f> {
        &self.all[self.position]
    }

    pub(super) fn package(&self) -> &Package {
        &self.sources.packages[self.tables.program.package]
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = AccountId> + use<> {
        self.instruction.account_ids()
    }

    pub(super) fn trust(&self, world: &Assumptions, roots: AccountSet) -> Trust<'c, 'f> {
        Trust::new(self.reading(), self.tables, world, roots, false)
    }

    /// Trust that a shared authority or a shared mint does not pass on.
    pub(super) fn strict_trust(&self, world: &Assumptions, roots: AccountSet) -> Trust<'c, 'f> {
        Trust::new(self.reading(), self.tables, world, roots, true)
    }

    /// The first of the program's own types that the account is used as.
    pub(super) fn own_type(&self, account: AccountId) -> Option<&'c Name> {
        self.reading().types(account).iter().find(|ty| self.tables.is_own(ty))
    }

    /// Whether the caller cannot choose the account's address.
    pub(super) fn is_pinned(&self, world: &Assumptions, account: AccountId) -> bool {
        world.key_equals(self.terms, account).any(|other| match self.terms.stored_field(other) {
            Some(field) => {
                field.account != account && (world.owned | self.written).has(field.account)
                    || self.has_derived_address(world, field.account)
            }
            None => {
                self.terms[other].kind == Kind::Pda
                    || self.terms.is_constant(other)
                    || matches!(
                        self.terms[other].kind,
                        Kind::Call(_) | Kind::Field(_) | Kind::Index
                    ) && !self.terms.is_argument(other)
            }
        })
    }

    /// Whether its address must equal anything at all but another account's or an argument.
    pub(super) fn is_named(&self, world: &Assumptions, account: AccountId) -> bool {
        world
            .key_equals(self.terms, account)
            .any(|other| self.terms.key_owner(other).is_none() && !self.terms.is_argument(other))
    }

    pub(super) fn has_derived_address(&self, world: &Assumptions, account: AccountId) -> bool {
        world
            .key_equals(self.terms, account)
            .any(|other| self.terms[other].kind == Kind::Pda || self.terms.is_constant(other))
    }

    /// The accounts that some checked address is derived from.
    pub(super) fn seeds(&self, world: &Assumptions) -> AccountSet {
        let addresses = world.classes.iter().flatten().map(|term| &self.terms[*term]);
        addresses.filter(|node| node.kind == Kind::Pda).map(|node| node.accounts).collect()
    }

    /// The stored fields that the account's address must equal.
    pub(super) fn fields_naming(
        &self,
        world: &Assumptions,
        account: AccountId,
    ) -> Vec<(AccountId, FieldId)> {
        world
            .key_equals(self.terms, account)
            .filter_map(|other| self.terms.stored_field(other))
            .map(|field| (field.account, field.id))
            .collect()
    }

    /// The effects that an account's data may bear on, the gravest first, one for each path.
    pub(super) fn effects_after(&self, account: AccountId) -> Vec<&'c Effect<'f>> {
        let depends = |effect: &Effect| {
            self.terms[effect.value()].accounts.has(account)
                || self.terms[effect.event.path].accounts.has(account)
        };
        let mut effects: Vec<_> = self
            .reading()
            .effects
            .iter()
            .filter(|effect| {
                depends(effect) || self.terms[self.instruction.success].accounts.has(account)
            })
            .collect();
        effects.sort_by_key(|effect| {
            (!depends(effect), !effect.payment().is_some_and(|payment| payment.is_by_program))
        });
        let mut paths = rustc_hash::FxHashSet::default();
        effects.retain(|effect| paths.insert(effect.event.path));
        effects.truncate(MAX_PATHS);
        effects
    }

    /// The events at which the account's data is decoded.
    pub(super) fn decodings(&self, account: AccountId) -> impl Iterator<Item = &'f Event> {
        self.events(move |action| {
            matches!(action, Action::Decode { account: read, .. } if *read == account).then_some(())
        })
        .map(|(event, ())| event)
    }

    /// Whether the account may reach a call whose meaning is unknown, and be checked there.
    pub(super) fn is_forwarded(&self, account: AccountId) -> bool {
        self.effects.iter().filter_map(Effect::call).any(|call| call.operation.is_empty())
            && self.passed_on.has(account)
    }

    /// Whether it inspects another instruction of the transaction.
    pub(super) fn is_introspective(&self) -> bool {
        self.notes("introspection").next().is_some()
    }

    /// If a stored value must match a hash or a recovered key: the accounts that went into that.
    pub(super) fn attested(&self) -> Option<AccountSet> {
        let terms = self.terms;
        let is_digest = |part: Term| matches!(&terms[part].kind, Kind::Call(name) if name == "hash" || name.ends_with("secp256k1_recover"));
        let digests = terms.0.iter().filter_map(|node| match (&node.kind, &node.args[..]) {
            (Kind::Eq, &[stored, digest] | &[digest, stored])
                if terms.stored_field(stored).is_some()
                    && terms[digest].traits.has(Traits::ARG)
                    && terms.contains(digest, is_digest) =>
            {
                Some(terms[digest].accounts)
            }
            _ => None,
        });
        digests.reduce(|all, more| all | more)
    }

    /// Whether only one account of its type can exist.
    pub(super) fn is_singleton(&self, account: AccountId) -> bool {
        self.tables.is_single(self, account)
    }

    /// How far something holds wherever the account's data is decoded. `None` if it never is.
    pub(super) fn prove_where_decoded(
        &self,
        account: AccountId,
        holds: impl Fn(&Assumptions) -> bool,
    ) -> Option<Proof> {
        self.decodings(account)
            .take(MAX_PATHS)
            .map(|event| self.prover.prove(event.path, &holds))
            .max()
    }

    /// The first of the effects at which something is proved least.
    pub(super) fn weakest(
        &self,
        effects: Vec<&'c Effect<'f>>,
        holds: impl Fn(&Assumptions) -> bool,
    ) -> Option<(&'c Effect<'f>, Proof)> {
        let mut partly = Vec::new();
        for effect in effects {
            match self.prover.prove(effect.event.path, &holds) {
                Proof::Lacking => return Some((effect, Proof::Lacking)),
                Proof::Partly if partly.len() > 1 => break,
                Proof::Partly => partly.push((effect, Proof::Partly)),
                Proof::Holds => {}
            }
        }
        partly.first().copied()
    }

    /// Whether a loop elsewhere checks accounts of the list, among which this one may be.
    pub(super) fn may_be_checked_in_list(
        &self,
        account: AccountId,
        is_checked: impl Fn(AccountId) -> bool,
    ) -> bool {
        let declared = |account| self.instruction.account(account);
        let may_be_it = |other: &AccountId| {
            let is_alike = declared(account).is_repeated && declared(*other).is_repeated
                || !self.types(*other).is_disjoint(self.types(account));
            *other != account && declared(*other).is_remaining && is_alike
        };
        declared(account).is_remaining && self.accounts().filter(may_be_it).any(is_checked)
    }

    /// A fix in the words of Anchor's constraints, or in plain code for other programs.
    pub(super) fn advice(&self, for_anchor: String, for_others: String) -> String {
        if self.tables.program.framework.is_like_anchor() { for_anchor } else { for_others }
    }

    pub(super) fn text(&self, term: Term) -> String {
        self.instruction.describe(term, 2)
    }

    /// What an effect does, as a clause: "`vault.admin` is written".
    pub(super) fn effect_text(&self, effect: &Effect) -> String {
        let first = |accounts: AccountSet| {
            accounts.iter().next().map_or("an account", |account| self.name(account))
        };
        match &effect.change {
            Change::Write { account, ty, field, .. } if ty.is_empty() || field.is_empty() => {
                format!("the data of `{}` is written", self.name(*account))
            }
            Change::Write { account, field, .. } => {
                format!("`{}.{field}` is written", self.name(*account))
            }
            Change::Pay(payment) if payment.is("token.mint") => {
                format!("tokens of `{}` are minted", first(payment.from))
            }
            Change::Pay(payment) if payment.is("token.burn") => {
                format!("tokens in `{}` are burnt", first(payment.from))
            }
            Change::Pay(payment) if payment.is("token.withdraw") => {
                format!("what `{}` holds is withdrawn", first(payment.from))
            }
            Change::Pay(payment) if payment.is("token.transfer") => {
                format!("tokens leave `{}`", first(payment.from))
            }
            Change::Pay(payment) if payment.is("token.close") => {
                format!("`{}` is closed", first(payment.from))
            }
            Change::Pay(payment) if payment.is("token") => {
                format!("power over `{}` is handed on", first(payment.from))
            }
            Change::Pay(payment) => format!("lamports leave `{}`", first(payment.from)),
            Change::Call(call) if call.signers.is_empty() => "another program is called".to_owned(),
            Change::Call(_) => "another program is called with this one's signature".to_owned(),
        }
    }
}

/// A fault that none of this many paths shows is unlikely to show on a further one.
const MAX_PATHS: usize = 12;
