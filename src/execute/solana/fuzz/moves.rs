//! Lengthens a history by one random move. Users and the admin are honest. The outsider is not,
//! but it has only its own keys, and forges only what lies under a program of its own.

use std::sync::Arc;

use fastrand::Rng;
use solana_address::Address;

use super::exits::{numbers, take_out};
use super::knowledge::Knowledge;
use super::mixups::mixup;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::{Value, overlay};
use crate::execute::solana::calls::guesses::{Guess, Guesses};
use crate::execute::solana::calls::needs::Built;
use crate::execute::solana::chain::chore::rent;
use crate::execute::solana::chain::genesis::FORTUNE;
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::{Sort, Step};
use crate::execute::solana::chain::vm::NOW;
use crate::execute::solana::chain::well_known::STRANGERS_PROGRAM;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::Player;
use crate::execute::solana::reach::climb::{WAITS, varied};

/// How many changed forms of one call are tried.
const VARIANTS: usize = 4;

/// What honest people deal in.
const AMOUNTS: [i128; 5] = [1_000, 250_000, 10_000_000, 300_000_000, 7_000_000_000];

pub(super) struct Mover<'m, 's> {
    pub player: &'m mut Player<'s>,
    pub knowledge: &'m Knowledge<'s>,
    pub random: Rng,
    /// Set if an instruction has succeeded for the first time.
    pub learnt: Option<Aim>,
}

impl Mover<'_, '_> {
    /// False if nothing succeeded.
    pub(super) fn make(&mut self, history: &mut History) -> bool {
        let length = history.moments.len();
        match self.random.u8(..100) {
            0..3 => self.give(history),
            3..13 => self.repeat(history),
            13..20 => self.repeat_several(history),
            20..24 if history.attack().next().is_some() => {
                *history =
                    take_out(self.player, self.knowledge, history.clone(), &[Person::Outsider]);
            }
            20..50 => self.call_honestly(history),
            _ => self.attack(history),
        }
        history.moments.len() > length
    }

    fn is_one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    fn instruction(&mut self) -> usize {
        let suspect =
            self.random.choice(&self.knowledge.suspects).copied().filter(|_| self.is_one_in(6));
        let count = self.knowledge.recipes.len();
        let (first, second) = (self.random.usize(..count), self.random.usize(..count));
        suspect.unwrap_or(if self.knowledge.recipes[first].is_some() { first } else { second })
    }

    /// Mostly none. Else a while, or to about a time that some record holds.
    fn wait(&mut self, world: &World) -> i64 {
        if !self.is_one_in(8) {
            return 0;
        }
        let stage = self.player.stage;
        let times = world.iter().filter(|it| it.1.is_record()).flat_map(|(_, held)| {
            let numbers = stage
                .leaves(held)
                .iter()
                .filter_map(|it| it.read(&held.data).int())
                .collect::<Vec<_>>();
            numbers
                .into_iter()
                .filter_map(|it| i64::try_from(it).ok()?.checked_sub(NOW + world.elapsed))
        });
        let times: Vec<_> = times.filter(|it| (1..WAITS[WAITS.len() - 1]).contains(it)).collect();
        let stored = self
            .random
            .choice(times)
            .filter(|_| self.random.bool())
            .map(|it| it + self.random.i64(-1..=1));
        stored.or_else(|| self.random.choice(WAITS)).unwrap_or(0)
    }

