//! ares audits the source of Solana programs. The command line is its public interface.

mod access;
mod analyzers;
mod cli;
mod debate;
mod engine;
mod eval;
mod evidence;
mod finding;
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
