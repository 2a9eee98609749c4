//! Chooses the accounts that no guard decides, as an honest caller would.

use solana_address::Address;

use super::arguments::OFFICES;
use super::bind::Binder;
use super::codec::Value;
use super::draft::Var;
use super::guesses::Guess;
use crate::analysis::engine::facts::{AccountId, AccountSet};
use crate::execute::solana::chain::genesis;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::well_known::{
    ASSOCIATED_TOKEN, MINT, TOKEN, TOKEN_ACCOUNT, wallet,
};
use crate::execute::solana::chain::world::Held;

/// Of the records of one type, so many are weighed.
const MAX_CANDIDATES: usize = 16;

impl Binder<'_, '_, '_> {
    fn is_varied(&mut self, one_in: u8) -> bool {
        self.aim.choice != 0 && self.random.u8(..one_in) == 0
    }

    fn keys(&self) -> Vec<Address> {
        self.bound.iter().map(|it| self.draft.key(it)).collect()
    }

    fn records(&self) -> Vec<Address> {
        self.keys().into_iter().filter(|it| self.world.record(*it).is_some()).collect()
    }

    fn fits(&self, account: AccountId, held: &Held) -> bool {
        let types = &self.draft.types[&account];
        let is_raw = |ty: &str| ty.starts_with("raw");
        let ty = held.ty.as_ref().filter(|_| held.is_record());
        ty.is_some_and(|ty| match types.is_empty() || is_raw(ty) {
            true => held.owner == self.draft.catalog.program,
            false => types.contains(ty),
        })
    }

    /// The one whose type came last. It names those that it belongs to.
    pub(super) fn youngest_record(&self) -> Option<AccountId> {
        let open = self.outline.records - self.outline.new - self.outline.may_be_new - self.bound;
        let age = |id: &AccountId| self.world.iter().position(|(_, held)| self.fits(*id, held));
        open.iter().max_by_key(age)
    }

    pub(super) fn pick_record(&mut self, account: AccountId) {
        let address = self.likeliest_record(account).unwrap_or_else(|| self.missing(account));
        self.bind(account, address);
    }

    /// For an account that should exist, and does not.
    fn missing(&mut self, account: AccountId) -> Address {
        match self.draft.facts.instruction.account(account).is_optional {
            true => self.draft.catalog.program,
            false => self.fresh_key(account),
        }
    }

    fn likeliest_record(&mut self, account: AccountId) -> Option<Address> {
        let (outline, world, taken, records) =
            (self.outline, self.world, self.keys(), self.records());
        // People use their own records, but share those that others hang on.
        let is_own = outline.is_signers(account)
            || !outline.records.meets(
                outline.new
                    | outline.may_be_new
                    | self.bound.iter().filter(|it| self.is_chosen(*it)).collect::<AccountSet>(),
            );
        let is_own = is_own && !self.is_varied(5);
        let (name, actor) = (self.draft.catalog.name_of(self.draft.facts, account), self.aim.actor);
        let mut candidates = Vec::new();
        for (address, held) in world.iter() {
            if !self.fits(account, held) || taken.contains(&address) {
                continue;
            }
            let ties = records.iter().filter(|it| world.are_tied(address, **it)).count() as i32;
            let is_outsiders = held.maker == Person::Outsider && actor != Person::Outsider;
            let score = 8 * ties.min(2)
                + 6 * i32::from(is_own && world.names(address, actor.key()))
                + 4 * i32::from(held.is_a(&name))
                - 5 * i32::from(is_outsiders);
            let noise = if self.aim.choice == 0 { 0 } else { self.random.i32(0..4) };
            candidates.push((score + noise, address));
        }
        candidates.sort_by_key(|(score, _)| -score);
        let mut best = None;
        for (_, address) in candidates.into_iter().take(MAX_CANDIDATES) {
            match self.clashes(account, address) {
                0 => return Some(address),
                count => {
                    best = best.filter(|(least, _)| *least <= count).or(Some((count, address)))
                }
            }
        }
        best.map(|(_, address)| address)
    }

    /// Whether it is one of several records of its type.
    fn is_chosen(&self, account: AccountId) -> bool {
        let ty = self.draft.held(account).filter(|it| it.is_record()).and_then(|it| it.ty.as_ref());
        ty.is_some_and(|ty| self.world.of_type(ty).nth(1).is_some())
    }

    /// Those that a record names come first, then mints. Token accounts are told by all others.
    pub(super) fn next_free(&self) -> Option<AccountId> {
        let rank = |id: &AccountId| {
            let is_holding = self.draft.is_a(*id, TOKEN_ACCOUNT);
            (
                self.is_awaited(*id),
                self.named_by_record(*id).is_none(),
                is_holding,
                !self.draft.is_a(*id, MINT),
            )
        };
        self.draft.accounts().filter(|id| !self.bound.has(*id)).min_by_key(rank)
    }

    pub(super) fn pick(&mut self, account: AccountId) -> Address {
        let outline = self.outline;
        let is_new = outline.new.has(account);
        match self.named_by_record(account) {
            Some(address) if !is_new => address,
            _ if self.draft.is_a(account, TOKEN_ACCOUNT) => self.pick_holding(account),
            _ if is_new => self.fresh_key(account),
            _ if self.draft.is_a(account, MINT) => self.pick_mint(account),
            _ if outline.records.has(account) => {
                let old = self
                    .likeliest_record(account)
                    .filter(|it| self.world.names(*it, self.aim.actor.key()));
                old.unwrap_or_else(|| self.fresh_key(account))
            }
            _ => self.pick_wallet(account),
        }
    }

    /// The address in a field that other instructions, or its name, link with this account.
    fn named_by_record(&self, account: AccountId) -> Option<Address> {
        let (catalog, name) = (self.draft.catalog, self.draft.facts.name(account));
        self.bound.iter().find_map(|holder| {
            let held = self.draft.held(holder).filter(|it| it.is_record())?;
            let ty = held.ty.as_ref()?;
            let leaves = catalog.forms.get(ty)?.leaves.iter().filter(|leaf| leaf.is_key());
            let mut named = leaves.filter(|leaf| catalog.is_called(ty, &leaf.field(), name));
            let address = named.next()?.read(&held.data).address();
            let is_token =
                self.world.get(address).is_some_and(|it| it.ty.is_some() && !it.is_record());
            let is_replaced = self.draft.facts.recorded.has(account)
                && !self.outline.records.meets(self.outline.new);
            let is_fit = is_token || !self.draft.is_token(account);
            let is_taken = is_token && self.keys().contains(&address);
            (is_fit && !is_taken && !is_replaced && address != Address::default())
                .then_some(address)
        })
    }

    /// A key that only the actor holds, and at which there is nothing yet.
    fn fresh_key(&mut self, account: AccountId) -> Address {
        self.fresh |= account;
        let (actor, name) = (self.aim.actor, self.draft.facts.name(account));
        let mut keys = (0..).map(|count| wallet(&format!("{actor} {name} {} {count}", account.0)));
        keys.find(|key| !self.world.has(*key)).unwrap_or_default()
    }

    /// What a tie has asked of a field.
    pub(super) fn wished(&self, account: AccountId, field: &str) -> Option<Value> {
        Some(self.draft.values.get(&self.draft.field(account, field)?.var)?.0.clone())
    }

    fn pick_mint(&mut self, account: AccountId) -> Address {
        let (world, taken, records) = (self.world, self.keys(), self.records());
        let is_own = self.outline.own_mints.has(account);
        let makes_record = self.outline.records.meets(self.outline.new);
        let is_named = |mint: &Address| {
            let is_held = |key: &Address| world.holding(*key).is_some_and(|it| it.mint == *mint);
            !taken.contains(mint)
                && (taken.iter().any(is_held)
                    || records.iter().any(|it| world.are_tied(*it, *mint)))
        };
        let authority = self.wished(account, "mint_authority.0").map(|it| it.address());
        let is_issued = |mint: &Address| {
            authority.is_none() || world.get(*mint).and_then(Held::mint_authority) == authority
        };
        let named = world.of_type(MINT).filter(is_issued).find(is_named);
        if let Some(mint) = named.filter(|_| !(makes_record && self.is_varied(2))) {
            return mint;
        }
        let is_usual =
            self.draft.token_program() == TOKEN && self.draft.guesses.pick(Guess::OwnMints, 2) == 0;
        let earlier = world.iter().filter(|(address, held)| {
            held.is_a(MINT)
                && held.owner == self.draft.token_program()
                && genesis::name_of(*address).is_none()
        });
        let earlier = earlier.map(|it| it.0).filter(|it| !taken.contains(it)).find(is_issued);
        let mut usual: Vec<_> =
            genesis::mints().into_iter().filter(|it| !taken.contains(it)).collect();
        if self.is_varied(3) {
            self.random.shuffle(&mut usual);
        }
        let chosen = match is_own || !is_usual {
            true => earlier.filter(|_| !makes_record && (authority.is_some() || !is_own)),
            false => usual.first().copied(),
        };
        chosen.unwrap_or_else(|| self.fresh_key(account))
    }

    fn pick_holding(&mut self, account: AccountId) -> Address {
        let (world, taken, records) = (self.world, self.keys(), self.records());
        let (mint, owner) = (self.wished(account, "mint"), self.wished(account, "owner"));
        let (mint, owner) = (mint.map(|it| it.address()), owner.map(|it| it.address()));
        let is_recorded = self.draft.facts.recorded.has(account);
        let fitting = world.holdings().filter(|(address, it)| {
            !taken.contains(address)
                && mint.is_none_or(|mint| mint == it.mint)
                && owner.is_none_or(|owner| owner == it.owner)
        });
        let fitting: Vec<_> = fitting.map(|(address, _)| address).collect();
        let is_named = |it: &Address| records.iter().any(|record| world.are_tied(*it, *record));
        let is_vault = self.is_vault(account, owner);
        let named = fitting.iter().copied().filter(|it| world.is_vault(*it)).find(is_named);
        let is_new = self.outline.new.has(account);
        if let Some(vault) = named.filter(|_| is_vault && !is_new && !is_recorded) {
            return vault;
        }
        let mint = mint.unwrap_or_else(|| self.likely_mint(account, &taken, &records));
        let owner = owner.unwrap_or_else(|| self.likely_owner(account, mint, &taken));
        for (field, value) in [("mint", mint), ("owner", owner)] {
            if let Some(place) = self.draft.field(account, field) {
                self.draft.set(place.var, value.into(), None);
            }
        }
        let is_free = |address: &Address| {
            let is_same =
                world.holding(*address).is_some_and(|it| (it.mint, it.owner) == (mint, owner));
            is_same
                && !(is_recorded
                    && world.is_vault(*address)
                    && world
                        .iter()
                        .any(|(other, held)| held.is_record() && world.names(other, *address)))
        };
        let seeds = [owner, self.token_program_of(mint), mint].map(|it| it.to_bytes().to_vec());
        let associated = self.draft.catalog.derive(seeds.into(), ASSOCIATED_TOKEN).map(|it| it.0);
        let is_made_with_key =
            self.draft.blank.has(account) && !self.is_opened_as_associated(account);
        let associated =
            associated.filter(|it| !is_made_with_key && !taken.contains(it) && !world.has(*it));
        let old = fitting.into_iter().find(is_free).filter(|_| !is_new);
        old.or(associated).unwrap_or_else(|| self.fresh_key(account))
    }

    fn is_opened_as_associated(&self, account: AccountId) -> bool {
        self.draft.calls.iter().any(|call| {
            matches!(&*call.operation, "token.open_associated" | "token.open_derived")
                && self.draft.account_in(call, "account") == Some(account)
        })
    }

    pub(super) fn token_program_of(&self, mint: Address) -> Address {
        self.world.get(mint).map_or_else(|| self.draft.token_program(), |held| held.owner)
    }

    /// Whether it is meant to be the program's, rather than a person's.
    fn is_vault(&self, account: AccountId, owner: Option<Address>) -> bool {
        let is_filled = || {
            let mut payments = self.draft.facts.payments();
            payments.any(
                |(_, it)| if it.is_by_program { it.from.has(account) } else { it.to.has(account) },
            )
        };
        owner.map_or_else(is_filled, |owner| Person::of(owner).is_none())
    }

    fn likely_mint(
        &mut self,
        account: AccountId,
        taken: &[Address],
        records: &[Address],
    ) -> Address {
        let (world, draft) = (self.world, &self.draft);
        let words = |id| draft.facts.name(id).split('_').map(str::to_owned).collect::<Vec<_>>();
        let likeness = |other: &AccountId| {
            words(*other).iter().filter(|it| words(account).contains(it)).count()
        };
        let passed: Vec<_> = self.bound.iter().filter(|it| draft.is_a(*it, MINT)).collect();
        let passed = passed.into_iter().rev().max_by_key(likeness).map(|it| draft.key(it));
        let is_named = |it: &Address| records.iter().any(|record| world.are_tied(*it, *record));
        let held = || taken.iter().find_map(|it| Some(world.holding(*it)?.mint));
        let of_vault =
            || world.holdings().find(|(address, _)| is_named(address)).map(|it| it.1.mint);
        let known =
            passed.or_else(held).or_else(|| world.of_type(MINT).find(is_named)).or_else(of_vault);
        let other = genesis::mints()[if self.is_varied(3) { self.random.usize(..3) } else { 0 }];
        known.filter(|_| !self.is_varied(4)).unwrap_or(other)
    }

    fn likely_owner(&mut self, account: AccountId, mint: Address, taken: &[Address]) -> Address {
        let actor = self.aim.actor;
        // A vault that is only noted here is spent later, under an address that this call derives.
        let derived = self
            .bound
            .iter()
            .filter(|it| !self.draft.is_token(*it))
            .map(|it| (self.outline.records.has(it), self.draft.key(it)));
        let derived = derived
            .filter(|(_, key)| self.draft.derived.borrow().contains_key(key))
            .min_by_key(|it| it.0);
        let name = self.draft.facts.name(account);
        let is_kept = self.draft.facts.recorded.has(account)
            && !name.contains("fee")
            && !name.contains("treasury");
        let is_taken =
            self.world.holding_of(actor.key(), mint).is_some_and(|it| taken.contains(&it));
        let is_programs = (is_kept || self.is_vault(account, None)) != self.is_varied(6);
        match derived.filter(|_| is_programs) {
            Some((_, key)) => key,
            None if is_taken => actor.partner().key(),
            None => actor.key(),
        }
    }

    fn pick_wallet(&mut self, account: AccountId) -> Address {
        let (facts, actor) = (self.draft.facts, self.aim.actor);
        let is_drawn_on = facts.payments().any(|(_, it)| it.call.is_none() && it.from.has(account));
        let records = self.records();
        let is_funded = |(address, held): &(Address, &Held)| {
            held.owner == self.draft.catalog.program
                && !records.contains(address)
                && (records.is_empty()
                    || records.iter().any(|it| self.world.are_tied(*it, *address)))
        };
        if let Some((address, _)) = self.world.iter().filter(|_| is_drawn_on).find(is_funded) {
            return address;
        }
        let used: AccountSet =
            facts.read | facts.moved | facts.recorded | facts.on_some_path().signers;
        let is_paid = facts.payments().any(|(_, it)| !it.is_by_program && it.to.has(account));
        let is_person = used.has(account) || self.outline.is_tied(account);
        let name = facts.name(account);
        let is_office = OFFICES.iter().any(|it| name.contains(it)) && !name.contains("new");
        let is_varied = self.is_varied(4);
        let is_anothers =
            self.draft.values.get(&Var::Owner(account)).is_some_and(|it| it.0.int() != Some(0));
        match is_person || self.draft.flag(Var::Signs(account)) {
            _ if self.draft.blank.has(account) || is_anothers => self.fresh_key(account),
            true if (facts.recorded.has(account) && !is_office || is_paid) != is_varied => {
                actor.partner().key()
            }
            true => actor.key(),
            false if is_varied => actor.key(),
            false => self.missing(account),
        }
    }
}
