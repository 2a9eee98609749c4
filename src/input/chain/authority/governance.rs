//! SPL Governance. The authority is a governance account itself, or its treasury.

use borsh::BorshDeserialize;
use serde::{Deserialize, Serialize};

use super::{Account, Address, time_lock};

const SHARED_INSTANCE: Address = Address::known("GovER5Lthms3bLBqWub97yVrMmEogzX7xNjdXpPPCVZw");
const MAX_PROGRAMS: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Governance {
    pub governance: Address,
    pub realm: Address,
    pub program: Address,
    /// Any program can write accounts of this shape, and then need not obey them.
    pub is_shared_instance: bool,
    /// `None` where only the council votes.
    pub community_threshold_percent: Option<u8>,
    /// `None` where it does not vote, or the account is too old to say.
    pub council_threshold_percent: Option<u8>,
    pub time_lock_seconds: u32,
}

#[derive(BorshDeserialize)]
struct Stored {
    kind: u8,
    realm: Address,
    governed: Address,
    _proposals: u32,
    community_threshold: Threshold,
    _weight_to_propose: u64,
    hold_up_time: u32,
    _voting_time: u32,
    _tipping: u8,
}

#[derive(BorshDeserialize)]
enum Threshold {
    YesVotes(u8),
    Quorum(u8),
    Disabled,
}

impl Threshold {
    fn percent(self) -> Option<u8> {
        match self {
            Self::YesVotes(percent) | Self::Quorum(percent) => Some(percent).filter(|it| *it > 0),
            Self::Disabled => None,
        }
    }
}

fn treasury(program: Address, governance: Address) -> Address {
    program.derive(&[b"native-treasury", governance.bytes()])
}

pub(super) fn has_treasury(governance: Address, authority: Address, programs: &[Address]) -> bool {
    let mut programs = programs.iter().take(MAX_PROGRAMS).chain([&SHARED_INSTANCE]);
    programs.any(|program| treasury(*program, governance) == authority)
}

impl Governance {
    pub(super) fn behind(authority: Address, account: &Account) -> Option<Self> {
        let (stored, mut rest) = account.read::<Stored>()?;
        let seed = match stored.kind {
            3 | 18 => "account-governance",
            4 | 19 => "program-governance",
            9 | 20 => "mint-governance",
            10 | 21 => "token-governance",
            _ => return None,
        };
        let (program, governance) = (account.owner, account.address);
        let is_genuine =
            program.derive(&[seed.as_bytes(), stored.realm.bytes(), stored.governed.bytes()])
                == governance;
        let signs = [governance, treasury(program, governance)].contains(&authority);
        (is_genuine && signs).then_some(Self {
            governance,
            realm: stored.realm,
            program,
            is_shared_instance: program == SHARED_INSTANCE,
            community_threshold_percent: stored.community_threshold.percent(),
            council_threshold_percent: BorshDeserialize::deserialize(&mut rest)
                .ok()
                .and_then(Threshold::percent),
            time_lock_seconds: stored.hold_up_time,
        })
    }
}

impl std::fmt::Display for Governance {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { governance, realm, program, .. } = self;
        let instance = match self.is_shared_instance {
            true => "the shared instance".to_owned(),
            false => format!("the program `{program}`, which is not the shared instance"),
        };
        let vote = match self.community_threshold_percent {
            Some(percent) => format!("a community threshold of {percent}%"),
            None => "no community vote".to_owned(),
        };
        let council =
            self.council_threshold_percent.map(|it| format!(", a council threshold of {it}%"));
        let vote = vote + &council.unwrap_or_default();
        write!(
            formatter,
            "SPL Governance `{governance}` of the realm `{realm}`, under {instance}: \
             {vote}, and {}",
            time_lock(self.time_lock_seconds)
        )
    }
}
