//! From bound accounts to a step: what the client has to make first, and who signs.

use std::sync::Arc;

use solana_address::Address;

use super::aim::Aim;
use super::bind::Binder;
use super::codec::{MAX_BYTES, overlay};
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::Guess;
use super::outline::Outline;
use crate::analysis::engine::facts::{AccountId, AccountSet};
use crate::execute::solana::chain::chore::{Chore, HOLDING_BYTES, MINT_BYTES};
use crate::execute::solana::chain::genesis::{self, FORTUNE};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::{Call, Role, Step};
use crate::execute::solana::chain::well_known::{MINT, SYSTEM, TOKEN_ACCOUNT, WRAPPED_SOL};
use crate::execute::solana::chain::world::World;

/// What a key gets that the code fixes, and what a person wraps.
const ALLOWANCE: u64 = FORTUNE / 1_000;

pub(crate) struct Built<'c, 'f> {
    pub step: Step,
    pub draft: Draft<'c, 'f>,
    /// For each of the call's arguments.
    pub arguments: Vec<Var>,
}

impl<'c, 'f> Outline<'c, 'f> {
    pub(crate) fn build(&self, aim: &Aim, world: &Arc<World>) -> Built<'c, 'f> {
        let binder = Binder::run(self, aim, world);
        let draft = &binder.draft;
        let (arguments, places) = draft.arguments().into_iter().unzip();
        let mut call =
            Call { instruction: Some(aim.instruction), arguments: places, ..draft.call() };
        // Or another instruction's success would count for this one.
        let tag = draft.facts.instruction.discriminator.iter().flat_map(|it| it.first());
        tag.for_each(|first| overlay(&mut call.data, 0, &[*first]));
        binder.append(&mut call);
        let by = binder.settle_signers(&mut call);
        let is_missing = |id: &AccountId| {
            draft.held(*id).is_none() && call.role(*id).is_some_and(|role| role.is_writable)
        };
        let mut missing: Vec<_> = draft.accounts().filter(is_missing).collect();
        missing.sort_by_key(|id| !draft.is_a(*id, MINT));
        let (mut chores, mut unmade, mut made) = (Vec::new(), AccountSet::default(), Vec::new());
        for account in missing.into_iter().filter(|it| !draft.is_absent(*it)) {
            if !made.contains(&draft.key(account)) {
                let needed = binder.make(account, by, &call, &made);
                made.extend(needed.iter().flatten().map(Chore::account));
                needed.map_or_else(|| unmade |= account, |it| chores.extend(it));
            }
        }
        let is_state =
            |id: &AccountId| draft.holds_data(*id) || draft.values.contains_key(&Var::Owner(*id));
        let planted =
            draft.plant((unmade - draft.blank).iter().filter(|it| aim.may_plant && is_state(it)));
        let (wait, stand_ins) = (draft.elapsed() - world.elapsed, aim.stand_ins.clone());
        let step = Step { by, wait, planted, stand_ins, chores, call };
        Built { step, draft: binder.draft, arguments }
    }
}

