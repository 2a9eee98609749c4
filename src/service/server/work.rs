//! The steps of an audit. Each reads all that it needs from the stores, and may be repeated or run by
//! any process. An error is one of the stores, and calls for another try; a failure of the audit
//! itself ends the audit.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::IntoEnumIterator;

use super::archive::Files;
use super::calls::{self, CallRouter};
use super::intake::UNPACKING;
use super::record::{Record, VERSION};
use super::{Service, objects};
use crate::audit::analyzers::Wanted;
use crate::audit::pipeline::{self, Proving, Request, Steps};
use crate::audit::report::Format;
use crate::base::finding::{Severity, Verdict};
use crate::base::policy::Policy;
use crate::input::chain::DeploymentReader;
use crate::input::workspace::{Origin, Snapshot, Target};
use crate::llm::client::{Models, Transport, Usage};
use crate::llm::reasoning::{DeepPlan, Reasoning};
use crate::memory::system_clock;
use crate::service::billing::Unpaid;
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

/// One attempt at one audit. A step of an attempt that is over does nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub audit: String,
    pub attempt: i64,
}

/// The phases, and the source that they read, which lasts as long as this does.
struct Prepared {
    steps: Steps,
    _source: Option<Snapshot>,
}

impl From<&Audit> for Attempt {
    fn from(audit: &Audit) -> Self {
        Self { audit: audit.id.clone(), attempt: audit.attempt }
    }
}

impl Service {
    /// Gives the phases in waves, or none if the attempt is over.
    pub(super) async fn begin(
        &self,
        attempt: &Attempt,
        router: &CallRouter,
    ) -> Result<Vec<Vec<usize>>> {
        let Some(audit) = self.active(attempt).await? else { return Ok(Vec::new()) };
        let mut record = Record::read(self, &audit.id).await?;
        // The outputs of another release's phases may have another form. Its replies still serve.
        let is_afresh = record.ares_version != VERSION;
        if is_afresh {
            match Record::new(self, record.source, record.options) {
                Ok(renewed) => record = renewed,
                Err(error) => return self.fail(audit, &error).await.map(|()| Vec::new()),
            }
        }
        let steps =
            match self.prepare(&record, router.transport(attempt, 0), Usage::default()).await? {
                Ok(prepared) => prepared.steps,
                Err(error) => return self.fail(audit, &error).await.map(|()| Vec::new()),
            };
        let mut batch = Batch::default();
        batch.plan_audit(&audit.id, audit.attempt, &steps.names(), is_afresh);
        self.store.write(batch).await?;
        if is_afresh {
            record.write(self, &audit.id).await?;
        }
        Ok(steps.waves())
    }

    /// False if the attempt is over.
    pub(super) async fn run_phase(
        &self,
        attempt: &Attempt,
        position: usize,
        router: &CallRouter,
    ) -> Result<bool> {
        let Some(audit) = self.active(attempt).await? else { return Ok(false) };
        let phases = self.store.phases_of(&[&audit.id]).await?;
        let phase = phases.get(position).context("the audit has no such phase")?;
        if phase.ended_at.is_some() {
            return Ok(true);
        }
        if phase.tries >= MAX_TRIES {
            let cause = anyhow::anyhow!(
                "`{}` was started {MAX_TRIES} times, and never ended; the service's log says why",
                phase.name
            );
            return self.fail(audit, &cause).await.map(|()| false);
        }
        self.note(|batch| batch.start_phase(&audit.id, position, system_clock())).await?;
        let output = tokio::select! {
            output = self.output_of(attempt, position, router) => output?,
            () = self.until_over(attempt) => return Ok(false),
        };
        // Its calls may have been refused since a stop.
        if self.active(attempt).await?.is_none() {
            return Ok(false);
        }
        match output {
            Ok(output) => {
                self.objects
                    .put(&objects::of_audit(&audit.id, format!("phases/{position}")), output)
                    .await?
            }
            Err(error) => return self.fail(audit, &error).await.map(|()| false),
        }
        self.note(|batch| batch.end_phase(&audit.id, position, system_clock())).await?;
        tracing::debug!(audit = audit.id, phase = phase.name, "phase ended");
        Ok(true)
    }

