//! What the loaders' accounts say: whether an address is a program, and who can replace its code.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Address;
use super::account::{Account, Accounts};

const NATIVE: Address = Address::known("NativeLoader1111111111111111111111111111111");
const V1: Address = Address::known("BPFLoader1111111111111111111111111111111111");
const V2: Address = Address::known("BPFLoader2111111111111111111111111111111111");
const V3: Address = Address::known("BPFLoaderUpgradeab1e11111111111111111111111");
const V4: Address = Address::known("LoaderV411111111111111111111111111111111111");

const V3_BUFFER: u32 = 1;
const V3_PROGRAM: u32 = 2;
const V3_PROGRAM_DATA: u32 = 3;
const V4_RETRACTED: u64 = 0;
const V4_FINALIZED: u64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    Upgradeable,
    Immutable,
    /// Its code is the validator's own.
    BuiltIn,
    Closed,
    NotAProgram,
    NotOnCluster,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Loader {
    Native,
    V1,
    V2,
    V3,
    V4,
}

pub(super) struct Loaded<'a> {
    pub state: State,
    pub loader: Option<Loader>,
    pub code: Option<&'a [u8]>,
    pub slot: Option<u64>,
    pub authority: Option<Address>,
    /// What the account is, if it is no program.
    pub note: Option<String>,
}

/// Where loader v3 keeps a program's code.
pub(super) fn data_address(program: Address) -> Address {
    V3.derive(&[program.bytes()])
}

/// As `solana-verify` computes it: the padding of an account is no part of the code.
pub(crate) fn executable_hash(code: &[u8]) -> String {
    let end = code.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    hex::encode(Sha256::digest(&code[..end]))
}

/// An error for accounts that no loader would have written.
pub(super) fn load(program: Address, accounts: &Accounts) -> Result<Loaded<'_>> {
    let Some(account) = accounts.get(program) else {
        return Ok(Loaded::bare(State::NotOnCluster, None));
    };
    let fixed = |loader| Loaded {
        code: Some(&account.data),
        ..Loaded::bare(State::Immutable, Some(loader))
    };
    let other =
        |note: String| Loaded { note: Some(note), ..Loaded::bare(State::NotAProgram, None) };
    Ok(match (account.owner, account.read::<u32>().map(|(tag, _)| tag)) {
        (NATIVE, _) if account.executable => Loaded::bare(State::BuiltIn, Some(Loader::Native)),
        (V1, _) if account.executable => fixed(Loader::V1),
        (V2, _) if account.executable => fixed(Loader::V2),
        (V3, Some(V3_BUFFER)) => other("It is a buffer, which holds code for a deployment.".into()),
        (V3, Some(V3_PROGRAM_DATA)) => {
            other("It holds a program's code; give the address of the program itself.".into())
        }
        (V3, Some(V3_PROGRAM)) => upgradeable(account, accounts)?,
        (V3, _) if account.executable => anyhow::bail!("its account is damaged"),
        (V4, _) => version_4(account)?,
        (Address::ZERO, _) => {
            other("It is an account of the System program, such as a wallet.".into())
        }
        (owner, _) => other(format!("It is a data account of the program `{owner}`.")),
    })
}

fn upgradeable<'a>(program: &Account, accounts: &'a Accounts) -> Result<Loaded<'a>> {
    let address = data_address(program.address);
    let named = program.read::<(u32, Address)>().map(|((_, named), _)| named);
    ensure!(named == Some(address), "its account does not name its data account");
    // Anyone can send lamports to a closed account, which brings it back under the System program.
    let is_live = |data: &&Account| data.owner == V3 && !data.data.starts_with(&[0; 4]);
    let Some(data) = accounts.get(address).filter(is_live) else {
        return Ok(Loaded::bare(State::Closed, Some(Loader::V3)));
    };
    // The bytes of an authority stay behind when it is given up, so the flag alone decides.
    let header =
        data.read::<(u32, u64, bool, Address)>().filter(|((tag, ..), _)| *tag == V3_PROGRAM_DATA);
    let ((_, slot, has_authority, authority), code) =
        header.context("its data account is damaged")?;
    // No key signs for the System program's address.
    let authority = Some(authority).filter(|it| has_authority && *it != Address::ZERO);
    Ok(Loaded::deployed(Loader::V3, slot, authority, code))
}

fn version_4(program: &Account) -> Result<Loaded<'_>> {
    let ((slot, authority, status), code) =
        program.read::<(u64, Address, u64)>().context("its account is damaged")?;
    Ok(match status {
        V4_RETRACTED => Loaded::bare(State::Closed, Some(Loader::V4)),
        _ => {
            Loaded::deployed(Loader::V4, slot, (status != V4_FINALIZED).then_some(authority), code)
        }
    })
}

impl<'a> Loaded<'a> {
    fn bare(state: State, loader: Option<Loader>) -> Self {
        Self { state, loader, code: None, slot: None, authority: None, note: None }
    }

    fn deployed(loader: Loader, slot: u64, authority: Option<Address>, code: &'a [u8]) -> Self {
        let state = if authority.is_some() { State::Upgradeable } else { State::Immutable };
        Self { code: Some(code), slot: Some(slot), authority, ..Self::bare(state, Some(loader)) }
    }
}

impl State {
    pub(crate) fn can_run(self) -> bool {
        matches!(self, Self::Upgradeable | Self::Immutable | Self::BuiltIn)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Upgradeable => "upgradeable",
            Self::Immutable => "immutable",
            Self::BuiltIn => "built into the validator",
            Self::Closed => "closed",
            Self::NotAProgram => "not a program",
            Self::NotOnCluster => "not on this cluster",
        })
    }
}
