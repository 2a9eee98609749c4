//! Splits a native entry point into its instructions.
//!
//! A run follows one case at each branch on the instruction's tag, and lists the other cases
//! as plans for further runs. Checks before and after the branch so belong to every instruction.

use super::Machine;
use crate::analysis::engine::facts::{Kind, Name, Term, Terms, Traits};
use crate::analysis::engine::ir::{Arm, Pattern};
use crate::analysis::engine::resolve::FunctionId;

/// How many branches on the tag may follow one another.
const MAX_FORKS: usize = 300;

#[derive(Default)]
pub(crate) struct Dispatch {
    is_active: bool,
    /// The case to take at each fork; the first, where the plan ends.
    plan: Vec<usize>,
    forks: usize,
    pub other_plans: Vec<Vec<usize>>,
    /// What the cases taken say about the instruction data.
    holding: Vec<Term>,
    failing: Vec<Term>,
    /// The variants chosen, outermost first.
    pub variants: Vec<Name>,
    pub tags: Vec<i128>,
    /// The first function that got the accounts after the last choice.
    pub handler: Option<FunctionId>,
    /// How many accounts were known at the last choice. `None` before the first.
    accounts_at_choice: Option<usize>,
}

impl Dispatch {
    pub(crate) fn following(plan: Vec<usize>) -> Self {
        Self { is_active: true, plan, ..Self::default() }
    }

    pub(crate) fn has_chosen(&self) -> bool {
        self.accounts_at_choice.is_some()
    }

    pub(super) fn entering(&mut self, function: FunctionId, arguments: Traits) {
        if self.has_chosen() && arguments.has(Traits::HANDLE) {
            self.handler.get_or_insert(function);
        }
    }

    /// The test itself, unless the cases taken already settle it.
    pub(super) fn decide(&self, terms: &Terms, test: Term) -> Term {
        let excludes = |known: &Term| match (terms.parts(*known), terms.parts(test)) {
            ((Kind::Is(first), [known]), (Kind::Is(second), [tested])) => {
                known == tested && ![first, second].iter().any(|tag| is_outcome(tag))
            }
            ((Kind::Eq, [known, first]), (Kind::Eq, [tested, second])) => {
                known == tested && terms.int(*first).and(terms.int(*second)).is_some()
            }
            _ => false,
        };
        match () {
            () if self.holding.contains(&test) => Term::TRUE,
            () if self.failing.contains(&test) || self.holding.iter().any(excludes) => Term::FALSE,
            () => test,
        }
    }

    fn fork(&mut self, cases: usize) -> usize {
        if self.forks == self.plan.len() {
            self.other_plans.extend((1..cases).map(|case| [&self.plan[..], &[case]].concat()));
            self.plan.push(0);
        }
        self.forks += 1;
        self.plan[self.forks - 1]
    }
}

