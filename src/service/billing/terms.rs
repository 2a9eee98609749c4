//! What a run costs in credits, and which credits pay for it.

use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use secrecy::SecretString;
use url::Url;

use super::{AccountLedger, Unpaid};
use crate::base::text::counted;

/// Far above any real balance, and far below where sums would overflow.
pub(crate) const MAX_CREDITS: i64 = 1_000_000_000_000;

#[derive(Debug, Clone)]
pub(crate) struct Terms {
    pub credit_usd: Decimal,
    pub markup: Decimal,
    /// As a fraction of the cost. It is never negative.
    pub min_margin: Decimal,
    pub min_charge: i64,
    pub plan_credits: i64,
    pub on_demand: OnDemand,
}

#[derive(Debug, Default, Clone)]
pub(crate) struct OnDemand {
    /// For all that an account ever takes on demand. 0 where that is switched off.
    pub limit: i64,
    pub endpoint: Option<Endpoint>,
    /// Whether credits count as settled when the endpoint fails, or there is none.
    pub settles_locally: bool,
}

/// Where credits on demand are paid for.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    pub url: Url,
    pub payer: String,
    /// Shared with the endpoint. It signs each voucher.
    pub key: Option<SecretString>,
    pub time_limit: Duration,
}

impl Terms {
    pub(super) fn credits_for(&self, cost: Decimal) -> i64 {
        let price =
            cost.saturating_mul(self.markup.max(Decimal::ONE.saturating_add(self.min_margin)));
        let credits =
            price.checked_div(self.credit_usd).and_then(|credits| credits.ceil().to_i64());
        credits.unwrap_or(i64::MAX).max(self.min_charge)
    }

    /// The most that could be charged now.
    pub(super) fn available(&self, ledger: &AccountLedger) -> i64 {
        let can_settle = self.on_demand.endpoint.is_some() || self.on_demand.settles_locally;
        ledger.balance() + if can_settle { self.left_on_demand(ledger) } else { 0 }
    }

    fn left_on_demand(&self, ledger: &AccountLedger) -> i64 {
        (self.on_demand.limit - ledger.bill(None).on_demand).max(0)
    }

    /// Into prepaid and on-demand credits.
    pub(super) fn split(&self, ledger: &AccountLedger, credits: i64) -> Result<(i64, i64), Unpaid> {
        let (prepaid, OnDemand { limit, endpoint, settles_locally }) =
            (credits.min(ledger.balance()), &self.on_demand);
        let (on_demand, left) = (credits - prepaid, self.left_on_demand(ledger));
        let more = match () {
            () if on_demand == 0 => return Ok((prepaid, 0)),
            () if *limit == 0 => String::new(),
            () if on_demand > left => format!(", and {left} left on demand"),
            () if endpoint.is_none() && !settles_locally => {
                ", and no MPP_ENDPOINT to settle more".to_owned()
            }
            () => return Ok((prepaid, on_demand)),
        };
        let needed = counted(credits as usize, "credit");
        Err(Unpaid(format!(
            "the account `{}` needs {needed}, and has {} prepaid{more}",
            ledger.account,
            ledger.balance()
        )))
    }
}
