//! The types that all parts share. No I/O.

pub(crate) mod bill;
pub(crate) mod build;
pub(crate) mod campaign;
pub(crate) mod debate;
pub(crate) mod edit;
pub(crate) mod engagement;
pub(crate) mod finding;
pub(crate) mod policy;
pub(crate) mod source;
pub(crate) mod status;
pub(crate) mod text;
