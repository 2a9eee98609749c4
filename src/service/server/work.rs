//! The steps of an audit. Each reads all that it needs from the stores, and may be repeated or run
//! by any process. An error is one of the stores, and calls for another try; a failure of the audit
//! itself ends the audit.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use strum::IntoEnumIterator;

use super::attempt::Attempt;
use super::calls::CallRouter;
use super::record::{Record, VERSION};
use super::{Service, objects};
use crate::audit::pipeline::{self, Output, Schedule};
use crate::audit::report::Format;
use crate::base::finding::{Severity, Verdict};
use crate::base::status::Progress;
use crate::memory::system_clock;
use crate::service::billing::Unpaid;
use crate::system::checkpoint::StorageError;
use crate::system::store::{Audit, AuditState, Batch};

/// A phase that takes its process down with it is given up after so many starts.
const MAX_TRIES: i64 = 8;
const STOP_POLL: Duration = Duration::from_millis(500);

/// Each with its file's extension, and its media type.
pub(super) const REPORTS: [(&str, Format, &str); 5] = [
    ("json", Format::Json, "application/json"),
    ("sarif", Format::Sarif, "application/sarif+json"),
    ("markdown", Format::Markdown, "text/markdown; charset=utf-8"),
    ("html", Format::Html, "text/html; charset=utf-8"),
    ("text", Format::Text, "text/plain; charset=utf-8"),
];

impl Service {
    /// The schedule is empty if the attempt is over.
    pub(super) async fn begin(&self, attempt: &Attempt, router: &CallRouter) -> Result<Schedule> {
        let Some(audit) = self.active(attempt).await? else { return Ok(Schedule::default()) };
        let begun = async {
            let mut record = Record::read(self, &audit.id).await.map_err(StorageError)?;
            // Another release has other prompts, and may have other phases.
            let is_new_plan = record.ares_version != VERSION;
            if is_new_plan {
                record = Record::new(self, record.source, record.options)?;
            }
            let graph = self.prepare(&record, attempt, 0, router).await?.graph;
            let mut batch = Batch::default();
            batch.plan_audit(&audit.id, audit.attempt, &graph.names(), is_new_plan);
            self.store.write(batch).await.map_err(StorageError)?;
            if is_new_plan {
                record.write(self, &audit.id).await.map_err(StorageError)?;
            }
            Ok(graph.schedule)
        };
        let begun = begun.await;
        self.unless_failed(audit, begun).await.map(Option::unwrap_or_default)
    }

    /// The output is empty if the attempt is over.
    pub(super) async fn run_phase(
        &self,
        attempt: &Attempt,
        position: usize,
        inputs: &[Output],
        router: &CallRouter,
    ) -> Result<Output> {
        let Some(audit) = self.active(attempt).await? else { return Ok(Output::default()) };
        let output = tokio::select! {
            output = self.output_of(attempt, position, inputs, router) => output,
            () = self.until_over(attempt) => return Ok(Output::default()),
        };
        self.unless_failed(audit, output).await.map(Option::unwrap_or_default)
    }

    async fn output_of(
        &self,
        attempt: &Attempt,
        position: usize,
        inputs: &[Output],
        router: &CallRouter,
    ) -> Result<Output> {
        let id = &attempt.audit;
        let phases = self.store.phases_of(&[id]).await.map_err(StorageError)?;
        let phase = phases.get(position).context("the audit has no such phase")?;
        let record = Record::read(self, id).await.map_err(StorageError)?;
        let prepared = self.prepare(&record, attempt, position, router).await?;
        if phase.ended_at.is_some()
            && let Some(output) = prepared.graph.earlier_output(position, inputs).await?
        {
            return Ok(output);
        }
        ensure!(
            phase.ended_at.is_some() || phase.tries < MAX_TRIES,
            "`{}` was started {MAX_TRIES} times, and never ended; the service's log says why",
            phase.name
        );
        let started = self.note(|batch| batch.start_phase(id, position, system_clock()));
        started.await.map_err(StorageError)?;
        let unheard: Progress = Arc::new(|_| {});
        let output = prepared.graph.make_output(position, inputs, &unheard).await?;
        // Its calls may have been refused since a stop, and then it must not count as done.
        if self.active(attempt).await.map_err(StorageError)?.is_some() {
            let ended = self.note(|batch| batch.end_phase(id, position, system_clock()));
            ended.await.map_err(StorageError)?;
            tracing::debug!(audit = id, phase = phase.name, "phase ended");
        }
        Ok(output)
    }