    fn aim(&mut self, actor: Person, history: &History) -> Aim {
        let world = history.world();
        let (instruction, choice) =
            (self.instruction(), if self.is_one_in(2) { 0 } else { self.random.u64(..) });
        let mut aim =
            Aim { wait: self.wait(world), ..self.knowledge.aim(instruction, actor, choice) };
        if aim.guesses.attempt == 0 && self.is_one_in(5) {
            let guesses = [
                (Guess::Flags, 1),
                (Guess::Flags, 2),
                (Guess::Scale, 2),
                (Guess::Options, 1),
                (Guess::OwnMints, 1),
            ];
            let (guess, case) = guesses[self.random.usize(..guesses.len())];
            aim.guesses.attempt = Guesses::varying(guess, case);
        }
        // With the numbers of an earlier call, it may meet the same addresses.
        let earlier: Vec<_> =
            history.steps().filter(|it| it.call.instruction == Some(instruction)).collect();
        if let Some(Step { call, .. }) = self.random.choice(earlier).filter(|_| self.is_one_in(4)) {
            let arguments = self.player.outline(instruction, aim.guesses.attempt).draft.arguments();
            let numbers = arguments.into_iter().filter(|it| {
                matches!(it.1.sort, Sort::Number { .. }) && call.arguments.contains(&it.1)
            });
            aim.wished.extend(numbers.filter_map(|(var, it)| {
                Some((var, Value::Int(Value::Bytes(call.data.get(it.range)?.into()).int()?)))
            }));
        }
        aim
    }

    /// A transfer to an account of the program's, or to an address at which a user would make one.
    fn give(&mut self, history: &mut History) {
        let (world, is_honest) = (history.world().clone(), self.is_one_in(4));
        let aim = self.aim(Person::First, history);
        let call = self.player.build(&aim, &world).step.call;
        let is_kept = |it: &Address| match world.get(*it) {
            Some(held) => {
                world.is_vault(*it)
                    || held.is_record()
                    || held.ty.is_none() && Person::of(*it).is_none()
            }
            None => {
                !is_honest
                    && call.roles.iter().any(|role| role.address == *it && role.seeds.is_some())
            }
        };
        let mut targets: Vec<_> = call.addresses().filter(is_kept).collect();
        let (by, amounts) = match is_honest {
            true => {
                // The admin fills only vaults for rewards, which nobody else pays into.
                let facts = self.player.stage.facts(aim.instruction);
                let is_source = |to: Address| {
                    facts.payments().any(|(_, it)| {
                        it.is_by_program
                            && it
                                .from
                                .iter()
                                .any(|id| call.role(id).is_some_and(|it| it.address == to))
                    })
                };
                targets.retain(|to| {
                    is_source(*to)
                        && world.record(*to).is_none()
                        && history.moments.iter().all(|it| it.ran.after.balance(*to) == 0)
                });
                (Person::Admin, vec![FORTUNE / 100])
            }
            false => (
                Person::Outsider,
                vec![1, rent(0), 100_000_000, 1_000_000_000, 20_000_000_000, FORTUNE / 2],
            ),
        };
        let pair = self.random.choice(targets).zip(self.random.choice(amounts));
        if let Some(step) = pair.and_then(|(to, amount)| {
            Step::gift(&world, by, to, if world.has(to) { amount } else { rent(0) })
        }) {
            history.play(&mut self.player.runner, step, None);
        }
    }

    /// One of the outsider's earlier calls, as it was or with another amount.
    fn repeat(&mut self, history: &mut History) {
        let own: Vec<_> = history
            .moments
            .iter()
            .rev()
            .filter(|it| it.step.by == Person::Outsider)
            .take(4)
            .cloned()
            .collect();
        let Some(earlier) = self.random.choice(own) else { return self.attack(history) };
        let chores = earlier
            .step
            .chores
            .iter()
            .filter(|it| !history.world().has(it.account()))
            .cloned()
            .collect();
        let step = Step { wait: self.wait(history.world()), chores, ..earlier.step.clone() };
        let changed = if self.random.bool() { VARIANTS / 2 } else { 0 };
        let mut steps: Vec<_> =
            (0..changed).filter_map(|_| self.with_edge(&step, history.world())).collect();
        steps.push(step);
        steps
            .into_iter()
            .any(|step| history.play(&mut self.player.runner, step, earlier.unchanged.clone()));
    }

