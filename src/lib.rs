//! ares audits Solana programs. The command line is its public interface.
//!
//! ARCHITECTURE.md describes these parts, and the order in which they may import each other.

mod analysis;
mod audit;
mod base;
mod cli;
mod eval;
mod execute;
mod input;
mod llm;
mod memory;
mod service;
mod system;

pub use cli::run;
