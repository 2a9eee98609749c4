//! Limits that count steps and depth, never time, so that results are reproducible.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::analysis::engine::facts::{AccountSet, Traits};
use crate::analysis::engine::resolve::FunctionId;

/// Past this many steps an instruction is cut short, and the audit is incomplete.
const MAX_STEPS: usize = 2_000_000;

/// Past this many, calls that take no account and no address are no longer followed.
const NUMERIC_STEPS: usize = 16_000;

/// What one function may cost in all before calls with the same accounts are skipped.
const STEPS_PER_FUNCTION: usize = 3_000;

/// A function of at most this many nodes costs about as much as skipping it.
const SMALL_FUNCTION: u32 = 40;

/// Expressions within expressions, across all open calls.
const MAX_DEPTH: usize = 8_000;

/// Choices within choices. A reference can be one of the values of the place that it refers to.
const MAX_CHOICE_DEPTH: usize = 12;

/// What it may take for an error to reach the entry point.
const STEPS_AFTER_REFUSAL: usize = 60;
/// The changes that one instruction may make, and all that it may do.
const MAX_EFFECTS: usize = 3_000;
const MAX_EVENTS: usize = 30_000;

#[derive(Default)]
pub(super) struct Budget {
    pub steps: usize,
    depth: usize,
    effects: usize,
    events: usize,
    choice_depth: usize,
    pub is_exhausted: bool,
    /// Whether a call with accounts lay too deep to be followed.
    pub is_cut: bool,
    /// The step at which the target's own code last made an error or a panic.
    pub refused_at: usize,
    spent: FxHashMap<FunctionId, usize>,
    /// The functions that were called, followed or not, in that order.
    pub met: IndexSet<FunctionId, FxBuildHasher>,
    followed: FxHashSet<(FunctionId, AccountSet)>,
}

impl Budget {
    pub(super) fn spend(&mut self) -> bool {
        self.steps += 1;
        self.is_exhausted |= self.steps > MAX_STEPS;
        !self.is_exhausted
    }

    /// Whether a run that cannot succeed ended on an error of the code's own.
    pub(super) fn was_refused(&self) -> bool {
        self.steps - self.refused_at <= STEPS_AFTER_REFUSAL
    }

    /// Whether there is room to record another event.
    pub(super) fn record(&mut self, is_effect: bool) -> bool {
        (self.events, self.effects) = (self.events + 1, self.effects + usize::from(is_effect));
        let has_room = self.events <= MAX_EVENTS && self.effects <= MAX_EFFECTS;
        self.is_exhausted |= !has_room;
        has_room
    }

    /// Each success must be matched by [`Self::ascend`].
    pub(super) fn descend(&mut self) -> bool {
        self.is_exhausted |= self.depth >= MAX_DEPTH;
        self.depth += usize::from(!self.is_exhausted);
        !self.is_exhausted
    }

    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Each success must be matched by [`Self::leave_choice`].
    pub(super) fn enter_choice(&mut self) -> bool {
        let may_enter = self.choice_depth < MAX_CHOICE_DEPTH && self.spend();
        self.choice_depth += usize::from(may_enter);
        may_enter
    }

    pub(super) fn leave_choice(&mut self) {
        self.choice_depth -= 1;
    }

    /// Whether a call with such arguments can teach enough to be worth following.
    pub(super) fn allows(
        &mut self,
        function: FunctionId,
        size: u32,
        accounts: AccountSet,
        traits: Traits,
    ) -> bool {
        self.met.insert(function);
        let spent = self.spent.get(&function).copied().unwrap_or_default();
        if traits.has(Traits::HANDLE | Traits::IDENTITY) {
            self.followed.insert((function, accounts)) || spent < STEPS_PER_FUNCTION
        } else if size <= SMALL_FUNCTION {
            spent < NUMERIC_STEPS && self.steps < 2 * NUMERIC_STEPS
        } else {
            spent < STEPS_PER_FUNCTION && self.steps < NUMERIC_STEPS
        }
    }

    pub(super) fn functions(&self) -> Vec<FunctionId> {
        self.spent.keys().copied().collect()
    }

    pub(super) fn charge(&mut self, function: FunctionId, since: usize) {
        *self.spent.entry(function).or_default() += self.steps - since;
    }
}
