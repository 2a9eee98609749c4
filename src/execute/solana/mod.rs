//! Runs Solana programs in LiteSVM: to try findings, and to look for harm. No transaction reaches
//! a cluster.

mod calls;
mod chain;
mod copy;
mod fuzz;
mod player;
mod prove;
mod reach;
mod shown;
mod shrink;
mod stage;

use std::collections::BTreeMap;

pub(crate) use self::fuzz::{Fuzzed, fuzz};
pub(crate) use self::prove::prove;
pub(crate) use self::shown::regression::support;
use self::stage::Stage;
use crate::analysis::engine::facts::Program;
use crate::analysis::engine::{self, derive};
use crate::analysis::policies::{self, Watchlist};
use crate::base::policy::Declared;
use crate::base::source::Sources;
use crate::input::chain::Account;
use crate::input::workspace::Binary;

/// What is to be run.
pub(crate) struct Subject<'s> {
    pub sources: &'s Sources,
    pub features: Option<Vec<String>>,
    pub declared: &'s Declared,
    /// Gives a program's binary, or says why there is none.
    pub binaries: &'s (dyn Fn(&Program) -> Result<Binary, String> + Sync),
    /// Programs without source that the target may call. Each has its address.
    pub neighbours: Vec<Binary>,
    /// Set if calls are to start from the accounts of a cluster.
    pub cluster: Option<&'s dyn Cluster>,
}

/// Each gives nothing if the cluster cannot be read.
pub(crate) trait Cluster: Sync {
    /// Those that the audited program owns.
    fn owned(&self) -> Vec<Account>;
    fn accounts(&self, addresses: &[[u8; 32]]) -> Vec<Account>;
}

impl Subject<'_> {
    /// `work` also gets why each program that is not deployed is not, by its name.
    fn staged<T: Send>(
        &self,
        work: impl for<'s> FnOnce(&'s Stage<'s>, BTreeMap<String, String>) -> T + Send,
    ) -> T {
        let options = engine::Options { with_wire: true, ..self.options() };
        let analysed = engine::analyze(self.sources, &options, &|_| {});
        engine::on_all_cores(|| {
            let derived = derive::of_programs(&analysed.programs);
            let (mut stage, absent) = Stage::new(&derived, self.binaries, &self.neighbours);
            if let Some(cluster) = self.cluster {
                copy::from_cluster(&mut stage, cluster);
            }
            work(&stage, absent)
        })
    }

    fn options(&self) -> engine::Options {
        engine::Options { features: self.features.clone(), ..Default::default() }
    }

    fn watchlist(&self) -> Watchlist {
        policies::watchlist(self.declared, self.sources, &self.options())
    }
}
