//! A chain in memory: its states, and the steps that lead from one to the next.

pub(crate) mod chore;
pub(crate) mod genesis;
pub(crate) mod history;
pub(crate) mod people;
pub(crate) mod runner;
pub(crate) mod step;
pub(crate) mod vm;
pub(crate) mod wealth;
pub(crate) mod well_known;
pub(crate) mod world;
