//! ares audits Solana programs. The command line is its public interface.

mod access;
mod analyzers;
mod browser;
mod chain;
mod cli;
mod debate;
mod engine;
mod eval;
mod evidence;
mod finding;
mod idl;
#[cfg(feature = "mcp")]
mod mcp;
mod model;
mod net;
mod pipeline;
mod policy;
mod reasoning;
mod report;
mod rules;
mod source;
mod workspace;

pub use cli::run;
