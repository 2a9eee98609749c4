//! Builds calls and runs them. There is one for each thread.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::calls::aim::Aim;
use super::calls::guesses::Guesses;
use super::calls::needs::Built;
use super::calls::outline::Outline;
use super::chain::runner::{Ran, Runner};
use super::chain::world::World;
use super::stage::Stage;

pub(crate) struct Player<'s> {
    pub stage: &'s Stage<'s>,
    pub runner: Runner<'s>,
    /// By instruction and attempt.
    outlines: FxHashMap<(usize, usize), Outline<'s, 's>>,
}

pub(crate) struct Tried<'s> {
    pub aim: Aim,
    pub built: Built<'s, 's>,
    pub ran: Ran,
}

impl<'s> Player<'s> {
    pub(crate) fn new(stage: &'s Stage<'s>) -> Self {
        Self { stage, runner: Runner::new(&stage.network), outlines: FxHashMap::default() }
    }

    pub(crate) fn outline(&mut self, instruction: usize, attempt: usize) -> &Outline<'s, 's> {
        let stage = self.stage;
        self.outlines.entry((instruction, attempt)).or_insert_with(|| {
            let catalog = &stage.program_of(instruction).catalog;
            Outline::new(catalog, stage.facts(instruction), Guesses::new(attempt))
        })
    }

    pub(crate) fn build(&mut self, aim: &Aim, world: &Arc<World>) -> Built<'s, 's> {
        self.outline(aim.instruction, aim.guesses.attempt).build(aim, world)
    }

    pub(crate) fn attempt(&mut self, aim: Aim, world: &Arc<World>) -> Tried<'s> {
        let built = self.build(&aim, world);
        let ran = self.runner.run(world, &built.step);
        tracing::trace!(?aim, ?built.step, ?ran.sent, "a call");
        Tried { aim, built, ran }
    }

    pub(crate) fn work(&self) -> u64 {
        self.runner.effort.work
    }
}
