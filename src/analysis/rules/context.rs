//! What a rule may ask about the instruction that it looks at.

use std::cell::OnceCell;
use std::ops::Deref;

use super::shared::Shared;
use crate::analysis::engine::derive::{Assumptions, Rank};
use crate::analysis::engine::facts::{AccountId, Term};
use crate::analysis::obligations::Scope;
use crate::base::source::Sources;

pub(super) struct Context<'c, 'f> {
    scope: Scope<'c, 'f>,
    pub shared: &'c Shared<'f>,
    pub sources: &'c Sources,
    /// The values that the code compares with a limit.
    pub limited: OnceCell<rustc_hash::FxHashSet<Term>>,
    pub routes: OnceCell<crate::base::finding::Routes>,
}

impl<'c, 'f> Deref for Context<'c, 'f> {
    type Target = Scope<'c, 'f>;

    fn deref(&self) -> &Scope<'c, 'f> {
        &self.scope
    }
}

impl<'c, 'f> Context<'c, 'f> {
    pub(super) fn new(scope: Scope<'c, 'f>, shared: &'c Shared<'f>, sources: &'c Sources) -> Self {
        Self { scope, shared, sources, limited: OnceCell::new(), routes: OnceCell::new() }
    }

    /// Whether no stranger can make the call.
    pub(super) fn is_privileged(&self) -> bool {
        self.program.rank(self.facts, Term::TRUE) > Rank::Anyone
    }

    /// Whether the address is stored, written in the source, or derived.
    pub(super) fn has_set_address(&self, assumed: &Assumptions, account: AccountId) -> bool {
        self.is_derived(assumed, account) || self.is_named(assumed, account)
    }

    pub(super) fn text(&self, term: Term) -> String {
        self.instruction.describe(term, 2)
    }
}
