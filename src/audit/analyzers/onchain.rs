//! The deployed program: who can replace its code, and whether that code is what it is said to be.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::{Analysis, Analyzer};
use crate::base::finding::{Class, Evidence, Finding, Level, Stance};
use crate::base::source::Sources;
use crate::base::status::{Outcome, Progress};
use crate::input::chain::{Authority, BuildStatus, Controller, Deployment, DeploymentReader};

const NAME: &str = "onchain";

/// In seconds. Nobody could act within a shorter one.
const SHORTEST_TIME_LOCK: u32 = 3_600;

const TO_A_MULTISIG: &str =
    "Hand the authority to a multisig with a time lock, or make the program immutable.";

/// `None` without an address.
pub(crate) struct Onchain(pub Option<Arc<DeploymentReader>>);

struct Risk {
    title: String,
    impact: Level,
    likelihood: Level,
    consequence: &'static str,
    fix: &'static str,
}

#[async_trait]
impl Analyzer for Onchain {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn analyze(&self, _: Arc<Sources>, progress: Progress) -> Result<Analysis> {
        let Some(deployment_reader) = &self.0 else {
            return Ok(Analysis::bare(NAME, Outcome::Skipped, "no address was given".to_owned()));
        };
        progress("reading the chain");
        let deployment = deployment_reader.deployment().await?;
        let Deployment { address, state, node, gaps, .. } = deployment;
        let (outcome, detail) = match gaps.is_empty() {
            true => (Outcome::Ok, format!("`{address}` is {state}, says {node}")),
            false => (Outcome::Degraded, gaps.join("; ")),
        };
        let control = deployment.authority.iter().map(|Authority { address, controller }| {
            let fact = format!("The upgrade authority `{address}` is {controller}.");
            finding(deployment, &address.to_string(), fact, risk_of(controller))
        });
        Ok(Analysis {
            findings: control.chain(other_builds(deployment)).collect(),
            deployment: Some(deployment.clone()),
            ..Analysis::bare(NAME, outcome, detail)
        })
    }
}

fn risk_of(controller: &Controller) -> Risk {
    let by_one = |title: String, fix| Risk {
        title,
        impact: Level::High,
        likelihood: Level::Medium,
        consequence: "Whoever holds or steals that one key can deploy any code, and take all that \
                      the program controls.",
        fix,
    };
    let by_unknown = |title: String, fix| Risk {
        title,
        impact: Level::High,
        likelihood: Level::Low,
        consequence: "Another program decides on upgrades, and it may obey a single key.",
        fix,
    };
    let by_vote = |who: String, time_lock_seconds| match time_lock_seconds {
        ..SHORTEST_TIME_LOCK => Risk {
            title: format!("{who} can replace the program at once"),
            impact: Level::Medium,
            likelihood: Level::Low,
            consequence: "New code runs as soon as it is approved, so users have no time to leave.",
            fix: "Set a time lock that gives users time to act.",
        },
        _ => Risk {
            title: format!("{who} can replace the program after a time lock"),
            impact: Level::Low,
            likelihood: Level::Low,
            consequence: "Users who watch its proposals can leave before new code runs.",
            fix: "Watch its proposals, and audit each upgrade while it waits.",
        },
    };
    match controller {
        Controller::Key => by_one("One key can replace the program".to_owned(), TO_A_MULTISIG),
        Controller::Squads(multisig) => {
            let share = format!("{} of {}", multisig.threshold, multisig.voters.len());
            let give_it_up = "Remove the config authority, so that the members alone decide.";
            match multisig.config_authority {
                Some(config) if config.is_key() => by_one(
                    format!("One key can rewrite the {share} multisig that upgrades the program"),
                    give_it_up,
                ),
                _ if multisig.threshold <= 1 => by_one(
                    "Any one voter of a multisig can replace the program".to_owned(),
                    "Raise the threshold to 2 or more.",
                ),
                Some(_) => by_unknown(
                    format!(
                        "An unknown PDA can rewrite the {share} multisig that upgrades the program"
                    ),
                    give_it_up,
                ),
                None => by_vote(format!("A {share} multisig"), multisig.time_lock_seconds),
            }
        }
        Controller::Governance(governance) if governance.is_shared_instance => {
            by_vote("A governance vote".to_owned(), governance.time_lock_seconds)
        }
        Controller::Governance(_) => by_unknown(
            "A separate governance program can replace the program".to_owned(),
            "Audit that program too, by its address.",
        ),
        Controller::UnknownPda => by_unknown(
            "A PDA whose controller is unknown can replace the program".to_owned(),
            "Ask the team which multisig or governance it belongs to, and check that with \
             --multisig.",
        ),
    }
}

fn other_builds(deployment: &Deployment) -> impl Iterator<Item = Finding> {
    let (build, now) =
        (&deployment.build, deployment.executable_hash.as_deref().unwrap_or_default());
    let differing = move |whose: &str, hash: &str, likelihood, fix| {
        let risk = Risk {
            title: format!("The deployed program is not {whose} build"),
            impact: Level::High,
            likelihood,
            consequence: "An audit of that build's source says nothing sure about the code that \
                          runs.",
            fix,
        };
        let fact = format!("The code on chain has the hash `{now}`, and {whose} build `{hash}`.");
        finding(deployment, &format!("{whose} {now}"), fact, risk)
    };
    let local = build.local.iter().filter(|local| !local.matches).map(move |local| {
        let fix = "Build the deployed commit with `solana-verify build`; other toolchains give \
                   other bytes.";
        differing("your", &local.hash, Level::Medium, fix)
    });
    let built = build.verifier.iter().filter_map(|verdict| verdict.executable_hash.as_ref());
    let built = built.filter(|_| build.status == BuildStatus::Differs).map(move |hash| {
        differing("the verifier's", hash, Level::Low, "Have the deployed commit verified again.")
    });
    local.chain(built)
}

/// A baseline accepts it only while `subject` stays the same, so the title names that too.
fn finding(deployment: &Deployment, subject: &str, fact: String, risk: Risk) -> Finding {
    let Deployment { address, node, read_at_slot, .. } = deployment;
    let program = address.to_string();
    let detail = format!("read from {node} at slot {read_at_slot}");
    let mark = subject.rsplit(' ').next().unwrap_or(subject);
    let title = format!("{} (`{mark:.12}…`)", risk.title);
    Finding {
        confidence: Level::High,
        description: format!("{fact} {}", risk.consequence),
        fix: risk.fix.to_owned(),
        evidence: vec![Evidence { source: NAME.to_owned(), stance: Stance::Supports, detail }],
        ..Finding::unplaced(NAME, Class::UpgradeAuthority, Some(program), subject, title)
            .graded(risk.impact, risk.likelihood)
    }
}
