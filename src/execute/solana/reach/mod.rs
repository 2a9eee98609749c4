//! Runs a program's own instructions from an empty chain, in the order of their needs, until each
//! has succeeded. State is planted only for those that are left.

pub(crate) mod climb;
mod lessons;
mod vaults;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::calls::aim::Aim;
use super::calls::draft::Draft;
use super::calls::guesses::{Guess, Guesses};
use super::chain::history::History;
use super::chain::people::Person;
use super::chain::vm::Sent;
use super::chain::world::World;
use super::player::{Player, Tried};
use super::stage::Stage;
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{Action, Term};

/// For each instruction, on average.
const WORK: u64 = 1_500;

/// How many calls are tried in the likeliest state, and in each other one.
const TRIES: usize = 60;
const FEW_TRIES: usize = 4;
const MAX_STATES_TRIED: usize = 24;
const WALKS: u64 = 3;

pub(crate) struct Reached {
    /// After each step that succeeded with nothing planted.
    pub states: Vec<History>,
    /// For each instruction.
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Default)]
pub(crate) struct Outcome {
    /// How it succeeded, and where, with nothing planted.
    pub recipe: Option<(Aim, History)>,
    /// What had to be planted, if it succeeded only so.
    pub planted: Option<Vec<String>>,
    /// Of the call that got furthest.
    pub failure: Option<Sent>,
}

impl Outcome {
    pub(crate) fn has_succeeded(&self) -> bool {
        self.recipe.is_some() || self.planted.is_some()
    }
}

struct Search<'p, 's> {
    player: &'p mut Player<'s>,
    order: Vec<usize>,
    states: Vec<History>,
    outcomes: Vec<Outcome>,
    /// The aim that got furthest, for each instruction.
    best: Vec<Aim>,
    /// Each instruction with the states that it was tried in.
    tried: FxHashSet<(usize, usize)>,
    limit: u64,
    deadline: Option<Instant>,
}

/// The same on every machine, unless the deadline cuts it short.
pub(crate) fn reach(player: &mut Player, deadline: Option<Instant>) -> Reached {
    let stage = player.stage;
    let count = stage.instructions.len();
    let mut order: Vec<_> =
        (0..count).filter(|it| stage.facts(*it).instruction.success != Term::FALSE).collect();
    order.sort_by_cached_key(|it| {
        let facts = stage.facts(*it);
        (turn(facts), needed(player, *it).len(), Reverse(facts.effects.len()))
    });
    let best = (0..count).map(|instruction| {
        let actor =
            if needed(player, instruction).is_empty() { Person::Admin } else { Person::First };
        Aim { instruction, actor, ..Aim::default() }
    });
    let (best, limit) = (best.collect(), player.work() + WORK * count as u64);
    let (states, outcomes) =
        (vec![History::new(stage.start.clone())], vec![Outcome::default(); count]);
    let mut search = Search {
        player,
        order,
        states,
        outcomes,
        best,
        tried: FxHashSet::default(),
        limit,
        deadline,
    };
    search.rounds(false);
    for walk in 1..=WALKS {
        search.walk(walk);
    }
    let real = search.states.len();
    (search.limit, search.tried) =
        (search.player.work() + WORK * count as u64 / 2, FxHashSet::default());
    search.rounds(true);
    search.open().into_iter().for_each(|instruction| search.plant_all(instruction));
    search.states.truncate(real);
    Reached { states: search.states, outcomes: search.outcomes }
}

/// Those that build come first, then those that set, then those that pay out or close.
fn turn(facts: &InstructionFacts) -> u8 {
    let closes =
        facts.instruction.events.iter().any(|it| matches!(it.action, Action::Release { .. }));
    let pays = |is_by_program| facts.payments().any(|(_, it)| it.is_by_program == is_by_program);
    let makes_record = facts.created.iter().any(|it| !facts.is_a(it, "TokenAccount"));
    match () {
        _ if closes => 3,
        _ if pays(false) || makes_record && !pays(true) => 0,
        _ if pays(true) => 2,
        _ => 1,
    }
}