    /// The outsider's last calls, in their order.
    fn repeat_several(&mut self, history: &mut History) {
        let own: Vec<_> = history
            .attack()
            .rev()
            .take(self.random.usize(2..=3))
            .map(|it| (it.step.clone(), it.unchanged.clone()))
            .collect();
        for (step, unchanged) in own.into_iter().rev() {
            history.play(
                &mut self.player.runner,
                Step { wait: 0, chores: Vec::new(), ..step },
                unchanged,
            );
        }
    }

    fn call_honestly(&mut self, history: &mut History) {
        let (world, actor) =
            (history.world().clone(), Person::HONEST[self.random.usize(..5).div_ceil(2)]);
        let mut aim = self.aim(actor, history);
        let is_new = self.knowledge.recipes[aim.instruction].is_none();
        for (var, argument) in
            self.player.outline(aim.instruction, aim.guesses.attempt).draft.arguments()
        {
            let number = match argument.sort {
                _ if argument.is_amount() && self.is_one_in(3) => self.random.choice(AMOUNTS),
                Sort::Cases(count) if self.is_one_in(3) => {
                    Some(self.random.i128(0..count.max(1) as i128))
                }
                // A policy may bound what a trusted key sets.
                Sort::Number { .. }
                    if !self.knowledge.watchlist.policies.is_empty() && self.is_one_in(4) =>
                {
                    Some((1 << self.random.usize(..8 * argument.range.len().min(8))) + 1)
                }
                _ => None,
            };
            aim.wished.extend(number.map(|it| (var, Value::Int(it))));
        }
        let mut tried = self.player.repeat(aim, &world);
        for _ in 0..if is_new { VARIANTS } else { 0 } {
            if !tried.ran.is_ok() {
                let aim = varied(&tried, &mut self.random);
                tried = self.player.attempt(aim, &world);
            }
        }
        if !tried.ran.is_ok() {
            return;
        }
        self.learnt = is_new.then(|| Aim { wished: Default::default(), ..tried.aim.clone() });
        let call = &tried.built.step.call;
        // Whoever asks for nothing in return has chosen to lose.
        let is_careless =
            call.amounts().any(|(_, amount)| amount == 0) && tried.aim.firm.is_empty();
        let longer = history.with(tried.built.step, tried.ran);
        if !is_careless
            && longer.moments.last().is_some_and(|it| mixup(self.player.stage, it).is_none())
        {
            *history = longer;
        }
    }

    fn attack(&mut self, history: &mut History) {
        let world = history.world().clone();
        let aim = self.aim(Person::Outsider, history).alone();
        let built = self.player.build(&aim, &world);
        let (plain, is_swapped) = (Arc::new(built.step.clone()), self.is_one_in(2));
        for _ in 0..if self.is_one_in(3) { 0 } else { VARIANTS } {
            let swapped =
                is_swapped.then(|| self.with_other_account(&aim, &built, &world)).flatten();
            let unchanged = swapped.as_ref().map(|_| plain.clone());
            let edged = (swapped.is_none() || self.random.bool())
                .then(|| self.with_edge(swapped.as_ref().unwrap_or(&plain), &world));
            if edged
                .flatten()
                .or(swapped)
                .is_some_and(|step| history.play(&mut self.player.runner, step, unchanged))
            {
                return;
            }
        }
        history.play(&mut self.player.runner, built.step, None);
    }