impl Binder<'_, '_, '_> {
    fn append(&self, call: &mut Call) {
        let (catalog, instruction) = (self.draft.catalog, self.draft.facts.instruction);
        let role = |name: &str, address| Role {
            name: name.into(),
            address,
            is_writable: !catalog.fixed.contains(&address),
            ..Role::default()
        };
        if self.aim.has_events {
            let is_declared =
                |it: &Role| it.account.is_some_and(|id| !instruction.account(id).is_remaining);
            let at = call.roles.iter().rposition(is_declared).map_or(0, |last| last + 1);
            let authority = catalog.derive(vec![b"__event_authority".into()], catalog.program);
            let authority = role("event_authority", authority.unwrap_or_default().0);
            call.roles.splice(at..at, [authority, role("program", catalog.program)]);
        }
        call.roles.extend(self.aim.appended.iter().map(|address| role("appended", *address)));
        for role in call.roles.iter_mut().filter(|it| self.aim.stand_ins.contains(&it.address)) {
            (role.signs, role.is_writable) = (false, false);
        }
    }

    /// Takes away the signatures that the actor cannot have, and says whose step it is.
    fn settle_signers(&self, call: &mut Call) -> Person {
        let (actor, mut others) = (self.aim.actor, Vec::new());
        for role in call.roles.iter_mut().filter(|role| role.signs) {
            let is_fresh = role.account.is_some_and(|it| self.fresh.has(it));
            let maker = self.world.get(role.address).map(|held| held.maker);
            let holder = Person::of(role.address).or(maker).or(is_fresh.then_some(actor));
            match holder.unwrap_or(Person::Admin) {
                holder if holder == actor => {}
                holder if self.aim.is_alone || holder == Person::Outsider => role.signs = false,
                holder => others.push(holder),
            }
        }
        others.into_iter().min().unwrap_or(actor)
    }

    /// `None` if no client can make it.
    fn make(&self, id: AccountId, by: Person, call: &Call, made: &[Address]) -> Option<Vec<Chore>> {
        let (draft, account, person, by) = (&self.draft, self.draft.key(id), by, by.key());
        let number = |var| draft.get(&Place::number(var));
        // Keys that the code fixes are the admin's. Whoever holds one has made its account.
        let has_key = self.fresh.has(id) || !self.aim.is_alone && account.is_on_curve();
        if draft.blank.has(id) {
            let owner = number(Var::Owner(id)).address();
            let size = match number(Var::Length(Buffer::Account(id))).int() {
                _ if draft.is_a(id, MINT) => MINT_BYTES,
                _ if draft.is_a(id, TOKEN_ACCOUNT) => HOLDING_BYTES,
                size => size?.clamp(0, MAX_BYTES as i128) as usize,
            };
            let is_by_client =
                has_key && owner != SYSTEM && draft.guesses.pick(Guess::MadeByCall, 2) == 0;
            return is_by_client.then(|| vec![Chore::Blank { by, account, owner, size }]);
        }
        if draft.is_a(id, MINT) {
            return has_key.then(|| self.make_mint(id, person));
        }
        if draft.is_a(id, TOKEN_ACCOUNT) {
            return self.make_holding(id, by, has_key, made);
        }
        if self.outline.records.has(id) {
            // Code that never tests for a first use sets up whatever blank account it is given.
            let is_created = |ty| draft.catalog.is_made(ty);
            let is_first = draft.facts.written.has(id)
                && !draft.facts.recorded.is_empty()
                && !draft.types[&id].iter().any(is_created)
                && draft.facts.instruction.account(id).wrapper.is_none();
            let size = number(Var::Length(Buffer::Account(id))).int()?.clamp(0, MAX_BYTES as i128);
            let blank =
                Chore::Blank { by, account, owner: draft.catalog.program, size: size as usize };
            return (is_first && self.fresh.has(id) && !self.aim.may_plant).then(|| vec![blank]);
        }
        let pays = call.role(id)?.signs && self.outline.signers.has(id) && !self.fresh.has(id);
        pays.then(|| vec![Chore::Pay { by, account, amount: ALLOWANCE }])
    }

    fn make_holding(
        &self,
        id: AccountId,
        by: Address,
        has_key: bool,
        made: &[Address],
    ) -> Option<Vec<Chore>> {
        let [mint, owner] = ["mint", "owner"].map(|it| Some(self.wished(id, it)?.address()));
        let (account, mint, owner, mut chores) = (self.draft.key(id), mint?, owner?, Vec::new());
        let token = self.token_program_of(mint);
        let mut issuer = self.world.get(mint).and_then(|it| it.mint_authority());
        if !self.world.has(mint) && !made.contains(&mint) {
            // A mint that the code fixes, and the call does not pass.
            let is_passed = self.draft.accounts().any(|it| self.draft.key(it) == mint);
            (!self.aim.is_alone && !is_passed).then_some(())?;
            chores.push(Chore::Mint { by, account: mint, token, decimals: 6, authority: by });
            chores.extend(genesis::hand_out((by, token, mint), &Person::ALL, FORTUNE));
            issuer = Some(by);
        }
        if !self.fresh.has(id) && account == genesis::associated(owner, token, mint) {
            let wrap = Chore::Pay { by, account, amount: ALLOWANCE };
            chores.extend((mint == WRAPPED_SOL && owner == by).then_some(wrap));
            chores.push(Chore::Associated { by, account, token, mint, owner });
        } else {
            chores.push(has_key.then_some(Chore::Holding { by, account, token, mint, owner })?);
        }
        // A guard may ask that the admin has filled it.
        let amount = self.wished(id, "amount").and_then(|it| u64::try_from(it.int()?).ok());
        let amount =
            amount.filter(|it| *it > 0 && issuer == Some(by) && Person::of(owner).is_none());
        chores.extend(amount.map(|amount| Chore::Issue { by, account, token, mint, amount }));
        Some(chores)
    }

    fn make_mint(&self, id: AccountId, person: Person) -> Vec<Chore> {
        let (draft, account, by) = (&self.draft, self.draft.key(id), person.key());
        let number = |field| self.wished(id, field).and_then(|it| it.int());
        let usual = if draft.wants_single_token() { 0 } else { draft.guesses.decimals() };
        let (token, decimals) = (draft.token_program(), number("decimals").unwrap_or(usual) as u8);
        // A mint that the program will issue goes to an address that this call derives.
        let derived = || {
            let all = draft.accounts().filter(|it| !draft.is_token(*it));
            let all = all.filter(|it| draft.derived.borrow().contains_key(&draft.key(*it)));
            all.min_by_key(|it| self.outline.records.has(*it)).map(|it| draft.key(it))
        };
        let is_issued = self.outline.own_mints.has(id)
            && usual > 0
            && number("decimals").or(number("supply")).is_none();
        let wished = self.wished(id, "mint_authority.0").map(|it| it.address());
        let authority = wished.or_else(|| derived().filter(|_| is_issued)).unwrap_or(by);
        let mut chores = vec![Chore::Mint { by, account, token, decimals, authority }];
        let (holders, amount) = match number("supply") {
            Some(supply) => (vec![person], supply as u64),
            None if decimals == 0 => (vec![person], 1),
            None if person == Person::Outsider => (vec![person], FORTUNE),
            None => (Person::ALL.into(), FORTUNE),
        };
        if authority == by && amount > 0 {
            chores.extend(genesis::hand_out((by, token, account), &holders, amount));
        }
        chores
    }
}
