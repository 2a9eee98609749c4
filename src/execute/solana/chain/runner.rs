//! Runs a step on any world, in one VM that is kept between steps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use solana_account::Account;
use solana_address::Address;
use solana_instruction::Instruction;

use super::chore::{Chore, HOLDING_BYTES, MINT_BYTES};
use super::people::Person;
use super::step::{Planted, Step};
use super::vm::{Sent, Vm};
use super::wealth::Wealth;
use super::well_known::{INSTRUCTIONS, MINT, TOKEN, TOKEN_2022, TOKEN_ACCOUNT};
use super::world::{Held, MAX_ELAPSED, World};
use crate::analysis::engine::facts::Name;

/// A step that leaves more data than this in all counts as failed.
const MAX_WORLD_BYTES: usize = 128 << 20;

/// The VM is renewed when it has held so many accounts, or so many bytes were put into it.
const MAX_LOADED: usize = 20_000;
const MAX_LOADED_BYTES: usize = 256 << 20;

/// What counts as much work as a small call.
const UNITS_PER_WORK: u64 = 100_000;
const BYTES_PER_WORK: usize = 128 << 10;

/// The programs, deployed.
pub(crate) struct Network {
    pub vm: Vm,
    /// The programs and sysvars, which no step changes.
    pub fixed: Arc<FxHashSet<Address>>,
    /// The bytes that start each type's accounts, with the program that owns them.
    pub tags: Vec<(Address, Vec<u8>, Name)>,
}

pub(crate) struct Runner<'n> {
    network: &'n Network,
    vm: Vm,
    loaded: FxHashMap<Address, Option<Arc<Held>>>,
    loaded_bytes: usize,
    elapsed: i64,
    stand_ins: Vec<Address>,
    pub effort: Effort,
}

#[derive(Default, Clone, Copy)]
pub(crate) struct Effort {
    pub calls: u64,
    /// Calls, weighed by their compute units and their data. Budgets count this, so that they end
    /// at the same place on every machine.
    pub work: u64,
    pub in_vm: Duration,
}

#[derive(Clone)]
pub(crate) struct Ran {
    pub sent: Sent,
    /// When the step has been prepared.
    pub before: Arc<World>,
    pub after: Arc<World>,
}

impl Network {
    pub(crate) fn new(vm: Vm) -> Self {
        let fixed = vm.svm.accounts_db().inner.keys().copied().chain([INSTRUCTIONS]).collect();
        Self { vm, fixed: Arc::new(fixed), tags: Vec::new() }
    }

    pub(crate) fn account(&self, world: &World, address: Address) -> Account {
        match world.get(address).cloned() {
            Some(Held { lamports, data, owner, .. }) => {
                Account { lamports, data, owner, ..Account::default() }
            }
            None => self.vm.account(address),
        }
    }

    /// `used_as` counts where the bytes do not tell.
    fn type_of(&self, owner: Address, data: &[u8], used_as: Option<&Name>) -> Option<Name> {
        if [TOKEN, TOKEN_2022].contains(&owner) {
            return match (data.len(), data.get(HOLDING_BYTES)) {
                (MINT_BYTES, _) | (_, Some(1)) => Some(MINT.into()),
                (HOLDING_BYTES, _) | (_, Some(2)) => Some(TOKEN_ACCOUNT.into()),
                _ => None,
            };
        }
        let tagged = self.tags.iter().find(|(own, tag, _)| *own == owner && data.starts_with(tag));
        let used_as = used_as.filter(|it| *it != MINT && *it != TOKEN_ACCOUNT);
        let is_used = data.iter().any(|byte| *byte != 0) || used_as.is_some() && !data.is_empty();
        is_used.then(|| tagged.map(|it| &it.2).or(used_as).cloned().unwrap_or("raw".into()))
    }

    pub(crate) fn plant(&self, world: &mut World, planted: &Planted, used_as: Option<&Name>) {
        let Planted { address, owner, lamports, ref data } = *planted;
        if !self.fixed.contains(&address) && lamports > 0 {
            let (ty, data) = (self.type_of(owner, data, used_as), data.clone());
            let held = Held { owner, lamports, data, ty, maker: Person::Admin };
            world.accounts.entry(address).or_insert(held.into());
        }
    }
}

impl Ran {
    pub(crate) fn is_ok(&self) -> bool {
        self.sent.error.is_none()
    }

    /// What the step gave these people, and took from them.
    pub(crate) fn change(&self, people: &[Person]) -> Wealth {
        self.after.change(&self.before, people)
    }
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, Self { calls, work, in_vm }: Self) {
        *self =
            Self { calls: self.calls + calls, work: self.work + work, in_vm: self.in_vm + in_vm }
    }
}

impl<'n> Runner<'n> {
    pub(crate) fn new(network: &'n Network) -> Self {
        let (loaded, loaded_bytes, elapsed, stand_ins, effort) = Default::default();
        Self { network, vm: network.vm.clone(), loaded, loaded_bytes, elapsed, stand_ins, effort }
    }

