//! Checks what a team says must hold. Each instruction becomes a formula, and a solver looks for a
//! successful call that breaks the policy.
//!
//! It needs exact facts, in which no condition is left out for being of no interest to the rules.

mod algebra;
mod belonging;
mod breach;
mod call;
mod checker;
mod condition;
mod demands;
mod draft;
mod finding;
mod guesses;
mod intent;
mod invariant;
mod meaning;
mod names;
mod parser;
mod resolve;
mod solver;
mod state;
mod subject;
mod vaults;
#[cfg(feature = "vm")]
mod watched;

use self::breach::Breach;
use self::checker::Checker;
use self::condition::Value;
pub(crate) use self::intent::Meant;
use self::names::Names;
use self::resolve::{Mismatch, Resolved};
use self::subject::Subject;
#[cfg(feature = "vm")]
pub(crate) use self::watched::{Datum, Key, Observed, Time, Watchlist};
use crate::analysis::engine::facts::Facts;
use crate::analysis::engine::{self, derive};
use crate::base::finding::Finding;
use crate::base::policy::{Checked, Declared, Outcome, Policy, Rule};
use crate::base::source::{Loss, Sources};
use crate::base::text::nearest;

#[derive(Default, Clone)]
pub(crate) struct Judged {
    pub outcomes: Vec<Checked>,
    pub findings: Vec<Finding>,
    pub meant: Meant,
}

/// A policy in one of the programs that it applies to, by the places of both.
struct Applied {
    policy: usize,
    program: usize,
    resolved: Resolved,
}

/// The error names a mistake in `ares.toml`, and its line.
pub(crate) fn check(
    declared: &Declared,
    sources: &Sources,
    options: &engine::Options,
) -> Result<Judged, String> {
    let Declared { policies, intent, .. } = declared;
    if policies.is_empty() && intent.permissionless.is_empty() && intent.trusted.is_empty() {
        return Ok(Judged::default());
    }
    with_checkers(sources, options, false, |facts, checkers| {
        let losses: Vec<_> = sources.losses.iter().chain(&facts.losses).collect();
        let (mut applied, mut outcomes, mut outdated) = (Vec::new(), Vec::new(), Vec::new());
        for (at, policy) in policies.iter().enumerate() {
            let mut outcome = Some((Outcome::Holds, String::new()));
            match apply(at, policy, checkers) {
                Ok(all) => applied.extend(all),
                Err(None) if declared.is_of_more => outcome = None,
                Err(Some(mismatch)) if policy.is_inherited && mismatch.is_idle => {}
                Err(mismatch) => {
                    let message =
                        mismatch.map_or_else(|| no_program(policy, facts), |it| it.message);
                    // The name may lie in what could not be read.
                    if !policy.is_inherited && losses.is_empty() && !checkers.is_empty() {
                        return Err(message);
                    }
                    outdated.extend(policy.is_inherited.then_some(at));
                    outcome = Some((Outcome::Unknown, message));
                }
            }
            outcomes.push(outcome);
        }
        let mut findings = Vec::new();
        for (at, tried) in judge(policies, &applied, checkers, (facts, sources)) {
            findings.extend(tried.findings);
            let (new, known) = ((tried.outcome, tried.detail), &mut outcomes[at]);
            known.replace(known.clone().filter(|it| it.0 >= new.0).unwrap_or(new));
        }
        let checked =
            policies.iter().zip(outcomes).enumerate().filter_map(|(at, (policy, outcome))| {
                let (outcome, detail) = outcome?;
                let own =
                    applied.iter().filter(|it| it.policy == at).map(|it| &checkers[it.program]);
                // Its own programs come last, so that their values stand.
                let own = checkers.iter().chain(own).map(|it| it.names);
                let constants = own.flat_map(|names| {
                    policy.words().filter_map(move |word| match names.constant(word) {
                        Ok(Value::Number(number)) => Some((word.to_owned(), number.to_string())),
                        _ => None,
                    })
                });
                Some(Checked {
                    name: policy.name.text.clone(),
                    outcome,
                    detail,
                    // Or a change of names would be a way round it.
                    allow_unknown: policy.allow_unknown && !outdated.contains(&at),
                    constants: constants.collect(),
                })
            });
        let meant = match Meant::new(intent, checkers) {
            Err(_) if declared.is_of_more || declared.is_inherited || !losses.is_empty() => {
                Meant::default()
            }
            meant => meant?,
        };
        Ok(Judged { outcomes: checked.collect(), findings, meant })
    })
}

