//! Records what a person decided about a finding.

use anyhow::{Context, Result, bail};

use super::Memory;
use super::audit_memory::source_of;
use crate::system::store::{Batch, Crystal, Decision, Kind, Ruling, Run, Store, StoredFinding};

pub(crate) struct Triage {
    /// An id such as `ARES-001`, or a fingerprint.
    pub finding: String,
    pub run: Option<String>,
    /// The project of the working folder, whose runs are meant first.
    pub here: Option<String>,
    /// The ids of those that ran on this machine.
    pub own_runs: Vec<String>,
    pub decision: Ruling,
    pub reason: String,
    pub author: Option<String>,
}

impl Memory {
    pub(crate) async fn triage(&self, triage: Triage) -> Result<Decision> {
        let (store, now) = (self.store()?, (self.clock)());
        let wanted = triage.finding.trim().to_lowercase();
        let run = run_meant(store, &triage, &wanted).await?;
        let is_meant =
            |it: &StoredFinding| it.fingerprint == wanted || it.id.eq_ignore_ascii_case(&wanted);
        let finding =
            store.findings_of(&run.id).await?.into_iter().find(is_meant).with_context(|| {
                format!(
                    "run {0} has no finding `{1}`; `ares runs {0}` lists its findings",
                    run.id, triage.finding
                )
            })?;
        let StoredFinding { fingerprint, class, instruction, title, fix, guards, .. } = finding;
        let Triage { decision, reason, author, .. } = triage;

        let source = source_of(Kind::Playbook, &run.project, &fingerprint);
        let text = fix.iter().fold(reason.clone(), |text, fix| format!("{text} Fix: {fix}"));
        let heading = format!("Confirmed {class}: {title}");
        let playbook = Crystal {
            class: Some(class),
            ..Crystal::new(&source, Kind::Playbook, &run.project, heading, text, now)
        };
        let mut batch = Batch::default();
        match decision {
            Ruling::Confirmed => batch.put_crystals([&playbook]),
            Ruling::False | Ruling::Accepted => batch.remove_crystals(&[playbook.id]),
        }
        let Run { id: run, project, .. } = run;
        let decision = Decision {
            project,
            fingerprint,
            instruction,
            title,
            decision,
            reason,
            author,
            decided_at: now,
            run,
            guards,
        };
        batch.decide(&decision);
        store.write(batch).await.map(|()| decision)
    }
}

/// An id only numbers one report, so it means the last that this user saw, and never a teammate's.
async fn run_meant(
    store: &Store,
    Triage { run, here, own_runs, .. }: &Triage,
    wanted: &str,
) -> Result<Run> {
    if let Some(id) = run {
        return store
            .run(id)
            .await?
            .with_context(|| format!("there is no run `{id}`; `ares runs` lists the runs"));
    }
    if wanted.starts_with("ares-") {
        let runs = store.finished_among(own_runs).await?;
        let last = runs.iter().max_by_key(|run| run.finished_at);
        let last = last.context(
            "no audit has finished on this machine; run `ares audit`, or name one with --run",
        )?;
        let of_here = runs.iter().filter(|run| Some(&run.project) == here.as_ref());
        if let Some(other) =
            of_here.max_by_key(|run| run.finished_at).filter(|run| run.id != last.id)
        {
            bail!(
                "the last audit was of another project; choose with --run: {}",
                choices([last, other])
            );
        }
        return Ok(last.clone());
    }
    let mut runs = store.last_runs_with(wanted).await?;
    match (runs.iter().position(|run| Some(&run.project) == here.as_ref()), runs.len()) {
        (Some(own), _) => Ok(runs.remove(own)),
        (None, 1) => Ok(runs.remove(0)),
        (None, 0) => {
            bail!("no run has a finding `{wanted}`; give an id such as ARES-001, or a fingerprint")
        }
        _ => bail!("several projects have this finding; choose with --run: {}", choices(&runs)),
    }
}

fn choices<'r>(runs: impl IntoIterator<Item = &'r Run>) -> String {
    runs.into_iter()
        .map(|run| format!("{} ({})", run.id, run.project))
        .collect::<Vec<_>>()
        .join(", ")
}
