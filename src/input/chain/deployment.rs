//! What is known of a deployed program.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::account::Accounts;
use super::loader::{self, Loaded, Loader, State};
use super::published::Place;
use super::security_txt::SecurityTxt;
use super::{Address, Authority, Build, executable_hash};
use crate::analysis::idl::Idl;

pub(super) const IDL_PLACES: [Place; 2] = [Place::Metadata("idl"), Place::AnchorIdl];
pub(super) const SECURITY_PLACE: Place = Place::Metadata("security");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Deployment {
    pub address: Address,
    /// The host of the node that was asked.
    pub node: String,
    pub read_at_slot: u64,
    pub state: State,
    pub loader: Option<Loader>,
    /// In bytes, with the room that was left for upgrades.
    pub size: Option<usize>,
    pub last_deployed_slot: Option<u64>,
    pub executable_hash: Option<String>,
    pub authority: Option<Authority>,
    pub idls: Vec<PublishedIdl>,
    pub security_txt: Vec<SecurityTxt>,
    pub build: Build,
    /// What the account is if it is no program, and documents that cannot be read.
    pub notes: Vec<String>,
    /// What a service failed to answer.
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PublishedIdl {
    pub place: String,
    pub account: Address,
    #[serde(flatten)]
    pub idl: Idl,
}

impl Deployment {
    /// All but the authority and the build, which take further questions.
    pub(super) fn decode(
        address: Address,
        node: &str,
        slot: u64,
        accounts: &Accounts,
    ) -> Result<Self> {
        let Loaded { state, loader, code, slot: last_deployed_slot, note, .. } =
            loader::load(address, accounts)?;
        let mut deployment = Self {
            address,
            node: node.to_owned(),
            read_at_slot: slot,
            state,
            loader,
            size: code.map(<[u8]>::len),
            last_deployed_slot,
            executable_hash: code.map(executable_hash),
            authority: None,
            idls: Vec::new(),
            security_txt: Vec::new(),
            build: Build::default(),
            notes: Vec::from_iter(note),
            gaps: Vec::new(),
        };
        if state.can_run() {
            deployment.add_idls(accounts);
            deployment.add_security_txt(code.unwrap_or_default(), accounts);
        }
        Ok(deployment)
    }

    fn add_idls(&mut self, accounts: &Accounts) {
        for place in IDL_PLACES {
            let account = place.address(self.address);
            match place.read(self.address, accounts).map(|json| Idl::parse(&json?)) {
                Some(Ok(idl)) => {
                    self.idls.push(PublishedIdl { place: place.to_string(), account, idl })
                }
                Some(Err(cause)) => {
                    self.notes.push(format!("The IDL in {place} was not read: {cause}."))
                }
                None => {}
            }
        }
    }

    fn add_security_txt(&mut self, code: &[u8], accounts: &Accounts) {
        let published = SECURITY_PLACE.read(self.address, accounts);
        let published =
            published.map(|json| SecurityTxt::in_json(SECURITY_PLACE.to_string(), &json?));
        for found in SecurityTxt::in_code(code).into_iter().chain(published) {
            match found {
                Ok(text) => self.security_txt.push(text),
                Err(cause) => self.notes.push(format!("A security.txt was not read: {cause}.")),
            }
        }
    }

    /// Why there is nothing to audit at the address.
    pub(crate) fn absence(&self) -> Option<String> {
        let Self { address, node, state, .. } = self;
        let advice = match state {
            State::NotOnCluster => {
                format!("{node} has no such account; check the address, and --cluster")
            }
            State::Closed => "its code is gone, and every call to it fails".to_owned(),
            State::NotAProgram => "check the address".to_owned(),
            _ => return None,
        };
        Some(format!("`{address}` is {state}: {advice}"))
    }
}
