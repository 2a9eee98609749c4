//! Runs a control and its changed calls, and says what they show.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::engine::derive::{Change, Effect};
use crate::analysis::engine::facts::AccountId;
use crate::analysis::rules::Tampering;
use crate::base::finding::Reproduced;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::raw_range;
use crate::execute::solana::calls::draft::Draft;
use crate::execute::solana::calls::guesses::Guesses;
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::runner::Ran;
use crate::execute::solana::chain::step::{Call, Step};
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::{Player, Tried};
use crate::execute::solana::reach::Reached;
use crate::execute::solana::shown::{ExpectedEffect, Run, Trial};
use crate::execute::solana::shrink::shrink;
use crate::execute::solana::stage::Stage;

use super::changed::{self, Changed};
use super::{planted, real};

/// How many calls are tried for a control in one state, and in how many states.
const TRIES: usize = 16;
const MAX_STATES: usize = 6;

/// One way to a fault.
#[derive(Clone, Copy)]
pub(super) struct Route<'r, 's> {
    pub instruction: usize,
    pub effect: &'s Effect<'s>,
    pub tampering: &'r Tampering,
}

/// From states that the program's own instructions reach. `None` if no control succeeds in any.
pub(super) fn on_real_state<'s>(
    player: &mut Player<'s>,
    reached: &Reached,
    route: Route<'_, 's>,
) -> Option<Trial> {
    let (aim, first) = reached.outcomes[route.instruction].recipe.as_ref()?;
    let signers = match route.tampering {
        Tampering::Unsigned(accounts) => *accounts - player.outline(route.instruction, 0).records,
        _ => Default::default(),
    };
    let aim =
        Aim { path: Some(route.effect.event.path), signers: aim.signers | signers, ..aim.clone() };
    let mut later: Vec<_> = reached.states.iter().collect();
    later.sort_by_key(|it| std::cmp::Reverse(it.world().accounts.len()));
    let stage = player.stage;
    let shown = |it: &Tried| route.sign(stage, &it.built.draft, &it.built.step.call, &it.ran);
    let is_done = |it: &Tried| shown(it).is_some_and(|sign| sign.is_shown_by(&it.ran));
    let mut best = None::<Trial>;
    for state in [first].into_iter().chain(later).take(MAX_STATES) {
        let Ok(tried) = player.climb(aim.clone(), state.world(), TRIES, is_done) else { continue };
        let changes = real::changes(player, &tried, state.world(), route.tampering);
        let control = Run { sign: shown(&tried), step: tried.built.step, ran: tried.ran };
        let trial = judge(player, state.clone(), (control, &tried.built.draft), changes, route);
        if trial.outcome == Reproduced::Reproduced {
            return Some(shortened(player, trial));
        }
        let standing = |it: &Trial| (it.changed.is_some(), it.outcome.weight());
        best = best.filter(|best| standing(best) >= standing(&trial)).or(Some(trial));
    }
    best.map(|trial| shortened(player, trial))
}

/// With only the steps that both calls need, to end as they did.
fn shortened(player: &mut Player, mut trial: Trial) -> Trial {
    let again = |player: &mut Player, history: &History| {
        let mut world = history.world().clone();
        let runs = [&trial.control, &trial.changed].map(|run| {
            let Run { step, ran: old, sign } = run.as_ref()?;
            let ran = player.runner.run(&world, step);
            let is_same = ran.sent.failure() == old.sent.failure()
                && sign.as_ref().is_none_or(|it| it.is_shown_by(&ran) == it.is_shown_by(old))
                && step.call.addresses().all(|it| ran.before.has(it) == old.before.has(it));
            if trial.is_repeat {
                world = ran.after.clone();
            }
            is_same.then(|| Run { step: step.clone(), ran, sign: sign.clone() })
        });
        let [control, changed] = runs;
        control.zip(changed)
    };
    let history = shrink(player, trial.history.clone(), |player, it| again(player, it).is_some());
    if let Some((control, changed)) = again(player, &history) {
        (trial.history, trial.control, trial.changed) = (history, Some(control), Some(changed));
    }
    trial
}

pub(super) fn on_planted_state<'s>(player: &mut Player<'s>, route: Route<'_, 's>) -> Trial {
    let (stage, Route { instruction, effect, tampering }) = (player.stage, route);
    let callee = match tampering {
        Tampering::Program(account) => Some(*account),
        _ => None,
    };
    let (mut tried, mut best) = (FxHashSet::default(), None::<Trial>);
    for attempt in 0..Guesses::ATTEMPTS {
        let catalog = &stage.program_of(instruction).catalog;
        let mut draft = Draft::new(catalog, stage.facts(instruction), Guesses::new(attempt));
        draft.make_honest(effect, tampering);
        let step = draft.planted_step(callee);
        if !tried.insert(FxBuildHasher.hash_one(&step)) {
            continue;
        }
        let history = History::new(Arc::default());
        let control = route.run(player, &history.start, step, &draft);
        tracing::trace!(attempt, ?control.step, ?control.ran.sent, "a control");
        let trial = if control.shows_effect() {
            let changes =
                planted::Control { draft: &draft, step: &control.step, effect }.changes(tampering);
            judge(player, history, (control, &draft), changes, route)
        } else {
            let detail = match control.ran.sent.refusal() {
                Some(error) => {
                    format!("No control call succeeded. The first failed with: {error}.")
                }
                None => "A control call succeeded, but not with the reported effect.".to_owned(),
            };
            let (outcome, control) = (Reproduced::Inconclusive, Some(control));
            Trial { outcome, detail, history, control, changed: None, is_repeat: false }
        };
        // Other values may let a call have its effect, but not pass a check that refused it.
        if trial.outcome != Reproduced::Inconclusive {
            return trial;
        }
        let progress = |it: &Trial| {
            (it.changed.is_some(), it.control.as_ref().is_some_and(|it| it.ran.is_ok()))
        };
        best = best.filter(|best| progress(best) >= progress(&trial)).or(Some(trial));
    }
    best.expect("the first attempt is always run")
}

