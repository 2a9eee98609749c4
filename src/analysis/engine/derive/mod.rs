//! Conclusions that rules share: effects, what is proved at each, and whom an instruction trusts.

mod assumptions;
mod effects;
mod fields;
mod instruction_facts;
mod program_facts;
mod proof;
mod propagation;
mod trust;

pub(crate) use self::assumptions::Assumptions;
pub(crate) use self::effects::{Change, Effect, Payment};
pub(crate) use self::fields::{FieldId, FieldRef};
pub(crate) use self::instruction_facts::InstructionFacts;
pub(crate) use self::program_facts::{FieldFacts, Origin, ProgramFacts};
pub(crate) use self::proof::Proof;
pub(crate) use self::trust::Trust;