impl<'a> Machine<'_, 'a> {
    fn may_fork(&self, value: Term) -> bool {
        let node = &self.arena[value];
        let is_open = self.dispatch.is_active
            && self.dispatch.forks < MAX_FORKS
            && self.accounts.loop_depth == 0;
        // Once a handler has taken accounts, its branches are its own business.
        let is_undecided =
            self.dispatch.accounts_at_choice.is_none_or(|count| count == self.accounts.len());
        is_open
            && is_undecided
            && node.traits.has(Traits::ARG)
            && node.accounts.is_empty()
            && !self.frame().is_library
    }

    /// Whether the value lies in a named field of the decoded instruction, as an argument does.
    fn is_operand(&self, value: Term) -> bool {
        let Kind::Field(name) = self.arena.kind(value) else { return false };
        !name.ends_with(|last: char| last.is_ascii_digit())
    }

    pub(super) fn is_dispatch(&mut self, value: Term, arms: &[Arm]) -> bool {
        let mut value = self.read(value);
        // `data.first()` holds a reference to the tag.
        if !self.arena.has(value, Traits::ARG)
            && self.dispatch.is_active
            && !self.dispatch.has_chosen()
            && self.is_maybe(value)
        {
            let tag = self.payload(value);
            value = self.read(tag);
        }
        if !self.may_fork(value) || self.dispatch.has_chosen() && self.is_operand(value) {
            return false;
        }
        let wanted = if self.dispatch.has_chosen() { Traits::ACCOUNTS } else { Traits::HANDLE };
        let mut takes_accounts = |arm: &&Arm| {
            arm.reads.iter().any(|slot| {
                let slot = self.slot(*slot);
                let held = self.read(slot);
                self.arena.has(held, wanted)
            })
        };
        let with_accounts = arms.iter().filter(|arm| takes_accounts(arm)).count();
        let is_top_enum =
            !self.dispatch.has_chosen() && matches!(self.arena.kind(value), Kind::Arg(_));
        with_accounts > usize::from(self.dispatch.has_chosen())
            || is_top_enum && self.frames.len() <= 3
    }

    pub(super) fn fork_on_arms(&mut self, value: Term, arms: &'a [Arm]) -> Option<Term> {
        let mut cases = Vec::new();
        for arm in arms {
            let patterns = if let Pattern::Or(patterns) = &arm.pattern {
                &patterns[..]
            } else {
                std::slice::from_ref(&arm.pattern)
            };
            cases.extend(
                patterns.iter().map(|pattern| (arm, pattern, self.test_pattern(pattern, value))),
            );
        }
        cases.retain(|(.., test)| *test != Term::FALSE);
        let certain =
            cases.iter().position(|(arm, _, test)| *test == Term::TRUE && arm.guard.is_none());
        cases.truncate(certain.map_or(usize::MAX, |last| last + 1));
        let chosen = self.dispatch.fork(cases.len());
        let (arm, pattern, test) = *cases.get(chosen)?;
        self.dispatch.failing.extend(
            cases[..chosen].iter().filter(|(arm, ..)| arm.guard.is_none()).map(|(.., test)| *test),
        );
        self.test_pattern(pattern, value);
        let guard = arm.guard.as_ref().map_or(Some(Term::TRUE), |guard| self.condition(guard))?;
        let test = self.and(&[test, guard]);
        self.choose(test)?;
        self.eval(&arm.body)
    }

    /// Settles an `if` on the instruction's tag, by taking one side of it.
    pub(super) fn fork_on_condition(&mut self, condition: Term) -> Option<Term> {
        let is_tag_test = match self.arena.parts(condition) {
            _ if self.dispatch.has_chosen() || !self.may_fork(condition) => false,
            (Kind::Is(variant), [value]) => {
                variant != "Some" && matches!(self.arena.kind(*value), Kind::Arg(_))
            }
            (Kind::Eq, [value, tag]) => {
                self.accounts.len() == 0
                    && self.is_instruction_data(*value)
                    && self.arena.is_constant(*tag)
            }
            _ => false,
        };
        if !is_tag_test {
            return Some(condition);
        }
        if self.dispatch.fork(2) == 1 {
            self.dispatch.failing.push(condition);
            return Some(Term::FALSE);
        }
        self.choose(condition).map(|()| Term::TRUE)
    }

    fn choose(&mut self, test: Term) -> Option<()> {
        let mut pending = vec![test];
        while let Some(part) = pending.pop() {
            match self.arena.parts(part) {
                (Kind::And, parts) => pending.extend(parts.iter().rev()),
                (Kind::Is(variant), _) if variant == "Some" => continue,
                (Kind::Is(variant), [value]) if variant == "Decoded" => {
                    let ty = self.arena.ty(*value);
                    if self.resolver.adt(ty).is_some_and(|adt| !adt.variants.is_empty()) {
                        continue;
                    }
                    self.dispatch.variants.push(self.resolver.name(ty));
                }
                (Kind::Is(variant), _) => self.dispatch.variants.push(variant.clone()),
                (Kind::Eq, [_, tag]) => self.dispatch.tags.extend(self.arena.int(*tag)),
                _ => continue,
            }
            self.dispatch.holding.push(part);
            (self.dispatch.handler, self.dispatch.accounts_at_choice) =
                (None, Some(self.accounts.len()));
        }
        self.assume(test)
    }
}

/// These say whether something worked, and go together with any variant.
fn is_outcome(tag: &str) -> bool {
    matches!(tag, "Some" | "Decoded" | "InRange")
}
