//! The service's index: audits, their phases, and the calls that they made.
//!
//! Several processes write here, so a change of state names the state and attempt that it is for.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::sql::{Statement, Value, values};
use super::{Batch, Store};

const COLUMNS: &str = "id, account, request_key, project, source, state, attempt, created_at, \
                       ended_at, message, totals, bytes";
const IS_ACTIVE: &str = "state IN ('queued', 'running')";

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Audit {
    pub id: String,
    pub account: String,
    /// The client's `Idempotency-Key`.
    pub request_key: Option<String>,
    pub project: String,
    pub source: String,
    pub state: AuditState,
    pub attempt: i64,
    pub created_at: i64,
    pub ended_at: Option<i64>,
    pub message: Option<String>,
    pub totals: Option<String>,
    /// What it keeps among the objects: its source, and once it has ended, all else.
    pub bytes: i64,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, IntoStaticStr, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum AuditState {
    Queued,
    Running,
    Complete,
    Incomplete,
    /// It has its report, which is withheld.
    Unpaid,
    Stopped,
    Failed,
    /// Only the row is left, since a call that is still open must be charged to it.
    Deleted,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Phase {
    pub audit: String,
    pub name: String,
    pub tries: i64,
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
}

pub(crate) struct Call<'c> {
    pub audit: &'c str,
    pub digest: &'c str,
    pub phase: usize,
    pub model: &'c str,
    pub tokens: [i64; 2],
    /// `None` if its cost is unknown.
    pub picodollars: Option<i64>,
}

/// The calls of one audit to one model.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Spent {
    pub audit: String,
    pub model: String,
    pub calls: u64,
    pub priced: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub picodollars: i64,
}

impl AuditState {
    pub(crate) fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Whether its results may be shown.
    pub(crate) fn is_released(self) -> bool {
        matches!(self, Self::Complete | Self::Incomplete)
    }
}

impl Batch {
    /// Does nothing if the account has `limit` active audits, or has used the key before.
    pub(crate) fn queue_audit(&mut self, it: &Audit, limit: usize) {
        self.add(
            &format!(
                "INSERT INTO audits
                (id, account, request_key, project, source, state, attempt, created_at, bytes)
                SELECT $1, $2, $3, $4, $5, 'queued', 1, $6, $8
                WHERE (SELECT count(*) FROM audits WHERE account = $2 AND {IS_ACTIVE}) < $7
                ON CONFLICT DO NOTHING"
            ),
            values![
                &it.id,
                &it.account,
                &it.request_key,
                &it.project,
                &it.source,
                it.created_at,
                limit,
                it.bytes
            ],
        );
    }

    /// Does nothing if the account has `limit` active audits, or the audit was resumed meanwhile.
    pub(crate) fn requeue_audit(&mut self, it: &Audit, limit: usize) {
        self.add(
            &format!(
                "UPDATE audits SET state = 'queued', attempt = attempt + 1,
                ended_at = NULL, message = NULL, totals = NULL
                WHERE id = $1 AND attempt = $2 AND state <> 'deleted'
                AND (SELECT count(*) FROM audits WHERE account = $3 AND {IS_ACTIVE}) < $4"
            ),
            values![&it.id, it.attempt, &it.account, limit],
        );
        let is_requeued =
            "audit = $1 AND EXISTS (SELECT 1 FROM audits WHERE id = $1 AND state = 'queued')";
        let sql = format!(
            "UPDATE phases SET tries = 0, started_at = NULL
            WHERE {is_requeued} AND ended_at IS NULL"
        );
        self.add(&sql, values![&it.id]);
    }

    /// Does nothing unless this attempt is under way.
    pub(crate) fn end_audit(&mut self, it: &Audit) {
        self.add(
            &format!(
                "UPDATE audits SET state = $3, ended_at = $4, message = $5, totals = $6, bytes = $7
                WHERE id = $1 AND attempt = $2 AND {IS_ACTIVE}"
            ),
            values![
                &it.id,
                it.attempt,
                <&str>::from(it.state),
                Value::Integer(it.ended_at),
                &it.message,
                &it.totals,
                it.bytes
            ],
        );
    }

    /// Its key may be used again.
    pub(crate) fn delete_audit(&mut self, id: &str) {
        self.add(
            "UPDATE audits SET state = 'deleted', request_key = NULL, project = '', message = NULL,
            totals = NULL WHERE id = $1",
            values![id],
        );
    }

    /// Notes that the objects of a deleted audit are gone.
    pub(crate) fn clear_audit(&mut self, id: &str) {
        self.add("UPDATE audits SET source = '', bytes = 0 WHERE id = $1", values![id]);
        self.add("DELETE FROM phases WHERE audit = $1", values![id]);
    }

    /// With `is_new_plan`, what was finished counts for nothing.
    pub(crate) fn plan_audit(
        &mut self,
        id: &str,
        attempt: i64,
        phases: &[&str],
        is_new_plan: bool,
    ) {
        self.add(
            "UPDATE audits SET state = 'running'
            WHERE id = $1 AND attempt = $2 AND state = 'queued'",
            values![id, attempt],
        );
        if is_new_plan {
            self.add("DELETE FROM phases WHERE audit = $1", values![id]);
        }
        let rows =
            phases.iter().enumerate().map(|(position, name)| values![id, position, *name, 0_i64]);
        self.insert(
            "INSERT INTO phases (audit, position, name, tries) VALUES (...) ON CONFLICT DO NOTHING",
            rows,
        );
    }

