//! Splits a native entry point into its instructions.
//!
//! A run follows one case at each branch on the instruction's tag, and lists the other cases
//! as plans for further runs. Checks before and after the branch so belong to every instruction.

use super::Machine;
use crate::analysis::engine::facts::{Kind, Name, Term, Terms, Traits};
use crate::analysis::engine::ir::{Arm, Pattern, Slot};
use crate::analysis::engine::resolve::FunctionId;

/// How many branches on the tag may follow one another.
const MAX_FORKS: usize = 300;
/// How deep in a condition a test of the tag is looked for.
const MAX_TEST_DEPTH: usize = 4;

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
    /// The functions that were open at a fork.
    pub deciders: Vec<FunctionId>,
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
        if self.forks > 0 && arguments.has(Traits::HANDLE) {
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
    fn is_open(&self) -> bool {
        self.dispatch.is_active
            && self.dispatch.forks < MAX_FORKS
            && self.accounts.loop_depth == 0
            && !self.frame().is_library
            && !self.is_in_handler()
    }

    fn may_fork(&self, value: Term) -> bool {
        let node = &self.arena[value];
        self.is_open() && node.traits.has(Traits::ARG) && node.accounts.is_empty()
    }

    /// Once a handler has taken accounts, its branches are its own business.
    fn is_in_handler(&self) -> bool {
        self.dispatch.accounts_at_choice.is_some_and(|count| count != self.accounts.len())
    }

    fn fork(&mut self, cases: usize) -> usize {
        self.dispatch.deciders.extend(self.frames.iter().filter_map(|frame| frame.function));
        self.dispatch.fork(cases)
    }

    fn reads_any(&mut self, reads: &[Slot], wanted: Traits) -> bool {
        reads.iter().any(|slot| {
            let slot = self.slot(*slot);
            let held = self.read(slot);
            self.arena.has(held, wanted)
        })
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
        let with_accounts = arms.iter().filter(|arm| self.reads_any(&arm.reads, wanted)).count();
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
        let chosen = self.fork(cases.len());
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

    /// Whether a choice among functions is one among handlers.
    pub(super) fn is_table(&mut self, choice: Term, args: &[Term]) -> bool {
        let mut given = args.iter().chain([&choice]);
        let takes_accounts = given.any(|value| {
            let value = self.read(*value);
            self.arena.has(value, Traits::ACCOUNTS)
        });
        let is_callers_choice =
            self.arena[choice].arms().all(|(test, _)| self.arena[test].accounts.is_empty());
        self.is_open() && takes_accounts && is_callers_choice
    }

    pub(super) fn fork_on_choice(&mut self, choice: Term) -> Option<Term> {
        let cases = self.arena.alternatives(choice);
        let (test, chosen) = cases[self.fork(cases.len())];
        self.dispatch.handler = None;
        self.choose(test).map(|()| chosen)
    }

    /// Whether the value is the instruction as a whole, or bytes at a fixed place in its data.
    fn is_tag(&self, value: Term) -> bool {
        match self.arena.parts(value) {
            (Kind::Arg(_), _) => true,
            (Kind::Cast(_), [base]) => self.is_tag(*base),
            (Kind::Slice | Kind::Index, [base, start, ..]) => {
                self.is_instruction_data(*base) && self.arena.is_constant(*start)
            }
            _ => false,
        }
    }

    /// Settles the tests of the instruction's tag in an `if`, by taking one side of each.
    pub(super) fn fork_on_condition(&mut self, condition: Term, reads: &[Slot]) -> Option<Term> {
        if !self.is_open()
            || !self.arena.has(condition, Traits::ARG)
            || self.dispatch.has_chosen() && self.dispatch.handler.is_some()
        {
            return Some(condition);
        }
        let wanted = if self.dispatch.has_chosen() { Traits::ACCOUNTS } else { Traits::HANDLE };
        let takes_accounts = self.reads_any(reads, wanted);
        if takes_accounts {
            return self.settle_tags(condition, MAX_TEST_DEPTH);
        }
        // With no account in sight, only a plain test ahead of all else can choose a handler.
        let is_ahead = match self.arena.parts(condition) {
            (Kind::Eq, [value, _]) => self.accounts.len() == 0 && self.is_instruction_data(*value),
            (kind, _) => matches!(kind, Kind::Is(_)),
        };
        if is_ahead && !self.dispatch.has_chosen() {
            self.settle_tags(condition, 0)
        } else {
            Some(condition)
        }
    }

    fn is_tag_test(&self, test: Term) -> bool {
        match self.arena.parts(test) {
            (Kind::Is(variant), [value]) => {
                variant != "Some" && matches!(self.arena.kind(*value), Kind::Arg(_))
            }
            (Kind::Eq, [value, tag]) => self.is_tag(*value) && self.arena.is_constant(*tag),
            (Kind::And, parts) => parts.iter().all(|part| self.is_tag_test(*part)),
            _ => false,
        }
    }

    fn settle_tags(&mut self, test: Term, depth: usize) -> Option<Term> {
        let (kind, parts) = self.arena.parts(test);
        let (kind, mut parts) = (kind.clone(), parts.to_vec());
        if self.is_tag_test(test) {
            let test = self.dispatch.decide(&self.arena, test);
            if !self.may_fork(test) {
                return Some(test);
            }
            if self.fork(2) == 0 {
                return self.choose(test).map(|()| Term::TRUE);
            }
            self.dispatch.failing.push(test);
            return Some(Term::FALSE);
        }
        if depth == 0 || !matches!(kind, Kind::Not | Kind::And | Kind::Or) {
            return Some(test);
        }
        if kind == Kind::And {
            // The bytes of one tag are one case. That there are enough of them goes without saying.
            let (tags, others): (Vec<_>, Vec<_>) =
                parts.into_iter().partition(|part| self.is_tag_test(*part));
            let is_formality = |part: &Term| matches!(self.arena.kind(*part), Kind::Unknown(_));
            parts =
                others.into_iter().filter(|part| tags.is_empty() || !is_formality(part)).collect();
            parts.push(self.and(&tags));
        }
        for part in &mut parts {
            *part = self.settle_tags(*part, depth - 1)?;
        }
        Some(match kind {
            Kind::Not => self.not(parts[0]),
            Kind::And => self.and(&parts),
            _ => self.or(&parts),
        })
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
