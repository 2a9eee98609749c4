//! An audit as a graph of phases. An edge carries one phase's output to another.

mod artifact;
mod cross_check;
mod diff;
mod graph;
mod memorize;
mod merge;
mod phase;
mod prove;
mod reason;
mod schedule;
mod scope;
#[cfg(feature = "vm")]
mod subject;
#[cfg(test)]
mod tests;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

#[cfg(test)]
pub(crate) use self::diff::compare;
pub(crate) use self::diff::{Old, diff};
pub(crate) use self::graph::PhaseGraph;
use self::phase::{Loading, Phase, Reporting};
use self::prove::Prover;
pub(crate) use self::prove::Proving;
use self::reason::Step;
#[cfg(feature = "service")]
pub(crate) use self::{graph::Output, schedule::Schedule};
use crate::analysis::policies::{self, Draft};
use crate::audit::analyzers::{
    Analyzer, Cua, EngineAnalyzer, Investigation, Kept, Onchain, Semgrep, Solidity, Wanted,
    WithoutSource,
};
use crate::audit::report::Report;
use crate::base::campaign::Budget;
use crate::base::engagement::Engagement;
use crate::base::policy::Screening;
use crate::base::source::Sources;
use crate::base::status::Progress;
use crate::execute::foundry::Foundry;
use crate::input::chain::DeploymentReader;
use crate::input::workspace::{Origin, Target};
use crate::llm::reasoning::Reasoning;
use crate::memory::AuditMemory;
use crate::system::checkpoint::Checkpoints;

#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    /// `None` where only an address is audited.
    pub source: Option<PathBuf>,
    /// Set if the source is read already, as where an editor holds it.
    pub sources: Option<Arc<Sources>>,
    /// Set if the engine is to keep its work for the next audit, and use that of the last.
    pub kept: Option<Kept>,
    /// Why there is no source, if it was asked for.
    pub unfetched: Option<String>,
    /// Sets the border by hand.
    pub root: Option<PathBuf>,
    /// Set where `source` was fetched.
    pub origin: Option<Origin>,
    /// Beats the features in `ares.toml`.
    pub features: Option<Vec<String>>,
    pub wanted: Wanted,
    pub screening: Screening,
    /// Set if the report is a document for people, or the auditor has written part of it.
    pub engagement: Option<Engagement>,
    pub semgrep: Semgrep,
    /// Set if findings are to be run.
    pub proving: Option<Proving>,
    /// Set, beside `proving`, if the programs are to be fuzzed. Only the harm that is done counts.
    pub fuzzing: Option<Budget>,
    /// Set if the target's code may be built.
    pub foundry: Option<Foundry>,
    /// Set if models are to read the source.
    pub reasoning: Option<Arc<Reasoning>>,
    pub deployment_reader: Option<Arc<DeploymentReader>>,
    pub investigation: Option<Arc<Investigation>>,
    /// Set if the audit is to recall and be remembered.
    pub audit_memory: Option<Arc<AuditMemory>>,
    pub checkpointing: Option<Checkpointing>,
}

#[derive(Debug, Clone)]
pub(crate) struct Checkpointing {
    pub checkpoints: Arc<Checkpoints>,
    /// All that the phases depend on, but for the source.
    pub conditions: String,
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Outputs pass in memory. The source may change between one attempt and the next.
    OneProcess { is_same_release: bool },
    /// Any process may run the next phase, so every output passes through its checkpoint.
    Shared,
}

pub(crate) struct Audit {
    pub report: Report,
    /// The text that the report's locations point into.
    pub sources: Arc<Sources>,
}

impl Request {
    fn chosen_features(&self) -> Option<Vec<String>> {
        self.features.clone().or_else(|| self.screening.config.as_ref()?.features.clone())
    }
}

pub(crate) async fn audit(request: Request, progress: Progress) -> Result<Audit> {
    let graph = plan(request);
    graph.audit(&graph.run(&progress).await?).await
}

pub(crate) fn plan(request: Request) -> PhaseGraph {
    let analyzers = analyzers(&request);
    plan_with(request, analyzers)
}

pub(super) fn engine(request: &Request) -> EngineAnalyzer {
    EngineAnalyzer {
        features: request.chosen_features(),
        // A stranger's choice of features must not hide an instruction.
        is_only_build: request.features.is_some()
            || request.chosen_features().is_some() && !request.screening.is_untrusted,
        // An IDL on chain is compared with the map.
        wanted: match request.wanted {
            Wanted::Findings if request.deployment_reader.is_some() => Wanted::Both,
            wanted => wanted,
        },
        with_evidence: request.reasoning.is_some(),
        with_summaries: request.audit_memory.is_some(),
        declared: request.screening.declared(),
        kept: request.kept.clone(),
    }
}

/// The policies that hold today, and that the target does not have yet.
pub(crate) fn draft(request: &Request, target: &Target) -> Draft {
    let engine = engine(request);
    policies::draft(&engine.declared.policies, &target.load(), &engine.options())
}

