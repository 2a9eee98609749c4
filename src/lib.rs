//! ares audits Solana programs. The command line is its public interface.

mod access;
mod analyzers;
mod billing;
mod browser;
mod chain;
mod checkpoint;
mod cli;
mod debate;
mod engine;
mod eval;
mod evidence;
mod finding;
mod foundry;
mod idl;
mod ingest;
#[cfg(feature = "mcp")]
mod mcp;
mod memory;
mod model;
mod net;
mod pipeline;
mod policy;
#[cfg(feature = "vm")]
mod prove;
mod reasoning;
mod report;
mod rules;
mod sandbox;
#[cfg(feature = "service")]
mod service;
mod source;
mod store;
mod workspace;

pub use cli::run;
