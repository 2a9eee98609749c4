//! Compares what users can take out after the outsider's steps with what they could without them.

use std::sync::Arc;

use fastrand::Rng;
use solana_address::Address;

use super::exits::take_out;
use super::gain::{self, DUST};
use super::harm::{Harm, Kind};
use super::knowledge::{Knowledge, is_conditional, is_timed};
use super::mixups::{first_mixup, mixup};
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::AccountId;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::chain::chore::rent;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::runner::Ran;
use crate::execute::solana::chain::step::Step;
use crate::execute::solana::chain::wealth::Wealth;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::Player;
use crate::execute::solana::reach::climb::{WAITS, varied};
use crate::execute::solana::shown::story::Story;

/// A smaller share of what users are owed may be a fee, or a change of price.
const LEAST_PERCENT: i128 = 20;

/// For the search for calls by anyone that set things right.
const RESCUE_WORK: u64 = 1_000;
const MAX_RESCUE_STEPS: usize = 4;

/// Errors that no program means to give.
const FAULTS: [&str; 8] = [
    "anicked",
    "verflow",
    "nderflow",
    "already in use",
    "exceeded CUs",
    "failed to complete",
    "Arithmetic",
    "Math",
];

pub(super) struct Loss {
    victims: Vec<Person>,
    /// Their exits, as they go without the outsider.
    calm: History,
    pub asset: Address,
    owed: i128,
    lost: i128,
    /// The first of those exits that fails now.
    refused: Option<(Step, Ran)>,
}

pub(super) fn of(player: &mut Player, knowledge: &Knowledge, history: &History) -> Option<Loss> {
    let (since, victims) = (history.since_attack(), victims(history));
    let first = history.moments.len() - since.len();
    let without = history.edited(&mut player.runner, first, |_, it| {
        (it.step.by != Person::Outsider).then(|| it.step.clone())
    });
    // Whoever needs the outsider's steps for their own has chosen to deal with it.
    if since.is_empty() || without.moments.len() + history.attack().count() < history.moments.len()
    {
        return None;
    }
    let start =
        Arc::new(World { elapsed: history.world().elapsed, ..World::clone(without.world()) });
    let calm = take_out(player, knowledge, History::new(start), &victims);
    let mut loss =
        Loss { victims, calm, asset: Address::default(), owed: 0, lost: 0, refused: None };
    let (left, refused) = loss.try_exits(player, knowledge, history.world());
    (loss.asset, loss.owed, loss.lost) = loss.shortfall(&left)?;
    Some(Loss { refused, ..loss })
}

/// The users, but for one who runs what the outsider took part in, or is paid by it.
fn victims(history: &History) -> Vec<Person> {
    let is_host = |user: Person| {
        history.attack().any(|Moment { step, ran, .. }| {
            let is_paid = step.call.instruction.is_some()
                && ran.change(&[Person::Outsider]).largest_loss() > DUST;
            let made_by = |maker| {
                step.call
                    .addresses()
                    .filter(move |it| ran.after.record(*it).is_some_and(|it| it.maker == maker))
            };
            let is_seller = || ran.change(&[user]).pure_gain().is_some();
            is_paid && is_seller()
                || made_by(user).any(|host| {
                    is_paid || made_by(Person::Outsider).any(|own| ran.after.names(own, host))
                })
        })
    };
    Person::USERS.into_iter().filter(|user| !is_host(*user)).collect()
}

impl Loss {
    /// What the victims end with, and the first exit that is refused.
    fn try_exits(
        &self,
        player: &mut Player,
        knowledge: &Knowledge,
        world: &Arc<World>,
    ) -> (Wealth, Option<(Step, Ran)>) {
        let (mut history, mut refused) = (History::new(world.clone()), None);
        for step in self.calm.steps() {
            let needed = step.chores.iter().filter(|it| !history.world().has(it.account()));
            let step = Step { chores: needed.cloned().collect(), ..step.clone() };
            let ran = player.runner.run(history.world(), &step);
            match ran.is_ok() {
                true => history.push(step, None, ran),
                false => refused = refused.or(Some((step, ran))),
            }
        }
        if self.shortfall(&history.world().wealth(&self.victims)).is_some() {
            history = take_out(player, knowledge, history, &self.victims);
        }
        (history.world().wealth(&self.victims), refused)
    }

    /// An asset that they paid in, what they would get back of it, and how much is lost.
    fn shortfall(&self, left: &Wealth) -> Option<(Address, i128, i128)> {
        let [before, after] =
            [&self.calm.start, self.calm.world()].map(|it| it.wealth(&self.victims));
        let is_repaid =
            left.clone().minus(&after).gains().any(|(asset, _)| left.of(asset) > before.of(asset));
        let mut each = before.losses().map(|(asset, paid)| {
            let owed = (after.of(asset) - before.of(asset)).min(paid);
            (asset, owed, owed - (left.of(asset) - before.of(asset)))
        });
        each.find(|(_, owed, lost)| {
            !is_repaid && *owed > DUST && lost * 100 >= owed * LEAST_PERCENT
        })
    }

