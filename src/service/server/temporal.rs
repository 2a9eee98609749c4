//! An audit as a workflow, each phase as an activity, and each call to a model as a workflow of one
//! activity. Temporal queues and retries them, and sees only ids.
//!
//! Calls have a queue of their own, since phases wait for them. Both queues are named after the
//! release, so that no worker meets another release's work.
#![allow(unreachable_pub, reason = "the macros make public items")]

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use secrecy::ExposeSecret;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, TlsOptions, WorkflowIdConflictPolicy,
    WorkflowStartOptions,
};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{
    ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult,
};

use super::attempt::Attempt;
use super::calls::{CallId, CallRouter, Caller};
use super::dispatch::Starter;
use super::record::VERSION;
use super::{Service, told_to_end};
use crate::audit::pipeline::{Output, Schedule};

/// A worker that is silent for so long counts as lost, and its activities go to another.
const SILENCE: Duration = Duration::from_secs(15);
const HEARTBEAT: Duration = Duration::from_secs(3);
const LONGEST_ACTIVITY: Duration = Duration::from_secs(24 * 3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const WORKFLOW_SLOTS: usize = 16;

#[derive(Clone)]
pub(super) struct Cluster(Client);

struct Activities(CallRouter);

#[workflow]
#[derive(Default)]
struct AuditWorkflow;

#[workflow]
#[derive(Default)]
struct CallWorkflow;

#[workflow_methods]
impl AuditWorkflow {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, attempt: Attempt) -> WorkflowResult<()> {
        let schedule =
            ctx.execute_activity(Activities::begin, attempt.clone(), patiently()).await?;
        let run_phase = |position, inputs| {
            let step = (attempt.clone(), position, inputs);
            ctx.execute_activity(Activities::phase, step, patiently())
        };
        let outputs = schedule.run(run_phase).await?;
        Ok(ctx.execute_activity(Activities::finish, (attempt, outputs), patiently()).await?)
    }
}

#[workflow_methods]
impl CallWorkflow {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, call_id: CallId) -> WorkflowResult<()> {
        Ok(ctx.execute_activity(Activities::call, call_id, patiently()).await?)
    }
}

#[activities]
impl Activities {
    #[activity]
    async fn begin(
        self: Arc<Self>,
        ctx: ActivityContext,
        attempt: Attempt,
    ) -> Result<Schedule, ActivityError> {
        beating(&ctx, self.0.service.begin(&attempt, &self.0)).await
    }

    #[activity]
    async fn phase(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: (Attempt, usize, Vec<Output>),
    ) -> Result<Output, ActivityError> {
        beating(&ctx, self.0.service.run_phase(&step.0, step.1, &step.2, &self.0)).await
    }

    #[activity]
    async fn finish(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: (Attempt, Vec<Output>),
    ) -> Result<(), ActivityError> {
        beating(&ctx, self.0.service.finish(&step.0, &step.1, &self.0)).await
    }

    #[activity]
    async fn call(
        self: Arc<Self>,
        ctx: ActivityContext,
        call_id: CallId,
    ) -> Result<(), ActivityError> {
        beating(&ctx, self.0.service.make_call(&call_id)).await
    }
}

/// An activity fails only when a store does, so it is tried until that is back.
fn patiently() -> ActivityOptions {
    let retries = RetryPolicy::builder().maximum_interval(LONGEST_PAUSE).build();
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .heartbeat_timeout(SILENCE)
        .retry_policy(retries)
        .build()
}

async fn beating<T>(
    ctx: &ActivityContext,
    work: impl Future<Output = Result<T>>,
) -> Result<T, ActivityError> {
    let beat = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            let _ = ctx.record_heartbeat(()).await;
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = beat => unreachable!("it never ends"),
        () = ctx.cancelled() => Err(anyhow!("the worker is ending, or has lost the activity")),
    };
    Ok(outcome.inspect_err(|error| {
        tracing::warn!("an activity failed, and will be tried again: {error:#}")
    })?)
}

fn queue(of: &str) -> String {
    format!("ares-{VERSION}-{of}")
}

/// A workflow of this id that is under way is joined, instead of started again.
fn once(of: &str, id: String) -> WorkflowStartOptions {
    WorkflowStartOptions::new(queue(of), format!("{id}-{VERSION}"))
        .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
        .build()
}

#[async_trait]
impl Starter for Cluster {
    async fn start(&self, attempt: Attempt) -> Result<()> {
        let options = once("audits", format!("audit-{}-{}", attempt.audit, attempt.attempt));
        Ok(self.0.start_workflow(AuditWorkflow::run, attempt, options).await.map(drop)?)
    }
}

#[async_trait]
impl Caller for Cluster {
    /// Waits for Temporal, lest its outage count as the model's.
    async fn call(&self, call_id: CallId) -> Result<()> {
        loop {
            let options =
                once("calls", format!("call-{}-{}", call_id.attempt.audit, call_id.key.0));
            let call = async {
                let run =
                    self.0.start_workflow(CallWorkflow::run, call_id.clone(), options).await?;
                anyhow::Ok(run.get_result(Default::default()).await?)
            };
            match call.await {
                Ok(()) => return Ok(()),
                Err(error) => {
                    tracing::warn!(audit = call_id.attempt.audit, "a call waits: {error}")
                }
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

pub(super) async fn connect(service: &Service) -> Result<Cluster> {
    let temporal = service.temporal.as_ref().context("set TEMPORAL_ADDRESS")?;
    let options = ConnectionOptions::new(temporal.url.clone())
        .identity(format!("ares-{}", crate::system::checkpoint::new_id()))
        .maybe_tls_options((temporal.url.scheme() == "https").then(TlsOptions::default))
        .maybe_api_key(temporal.key.as_ref().map(|key| key.expose_secret().to_owned()));
    let connection = Connection::connect(options.build()).await;
    let connection = connection.with_context(|| {
        format!("cannot reach Temporal at {}; check TEMPORAL_ADDRESS", temporal.url)
    })?;
    Ok(Cluster(Client::new(connection, ClientOptions::new(temporal.namespace.clone()).build())?))
}

pub(super) async fn work(service: Arc<Service>) -> Result<()> {
    let (runtime, cluster) =
        (Runtime::from_current_tokio(Default::default())?, connect(&service).await?);
    let router = CallRouter { service: service.clone(), caller: Arc::new(cluster.clone()) };
    let worker = |of: &str, activities: usize| {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(slots(activities))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let options = WorkerOptions::new(queue(of))
            .tuner(tuner.build())
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .sticky_queue_schedule_to_start_timeout(HEARTBEAT)
            .graceful_shutdown_period(Duration::from_secs(20));
        let options =
            options.register_workflow::<AuditWorkflow>()?.register_workflow::<CallWorkflow>()?;
        anyhow::Ok(Worker::new(
            &runtime,
            cluster.0.clone(),
            options.register_activities(Activities(router.clone())).build(),
        )?)
    };
    let (mut audits, mut calls) = (
        worker("audits", service.limits.phases)?,
        worker("calls", service.limits.calls.available_permits())?,
    );
    let ends = [audits.shutdown_handle(), calls.shutdown_handle()];
    let ending = async {
        told_to_end().await?;
        ends.iter().for_each(|end| end());
        std::future::pending().await
    };
    tracing::info!(queue = queue("audits"), "waiting for work");
    tokio::select! {
        worked = async { tokio::try_join!(audits.run(), calls.run()) } => Ok(worked.map(drop)?),
        failed = ending => failed,
    }
}
