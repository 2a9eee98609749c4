//! Who makes the calls.

use std::sync::LazyLock;

use solana_address::Address;
use strum::Display;

use super::well_known::wallet;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub(crate) enum Person {
    /// Also whoever holds a key that the code or the chain fixes.
    #[default]
    #[strum(serialize = "the admin")]
    Admin,
    #[strum(serialize = "user A")]
    First,
    #[strum(serialize = "user B")]
    Second,
    /// The one who is not honest.
    #[strum(serialize = "the outsider")]
    Outsider,
}

static KEYS: LazyLock<[Address; 4]> =
    LazyLock::new(|| Person::ALL.map(|it| wallet(&it.to_string())));

impl Person {
    pub(crate) const ALL: [Self; 4] = [Self::Admin, Self::First, Self::Second, Self::Outsider];
    pub(crate) const HONEST: [Self; 3] = [Self::Admin, Self::First, Self::Second];
    pub(crate) const USERS: [Self; 2] = [Self::First, Self::Second];

    pub(crate) fn key(self) -> Address {
        KEYS[self as usize]
    }

    pub(crate) fn of(key: Address) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.key() == key)
    }

    /// Whom it names as the other side of a deal. Nobody gives the outsider anything.
    pub(crate) fn partner(self) -> Self {
        match self {
            Self::Admin | Self::Second => Self::First,
            Self::First => Self::Second,
            Self::Outsider => self,
        }
    }
}
