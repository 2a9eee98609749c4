//! Tries findings: an honest call that succeeds, then the same call tampered with in one way. A
//! fault that no one call shows is searched for among sequences.

mod changed;
mod planted;
mod real;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use rayon::prelude::*;

use self::trial::Route;
use super::player::Player;
use super::reach::{Reached, reach};
use super::shown::{Trial, record};
use super::stage::Stage;
use super::{Subject, fuzz};
use crate::analysis::rules::{Found, ProofPlan};
use crate::base::finding::{Finding, Reproduced, Reproduction, Verdict};

/// Of the instructions that reach one fault.
const MAX_ROUTES: usize = 3;

/// One for each finding, or `None` for one that no call can show.
pub(crate) fn prove(subject: &Subject, findings: &[Finding]) -> Vec<Option<Reproduction>> {
    subject.staged(|stage, absent| {
        let reached = LazyLock::new(|| reach(&mut Player::new(stage), None));
        let found = fuzz::claims(stage, subject.sources);
        let try_finding = |finding: &Finding| {
            let name = finding
                .program
                .as_ref()
                .filter(|_| finding.rule.is_none() && finding.instruction.is_some())?;
            let Some(program) = stage.programs.iter().position(|it| it.name() == name) else {
                return absent
                    .get(name)
                    .map(|why| Reproduction::bare(Reproduced::Inconclusive, why));
            };
            let plans = plans(finding, &found[program]);
            let tried = || try_plans(stage, &reached, (program, finding), &plans);
            let failed = || {
                Reproduction::bare(
                    Reproduced::Inconclusive,
                    "ares failed while trying it; please report this.",
                )
            };
            catch_unwind(AssertUnwindSafe(tried)).unwrap_or_else(|_| Some(failed()))
        };
        let mut results: Vec<_> = findings.par_iter().map(try_finding).collect();
        let is_open = |(finding, result): &(&Finding, &mut Option<Reproduction>)| {
            result.is_none() && finding.verdict != Verdict::Refuted
        };
        let (open, results_of_open): (Vec<_>, Vec<_>) =
            findings.iter().zip(&mut results).filter(is_open).unzip();
        let shown = fuzz::show(subject, stage, &reached, &found, &open);
        results_of_open.into_iter().zip(shown).for_each(|(result, shown)| *result = shown);
        for (finding, result) in findings.iter().zip(&mut results) {
            let program =
                stage.programs.iter().position(|it| Some(it.name()) == finding.program.as_deref());
            if let Some((program, result)) = program.zip(result.as_mut()) {
                result.mismatch = reached.mismatch(stage, program);
                result.is_decisive &= result.mismatch.is_none();
            }
        }
        results
    })
}

/// Of the claims that were merged into the finding, its own first.
fn plans<'r>(finding: &Finding, found: &'r [Found]) -> Vec<Option<&'r ProofPlan>> {
    let is_same =
        |(claim, _): &&Found| claim.class == finding.class && claim.location == finding.location;
    let mut same: Vec<_> = found.iter().filter(is_same).collect();
    same.sort_by_key(|(claim, _)| claim.fingerprint != finding.fingerprint);
    same.into_iter().map(|(_, plan)| plan.as_ref()).collect()
}

fn try_plans<'s>(
    stage: &'s Stage<'s>,
    reached: &LazyLock<Reached, impl FnOnce() -> Reached>,
    (program, finding): (usize, &Finding),
    plans: &[Option<&ProofPlan>],
) -> Option<Reproduction> {
    let (deployed, mut player) = (&stage.programs[program], Player::new(stage));
    let first = stage.instructions.iter().position(|it| it.0 == program)?;
    let mut trials = Vec::<Trial>::new();
    for plan in plans.iter().flatten().take(MAX_ROUTES) {
        let effect = &deployed.all_facts[plan.instruction].effects[plan.effect];
        let route =
            Route { instruction: first + plan.instruction, effect, tampering: &plan.tampering };
        let real = trial::on_real_state(&mut player, reached, route);
        // The accounts that were reached are few, and others may let the changed call through.
        let trial = match real {
            Some(real) if real.outcome == Reproduced::Reproduced => real,
            real => {
                let planted = trial::on_planted_state(&mut player, route);
                let says_more = |real: &Trial| match (real.outcome, planted.outcome) {
                    (_, Reproduced::Reproduced) => false,
                    (_, Reproduced::Blocked) => real.changed.is_some(),
                    _ => planted.changed.is_none(),
                };
                real.filter(says_more).unwrap_or(planted)
            }
        };
        trials.push(trial);
        if trials.last().is_some_and(|trial| trial.outcome == Reproduced::Reproduced) {
            break;
        }
    }
    let trial = trials.iter().min_by_key(|trial| std::cmp::Reverse(trial.outcome.weight()))?;
    tracing::debug!(finding.title, outcome = %trial.outcome, "tried");
    let is_refused =
        |it: &Trial| it.outcome == Reproduced::Blocked && !it.history.start.accounts.is_empty();
    Some(Reproduction {
        // The code on chain may be of other source.
        is_decisive: trials.len() == plans.len()
            && trials.iter().all(is_refused)
            && !deployed.binary.is_from_chain,
        ..record::reproduction(stage, deployed, finding, trial)
    })
}
