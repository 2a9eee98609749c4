//! Runs the target's code, to confirm a finding.

pub(crate) mod foundry;
#[cfg(feature = "vm")]
pub(crate) mod prove;
