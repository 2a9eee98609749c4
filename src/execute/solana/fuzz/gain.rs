//! Tells a gain of the outsider's that no honest use explains from a reward, a tip or a trade.

use std::collections::BTreeMap;
use std::sync::Arc;

use solana_address::Address;

use super::harm::{Harm, Kind};
use super::knowledge::Knowledge;
use super::mixups::first_mixup;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::Step;
use crate::execute::solana::chain::well_known::MINT;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::Player;
use crate::execute::solana::shown::story::Story;
use crate::execute::solana::stage::Stage;

const OUTSIDER: &[Person] = &[Person::Outsider];

/// What rounding leaves behind for the next caller.
pub(super) const DUST: i128 = 10;
const MAX_CYCLE: usize = 4;

/// `None` if others' steps paid it anything.
pub(super) fn of(history: &History) -> Option<(Address, i128)> {
    let gain = history.world().wealth(OUTSIDER).pure_gain()?;
    let mut others = history.since_attack().iter().filter(|it| it.step.by != Person::Outsider);
    (!others.any(|it| it.ran.change(OUTSIDER).has_gain())).then_some(gain)
}

/// If the outsider is ahead in one asset and behind in another: the history without the steps that
/// cost it that other.
pub(super) fn without_costs(player: &mut Player, history: &History) -> Option<History> {
    let wealth = history.world().wealth(OUTSIDER);
    let is_costly = |it: &Moment| {
        let change = it.ran.change(OUTSIDER);
        !change.has_gain() && change.losses().any(|(asset, _)| wealth.of(asset) < 0)
    };
    let first = history.moments.iter().position(|it| wealth.has_gain() && is_costly(it))?;
    Some(
        history
            .edited(&mut player.runner, first, |_, it| (!is_costly(it)).then(|| it.step.clone())),
    )
}

/// A gain by an account that does not belong, or by paying in and at once taking out more.
pub(super) fn unexplained(knowledge: &Knowledge, history: &History) -> Option<Harm> {
    let (stage, (asset, amount)) = (knowledge.stage, of(history)?);
    let mixed = first_mixup(stage, history.attack());
    let (culprit, how) = match &mixed {
        Some((culprit, it)) => (*culprit, format!("`{}` {}", it.role.name, it.flaw)),
        None if amount > DUST && is_round_trip(history) => (
            history.attack().next_back()?.step.call.instruction?,
            "it takes out more than it paid in, with no time between".to_owned(),
        ),
        None => return None,
    };
    let amount = Story { stage, history }.amount(asset, amount);
    let words = format!(
        "The outsider ends with {amount} more than it had, and with less of nothing: {how}."
    );
    Some(Harm { mixup: mixed.map(|it| it.1), ..Harm::new(Kind::Gain, culprit, words, history) })
}

fn is_round_trip(history: &History) -> bool {
    let paid =
        history.moments.iter().position(|it| it.ran.after.wealth(OUTSIDER).largest_loss() > 0);
    let steps = &history.moments[paid.unwrap_or(history.moments.len())..];
    // The rent of an account that was bought goes with it.
    let closes = |it: &Arc<Moment>| {
        let is_anothers =
            |address| it.ran.before.get(address).is_some_and(|it| it.maker != Person::Outsider);
        it.step.call.addresses().any(|address| is_anothers(address) && !it.ran.after.has(address))
    };
    let is_instant =
        steps.iter().skip(1).all(|it| it.step.by == Person::Outsider && it.step.wait == 0);
    let filled = steps.iter().flat_map(|it| {
        it.step.call.addresses().filter(|to| {
            Person::of(*to).is_none() && it.ran.after.balance(*to) > it.ran.before.balance(*to)
        })
    });
    let filled: Vec<_> = filled
        .filter(|it| history.world().holding(*it).is_none_or(|it| Person::of(it.owner).is_none()))
        .collect();
    let earlier = &history.moments[..history.moments.len() - steps.len()];
    let fills = |it: &&Arc<Moment>| {
        filled.iter().any(|to| it.ran.after.balance(*to) > it.ran.before.balance(*to))
    };
    let others: Vec<_> = earlier.iter().filter(fills).collect();
    // What lies in a vault that nobody has a share of goes to whoever comes first.
    let is_shared = others.iter().all(|it| it.step.call.instruction.is_some())
        && history.world().wealth(&Person::USERS).largest_loss() > 0;
    is_instant
        && is_shared
        && !steps.is_empty()
        && !steps.iter().any(closes)
        && is_one_market(steps)
}

