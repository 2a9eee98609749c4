//! The network, other processes, and what is stored on disk or in a database.

pub(crate) mod checkpoint;
pub(crate) mod files;
pub(crate) mod net;
pub(crate) mod sandbox;
pub(crate) mod store;
