//! Runs random sequences of calls by several people, and reports those that do harm.

mod books;
mod corpus;
mod exits;
mod finding;
mod gain;
mod harm;
mod judge;
mod knowledge;
mod loss;
mod mixups;
mod moves;
mod policies;
mod records;
mod search;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use self::harm::{Harm, Kind};
use self::knowledge::Knowledge;
use self::search::Search;
use super::Subject;
use super::player::Player;
use super::reach::{Reached, reach};
use super::stage::Stage;
use crate::analysis::engine::facts::Term;
use crate::analysis::rules::{self, Found};
use crate::base::campaign::{Budget, Campaign, Reach};
use crate::base::finding::{Class, Finding, Reproduced, Reproduction};
use crate::base::source::Sources;
use crate::base::text::counted;

/// The work of the search that an audit's `--prove` makes, for each instruction and at most.
const PROOF_WORK: u64 = 2_500;
const MAX_PROOF_WORK: u64 = 40_000;

pub(crate) struct Fuzzed {
    pub campaign: Campaign,
    pub findings: Vec<Finding>,
    /// Why silence does not cover all of the source, in sentences.
    pub gaps: Vec<String>,
}

/// The engine's results on each program.
pub(super) fn claims(stage: &Stage, sources: &Sources) -> Vec<Vec<Found>> {
    let each = stage.programs.iter().map(|it| {
        let all = rules::check(
            it.catalog.program_facts,
            it.all_facts,
            sources,
            &Default::default(),
            &|_| true,
        );
        all.into_iter().flatten().flat_map(|(found, _)| found).collect()
    });
    each.collect()
}

pub(crate) fn fuzz(subject: &Subject, budget: &Budget, progress: &(dyn Fn(&str) + Sync)) -> Fuzzed {
    subject.staged(|stage, absent| {
        let (claims, watchlist, started) =
            (claims(stage, subject.sources), subject.watchlist(), Instant::now());
        let deadline = budget.seconds.map(|it| started + Duration::from_secs(it));
        progress("running each instruction");
        let mut player = Player::new(stage);
        let reached = reach(&mut player, deadline);
        let seed = budget.seed.unwrap_or_else(|| fastrand::u64(..1 << 32));
        let mut search =
            Search::new(Knowledge::new(stage, &reached, &claims, watchlist), &reached.states, seed);
        let mut kept = budget.corpus.as_deref().map(corpus::read).unwrap_or_default();
        // With a seed of the user's, nothing but the seed may decide the result.
        let resumed = if budget.seed.is_none() { std::mem::take(&mut kept) } else { Vec::new() };
        let searching = Instant::now();
        search.resume(&resumed, deadline);
        while budget.calls.is_none_or(|most| search.effort.work < most) && search.explore(deadline)
        {
            progress(&format!(
                "{} calls, {} of {} instructions succeed, {} kept, {}",
                search.effort.calls,
                search.knowledge.known().count(),
                stage.instructions.len(),
                counted(search.corpus.len() - search.starts, "sequence"),
                counted(harms(&search).len(), "finding"),
            ));
        }
        let (seconds, knowledge) = (searching.elapsed().as_secs_f64(), &search.knowledge);
        let routes: Vec<_> =
            search.corpus[search.starts..].iter().map(|it| it.route.clone()).collect();
        // A short run does not replace what a longer one has learnt.
        if let Some(file) =
            budget.corpus.as_deref().filter(|_| routes.len() > kept.len().max(resumed.len()))
        {
            corpus::write(file, routes).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
        let findings = harms(&search).into_iter().filter_map(|harm| {
            let finding = harm.finding(knowledge, &claims, subject.sources);
            Some(Finding { reproduction: Some(harm.reproduction(knowledge, &finding)?), ..finding })
        });
        let instructions: Vec<_> =
            (0..stage.instructions.len()).map(|at| reach_of(knowledge, &reached, at)).collect();
        let is_missed = |at: &usize| {
            knowledge.recipes[*at].is_none() && stage.facts(*at).instruction.success != Term::FALSE
        };
        let missed: Vec<_> = (0..instructions.len())
            .filter(is_missed)
            .map(|at| format!("`{}`", stage.name(at)))
            .collect();
        let missed =
            (!missed.is_empty()).then(|| format!("No sequence reached {}.", missed.join(", ")));
        let mismatches = (0..stage.programs.len()).filter_map(|at| reached.mismatch(stage, at));
        let campaign = Campaign {
            seed,
            resumed: resumed.len(),
            calls: search.effort.calls,
            seconds,
            threads: rayon::current_num_threads(),
            seconds_in_vm: search.effort.in_vm.as_secs_f64(),
            instructions,
        };
        let gaps = absent.into_values().chain(mismatches).chain(missed).collect();
        Fuzzed { campaign, findings: findings.collect(), gaps }
    })
}

/// Each broken policy, and the plainest harm for each instruction. One that needs a call of an
/// instruction that is at fault already is most likely a consequence.
fn harms<'v>(search: &'v Search) -> Vec<&'v Harm> {
    let (mut all, mut blamed) = (Vec::from_iter(search.verdicts.found.values()), BTreeSet::new());
    all.sort_by_key(|it| (it.history.attack().count(), it.kind));
    all.retain(|harm| {
        let mut used = harm.history.attack().filter_map(|it| it.step.call.instruction);
        matches!(harm.kind, Kind::Policy(_))
            || !used.any(|it| blamed.contains(&it)) && blamed.insert(harm.culprit)
    });
    all
}

