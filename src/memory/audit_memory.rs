//! One audit's use of memory. Its queries hold classes and names, and never source.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use futures::future::{BoxFuture, Shared};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::chunks::chunk_id;
use super::notes::{Candidates, Decisions};
use super::{Memory, Notes, Recollection, Settings, SourceStatus};
use crate::analysis::access::InstructionSummary;
use crate::base::finding::{Earlier, Finding, Verdict, successors};
use crate::system::store::{Batch, Decision, Kind, Passage, Query, Run};

const CANDIDATES_OF_A_CLASS: usize = 30;
const CANDIDATES_OF_AN_INSTRUCTION: usize = 20;
const PASSAGES_IN_A_PROMPT: usize = 2;
const MAX_BACKGROUND_CHARS: usize = 4_000;

pub(crate) struct AuditMemory {
    pub(super) settings: Settings,
    memory: OnceCell<Memory>,
    pub(super) run: Run,
    /// What went wrong before the audit began.
    failures: Vec<SourceStatus>,
    /// False in a dry run.
    pub is_stored: bool,
    /// Set if the audit is billed, since `ares runs` shows what is remembered.
    pub release: Option<Release>,
}

/// Whether the results may be shown. It is awaited once the last call is made.
pub(crate) type Release = Shared<BoxFuture<'static, bool>>;

/// What a model is told of each instruction, by its program and its name.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Background(BTreeMap<String, BTreeMap<String, String>>);

/// The guards of the instructions that have any on record.
pub(super) struct Guards<'s>(HashMap<(&'s str, &'s str), &'s BTreeSet<String>>);

impl AuditMemory {
    pub(crate) fn new(
        settings: Settings,
        id: String,
        (project, target): (String, String),
        failures: Vec<SourceStatus>,
    ) -> Self {
        let run = Run {
            id,
            project,
            target,
            ares_version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: (settings.clock)(),
            finished_at: None,
            outcome: None,
            findings: 0,
            leads: 0,
        };
        Self { settings, memory: OnceCell::new(), run, failures, is_stored: true, release: None }
    }

    pub(super) async fn memory(&self) -> &Memory {
        self.memory.get_or_init(|| Memory::open(&self.settings, false)).await
    }

    /// Lists the run, so that a stopped one can be found. A failure shows when it is remembered.
    pub(crate) async fn begin(&self) {
        let mut batch = Batch::default();
        batch.start_run(&self.run);
        if let Ok(store) = self.memory().await.store()
            && self.is_stored
            && let Err(error) = store.write(batch).await
        {
            tracing::debug!("the run was not listed: {error:#}");
        }
    }

    pub(crate) async fn recall(
        &self,
        findings: &[&Finding],
        summaries: &[&InstructionSummary],
    ) -> Recollection {
        let (noted, sources) = self.notes(findings, summaries).await;
        let notes = noted.into_iter().map(|(_, notes)| notes);
        Recollection {
            run: None,
            findings: notes.filter(|it| it.triage.is_some() || !it.similar.is_empty()).collect(),
            sources: self.failures.iter().cloned().chain(sources).collect(),
        }
    }