    /// Stores the report in each format, so that a later release can serve it, and charges for it.
    pub(super) async fn finish(
        &self,
        attempt: &Attempt,
        outputs: &[Output],
        router: &CallRouter,
    ) -> Result<()> {
        let Some(audit) = self.active(attempt).await? else { return Ok(()) };
        let record = Record::read(self, &audit.id).await?;
        let render = |pipeline::Audit { report, sources }| {
            let texts = REPORTS.iter().map(|(_, format, _)| report.render(*format, &sources, true));
            anyhow::Ok((texts.collect::<Result<Vec<_>>>()?, report))
        };
        let rendered = async {
            let prepared = self.prepare(&record, attempt, 0, router).await?;
            let result = prepared.graph.audit(outputs).await?;
            tokio::task::spawn_blocking(move || render(result)).await?
        };
        let Some((texts, report)) = self.unless_failed(audit.clone(), rendered.await).await? else {
            return Ok(());
        };
        for ((name, ..), text) in REPORTS.iter().zip(texts) {
            let text = anstream::adapter::strip_str(&text).to_string();
            self.objects
                .put(&objects::of_audit(&audit.id, format!("report.{name}")), text.into())
                .await?;
        }
        let count = |severity| {
            report.with_verdict(Verdict::Supported).filter(|it| it.severity == severity).count()
        };
        let findings: serde_json::Map<_, _> =
            Severity::iter().rev().map(|it| (it.to_string(), count(it).into())).collect();
        let totals = json!({
            "findings": findings,
            "leads": report.with_verdict(Verdict::Unresolved).count(),
        });
        let (state, message) = match self.charge(&audit, true).await? {
            Some(Unpaid(cause)) => (
                AuditState::Unpaid,
                Some(format!(
                    "The report is withheld: {cause}. Once that is put right, resume the audit."
                )),
            ),
            None if report.is_complete() => (AuditState::Complete, None),
            None => (AuditState::Incomplete, Some(report.shortfalls().join(" "))),
        };
        self.end(Audit { state, message, totals: Some(totals.to_string()), ..audit }).await
    }

    /// What models have cost so far is charged, and counts towards the price if it is resumed.
    pub(super) async fn stop(&self, audit: Audit) -> Result<()> {
        self.end(Audit { state: AuditState::Stopped, ..audit.clone() }).await?;
        self.charge(&audit, false).await.map(drop)
    }

    /// Passes on an error of the stores. Any other ends the audit, and gives `None`.
    async fn unless_failed<T>(&self, audit: Audit, result: Result<T>) -> Result<Option<T>> {
        let cause = match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.is::<StorageError>() => return Err(error),
            Err(cause) => self.operator.secrets().scrub(&format!("{cause:#}")),
        };
        self.charge(&audit, false).await?;
        self.end(Audit { state: AuditState::Failed, message: Some(cause), ..audit }).await?;
        Ok(None)
    }

    async fn end(&self, audit: Audit) -> Result<()> {
        let Audit { id, account, state, .. } = &audit;
        tracing::info!(audit = id, account, %state, "audit ended");
        let (bytes, ended_at) = (self.bytes_of(&audit).await?, Some(system_clock()));
        self.note(|batch| batch.end_audit(&Audit { ended_at, bytes, ..audit })).await
    }

    async fn until_over(&self, attempt: &Attempt) {
        loop {
            tokio::time::sleep(STOP_POLL).await;
            if matches!(self.active(attempt).await, Ok(None)) {
                return;
            }
        }
    }
}
