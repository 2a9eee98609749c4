//! The phase that runs findings against the program's binary.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::artifact::Artifacts;
use crate::base::finding::{Finding, Reproduced, Reproduction};
use crate::input::chain::DeploymentReader;
use crate::input::workspace::Binary;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Proving {
    /// The one that the user named. It beats the code on chain, which beats a build in the target.
    pub binary: Option<Binary>,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "vm"), expect(dead_code, reason = "only the prover reads it"))]
pub(super) struct Prover {
    pub proving: Proving,
    pub features: Option<Vec<String>>,
    pub deployment_reader: Option<Arc<DeploymentReader>>,
}

/// Gives an outcome to each finding that has none by now.
pub(super) fn fill_in(finding: &mut Finding) {
    let why = match finding.location.as_ref().is_some_and(|it| it.file.ends_with(".sol")) {
        true => "Solidity is tested under --deep, and only for results of some impact.",
        false => "ares builds no call for this kind of result.",
    };
    finding.reproduction.get_or_insert_with(|| Reproduction::bare(Reproduced::Unsupported, why));
}

impl Prover {
    #[cfg(not(feature = "vm"))]
    pub(super) async fn run(&self, _: &Artifacts) -> Result<Vec<Finding>> {
        Err(crate::base::build::Feature::Vm.absence())
    }

    #[cfg(feature = "vm")]
    pub(super) async fn run(&self, inputs: &Artifacts) -> Result<Vec<Finding>> {
        use crate::analysis::engine::facts::Program;

        let (sources, target) = (inputs.sources()?.clone(), inputs.target()?.cloned());
        let mut findings: Vec<_> = inputs.findings().cloned().collect();
        let programs =
            inputs.analyses().flat_map(|it| &it.programs).filter(|it| it.framework != "foundry");
        let is_alone = programs.count() == 1;
        let (named, features) = (self.proving.binary.clone(), self.features.clone());
        let fits = |it: &&Binary| {
            is_alone || sources.packages.iter().any(|own| own.binary_name() == it.file_name)
        };
        if let Some(stray) = named.as_ref().filter(|it| !fits(it)) {
            tracing::warn!(
                "--binary {} has the name of no program here, and is not run",
                stray.origin
            );
        }
        let deployed = match &self.deployment_reader {
            Some(deployment_reader) => deployment_reader.binary().await,
            None => None,
        };
        let work = move || {
            let binaries = |program: &Program| {
                let package = &sources.packages[program.package];
                let declared =
                    program.instructions.iter().find_map(|it| it.wire.address.as_deref());
                let named =
                    named.clone().filter(|it| is_alone || it.file_name == package.binary_name());
                let deployed =
                    deployed.clone().filter(|it| is_alone || it.address.as_deref() == declared);
                let built = || {
                    anyhow::Context::context(target.as_ref(), "there is no source")?
                        .built(package, &sources)
                };
                let deployed = deployed.map(|it| Binary { file_name: package.binary_name(), ..it });
                let binary = named.or(deployed).map_or_else(built, Ok);
                binary.map_err(|error| no_binary(&program.name, &package.binary_name(), &error))
            };
            let results = crate::execute::prove::prove(&sources, features, &findings, &binaries);
            for (finding, result) in findings.iter_mut().zip(results) {
                result.into_iter().for_each(|result| finding.weigh(result));
            }
            findings
        };
        Ok(tokio::task::spawn_blocking(work).await?)
    }
}

#[cfg(feature = "vm")]
fn no_binary(program: &str, file_name: &str, error: &anyhow::Error) -> String {
    format!(
        "`{program}` has no binary to run: {error}. Build it with `cargo build-sbf`, or give \
         --program, or a --binary named `{file_name}`."
    )
}
