//! Gathers what the VM is to run: each program's binary, its neighbours, and a cluster's accounts.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::artifact::Artifacts;
use super::prove::{Prover, Proving};
use crate::analysis::engine::facts::Program;
use crate::execute::solana::{Cluster, Subject};
use crate::input::chain::{Account, Address, DeploymentReader};
use crate::input::workspace::{Binary, Target};

struct Reading(Arc<DeploymentReader>, Handle);

impl Prover {
    pub(super) async fn with_subject<T: Send + 'static>(
        &self,
        inputs: &Artifacts,
        work: impl FnOnce(&Subject) -> T + Send + 'static,
    ) -> Result<T> {
        let (sources, target) = (inputs.sources()?.clone(), inputs.target()?.cloned());
        let programs =
            inputs.analyses().flat_map(|it| &it.programs).filter(|it| it.framework != "foundry");
        let count = programs.count();
        let Self {
            proving: Proving { binary: named, address },
            features,
            declared,
            deployment_reader,
            ..
        } = self.clone();
        anyhow::ensure!(
            count <= 1 || address.is_none() || named.is_some(),
            "--program-id fits one program, and there are {count}; give that one's folder"
        );
        let is_alone = count == 1;
        let fits = |it: &&Binary| {
            is_alone || sources.packages.iter().any(|own| own.binary_name() == it.file_name)
        };
        if let Some(stray) = named.as_ref().filter(|it| !fits(it)) {
            tracing::warn!(
                "--binary {} has the name of no program here, and is not run",
                stray.origin
            );
        }
        let deployed = match &deployment_reader {
            Some(deployment_reader) => deployment_reader.binary().await,
            None => None,
        };
        let reading = deployment_reader
            .filter(|_| deployed.is_some())
            .map(|it| Reading(it, Handle::current()));
        let run = move || {
            let binaries = |program: &Program| {
                let package = &sources.packages[program.package];
                let (name, file_name) = (&program.name, package.binary_name());
                let declared =
                    program.instructions.iter().find_map(|it| it.wire.address.as_deref());
                let named = named.clone().filter(|it| is_alone || it.file_name == file_name);
                let deployed =
                    deployed.clone().filter(|it| is_alone || it.address.as_deref() == declared);
                let address = address
                    .clone()
                    .filter(|_| is_alone || named.is_some())
                    .or(deployed.as_ref().and_then(|it| it.address.clone()));
                let built =
                    || target.as_ref().context("there is no source")?.built(package, &sources);
                let deployed = deployed.map(|it| Binary { file_name: file_name.clone(), ..it });
                let binary = named.or(deployed).map_or_else(built, Ok).map_err(|error| {
                    format!(
                        "`{name}` has no binary to run: {error}. Build it with `cargo build-sbf`, \
                         or give --program, or a --binary named `{file_name}`."
                    )
                });
                binary.map(|binary| Binary { address, ..binary })
            };
            work(&Subject {
                sources: &sources,
                features,
                declared: &declared,
                binaries: &binaries,
                neighbours: target.as_ref().map(Target::neighbours).unwrap_or_default(),
                cluster: reading.as_ref().map(|it| it as &dyn Cluster),
            })
        };
        Ok(tokio::task::spawn_blocking(run).await?)
    }
}

impl Reading {
    fn wait(&self, read: impl Future<Output = Result<Vec<Account>>>) -> Vec<Account> {
        self.1.block_on(read).unwrap_or_else(|error| {
            tracing::warn!("some accounts on chain are left out: {error:#}");
            Vec::new()
        })
    }
}

impl Cluster for Reading {
    fn owned(&self) -> Vec<Account> {
        self.wait(self.0.owned_accounts())
    }

    fn accounts(&self, addresses: &[[u8; 32]]) -> Vec<Account> {
        let addresses: Vec<_> = addresses.iter().copied().map(Address::from_bytes).collect();
        self.wait(self.0.accounts(&addresses))
    }
}
