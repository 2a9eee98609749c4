//! An account as a node returns it. Its owner wrote the data, so no length in it is trusted.

use borsh::BorshDeserialize;

use super::Address;

#[derive(Debug, Clone)]
pub(crate) struct Account {
    pub address: Address,
    pub owner: Address,
    #[cfg_attr(not(feature = "vm"), expect(dead_code, reason = "only the VM needs it"))]
    pub lamports: u64,
    pub executable: bool,
    pub data: Vec<u8>,
}

impl Account {
    /// The value at the start of the data, and the bytes after it.
    pub(super) fn read<T: BorshDeserialize>(&self) -> Option<(T, &[u8])> {
        let mut rest = self.data.as_slice();
        Some((T::deserialize(&mut rest).ok()?, rest))
    }

    /// An account of an Anchor program, of the type with this name.
    pub(super) fn read_anchor<T: BorshDeserialize>(&self, owner: Address, name: &str) -> Option<T> {
        use sha2::{Digest, Sha256};
        let tag = Sha256::digest(name);
        let mut rest = self.data.strip_prefix(&tag[..8]).filter(|_| self.owner == owner)?;
        T::deserialize(&mut rest).ok()
    }
}

/// The accounts that exist, of those that were asked for.
#[derive(Default)]
pub(super) struct Accounts(pub Vec<Account>);

impl Accounts {
    pub(super) fn get(&self, address: Address) -> Option<&Account> {
        self.0.iter().find(|account| account.address == address)
    }
}
