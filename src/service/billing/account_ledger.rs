//! One account's entries, checked against each other.

use anyhow::{Result, ensure};

use crate::base::bill::Bill;
use crate::system::store::{Entry, EntryKind};

pub(crate) struct AccountLedger {
    pub account: String,
    pub entries: Vec<Entry>,
}

impl AccountLedger {
    pub(super) fn new(account: &str, entries: Vec<Entry>) -> Result<Self> {
        let mut ledger = Self { account: account.to_owned(), entries: Vec::new() };
        for entry in entries {
            let totals = |it: &Entry| (it.number, it.balance, it.on_demand_total, it.settled_total);
            let expected = ledger.next(entry.clone());
            ensure!(
                totals(&expected) == totals(&entry),
                "entry {} of `{account}` does not follow from those before it",
                entry.number
            );
            ledger.entries.push(entry);
        }
        Ok(ledger)
    }

    /// The change, with its number and its totals.
    pub(super) fn next(&self, change: Entry) -> Entry {
        let last = self.entries.last().cloned().unwrap_or_default();
        Entry {
            account: self.account.clone(),
            number: last.number + 1,
            nonce: format!("{:032x}", fastrand::u128(..)),
            balance: last.balance.saturating_add(change.prepaid),
            on_demand_total: last.on_demand_total.saturating_add(change.on_demand),
            settled_total: last.settled_total.saturating_add(change.settled),
            ..change
        }
    }

    pub(crate) fn balance(&self) -> i64 {
        self.entries.last().map_or(0, |entry| entry.balance)
    }

    /// Of one run, or of all.
    pub(crate) fn bill(&self, run: Option<&str>) -> Bill {
        let mut bill = Bill { balance: self.balance(), ..Bill::default() };
        for entry in self
            .entries
            .iter()
            .filter(|it| it.run.is_some() && (run.is_none() || it.run.as_deref() == run))
        {
            bill.prepaid -= entry.prepaid;
            bill.on_demand += entry.on_demand;
            bill.unsettled += entry.on_demand - entry.settled;
            bill.cost_usd += entry.cost_usd;
            bill.revenue_usd += entry.revenue_usd;
        }
        let [cost_usd, revenue_usd, margin_usd] =
            [bill.cost_usd, bill.revenue_usd, bill.revenue_usd - bill.cost_usd]
                .map(|it| it.normalize());
        Bill { credits: bill.prepaid + bill.on_demand, cost_usd, revenue_usd, margin_usd, ..bill }
    }

    /// A run's charges are settled in their order, each by one entry.
    pub(super) fn first_unsettled(&self, run: &str) -> Option<&Entry> {
        let own = || self.entries.iter().filter(|entry| entry.run.as_deref() == Some(run));
        let settled = own().filter(|entry| entry.kind == EntryKind::Settlement).count();
        own().filter(|entry| entry.on_demand > 0).nth(settled)
    }
}
