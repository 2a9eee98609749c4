//! The settings of a run that reads a cluster.

use anyhow::{Context, Result};

use super::Settings;
use crate::input::chain::{self, Commitment};
use crate::system::net::{self, SecretUrl};

const MAINNET: &str = "https://api.mainnet-beta.solana.com";
const VERIFIER: &str = "https://verify.osec.io";

impl Settings {
    /// No error quotes a value, since it may be a URL with a key.
    pub(in crate::cli) fn of_chain(&self, cluster: Option<&str>) -> Result<chain::Settings> {
        let it = &self.variables;
        let from_variable = ["HELIUS_RPC_URL", "SOLANA_RPC_URL"]
            .into_iter()
            .find_map(|name| Some((name, it.get(name)?)));
        let node = match (cluster, from_variable) {
            (Some(cluster), _) => SecretUrl::parse(url_of(cluster.trim()))
                .ok()
                .context("--cluster must be mainnet, devnet, testnet, localnet or a URL")?,
            (_, Some((name, url))) => {
                SecretUrl::parse(&url).with_context(|| format!("{name} cannot be used"))?
            }
            _ => SecretUrl::parse(MAINNET)?,
        };
        // The default verifier knows only mainnet.
        let is_elsewhere = net::is_local(&node.0)
            || ["devnet", "testnet"].iter().any(|it| node.host().contains(it));
        let verifier = match it.get("ARES_VERIFIER_URL") {
            Some(word) if word.eq_ignore_ascii_case("off") => None,
            None if is_elsewhere => None,
            _ => Some(it.url("ARES_VERIFIER_URL", VERIFIER)?),
        };
        Ok(chain::Settings {
            node,
            verifier,
            commitment: it
                .parsed("SOLANA_COMMITMENT", "use confirmed or finalized")?
                .unwrap_or(Commitment::Finalized),
            time_limit: it.time("SOLANA_TIMEOUT_MS", 15)?,
        })
    }
}

fn url_of(cluster: &str) -> &str {
    match cluster.to_lowercase().as_str() {
        "mainnet" | "mainnet-beta" => MAINNET,
        "devnet" => "https://api.devnet.solana.com",
        "testnet" => "https://api.testnet.solana.com",
        "localnet" | "localhost" => "http://127.0.0.1:8899",
        _ => cluster,
    }
}
