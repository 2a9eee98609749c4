//! A packet and its claims, as a file. Any later ares must read every version of it.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::packet::{Fact, Packet};
use super::premise::Motion;

const VERSION: u32 = 1;
const MAX_FACTS: usize = 100_000;
const MAX_PREMISES: usize = 2_000;
const MAX_NAME_BYTES: usize = 1_000;

pub(crate) struct PacketFile {
    pub title: String,
    pub packet: Packet,
    pub claims: Vec<Motion>,
}

#[derive(Deserialize)]
struct Header {
    ares_packet: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "ares_packet")]
    _version: u32,
    #[serde(default)]
    title: String,
    /// Pins the facts.
    hash: Option<String>,
    #[serde(default)]
    names: BTreeSet<String>,
    facts: Vec<Fact>,
    claims: Vec<Motion>,
}

impl PacketFile {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let Contents { title, hash, names, facts, claims, .. } = match from_json::<Header>(text)?
            .ares_packet
        {
            Some(VERSION) => from_json(text)?,
            Some(other) => {
                return Err(format!(
                    "it has version {other}, and this ares reads {VERSION}; upgrade ares"
                ));
            }
            None => {
                return Err(format!("it is not a packet: it lacks `\"ares_packet\": {VERSION}`"));
            }
        };
        let rivals =
            claims.iter().flat_map(|claim| &claim.alternatives).flat_map(|it| &it.premises);
        let premises: Vec<_> =
            claims.iter().flat_map(|claim| &claim.premises).chain(rivals).collect();
        if facts.len() > MAX_FACTS || premises.len().max(claims.len()) > MAX_PREMISES {
            return Err(format!(
                "it passes the limit of {MAX_FACTS} facts or {MAX_PREMISES} premises; split it"
            ));
        }
        let stated = facts.iter().flat_map(|fact| [&fact.subject].into_iter().chain(&fact.object));
        if stated.chain(&names).any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(format!(
                "a name is longer than {MAX_NAME_BYTES} bytes; put detail in `text`"
            ));
        }
        if claims.is_empty() {
            return Err("it holds no claim to judge; add one to `claims`".to_owned());
        }
        let packet = Packet::freeze(facts, names)?;
        match hash {
            Some(hash) if !hash.trim().eq_ignore_ascii_case(packet.hash()) => Err(format!(
                "its facts have changed since `hash` was set; they hash to {}",
                packet.hash()
            )),
            _ => Ok(Self { title, packet, claims }),
        }
    }
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}
