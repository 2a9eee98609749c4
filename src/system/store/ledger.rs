//! Credits: entries that are only ever added.

use anyhow::Result;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::sql::{Statement, values};
use super::{Batch, Store};

const COLUMNS: &str = "account, number, nonce, kind, at, run, prepaid, on_demand, settled, \
                       cost_usd, revenue_usd, note, balance, on_demand_total, settled_total";

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub account: String,
    /// From 1 on, with no gap.
    pub number: i64,
    /// Tells a writer whether the entry of its number is its own.
    #[serde(skip_serializing)]
    pub nonce: String,
    pub kind: EntryKind,
    pub at: i64,
    pub run: Option<String>,
    /// These three are changes, and the last three the totals after them.
    pub prepaid: i64,
    pub on_demand: i64,
    pub settled: i64,
    pub cost_usd: Decimal,
    pub revenue_usd: Decimal,
    pub note: String,
    pub balance: i64,
    pub on_demand_total: i64,
    pub settled_total: i64,
}

#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum EntryKind {
    /// The credits that every account starts with.
    Plan,
    #[default]
    Grant,
    Charge,
    /// On-demand credits were paid for.
    Settlement,
}

impl Store {
    /// The oldest first.
    pub(crate) async fn ledger(&self, account: &str) -> Result<Vec<Entry>> {
        let sql = format!("SELECT {COLUMNS} FROM ledger WHERE account = $1 ORDER BY number");
        self.rows(Statement::new(sql, values![account])).await
    }

    pub(crate) async fn ledger_accounts(&self) -> Result<Vec<String>> {
        self.ids(Statement::new(
            "SELECT DISTINCT account AS id FROM ledger ORDER BY id",
            Vec::new(),
        ))
        .await
    }

    /// False if another entry has taken its number.
    pub(crate) async fn append(&self, it: &Entry) -> Result<bool> {
        let (cost, revenue) =
            (it.cost_usd.normalize().to_string(), it.revenue_usd.normalize().to_string());
        let row = values![
            &it.account,
            it.number,
            &it.nonce,
            <&str>::from(it.kind),
            it.at,
            &it.run,
            it.prepaid,
            it.on_demand,
            it.settled,
            &cost,
            &revenue,
            &it.note,
            it.balance,
            it.on_demand_total,
            it.settled_total
        ];
        let mut batch = Batch::default();
        batch.insert(
            &format!(
                "INSERT INTO ledger ({COLUMNS}) VALUES (...)
                ON CONFLICT (account, number) DO NOTHING"
            ),
            [row],
        );
        self.write(batch).await?;
        let sql = "SELECT nonce AS id FROM ledger WHERE account = $1 AND number = $2";
        Ok(self
            .ids(Statement::new(sql, values![&it.account, it.number]))
            .await?
            .contains(&it.nonce))
    }
}
