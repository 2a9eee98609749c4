//! ares audits the source of Solana programs. The command line is its public interface.

mod access;
mod analyzers;
mod cli;
mod engine;
mod eval;
mod finding;
#[cfg(feature = "mcp")]
mod mcp;
mod pipeline;
mod policy;
mod report;
mod rules;
mod source;
mod workspace;

pub use cli::run;
