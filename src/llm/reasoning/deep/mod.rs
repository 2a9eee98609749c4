//! The staged audit, up to verification. Every task starts afresh, and learns of earlier ones only
//! from its task's files.

mod discovery;
mod plan;
mod search;
mod triage;

use std::sync::LazyLock;

pub(crate) use self::plan::DeepPlan;
pub(super) use self::plan::Stage;
use super::intake::Brief;
use super::review_queue::ReviewQueue;
use super::{Reasoning, Research};
use crate::analysis::evidence::Excerpt;
use crate::base::build::Feature;
use crate::base::source::Loss;
use crate::base::status::Progress;
use crate::base::text::counted;
use crate::llm::client::{Limits, Prompt, Task, TaskFiles, Worker};

struct Run<'r> {
    reasoning: &'r Reasoning,
    plan: &'r DeepPlan,
    queue: &'r ReviewQueue<'r>,
    brief: &'r Brief,
    progress: &'r Progress,
    limits: Limits,
    /// The task's files that a claim may quote.
    source: Vec<Excerpt>,
    files: TaskFiles,
    research: Research,
}

pub(super) async fn research(
    reasoning: &Reasoning,
    plan: &DeepPlan,
    queue: &ReviewQueue<'_>,
    brief: &Brief,
    progress: &Progress,
) -> Research {
    if queue.cases.is_empty() {
        return Research::default();
    }
    if let Err(error) = preflight(reasoning, plan).await {
        return Research::failed(&format!("preflight: {error:#}"));
    }
    let (source, files) = readable_files(queue);
    let limits = plan.start_limits(reasoning.budget.usd);
    let mut run = Run {
        reasoning,
        plan,
        queue,
        brief,
        progress,
        limits,
        source,
        files,
        research: Research::default(),
    };
    let runners: Vec<_> = plan.runners().iter().map(ToString::to_string).collect();
    let files = counted(run.source.len(), "file");
    run.record(Stage::Preflight, format!("{files} of source; runners: {}", runners.join(", ")));
    for stage in plan.stages.range(Stage::Discovery..=Stage::NegativeReview).copied() {
        progress(&stage.to_string());
        run.prepare(stage).await;
        let outcome = match stage {
            Stage::Discovery => run.discover().await,
            Stage::Synthesis => run.synthesize().await,
            Stage::Coverage => run.cover().await,
            _ => run.review_dismissed().await,
        };
        run.record(stage, outcome);
        if run.research.breakdown().is_some() {
            break;
        }
    }
    run.research
}

/// Finds what would fail later, before any money is spent.
async fn preflight(reasoning: &Reasoning, plan: &DeepPlan) -> anyhow::Result<()> {
    for runner in plan.runners() {
        reasoning.models.check(runner).await?;
    }
    if plan.must_search.is_empty() { Ok(()) } else { Feature::Mcp.require() }
}

/// Only Rust and Solidity files can be read, so none of the target's settings for agents can.
fn readable_files(queue: &ReviewQueue) -> (Vec<Excerpt>, TaskFiles) {
    let (sources, mut readable) = (queue.sources, TaskFiles::default());
    let own = sources.packages.iter().filter(|package| !package.is_library);
    let files = own.flat_map(|package| &package.files).map(|file| sources.file(*file));
    // Solidity is sent only if it was asked for.
    let has_contracts = queue.cases.iter().any(|case| case.evidence.contract.is_some());
    let contracts = sources.files.iter().filter(|file| has_contracts && file.is_solidity());
    let source: Vec<_> = files
        .filter(|file| file.path.ends_with(".rs"))
        .chain(contracts)
        .map(Excerpt::whole)
        .collect();
    for file in &source {
        readable.add_file(format!("source/{}", file.file.replace("../", "__/")), &file.text);
    }
    for case in &queue.cases {
        let facts: Vec<_> = case.packet.facts().map(ToString::to_string).collect();
        readable.add_file(format!("facts/{}.txt", case.label), &facts.join("\n"));
        readable.add_packet(case.label.clone(), case.packet.clone());
    }
    (source, readable)
}

impl Run<'_> {
    async fn prepare(&mut self, stage: Stage) {
        self.file_evidence();
        if self.plan.must_search.contains(&stage)
            && let Err(cause) = self.search(stage).await
        {
            self.lose(stage, &format!("had to search the web, and could not: {cause}"));
        }
    }

    fn file_evidence(&mut self) {
        for (number, proposal) in self.research.proposals.iter().enumerate() {
            let path =
                format!("evidence/{}/{}.json", self.queue.cases[proposal.case].label, number + 1);
            let contents = serde_json::json!({
                "observation": proposal.observation,
                "evidence": proposal.evidence,
            });
            self.files.add_file(path, &format!("{contents:#}"));
        }
    }

    /// The workers of a pool take turns.
    fn task(&self, stage: Stage, turn: usize, about: String, input: String) -> Task<'_> {
        let (prompt, limits) = match stage {
            Stage::Synthesis => (Prompt::Synthesis, None),
            Stage::NegativeReview => (Prompt::NegativeReview, None),
            Stage::Coverage => (Prompt::Coverage, Some(&self.limits)),
            _ => (Prompt::Discovery, Some(&self.limits)),
        };
        Task {
            prompt,
            about,
            input,
            worker: self.reasoning.worker(stage, turn),
            files: Some(&self.files),
            limits,
        }
    }

    fn record(&mut self, stage: Stage, outcome: String) {
        self.research.stages.push(format!("{stage}: {outcome}"));
    }

    fn lose(&mut self, stage: Stage, what: &str) {
        self.research.losses.push(Loss {
            path: ".".to_owned(),
            line: None,
            reason: format!("{stage} {what}"),
        });
    }
}

impl Reasoning {
    /// Without `--deep`, the stages that it shares with `--llm` all do.
    pub(super) fn runs(&self, stage: Stage) -> bool {
        self.deep.as_ref().is_none_or(|plan| plan.stages.contains(&stage))
    }

    pub(super) fn worker(&self, stage: Stage, turn: usize) -> &Worker {
        static DEFAULT: LazyLock<DeepPlan> = LazyLock::new(DeepPlan::default);
        let pool = self.deep.as_ref().unwrap_or(&DEFAULT).pool(stage);
        &pool[turn % pool.len()]
    }
}
