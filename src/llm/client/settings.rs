//! How to reach models. All of it comes from the user, and none from the target.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use strum::EnumString;
use url::Url;

use super::agent_variables::agent_keys;
use super::{Prices, Runner};

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub base_url: Url,
    pub key: Option<SecretString>,
    pub dialect: Dialect,
    /// The first, then its fallbacks.
    pub models: Vec<String>,
    pub referrer: String,
    pub allows_retention: bool,
    /// For one request, from start to end.
    pub time_limit: Duration,
    pub max_tokens: usize,
    /// The turns with tools that one task may take.
    pub max_turns: usize,
    pub concurrency: usize,
    /// For the calls whose reply states no cost.
    pub prices: Prices,
    pub cache: Option<PathBuf>,
    pub programs: BTreeMap<Runner, PathBuf>,
    pub program_time_limit: Duration,
    /// For the agents that can run commands. `None` if the user did not allow that.
    pub sandbox: Option<crate::system::sandbox::Sandbox>,
    pub search_url: Url,
    pub search_key: Option<SecretString>,
}

impl Settings {
    pub(super) fn secrets(&self) -> crate::system::net::Secrets {
        self.key.iter().chain(&self.search_key).cloned().chain(agent_keys()).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum Dialect {
    OpenRouter,
    /// Without OpenRouter's own fields, which some servers refuse.
    OpenAi,
}