    pub(crate) fn run(&mut self, world: &Arc<World>, step: &Step) -> Ran {
        let mut before = world.clone();
        let needs_nothing = step.planted.is_empty() && step.stand_ins.is_empty();
        if step.wait != 0 || !needs_nothing || !step.chores.is_empty() {
            let prepared = self.prepare(Arc::make_mut(&mut before), step);
            if prepared.error.is_some() {
                return Ran { sent: prepared, after: before.clone(), before };
            }
        }
        let mut sent = self.send(&before, vec![step.call.instruction()]);
        if sent.error.is_some() {
            return Ran { sent, after: before.clone(), before };
        }
        let mut after = World::clone(&before);
        for role in &step.call.roles {
            if role.is_writable {
                self.read_back(&mut after, role.address, role.ty.as_ref(), step.by);
            }
            if let Some(seeds) =
                role.seeds.as_ref().filter(|_| !after.seeds.contains_key(&role.address))
            {
                Arc::make_mut(&mut after.seeds).insert(role.address, seeds.clone());
            }
        }
        if after.iter().map(|(_, held)| held.data.len()).sum::<usize>() > MAX_WORLD_BYTES {
            sent.error = Some(format!("the accounts exceed {} MiB", MAX_WORLD_BYTES >> 20));
            return Ran { sent, after: before.clone(), before };
        }
        Ran { sent, before, after: after.into() }
    }

    /// Does all of a step but its call.
    pub(crate) fn prepare(&mut self, world: &mut World, step: &Step) -> Sent {
        world.elapsed = world.elapsed.saturating_add(step.wait).min(MAX_ELAPSED);
        world.plantings.extend(step.plantings());
        let new = step.stand_ins.iter().filter(|it| !world.stand_ins.contains(it));
        let new: Vec<_> = new.filter(|it| !self.network.fixed.contains(it)).collect();
        world.stand_ins.extend(new);
        for planted in &step.planted {
            let role = step.call.roles.iter().find(|role| role.address == planted.address);
            self.network.plant(world, planted, role.and_then(|it| it.ty.as_ref()));
        }
        for chore in &step.chores {
            let instructions = chore.instructions();
            let changed =
                instructions.iter().flat_map(|it| &it.accounts).filter(|it| it.is_writable);
            let changed: Vec<_> = changed.map(|it| it.pubkey).collect();
            let sent = self.send(world, instructions);
            if sent.error.is_some() {
                return Sent { units: 0, ..sent };
            }
            changed.into_iter().for_each(|address| self.read_back(world, address, None, step.by));
            if let Chore::Issue { account, mint, amount, .. } = *chore
                && let Some(person) = world.holding(account).and_then(|it| Person::of(it.owner))
            {
                Arc::make_mut(&mut world.issued).push((person, mint, amount));
            }
        }
        Sent::default()
    }

    fn send(&mut self, world: &World, instructions: Vec<Instruction>) -> Sent {
        let is_full = self.loaded.len() > MAX_LOADED || self.loaded_bytes > MAX_LOADED_BYTES;
        if is_full || world.stand_ins != self.stand_ins {
            *self = Self { effort: self.effort, ..Self::new(self.network) };
            self.stand_ins.clone_from(&world.stand_ins);
            // Without its stand-in, the call fails and says so.
            world.stand_ins.iter().for_each(|program| drop(self.vm.deploy_stand_in(*program)));
        }
        if world.elapsed != self.elapsed {
            self.elapsed = world.elapsed;
            self.vm.set_clock(world.elapsed);
        }
        let mut bytes = 0;
        for meta in instructions.iter().flat_map(|it| &it.accounts) {
            bytes += self.load(world, meta.pubkey);
        }
        let started = Instant::now();
        let sent = self.vm.send(instructions);
        let work = 1 + sent.units / UNITS_PER_WORK + (bytes / BYTES_PER_WORK) as u64;
        self.effort += Effort { calls: 1, work, in_vm: started.elapsed() };
        sent
    }

    fn is_fixed(&self, address: Address) -> bool {
        self.network.fixed.contains(&address) || self.stand_ins.contains(&address)
    }

    /// Gives the account's size.
    fn load(&mut self, world: &World, address: Address) -> usize {
        let wanted = world.accounts.get(&address);
        let is_loaded = match (self.loaded.get(&address).and_then(Option::as_ref), wanted) {
            (Some(loaded), Some(wanted)) => Arc::ptr_eq(loaded, wanted),
            (loaded, wanted) => loaded.is_none() && wanted.is_none(),
        };
        if !is_loaded && !self.is_fixed(address) {
            let empty = Held::default();
            let Held { owner, lamports, data, .. } = wanted.map_or(&empty, |it| it);
            self.vm.plant(address, *owner, *lamports, data).expect("it is no program or sysvar");
            self.note(address, wanted.cloned());
        }
        wanted.map_or(0, |held| held.data.len())
    }

    fn note(&mut self, address: Address, held: Option<Arc<Held>>) {
        let size = |held: &Option<Arc<Held>>| held.as_ref().map_or(0, |it| it.data.len());
        self.loaded_bytes += size(&held);
        self.loaded_bytes -= size(&self.loaded.insert(address, held).flatten());
    }

    fn read_back(
        &mut self,
        world: &mut World,
        address: Address,
        used_as: Option<&Name>,
        by: Person,
    ) {
        if self.is_fixed(address) {
            return;
        }
        let Account { lamports, data, owner, .. } = self.vm.account(address);
        let old = world.get(address);
        if lamports == 0 {
            world.accounts.shift_remove(&address);
        } else if old.is_none_or(|it| (it.lamports, it.owner, &it.data) != (lamports, owner, &data))
        {
            let kept = old.filter(|it| it.owner == owner);
            let known = kept.and_then(|it| it.ty.as_ref()).filter(|it| *it != "raw");
            let ty = self.network.type_of(owner, &data, known.or(used_as));
            let maker = kept.map_or(by, |it| it.maker);
            world.accounts.insert(address, Held { owner, lamports, data, ty, maker }.into());
        }
        self.note(address, world.accounts.get(&address).cloned());
    }
}
