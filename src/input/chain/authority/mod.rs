//! Who stands behind an upgrade authority.
//!
//! A multisig signs through a vault: a derived address that says nothing of where it comes from.
//! So candidates are taken from recent transactions, and one counts only if it derives the vault.

mod governance;
mod squads;

use anyhow::Result;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub(crate) use self::governance::Governance;
pub(crate) use self::squads::Multisig;
use super::Address;
use super::account::Account;
use super::rpc::{MAX_ADDRESSES, Node, Transaction};

const MAX_TRANSACTIONS: usize = 10;
const MAX_FAILURES: usize = 2;

/// A multisig of 1,900 members.
const MAX_CONTROLLER_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Authority {
    pub address: Address,
    #[serde(flatten)]
    pub controller: Controller,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Controller {
    /// Whether people share it off chain cannot be seen.
    Key,
    Squads(Multisig),
    Governance(Governance),
    UnknownPda,
}

/// What this account is to the authority, if anything.
pub(super) fn controller(authority: Address, account: &Account) -> Option<Controller> {
    (Multisig::behind(authority, account).map(Controller::Squads))
        .or_else(|| Governance::behind(authority, account).map(Controller::Governance))
}

/// Looks through the recent transactions on each of the `witnesses`, and stops at the first match.
pub(super) async fn trace(
    node: &Node,
    authority: Address,
    witnesses: [Address; 2],
) -> Result<Option<Controller>> {
    let (mut read, mut others) = (IndexSet::new(), IndexSet::new());
    let mut failures = Vec::new();
    for witness in witnesses {
        for signature in node.signatures(witness, MAX_TRANSACTIONS).await? {
            if !read.insert(signature.clone()) {
                continue;
            }
            let Transaction { accounts, programs } = match node.transaction(&signature).await {
                Ok(transaction) => transaction,
                Err(error) if failures.len() == MAX_FAILURES => return Err(error),
                Err(error) => {
                    failures.push(error);
                    continue;
                }
            };
            let derives_it = |candidate: &&Address| {
                others.insert(**candidate) && squads::has_early_vault(**candidate, authority)
                    || governance::has_treasury(**candidate, authority, &programs)
            };
            let likely: Vec<_> = accounts.iter().filter(derives_it).copied().collect();
            if let Some(found) = among(node, authority, &likely).await? {
                return Ok(Some(found));
            }
        }
    }
    // A late vault, or a governance that was called through another program.
    match (among(node, authority, &Vec::from_iter(others)).await?, failures.pop()) {
        (None, Some(error)) => Err(error),
        (found, _) => Ok(found),
    }
}

async fn among(
    node: &Node,
    authority: Address,
    candidates: &[Address],
) -> Result<Option<Controller>> {
    if candidates.is_empty() {
        return Ok(None);
    }
    let first = &candidates[..candidates.len().min(MAX_ADDRESSES)];
    let (_, accounts) = node.accounts(first, Some(MAX_CONTROLLER_BYTES)).await?;
    Ok(accounts.0.iter().find_map(|account| controller(authority, account)))
}

impl std::fmt::Display for Controller {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Key => formatter.write_str("one key"),
            Self::Squads(multisig) => multisig.fmt(formatter),
            Self::Governance(governance) => governance.fmt(formatter),
            Self::UnknownPda => formatter.write_str("a PDA whose controller is unknown"),
        }
    }
}

/// Such as `a time lock of 2 days`.
fn time_lock(seconds: u32) -> String {
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second")];
    match units.into_iter().find(|(length, _)| seconds > 0 && seconds.is_multiple_of(*length)) {
        Some((length, unit)) => {
            format!(
                "a time lock of {}",
                crate::base::text::counted((seconds / length) as usize, unit)
            )
        }
        None => "no time lock".to_owned(),
    }
}
