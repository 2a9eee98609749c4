//! Asks language models.

#[cfg(feature = "browser")]
pub(crate) mod browser;
pub(crate) mod client;
pub(crate) mod reasoning;
