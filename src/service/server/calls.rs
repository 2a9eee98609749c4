//! The calls of an audit to its model. Each is made by whichever process is free, which meters it
//! and keeps its reply, even if the audit is stopped meanwhile.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attempt::{Attempt, PICO_DIGITS};
use super::gates::Gates;
use super::{Service, objects};
use crate::llm::client::{
    ChatReply, Fault, HttpTransport, Replies, RequestKey, Sent, Transport, Usage,
};
use crate::system::checkpoint::new_id;
use crate::system::store::{AuditState, Call};

/// No real reply comes near these, and sums of them cannot overflow.
const MAX_PICODOLLARS: i64 = 1_000 * 10_i64.pow(PICO_DIGITS);
const MAX_TOKENS: u64 = 1 << 40;

static TURNS: Gates = Gates::new(1);

/// Makes a call: here, or on whichever worker is free.
#[async_trait]
pub(super) trait Caller: Send + Sync {
    async fn call(&self, call_id: CallId) -> Result<()>;
}

/// It names a stored request, so that no source passes through Temporal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CallId {
    pub attempt: Attempt,
    pub phase: usize,
    pub key: RequestKey,
}

/// How a call ended, for the phase that waits for it.
#[derive(Serialize, Deserialize)]
struct Outcome {
    fault: Option<Fault>,
    usage: Option<Usage>,
}

#[derive(Clone)]
pub(super) struct CallRouter {
    pub service: Arc<Service>,
    pub caller: Arc<dyn Caller>,
}

struct PhaseTransport {
    router: CallRouter,
    attempt: Attempt,
    phase: usize,
}

impl CallId {
    fn object(&self, part: &str) -> String {
        objects::of_audit(&self.attempt.audit, format!("calls/{}.{part}.json", self.key.0))
    }
}

impl CallRouter {
    pub(super) fn transport(&self, attempt: &Attempt, phase: usize) -> Box<dyn Transport> {
        Box::new(PhaseTransport { router: self.clone(), attempt: attempt.clone(), phase })
    }
}

#[async_trait]
impl Transport for PhaseTransport {
    async fn send(&self, key: &RequestKey, body: &Value) -> Sent {
        let CallRouter { service, caller } = &self.router;
        let call_id = CallId { attempt: self.attempt.clone(), phase: self.phase, key: key.clone() };
        let sent = async {
            service.objects.put_json(&call_id.object("request"), body).await?;
            caller.call(call_id.clone()).await?;
            let Outcome { fault, usage } =
                service.objects.get_json(&call_id.object("outcome")).await?;
            let reply = match fault {
                Some(fault) => Err(fault),
                None => Ok(service.replies(&call_id)?.find(key).await?.context("it is lost")?),
            };
            Ok(Sent { reply, usage })
        };
        sent.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::warn!(audit = self.attempt.audit, "a call failed: {error:#}");
            Sent::failed("the service could not make the call; its log says why".to_owned())
        })
    }
}

impl std::fmt::Debug for PhaseTransport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.attempt.fmt(formatter)
    }
}

#[async_trait]
impl Caller for Arc<Service> {
    /// In a task of its own, so that a reply that was paid for is kept even if the audit stops.
    async fn call(&self, call_id: CallId) -> Result<()> {
        let service = self.clone();
        tokio::spawn(async move { service.make_call(&call_id).await }).await?
    }
}

impl Service {
    pub(super) async fn make_call(&self, call_id: &CallId) -> Result<()> {
        // A resumed audit waits for the call that its earlier attempt left under way.
        let _turn = TURNS.enter(&call_id.object("outcome")).await;
        let _slot = self.limits.calls.acquire().await?;
        let (replies, key) = (self.replies(call_id)?, &call_id.key);
        if replies.find::<ChatReply>(key).await?.is_some() {
            return Ok(());
        }
        let Sent { reply, usage } = match self.active(&call_id.attempt).await? {
            Some(_) => {
                let body = self.objects.get_json(&call_id.object("request")).await?;
                HttpTransport::new(self.operator.models()?.0)?.send(key, &body).await
            }
            None => Sent::failed("the audit was stopped".to_owned()),
        };
        if let Some(usage) = &usage {
            // An answer is charged for once, even if it is lost. Each failure has its own cost.
            let name = if reply.is_ok() { key.0.clone() } else { new_id() };
            self.meter(call_id, &name, usage).await?;
        }
        let (reply, fault) = reply.map_or_else(|it| (None, Some(it)), |it| (Some(it), None));
        self.objects.put_json(&call_id.object("outcome"), &Outcome { fault, usage }).await?;
        if let Some(reply) = reply {
            replies.keep(key, &reply).await?;
        }
        // The audit may have ended, and been charged or deleted, while the call was open.
        let audit = self.store.audit(&call_id.attempt.audit).await?;
        match audit {
            Some(audit) if audit.state == AuditState::Deleted => self.delete(audit).await,
            Some(audit) if matches!(audit.state, AuditState::Stopped | AuditState::Failed) => {
                self.charge(&audit, false).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    fn replies(&self, call_id: &CallId) -> Result<Replies> {
        let checkpoints = self.checkpoints(&call_id.attempt.audit);
        Ok(Replies::new(&self.operator.models()?.0, Some(checkpoints)))
    }

    async fn meter(&self, call_id: &CallId, digest: &str, usage: &Usage) -> Result<()> {
        let picodollars =
            usage.cost_usd.saturating_mul(10_i64.pow(PICO_DIGITS).into()).ceil().to_i64();
        let call = Call {
            audit: &call_id.attempt.audit,
            digest,
            phase: call_id.phase,
            model: usage.models.first().map_or("", String::as_str),
            tokens: [usage.prompt_tokens, usage.completion_tokens]
                .map(|count| count.min(MAX_TOKENS) as i64),
            picodollars: (usage.unpriced == 0)
                .then(|| picodollars.unwrap_or(i64::MAX).min(MAX_PICODOLLARS)),
        };
        self.note(|batch| batch.add_call(&call)).await
    }
}
