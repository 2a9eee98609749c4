//! Sets queued audits going: as tasks of this process, or as Temporal's workflows.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::Service;
use super::attempt::Attempt;
use super::calls::CallRouter;
use super::gates::Gates;

const SWEEP: Duration = Duration::from_secs(20);

#[async_trait]
pub(super) trait Starter: Send + Sync {
    /// Does nothing if the attempt is under way.
    async fn start(&self, attempt: Attempt) -> Result<()>;
}

pub(super) struct Dispatcher {
    service: Arc<Service>,
    starter: Box<dyn Starter>,
}

struct InProcess {
    router: CallRouter,
    slots: Semaphore,
    /// By account. None takes the last slot, and one audit of each waits for a slot, so that they
    /// take turns.
    running: Gates,
    waiting: Gates,
    started: Mutex<HashSet<Attempt>>,
}

impl Dispatcher {
    /// Without `workers`, audits run in this process.
    pub(super) fn new(service: Arc<Service>, workers: Option<Box<dyn Starter>>) -> Self {
        let in_process = || {
            let router = CallRouter { service: service.clone(), caller: Arc::new(service.clone()) };
            let slots = Semaphore::new(service.limits.phases);
            let (running, waiting) =
                (Gates::new((service.limits.phases - 1).max(1)), Gates::new(1));
            Box::new(Arc::new(InProcess {
                router,
                slots,
                running,
                waiting,
                started: Mutex::default(),
            })) as _
        };
        Self { starter: workers.unwrap_or_else(in_process), service }
    }

    /// An audit that cannot be started now stays queued, and the next sweep finds it.
    pub(super) async fn start(&self, attempt: Attempt) {
        let audit = attempt.audit.clone();
        if let Err(error) = self.starter.start(attempt).await {
            tracing::warn!(audit, "the audit was not started yet: {error:#}");
        }
    }

    /// Picks up what an earlier process left, and what an outage held back.
    pub(super) async fn keep_going(&self) {
        loop {
            match self.service.store.active_audits().await {
                Ok(audits) => {
                    for audit in &audits {
                        self.start(audit.into()).await;
                    }
                }
                Err(error) => tracing::warn!("{error:#}"),
            }
            if let Err(error) = self.service.sweep().await {
                tracing::warn!("old audits were not deleted: {error:#}");
            }
            tokio::time::sleep(SWEEP).await;
        }
    }
}

#[async_trait]
impl Starter for Arc<InProcess> {
    async fn start(&self, attempt: Attempt) -> Result<()> {
        if self.started().insert(attempt.clone()) {
            let this = self.clone();
            tokio::spawn(async move {
                // A panic must not keep the audit from being started again.
                let outcome = tokio::spawn(this.clone().run(attempt.clone())).await;
                if let Err(error) = outcome.unwrap_or_else(|panic| Err(panic.into())) {
                    tracing::warn!(
                        audit = attempt.audit,
                        "the audit was interrupted, and will go on: {error:#}"
                    );
                }
                this.started().remove(&attempt);
            });
        }
        Ok(())
    }
}

impl InProcess {
    fn started(&self) -> std::sync::MutexGuard<'_, HashSet<Attempt>> {
        self.started.lock().expect("no panic holds this lock")
    }

    async fn run(self: Arc<Self>, attempt: Attempt) -> Result<()> {
        let service = &self.router.service;
        let Some(audit) = service.active(&attempt).await? else { return Ok(()) };
        let _share = self.running.enter(&audit.account).await;
        let turn = self.waiting.enter(&audit.account).await;
        let _slot = self.slots.acquire().await?;
        drop(turn);
        let (attempt, router) = (&attempt, &self.router);
        let run_phase = |position, inputs: Vec<_>| async move {
            service.run_phase(attempt, position, &inputs, router).await
        };
        let outputs = service.begin(attempt, router).await?.run(run_phase).await?;
        service.finish(attempt, &outputs, router).await
    }
}
