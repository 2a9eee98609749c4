//! Which source a deployed program is said to come from, and whether its hash bears that out.

use anyhow::{Result, anyhow};
use borsh::BorshDeserialize;
use serde::{Deserialize, Serialize};
use url::Url;

use super::account::Accounts;
use super::{Address, Settings};
use crate::base::text::clipped;
use crate::system::net::{self, Client, Request, RequestError};

const REGISTRY: Address = Address::known("verifycLy8mB96wd9wqq3WDXQwM4oU6r42Th37Db9fC");

/// Anyone can write a record. These are the verifier's own keys, tried after the authority.
pub(super) const VERIFIER_KEYS: [Address; 3] = [
    Address::known("9VWiUUhgNoRwTH5NVehYJEDwcotwYX3VgW4MChiHPAqU"),
    Address::known("CyJj5ejJAUveDXnLduJbkvwjxcmWJNqCuB9DR7AExrHn"),
    Address::known("5vJwnLeyjV8uNJSp1zn7VLW8GwiQbcsQbGaVSwRmkE4r"),
];
const MAX_TEXT_CHARS: usize = 300;
const MAX_ARGUMENTS: usize = 32;
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Build {
    pub status: BuildStatus,
    /// The upgrade authority's first. A record holds no hash, and so proves nothing.
    pub records: Vec<Record>,
    /// `None` if it was not asked, or gave no answer.
    pub verifier: Option<Verdict>,
    pub local: Option<LocalBuild>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BuildStatus {
    /// The verifier's build has the hash of the code that runs now.
    Verified,
    /// The verifier's build has another.
    Differs,
    #[default]
    Unverified,
}

#[derive(Debug, Clone, BorshDeserialize, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(skip, default = "zero")]
    program: Address,
    pub signer: Address,
    #[serde(skip)]
    _tool_version: String,
    pub git_url: String,
    pub commit: String,
    /// Of `solana-verify`.
    pub arguments: Vec<String>,
    pub deployed_slot: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub is_verified: bool,
    pub executable_hash: Option<String>,
    pub repo_url: Option<String>,
    pub commit: Option<String>,
    pub last_verified_at: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LocalBuild {
    pub hash: String,
    pub matches: bool,
}

/// Where the source is said to be. The audited party chose all of it.
pub(crate) struct BuildSource<'b> {
    pub git_url: &'b str,
    pub commit: &'b str,
    arguments: &'b [String],
}

fn zero() -> Address {
    Address::ZERO
}

pub(super) fn record_address(program: Address, signer: Address) -> Address {
    REGISTRY.derive(&[b"otter_verify", signer.bytes(), program.bytes()])
}

impl Record {
    pub(super) fn read(program: Address, signer: Address, accounts: &Accounts) -> Option<Self> {
        let account = accounts.get(record_address(program, signer))?;
        let mut record: Self = account.read_anchor(REGISTRY, "account:BuildParams")?;
        record.arguments.truncate(MAX_ARGUMENTS);
        for text in record.arguments.iter_mut().chain([&mut record.git_url, &mut record.commit]) {
            *text = clipped(text, MAX_TEXT_CHARS);
        }
        (record.program == program && record.signer == signer).then_some(record)
    }
}

impl Verdict {
    /// `None` if it has no page for the program.
    pub(super) async fn ask(
        verifier: &Url,
        program: Address,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let url = format!("{}/status/{program}", verifier.as_str().trim_end_matches('/'));
        let client = Client::new(verifier, settings.time_limit)?;
        let mut verdict: Self = match client.json(&Request::get(&url, MAX_ANSWER_BYTES)).await {
            Err(RequestError { status: Some(404), .. }) => return Ok(None),
            answer => {
                answer.map_err(|it| anyhow!("the verifier at {verifier} failed: {}", it.cause))?
            }
        };
        let Self { executable_hash, repo_url, commit, last_verified_at, .. } = &mut verdict;
        for text in [executable_hash, repo_url, commit, last_verified_at] {
            *text = text.take().map(|it| clipped(&it, MAX_TEXT_CHARS)).filter(|it| !it.is_empty());
        }
        Ok(Some(verdict))
    }
}

impl Build {
    /// The verifier caches its answer, so only a `hash` from this moment says what runs.
    pub(super) fn new(
        hash: &str,
        records: Vec<Record>,
        verifier: Option<Verdict>,
        local_hash: Option<String>,
    ) -> Self {
        let built =
            verifier.as_ref().and_then(|it| Some((it.executable_hash.as_ref()?, it.is_verified)));
        let status = match built {
            Some((built, _)) if !built.eq_ignore_ascii_case(hash) => BuildStatus::Differs,
            Some((_, true)) => BuildStatus::Verified,
            _ => BuildStatus::Unverified,
        };
        let local = local_hash.map(|local| LocalBuild { matches: local == hash, hash: local });
        Self { status, records, verifier, local }
    }

    /// What was verified comes before what is only recorded.
    pub(crate) fn build_source(&self) -> Option<BuildSource<'_>> {
        let Some(commit) = self.verified_commit() else {
            return self.records.first().map(BuildSource::of);
        };
        let record = self.records.iter().find(|record| record.commit == commit);
        // The verifier links to the commit's page.
        let named =
            self.verifier.as_ref()?.repo_url.as_ref().and_then(|url| url.split("/tree/").next());
        let git_url = named.or(record.map(|it| &*it.git_url))?;
        Some(BuildSource { git_url, commit, arguments: record.map_or(&[], |it| &it.arguments) })
    }

    pub(crate) fn verified_commit(&self) -> Option<&str> {
        let commit = self.verifier.as_ref()?.commit.as_deref()?;
        (self.status == BuildStatus::Verified && is_commit(commit)).then_some(commit)
    }
}

impl<'b> BuildSource<'b> {
    fn of(Record { git_url, commit, arguments, .. }: &'b Record) -> Self {
        Self { git_url, commit, arguments }
    }

    /// Other schemes reach local files or use the user's keys, and a branch can move.
    pub(crate) fn check(&self) -> Result<()> {
        let is_plain = self.git_url.starts_with("https://") && net::endpoint(self.git_url).is_ok();
        anyhow::ensure!(is_plain, "the recorded repository is not a plain https:// URL");
        anyhow::ensure!(is_commit(self.commit), "the record names no commit by its hash");
        Ok(())
    }

    /// Of an option such as `--mount-path`.
    pub(crate) fn value(&self, option: &str) -> Option<&'b str> {
        let mut words = self.arguments.iter().flat_map(|argument| argument.splitn(2, '='));
        words.find(|word| *word == option).and_then(|_| words.next())
    }
}

fn is_commit(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
