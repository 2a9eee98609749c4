//! Conclusions that rules share: effects, what is proved at each, and whom an instruction trusts.

mod effects;
mod fields;
mod known;
mod proof;
mod reading;
mod tables;
mod trust;
mod world;

pub(crate) use self::effects::{Change, Effect, Payment};
pub(crate) use self::fields::{FieldId, FieldRef};
pub(crate) use self::proof::Proof;
pub(crate) use self::reading::Reading;
pub(crate) use self::tables::{FieldFacts, Origin, Tables};
pub(crate) use self::trust::Trust;
pub(crate) use self::world::World;
