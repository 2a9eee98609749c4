//! JSON-RPC to a node. Its URL may hold a key, so only the host is ever shown.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::account::{Account, Accounts};
use super::{Address, Settings};
use crate::base::text::clipped;
use crate::system::net::{self, Client, Request, RequestError, Secrets};

pub(super) const MAX_ADDRESSES: usize = 100;

/// Four accounts of the largest size, in base64.
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 200;

/// The node is unhealthy or behind, or it throttles.
const PASSING_CODES: [i64; 4] = [-32005, -32016, -32429, 429];

pub(super) struct Node {
    pub host: String,
    url: Url,
    client: Client,
    commitment: Commitment,
    secrets: Secrets,
}

#[derive(Debug, Clone, Copy, serde::Serialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub(crate) enum Commitment {
    Confirmed,
    Finalized,
}

/// The addresses that a transaction names.
pub(super) struct Transaction {
    pub accounts: Vec<Address>,
    /// The programs that it calls itself.
    pub programs: Vec<Address>,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    result: Value,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Encoded {
    owner: Address,
    #[serde(default)]
    lamports: u64,
    executable: bool,
    data: (String, String),
}

impl Node {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let url = settings.node.0.clone();
        Ok(Self {
            host: settings.node.host().to_owned(),
            client: Client::new(&url, settings.time_limit)?,
            commitment: settings.commitment,
            secrets: settings.node.secrets(),
            url,
        })
    }

    /// All from one slot, which is returned too. `first_bytes` cuts each account's data short.
    pub(super) async fn accounts(
        &self,
        addresses: &[Address],
        first_bytes: Option<usize>,
    ) -> Result<(u64, Accounts)> {
        #[derive(Deserialize)]
        struct Found {
            context: Slot,
            value: Vec<Option<Encoded>>,
        }
        #[derive(Deserialize)]
        struct Slot {
            slot: u64,
        }
        let mut options = json!({"encoding": "base64", "commitment": self.commitment});
        if let Some(length) = first_bytes {
            options["dataSlice"] = json!({"offset": 0, "length": length});
        }
        let Found { context, value } =
            self.call("getMultipleAccounts", json!([addresses, options])).await?;
        ensure!(value.len() == addresses.len(), "{} left accounts out of its answer", self.host);
        let found = addresses.iter().zip(value).filter_map(|(address, it)| Some((*address, it?)));
        let decoded = found.map(|(address, account)| self.decode(address, account));
        Ok((context.slot, Accounts(decoded.collect::<Result<_>>()?)))
    }

    #[cfg(feature = "vm")]
    pub(super) async fn owned_by(&self, program: Address) -> Result<Vec<Account>> {
        #[derive(Deserialize)]
        struct Entry {
            pubkey: Address,
            account: Encoded,
        }
        let options = json!({"encoding": "base64", "commitment": self.commitment});
        let entries: Vec<Entry> =
            self.call("getProgramAccounts", json!([program, options])).await?;
        entries.into_iter().map(|it| self.decode(it.pubkey, it.account)).collect()
    }

    fn decode(&self, address: Address, account: Encoded) -> Result<Account> {
        let Encoded { owner, lamports, executable, data } = account;
        let data = BASE64_STANDARD.decode(data.0).ok().filter(|_| data.1 == "base64");
        let data = data.with_context(|| format!("{} sent data that is not base64", self.host))?;
        Ok(Account { address, owner, lamports, executable, data })
    }

    /// Of the transactions that name the address, the newest first.
    pub(super) async fn signatures(&self, address: Address, limit: usize) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Entry {
            signature: String,
        }
        let options = json!({"limit": limit, "commitment": self.commitment});
        let entries: Vec<Entry> =
            self.call("getSignaturesForAddress", json!([address, options])).await?;
        Ok(entries.into_iter().take(limit).map(|entry| entry.signature).collect())
    }

    /// Empty if the node no longer has it.
    pub(super) async fn transaction(&self, signature: &str) -> Result<Transaction> {
        /// More than a transaction can hold.
        const MAX_ITEMS: usize = 256;
        let options = json!({
            "encoding": "json",
            "commitment": self.commitment,
            "maxSupportedTransactionVersion": 1,
        });
        let found: Value = self.call("getTransaction", json!([signature, options])).await?;
        let (message, loaded) =
            (&found["transaction"]["message"], &found["meta"]["loadedAddresses"]);
        let items = |list: &Value| list.as_array().cloned().into_iter().flatten().take(MAX_ITEMS);
        let lists = [&message["accountKeys"], &loaded["writable"], &loaded["readonly"]];
        let keys = lists.into_iter().flat_map(items).take(MAX_ITEMS);
        let accounts: Vec<Address> = keys.filter_map(|key| key.as_str()?.parse().ok()).collect();
        let programs = items(&message["instructions"])
            .filter_map(|it| accounts.get(it["programIdIndex"].as_u64()? as usize).copied());
        Ok(Transaction { programs: programs.collect(), accounts })
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        tracing::debug!(host = self.host, method, "asking the node");
        let result = net::retrying(|| self.send(&body), |error| error.retry_after).await;
        let result = result.map_err(|RequestError { cause, .. }| {
            let cause = clipped(&self.secrets.scrub(&cause), MAX_MESSAGE_CHARS);
            anyhow!("{} failed on {method}: {cause}", self.host)
        })?;
        T::deserialize(result)
            .map_err(|_| anyhow!("{} gave a malformed answer to {method}", self.host))
    }

    async fn send(&self, body: &Value) -> Result<Value, RequestError> {
        let request = Request::post(self.url.as_str(), body, MAX_REPLY_BYTES);
        let Reply { result, error } = self.client.json_once(&request).await?;
        let Some(error) = error else { return Ok(result) };
        let is_passing = error["code"].as_i64().is_some_and(|code| PASSING_CODES.contains(&code));
        let message = error["message"].as_str().unwrap_or("");
        let lasting = RequestError::lasting(format!("error {}, {message}", error["code"]));
        Err(RequestError { retry_after: is_passing.then_some(Duration::ZERO), ..lasting })
    }
}
