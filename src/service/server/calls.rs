//! The calls of an audit to its model. Each answer is stored and metered once, by its request, so a
//! phase that is repeated costs nothing more.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::Result;
use async_trait::async_trait;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::work::Attempt;
use super::{Service, objects};
use crate::base::text::digest;
use crate::llm::client::{HttpReply, HttpTransport, Transport, Usage};
use crate::system::checkpoint::new_id;
use crate::system::store::{AuditState, Call, Spent};

const PICO_DIGITS: u32 = 12;

/// No real reply comes near these, and sums of them cannot overflow.
const MAX_PICODOLLARS: i64 = 1_000 * 10_i64.pow(PICO_DIGITS);
const MAX_TOKENS: u64 = 1 << 40;

/// Makes a call: here, or on whichever worker is free.
#[async_trait]
pub(super) trait Caller: Send + Sync {
    async fn call(&self, call_id: CallId) -> Result<Outcome>;
}

/// Why no reply came, if none did.
pub(super) type Outcome = Result<(), String>;

/// It names a stored request, so that no source passes through Temporal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CallId {
    pub attempt: Attempt,
    pub phase: usize,
    pub digest: String,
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
        objects::of_audit(&self.attempt.audit, format!("calls/{}.{part}.json", self.digest))
    }
}

impl CallRouter {
    pub(super) fn transport(&self, attempt: &Attempt, phase: usize) -> Box<dyn Transport> {
        Box::new(PhaseTransport { router: self.clone(), attempt: attempt.clone(), phase })
    }
}

#[async_trait]
impl Transport for PhaseTransport {
    async fn post(&self, request: &Value) -> Result<HttpReply, String> {
        let CallRouter { service, caller } = &self.router;
        let call_id = CallId {
            attempt: self.attempt.clone(),
            phase: self.phase,
            digest: digest(&request.to_string()),
        };
        let posted = async {
            if let Some(answer) = service.answer_to(&call_id).await? {
                return Ok(Ok(answer));
            }
            service.objects.put_json(&call_id.object("request"), request).await?;
            match caller.call(call_id.clone()).await? {
                Ok(()) => service.objects.get_json(&call_id.object("reply")).await.map(Ok),
                Err(cause) => Ok(Err(cause)),
            }
        };
        posted.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::warn!(audit = self.attempt.audit, "a call failed: {error:#}");
            Err("the service could not make the call; its log says why".to_owned())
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
    /// In a task of its own, so that a reply which was paid for is kept even if the audit is stopped.
    async fn call(&self, call_id: CallId) -> Result<Outcome> {
        let service = self.clone();
        tokio::spawn(async move { service.make_call(&call_id).await }).await?
    }
}

impl Service {
    pub(super) async fn make_call(&self, call_id: &CallId) -> Result<Outcome> {
        // A resumed audit waits for the call that its earlier attempt left under way.
        let _turn = turn_of(call_id.object("reply")).lock_owned().await;
        let _slot = self.limits.calls.acquire().await?;
        if self.answer_to(call_id).await?.is_some() {
            return Ok(Ok(()));
        }
        if self.active(&call_id.attempt).await?.is_none() {
            return Ok(Err("the audit was stopped".to_owned()));
        }
        let request = self.objects.get_json(&call_id.object("request")).await?;
        let posted = match HttpTransport::new(self.operator.models()?.0)?.post(&request).await {
            Ok(posted) => posted,
            Err(cause) => return Ok(Err(cause)),
        };
        let stored = self.objects.put_json(&call_id.object("reply"), &posted).await;
        // A failure, or a reply that is not kept, may be asked for again, and cost again.
        let name =
            if stored.is_ok() && posted.is_answer() { call_id.digest.clone() } else { new_id() };
        self.meter(call_id, &name, &posted).await?;
        // The audit may have ended, and been charged, while the call was open.
        let audit = self.store.audit(&call_id.attempt.audit).await?;
        if let Some(audit) =
            audit.filter(|it| matches!(it.state, AuditState::Stopped | AuditState::Failed))
        {
            self.charge(&audit, false).await?;
        }
        Ok(stored.map_err(|error| {
            tracing::warn!(audit = call_id.attempt.audit, "{error:#}");
            "the service could not keep the reply; its log says why".to_owned()
        }))
    }

    async fn answer_to(&self, call_id: &CallId) -> Result<Option<HttpReply>> {
        let stored = self.objects.find(&call_id.object("reply")).await?;
        let answer = stored
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .filter(HttpReply::is_answer);
        // The process that stored it may have ended before it could meter it.
        if let Some(answer) = &answer {
            self.meter(call_id, &call_id.digest, answer).await?;
        }
        Ok(answer)
    }

    async fn meter(&self, call_id: &CallId, digest: &str, posted: &HttpReply) -> Result<()> {
        let Some(usage) = &posted.usage else { return Ok(()) };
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

fn turn_of(call: String) -> Arc<tokio::sync::Mutex<()>> {
    static TURNS: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> =
        Mutex::new(BTreeMap::new());
    let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
    turns.retain(|_, turn| turn.strong_count() > 0);
    let turn = turns.get(&call).and_then(Weak::upgrade).unwrap_or_default();
    turns.insert(call, Arc::downgrade(&turn));
    turn
}

pub(super) fn usage<'s>(spent: impl Iterator<Item = &'s Spent>) -> Usage {
    let mut total = Usage::default();
    for it in spent {
        total += Usage {
            calls: it.calls,
            prompt_tokens: it.prompt_tokens,
            completion_tokens: it.completion_tokens,
            cost_usd: Decimal::new(it.picodollars, PICO_DIGITS).normalize(),
            unpriced: it.calls - it.priced,
            models: [it.model.clone()].into(),
            ..Usage::default()
        };
    }
    total
}
