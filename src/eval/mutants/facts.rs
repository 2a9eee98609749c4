//! What the text of one instruction says about its accounts.

use std::collections::HashSet;
use std::ops::Range;

use strum::Display;

use super::places::Place;
use crate::base::source::FileId;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Fact {
    /// The program tests the account's signature.
    Signs(Place),
    /// The program tests which program owns the account.
    Owned(Place),
    Equal(Place, Place),
    /// The address follows from these accounts and values; from none, if it is a constant.
    Derived(Place, Vec<Place>),
    /// The account pays, is created, or authorises a token or system call.
    SignatureDemanded(Place),
    /// The token program is given the account, and tests its owner.
    GivenToTokenProgram(Place),
    /// The account is the program that a call goes to.
    Called(Place),
    Written(Place),
    /// Used in a condition.
    Tested(Place),
    Used(Place),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Kind {
    SignerType,
    HasOne,
    Address,
    SignerTest,
    OwnerTest,
    KeyTest,
}

/// The text to replace in order to take a guard out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edit {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
    pub replacement: String,
}

pub(super) struct Guard {
    pub kind: Kind,
    pub ensures: Fact,
    pub edit: Edit,
}

#[derive(Default)]
pub(super) struct Trace {
    pub guards: Vec<Guard>,
    /// Whatever no guard above says.
    pub facts: Vec<Fact>,
    /// The functions that were read as a part of it.
    pub callees: HashSet<usize>,
}

impl Edit {
    pub(super) fn deletion(file: FileId, bytes: Range<usize>) -> Self {
        Self { file, start: bytes.start, end: bytes.end, replacement: String::new() }
    }
}

impl Fact {
    /// An equality is a test of the owner if it holds an account's `owner` against a program.
    pub(super) fn equality(left: Place, right: Place) -> Self {
        let owned = |own: &Place, other: &Place| {
            (own.is_account_field("owner") && other.names_program())
                .then(|| Self::Owned(own.root()))
        };
        owned(&left, &right).or_else(|| owned(&right, &left)).unwrap_or(Self::Equal(left, right))
    }

    /// The kind of a statement that ensures this fact, if it is a guard on an account.
    pub(super) fn kind_of_test(&self) -> Option<Kind> {
        match self {
            Self::Signs(account) if account.is_account() => Some(Kind::SignerTest),
            Self::Owned(account) if account.is_account() => Some(Kind::OwnerTest),
            // The default key marks an absent account, and identifies none.
            Self::Equal(left, right)
                if left.is_named(&["::default"]) || right.is_named(&["::default"]) =>
            {
                None
            }
            Self::Equal(left, right) if left.is_account() || right.is_account() => {
                Some(Kind::KeyTest)
            }
            Self::Derived(account, _) if account.is_account() => Some(Kind::KeyTest),
            _ => None,
        }
    }
}
