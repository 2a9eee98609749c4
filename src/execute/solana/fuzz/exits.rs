//! Takes out of the programs all that people can, by their own calls.

use std::cmp::Reverse;
use std::sync::Arc;

use super::knowledge::Knowledge;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::Value;
use crate::execute::solana::chain::genesis::FORTUNE;
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::runner::Ran;
use crate::execute::solana::chain::step::{Call, Step};
use crate::execute::solana::chain::world::{Held, World};
use crate::execute::solana::player::Player;
use crate::execute::solana::stage::Stage;

/// Of one instruction, by one person.
const MAX_REPEATS: u64 = 3;
const MAX_AMOUNTS: usize = 3;
/// An exit may need so many calls before it, such as a request. So many are followed at each.
const MAX_ANNOUNCEMENTS: usize = 2;
const MAX_BRANCHES: usize = 3;
const FAR: i64 = 400 * 86_400;

/// The numbers that a call's accounts hold: balances, and amounts in records.
pub(super) fn numbers(
    stage: &Stage,
    call: &Call,
    world: &World,
    is_wanted: impl Fn(Person) -> bool,
) -> Vec<u64> {
    let mut all = Vec::new();
    for held in call.addresses().filter_map(|it| world.get(it)) {
        let owner = held.holding().and_then(|it| Person::of(it.owner)).unwrap_or(held.maker);
        if held.ty.is_some() && is_wanted(owner) {
            all.extend(held.holding().map(|it| it.amount));
            let leaves = stage.leaves(held);
            let amounts = leaves.iter().filter(|it| held.is_record() && it.is_amount());
            all.extend(amounts.filter_map(|it| u64::try_from(it.read(&held.data).int()?).ok()));
        }
    }
    all.retain(|it| *it > 0);
    all.sort_by_key(|it| Reverse(*it));
    all.dedup();
    all
}

pub(super) fn take_out(
    player: &mut Player,
    knowledge: &Knowledge,
    mut history: History,
    people: &[Person],
) -> History {
    for person in people {
        let is_owed = |history: &History| history.world().wealth(&[*person]).largest_loss() > 0;
        if !is_owed(&history) && *person != Person::Outsider
            || pay_out(player, knowledge, &mut history, *person, 0)
        {
            continue;
        }
        if *person == Person::Outsider && !is_owed(&history)
            || pay_out(player, knowledge, &mut history, *person, FAR)
        {
            continue;
        }
        if let Some(longer) = announce(player, knowledge, &history, *person, MAX_ANNOUNCEMENTS) {
            history = longer;
        }
    }
    history
}

/// Finds calls that cost nothing, change the person's own records, and let an exit succeed.
fn announce(
    player: &mut Player,
    knowledge: &Knowledge,
    history: &History,
    person: Person,
    most: usize,
) -> Option<History> {
    let is_free = |ran: &Ran| {
        let is_changed = |(address, held): (_, &Held)| {
            held.maker == person && held.is_record() && ran.after.get(address) != Some(held)
        };
        ran.change(&[person]).largest_loss() == 0 && ran.before.iter().any(is_changed)
    };
    let calls = knowledge.known().filter(|it| most > 0 && !knowledge.pays_out(*it));
    let announced = calls.filter_map(|instruction| {
        let (step, ran) = largest(
            player,
            knowledge.aim(instruction, person, 0).alone(),
            history.world(),
            is_free,
        )?;
        Some(history.with(step, ran))
    });
    let mut announced: Vec<_> = announced.take(MAX_BRANCHES).collect();
    let paid = announced.iter_mut().position(|it| pay_out(player, knowledge, it, person, 0));
    paid.map(|at| announced.swap_remove(at)).or_else(|| {
        announced.iter().find_map(|it| announce(player, knowledge, it, person, most - 1))
    })
}

/// False if no call gave the person anything.
fn pay_out(
    player: &mut Player,
    knowledge: &Knowledge,
    history: &mut History,
    person: Person,
    wait: i64,
) -> bool {
    let length = history.moments.len();
    for instruction in knowledge.known().filter(|it| knowledge.pays_out(*it)) {
        for choice in 0..MAX_REPEATS {
            let wait = if history.moments.len() == length { wait } else { 0 };
            let aim = Aim { wait, ..knowledge.aim(instruction, person, choice).alone() };
            let Some((step, ran)) =
                largest(player, aim, history.world(), |ran| is_exit(ran, person))
            else {
                break;
            };
            history.push(step, None, ran);
        }
    }
    history.moments.len() > length
}

/// Whether it gives something, and takes only what the person has received before.
fn is_exit(ran: &Ran, person: Person) -> bool {
    let (before, after) = (ran.before.wealth(&[person]), ran.after.wealth(&[person]));
    let change = after.clone().minus(&before);
    change.pure_gain().is_some()
        || change.losses().all(|(asset, _)| after.of(asset) >= 0)
            && change.gains().any(|(asset, _)| before.of(asset) < 0)
}

/// The call with the largest first amount that succeeds, and with no bound on what it gives.
fn largest(
    player: &mut Player,
    mut aim: Aim,
    world: &Arc<World>,
    is_good: impl Fn(&Ran) -> bool,
) -> Option<(Step, Ran)> {
    let arguments = player.outline(aim.instruction, aim.guesses.attempt).draft.arguments();
    let wide = arguments.into_iter().filter(|it| it.1.is_amount());
    for ((var, _), amount) in
        wide.zip([i128::from(u64::MAX >> 8)].into_iter().chain(std::iter::repeat(1)))
    {
        aim.firm.remove(&var);
        aim.wished.insert(var, Value::Int(amount));
    }
    let (person, mut step) = (aim.actor, player.build(&aim, world).step);
    let first = step.call.amounts().next().map(|it| it.0);
    let mut own = numbers(player.stage, &step.call, world, |it| it == person);
    own.retain(|it| first.is_some() && *it < FORTUNE / 2);
    for amount in [None].into_iter().chain(own.into_iter().take(MAX_AMOUNTS).map(Some)) {
        if let Some((range, amount)) = first.clone().zip(amount) {
            step.call.set_number(range, amount.into());
        }
        let ran = player.runner.run(world, &step);
        if ran.is_ok() {
            return is_good(&ran).then_some((step, ran));
        }
    }
    None
}
