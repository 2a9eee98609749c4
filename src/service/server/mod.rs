//! Audits for many accounts: an API and a dashboard in front, and the phase graph behind, run one
//! phase at a time in this process or on Temporal's workers.

mod archive;
mod attempt;
mod calls;
mod dispatch;
mod gates;
mod http;
mod intake;
mod objects;
mod prepare;
mod record;
mod storage;
#[cfg(feature = "temporal")]
mod temporal;
mod tokens;
mod work;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::SecretString;
use tokio::sync::Semaphore;

use self::dispatch::Dispatcher;
pub(crate) use self::objects::Objects;
pub(crate) use self::tokens::issue;
use crate::base::build::Feature;
use crate::execute::foundry::Foundry;
use crate::input::chain;
use crate::input::workspace::Target;
use crate::llm::client;
use crate::llm::reasoning::Budget;
use crate::service::billing::Billing;
use crate::system::net::{AllowedHost, Secrets};
use crate::system::store::Store;

/// What the operator has set. A submission chooses among these, and names no endpoint of its own.
pub(crate) trait Operator: Send + Sync {
    fn models(&self) -> Result<(client::Settings, client::Prompts, Budget)>;
    fn chain(&self, cluster: Option<&str>) -> Result<chain::Settings>;
    fn foundry(&self, target: Target) -> Result<Foundry>;
    fn secrets(&self) -> Secrets;
}

pub(crate) struct Service {
    pub store: Arc<Store>,
    pub objects: Objects,
    pub billing: Option<Billing>,
    pub operator: Box<dyn Operator>,
    pub limits: Limits,
    /// The private hosts that a git URL may name.
    pub allowed: Vec<AllowedHost>,
    pub allows_build: bool,
    pub temporal: Option<Temporal>,
}

pub(crate) struct Limits {
    pub upload_mib: usize,
    /// For each account.
    pub storage_mib: usize,
    /// How long an audit stays once it has ended. `None` is for ever.
    pub kept_for: Option<std::time::Duration>,
    /// The audits that one account may have queued or running.
    pub active: usize,
    /// The phases that one process runs at once.
    pub phases: usize,
    /// The requests that one process has open to the model's server.
    pub calls: Semaphore,
}

#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub(crate) struct Temporal {
    pub url: url::Url,
    pub namespace: String,
    pub key: Option<SecretString>,
}

/// Until the process is told to end.
pub(crate) async fn serve(
    service: Service,
    address: SocketAddr,
    started: impl AsyncFnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    let service = Arc::new(service);
    let workers = match &service.temporal {
        #[cfg(feature = "temporal")]
        Some(_) => Some(Box::new(temporal::connect(&service).await?) as _),
        _ => None,
    };
    let dispatcher = Arc::new(Dispatcher::new(service.clone(), workers));
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    started(listener.local_addr()?).await?;
    let server = http::serve(listener, http::router(service, dispatcher.clone()));
    // Nothing needs draining: at the next start, what was under way goes on from its last phase.
    tokio::select! {
        () = server => Ok(()),
        () = dispatcher.keep_going() => Ok(()),
        ended = told_to_end() => ended,
    }
}

pub(crate) async fn work(service: Service) -> Result<()> {
    Feature::Temporal.require()?;
    anyhow::ensure!(
        service.temporal.is_some(),
        "a worker takes its work from Temporal; set TEMPORAL_ADDRESS"
    );
    #[cfg(feature = "temporal")]
    temporal::work(service.into()).await?;
    Ok(())
}

async fn told_to_end() -> Result<()> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(unix)]
    let terminated = terminate.recv();
    #[cfg(not(unix))]
    let terminated = std::future::pending::<()>();
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        _ = terminated => Ok(()),
    }
}
