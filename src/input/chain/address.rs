//! A Solana address, written in base58 wherever it is shown or stored.

use std::fmt;
use std::str::FromStr;

use borsh::BorshDeserialize;
use serde::{Deserialize, Serialize};
use solana_address::Address as Key;

#[derive(Clone, Copy, PartialEq, Eq, Hash, BorshDeserialize, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Address([u8; 32]);

impl Address {
    pub(super) const ZERO: Self = Self([0; 32]);

    pub(super) const fn known(text: &str) -> Self {
        Self(Key::from_str_const(text).to_bytes())
    }

    /// The canonical address of these seeds under this program.
    pub(super) fn derive(self, seeds: &[&[u8]]) -> Self {
        Self(Key::find_program_address(seeds, &self.key()).0.to_bytes())
    }

    pub(super) fn with_seed(self, seed: &'static str, owner: Self) -> Option<Self> {
        Some(Self(Key::create_with_seed(&self.key(), seed, &owner.key()).ok()?.to_bytes()))
    }

    /// Whether a private key can exist for it.
    pub(crate) fn is_key(self) -> bool {
        self.key().is_on_curve()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn key(self) -> Key {
        Key::new_from_array(self.0)
    }
}

#[cfg(feature = "vm")]
impl Address {
    pub(crate) fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub(crate) fn to_bytes(self) -> [u8; 32] {
        self.0
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let advice = "an address is 32 bytes in base58: 32 to 44 letters and digits, \
                      without 0, O, I or l; copy it again";
        text.trim().parse::<Key>().map(|key| Self(key.to_bytes())).map_err(|_| advice)
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.key(), formatter)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
