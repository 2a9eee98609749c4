//! A stand-in for a node and for the verifier. The accounts come from their formats' own encoders:
//! the loader's crate here, and the clients in `encoder/`.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use solana_loader_v3_interface::get_program_data_address;
use solana_loader_v3_interface::state::UpgradeableLoaderState;

use crate::http::{Reply, Request, Server};

pub(crate) const LOADER: &str = "BPFLoaderUpgradeab1e11111111111111111111111";
pub(crate) const SYSTEM: &str = "11111111111111111111111111111111";
pub(crate) const CODE: &[u8] = b"\x7fELF and then code";

/// From `printf '\x7fELF and then code' | sha256sum`.
pub(crate) const HASH: &str = "839ed283816d4c4e825f98e899772ba685112f3d96601845b45bd30f399f1766";

static ENCODED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("accounts.json")).unwrap());

#[derive(Default, Clone)]
pub(crate) struct Cluster {
    accounts: HashMap<String, (String, bool, Vec<u8>)>,
    /// The addresses that each names, the newest first.
    transactions: Vec<Vec<String>>,
    /// The verifier knows no program without it.
    pub verdict: Option<Value>,
}

pub(crate) fn program() -> &'static str {
    ENCODED["program"].as_str().unwrap()
}

pub(crate) fn key() -> &'static str {
    ENCODED["key"].as_str().unwrap()
}

pub(crate) fn encoded(name: &str, field: &str) -> &'static str {
    ENCODED["accounts"][name][field].as_str().unwrap()
}

pub(crate) fn program_data() -> String {
    get_program_data_address(&program().parse().unwrap()).to_string()
}

impl Cluster {
    pub(crate) fn deployed(authority: Option<&str>) -> Self {
        Self::running(authority, CODE)
    }

    pub(crate) fn running(authority: Option<&str>, code: &[u8]) -> Self {
        let header = |authority: Option<&str>| {
            let upgrade_authority_address = authority.map(|it| it.parse().unwrap());
            bincode::serialize(&UpgradeableLoaderState::ProgramData {
                slot: 4200,
                upgrade_authority_address,
            })
            .unwrap()
        };
        // As on chain, the last authority's bytes stay behind a header that names none.
        let mut data = [&header(Some(key())), code, &[0; 100]].concat();
        let own = header(authority);
        data[..own.len()].copy_from_slice(&own);
        let pointer = UpgradeableLoaderState::Program {
            programdata_address: program_data().parse().unwrap(),
        };
        Self::default()
            .with_account(program(), LOADER, true, bincode::serialize(&pointer).unwrap())
            .with_account(&program_data(), LOADER, false, data)
    }

    pub(crate) fn with_account(
        mut self,
        address: &str,
        owner: &str,
        executable: bool,
        data: Vec<u8>,
    ) -> Self {
        self.accounts.insert(address.to_owned(), (owner.to_owned(), executable, data));
        self
    }

    pub(crate) fn without(mut self, address: &str) -> Self {
        self.accounts.remove(address);
        self
    }

    pub(crate) fn with(self, name: &str) -> Self {
        self.with_changed(name, |_| {})
    }

    pub(crate) fn with_changed(self, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut data = BASE64_STANDARD.decode(encoded(name, "data")).unwrap();
        change(&mut data);
        self.with_account(encoded(name, "address"), encoded(name, "owner"), false, data)
    }

    /// An older one than those so far. The last address is the program that it calls.
    pub(crate) fn with_transaction(mut self, addresses: &[&str]) -> Self {
        self.transactions.push(addresses.iter().map(|it| (*it).to_owned()).collect());
        self
    }

    pub(crate) fn serve(self) -> Server {
        Server::start(move |request| self.answer(request))
    }

    pub(crate) fn answer(&self, Request { head, body }: &Request) -> Reply {
        if head.starts_with(&format!("get /status/{} ", program().to_lowercase())) {
            return self
                .verdict
                .clone()
                .map_or(Reply::status(404, json!({})), |it| Reply::status(200, it));
        }
        let (subject, options) = (&body["params"][0], &body["params"][1]);
        let result = match body["method"].as_str().unwrap() {
            "getMultipleAccounts" => {
                let found = subject
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| self.account(it.as_str().unwrap(), options));
                json!({"context": {"slot": 9000}, "value": found.collect::<Value>()})
            }
            "getSignaturesForAddress" => {
                let naming = self
                    .transactions
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.iter().any(|it| it == subject));
                naming.map(|(at, _)| json!({"signature": at.to_string(), "err": null})).collect()
            }
            "getTransaction" => {
                // All but the payer come from a lookup table, as they may in a versioned transaction.
                let all = &self.transactions[subject.as_str().unwrap().parse::<usize>().unwrap()];
                json!({
                    "transaction": {"message": {"accountKeys": all[..1], "instructions": [{"programIdIndex": all.len() - 1}]}},
                    "meta": {"loadedAddresses": {"writable": [], "readonly": all[1..]}},
                })
            }
            other => panic!("no stand-in for {other}"),
        };
        Reply::status(200, json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
    }

    fn account(&self, address: &str, options: &Value) -> Value {
        let Some((owner, executable, data)) = self.accounts.get(address) else {
            return Value::Null;
        };
        let length = options["dataSlice"]["length"]
            .as_u64()
            .map_or(data.len(), |it| data.len().min(it as usize));
        let data = [json!(BASE64_STANDARD.encode(&data[..length])), options["encoding"].clone()];
        json!({"owner": owner, "executable": executable, "data": data, "lamports": 1, "rentEpoch": u64::MAX, "space": null})
    }
}
