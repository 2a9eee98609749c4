//! What a caller would have to change in an honest call, to show that a claim is true.

use crate::analysis::engine::facts::{AccountId, AccountSet, Name};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Tampering {
    /// These do not sign.
    Unsigned(AccountSet),
    /// A copy takes its place, which another program owns.
    Forged(AccountId),
    /// An account of another type takes its place.
    Retyped(AccountId),
    /// Others of their kind take the place of these. The tie holds in the honest call.
    Swapped(AccountSet, Option<Tie>),
    /// A token account with another value in this field takes its place.
    Reissued(AccountId, &'static str),
    /// The caller's own program is called.
    Program(AccountId),
    /// The first is passed for the second too.
    Twice(AccountId, AccountId),
    /// A stranger sets it up once more.
    TakenOver(AccountId),
    /// The same caller sets it up once more, when it has been in use.
    Reset(AccountId),
}

/// A field of `holder` holds the address of `named`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tie {
    pub holder: AccountId,
    pub field: Name,
    pub named: AccountId,
}

#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "vm"), expect(dead_code, reason = "only the prover reads it"))]
pub(crate) struct ProofPlan {
    /// Its place in the program.
    pub instruction: usize,
    /// The place, among that instruction's effects, of the one that the claim reports.
    pub effect: usize,
    pub tampering: Tampering,
}

impl Tampering {
    pub(super) fn swap(account: AccountId) -> Self {
        Self::Swapped(account.into(), None)
    }

    /// `swapped` is one of the two accounts that the field ties.
    pub(super) fn untie(
        swapped: AccountId,
        holder: AccountId,
        field: &Name,
        named: AccountId,
    ) -> Self {
        Self::Swapped(swapped.into(), Some(Tie { holder, field: field.clone(), named }))
    }
}
