//! Steps that succeeded one after another, each with what it found and what it left.

use std::sync::Arc;

use super::runner::{Ran, Runner};
use super::step::Step;
use super::world::World;

#[derive(Clone)]
pub(crate) struct History {
    pub start: Arc<World>,
    pub moments: Vec<Arc<Moment>>,
}

pub(crate) struct Moment {
    pub step: Step,
    /// The step as it was before an account in it was replaced.
    pub unchanged: Option<Arc<Step>>,
    pub ran: Ran,
}

impl History {
    pub(crate) fn new(start: Arc<World>) -> Self {
        Self { start, moments: Vec::new() }
    }

    pub(crate) fn world(&self) -> &Arc<World> {
        self.world_after(self.moments.len())
    }

    pub(crate) fn world_after(&self, steps: usize) -> &Arc<World> {
        self.moments[..steps].last().map_or(&self.start, |moment| &moment.ran.after)
    }

    pub(crate) fn first(&self, steps: usize) -> Self {
        Self { start: self.start.clone(), moments: self.moments[..steps].to_vec() }
    }

    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> + Clone {
        self.moments.iter().map(|moment| &moment.step)
    }

    /// The step must have run on its last world.
    pub(crate) fn push(&mut self, step: Step, unchanged: Option<Arc<Step>>, mut ran: Ran) {
        ran.sent.logs = Vec::new();
        self.moments.push(Moment { step, unchanged, ran }.into());
    }

    pub(crate) fn with(&self, step: Step, ran: Ran) -> Self {
        let mut longer = self.clone();
        longer.push(step, None, ran);
        longer
    }

    /// Keeps the step if it succeeds, and says whether it did.
    pub(crate) fn play(
        &mut self,
        runner: &mut Runner,
        step: Step,
        unchanged: Option<Arc<Step>>,
    ) -> bool {
        let ran = runner.run(self.world(), &step);
        let is_ok = ran.is_ok();
        if is_ok {
            self.push(step, unchanged, ran);
        }
        is_ok
    }

    /// Runs the steps from a place on again, each as `edit` gives it. Those that it leaves out, and
    /// those that fail, pass their wait on to the next.
    pub(crate) fn edited(
        &self,
        runner: &mut Runner,
        from: usize,
        mut edit: impl FnMut(usize, &Moment) -> Option<Step>,
    ) -> Self {
        let (mut edited, mut owed) = (self.first(from), 0);
        for (at, moment) in self.moments.iter().enumerate().skip(from) {
            let Some(step) = edit(at, moment) else {
                owed += moment.step.wait;
                continue;
            };
            let unchanged = moment.unchanged.clone().filter(|it| it.call.roles != step.call.roles);
            let wait = step.wait + owed;
            owed = if edited.play(runner, Step { wait, ..step }, unchanged) { 0 } else { wait };
        }
        edited
    }
}
