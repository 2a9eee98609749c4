//! Grows a corpus of histories that each did something new, on all cores.
//!
//! It goes in rounds of jobs. Each job sees the corpus as the round found it and has a seed of its
//! own, so the result depends on neither the number of cores nor their speed.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::books::Books;
use super::corpus::Route;
use super::judge::{Judge, Verdicts};
use super::knowledge::Knowledge;
use super::mixups::mixup;
use super::moves::Mover;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::Leaf;
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::runner::Effort;
use crate::execute::solana::chain::step::Step;
use crate::execute::solana::player::Player;
use crate::execute::solana::stage::Stage;

const JOBS_PER_ROUND: u64 = 16;
const WORK_PER_JOB: u64 = 120;
const MOVES_PER_RUN: usize = 8;
const MAX_MOVES: usize = 16;
const MAX_ENTRIES: usize = 5_000;
const MAX_CORPUS_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(super) struct Entry {
    pub route: Route,
    history: History,
}

pub(super) struct Search<'s> {
    pub knowledge: Knowledge<'s>,
    books: Books,
    /// The states that were reached come first.
    pub corpus: Vec<Entry>,
    pub starts: usize,
    bytes: usize,
    features: FxHashSet<u64>,
    pub verdicts: Verdicts,
    pub effort: Effort,
    idle: Mutex<Vec<Player<'s>>>,
    rounds: u64,
    seed: u64,
}

struct Job<'j, 's> {
    search: &'j Search<'s>,
    player: Player<'s>,
    judge: Judge<'j, 's>,
    features: FxHashSet<u64>,
    /// Each with what is new in it.
    entries: Vec<(Entry, Vec<u64>)>,
    recipes: Vec<Aim>,
}

impl<'s> Search<'s> {
    pub(super) fn new(knowledge: Knowledge<'s>, states: &[History], seed: u64) -> Self {
        let corpus = states.iter().enumerate().map(|(start, history)| Entry {
            route: Route { start, moves: Vec::new() },
            history: history.clone(),
        });
        let (books, starts) = (Books::new(knowledge.stage), states.len());
        let (bytes, features, verdicts, effort, idle, rounds) = Default::default();
        Self {
            knowledge,
            books,
            corpus: corpus.collect(),
            starts,
            bytes,
            features,
            verdicts,
            effort,
            idle,
            rounds,
            seed,
        }
    }

    /// Judges the states that were reached, and goes the routes of an earlier search again.
    pub(super) fn resume(&mut self, routes: &[Route], deadline: Option<Instant>) {
        let starts: Vec<_> = self.corpus.iter().map(|it| it.route.clone()).collect();
        for batch in starts.chunks(64).chain(routes.chunks(64)) {
            self.round(deadline, |job, number| {
                for route in batch.iter().skip(number as usize).step_by(JOBS_PER_ROUND as usize) {
                    job.retrace(route, deadline);
                }
            });
        }
    }

    /// False if the deadline has cut it short, and it counts for nothing.
    pub(super) fn explore(&mut self, deadline: Option<Instant>) -> bool {
        !self.knowledge.recipes.is_empty()
            && self.round(deadline, |job, _| {
                while job.player.work() < WORK_PER_JOB && !is_past(deadline) {
                    job.run();
                }
            })
    }

    fn round(
        &mut self,
        deadline: Option<Instant>,
        work: impl Fn(&mut Job<'_, 's>, u64) + Sync,
    ) -> bool {
        self.rounds += 1;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let jobs = (0..JOBS_PER_ROUND as u32).into_par_iter().with_max_len(1).map(|number| {
            let player = idle().pop();
            let player = player.unwrap_or_else(|| Player::new(self.knowledge.stage));
            let random = Rng::with_seed(FxBuildHasher.hash_one((self.seed, self.rounds, number)));
            let judge = Judge {
                knowledge: &self.knowledge,
                books: &self.books,
                earlier: &self.verdicts,
                verdicts: Verdicts::default(),
                random,
            };
            let (features, entries, recipes) = Default::default();
            let mut job = Job { search: self, player, judge, features, entries, recipes };
            work(&mut job, number.into());
            let effort = std::mem::take(&mut job.player.runner.effort);
            idle().push(job.player);
            (effort, job.judge.verdicts, job.entries, job.recipes)
        });
        let results: Vec<_> = jobs.collect();
        let is_whole = !is_past(deadline);
        for (effort, verdicts, entries, recipes) in results {
            self.effort += effort;
            if !is_whole {
                continue;
            }
            self.verdicts.absorb(verdicts);
            for aim in recipes {
                self.knowledge.recipes[aim.instruction].get_or_insert(aim.clone());
            }
            for (entry, features) in entries {
                let new = features.into_iter().filter(|it| self.features.insert(*it)).count();
                if new > 0 && self.corpus.len() < MAX_ENTRIES && self.bytes < MAX_CORPUS_BYTES {
                    self.bytes += entry.bytes(&self.corpus[entry.route.start].history);
                    self.corpus.push(entry);
                }
            }
        }
        is_whole
    }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|it| Instant::now() > it)
}

impl Entry {
    /// At most, beside what its start holds.
    fn bytes(&self, start: &History) -> usize {
        let own = self.history.moments[start.moments.len()..].iter();
        let changed = own.flat_map(|it| {
            it.step.call.addresses().filter_map(|address| it.ran.after.get(address))
        });
        changed.map(|held| held.data.len()).sum()
    }
}

