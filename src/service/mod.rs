//! Audits for others: a team's server, coding agents, and what they are charged.

pub(crate) mod billing;
#[cfg(feature = "mcp")]
pub(crate) mod mcp;
#[cfg(feature = "service")]
pub(crate) mod server;
