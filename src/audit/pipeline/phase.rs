//! What each node of the graph does with its inputs.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::artifact::{Artifact, Artifacts};
use super::cross_check::cross_check;
use super::{Request, memorize, merge, prove, reason, scope, verify};
use crate::analysis::engine;
use crate::audit::analyzers::{Analysis, Analyzer, EngineAnalyzer};
use crate::audit::report::Report;
use crate::base::campaign::Budget;
use crate::base::engagement::Engagement;
use crate::base::policy::{Config, Screening};
use crate::base::source::Sources;
use crate::base::status::{Outcome, Progress};
use crate::input::workspace::{Origin, Target};
use crate::llm::reasoning::{self, Reasoning};
use crate::memory::AuditMemory;

pub(super) enum Phase {
    Intake(Box<Request>),
    LoadSource(Box<Loading>),
    Analyze(Arc<dyn Analyzer>),
    Merge,
    Verify,
    Prove(prove::Prover),
    Fuzz(prove::Prover, Budget),
    Reason(reason::Step, Arc<Reasoning>, Box<EngineAnalyzer>),
    Memorize(memorize::Step, Arc<AuditMemory>),
    Screen(Screening),
    Report(Box<Reporting>),
}

#[derive(Clone)]
pub(super) struct Loading {
    /// Set if they are read already.
    pub sources: Option<Arc<Sources>>,
    pub config: Option<Config>,
    pub with_documents: bool,
}

#[derive(Clone)]
pub(super) struct Reporting {
    pub origin: Option<Origin>,
    pub config: Option<Config>,
    pub is_proved: bool,
    /// Set if the report is a document for people, or the auditor has written part of it.
    pub engagement: Option<Engagement>,
}

impl Phase {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Intake(_) => "intake",
            Self::LoadSource(_) => "load-source",
            Self::Analyze(analyzer) => analyzer.name(),
            Self::Merge => "merge",
            Self::Verify => "verify",
            Self::Prove(_) => "prove",
            Self::Fuzz(..) => "fuzz",
            Self::Reason(step, ..) => step.into(),
            Self::Memorize(step, _) => step.into(),
            Self::Screen(_) => "screen",
            Self::Report(_) => "report",
        }
    }

    /// Whether its output depends on what no input shows, so that a resumed run must repeat it:
    /// the checkout, the program's binary, or decisions that were made meanwhile.
    pub(super) fn reads_local_state(&self) -> bool {
        match self {
            Self::Intake(_) | Self::LoadSource(_) | Self::Prove(_) | Self::Fuzz(..) => true,
            Self::Memorize(step, _) => *step != memorize::Step::Background,
            _ => false,
        }
    }

    pub(super) async fn run(&self, inputs: Artifacts, progress: Progress) -> Result<Artifact> {
        Ok(match self {
            Self::Intake(request) => {
                let locate = |source| Target::locate(source, request.root.as_deref());
                Artifact::Target(request.source.as_deref().map(locate).transpose()?)
            }
            Self::LoadSource(loading) => {
                let Loading { sources, config, with_documents } = (**loading).clone();
                if let Some(sources) = sources {
                    return Ok(Artifact::Sources(sources));
                }
                progress("reading the source");
                engine::prepare();
                let target = inputs.target()?.cloned();
                let read = move |target: Target| {
                    let documents = with_documents.then(|| target.documents(config.as_ref()));
                    Sources { documents: documents.unwrap_or_default(), ..target.load() }
                };
                let load = move || target.map(read).unwrap_or_default();
                Artifact::Sources(tokio::task::spawn_blocking(load).await?.into())
            }
            Self::Analyze(analyzer) => {
                let sources = inputs.sources()?.clone();
                let analysis = analyze(analyzer.clone(), sources, progress).await;
                if let Some(mistake) = &analysis.mistake {
                    bail!(
                        "cannot use `{}` (--no-ignores disregards it): {mistake}",
                        Config::FILE_NAME
                    );
                }
                Artifact::Analysis(analysis)
            }
            Self::Merge => {
                let claims = inputs.analyses().flat_map(|analysis| &analysis.findings).cloned();
                Artifact::Findings(merge::merge(claims, inputs.sources()?))
            }
            Self::Verify => {
                Artifact::Findings(inputs.findings().cloned().map(verify::rule_on).collect())
            }
            Self::Prove(prover) => {
                progress("running the findings");
                Artifact::Findings(prover.run(&inputs).await?)
            }
            Self::Fuzz(prover, budget) => {
                Artifact::Analysis(prover.fuzz(&inputs, budget.clone(), progress).await?)
            }
            Self::Reason(step, reasoning, engine) => {
                reason::run(*step, reasoning, engine, &inputs, &progress).await?
            }
            Self::Memorize(step, audit_memory) => {
                progress("using the store");
                memorize::run(*step, audit_memory, &inputs).await?
            }
            Self::Screen(screening) => Artifact::Screened(
                screening.screen(inputs.findings().cloned().collect(), inputs.sources()?),
            ),
            Self::Report(reporting) => {
                let Reporting { origin, config, is_proved, engagement } = &**reporting;
                let (sources, mut screened) = (inputs.sources()?, inputs.screened()?.clone());
                // Nothing in the target can hide what the auditor wrote.
                let own = engagement.as_ref().map(|it| it.findings(sources)).transpose();
                screened.shown.extend(
                    own.map_err(|it| anyhow!("cannot use --findings: {it}"))?.into_iter().flatten(),
                );
                let target = inputs.target()?;
                let path = target.map(|it| it.path_in_checkout.clone()).unwrap_or_default();
                let of_models = inputs.reviewed().map(|reviewed| reviewed.status.clone());
                let of_models = of_models.unwrap_or_else(reasoning::not_requested).into();
                let mut report = Report::new(path, inputs.analyses().chain([&of_models]), screened);
                report.cover = engagement.as_ref().map(|it| it.report.clone()).unwrap_or_default();
                report.revision =
                    target.filter(|_| engagement.is_some()).and_then(|it| it.revision(sources));
                (report.has_source, report.origin) = (target.is_some(), origin.clone());
                report.has_solidity = inputs.sources()?.has_solidity();
                let hidden = report.hidden.iter_mut().map(|hidden| &mut hidden.finding);
                report
                    .findings
                    .iter_mut()
                    .chain(hidden)
                    .filter(|_| *is_proved)
                    .for_each(prove::fill_in);
                if let Some(config) = config {
                    scope::apply(config, inputs.sources()?, &mut report);
                }
                if let Some(target) = target {
                    report.cross_check = cross_check(&report, target, inputs.sources()?);
                }
                Artifact::Report(report)
            }
        })
    }
}

/// Runs in a task of its own, so that a panic costs one analyzer.
async fn analyze(
    analyzer: Arc<dyn Analyzer>,
    sources: Arc<Sources>,
    progress: Progress,
) -> Analysis {
    let name = analyzer.name();
    match tokio::spawn(async move { analyzer.analyze(sources, progress).await }).await {
        Ok(Ok(analysis)) => analysis,
        Ok(Err(error)) => Analysis::bare(name, Outcome::Failed, format!("{error:#}")),
        Err(_) => {
            Analysis::bare(name, Outcome::Failed, "it panicked; please report this".to_owned())
        }
    }
}