fn judge(
    player: &mut Player,
    history: History,
    (control, draft): (Run, &Draft),
    changes: Vec<Changed>,
    route: Route,
) -> Trial {
    let detail = "The control succeeds, but no changed call could be built.".to_owned();
    let mut trial = Trial {
        outcome: Reproduced::Inconclusive,
        detail,
        history,
        control: None,
        changed: None,
        is_repeat: false,
    };
    let plain = changed::without_other_accounts(&control, route.tampering);
    for Changed { step, wording, is_repeat } in changes.into_iter().chain(plain.map(Changed::from))
    {
        let world = if is_repeat { &control.ran.after } else { trial.history.world() };
        let mut run = route.run(player, world, step, draft);
        if let Tampering::Twice(first, second) = route.tampering {
            run.sign = lost_update(&control, &run, [*first, *second]);
        }
        let (outcome, result) = match run.ran.sent.refusal() {
            Some(error) => (Reproduced::Blocked, format!("is refused: {error}")),
            None if run.shows_effect() => {
                (Reproduced::Reproduced, "still succeeds, with the reported effect".to_owned())
            }
            None => (
                Reproduced::Inconclusive,
                "still succeeds, but without the reported effect".to_owned(),
            ),
        };
        if trial.changed.is_none() || outcome.weight() > trial.outcome.weight() {
            let wording = wording.unwrap_or_else(|| changed::wording(draft.facts, route.tampering));
            let detail = format!("The control succeeds. If {wording}, the call {result}.");
            trial = Trial { outcome, detail, changed: Some(run), is_repeat, ..trial };
        }
        if outcome == Reproduced::Reproduced {
            break;
        }
    }
    Trial { control: Some(control), ..trial }
}

impl Route<'_, '_> {
    fn run(self, player: &mut Player, world: &Arc<World>, step: Step, draft: &Draft) -> Run {
        let ran = player.runner.run(world, &step);
        Run { sign: self.sign(player.stage, draft, &step.call, &ran), step, ran }
    }

    fn sign(self, stage: &Stage, draft: &Draft, call: &Call, ran: &Ran) -> Option<ExpectedEffect> {
        let Self { effect, tampering, .. } = self;
        match tampering {
            Tampering::Program(callee) => {
                return Some(ExpectedEffect::Called(call.role(*callee)?.address));
            }
            Tampering::Twice(account, _) => {
                return Some(ExpectedEffect::Written(call.role(*account)?.address, None));
            }
            _ => {}
        }
        Some(match &effect.change {
            Change::Write { account, field, .. } => {
                let role = call.role(*account)?;
                let held = ran.after.get(role.address).or(ran.before.get(role.address));
                let leaves = held.map(|held| stage.leaves(held)).unwrap_or_default();
                let named =
                    leaves.iter().find(|it| it.path == **field && it.length > 0 && it.is_fixed);
                let raw = raw_range(field).and_then(|(start, end)| Some(start..end?));
                // An option or a list can change behind its tag.
                let is_plain = leaves.iter().all(|it| !it.path.starts_with(&format!("{field}.")));
                let named = named.filter(|_| is_plain).map(|it| it.start..it.start + it.length);
                ExpectedEffect::Written(role.address, raw.or(named))
            }
            Change::Pay(payment) => {
                let chosen = payment.call.and_then(|it| it.role("from").or(it.role("supply")));
                let chosen = chosen.and_then(|key| draft.terms.key_owner(draft.settled(key)));
                let from = call.role(chosen.or(payment.from.iter().next())?)?.address;
                if payment.is("token") {
                    ExpectedEffect::Written(from, None)
                } else {
                    ExpectedEffect::Debited(from)
                }
            }
            Change::Call(cpi) => ExpectedEffect::Called(draft.value(cpi.program)?.address()),
        })
    }
}

/// In the control each account gets a change of its own. Given twice, one must get only one.
fn lost_update(control: &Run, changed: &Run, pair: [AccountId; 2]) -> Option<ExpectedEffect> {
    let difference = |run: &Run, account| {
        let address = run.step.call.role(account)?.address;
        let (before, after) = (run.ran.before.get(address)?, run.ran.after.get(address)?);
        let bytes = after
            .data
            .iter()
            .enumerate()
            .filter(|(at, byte)| before.data.get(*at).unwrap_or(&0) != *byte);
        Some((
            bytes.map(|(at, byte)| (at, *byte)).collect::<Vec<_>>(),
            ExpectedEffect::Ends(vec![(address, after.clone())]),
        ))
    };
    let (first, second) = (difference(control, pair[0])?.0, difference(control, pair[1])?.0);
    let (shared, end) = difference(changed, pair[0])?;
    let drops = |kept: &Vec<(usize, u8)>, other: &Vec<(usize, u8)>| {
        !kept.is_empty()
            && shared == *kept
            && other.iter().any(|it| shared.binary_search(it).is_err())
    };
    let is_lost = drops(&first, &second) || drops(&second, &first);
    is_lost.then_some(end)
}