    /// Stores the report in each format, so that a later release can serve it, and charges for it.
    pub(super) async fn finish(&self, attempt: &Attempt, router: &CallRouter) -> Result<()> {
        let Some(audit) = self.active(attempt).await? else { return Ok(()) };
        let record = Record::read(self, &audit.id).await?;
        let steps =
            match self.prepare(&record, router.transport(attempt, 0), Usage::default()).await? {
                Ok(prepared) => prepared.steps,
                Err(error) => return self.fail(audit, &error).await,
            };
        let results = self.outputs(&audit.id, steps.results()).await?;
        let render = move || {
            let pipeline::Audit { report, sources } = Steps::audit(results)?;
            let texts: Result<Vec<_>> = REPORTS
                .iter()
                .map(|(_, format, _)| report.render(*format, &sources, true))
                .collect();
            anyhow::Ok((texts?, report))
        };
        let (texts, report) = match tokio::task::spawn_blocking(render).await? {
            Ok(rendered) => rendered,
            Err(error) => return self.fail(audit, &error).await,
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
        let totals = json!({"findings": findings, "leads": report.with_verdict(Verdict::Unresolved).count()});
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

    /// What models have cost so far is charged, and counts towards the audit's price if it is resumed.
    pub(super) async fn stop(&self, audit: Audit) -> Result<()> {
        self.end(Audit { state: AuditState::Stopped, ..audit.clone() }).await?;
        self.charge(&audit, false).await.map(drop)
    }

    async fn fail(&self, audit: Audit, cause: &anyhow::Error) -> Result<()> {
        let message = self.operator.secrets().scrub(&format!("{cause:#}"));
        self.charge(&audit, false).await?;
        self.end(Audit { state: AuditState::Failed, message: Some(message), ..audit }).await
    }

    async fn end(&self, audit: Audit) -> Result<()> {
        tracing::info!(audit = audit.id, account = audit.account, state = %audit.state, "audit ended");
        self.note(|batch| batch.end_audit(&Audit { ended_at: Some(system_clock()), ..audit })).await
    }

    pub(super) async fn charge(&self, audit: &Audit, has_report: bool) -> Result<Option<Unpaid>> {
        let Some(billing) = &self.billing else { return Ok(None) };
        let cost = calls::usage(self.store.spent_by(&[&audit.id]).await?.iter()).cost_usd;
        if cost.is_zero() && !has_report {
            return Ok(None);
        }
        let charged = billing.charge(&audit.account, &audit.id, cost, has_report).await;
        let unpaid: Option<Unpaid> = charged.err().map(anyhow::Error::downcast).transpose()?;
        unpaid
            .iter()
            .for_each(|cause| tracing::warn!(audit = audit.id, account = audit.account, "{cause}"));
        Ok(unpaid)
    }

    pub(super) async fn note(&self, change: impl FnOnce(&mut Batch)) -> Result<()> {
        let mut batch = Batch::default();
        change(&mut batch);
        self.store.write(batch).await
    }

    pub(super) async fn active(&self, attempt: &Attempt) -> Result<Option<Audit>> {
        let audit = self.store.audit(&attempt.audit).await?;
        Ok(audit.filter(|it| it.attempt == attempt.attempt && it.state.is_active()))
    }

    async fn until_over(&self, attempt: &Attempt) {
        loop {
            tokio::time::sleep(STOP_POLL).await;
            if matches!(self.active(attempt).await, Ok(None)) {
                return;
            }
        }
    }

    async fn outputs(&self, audit: &str, phases: Vec<usize>) -> Result<Vec<Vec<u8>>> {
        let names: Vec<_> =
            phases.iter().map(|at| objects::of_audit(audit, format!("phases/{at}"))).collect();
        futures::future::try_join_all(names.iter().map(|name| self.objects.get(name))).await
    }

    /// The inner error is the audit's own.
    async fn output_of(
        &self,
        attempt: &Attempt,
        position: usize,
        router: &CallRouter,
    ) -> Result<Result<Vec<u8>>> {
        let (record, spent) = (
            Record::read(self, &attempt.audit).await?,
            self.store.spent_by(&[&attempt.audit]).await?,
        );
        // This phase counts its own calls as it makes them, or finds their replies.
        let used = calls::usage(spent.iter().filter(|it| it.phase < position));
        let prepared =
            match self.prepare(&record, router.transport(attempt, position), used).await? {
                Ok(prepared) => prepared,
                Err(error) => return Ok(Err(error)),
            };
        let inputs = self.outputs(&attempt.audit, prepared.steps.inputs(position)).await?;
        let output = prepared.steps.run(position, inputs).await;
        Ok(output
            .map(|bytes| self.operator.secrets().scrub(&String::from_utf8_lossy(&bytes)).into()))
    }

    /// The inner error is the audit's own.
    async fn prepare(
        &self,
        record: &Record,
        transport: Box<dyn Transport>,
        used: Usage,
    ) -> Result<Result<Prepared>> {
        let mut source = None;
        if let Some(hash) = record.source.sha256.clone() {
            let room = UNPACKING.acquire().await?;
            let (packed, subdir) =
                (self.objects.get(&objects::of_source(&hash)).await?, record.source.subdir.clone());
            match tokio::task::spawn_blocking(move || {
                let _room = room;
                Snapshot::of(&Files::unpack(&packed, &hash)?, None, subdir)
            })
            .await?
            {
                Ok(snapshot) => source = Some(snapshot),
                Err(error) => return Ok(Err(error)),
            }
        }
        let request = self.request(record, source.as_ref(), transport, used);
        Ok(request.map(|request| Prepared { steps: Steps::new(request), _source: source }))
    }

    /// There is no episode of memory: what one account's audit learnt must not reach another's.
    fn request(
        &self,
        record: &Record,
        source: Option<&Snapshot>,
        transport: Box<dyn Transport>,
        used: Usage,
    ) -> Result<Request> {
        let Record { options, source: pinned, models, .. } = record;
        let target = source.map(|source| Target::locate(&source.path(), None)).transpose()?;
        let policy = target
            .as_ref()
            .filter(|_| !options.no_ignores)
            .map_or(Ok(Policy::default()), Target::policy)?;
        anyhow::ensure!(
            self.allows_build || !options.allow_build,
            "this audit builds its target; start every worker with --allow-build"
        );
        let foundry = target
            .filter(|_| options.allow_build)
            .map(|it| self.operator.foundry(it))
            .transpose()?;
        let deployment_reader = |program| {
            anyhow::Ok(
                DeploymentReader::new(
                    program,
                    None,
                    None,
                    self.operator.chain(options.cluster.map(Into::into))?,
                )
                .into(),
            )
        };
        let reasoning = models.as_ref().map(|recorded| {
            let mut settings = self.operator.models()?.0;
            (settings.models, settings.max_tokens, settings.max_turns) =
                (recorded.names.clone(), recorded.max_tokens, recorded.max_turns);
            anyhow::Ok(Arc::new(Reasoning {
                models: Models::new(settings, recorded.prompts.clone(), false)?
                    .through(transport, used)
                    .into(),
                budget: recorded.budget,
                request: options.request.clone().filter(|text| !text.trim().is_empty()),
                deep: options.deep.then(DeepPlan::default),
                foundry: foundry.clone(),
            }))
        });
        let listed = |list: &String| {
            list.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_owned).collect()
        };
        Ok(Request {
            source: source.map(Snapshot::path),
            origin: pinned
                .git_url
                .clone()
                .zip(pinned.commit.clone())
                .map(|(url, commit)| Origin { url, commit }),
            features: options.features.as_ref().map(listed),
            wanted: Wanted::Both,
            policy,
            proving: options.prove.then(Proving::default),
            reasoning: reasoning.transpose()?,
            deployment_reader: pinned.program.map(deployment_reader).transpose()?,
            foundry,
            ..Request::default()
        })
    }
}