    /// A phase that is repeated after its end counts its tries anew.
    pub(crate) fn start_phase(&mut self, audit: &str, position: usize, now: i64) {
        self.add(
            "UPDATE phases SET tries = CASE WHEN ended_at IS NULL THEN tries + 1 ELSE 1 END,
            started_at = $3, ended_at = NULL WHERE audit = $1 AND position = $2",
            values![audit, position, now],
        );
    }

    pub(crate) fn end_phase(&mut self, audit: &str, position: usize, now: i64) {
        self.add(
            "UPDATE phases SET ended_at = $3 WHERE audit = $1 AND position = $2",
            values![audit, position, now],
        );
    }

    pub(crate) fn add_call(&mut self, it: &Call) {
        let row = values![
            it.audit,
            it.digest,
            it.phase,
            it.model,
            it.tokens[0],
            it.tokens[1],
            Value::Integer(it.picodollars)
        ];
        let columns = "audit, digest, phase, model, prompt_tokens, completion_tokens, picodollars";
        self.insert(
            &format!("INSERT INTO calls ({columns}) VALUES (...) ON CONFLICT DO NOTHING"),
            [row],
        );
    }
}

impl Store {
    async fn audits_where(&self, condition: &str, values: Vec<Value>) -> Result<Vec<Audit>> {
        self.rows(Statement::new(format!("SELECT {COLUMNS} FROM audits WHERE {condition}"), values))
            .await
    }

    pub(crate) async fn audit(&self, id: &str) -> Result<Option<Audit>> {
        Ok(self.audits_where("id = $1", values![id]).await?.pop())
    }

    pub(crate) async fn audit_with_key(&self, account: &str, key: &str) -> Result<Option<Audit>> {
        Ok(self
            .audits_where("account = $1 AND request_key = $2", values![account, key])
            .await?
            .pop())
    }

    /// The newest first, from the one after `after` on.
    pub(crate) async fn audits_of(
        &self,
        account: &str,
        after: Option<&Audit>,
        limit: usize,
    ) -> Result<Vec<Audit>> {
        let (time, id) = after.map_or((i64::MAX, ""), |it| (it.created_at, &it.id));
        let condition = "account = $1 AND state <> 'deleted' AND (created_at, id) < ($2, $3)
            ORDER BY created_at DESC, id DESC LIMIT $4";
        self.audits_where(condition, values![account, time, id, limit]).await
    }

    /// The oldest first.
    pub(crate) async fn active_audits(&self) -> Result<Vec<Audit>> {
        self.audits_where(&format!("{IS_ACTIVE} ORDER BY created_at"), Vec::new()).await
    }

    /// Some that ended before this time, or whose deletion was cut short.
    pub(crate) async fn audits_to_delete(&self, ended_before: i64) -> Result<Vec<Audit>> {
        let condition = "source <> '' AND (state = 'deleted' OR ended_at < $1) LIMIT 200";
        self.audits_where(condition, values![ended_before]).await
    }

    /// Whether an audit that is not deleted has the source of this hash.
    pub(crate) async fn has_source(&self, hash: &str) -> Result<bool> {
        let condition = "state <> 'deleted' AND source LIKE $1 LIMIT 1";
        let pattern = format!(r#"%"sha256":"{hash}"%"#);
        Ok(!self.audits_where(condition, values![&pattern]).await?.is_empty())
    }

    pub(crate) async fn bytes_of(&self, account: &str) -> Result<i64> {
        #[derive(Deserialize)]
        struct Sum {
            bytes: i64,
        }
        let sql = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) AS bytes FROM audits
            WHERE account = $1";
        Ok(self
            .rows(Statement::new(sql, values![account]))
            .await?
            .pop()
            .map_or(0, |Sum { bytes }| bytes))
    }

    pub(crate) async fn audit_counts(
        &self,
        account: Option<&str>,
    ) -> Result<Vec<(AuditState, i64)>> {
        #[derive(Deserialize)]
        struct Counted {
            state: AuditState,
            count: i64,
        }
        let sql = "SELECT state, count(*) AS count FROM audits
            WHERE $1 IS NULL OR account = $1 GROUP BY state";
        let rows = self.rows(Statement::new(sql, values![account])).await?;
        Ok(rows.into_iter().map(|Counted { state, count }| (state, count)).collect())
    }

    pub(crate) async fn phases_of(&self, audits: &[&str]) -> Result<Vec<Phase>> {
        let sql = "SELECT audit, name, tries, started_at, ended_at FROM phases
            WHERE audit IN (...) ORDER BY position";
        self.rows_among(sql, audits).await
    }

    pub(crate) async fn spent_by(&self, audits: &[&str]) -> Result<Vec<Spent>> {
        let sum = |column| format!("CAST(coalesce(sum({column}), 0) AS BIGINT) AS {column}");
        let sums = ["prompt_tokens", "completion_tokens", "picodollars"].map(sum).join(", ");
        let sql = format!(
            "SELECT audit, model, count(*) AS calls, count(picodollars) AS priced, {sums}
            FROM calls WHERE audit IN (...) GROUP BY audit, model"
        );
        self.rows_among(&sql, audits).await
    }
}
