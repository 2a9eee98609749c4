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

use super::work::Ticket;
use super::{Service, objects};
use crate::base::text::digest;
use crate::llm::client::{Courier, Direct, Posted, Usage};
use crate::system::checkpoint::new_id;
use crate::system::store::{AuditState, Call, Spent};

const PICO_DIGITS: u32 = 12;

/// No real reply comes near these, and sums of them cannot overflow.
const MAX_PICODOLLARS: i64 = 1_000 * 10_i64.pow(PICO_DIGITS);
const MAX_TOKENS: u64 = 1 << 40;

/// Makes a call: here, or on whichever worker is free.
#[async_trait]
pub(super) trait Caller: Send + Sync {
    async fn call(&self, order: Order) -> Result<Outcome>;
}

/// Why no reply came, if none did.
pub(super) type Outcome = Result<(), String>;

/// It names a stored request, so that no source passes through Temporal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Order {
    pub ticket: Ticket,
    pub phase: usize,
    pub digest: String,
}

#[derive(Clone)]
pub(super) struct Relay {
    pub service: Arc<Service>,
    pub caller: Arc<dyn Caller>,
}

struct PhaseCourier {
    relay: Relay,
    ticket: Ticket,
    phase: usize,
}

impl Order {
    fn object(&self, part: &str) -> String {
        objects::of_audit(&self.ticket.audit, format!("calls/{}.{part}.json", self.digest))
    }
}

impl Relay {
    pub(super) fn courier(&self, ticket: &Ticket, phase: usize) -> Box<dyn Courier> {
        Box::new(PhaseCourier { relay: self.clone(), ticket: ticket.clone(), phase })
    }
}

#[async_trait]
impl Courier for PhaseCourier {
    async fn post(&self, request: &Value) -> Result<Posted, String> {
        let Relay { service, caller } = &self.relay;
        let order = Order {
            ticket: self.ticket.clone(),
            phase: self.phase,
            digest: digest(&request.to_string()),
        };
        let posted = async {
            if let Some(answer) = service.answer_to(&order).await? {
                return Ok(Ok(answer));
            }
            service.objects.put_json(&order.object("request"), request).await?;
            match caller.call(order.clone()).await? {
                Ok(()) => service.objects.get_json(&order.object("reply")).await.map(Ok),
                Err(cause) => Ok(Err(cause)),
            }
        };
        posted.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::warn!(audit = self.ticket.audit, "a call failed: {error:#}");
            Err("the service could not make the call; its log says why".to_owned())
        })
    }
}

impl std::fmt::Debug for PhaseCourier {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.ticket.fmt(formatter)
    }
}

#[async_trait]
impl Caller for Arc<Service> {
    /// In a task of its own, so that a reply which was paid for is kept even if the audit is stopped.
    async fn call(&self, order: Order) -> Result<Outcome> {
        let service = self.clone();
        tokio::spawn(async move { service.make_call(&order).await }).await?
    }
}

impl Service {
    pub(super) async fn make_call(&self, order: &Order) -> Result<Outcome> {
        // A resumed audit waits for the call that its earlier attempt left under way.
        let _turn = turn_of(order.object("reply")).lock_owned().await;
        let _slot = self.limits.calls.acquire().await?;
        if self.answer_to(order).await?.is_some() {
            return Ok(Ok(()));
        }
        if self.active(&order.ticket).await?.is_none() {
            return Ok(Err("the audit was stopped".to_owned()));
        }
        let request = self.objects.get_json(&order.object("request")).await?;
        let posted = match Direct::new(self.operator.models()?.0)?.post(&request).await {
            Ok(posted) => posted,
            Err(cause) => return Ok(Err(cause)),
        };
        let stored = self.objects.put_json(&order.object("reply"), &posted).await;
        // A failure, or a reply that is not kept, may be asked for again, and cost again.
        let name =
            if stored.is_ok() && posted.is_answer() { order.digest.clone() } else { new_id() };
        self.meter(order, &name, &posted).await?;
        // The audit may have ended, and been charged, while the call was open.
        let audit = self.store.audit(&order.ticket.audit).await?;
        if let Some(audit) =
            audit.filter(|it| matches!(it.state, AuditState::Stopped | AuditState::Failed))
        {
            self.charge(&audit, false).await?;
        }
        Ok(stored.map_err(|error| {
            tracing::warn!(audit = order.ticket.audit, "{error:#}");
            "the service could not keep the reply; its log says why".to_owned()
        }))
    }

    async fn answer_to(&self, order: &Order) -> Result<Option<Posted>> {
        let stored = self.objects.find(&order.object("reply")).await?;
        let answer =
            stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).filter(Posted::is_answer);
        // The process that stored it may have ended before it could meter it.
        if let Some(answer) = &answer {
            self.meter(order, &order.digest, answer).await?;
        }
        Ok(answer)
    }

    async fn meter(&self, order: &Order, digest: &str, posted: &Posted) -> Result<()> {
        let Some(usage) = &posted.usage else { return Ok(()) };
        let picodollars =
            usage.cost_usd.saturating_mul(10_i64.pow(PICO_DIGITS).into()).ceil().to_i64();
        let call = Call {
            audit: &order.ticket.audit,
            digest,
            phase: order.phase,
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