fn analyzers(request: &Request) -> Vec<Arc<dyn Analyzer>> {
    if request.fuzzing.is_some() {
        return vec![Arc::new(engine(request))];
    }
    vec![
        match request.source {
            Some(_) => Arc::new(engine(request)),
            None => Arc::new(WithoutSource(request.unfetched.clone())),
        },
        Arc::new(request.semgrep.clone()),
        Arc::new(Onchain(request.deployment_reader.clone())),
        Arc::new(Cua {
            investigation: request.investigation.clone(),
            deployment_reader: request.deployment_reader.clone(),
        }),
        Arc::new(Solidity {
            foundry: request.foundry.clone(),
            with_evidence: request.reasoning.is_some(),
        }),
    ]
}

/// The engine's audit of sources that are already read, on this thread.
#[cfg(test)]
pub(crate) fn audit_in_place(sources: Sources, wanted: Wanted) -> Audit {
    let analysis = EngineAnalyzer { wanted, ..EngineAnalyzer::default() }.run(&sources, &|_| {});
    let merged = merge::merge(analysis.findings.iter().cloned(), &sources);
    let screened =
        Screening::default().screen(merged.into_iter().map(verify::rule_on).collect(), &sources);
    Audit {
        report: Report::new(String::new(), [&analysis].into_iter(), screened),
        sources: sources.into(),
    }
}

fn plan_with(request: Request, analyzers: Vec<Arc<dyn Analyzer>>) -> PhaseGraph {
    let (screening, origin, audit_memory) =
        (request.screening.clone(), request.origin.clone(), request.audit_memory.clone());
    let reasoning = request.reasoning.clone().filter(|_| request.source.is_some());
    let prover = request.proving.clone().map(|proving| Prover {
        proving,
        features: request.chosen_features(),
        declared: screening.declared(),
        is_untrusted: screening.is_untrusted,
        deployment_reader: request.deployment_reader.clone(),
    });
    let reporting = Reporting {
        origin,
        config: screening.obeyed_config().cloned(),
        is_proved: prover.is_some(),
        engagement: request.engagement.clone(),
    };
    let report = || Phase::Report(Box::new(reporting.clone()));
    let loading = Loading {
        sources: request.sources.clone(),
        config: screening.config.clone(),
        with_documents: reasoning.is_some(),
    };
    let (engine, fuzzing) = (engine(&request), request.fuzzing.clone());
    let mut graph = PhaseGraph::new(request.checkpointing.clone());
    let mut add = |phase, inputs: &[usize]| graph.add(phase, inputs);
    let intake = add(Phase::Intake(Box::new(request)), &[]);
    let load = add(Phase::LoadSource(Box::new(loading)), &[intake]);
    let analyses: Vec<_> =
        analyzers.into_iter().map(|analyzer| add(Phase::Analyze(analyzer), &[load])).collect();
    let mut for_report = [&[intake, load], &analyses[..]].concat();
    let fuzz = prover
        .clone()
        .zip(fuzzing)
        .map(|(prover, budget)| add(Phase::Fuzz(prover, budget), &for_report));
    for_report.extend(fuzz);
    let merge =
        add(Phase::Merge, &[vec![load], fuzz.map_or(analyses.clone(), |it| vec![it])].concat());
    let verify = add(Phase::Verify, &[merge]);
    let prove = |prover| add(Phase::Prove(prover), &[&for_report[..], &[verify]].concat());
    let verify = prover.filter(|_| fuzz.is_none()).map_or(verify, prove);
    let screen = add(Phase::Screen(screening.clone()), &[load, verify]);
    let memorize = |step| Some(Phase::Memorize(step, audit_memory.clone()?));
    let begin = Vec::from_iter(memorize(memorize::Step::Begin).map(|phase| add(phase, &[load])));
    let report = match reasoning {
        None => add(report(), &[&for_report[..], &[screen]].concat()),
        Some(reasoning) => {
            let reason = |step| Phase::Reason(step, reasoning.clone(), Box::new(engine.clone()));
            let mut facts = [&[load, verify], &analyses[..]].concat();
            let background = memorize(memorize::Step::Background);
            facts.extend(background.map(|phase| add(phase, &[&facts[..], &begin].concat())));
            let brief = add(reason(Step::Brief), &facts);
            let research = add(reason(Step::Research), &[&facts[..], &[brief]].concat());
            let debate =
                add(reason(Step::Debate), &[&facts[..], &[screen, brief, research]].concat());
            let screen = add(Phase::Screen(screening), &[load, debate]);
            let report = add(report(), &[&for_report[..], &[debate, screen]].concat());
            add(reason(Step::Summary), &[brief, debate, report])
        }
    };
    if let Some(recall) = memorize(memorize::Step::Recall) {
        let recall = add(recall, &[&analyses[..], &begin, &[report]].concat());
        let remember = memorize(memorize::Step::Remember)
            .filter(|_| audit_memory.as_ref().is_some_and(|it| it.is_stored));
        if let Some(remember) = remember {
            add(remember, &[&analyses[..], &[recall]].concat());
        }
    }
    graph
}
