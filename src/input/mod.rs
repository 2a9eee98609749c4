//! Reads what is audited: from a folder, a git repository or a cluster.

pub(crate) mod chain;
pub(crate) mod workspace;
