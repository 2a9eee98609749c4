//! An effect that needs someone's consent and gets none.

use crate::analysis::engine::derive::{Effect, Proof};
use crate::analysis::engine::facts::AccountId;

pub(super) struct Exposure<'c, 'f> {
    pub effect: &'c Effect<'f>,
    /// The account whose state should say who may do this.
    pub subject: AccountId,
    pub cause: Cause,
    pub proof: Proof,
    /// Why the effect may be open to all by design.
    pub doubt: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// This account is compared with the state, and need not sign.
    Unsigned(AccountId),
    NoSigner,
    /// This signer is tied to nothing.
    Untied(AccountId),
    /// The signer is named by the second account, which is tied to nothing.
    Unrelated(AccountId, AccountId),
    /// Anyone may ask for a payment that is due, and the recipient is tied to nothing.
    FreeRecipient(AccountId),
    /// State is set up afresh with no look at what was there.
    Overwritten,
}