    /// `None` if the steps may be what the program is for.
    pub(super) fn harm(&self, knowledge: &Knowledge, history: &History) -> Option<Harm> {
        let (stage, attack) = (knowledge.stage, history.attack());
        let calls = || attack.clone().filter_map(|it| Some((it, it.step.call.instruction?)));
        let has_guard = |is_of_victim: bool, guard: fn(&InstructionFacts, AccountId) -> bool| {
            calls().any(|(it, instruction)| {
                let is_counted = |address| {
                    it.ran
                        .before
                        .record(address)
                        .is_some_and(|it| !is_of_victim || self.victims.contains(&it.maker))
                };
                let roles = it.step.call.roles.iter().filter(|role| is_counted(role.address));
                roles.filter_map(|role| role.account).any(|id| guard(stage.facts(instruction), id))
            })
        };
        let mixed = first_mixup(stage, attack.clone());
        let is_fault = self
            .refused
            .as_ref()
            .is_some_and(|(_, it)| it.sent.lacks_funds() || it.sent.says(&FAULTS));
        let has_gift = calls().count() < attack.clone().count();
        let is_whole = self.lost * 10 >= self.owed * 9;
        let gain = gain::of(history).filter(|it| it.0 == self.asset);
        let cost = history.world().wealth(&[Person::Outsider]).largest_loss();
        let is_last_free = calls()
            .next_back()
            .is_some_and(|(it, _)| it.ran.change(&[Person::Outsider]).largest_loss() == 0);
        // Whoever clears a record away is often given its rent. Whether they may is judged apart.
        let rents = calls().flat_map(|(Moment { step, ran, .. }, _)| {
            let closed = step.call.addresses().filter(|it| !ran.after.has(*it));
            closed.filter_map(|it| Some(i128::from(rent(ran.before.record(it)?.data.len()))))
        });
        let is_tip = self.lost == rents.sum::<i128>();
        let is_wrong = match gain {
            _ if calls().any(|it| knowledge.is_permissionless(it.1)) => false,
            _ if mixed.is_some() => true,
            _ if is_tip || has_guard(true, is_timed) => false,
            // A bet can be lost, but only when its time has come or somebody has decided it.
            Some(_) if history.largest_stake() > 0 => {
                is_fault
                    || has_gift
                    || !has_guard(false, is_timed)
                        && history.since_attack().len() == attack.clone().count()
            }
            Some(_) => {
                calls().any(|it| {
                    knowledge.unguarded.contains(&it.1)
                        || stage.facts(it.1).payments().any(|it| !it.1.is_by_program)
                }) || calls().count() > 1
                    || !has_guard(true, is_conditional)
            }
            None => {
                (self.refused.is_some() || is_whole)
                    && (is_fault || cost * 4 < self.lost || is_last_free || calls().count() == 0)
            }
        };
        let exit = self
            .refused
            .as_ref()
            .map(|it| &it.0)
            .or(self.calm.steps().next_back())?
            .call
            .instruction;
        let culprit = mixed
            .as_ref()
            .map(|it| it.0)
            .or(calls().next_back().map(|it| it.1))
            .or(exit)
            .filter(|_| is_wrong)?;
        let story = Story { stage, history };
        let (lost, owed) =
            (story.amount(self.asset, self.lost), story.amount(self.asset, self.owed));
        let taken = gain.map(|(asset, amount)| {
            format!(" The outsider ends with {} more than it had.", story.amount(asset, amount))
        });
        let words = format!(
            "Without the outsider's steps, users can take back {owed}. After them, \
             no exit that ares found gives back {}.{}",
            if self.lost >= self.owed {
                "any of it".to_owned()
            } else {
                format!("the last {lost}")
            },
            taken.unwrap_or_default(),
        );
        let kind = if gain.is_some() { Kind::Gain } else { Kind::Loss };
        let refused = self.refused.clone().filter(|(_, ran)| {
            gain.is_none() && ran.before.accounts.len() >= history.world().accounts.len()
        });
        Some(Harm {
            mixup: mixed.map(|it| it.1),
            refused,
            ..Harm::new(kind, culprit, words, history)
        })
    }

    /// Whether calls that cost honest people nothing lead to a state in which users get more. An
    /// outsider that has paid for its position may help, as a borrower does.
    pub(super) fn can_be_undone(
        &self,
        player: &mut Player,
        knowledge: &Knowledge,
        world: &Arc<World>,
    ) -> bool {
        let is_staked = world.wealth(&[Person::Outsider]).largest_loss() * 100 > self.lost;
        let people = if is_staked { &Person::ALL[..] } else { &Person::HONEST };
        let (limit, mut random) = (player.work() + RESCUE_WORK, Rng::with_seed(0));
        let mut history = History::new(world.clone());
        while player.work() < limit {
            let (instruction, actor) =
                (random.usize(..knowledge.recipes.len()), people[random.usize(..people.len())]);
            let wait = if random.u8(..4) == 0 { random.choice(WAITS).unwrap_or(0) } else { 0 };
            let aim = Aim {
                wait,
                is_alone: actor == Person::Outsider,
                ..knowledge.aim(instruction, actor, random.u64(..))
            };
            let mut tried = player.attempt(aim, history.world());
            if random.bool() {
                tried = player.attempt(varied(&tried, &mut random), history.world());
            }
            let pays = |person| tried.ran.change(&[person]).losses().any(|it| it.0 == self.asset);
            let is_relevant = || {
                tried.built.step.call.addresses().any(|it| {
                    world.record(it).is_some() && self.calm.steps().any(|exit| exit.call.has(it))
                })
            };
            if !tried.ran.is_ok() || Person::HONEST.into_iter().any(pays) || !is_relevant() {
                continue;
            }
            history.push(tried.built.step, None, tried.ran);
            let is_mixed =
                history.moments.last().is_some_and(|it| mixup(player.stage, it).is_some());
            if !is_mixed {
                let (left, _) = self.try_exits(player, knowledge, history.world());
                if self.shortfall(&left).is_none_or(|(.., lost)| lost * 10 < self.lost * 9) {
                    return true;
                }
            }
            if history.moments.len() >= MAX_RESCUE_STEPS || is_mixed {
                history = History::new(world.clone());
            }
        }
        false
    }
}
