//! What `ares credits` prints.

use std::io::Write;

use serde_json::{Value, json};
use tabwriter::TabWriter;

use super::Listing;
use crate::audit::report::printable;
use crate::memory::timestamp;
use crate::service::billing::AccountLedger;
use crate::system::store::Entry;

/// JSON has them all.
const LISTED_AS_TEXT: usize = 20;

pub(crate) struct Credits {
    pub ledgers: Vec<AccountLedger>,
    pub is_billed: bool,
}

impl Listing for Credits {
    fn text(&self) -> String {
        let off = (!self.is_billed).then(|| {
            "Billing is off: no audit is charged until BILLING_ENABLED is true.\n".to_owned()
        });
        let none = self.ledgers.is_empty().then(|| "The ledger is empty.\n".to_owned());
        self.ledgers.iter().map(account).chain(none).chain(off).collect::<Vec<_>>().join("\n")
    }

    fn json(&self) -> Value {
        let account = |ledger: &AccountLedger| {
            json!({
                "account": ledger.account,
                "balance": ledger.balance(),
                "charged": ledger.bill(None),
                "entries": ledger.entries,
            })
        };
        let accounts = Vec::from_iter(self.ledgers.iter().map(account));
        json!({"enabled": self.is_billed, "accounts": accounts})
    }
}

fn account(ledger: &AccountLedger) -> String {
    let (bill, mut table) = (ledger.bill(None), TabWriter::new(Vec::new()));
    let owed =
        (bill.unsettled > 0).then(|| format!("; {} on demand are not settled", bill.unsettled));
    let row = |it: &Entry| {
        let Entry { number, kind, prepaid, on_demand, balance, cost_usd, revenue_usd, .. } = it;
        let (time, run, note) =
            (timestamp(it.at), it.run.as_deref().unwrap_or_default(), printable(&it.note));
        format!(
            "{number}\t{time}\t{kind}\t{run}\t{prepaid:+}\t{on_demand}\t{balance}\t\
             ${cost_usd}\t${revenue_usd}\t{note}\n"
        )
    };
    let rows: String = ledger
        .entries
        .iter()
        .skip(ledger.entries.len().saturating_sub(LISTED_AS_TEXT))
        .map(row)
        .collect();
    if !rows.is_empty() {
        let _ = write!(
            table,
            "\nEntry\tTime\tKind\tRun\tPrepaid\tOn demand\tBalance\tCost\tRevenue\tNote\n{rows}"
        );
    }
    let table = String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned();
    format!("{}: {bill}{}\n{table}", ledger.account, owed.unwrap_or_default())
}
