//! Foundry projects, as Slither sees them.

mod results;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use regex::Regex;

use self::results::Scope;
use super::{Analysis, Analyzer};
use crate::base::source::{Loss, SourceFile, Sources};
use crate::base::status::{Outcome, Progress};
use crate::base::text::counted;
use crate::execute::foundry::Foundry;

const NAME: &str = "solidity";
const MAX_QUOTED_LOSSES: usize = 5;

/// Comments and strings match too, so that a name is captured only outside them.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\n])*"|'(?:\\.|[^'\n])*'|\bcontract\s+([\w$]+)"#)
        .expect("the pattern is valid")
});

pub(crate) struct Solidity {
    /// `None` unless the user allows the target's code to run.
    pub foundry: Option<Foundry>,
    /// Whether models are to be given the facts.
    pub with_evidence: bool,
}

struct Gathered {
    analysis: Analysis,
    /// What came of each project's own tests.
    tests: Vec<String>,
    compiled: Vec<String>,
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
        let mut gathered = Gathered {
            analysis: Analysis::bare(NAME, Outcome::Ok, String::new()),
            tests: Vec::new(),
            compiled: Vec::new(),
        };
        for folder in &sources.foundry_projects {
            let added = gathered.add(foundry, Scope { sources: &sources, folder }, &progress).await;
            match added.with_context(|| format!("the Foundry project in `{folder}`")) {
                Err(error) if sources.foundry_projects.len() > 1 => gathered.lose(folder, &error),
                added => added?,
            }
        }
        let Gathered { mut analysis, tests, compiled } = gathered;
        analysis.all_evidence.retain(|_| self.with_evidence);
        if analysis.status.losses.is_empty() {
            analysis
                .status
                .losses
                .extend(sources.files.iter().filter_map(|file| left_out(file, &compiled)));
        }
        let functions = analysis.programs.iter().map(|contract| contract.instructions).sum();
        let found = format!(
            "{} in {}",
            counted(functions, "function"),
            counted(analysis.programs.len(), "contract")
        );
        let stops =
            analysis.status.losses.iter().take(MAX_QUOTED_LOSSES).map(|loss| loss.reason.clone());
        analysis.status.detail =
            [found].into_iter().chain(tests).chain(stops).collect::<Vec<_>>().join("; ");
        if !analysis.status.losses.is_empty() {
            analysis.status.outcome = Outcome::Degraded;
        }
        Ok(analysis)
    }
}

impl Gathered {
    async fn add(
        &mut self,
        foundry: &Foundry,
        scope: Scope<'_>,
        progress: &Progress,
    ) -> Result<()> {
        let project = foundry.open(scope.folder).await?;
        progress("building the Solidity, and running its tests");
        let tested = project.preflight().await?;
        progress("running Slither");
        let found = project.slither().await.map_err(|error| match &tested {
            Ok(_) => error,
            Err(stop) => error.context(format!("{stop:#}")),
        })?;
        match tested {
            Ok(outcome) => self.tests.push(outcome),
            Err(stop) => self.lose(scope.folder, &stop),
        }
        let (analysis, contracts) = (&mut self.analysis, &found.contracts);
        analysis
            .findings
            .extend(found.detections.iter().filter_map(|it| scope.finding(it, contracts)));
        analysis.programs.extend(contracts.iter().filter_map(|it| scope.coverage(it)));
        analysis.all_evidence.extend(contracts.iter().flat_map(|it| scope.all_evidence(it)));
        self.compiled.extend(found.compiled);
        Ok(())
    }

    fn lose(&mut self, folder: &str, cause: &anyhow::Error) {
        let loss = Loss { path: folder.to_owned(), line: None, reason: format!("{cause:#}") };
        self.analysis.status.losses.push(loss);
    }
}

/// A project's own settings choose what Forge compiles.
fn left_out(file: &SourceFile, compiled: &[String]) -> Option<Loss> {
    let is_product =
        file.is_solidity() && !file.path.ends_with(".t.sol") && !file.path.ends_with(".s.sol");
    let text = if is_product { file.text.as_str() } else { "" };
    let mut names = DECLARATION.captures_iter(text).filter_map(|it| Some(it.get(1)?.as_str()));
    let name = names.find(|name| compiled.iter().all(|it| it != name))?;
    let reason = format!("Forge did not compile `{name}`; check `src` and `skip` in foundry.toml");
    Some(Loss { path: file.path.clone(), line: None, reason })
}