/// For each record that must exist, the types that it may have.
fn needed<'s>(player: &mut Player<'s>, instruction: usize) -> Vec<Vec<String>> {
    let outline = player.outline(instruction, 0);
    let Draft { facts, catalog, types, .. } = &outline.draft;
    let old = (outline.records - outline.new - outline.may_be_new).iter().filter(|id| {
        let account = facts.instruction.account(*id);
        let is_made = types[id].iter().any(|ty| catalog.is_made(ty));
        !account.is_optional && !account.is_remaining && (is_made || account.wrapper.is_some())
    });
    old.map(|id| types[&id].iter().map(ToString::to_string).collect()).collect()
}

impl<'s> Search<'_, 's> {
    fn open(&self) -> Vec<usize> {
        self.order.iter().copied().filter(|it| !self.outcomes[*it].has_succeeded()).collect()
    }

    fn is_spent(&self) -> bool {
        self.player.work() > self.limit || self.deadline.is_some_and(|it| Instant::now() > it)
    }

    fn rounds(&mut self, may_plant: bool) {
        // After each success the order starts again, since it may be what an earlier one needed.
        while self.open().into_iter().any(|instruction| self.try_states(instruction, may_plant)) {}
    }

    fn try_states(&mut self, instruction: usize, may_plant: bool) -> bool {
        let needed = needed(self.player, instruction);
        let lacking = |world: &World| {
            let is_there = |ty: &String| world.of_type(ty).next().is_some();
            needed.iter().filter(|types| !types.is_empty() && !types.iter().any(is_there)).count()
        };
        let mut places: Vec<_> = (0..self.states.len()).rev().collect();
        places.retain(|at| may_plant || lacking(self.states[*at].world()) == 0);
        places.sort_by_cached_key(|at| lacking(self.states[*at].world()));
        for at in places.into_iter().take(if may_plant { 2 } else { MAX_STATES_TRIED }) {
            let count = self.tried.iter().filter(|it| it.0 == instruction).count();
            if self.is_spent() || !self.tried.insert((instruction, at)) {
                continue;
            }
            let tries = if count % 8 == 0 { TRIES } else { FEW_TRIES };
            let (state, best) = (self.states[at].clone(), &self.best[instruction]);
            let plain = Aim {
                instruction,
                actor: best.actor,
                has_events: best.has_events,
                ..Aim::default()
            };
            let aim =
                Aim { may_plant, ..if count % 2 == 0 { plain } else { best.again(best.actor, 0) } };
            if self.try_in(state, aim, tries) {
                return true;
            }
        }
        false
    }

    fn try_in(&mut self, mut state: History, aim: Aim, tries: usize) -> bool {
        let instruction = aim.instruction;
        let mut result = self.player.climb(aim, state.world(), tries, |it| it.ran.is_ok());
        let failed = result.as_ref().err().filter(|it| tries == TRIES || it.ran.sent.lacks_funds());
        if let Some((failed, mended)) =
            failed.and_then(|it| Some((it, vaults::mended(self.player, &state, it)?)))
        {
            let plain = Aim { firm: Default::default(), ..failed.aim.clone() };
            let again = self.player.climb(plain, mended.world(), tries / 2, |it| it.ran.is_ok());
            (result, state) = (again.or(result), mended);
        }
        match result {
            Ok(tried) => self.succeed(&state, tried),
            Err(failed) => {
                let known = &mut self.outcomes[instruction].failure;
                if known
                    .as_ref()
                    .is_none_or(|it| it.units <= failed.ran.sent.units && !failed.aim.may_plant)
                {
                    (*known, self.best[instruction]) = (Some(failed.ran.sent), failed.aim);
                }
                return false;
            }
        }
        true
    }

    fn succeed(&mut self, state: &History, Tried { aim, built, ran }: Tried<'s>) {
        let (outcome, first) = (&mut self.outcomes[aim.instruction], built.step.by);
        match ran.after.plantings.is_empty() {
            true => outcome.recipe = Some((Aim { may_plant: false, ..aim.clone() }, state.clone())),
            false => outcome.planted = Some(ran.after.plantings.clone()),
        }
        let is_root = !built.step.call.addresses().any(|it| state.world().record(it).is_some());
        let records = |world: &World| world.iter().filter(|it| it.1.is_record()).count();
        let is_building = records(&ran.after) > records(state.world())
            || records(&ran.after) == records(state.world())
                && ran.change(&[first]).largest_loss() > 0;
        let mut state = state.with(built.step, ran);
        self.states.push(state.clone());
        // So that each account has a twin of another person's, and one under another parent.
        let twins = match is_root {
            true => [(Person::First, 0), (Person::Second, 1)],
            false => [(Person::Second, 0), (Person::First, 1)],
        };
        for (actor, choice) in twins.into_iter().filter(|_| is_building && !aim.may_plant) {
            self.extend(&mut state, aim.again(actor, choice));
        }
    }

    fn extend(&mut self, state: &mut History, aim: Aim) -> bool {
        let Tried { built, ran, .. } = self.player.repeat(aim, state.world());
        let is_ok = ran.is_ok();
        if is_ok {
            state.push(built.step, None, ran);
            self.states.push(state.clone());
        }
        is_ok
    }

    /// Some instructions need several others to have run in one history, or to have run again.
    fn walk(&mut self, walk: u64) {
        let mut random = fastrand::Rng::with_seed(walk);
        let mut state = History::new(self.player.stage.start.clone());
        for instruction in self.order.clone() {
            let Some((aim, _)) = self.outcomes[instruction].recipe.clone() else { continue };
            let turn = turn(self.player.stage.facts(instruction));
            let is_skipped = turn > 0 && random.u8(..3) == 0;
            if self.open().is_empty() || self.is_spent() || is_skipped {
                continue;
            }
            let actors = [aim.actor, Person::Second, Person::Admin];
            let is_root = needed(self.player, instruction).is_empty();
            for actor in actors.into_iter().take(if is_root && walk == 1 { 1 } else { 3 }) {
                let mut again = aim.again(actor, if walk < WALKS { 0 } else { random.u64(..9) });
                again.guesses.attempt = if aim.guesses.attempt == 0 && walk == 2 {
                    Guesses::varying(Guess::Scale, 1)
                } else {
                    aim.guesses.attempt
                };
                self.extend(&mut state, again);
            }
            self.rounds(false);
        }
    }

    /// The last resort: every account is written as the guards would have it.
    fn plant_all(&mut self, instruction: usize) {
        let stage = self.player.stage;
        let (catalog, facts) = (&stage.program_of(instruction).catalog, stage.facts(instruction));
        for attempt in 0..Guesses::ATTEMPTS / 4 {
            if self.deadline.is_some_and(|it| Instant::now() > it) {
                return;
            }
            let step = Draft::imagined(catalog, facts, Guesses::new(attempt)).planted_step(None);
            let ran = self.player.runner.run(&Arc::default(), &step);
            if ran.is_ok() {
                self.outcomes[instruction].planted = Some(ran.after.plantings.clone());
                return;
            }
        }
    }
}

impl Reached {
    /// Why the binary seems not to be built from this source.
    pub(crate) fn mismatch(&self, stage: &Stage, program: usize) -> Option<String> {
        let own =
            || (0..self.outcomes.len()).filter(move |it| stage.instructions[*it].0 == program);
        let told = |text| {
            let is_told = |it: &Outcome| {
                !it.has_succeeded() && it.failure.as_ref().is_some_and(|it| it.says(&[text]))
            };
            own().find(|it| {
                is_told(&self.outcomes[*it]) && stage.facts(*it).instruction.built.is_none()
            })
        };
        let binary = &stage.programs[program].binary;
        let why = if told("DeclaredProgramIdMismatch").is_some() {
            "it declares another address".to_owned()
        } else if let Some(lacking) = told("InstructionFallbackNotFound") {
            format!("it has no instruction `{}`", stage.name(lacking))
        } else if !own().any(|it| self.outcomes[it].has_succeeded()) {
            "none of the source's instructions succeeds on it".to_owned()
        } else if binary.is_stale {
            "the source was changed after it was built".to_owned()
        } else {
            return None;
        };
        Some(format!("{} may not match the source: {why}. Build it again.", binary.origin))
    }
}
