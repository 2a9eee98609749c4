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
    started: Mutex<HashSet<Attempt>>,
}

impl Dispatcher {
    /// Without `workers`, audits run in this process.
    pub(super) fn new(service: Arc<Service>, workers: Option<Box<dyn Starter>>) -> Self {
        let in_process = || {
            let router = CallRouter { service: service.clone(), caller: Arc::new(service.clone()) };
            let slots = Semaphore::new(service.limits.phases);
            Box::new(Arc::new(InProcess { router, slots, started: Mutex::default() })) as _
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
        let (_slot, CallRouter { service, .. }) = (self.slots.acquire().await?, &self.router);
        let (attempt, router) = (&attempt, &self.router);
        let run_phase = |position, inputs: Vec<_>| async move {
            service.run_phase(attempt, position, &inputs, router).await
        };
        let outputs = service.begin(attempt, router).await?.run(run_phase).await?;
        service.finish(attempt, &outputs, router).await
    }
}
