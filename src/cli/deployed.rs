//! The arguments that name a deployed program, and its source as the chain records it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::execution::read_binary;
use super::options::{Opened, SourceArgs, TargetArgs};
use super::progress::Indicator;
use super::settings::Settings;
use crate::base::build::Feature;
use crate::input::chain::{Address, DeploymentReader, executable_hash};
use crate::input::workspace::{FROM_HTTPS, Snapshot};

#[derive(Args, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Deployed program")]
pub(super) struct DeployedArgs {
    /// Read the program at this address from a cluster
    #[arg(long, value_name = "ADDRESS")]
    pub program: Option<Address>,

    /// mainnet, devnet, testnet, localnet or a URL [default: SOLANA_RPC_URL, else mainnet]
    #[arg(long, value_name = "NAME", requires = "program")]
    pub cluster: Option<String>,

    /// The multisig or governance that should control upgrades, if ares cannot find it
    #[arg(long, value_name = "ADDRESS", requires = "program")]
    multisig: Option<Address>,

    /// A build of the program, to compare with the code on chain or for an audit to run
    #[arg(long, value_name = "FILE")]
    pub binary: Option<PathBuf>,

    /// Clone the commit that the program's build record names, and read that
    #[arg(long, requires = "program")]
    #[arg(conflicts_with_all = ["path", "source", "rev", "subdir", "root"])]
    fetch_source: bool,
}

impl DeployedArgs {
    pub(super) fn has_source(&self, source: &TargetArgs) -> bool {
        self.fetch_source || source.is_given() || self.program.is_none()
    }

    /// The source, the address, or both.
    pub(super) async fn open(
        self,
        source: TargetArgs,
        reading: &SourceArgs,
        settings: &Settings,
        command: &str,
    ) -> Result<Opened> {
        let Some(program) = self.program else { return source.open(reading, command) };
        Feature::Network.require()?;
        ensure!(
            !reading.offline,
            "--offline forbids reading a cluster; leave out one of it and --program"
        );
        let binary = self.binary.as_deref().map(read_binary).transpose()?;
        let local_hash = binary.map(|binary| executable_hash(&binary.code));
        let deployment_reader = Arc::new(DeploymentReader::new(
            program,
            self.multisig,
            local_hash,
            settings.of_chain(self.cluster.as_deref())?,
        ));
        let is_trusted = source.trust_ignores;
        let mut opened =
            if source.is_given() { source.open(reading, command)? } else { Opened::default() };
        if self.fetch_source {
            match recorded_source(&deployment_reader, reading, is_trusted).await {
                Ok(fetched) => opened = fetched,
                Err(error) => {
                    opened.request.unfetched =
                        Some(format!("the source was not fetched: {error:#}"))
                }
            }
        }
        opened.request.deployment_reader = Some(deployment_reader);
        Ok(opened)
    }
}

async fn recorded_source(
    deployment_reader: &DeploymentReader,
    reading: &SourceArgs,
    is_trusted: bool,
) -> Result<Opened> {
    let indicator = Indicator::start();
    indicator.progress()("reading the chain");
    let deployment =
        deployment_reader.deployment().await.ok().context("the chain could not be read")?;
    let build_source = deployment
        .build
        .build_source()
        .context("the program has no build record; give --source")?;
    build_source.check()?;
    indicator.progress()("fetching the source");
    let folder = build_source.value("--mount-path").unwrap_or_default();
    let (snapshot, origin) =
        Snapshot::fetch(build_source.git_url, build_source.commit, folder, FROM_HTTPS)?;
    // A branch or a tag can be named like a short hash.
    ensure!(
        origin.commit.starts_with(&build_source.commit.to_lowercase()),
        "the repository gave another commit"
    );
    let mut opened = reading.open(&snapshot.path(), is_trusted)?.fetched(snapshot, origin);
    let built_with = build_source
        .value("--features")
        .map(|list| list.split([',', ' ']).map(str::to_owned).collect());
    opened.request.features = opened.request.features.or(built_with);
    Ok(opened)
}