impl Job<'_, '_> {
    fn run(&mut self) {
        let (search, random) = (self.search, &mut self.judge.random);
        let count = if random.u8(..4) == 0 { search.starts } else { search.corpus.len() };
        // Of two, the shorter.
        let picks = [0; 2].map(|_| &search.corpus[random.usize(..count)]);
        let mut entry =
            picks.into_iter().min_by_key(|it| it.route.moves.len()).unwrap_or(picks[0]).clone();
        let mut is_unjudged = false;
        for _ in 0..MOVES_PER_RUN {
            let seed = self.judge.random.u64(..);
            if entry.route.moves.len() < MAX_MOVES
                && let Some(is_new) = self.make(&mut entry, seed)
            {
                is_unjudged = !is_new;
            }
        }
        // A run that could make no move must still use up the budget.
        self.player.runner.effort.work += 1;
        if is_unjudged && self.judge.random.u8(..3) == 0 {
            self.judge.look_at_exits(&mut self.player, &entry.history);
        }
    }

    fn retrace(&mut self, route: &Route, deadline: Option<Instant>) {
        let Some(mut entry) = self.search.corpus[..self.search.starts].get(route.start).cloned()
        else {
            return;
        };
        if route.moves.is_empty() {
            self.judge.look_at_step(&mut self.player, &entry.history);
        }
        for seed in route.moves.iter().take(MAX_MOVES).take_while(|_| !is_past(deadline)) {
            self.make(&mut entry, *seed);
        }
    }

    /// Says whether the move did something new. `None` if it failed.
    fn make(&mut self, entry: &mut Entry, seed: u64) -> Option<bool> {
        let (knowledge, length) = (&self.search.knowledge, entry.history.moments.len());
        let mut mover = Mover {
            player: &mut self.player,
            knowledge,
            random: Rng::with_seed(seed),
            learnt: None,
        };
        let is_made = mover.make(&mut entry.history);
        self.recipes.extend(mover.learnt);
        is_made.then(|| entry.route.moves.push(seed))?;
        let mut new = Vec::new();
        for steps in length + 1..=entry.history.moments.len() {
            let history = entry.history.first(steps);
            self.judge.look_at_step(&mut self.player, &history);
            let features = features(knowledge.stage, &history).into_iter();
            new.extend(
                features
                    .filter(|it| !self.search.features.contains(it) && self.features.insert(*it)),
            );
        }
        let is_new = !new.is_empty();
        if is_new {
            self.judge.look_at_exits(&mut self.player, &entry.history);
            self.entries.push((entry.clone(), new));
        }
        Some(is_new)
    }
}

/// What tells the last step from others: the fields that it changed and how, what came before it,
/// and how the outsider stands.
fn features(stage: &Stage, history: &History) -> Vec<u64> {
    let [earlier @ .., last] = &history.moments[..] else { return Vec::new() };
    fn hash(value: impl Hash) -> u64 {
        FxBuildHasher.hash_one(value)
    }
    let kind = |step: &Step| (step.call.instruction, step.by == Person::Outsider);
    let changes = last.step.call.addresses().map(|address| {
        let (old, new) = (last.ran.before.get(address), last.ran.after.get(address));
        let is_own = new.or(old).is_some_and(|it| it.is_record() && it.maker == last.step.by);
        let fields = old.zip(new).filter(|it| it.1.is_record() && it.0.data != it.1.data).map(
            |(old, new)| {
                let sides = |leaf: &Leaf| (leaf.read(&old.data).int(), leaf.read(&new.data).int());
                hash(Vec::from_iter(stage.leaves(new).iter().map(sides).map(|(old, new)| {
                    (old.cmp(&new), new.filter(|it| (0..2).contains(it) && old != new))
                })))
            },
        );
        (old.map(|it| it.balance()).cmp(&new.map(|it| it.balance())), new.is_some(), is_own, fields)
    });
    let (own, flaw) = (kind(&last.step), mixup(stage, last).map(|it| (it.role.name, it.class)));
    let mut all = vec![hash((own, changes.collect::<Vec<_>>(), flaw))];
    if history.attack().next().is_some() {
        let wealth = history.world().wealth(&[Person::Outsider]);
        let standing = (wealth.has_gain(), wealth.largest_loss().checked_ilog10().map(|it| it / 3));
        let mut before = earlier
            .iter()
            .rev()
            .filter(|it| it.step.by == Person::Outsider)
            .map(|it| kind(&it.step));
        let (one, two) = (before.next(), before.next());
        let has_users_funds =
            earlier.iter().filter(|it| it.step.by != Person::Outsider).any(|it| {
                let is_filled = |to| {
                    it.ran.before.has(to) && it.ran.after.balance(to) > it.ran.before.balance(to)
                };
                last.step.call.addresses().any(|to| Person::of(to).is_none() && is_filled(to))
            });
        let between = earlier.iter().rev().take_while(|it| it.step.by != Person::Outsider);
        let is_near = |step: &&Step| {
            step.call
                .addresses()
                .any(|it| last.step.call.has(it) && last.ran.before.record(it).is_some())
        };
        let between = between.map(|it| &it.step).find(is_near).map(kind);
        all.push(hash((own, one, between)));
        let own = (own, has_users_funds);
        all.extend([hash((own, one, standing, last.step.wait > 0)), hash((own, one, two))]);
    }
    all
}
