//! Starts a stage from a cluster's accounts: some of the program's own, and those that calls on
//! them name.

use std::collections::{BTreeMap, BTreeSet};

use solana_address::Address;

use super::Cluster;
use super::calls::aim::Aim;
use super::calls::guesses::Guesses;
use super::calls::outline::Outline;
use super::chain::people::Person;
use super::chain::step::Planted;
use super::chain::vm::NOW;
use super::chain::well_known;
use super::chain::world::MAX_ELAPSED;
use super::stage::Stage;
use crate::input::chain::Account;

/// Of the program's accounts that start alike and have one size.
const MAX_ALIKE: usize = 8;
const MAX_ACCOUNTS: usize = 400;
const MAX_BYTES: usize = 64 << 20;

/// An account that was copied can name further ones.
const ROUNDS: usize = 3;
const CALLS_PER_INSTRUCTION: u64 = 8;

pub(super) fn from_cluster(stage: &mut Stage, cluster: &dyn Cluster) {
    let clock = well_known::suggested_by("clock").unwrap_or_default().to_bytes();
    let time = |it: &Account| Some(i64::from_le_bytes(*it.data.get(32..)?.first_chunk()?));
    let now = cluster.accounts(&[clock]).first().and_then(time).unwrap_or(NOW);
    let elapsed = now.saturating_sub(NOW).clamp(0, MAX_ELAPSED);
    let (mut fetched, mut counts) = (cluster.owned(), BTreeMap::new());
    fetched.sort_by_key(|it| it.address.to_bytes());
    fetched.retain(|it| {
        let count = counts.entry((it.data.first().copied(), it.data.len())).or_insert(0);
        *count += 1;
        *count <= MAX_ALIKE
    });
    fetched.truncate(MAX_ACCOUNTS / 2);
    let (mut copied, mut asked, mut bytes) = (Vec::new(), BTreeSet::new(), 0);
    for round in 0..=ROUNDS {
        for Account { address, owner, lamports, data, .. } in
            fetched.into_iter().filter(|it| !it.executable)
        {
            bytes += data.len();
            let [address, owner] = [address, owner].map(|it| Address::from(it.to_bytes()));
            let has_room = copied.len() < MAX_ACCOUNTS && bytes <= MAX_BYTES;
            copied.extend(has_room.then_some(Planted { address, owner, lamports, data }));
        }
        if copied.is_empty() {
            return;
        }
        stage.begin_with(&copied, elapsed);
        if round == ROUNDS {
            return;
        }
        let wanted = named(stage).into_iter().filter(|it| asked.insert(*it)).take(MAX_ACCOUNTS);
        fetched = cluster.accounts(&wanted.map(|it| it.to_bytes()).collect::<Vec<_>>());
    }
}

/// The addresses that calls would pass, and at which the stage has nothing.
fn named(stage: &Stage) -> Vec<Address> {
    let mut all: Vec<_> = stage.start.holdings().map(|(_, it)| it.mint).collect();
    for instruction in 0..stage.instructions.len() {
        let catalog = &stage.program_of(instruction).catalog;
        let outline = Outline::new(catalog, stage.facts(instruction), Guesses::new(0));
        for choice in 0..CALLS_PER_INSTRUCTION {
            let aim = Aim { instruction, choice, actor: Person::First, ..Aim::default() };
            all.extend(outline.build(&aim, &stage.start).step.call.addresses());
        }
    }
    all.retain(|it| !stage.start.has(*it) && !stage.network.fixed.contains(it));
    all
}
