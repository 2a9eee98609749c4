//! The settings of `ares serve` and `ares worker`.

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;
use url::Url;

use super::memory::NO_HOME;
use super::{Settings, home};
use crate::base::build::Feature;
use crate::execute::foundry::Foundry;
use crate::input::chain;
use crate::input::workspace::Target;
use crate::llm::client;
use crate::llm::reasoning::Budget;
use crate::service::server::{Limits, Objects, Operator, Service, Temporal};
use crate::system::net::{self, AllowedHost, Secrets};
use crate::system::store::Store;

/// These may stand in the env file too. S3's client reads all others from the environment.
const OF_AWS: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_ENDPOINT",
    "AWS_ALLOW_HTTP",
];

impl Settings {
    pub(in crate::cli) async fn index(&self) -> Result<Store> {
        Store::open(&self.of_memory(false).place?, false).await
    }

    pub(in crate::cli) async fn service(
        self,
        allowed: Vec<AllowedHost>,
        allows_build: bool,
    ) -> Result<Service> {
        let (it, temporal, store) = (&self.variables, self.temporal()?, self.index().await?);
        let has_own_ledger = it.get("BILLING_ACCOUNT_STORE_PATH").is_some();
        ensure!(
            temporal.is_none()
                || store.is_shared && it.get("ARES_OBJECTS_URL").is_some() && !has_own_ledger,
            "workers share their stores: with TEMPORAL_ADDRESS, set ARES_DATABASE_URL and \
             ARES_OBJECTS_URL, and no BILLING_ACCOUNT_STORE_PATH"
        );
        let objects = self.objects()?;
        objects.check().await.context(
            "the store of objects cannot be used; check ARES_OBJECTS_URL and the AWS_ settings",
        )?;
        if allows_build {
            self.sandbox()?.check().await?;
        }
        Ok(Service {
            store: store.into(),
            objects,
            billing: if self.is_billed()? { Some(self.billing(false).await?) } else { None },
            limits: Limits {
                upload_mib: it.count("ARES_MAX_UPLOAD_MIB", 100)?,
                storage_mib: it.count("ARES_MAX_STORAGE_MIB", 10_240)?,
                kept_for: it
                    .parsed::<humantime::Duration>(
                        "ARES_KEEP_AUDITS",
                        "give a time such as 90days",
                    )?
                    .map(Into::into),
                active: it.count("ARES_MAX_ACTIVE_AUDITS", 100)?,
                phases: it.count("ARES_WORKER_SLOTS", 4)?,
                calls: Semaphore::new(it.count("ARES_LLM_CONCURRENCY", 8)?),
            },
            allowed,
            allows_build,
            temporal,
            operator: Box::new(self),
        })
    }

    fn objects(&self) -> Result<Objects> {
        let Some(url) = self.variables.get("ARES_OBJECTS_URL") else {
            return Objects::in_folder(&home().context(NO_HOME)?.join("objects"));
        };
        let url = Url::parse(&url).ok().filter(|url| url.scheme() == "s3" && url.has_host());
        let given = OF_AWS.into_iter().filter_map(|name| Some((name, self.variables.get(name)?)));
        Objects::in_s3(
            &url.context("ARES_OBJECTS_URL must be s3://BUCKET or s3://BUCKET/PREFIX")?,
            given.collect(),
        )
    }

    fn temporal(&self) -> Result<Option<Temporal>> {
        let it = &self.variables;
        let Some(address) = it.get("TEMPORAL_ADDRESS") else { return Ok(None) };
        Feature::Temporal.require()?;
        let key = it.secret("TEMPORAL_API_KEY")?;
        let scheme = if it.switch("TEMPORAL_TLS")? || key.is_some() { "https" } else { "http" };
        let url = net::endpoint(&if address.contains("://") {
            address
        } else {
            format!("{scheme}://{address}")
        });
        Ok(Some(Temporal {
            url: url.context("TEMPORAL_ADDRESS must be HOST:PORT")?,
            namespace: it.text("TEMPORAL_NAMESPACE", "default"),
            key,
        }))
    }
}

impl Operator for Settings {
    /// With no cache of answers, which would tell one account what another has audited.
    fn models(&self) -> Result<(client::Settings, client::Prompts, Budget)> {
        self.require_key()?;
        Ok((self.of_models(false)?, self.prompts()?, self.budget()?))
    }

    fn chain(&self, cluster: Option<&str>) -> Result<chain::Settings> {
        self.of_chain(cluster)
    }

    fn foundry(&self, target: Target) -> Result<Foundry> {
        Ok(self.foundry(self.sandbox()?, target))
    }

    fn secrets(&self) -> Secrets {
        self.keys()
    }
}