fn reach_of(knowledge: &Knowledge, reached: &Reached, at: usize) -> Reach {
    let (stage, outcome, is_real) =
        (knowledge.stage, &reached.outcomes[at], knowledge.recipes[at].is_some());
    Reach {
        name: stage.name(at).to_owned(),
        program: stage.program_of(at).name().to_owned(),
        succeeded: is_real || outcome.has_succeeded(),
        planted: outcome.planted.clone().filter(|_| !is_real).unwrap_or_default(),
        error: outcome.failure.as_ref().filter(|_| !is_real).and_then(|it| it.refusal()),
    }
}

/// Searches for a sequence that does what each finding warns of. `None` for one that none could.
pub(super) fn show<'s>(
    subject: &Subject,
    stage: &'s Stage<'s>,
    reached: &LazyLock<Reached, impl FnOnce() -> Reached>,
    claims: &[Vec<Found>],
    findings: &[&Finding],
) -> Vec<Option<Reproduction>> {
    let program_of = |finding: &Finding| {
        let is_sought =
            finding.rule.is_none() && finding.instruction.is_some() && can_be_shown(finding.class);
        stage.programs.iter().find(|it| is_sought && finding.program.as_deref() == Some(it.name()))
    };
    let sought: Vec<_> = findings.iter().filter(|it| program_of(it).is_some()).collect();
    if sought.is_empty() {
        return vec![None; findings.len()];
    }
    let mut search = Search::new(
        Knowledge::new(stage, reached, claims, subject.watchlist()),
        &reached.states,
        0,
    );
    fn harm_for<'v>(search: &'v Search, finding: &Finding) -> Option<&'v Harm> {
        search.verdicts.found.values().find(|it| it.shows(&search.knowledge, finding))
    }
    let most = MAX_PROOF_WORK.min(PROOF_WORK * search.knowledge.known().count() as u64);
    search.resume(&[], None);
    while search.effort.work < most
        && sought.iter().any(|it| harm_for(&search, it).is_none())
        && search.explore(None)
    {}
    let shown = findings.iter().map(|finding| {
        let binary = Some(program_of(finding)?.binary.to_string());
        let shown =
            harm_for(&search, finding).and_then(|it| it.reproduction(&search.knowledge, finding));
        let detail = format!(
            "No sequence in {} did this harm.",
            counted(search.effort.calls as usize, "call")
        );
        shown.or(Some(Reproduction {
            binary,
            ..Reproduction::bare(Reproduced::Inconclusive, &detail)
        }))
    });
    shown.collect()
}

/// Whether its harm is one that an oracle sees.
fn can_be_shown(class: Class) -> bool {
    use Class::*;
    knowledge::is_of_identity(class)
        || matches!(
            class,
            Replay
                | BrokenAccounting
                | IneffectiveGuard
                | LockedFunds
                | UnboundedParameter
                | PolicyViolation
                | MissingStateUpdate
                | CloseRevival
                | RoundingDirection
                | PrecisionLoss
                | DenialOfService
                | StaleAfterCpi
                | UnsafeCast
                | BusinessLogic
        )
}
