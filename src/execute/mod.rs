//! Runs the target's code, to confirm a finding or to look for one.

pub(crate) mod foundry;
#[cfg(feature = "vm")]
pub(crate) mod solana;