    /// Each class is asked about once. The answer is held against each finding on this machine.
    async fn notes<'f>(
        &self,
        findings: &[&'f Finding],
        summaries: &[&InstructionSummary],
    ) -> (Vec<(&'f Finding, Notes)>, Vec<SourceStatus>) {
        let memory = self.memory().await;
        let standing = || findings.iter().filter(|finding| finding.verdict != Verdict::Refuted);
        let classes: BTreeSet<_> = standing().map(|finding| finding.class).collect();
        let queries: Vec<_> = classes.iter().map(|class| of_knowledge(class.into())).collect();
        let mut recalled = memory.recall(queries, CANDIDATES_OF_A_CLASS).await;
        let candidates: HashMap<_, _> = classes
            .iter()
            .zip(&recalled.hits)
            .map(|(class, hits)| (class, Candidates::new(*class, hits)))
            .collect();
        let decisions = self.decisions(findings).await.unwrap_or_else(|error| {
            recalled.sources.push(SourceStatus::failed("triage", &error));
            Vec::new()
        });
        let (decisions, guards) = (Decisions::new(decisions), Guards::new(summaries));
        let notes = standing().map(|finding| {
            let own =
                chunk_id(&source_of(Kind::Playbook, &self.run.project, &finding.fingerprint), 0);
            let notes = Notes {
                id: finding.id.clone(),
                fingerprint: finding.fingerprint.clone(),
                triage: decisions.on(finding, &self.run.project, guards.of(finding)),
                similar: candidates[&finding.class].like(finding, &own),
            };
            (*finding, notes)
        });
        (notes.collect(), recalled.sources)
    }

    /// Without what this project's own audits learnt, or no second audit would hit the cache.
    pub(crate) async fn background(
        &self,
        findings: &[&Finding],
        summaries: &[&InstructionSummary],
    ) -> Background {
        let mut texts: BTreeMap<_, indexmap::IndexSet<String>> = BTreeMap::new();
        for (finding, notes) in self.notes(findings, summaries).await.0 {
            let lines = notes.lines().into_iter();
            let lines =
                lines.map(|(label, text)| format!("On \"{}\", {label}: {text}", finding.title));
            texts
                .entry((finding.program.as_ref(), finding.instruction.as_ref()))
                .or_default()
                .extend(lines);
        }
        let queries: Vec<_> =
            summaries.iter().map(|summary| of_knowledge(&summary.instruction)).collect();
        let recalled = self.memory().await.recall(queries, CANDIDATES_OF_AN_INSTRUCTION).await;
        let mut background = Background::default();
        for (InstructionSummary { program, instruction, .. }, hits) in
            summaries.iter().zip(&recalled.hits)
        {
            let is_knowledge = |it: &&Passage| match it.kind {
                Kind::Writing | Kind::Playbook | Kind::Bug => true,
                Kind::Lesson => it.source != self.run.project,
                _ => false,
            };
            let passages =
                hits.iter().map(|hit| &hit.passage).filter(is_knowledge).take(PASSAGES_IN_A_PROMPT);
            let mut lines = texts.remove(&(Some(program), Some(instruction))).unwrap_or_default();
            lines
                .extend(passages.map(|Passage { heading, text, .. }| format!("{heading}: {text}")));
            let text = format!("{:.MAX_BACKGROUND_CHARS$}", Vec::from_iter(lines).join("\n\n"));
            background.0.entry(program.clone()).or_default().insert(instruction.clone(), text);
        }
        background
    }

    async fn decisions(&self, findings: &[&Finding]) -> Result<Vec<Decision>> {
        let store = self.memory().await.store()?;
        let fingerprints: BTreeSet<_> =
            findings.iter().map(|finding| &finding.fingerprint).collect();
        let mut decisions =
            store.decisions_on(&Vec::from_iter(fingerprints.iter().copied())).await?;
        // A rule that was rewritten may give the same fault another fingerprint.
        let mut seen = BTreeSet::new();
        let mut earlier = store.earlier_decisions(&self.run.project).await?;
        earlier.retain(|it| {
            !fingerprints.contains(&it.fingerprint) && seen.insert(it.fingerprint.clone())
        });
        let is_undecided =
            |finding: &&Finding| decisions.iter().all(|it| it.fingerprint != finding.fingerprint);
        let undecided: Vec<_> = findings.iter().copied().filter(is_undecided).collect();
        let results = earlier.iter().map(|it| Earlier {
            class: it.class,
            program: None,
            instruction: it.instruction.as_deref(),
            title: &it.title,
        });
        for (old, heir) in earlier.iter().zip(successors(&Vec::from_iter(results), &undecided)) {
            let Some(heir) = heir else { continue };
            let inherited = store.decisions_on(&[&old.fingerprint]).await?.into_iter();
            decisions.extend(
                inherited
                    .map(|it| Decision { fingerprint: undecided[heir].fingerprint.clone(), ..it }),
            );
        }
        Ok(decisions)
    }
}

impl std::fmt::Debug for AuditMemory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.run.id)
    }
}

impl Background {
    pub(crate) fn of(&self, program: &str, instruction: &str) -> &str {
        self.0.get(program).and_then(|texts| texts.get(instruction)).map_or("", String::as_str)
    }
}

impl<'s> Guards<'s> {
    pub(super) fn new(summaries: &[&'s InstructionSummary]) -> Self {
        let known = summaries
            .iter()
            .filter_map(|it| Some(((&*it.program, &*it.instruction), it.guards.as_ref()?)));
        Self(known.collect())
    }

    pub(super) fn of(&self, finding: &Finding) -> Option<&'s BTreeSet<String>> {
        self.0.get(&(finding.program.as_deref()?, finding.instruction.as_deref()?)).copied()
    }
}

fn of_knowledge(text: &str) -> Query {
    Query { wants_audits: false, ..Query::new(text) }
}

/// What identifies a crystal, as its address does a document.
pub(super) fn source_of(kind: Kind, project: &str, name: &str) -> String {
    format!("ares:{}/{project}/{name}", <&str>::from(kind))
}