/// What became of a policy in one program, or in all.
pub(crate) struct Tried {
    pub outcome: Outcome,
    pub detail: String,
    pub findings: Vec<Finding>,
}

/// Checks further policies, which may rest on the `always` ones that are declared. An error names
/// the mistake in its policy.
pub(crate) fn try_out(
    mut policies: Vec<Policy>,
    declared: &Declared,
    sources: &Sources,
    options: &engine::Options,
) -> Vec<Result<Tried, String>> {
    let count = policies.len();
    policies
        .extend(declared.policies.iter().filter(|it| matches!(it.rule, Rule::Always(_))).cloned());
    with_checkers(sources, options, false, |facts, checkers| {
        let (mut applied, mut results) = (Vec::new(), Vec::new());
        for (at, policy) in policies.iter().enumerate() {
            let found = apply(at, policy, checkers)
                .map_err(|it| it.map_or_else(|| no_program(policy, facts), |it| it.message));
            results.push(found.map(|all| {
                applied.extend(all);
                Tried { outcome: Outcome::Holds, detail: String::new(), findings: Vec::new() }
            }));
        }
        for (at, new) in judge(&policies, &applied, checkers, (facts, sources)) {
            let Ok(known) = &mut results[at] else { continue };
            known.findings.extend(new.findings);
            if new.outcome > known.outcome {
                (known.outcome, known.detail) = (new.outcome, new.detail);
            }
        }
        results.truncate(count);
        results
    })
}

/// One for each that is applied, after the place of its policy.
fn judge(
    policies: &[Policy],
    applied: &[Applied],
    checkers: &[Checker],
    (facts, sources): (&Facts, &Sources),
) -> Vec<(usize, Tried)> {
    let losses: Vec<_> = sources.losses.iter().chain(&facts.losses).collect();
    let mut results = Vec::new();
    for (program, checker) in checkers.iter().enumerate() {
        let own: Vec<_> = applied.iter().filter(|it| it.program == program).collect();
        let all = checker.check(&own.iter().map(|it| &it.resolved).collect::<Vec<_>>());
        for (applied, breaches) in own.iter().zip(all) {
            let names = checker.names;
            let findings = breaches.iter().filter(|it| it.doubt.is_none()).map(|breach| {
                let place = (names.program.program.name.as_str(), &names.all[breach.position]);
                finding::of(&policies[applied.policy], breach, place, sources)
            });
            let lost = unread(&losses, &applied.resolved, names, (facts, sources));
            let (outcome, detail) = outcome(&breaches, lost, names);
            results.push((applied.policy, Tried { outcome, detail, findings: findings.collect() }));
        }
    }
    results
}

/// The policies that apply, to be checked against calls that run. [`check`] reports any mistake.
#[cfg(feature = "vm")]
pub(crate) fn watchlist(
    declared: &Declared,
    sources: &Sources,
    options: &engine::Options,
) -> Watchlist {
    if declared.policies.is_empty() && declared.intent.permissionless.is_empty() {
        return Watchlist::default();
    }
    with_checkers(sources, options, true, |_, checkers| {
        let applied = declared
            .policies
            .iter()
            .enumerate()
            .flat_map(|(at, it)| apply(at, it, checkers))
            .flatten();
        let policies = applied.map(|Applied { policy, program, resolved }| {
            let (Policy { name, severity, .. }, names) =
                (&declared.policies[policy], checkers[program].names);
            watched::Watched {
                name: name.text.clone(),
                program: names.program.program.name.clone(),
                severity: *severity,
                resolved,
                instructions: names.all.iter().map(|it| it.instruction.name.clone()).collect(),
            }
        });
        Watchlist {
            policies: policies.collect(),
            meant: Meant::new(&declared.intent, checkers).unwrap_or_default(),
        }
    })
}

pub(crate) struct Draft {
    /// For the end of `ares.toml`.
    pub text: String,
    pub has_program: bool,
    pub losses: Vec<Loss>,
}

/// The policies that hold today, but for those that are `known`.
pub(crate) fn draft(known: &[Policy], sources: &Sources, options: &engine::Options) -> Draft {
    with_checkers(sources, options, true, |facts, checkers| {
        let losses: Vec<_> = sources.losses.iter().chain(&facts.losses).collect();
        let drafts = checkers.iter().flat_map(|checker| {
            let is_whole = |resolved: &Resolved| {
                unread(&losses, resolved, checker.names, (facts, sources)).is_none()
            };
            draft::of(checker, checkers.len() > 1, &is_whole)
        });
        let text = draft::text(drafts.collect(), known);
        Draft {
            text,
            has_program: !checkers.is_empty(),
            losses: losses.into_iter().cloned().collect(),
        }
    })
}

