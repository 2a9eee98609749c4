//! Foundry projects, as Slither sees them.

mod results;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use self::results::Scope;
use super::{Analysis, Analyzer, Outcome, Progress};
use crate::foundry::Foundry;
use crate::source::{Loss, Sources, counted};

const NAME: &str = "solidity";

pub(crate) struct Solidity {
    /// `None` unless the user allows the target's code to run.
    pub foundry: Option<Foundry>,
    /// Whether models are to be given the facts.
    pub with_dossiers: bool,
}

#[async_trait]
impl Analyzer for Solidity {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn analyze(&self, sources: Arc<Sources>, progress: Progress) -> Result<Analysis> {
        let skipped = |why: &str| Ok(Analysis::bare(NAME, Outcome::Skipped, why.to_owned()));
        let foundry = match &self.foundry {
            _ if !sources.has_solidity() => return skipped("there is no Solidity"),
            None => return skipped("Solidity is built to be read, which needs --allow-build"),
            Some(foundry) => foundry,
        };
        ensure!(
            !sources.foundry_projects.is_empty(),
            "there is no foundry.toml, and ares reads Solidity only in Foundry projects"
        );
        let (mut analysis, mut tests) =
            (Analysis::bare(NAME, Outcome::Ok, String::new()), Vec::new());
        for folder in &sources.foundry_projects {
            let place = || format!("the Foundry project in `{folder}`");
            let project = foundry.open(folder).await?;
            progress("building the Solidity, and running its tests");
            match project.preflight().await.with_context(place)? {
                Ok(outcome) => tests.push(outcome),
                Err(stop) => analysis.status.losses.push(Loss {
                    path: folder.clone(),
                    line: None,
                    reason: format!("{stop:#}"),
                }),
            }
            progress("running Slither");
            let stop = analysis.status.losses.iter().find(|loss| loss.path == *folder);
            let place =
                || stop.iter().fold(place(), |place, stop| format!("{place}: {}", stop.reason));
            let (detections, contracts) = project.slither().await.with_context(place)?;
            let scope = Scope { sources: &sources, folder };
            analysis
                .findings
                .extend(detections.iter().filter_map(|it| scope.finding(it, &contracts)));
            analysis.programs.extend(contracts.iter().filter_map(|it| scope.coverage(it)));
            let dossiers = contracts.iter().flat_map(|it| scope.dossiers(it));
            analysis.dossiers.extend(dossiers.filter(|_| self.with_dossiers));
        }
        let functions = analysis.programs.iter().map(|contract| contract.instructions).sum();
        let found = format!(
            "{} in {}",
            counted(functions, "function"),
            counted(analysis.programs.len(), "contract")
        );
        let stops = analysis.status.losses.iter().map(|loss| loss.reason.clone());
        analysis.status.detail =
            [found].into_iter().chain(tests).chain(stops).collect::<Vec<_>>().join("; ");
        if !analysis.status.losses.is_empty() {
            analysis.status.outcome = Outcome::Degraded;
        }
        Ok(analysis)
    }
}
