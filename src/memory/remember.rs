//! Writes an audit back: its run, its findings, its crystals and its part of the graph.

use std::collections::BTreeMap;

use anyhow::Result;

use super::audit_memory::{Guards, source_of};
use super::crystalline::{consolidate, reinforce};
use super::{AuditMemory, Hit, Memory, Recollection, SourceStatus};
use crate::analysis::access::InstructionSummary;
use crate::base::finding::{Finding, Verdict};
use crate::base::text::{counted, digest};
use crate::system::store::{
    Batch, Crystal, Kind, RunOutcome, StoredFinding, StoredGuard, Subgraph,
};

/// What an audit learnt.
pub(crate) struct Lessons<'l> {
    pub is_complete: bool,
    /// Hidden ones too.
    pub findings: &'l [&'l Finding],
    pub summaries: &'l [&'l InstructionSummary],
    /// What a model chose to keep.
    pub of_model: &'l [String],
}

impl AuditMemory {
    /// One transaction holds the run, so a kill leaves it whole or unfinished.
    pub(crate) async fn remember(&self, lessons: &Lessons<'_>, recollection: &mut Recollection) {
        if let Some(release) = self.release.clone()
            && !release.await
        {
            return;
        }
        let memory = self.memory().await;
        let mut subgraph = Subgraph::default();
        let outcome = self.store_run(memory, lessons, recollection, &mut subgraph).await;
        recollection.run = outcome.is_ok().then(|| self.run.id.clone());
        let upkeep = async {
            outcome?;
            consolidate(memory.store()?, (memory.clock)()).await?;
            memory.copy_to_mirror(&subgraph.owners).await?;
            anyhow::Ok(format!("{} kept", counted(lessons.findings.len(), "result")))
        };
        recollection.sources.push(SourceStatus::of("remember", upkeep.await));
    }

    async fn store_run(
        &self,
        memory: &Memory,
        lessons: &Lessons<'_>,
        recollection: &Recollection,
        subgraph: &mut Subgraph,
    ) -> Result<()> {
        let (store, now, project) = (memory.store()?, (memory.clock)(), &self.run.project);
        let (guards, quotes) = (Guards::new(lessons.summaries), memory.may_keep_source());
        let stored: Vec<_> =
            lessons.findings.iter().map(|it| self.stored(it, &guards, quotes)).collect();

        // By id, since two findings may share a fingerprint.
        let mut crystals = BTreeMap::new();
        let mut keep = |crystal: Crystal| _ = crystals.entry(crystal.id.clone()).or_insert(crystal);
        lessons.summaries.iter().for_each(|summary| subgraph.add_instruction(project, summary));
        for (finding, StoredFinding { title, .. }) in lessons.findings.iter().zip(&stored) {
            let kind = match finding.verdict {
                Verdict::Supported => Kind::Finding,
                Verdict::Unresolved => Kind::Lead,
                Verdict::Refuted => continue,
            };
            let source = source_of(Kind::Finding, project, &finding.fingerprint);
            let text = format!(
                "{} {} {}: {}",
                finding.severity,
                finding.class,
                <&str>::from(kind),
                finding.fingerprint
            );
            let text = if quotes {
                format!("{text}. {}", self.settings.secrets.scrub(&finding.description))
            } else {
                text
            };
            let crystal = Crystal::new(&source, kind, project, title.clone(), text, now);
            keep(Crystal { class: Some(finding.class.to_string()), ..crystal });
            subgraph.add_finding(project, &source, finding);
        }
        for lesson in lessons.of_model.iter().filter(|_| quotes) {
            let (source, title) =
                (source_of(Kind::Lesson, project, &digest(lesson)), "A model's note, not checked");
            keep(Crystal::new(
                &source,
                Kind::Lesson,
                project,
                title.to_owned(),
                lesson.clone(),
                now,
            ));
        }
        let title = format!("The last audit of {}", self.run.target);
        let text = format!(
            "Run {} read {}.",
            self.run.id,
            counted(lessons.summaries.len(), "instruction")
        );
        keep(Crystal::new(
            &source_of(Kind::Audit, project, ""),
            Kind::Audit,
            project,
            title,
            text,
            now,
        ));

        let mut batch = Batch::default();
        batch.start_run(&self.run);
        let outcome =
            if lessons.is_complete { RunOutcome::Complete } else { RunOutcome::Incomplete };
        batch.finish_run(&self.run.id, outcome, now, &stored);
        batch.put_crystals(crystals.values());
        batch.replace_subgraph(subgraph);
        let shown = recollection
            .findings
            .iter()
            .flat_map(|notes| &notes.similar)
            .map(|passage| &passage.id);
        reinforce(store, &shown.collect::<Vec<_>>(), now, &mut batch).await?;
        store.write(batch).await
    }

    /// Without `quotes`, it holds names and digests only.
    fn stored(&self, finding: &Finding, guards: &Guards, quotes: bool) -> StoredFinding {
        let quoted = |text: &String| quotes.then(|| self.settings.secrets.scrub(text));
        let names = finding.instruction.iter().chain(&finding.program);
        let plain =
            || names.fold(finding.class.to_string(), |title, name| format!("{title} in `{name}`"));
        let guard = |text: &String| StoredGuard { digest: digest(text), text: quoted(text) };
        StoredFinding {
            run: self.run.id.clone(),
            id: finding.id.clone(),
            fingerprint: finding.fingerprint.clone(),
            class: finding.class.to_string(),
            severity: finding.severity.to_string(),
            verdict: finding.verdict.to_string(),
            instruction: finding.instruction.clone(),
            title: quoted(&finding.title).unwrap_or_else(plain),
            place: finding.location.as_ref().map(ToString::to_string),
            fix: quoted(&finding.fix),
            guards: guards.of(finding).map(|guards| guards.iter().map(guard).collect()),
        }
    }
}

impl Memory {
    /// Counts a recall of the crystals among these.
    pub(crate) async fn reinforce(&self, hits: &[Hit]) -> Result<()> {
        let (store, mut batch) = (self.store()?, Batch::default());
        let ids: Vec<_> = hits.iter().map(|hit| &hit.passage.id).collect();
        reinforce(store, &ids, (self.clock)(), &mut batch).await?;
        store.write(batch).await
    }
}
