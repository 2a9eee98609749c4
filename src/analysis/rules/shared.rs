//! What rules work out once for a whole program, rather than again for each instruction.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::analysis::engine::derive::FieldId;
use crate::analysis::engine::facts::{AccountId, Name};

#[derive(Default)]
pub(super) struct Shared<'f> {
    pub creations: OnceLock<Creations<'f>>,
    pub payout_flags: OnceLock<PayoutFlags<'f>>,
}

/// A seed as far as it bears on which bytes the seeds can spell.
#[derive(PartialEq)]
pub(super) enum Seed<'f> {
    Text(&'f str),
    Constant(String),
    Bytes(u32),
    Unsized,
    Unknown,
}

/// Each created account with its instruction's index and its seeds, by the text of the first seed.
pub(super) type Creations<'f> = BTreeMap<&'f str, Vec<(usize, AccountId, Vec<Seed<'f>>)>>;

/// For each type: how many paying instructions hold it, and which of them test each of its flags.
pub(super) type PayoutFlags<'f> = BTreeMap<Name, (usize, BTreeMap<FieldId, Vec<&'f str>>)>;
