//! What a guard is about.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GuardKind {
    Signer,
    Owner,
    Type,
    /// The account holds no state yet.
    New,
    /// The account holds state already.
    Initialized,
    /// On an account's address, or on one that is stored.
    Address,
    /// On any other state, or on an argument.
    Value,
}
