//! The control with the one tampering that a finding reports.

use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::rules::Tampering;
use crate::execute::solana::chain::step::Step;
use crate::execute::solana::chain::well_known::STRANGERS_PROGRAM;
use crate::execute::solana::shown::Run;

pub(super) struct Changed {
    pub step: Step,
    /// Set if it says more than [`wording`] does.
    pub wording: Option<String>,
    /// Whether it comes after the control, and not in its place.
    pub is_repeat: bool,
}

impl From<Step> for Changed {
    fn from(step: Step) -> Self {
        Self { step, wording: None, is_repeat: false }
    }
}

impl Changed {
    pub(super) fn repeat(step: Step, account: &str, is_stranger: bool) -> Self {
        let who = if is_stranger { "a stranger" } else { "the same caller" };
        let wording = Some(format!("{who} sets `{account}` up again after the control"));
        Self { step, wording, is_repeat: true }
    }
}

/// The tamperings that are the same in any state.
pub(super) fn without_other_accounts(control: &Run, tampering: &Tampering) -> Option<Step> {
    let mut step = control.step.clone();
    match *tampering {
        Tampering::Unsigned(accounts) => {
            // An address that signs in one role signs in all.
            let dropped: Vec<_> =
                accounts.iter().filter_map(|it| Some(step.call.role(it)?.address)).collect();
            step.call
                .roles
                .iter_mut()
                .for_each(|role| role.signs &= !dropped.contains(&role.address));
        }
        Tampering::Forged(account) => {
            let at = step.call.roles.iter().position(|role| role.account == Some(account))?;
            let held = control.ran.before.get(step.call.roles[at].address)?;
            step.forge(at, held.lamports, held.data.clone());
        }
        Tampering::Program(account) => step.call.role_mut(account)?.address = STRANGERS_PROGRAM,
        _ => return None,
    }
    Some(step)
}

/// Such as "`admin` does not sign".
pub(super) fn wording(facts: &InstructionFacts, tampering: &Tampering) -> String {
    let name = |account| format!("`{}`", facts.name(account));
    match *tampering {
        Tampering::Unsigned(accounts) => {
            accounts.only().map_or("no account signs".to_owned(), |it| name(it) + " does not sign")
        }
        Tampering::Forged(account) => name(account) + " is a copy that another program owns",
        Tampering::Retyped(account) => name(account) + " is an account of another type",
        Tampering::Swapped(accounts, _) => {
            let names: Vec<_> = accounts.iter().map(name).collect();
            format!("another account is passed for {}", names.join(" and for "))
        }
        Tampering::Reissued(account, field) => {
            name(account) + " is a token account with another " + field
        }
        Tampering::Program(account) => name(account) + " is the caller's own program",
        Tampering::Twice(first, second) => {
            format!("one account is passed for {} and {}", name(first), name(second))
        }
        Tampering::TakenOver(account) | Tampering::Reset(account) => {
            name(account) + " is in use already"
        }
    }
}
