//! Reads a deployed program. All of it was written by the audited party: sizes are capped, and no
//! URL in it is followed.

mod account;
mod address;
mod authority;
mod build;
mod deployment;
mod loader;
mod published;
mod rpc;
mod security_txt;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::OnceCell;
use url::Url;

#[cfg(feature = "vm")]
pub(crate) use self::account::Account;
use self::account::Accounts;
pub(crate) use self::address::Address;
pub(crate) use self::authority::{Authority, Controller};
pub(crate) use self::build::{Build, BuildStatus};
use self::build::{VERIFIER_KEYS, Verdict, record_address};
pub(crate) use self::deployment::{Deployment, PublishedIdl};
use self::deployment::{IDL_PLACES, SECURITY_PLACE};
pub(crate) use self::loader::executable_hash;
pub(crate) use self::rpc::Commitment;
use self::rpc::Node;
use crate::system::net::SecretUrl;

#[derive(Debug)]
pub(crate) struct Settings {
    pub node: SecretUrl,
    pub commitment: Commitment,
    pub time_limit: Duration,
    pub verifier: Option<Url>,
}

/// One program on one cluster, read once for all who ask.
#[derive(Debug)]
pub(crate) struct DeploymentReader {
    pub program: Address,
    /// The multisig or governance that the user believes to be in control.
    controller: Option<Address>,
    /// Of the user's own build.
    local_hash: Option<String>,
    settings: Settings,
    found: OnceCell<Result<Deployment, String>>,
    code: OnceCell<Vec<u8>>,
}

impl DeploymentReader {
    pub(crate) fn new(
        program: Address,
        controller: Option<Address>,
        local_hash: Option<String>,
        settings: Settings,
    ) -> Self {
        Self {
            program,
            controller,
            local_hash,
            settings,
            found: OnceCell::new(),
            code: OnceCell::new(),
        }
    }

    pub(crate) async fn deployment(&self) -> Result<&Deployment> {
        let read = || async { self.read().await.map_err(|error| format!("{error:#}")) };
        self.found.get_or_init(read).await.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))
    }

    /// `None` if there is no code on chain, or the chain cannot be read.
    #[cfg(feature = "vm")]
    pub(crate) async fn binary(&self) -> Option<crate::input::workspace::Binary> {
        self.deployment().await.ok()?;
        Some(crate::input::workspace::Binary {
            code: self.code.get()?.clone(),
            origin: format!("the code at `{}`", self.program),
            file_name: String::new(),
            address: Some(self.program.to_string()),
            is_stale: false,
            is_from_chain: true,
        })
    }

    /// Those that the program owns.
    #[cfg(feature = "vm")]
    pub(crate) async fn owned_accounts(&self) -> Result<Vec<Account>> {
        Node::new(&self.settings)?.owned_by(self.program).await
    }

    /// Those of them that exist.
    #[cfg(feature = "vm")]
    pub(crate) async fn accounts(&self, addresses: &[Address]) -> Result<Vec<Account>> {
        let (node, mut all) = (Node::new(&self.settings)?, Vec::new());
        for batch in addresses.chunks(rpc::MAX_ADDRESSES) {
            all.extend(node.accounts(batch, None).await?.1.0);
        }
        Ok(all)
    }

    async fn read(&self) -> Result<Deployment> {
        let (node, program) = (Node::new(&self.settings)?, self.program);
        let places = || IDL_PLACES.into_iter().chain([SECURITY_PLACE]);
        let known = [program, loader::data_address(program)]
            .into_iter()
            .chain(places().map(|place| place.address(program)))
            .chain(VERIFIER_KEYS.map(|signer| record_address(program, signer)));
        let (slot, mut accounts) = node.accounts(&Vec::from_iter(known), None).await?;
        let damaged = || format!("{} gave an impossible answer on `{program}`", node.host);
        let loader::Loaded { authority, code, .. } =
            loader::load(program, &accounts).with_context(damaged)?;
        code.into_iter().for_each(|code| drop(self.code.set(code.to_vec())));

        let named = (authority.into_iter())
            .flat_map(|it| [it, record_address(program, it)].into_iter().chain(self.controller))
            .chain(places().filter_map(|place| place.pointee(program, &accounts)));
        let named = Vec::from_iter(named);
        if !named.is_empty() {
            accounts.0.extend(node.accounts(&named, None).await?.1.0);
        }

        let mut deployment = Deployment::decode(program, &node.host, slot, &accounts)?;
        if let Some(address) = authority {
            let controller = self.identify(address, &node, &accounts, &mut deployment).await;
            deployment.authority = Some(Authority { address, controller });
        }
        if let Some(hash) = deployment.executable_hash.clone() {
            let signers = authority.into_iter().chain(VERIFIER_KEYS);
            let records = signers.filter_map(|it| build::Record::read(program, it, &accounts));
            let verdict = self.verdict(&mut deployment).await;
            deployment.build =
                Build::new(&hash, records.collect(), verdict, self.local_hash.clone());
        }
        Ok(deployment)
    }

    async fn identify(
        &self,
        address: Address,
        node: &Node,
        accounts: &Accounts,
        deployment: &mut Deployment,
    ) -> Controller {
        let through = |account| authority::controller(address, accounts.get(account)?);
        if let Some(named) = self.controller.filter(|named| through(*named).is_none()) {
            deployment.notes.push(format!("`{named}` does not control the upgrade authority."));
        }
        if address.is_key() {
            return Controller::Key;
        }
        if let Some(found) = [address].into_iter().chain(self.controller).find_map(through) {
            return found;
        }
        let traced =
            authority::trace(node, address, [loader::data_address(self.program), address]).await;
        let lost =
            |error: &_| deployment.gaps.push(format!("the authority was not traced: {error:#}"));
        traced.inspect_err(lost).ok().flatten().unwrap_or(Controller::UnknownPda)
    }

    async fn verdict(&self, deployment: &mut Deployment) -> Option<Verdict> {
        let verdict =
            Verdict::ask(self.settings.verifier.as_ref()?, self.program, &self.settings).await;
        verdict.inspect_err(|error| deployment.gaps.push(format!("{error:#}"))).ok()?
    }
}
