//! Asks language models.

pub(crate) mod browser;
pub(crate) mod client;
pub(crate) mod reasoning;
