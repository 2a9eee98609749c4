//! Runs, their findings, and what people decided about those.

use anyhow::Result;
use serde::{Deserialize, Deserializer, Serialize};
use strum::{Display, IntoStaticStr};

use super::sql::{Statement, Value, values};
use super::{Batch, Store};
use crate::base::finding::Class;

const SELECT_RUNS: &str = "\
    SELECT id, project, target, ares_version, started_at, finished_at, outcome,
    (SELECT count(*) FROM findings WHERE run = runs.id AND verdict = 'supported') AS findings,
    (SELECT count(*) FROM findings WHERE run = runs.id AND verdict = 'unresolved') AS leads
    FROM runs";
const FINDING: &str =
    "fingerprint, class, severity, verdict, instruction, title, place, fix, guards";
const DECISION: &str =
    "project, fingerprint, instruction, title, decision, reason, author, decided_at, run, guards";

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Run {
    pub id: String,
    /// A repository's address or a folder. Decisions belong to it.
    pub project: String,
    pub target: String,
    pub ares_version: String,
    pub started_at: i64,
    pub finished_at: Option<i64>,
    pub outcome: Option<RunOutcome>,
    /// This and `leads` are counted when the run is read.
    pub findings: usize,
    pub leads: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum RunOutcome {
    Complete,
    Incomplete,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredFinding {
    #[serde(skip_serializing)]
    pub run: String,
    pub id: String,
    pub fingerprint: String,
    pub class: String,
    pub severity: String,
    pub verdict: String,
    pub instruction: Option<String>,
    pub title: String,
    pub place: Option<String>,
    pub fix: Option<String>,
    #[serde(skip_serializing, deserialize_with = "guards")]
    pub guards: Option<Vec<StoredGuard>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredGuard {
    pub digest: String,
    /// `None` where the store may hold no source.
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct EarlierDecision {
    pub fingerprint: String,
    pub instruction: Option<String>,
    pub title: String,
    pub class: Class,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Decision {
    pub project: String,
    pub fingerprint: String,
    pub instruction: Option<String>,
    pub title: String,
    pub decision: Ruling,
    pub reason: String,
    pub author: Option<String>,
    pub decided_at: i64,
    pub run: String,
    /// Those of the finding's instruction, in that run.
    #[serde(deserialize_with = "guards")]
    pub guards: Option<Vec<StoredGuard>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Ruling {
    /// It is a real fault
    Confirmed,
    /// It is a false alarm
    #[value(alias = "false-positive")]
    False,
    /// It is real, and the team accepts the risk
    Accepted,
}

impl Batch {
    /// A resumed run keeps its first start, and its last result until it has a new one.
    pub(crate) fn start_run(&mut self, run: &Run) {
        self.add(
            "INSERT INTO runs (id, project, target, ares_version, started_at)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO NOTHING",
            values![&run.id, &run.project, &run.target, &run.ares_version, run.started_at],
        );
    }

    pub(crate) fn finish_run(
        &mut self,
        id: &str,
        outcome: RunOutcome,
        now: i64,
        findings: &[StoredFinding],
    ) {
        self.add(
            "UPDATE runs SET outcome = $2, finished_at = $3 WHERE id = $1",
            values![id, <&str>::from(outcome), now],
        );
        self.add("DELETE FROM findings WHERE run = $1", values![id]);
        let row = |(position, it): (usize, &StoredFinding)| {
            values![
                &it.run,
                position,
                &it.id,
                &it.fingerprint,
                &it.class,
                &it.severity,
                &it.verdict,
                &it.instruction,
                &it.title,
                &it.place,
                &it.fix,
                stored(&it.guards)
            ]
        };
        let sql = format!("INSERT INTO findings (run, position, id, {FINDING}) VALUES (...)");
        self.insert(&sql, findings.iter().enumerate().map(row));
    }

    pub(crate) fn decide(&mut self, it: &Decision) {
        let row = values![
            &it.project,
            &it.fingerprint,
            &it.instruction,
            &it.title,
            &it.decision.to_string(),
            &it.reason,
            &it.author,
            it.decided_at,
            &it.run,
            stored(&it.guards)
        ];
        self.insert(&format!("INSERT INTO decisions ({DECISION}) VALUES (...)"), [row]);
    }
}

impl Store {
    /// The newest first.
    pub(crate) async fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        let sql = format!("{SELECT_RUNS} ORDER BY started_at DESC, id LIMIT $1");
        self.rows(Statement::new(sql, values![limit])).await
    }

    pub(crate) async fn run(&self, id: &str) -> Result<Option<Run>> {
        Ok(self
            .rows(Statement::new(format!("{SELECT_RUNS} WHERE id = $1"), values![id]))
            .await?
            .pop())
    }

    pub(crate) async fn finished_among(&self, ids: &[String]) -> Result<Vec<Run>> {
        self.rows_among(
            &format!("{SELECT_RUNS} WHERE finished_at IS NOT NULL AND id IN (...)"),
            ids,
        )
        .await
    }

    pub(crate) async fn findings_of(&self, run: &str) -> Result<Vec<StoredFinding>> {
        let sql =
            format!("SELECT run, id, {FINDING} FROM findings WHERE run = $1 ORDER BY position");
        self.rows(Statement::new(sql, values![run])).await
    }

    /// For each project that has had the finding, the last run in which it did.
    pub(crate) async fn last_runs_with(&self, fingerprint: &str) -> Result<Vec<Run>> {
        let sql = format!(
            "{SELECT_RUNS} WHERE id IN (SELECT run FROM findings WHERE fingerprint = $1)
            ORDER BY finished_at DESC"
        );
        let mut runs: Vec<Run> = self.rows(Statement::new(sql, values![fingerprint])).await?;
        let mut projects = std::collections::HashSet::new();
        runs.retain(|run| projects.insert(run.project.clone()));
        Ok(runs)
    }

    /// The newest first.
    pub(crate) async fn decisions(&self) -> Result<Vec<Decision>> {
        let sql = format!("SELECT {DECISION} FROM decisions ORDER BY number DESC");
        self.rows(Statement::new(sql, Vec::new())).await
    }

    /// The newest first.
    #[cfg(feature = "service")]
    pub(crate) async fn decisions_in(&self, project: &str) -> Result<Vec<Decision>> {
        let sql =
            format!("SELECT {DECISION} FROM decisions WHERE project = $1 ORDER BY number DESC");
        self.rows(Statement::new(sql, values![project])).await
    }

    /// The project's decisions on results of other releases, each with its class, the newest first.
    pub(crate) async fn earlier_decisions(&self, project: &str) -> Result<Vec<EarlierDecision>> {
        let sql = "SELECT d.fingerprint, d.instruction, d.title, f.class FROM decisions d
                   JOIN runs r ON r.id = d.run
                   JOIN findings f ON f.run = d.run AND f.fingerprint = d.fingerprint
                   WHERE d.project = $1 AND r.ares_version <> $2 ORDER BY d.number DESC";
        self.rows(Statement::new(sql, values![project, env!("CARGO_PKG_VERSION")])).await
    }

    /// On each fingerprint, the newest first.
    pub(crate) async fn decisions_on(&self, fingerprints: &[&String]) -> Result<Vec<Decision>> {
        let sql = format!(
            "SELECT {DECISION} FROM decisions WHERE fingerprint IN (...) ORDER BY number DESC"
        );
        self.rows_among(&sql, fingerprints).await
    }
}

fn stored(guards: &Option<Vec<StoredGuard>>) -> Value {
    Value::Text(guards.as_ref().map(|guards| serde_json::json!(guards).to_string()))
}

fn guards<'d, D: Deserializer<'d>>(column: D) -> Result<Option<Vec<StoredGuard>>, D::Error> {
    let text = Option::<String>::deserialize(column)?;
    text.map(|text| serde_json::from_str(&text).map_err(serde::de::Error::custom)).transpose()
}
