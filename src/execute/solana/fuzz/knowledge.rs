//! What a search knows of the programs, and keeps for all of its threads.

use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{AccountId, Term, Traits};
use crate::analysis::policies::Watchlist;
use crate::analysis::rules::Found;
use crate::base::finding::{Class, Stance};
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::reach::Reached;
use crate::execute::solana::stage::Stage;

pub(super) struct Knowledge<'s> {
    pub stage: &'s Stage<'s>,
    /// For each instruction, a call of it that has succeeded.
    pub recipes: Vec<Option<Aim>>,
    /// The instructions that the engine has a result on, each as often as it has.
    pub suspects: Vec<usize>,
    /// Those of them in which it doubts who may call, or with which accounts.
    pub unguarded: Vec<usize>,
    pub watchlist: Watchlist,
}

impl<'s> Knowledge<'s> {
    pub(super) fn new(
        stage: &'s Stage<'s>,
        reached: &Reached,
        claims: &[Vec<Found>],
        watchlist: Watchlist,
    ) -> Self {
        let recipes =
            reached.outcomes.iter().map(|it| Some(it.recipe.as_ref()?.0.clone())).collect();
        let (mut suspects, mut unguarded) = (Vec::new(), Vec::new());
        for (at, (program, facts)) in stage.instructions.iter().enumerate() {
            let own = claims[*program].iter().map(|it| &it.0).filter(|claim| {
                claim.instruction.as_ref() == Some(&facts.instruction.name)
                    && claim.evidence.iter().all(|it| it.stance != Stance::Refutes)
            });
            for claim in own {
                suspects.push(at);
                unguarded.extend(is_of_identity(claim.class).then_some(at));
            }
        }
        Self { stage, recipes, suspects, unguarded, watchlist }
    }

    pub(super) fn aim(&self, instruction: usize, actor: Person, choice: u64) -> Aim {
        match &self.recipes[instruction] {
            Some(recipe) => recipe.again(actor, choice),
            None => Aim { instruction, actor, choice, ..Aim::default() },
        }
    }

    /// The instructions that have succeeded.
    pub(super) fn known(&self) -> impl Iterator<Item = usize> {
        (0..self.recipes.len()).filter(|it| self.recipes[*it].is_some())
    }

    pub(super) fn pays_out(&self, instruction: usize) -> bool {
        let facts = self.stage.facts(instruction);
        facts.payments().any(|(_, it)| it.is_by_program)
            || facts
                .effects
                .iter()
                .filter_map(|it| it.call())
                .any(|it| it.operation.is_empty() && !it.signers.is_empty())
    }

    pub(super) fn is_permissionless(&self, instruction: usize) -> bool {
        self.watchlist.is_permissionless(
            self.stage.program_of(instruction).name(),
            self.stage.name(instruction),
        )
    }
}

pub(super) fn is_of_identity(class: Class) -> bool {
    use Class::*;
    matches!(
        class,
        MissingSigner
            | AccountDataMismatch
            | MissingOwnerCheck
            | TypeConfusion
            | UnvalidatedRemainingAccounts
            | DuplicateMutableAccounts
            | ArbitraryCpi
            | PdaSeedCollision
            | Reinitialization
            | SysvarSpoofing
    )
}

/// The guards that ask about an account's state, and not about who or what it is.
fn conditions<'f>(
    facts: &'f InstructionFacts,
    account: AccountId,
) -> impl Iterator<Item = Term> + 'f {
    facts.guards().iter().copied().filter(move |clause| {
        let is_read = facts
            .terms
            .fields_in(*clause)
            .iter()
            .any(|it| it.1.account == account && !it.1.id.1.is_empty());
        is_read && !facts.terms[*clause].traits.has(Traits::IDENTITY)
    })
}

/// Whether the call needs the account to be in some state, whatever the caller's arguments.
pub(super) fn is_conditional(facts: &InstructionFacts, account: AccountId) -> bool {
    conditions(facts, account).any(|it| !facts.terms[it].traits.has(Traits::ARG))
}

/// Whether the call has to wait for a time that the account holds, or to come before it.
pub(super) fn is_timed(facts: &InstructionFacts, account: AccountId) -> bool {
    conditions(facts, account).any(|it| facts.terms[it].traits.has(Traits::SYSVAR))
}
