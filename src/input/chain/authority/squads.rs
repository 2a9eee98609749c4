//! Squads multisigs, versions 3 and 4.

use borsh::BorshDeserialize;
use serde::{Deserialize, Serialize};

use super::{Account, Address, time_lock};

const V3: Address = Address::known("SMPLecH534NA9acpos4G6x7uf3LWbCAwZQE9e8ZekMu");
const V4: Address = Address::known("SQDS4ep65T869zMMBKyuUq6aD6EgTu8psMjkvj52pCf");
const MAY_VOTE: u8 = 2;

/// So many vaults are derived for every address in a transaction, before its account is read.
const EARLY_VAULTS: u8 = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Multisig {
    pub version: u8,
    pub multisig: Address,
    pub vault_index: u8,
    pub threshold: u16,
    /// The members who may vote.
    pub voters: Vec<Address>,
    pub time_lock_seconds: u32,
    /// It can change the members, the threshold and the time lock by itself.
    pub config_authority: Option<Address>,
}

#[derive(BorshDeserialize)]
struct Version3 {
    threshold: u16,
    _counters_and_bump: [u8; 11],
    _create_key: Address,
    _allows_outside_execution: u8,
    members: Vec<Address>,
}

#[derive(BorshDeserialize)]
struct Version4 {
    _create_key: Address,
    config_authority: Address,
    threshold: u16,
    time_lock: u32,
    _counters: [u64; 2],
    _rent_collector: Option<Address>,
    _bump: u8,
    members: Vec<(Address, u8)>,
}

fn vault(version: u8, multisig: Address, index: u8) -> Address {
    match version {
        3 => {
            V3.derive(&[b"squad", multisig.bytes(), &u32::from(index).to_le_bytes(), b"authority"])
        }
        _ => V4.derive(&[b"multisig", multisig.bytes(), b"vault", &[index]]),
    }
}

pub(super) fn has_early_vault(multisig: Address, authority: Address) -> bool {
    (0..EARLY_VAULTS)
        .any(|index| [3, 4].into_iter().any(|it| vault(it, multisig, index) == authority))
}

impl Multisig {
    pub(super) fn behind(authority: Address, account: &Account) -> Option<Self> {
        let multisig = account.address;
        let index =
            |version| (0..=u8::MAX).find(|index| vault(version, multisig, *index) == authority);
        if let Some(Version3 { threshold, members, .. }) = account.read_anchor(V3, "account:Ms") {
            return Some(Self {
                version: 3,
                multisig,
                vault_index: index(3)?,
                threshold,
                voters: members,
                time_lock_seconds: 0,
                config_authority: None,
            });
        }
        let Version4 { config_authority, threshold, time_lock, members, .. } =
            account.read_anchor(V4, "account:Multisig")?;
        let voters = members.into_iter().filter(|(_, rights)| rights & MAY_VOTE != 0);
        Some(Self {
            version: 4,
            multisig,
            vault_index: index(4)?,
            threshold,
            voters: voters.map(|(key, _)| key).collect(),
            time_lock_seconds: time_lock,
            // Its own vault acts only by the same vote.
            config_authority: Some(config_authority)
                .filter(|it| ![Address::ZERO, authority].contains(it)),
        })
    }
}

impl std::fmt::Display for Multisig {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { version, multisig, vault_index, threshold, .. } = self;
        let config = match self.config_authority {
            Some(address) => format!("the config authority `{address}`"),
            None => "no config authority".to_owned(),
        };
        write!(
            formatter,
            "vault {vault_index} of the Squads v{version} multisig `{multisig}`: \
             {threshold} of {} voters, {}, and {config}",
            self.voters.len(),
            time_lock(self.time_lock_seconds),
        )
    }
}
