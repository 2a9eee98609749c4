//! Builds calls from the engine's facts: on the accounts of a world, or on planted ones.
//!
//! A guess can only make a call fail. What is reported is what the program's binary did.

pub(crate) mod aim;
mod arguments;
mod bind;
mod callees;
pub(crate) mod catalog;
pub(crate) mod codec;
pub(crate) mod draft;
mod encode;
mod evaluate;
mod fill_catalog;
pub(crate) mod guesses;
mod honest;
pub(crate) mod needs;
pub(crate) mod outline;
mod pick;
mod repair;
