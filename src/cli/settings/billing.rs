//! The terms of billing, and where its ledger is.

use anyhow::{Context, Result, ensure};

use super::Settings;
use crate::base::build::Feature;
use crate::memory::system_clock;
use crate::service::billing::{Billing, Endpoint, MAX_CREDITS, OnDemand, Terms};
use crate::system::net;
use crate::system::store::{Place, Store};

impl Settings {
    pub(in crate::cli) fn is_billed(&self) -> Result<bool> {
        self.variables.switch("BILLING_ENABLED")
    }

    pub(in crate::cli) fn account(&self) -> String {
        self.variables.text("ARES_ACCOUNT", "default")
    }

    pub(in crate::cli) async fn billing(&self, is_offline: bool) -> Result<Billing> {
        let terms = self.terms(is_offline)?;
        let own = self
            .variables
            .get("BILLING_ACCOUNT_STORE_PATH")
            .map(std::path::absolute)
            .transpose()?;
        let memory = self.of_memory(is_offline);
        ensure!(
            own.is_some() || !memory.unreached.contains(&"postgres"),
            "--offline forbids reaching the ledger in Postgres; leave it out"
        );
        let place = own.map(Place::Sqlite).map_or(memory.place, Ok)?;
        let store = Store::open(&place, false).await.context("the ledger cannot be read")?;
        Ok(Billing { terms, store: store.into(), clock: system_clock })
    }

    fn terms(&self, is_offline: bool) -> Result<Terms> {
        let it = &self.variables;
        let credits = |name, default| {
            let given = it.parsed::<u64>(name, "give a whole number of credits")?;
            anyhow::Ok(given.map_or(default, |credits| credits.min(MAX_CREDITS as u64) as i64))
        };
        let credit_usd = it.amount("BILLING_CREDIT_USD", "0.01")?;
        ensure!(
            !credit_usd.is_zero() && credit_usd <= 1_000.into(),
            "BILLING_CREDIT_USD must be above 0, and 1000 at most"
        );
        let limit = credits("BILLING_ONDEMAND_LIMIT_CREDITS", MAX_CREDITS)?;
        Ok(Terms {
            credit_usd,
            markup: it.amount("BILLING_MARKUP", "1.3")?,
            min_margin: it.amount("BILLING_MIN_MARGIN_PCT", "0.2")?,
            min_charge: credits("BILLING_MIN_CHARGE_CREDITS", 1)?,
            plan_credits: credits("BILLING_PLAN_CREDITS", 0)?,
            on_demand: OnDemand {
                limit: if it.switch("BILLING_ONDEMAND_ENABLED")? { limit } else { 0 },
                endpoint: it
                    .get("MPP_ENDPOINT")
                    .filter(|_| !is_offline)
                    .map(|_| self.endpoint())
                    .transpose()?,
                settles_locally: it.switch("MPP_ALLOW_LOCAL_FALLBACK")?,
            },
        })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Feature::Payments.require()?;
        let (it, url) = (&self.variables, self.variables.url("MPP_ENDPOINT", "")?);
        ensure!(
            url.scheme() == "https" || net::is_local(&url),
            "MPP_ENDPOINT must start with https://, since a payment needs TLS"
        );
        Ok(Endpoint {
            url,
            payer: it.text("MPP_PAYER_ID", "ares-agent"),
            key: it.secret("MPP_PAYER_KEY")?,
            time_limit: it.time("MPP_TIMEOUT_MS", 30)?,
        })
    }
}
