//! What the phases of an audit and its calls share: its state, its checkpoints and its charge.

use std::sync::Arc;

use anyhow::Result;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::Service;
use super::objects::AuditStorage;
use crate::llm::client::Usage;
use crate::service::billing::Unpaid;
use crate::system::checkpoint::Checkpoints;
use crate::system::store::{Audit, Batch, Spent};

/// Costs are stored in picodollars.
pub(super) const PICO_DIGITS: u32 = 12;

/// One attempt at one audit. A step of an attempt that is over does nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub audit: String,
    pub attempt: i64,
}

impl From<&Audit> for Attempt {
    fn from(audit: &Audit) -> Self {
        Self { audit: audit.id.clone(), attempt: audit.attempt }
    }
}

impl Service {
    pub(super) fn checkpoints(&self, audit: &str) -> Arc<Checkpoints> {
        let storage = AuditStorage { objects: self.objects.clone(), audit: audit.to_owned() };
        Checkpoints::new(storage, self.operator.secrets()).into()
    }

    pub(super) async fn charge(&self, audit: &Audit, has_report: bool) -> Result<Option<Unpaid>> {
        let Some(billing) = &self.billing else { return Ok(None) };
        let cost = usage(self.store.spent_by(&[&audit.id]).await?.iter()).cost_usd;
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
