//! An audit as its account may see it. Every route finds its audit here.

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::Shared;
use super::problem::{Answer, Problem};
use crate::memory::timestamp;
use crate::service::server::attempt;
use crate::system::store::{Audit, AuditState, Token};

impl Shared {
    /// Another account's audit is answered like one that does not exist.
    pub(super) async fn own(&self, token: &Token, id: &str) -> Answer<Audit> {
        let audit =
            self.service.store.audit(&id.replace('\0', " ")).await?.filter(|audit| {
                audit.account == token.account && audit.state != AuditState::Deleted
            });
        audit.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this account has no such audit"))
    }

    /// The one way to an audit's results.
    pub(super) async fn report(&self, audit: &Audit, format: &str) -> Answer<Vec<u8>> {
        match audit.state {
            state if state.is_released() => Ok(self
                .service
                .objects
                .get(&crate::service::server::objects::of_audit(
                    &audit.id,
                    format!("report.{format}"),
                ))
                .await?),
            AuditState::Unpaid => Err(Problem::new(
                StatusCode::PAYMENT_REQUIRED,
                audit.message.as_deref().unwrap_or_default(),
            )),
            state => Err(Problem::new(
                StatusCode::CONFLICT,
                format!("the audit is {state}, and has no report"),
            )),
        }
    }

    pub(super) async fn view(&self, token: &Token, id: &str) -> Answer<Value> {
        Ok(self.views(&token.account, &[self.own(token, id).await?]).await?.remove(0))
    }

    pub(super) async fn views(&self, account: &str, audits: &[Audit]) -> Result<Vec<Value>> {
        let (store, ids) =
            (&self.service.store, Vec::from_iter(audits.iter().map(|audit| &*audit.id)));
        let (phases, spent) = (store.phases_of(&ids).await?, store.spent_by(&ids).await?);
        let ledger = match &self.service.billing {
            Some(billing) => Some(billing.ledger(account).await?),
            None => None,
        };
        let view = |audit: &Audit| {
            let phases = phases.iter().filter(|phase| phase.audit == audit.id).map(|phase| {
                let state = match (phase.started_at, phase.ended_at) {
                    (_, Some(_)) => "done",
                    (Some(_), _) if audit.state.is_active() => "running",
                    _ => "waiting",
                };
                let time = phase.ended_at.zip(phase.started_at).map(|(end, start)| end - start);
                json!({
                    "name": phase.name,
                    "state": state,
                    "tries": phase.tries,
                    "milliseconds": time,
                })
            });
            let totals = audit.totals.as_deref().filter(|_| audit.state.is_released());
            Ok(json!({
                "id": audit.id,
                "project": audit.project,
                "state": audit.state,
                "message": audit.message,
                "source": serde_json::from_str::<Value>(&audit.source)?,
                "created_at": timestamp(audit.created_at),
                "ended_at": audit.ended_at.map(timestamp),
                "phases": phases.collect::<Vec<_>>(),
                "usage": attempt::usage(spent.iter().filter(|it| it.audit == audit.id)),
                "credits": ledger.as_ref().map(|ledger| ledger.bill(Some(&audit.id)).credits),
                "totals": totals.map(serde_json::from_str::<Value>).transpose()?,
            }))
        };
        audits.iter().map(view).collect()
    }

    pub(super) async fn credits(&self, account: &str) -> Result<Value> {
        let Some(billing) = &self.service.billing else {
            return Ok(json!({"enabled": false, "account": account}));
        };
        let bill = billing.open_ledger(account).await?.bill(None);
        Ok(json!({
            "enabled": true,
            "account": account,
            "balance": bill.balance,
            "charged": bill.credits,
            "on_demand": bill.on_demand,
            "unsettled": bill.unsettled,
        }))
    }
}
