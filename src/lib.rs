//! ares audits Solana programs. The command line is its public interface.
//!
//! ARCHITECTURE.md describes these parts, and the order in which they may import each other.

// What only an optional part uses is dead without that part.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports))]

mod analysis;
mod audit;
mod base;
mod cli;
#[cfg(feature = "eval")]
mod eval;
mod execute;
mod input;
mod llm;
mod memory;
mod service;
mod system;

pub use cli::run;
