//! The phases that run the programs' binaries: to try findings, or to fuzz.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::artifact::Artifacts;
use crate::audit::analyzers::Analysis;
use crate::base::campaign::Budget;
use crate::base::finding::{Finding, Reproduced, Reproduction};
use crate::base::policy::Declared;
use crate::base::status::Progress;
use crate::input::chain::DeploymentReader;
use crate::input::workspace::Binary;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Proving {
    /// The one that the user named. It beats the code on chain, which beats a build in the target.
    pub binary: Option<Binary>,
    /// Where the only program is deployed, if not where its source says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "vm"), expect(dead_code, reason = "only the prover reads it"))]
pub(super) struct Prover {
    pub proving: Proving,
    pub features: Option<Vec<String>>,
    pub declared: Declared,
    /// Whether the target is a stranger's, so that a build which comes with it clears nothing.
    pub is_untrusted: bool,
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

#[cfg(not(feature = "vm"))]
impl Prover {
    pub(super) async fn run(&self, _: &Artifacts) -> Result<Vec<Finding>> {
        Err(crate::base::build::Feature::Vm.absence())
    }

    pub(super) async fn fuzz(&self, _: &Artifacts, _: Budget, _: Progress) -> Result<Analysis> {
        Err(crate::base::build::Feature::Vm.absence())
    }
}

#[cfg(feature = "vm")]
impl Prover {
    pub(super) async fn run(&self, inputs: &Artifacts) -> Result<Vec<Finding>> {
        let mut findings: Vec<_> = inputs.findings().cloned().collect();
        let is_trusted = !self.is_untrusted || self.proving.binary.is_some();
        self.with_subject(inputs, move |subject| {
            let results = crate::execute::solana::prove(subject, &findings);
            for (finding, result) in findings.iter_mut().zip(results) {
                if let Some(result) = result {
                    finding.weigh(Reproduction {
                        is_decisive: result.is_decisive && is_trusted,
                        ..result
                    });
                }
            }
            findings
        })
        .await
    }

    pub(super) async fn fuzz(
        &self,
        inputs: &Artifacts,
        budget: Budget,
        progress: Progress,
    ) -> Result<Analysis> {
        use crate::base::status::Outcome;
        use crate::execute::solana::{Fuzzed, fuzz};

        let Fuzzed { campaign, findings, gaps } =
            self.with_subject(inputs, move |it| fuzz(it, &budget, &*progress)).await?;
        let (outcome, detail) = match gaps.join(" ").trim_end_matches('.') {
            "" => (Outcome::Ok, "every instruction was reached".to_owned()),
            gaps if campaign.instructions.is_empty() => (Outcome::Failed, gaps.to_owned()),
            gaps => (Outcome::Degraded, gaps.to_owned()),
        };
        Ok(Analysis {
            findings,
            campaign: Some(campaign),
            ..Analysis::bare(crate::base::campaign::NAME, outcome, detail)
        })
    }
}
