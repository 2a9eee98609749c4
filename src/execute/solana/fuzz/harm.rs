//! What a search can find.

use super::mixups::Mixup;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::runner::Ran;
use crate::execute::solana::chain::step::Step;

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    /// The outsider ends with more than it had.
    Gain,
    /// The outsider gains each time that it repeats some calls.
    Repeat,
    /// The outsider changes a record that is another's.
    Overwrite,
    /// Users cannot take out what they could without the outsider's steps.
    Loss,
    /// A stored total parts from what it counts.
    Books,
    /// By its place in the watchlist.
    Policy(usize),
}

#[derive(Clone)]
pub(super) struct Harm {
    pub kind: Kind,
    /// The instruction at fault.
    pub culprit: usize,
    pub mixup: Option<Mixup>,
    /// What came of the steps, as a sentence.
    pub words: String,
    pub history: History,
    /// A user's call that fails after them.
    pub refused: Option<(Step, Ran)>,
}

impl Harm {
    pub(super) fn new(kind: Kind, culprit: usize, words: String, history: &History) -> Self {
        Self { kind, culprit, mixup: None, words, history: history.clone(), refused: None }
    }
}

impl History {
    /// The outsider's steps.
    pub(super) fn attack(&self) -> impl DoubleEndedIterator<Item = &Moment> + Clone {
        self.moments.iter().map(|it| &**it).filter(|it| it.step.by == Person::Outsider)
    }

    /// All steps from the outsider's first on.
    pub(super) fn since_attack(&self) -> &[std::sync::Arc<Moment>] {
        let first = self.steps().position(|it| it.by == Person::Outsider);
        &self.moments[first.unwrap_or(self.moments.len())..]
    }

    /// The most that the outsider was out of pocket at any time, in any asset.
    pub(super) fn largest_stake(&self) -> i128 {
        let stakes =
            self.attack().map(|it| it.ran.after.wealth(&[Person::Outsider]).largest_loss());
        stakes.max().unwrap_or(0)
    }
}
