//! Which accounts a caller cannot swap while keeping some others: the roots.
//!
//! An authentic account need not be the right one, so this is asked anew for each effect.

use rustc_hash::FxHashSet;

use super::assumptions::Assumptions;
use super::instruction_facts::InstructionFacts;
use super::program_facts::{ProgramFacts, is_fixed_address};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Term, Traits};

pub(crate) struct Trust<'t, 'f> {
    facts: &'t InstructionFacts<'f>,
    program_facts: &'t ProgramFacts<'f>,
    /// Accounts whose address follows from the roots, or that store one that does.
    pub anchored: AccountSet,
    /// Those of them whose address follows from the roots.
    pub pinned: AccountSet,
    /// Token accounts that are shown only for holding some of a trusted mint.
    holders: AccountSet,
    /// Whether only a stored address of one of the program's own accounts counts as a tie.
    is_strict: bool,
    /// Values that equal a trusted one, each with whether anyone could have stored that.
    vouched: FxHashSet<(Term, bool)>,
}

impl<'t, 'f> Trust<'t, 'f> {
    /// From the roots, constants, and accounts of which only one can exist.
    pub(crate) fn new(
        facts: &'t InstructionFacts<'f>,
        program_facts: &'t ProgramFacts<'f>,
        assumed: &Assumptions,
        roots: AccountSet,
        is_strict: bool,
    ) -> Self {
        let is_single = |account: &AccountId| program_facts.is_single(facts, *account);
        let roots =
            roots | facts.instruction.account_ids().filter(is_single).collect::<AccountSet>();
        let mut trust = Self {
            facts,
            program_facts,
            anchored: roots,
            pinned: roots,
            holders: AccountSet::default(),
            is_strict,
            vouched: FxHashSet::default(),
        };
        let mut open: Vec<_> = assumed
            .classes
            .iter()
            .filter(|class| class.iter().any(|term| trust.is_address(*term)))
            .collect();
        while let Some(at) =
            open.iter().position(|class| class.iter().any(|term| trust.trusts(*term)))
        {
            let class = open.swap_remove(at);
            // Anyone can store a constant, so doing so ties an account to nothing.
            let has_constant = class
                .iter()
                .any(|term| facts.terms.is_constant(*term) && facts.terms[*term].kind != Kind::Pda);
            let is_common = has_constant
                || trust.is_strict && !class.iter().any(|term| trust.names_own_account(*term));
            class.iter().for_each(|term| trust.admit(*term, is_common));
        }
        trust
    }

    fn names_own_account(&self, term: Term) -> bool {
        let terms = self.facts.terms;
        let kinds = terms
            .key_owner(term)
            .map(|account| self.facts.types(account))
            .or_else(|| Some(&self.program_facts.field(&terms.stored_field(term)?.id).points_to));
        kinds.is_some_and(|kinds| kinds.iter().any(|ty| self.program_facts.is_own(ty)))
    }

    fn is_address(&self, term: Term) -> bool {
        let terms = self.facts.terms;
        terms[term].traits.has(Traits::IDENTITY)
            || terms.stored_field(term).is_some_and(|field| self.program_facts.is_key(&field.id))
    }

    pub(crate) fn trusts(&self, term: Term) -> bool {
        let terms = self.facts.terms;
        match terms.parts(term) {
            _ if is_fixed_address(self.facts, term)
                || [true, false].iter().any(|it| self.vouched.contains(&(term, *it))) =>
            {
                true
            }
            (Kind::Key(account), _) => self.anchored.has(*account),
            // Anyone has an associated account for any mint.
            _ if let Some((owner, _)) = terms.associated_parts(term) => self.trusts(owner),
            // An argument among the seeds only chooses among the program's own accounts.
            (Kind::Pda, [seeds, ..]) => {
                let mut varying = terms[*seeds]
                    .values()
                    .filter(|seed| !terms[*seed].accounts.is_empty())
                    .collect::<Vec<_>>()
                    .into_iter();
                // A stored number is an index under some parent, and does not say which.
                varying.clone().all(|seed| !self.is_strict && self.trusts(seed))
                    || varying.any(|seed| self.is_address(seed) && self.trusts(seed))
            }
            _ => match terms.stored_field(term) {
                // Anyone can open a token account with any mint and any owner.
                Some(field) if self.is_token_state(field.account) => {
                    self.pinned.has(field.account) || self.holders.has(field.account)
                }
                Some(field) => self.anchored.has(field.account),
                None => {
                    !terms[term].accounts.is_empty()
                        && (terms[term].accounts - self.anchored).is_empty()
                }
            },
        }
    }

    fn is_token_state(&self, account: AccountId) -> bool {
        ["TokenAccount", "Mint"]
            .into_iter()
            .any(|ty| self.facts.is_a(account, ty) && !self.program_facts.is_own(&ty.into()))
    }

    fn admit(&mut self, term: Term, is_common: bool) {
        let terms = self.facts.terms;
        if !self.vouched.insert((term, is_common)) {
            return;
        }
        match (terms.parts(term), terms.stored_field(term)) {
            ((Kind::Key(account), _), _) => {
                self.anchored |= *account;
                self.pinned |= *account;
            }
            // Different seeds give different addresses.
            ((Kind::Pda, [seeds, ..]), _) => {
                terms[*seeds].values().for_each(|seed| self.admit(seed, false))
            }
            ((Kind::Call(_) | Kind::List | Kind::Choice, _), _) => terms[term]
                .values()
                .filter(|part| terms[*part].kind != Kind::Pda)
                .for_each(|part| self.admit(part, is_common)),
            // The right mint does not say whose a token account is.
            // But a balance of that mint is a credential.
            (_, Some(field)) if self.is_token_state(field.account) && field.id.1 == "mint" => {
                let is_burnt = self.facts.payments().any(|(_, payment)| {
                    payment.is("token.burn")
                        && payment.from.has(field.account)
                        && terms.int(payment.amount) > Some(0)
                });
                let is_counted = is_burnt || self.facts.reads(field.account, "amount");
                if is_counted
                    && self.facts.payments().all(|(_, payment)| !payment.to.has(field.account))
                {
                    self.holders |= field.account;
                }
            }
            (_, Some(field))
                if (!is_common
                    || !self.is_strict
                        && self.is_token_state(field.account)
                        && field.id.1 == "owner")
                    && self.program_facts.is_key(&field.id) =>
            {
                self.anchored |= field.account
            }
            _ => {}
        }
    }
}
