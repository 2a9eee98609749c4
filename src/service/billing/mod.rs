//! Charges for audits in credits: prepaid ones first, then on demand.

mod account_ledger;
#[cfg(feature = "payments")]
mod payment;
mod terms;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rust_decimal::Decimal;

pub(crate) use self::account_ledger::AccountLedger;
pub(crate) use self::terms::{Endpoint, MAX_CREDITS, OnDemand, Terms};
use crate::base::bill::Bill;
use crate::system::store::{Entry, EntryKind, Store};

#[derive(Clone)]
pub(crate) struct Billing {
    pub terms: Terms,
    pub store: Arc<Store>,
    pub clock: fn() -> i64,
}

/// Why a report is withheld. Any other error is one of the ledger.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unpaid(pub String);

impl Billing {
    /// An error if the ledger cannot be read, or does not add up.
    pub(crate) async fn ledger(&self, account: &str) -> Result<AccountLedger> {
        let entries = self.store.ledger(account).await.context("the ledger cannot be read")?;
        AccountLedger::new(account, entries).with_context(|| {
            format!("the ledger in {} is damaged; restore it from a backup", self.store.name)
        })
    }

    /// The ledger, with the credits of the plan in it.
    pub(crate) async fn open_ledger(&self, account: &str) -> Result<AccountLedger> {
        self.write(account, |ledger| {
            let of_plan = ledger.entries.iter().filter(|entry| entry.kind == EntryKind::Plan);
            let prepaid = self.terms.plan_credits - of_plan.map(|entry| entry.prepaid).sum::<i64>();
            Ok((prepaid > 0).then(|| Entry { kind: EntryKind::Plan, prepaid, ..Entry::default() }))
        })
        .await
    }

    /// Why the account could not pay even the least charge.
    pub(crate) async fn shortage(&self, account: &str) -> Result<Option<String>> {
        let ledger = self.open_ledger(account).await?;
        Ok(self.terms.split(&ledger, self.terms.min_charge).err().map(|Unpaid(why)| why))
    }

    pub(crate) async fn grant(
        &self,
        account: &str,
        prepaid: i64,
        note: &str,
    ) -> Result<AccountLedger> {
        self.open_ledger(account).await?;
        self.write(account, |ledger| {
            ensure!(
                (1..=MAX_CREDITS - ledger.balance()).contains(&prepaid),
                "give from 1 to {MAX_CREDITS} credits in all"
            );
            Ok(Some(Entry {
                kind: EntryKind::Grant,
                prepaid,
                note: note.to_owned(),
                ..Entry::default()
            }))
        })
        .await
    }

    /// `cost` is all that the run has cost so far. Only what has not been charged for yet is
    /// charged, so this may be called any number of times.
    pub(crate) async fn charge(
        &self,
        account: &str,
        run: &str,
        cost: Decimal,
        has_report: bool,
    ) -> Result<Bill> {
        self.open_ledger(account).await?;
        let charged = self.write(account, |ledger| {
            let earlier = ledger.bill(Some(run));
            let credits = (self.terms.credits_for(cost) - earlier.credits).max(0);
            // With nothing to withhold, the account gives what it has.
            let credits =
                if has_report { credits } else { credits.min(self.terms.available(ledger)) };
            let cost_usd = (cost - earlier.cost_usd).max(Decimal::ZERO);
            let (prepaid, on_demand) = self.terms.split(ledger, credits)?;
            Ok((credits > 0 || !cost_usd.is_zero()).then(|| Entry {
                kind: EntryKind::Charge,
                run: Some(run.to_owned()),
                prepaid: -prepaid,
                on_demand,
                cost_usd,
                revenue_usd: self.terms.credit_usd * Decimal::from(credits),
                ..Entry::default()
            }))
        });
        let mut ledger = charged.await?;
        // Each charge is paid under a key of its own, so a repeated request pays nothing twice.
        while let Some(owed) = ledger.first_unsettled(run).cloned() {
            let note = self.settle(&owed).await?;
            let settled = self.write(account, |ledger| {
                let is_owed =
                    ledger.first_unsettled(run).is_some_and(|it| it.number == owed.number);
                let (run, note) = (owed.run.clone(), note.clone());
                Ok(is_owed.then(|| Entry {
                    kind: EntryKind::Settlement,
                    run,
                    settled: owed.on_demand,
                    note,
                    ..Entry::default()
                }))
            });
            ledger = settled.await?;
        }
        Ok(ledger.bill(Some(run)))
    }

    /// Gives the note for the ledger.
    async fn settle(&self, owed: &Entry) -> Result<String, Unpaid> {
        let paid = match &self.terms.on_demand.endpoint {
            #[cfg(feature = "payments")]
            Some(endpoint) => endpoint.pay(owed, self.terms.credit_usd).await,
            _ => Err::<String, _>(anyhow::anyhow!("there is no MPP_ENDPOINT")),
        };
        paid.map(|reference| format!("paid: {reference}")).or_else(|error| {
            let failure =
                format!("{} on-demand credits were not settled: {error:#}", owed.on_demand);
            if !self.terms.on_demand.settles_locally {
                return Err(Unpaid(failure));
            }
            tracing::warn!("{failure}; they are booked as settled locally");
            Ok("settled locally: no payment was made".to_owned())
        })
    }

    /// Adds the entry that `decide` makes of the ledger. Decides anew if another writer was first.
    async fn write(
        &self,
        account: &str,
        decide: impl Fn(&AccountLedger) -> Result<Option<Entry>>,
    ) -> Result<AccountLedger> {
        loop {
            let mut ledger = self.ledger(account).await?;
            let Some(change) = decide(&ledger)? else { return Ok(ledger) };
            let entry = ledger.next(Entry { at: (self.clock)(), ..change });
            if self.store.append(&entry).await.context("the ledger cannot be written")? {
                ledger.entries.push(entry);
                return Ok(ledger);
            }
        }
    }
}