fn with_checkers<T: Send>(
    sources: &Sources,
    options: &engine::Options,
    is_quick: bool,
    work: impl FnOnce(&Facts, &[Checker]) -> T + Send,
) -> T {
    let options = engine::Options { is_exact: true, with_code: false, ..options.clone() };
    let facts = engine::analyze(sources, &options, &|_| {});
    engine::on_all_cores(|| {
        let derived = derive::of_programs(&facts.programs);
        let each = derived
            .iter()
            .map(|(program, all)| Checker::new(Names { program, all }, sources, is_quick));
        work(&facts, &each.collect::<Vec<_>>())
    })
}

/// The error is `None` if the policy's `program` is not among them.
fn apply(
    at: usize,
    policy: &Policy,
    checkers: &[Checker],
) -> Result<Vec<Applied>, Option<Mismatch>> {
    let plain = |name: &str| name.replace('-', "_");
    let is_meant = |checker: &Checker| {
        let program = checker.names.program.program;
        let names = [&program.name, program.path.rsplit('/').next().unwrap_or_default()];
        policy.program.as_ref().is_none_or(|it| names.map(plain).contains(&plain(&it.text)))
    };
    let (mut applied, mut mismatches) = (Vec::new(), Vec::new());
    for (program, checker) in checkers.iter().enumerate().filter(|it| is_meant(it.1)) {
        match checker.names.resolve(&policy.rule) {
            Ok(resolved) => applied.push(Applied { policy: at, program, resolved }),
            Err(mismatch) => mismatches.push(mismatch),
        }
    }
    // The program that has the policy's types is the one that it was written for.
    let likeliest = mismatches.into_iter().min_by_key(|it| it.message.contains("no account type"));
    if applied.is_empty() { Err(likeliest) } else { Ok(applied) }
}

fn no_program(policy: &Policy, facts: &Facts) -> String {
    let Some(wanted) = &policy.program else { return "no program was found".to_owned() };
    let near = nearest(&wanted.text, facts.programs.iter().map(|it| &it.name));
    let advice = near.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
    wanted.fault(&format!("there is no program `{}`{advice}", wanted.text))
}

/// A part of the program that was not analysed, and that may break the policy.
fn unread<'l>(
    losses: &[&'l Loss],
    resolved: &Resolved,
    names: Names,
    (facts, sources): (&Facts, &Sources),
) -> Option<&'l Loss> {
    let own = names.program.program;
    let lies_in = |loss: &Loss, folder: &str| {
        folder.is_empty()
            || folder == "."
            || loss.path.strip_prefix(folder).is_some_and(|it| it.is_empty() || it.starts_with('/'))
    };
    let is_of_other_instruction = |loss: &Loss| {
        let Resolved::When(Subject::Instructions(named), _) = resolved else { return false };
        own.instructions.iter().enumerate().any(|(at, it)| {
            !named.contains(&at)
                && loss.line == Some(it.span.line)
                && sources.file(it.span.file).path == loss.path
        })
    };
    losses.iter().copied().find(|loss| {
        let is_anothers =
            !lies_in(loss, &own.path) && facts.programs.iter().any(|it| lies_in(loss, &it.path));
        !is_anothers && !is_of_other_instruction(loss)
    })
}

fn outcome(breaches: &[Breach], lost: Option<&Loss>, names: Names) -> (Outcome, String) {
    let name = |breach: &Breach| format!("`{}`", names.all[breach.position].instruction.name);
    let sure: Vec<_> = breaches.iter().filter(|it| it.doubt.is_none()).map(name).collect();
    match (breaches.iter().find_map(|it| Some((name(it), it.doubt.as_ref()?))), lost) {
        _ if !sure.is_empty() => (Outcome::Broken, format!("in {}", sure.join(", "))),
        (Some((name, why)), _) => (Outcome::Unknown, format!("in {name}, {why}")),
        (None, Some(loss)) => (Outcome::Unknown, format!("in `{}`, {}", loss.path, loss.reason)),
        (None, None) => (Outcome::Holds, String::new()),
    }
}