    /// With an argument at a boundary. `None` if it has none.
    fn with_edge(&mut self, step: &Step, world: &World) -> Option<Step> {
        let mut step = step.clone();
        let open: Vec<_> =
            step.call.arguments.iter().filter(|it| it.sort != Sort::Other).cloned().collect();
        let stored = numbers(self.player.stage, &step.call, world, |_| true);
        for _ in 0..self.random.usize(1..=open.len().clamp(1, 2)) {
            let argument = self.random.choice(&open)?;
            let bits = 8 * argument.range.len().min(8);
            let number = match (argument.sort, self.random.u8(..10), self.random.choice(&stored)) {
                (Sort::Key, ..) => {
                    let key = self.random.choice(Person::ALL)?.key();
                    overlay(&mut step.call.data, argument.range.start, key.as_ref());
                    continue;
                }
                (Sort::Cases(count), ..) => self.random.i128(0..count.max(1) as i128),
                (_, 0..3, Some(held)) => i128::from(*held),
                (_, 3, Some(held)) => i128::from(*held) + self.random.i128(-1..=1),
                (_, 4, Some(held)) => i128::from(*held) / 2,
                (Sort::Number { is_signed }, 5, _) => {
                    (1 << (bits - usize::from(is_signed))) - self.random.i128(1..=2)
                }
                (_, 6, _) => 1 << self.random.usize(..bits),
                (_, 7, _) => self.random.choice(AMOUNTS)?,
                _ => self.random.choice([0, 1, 1, 1, 2, 3, 9, 99])?,
            };
            step.call.set_number(argument.range.clone(), number);
        }
        Some(step)
    }

    /// With one account replaced, and perhaps with those that follow from it.
    fn with_other_account(&mut self, aim: &Aim, built: &Built, world: &Arc<World>) -> Option<Step> {
        let mut step = built.step.clone();
        let count = step.call.roles.len().max(1);
        let mut places = std::iter::repeat_with(|| self.random.usize(..count))
            .take(4)
            .collect::<Vec<_>>()
            .into_iter();
        let is_open =
            |at: &usize| step.call.roles.get(*at).is_some_and(|it| it.is_writable && !it.signs);
        let at = places.clone().find(is_open).or_else(|| places.next())?;
        let role = step.call.roles.get(at)?.clone();
        let own = world.get(role.address);
        if let Some(held) = own.filter(|it| it.ty.is_some()).filter(|_| self.is_one_in(10)) {
            let mut data = held.data.clone();
            for leaf in self.player.stage.leaves(held).iter() {
                match Person::of(leaf.read(&held.data).address()) {
                    Some(_) if leaf.is_key() => {
                        overlay(&mut data, leaf.start, Person::Outsider.key().as_ref())
                    }
                    _ if leaf.is_amount() && self.random.bool() => {
                        overlay(&mut data, leaf.start, &Value::Int(AMOUNTS[2]).bytes(leaf.length))
                    }
                    _ => {}
                }
            }
            step.forge(at, held.lamports, data);
            return Some(step);
        }
        let (is_loose, mint) = (self.is_one_in(6), world.holding(role.address).map(|it| it.mint));
        let ty = own.map_or(role.ty.as_ref(), |it| it.ty.as_ref());
        let alike = world.iter().filter(|(address, held)| {
            *address != role.address
                && match is_loose {
                    true => {
                        held.is_record() == own.is_some_and(|it| it.is_record())
                            && held.ty.is_some() == ty.is_some()
                    }
                    false => {
                        held.ty.as_ref() == ty
                            && held
                                .holding()
                                .is_none_or(|it| mint.is_none_or(|mint| it.mint == mint))
                    }
                }
        });
        let other = match role.is_writable {
            true => self.random.choice(alike.map(|it| it.0).collect::<Vec<_>>())?,
            false => STRANGERS_PROGRAM,
        };
        if let Some(account) = role.account.filter(|_| role.is_writable && self.random.bool()) {
            let records = step.call.roles.iter().filter(|it| world.record(it.address).is_some());
            let kept = records
                .filter(|_| self.random.u8(..3) > 0)
                .filter_map(|it| Some((it.account?, it.address)));
            let mut aim = aim.clone();
            aim.pins.extend(kept.chain([(account, other)]));
            return Some(self.player.build(&aim, world).step);
        }
        let role = &mut step.call.roles[at];
        (role.address, role.seeds, role.signs) =
            (other, None, role.signs && other == Person::Outsider.key());
        Some(step)
    }
}