/// Two pools or two offers may have two prices, and a trade between them is no fault.
fn is_one_market(steps: &[Arc<Moment>]) -> bool {
    let mut seen = BTreeMap::new();
    steps.iter().all(|it| {
        it.step.call.addresses().all(|address| match it.ran.before.record(address) {
            Some(held) if held.maker == Person::Outsider => true,
            Some(held) => {
                held.maker == Person::Admin
                    && *seen.entry(held.ty.clone()).or_insert(address) == address
            }
            None => true,
        })
    })
}

/// The last calls, if they pay the outsider again each time and use nothing up. The harm's history
/// has them once more.
pub(super) fn repeated(player: &mut Player, history: &History) -> Option<Harm> {
    let stage = player.stage;
    let own = history
        .steps()
        .rev()
        .take_while(|it| it.by == Person::Outsider && it.call.instruction.is_some());
    (1..=own.count().min(MAX_CYCLE)).find_map(|length| {
        let cycle = &history.moments[history.moments.len() - length..];
        if length > 1 && !is_one_market(cycle) {
            return None;
        }
        let mut round = |from: &History| {
            let mut next = from.clone();
            let again = |it: &Arc<Moment>| Step { wait: 0, chores: Vec::new(), ..it.step.clone() };
            cycle
                .iter()
                .all(|it| next.play(&mut player.runner, again(it), it.unchanged.clone()))
                .then_some(())?;
            let gain = next.world().change(from.world(), OUTSIDER).pure_gain()?;
            Some((next, gain))
        };
        let (second, (asset, amount)) = round(history)?;
        let (third, _) = round(&second)?;
        let (before, after) = (second.world(), third.world());
        let touched = || cycle.iter().flat_map(|it| it.step.call.addresses());
        let is_own = |address: Address| {
            let mut worlds = cycle.iter().flat_map(|it| [&it.ran.before, &it.ran.after]);
            worlds.any(|world| is_outsiders(world, address))
        };
        let has_own = touched().any(is_own);
        let is_used_up = |address| {
            (is_own(address) || !has_own)
                && is_spent(stage, (before, after), address, is_own(address))
        };
        // A mint that pays anyone, with no record of who, is a faucet.
        let is_faucet = !has_own
            && length == 1
            && after.get(asset).is_some_and(|it| it.is_a(MINT) && before.get(asset) != Some(it));
        if touched().any(is_used_up) || is_faucet || after.wealth(OUTSIDER).of(asset) <= 0 {
            return None;
        }
        let amount = Story { stage, history }.amount(asset, amount);
        let calls = if length == 1 {
            "its last call".to_owned()
        } else {
            format!("its last {length} calls")
        };
        let words = format!(
            "The outsider gains {amount} each time that it repeats {calls}, with no time between."
        );
        let mixed = first_mixup(stage, cycle.iter().map(Arc::as_ref));
        let culprit = mixed.as_ref().map(|it| it.0).or(cycle.last()?.step.call.instruction)?;
        Some(Harm {
            mixup: mixed.map(|it| it.1),
            ..Harm::new(Kind::Repeat, culprit, words, &second)
        })
    })
}

/// Whether the program keeps it for the outsider.
fn is_outsiders(world: &World, address: Address) -> bool {
    let (key, Some(held)) = (Person::Outsider.key(), world.get(address)) else { return false };
    let is_persons = Person::of(held.holding().map_or(address, |it| it.owner)).is_some();
    !is_persons
        && (held.maker == Person::Outsider && held.ty.is_some() || world.names(address, key))
}

/// Whether a field that the program reads has changed, or a balance that is the outsider's own.
fn is_spent(
    stage: &Stage,
    (before, after): (&World, &World),
    address: Address,
    is_own: bool,
) -> bool {
    let Some((old, new)) = before.get(address).zip(after.get(address)) else {
        return before.has(address) != after.has(address);
    };
    let leaves = stage.leaves(new);
    let is_read = |field| {
        let facts = stage.catalog_of(new).zip(new.ty.clone());
        facts.is_none_or(|(catalog, ty)| {
            !catalog.program_facts.field(&(ty, field)).read_in.is_empty()
        })
    };
    let is_changed = new.is_record() && old.data != new.data && {
        let mut changed =
            leaves.iter().filter(|it| it.read(&old.data) != it.read(&new.data)).peekable();
        changed.peek().is_none() || changed.any(|it| is_read(it.field()))
    };
    is_changed || is_own && new.balance() < old.balance()
}
