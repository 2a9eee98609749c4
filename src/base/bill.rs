//! What audits were charged.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// The sum of some charges. Dollars are decimals in text, so that they stay exact.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bill {
    pub credits: i64,
    pub prepaid: i64,
    pub on_demand: i64,
    /// Of those on demand.
    pub unsettled: i64,
    pub cost_usd: Decimal,
    pub revenue_usd: Decimal,
    pub margin_usd: Decimal,
    /// The account's prepaid credits that are left.
    pub balance: i64,
}

impl std::fmt::Display for Bill {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            credits, prepaid, on_demand, cost_usd, revenue_usd, margin_usd, balance, ..
        } = self;
        write!(
            formatter,
            "{credits} charged ({prepaid} prepaid, {on_demand} on demand), \
             {balance} prepaid left; cost ${cost_usd}, revenue ${revenue_usd}, margin ${margin_usd}"
        )
    }
}
