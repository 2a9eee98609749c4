//! Reports, the evidence on each finding, and triage.

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::{Answer, Problem, parsed};
use super::{App, Shared};
use crate::base::finding::{Earlier, Finding, successors};
use crate::base::text::spaced;
use crate::memory::{system_clock, timestamp};
use crate::service::server::objects::of_audit;
use crate::service::server::work::REPORTS;
use crate::system::store::{Audit, Decision, Ruling, Token};

const MAX_REASON_CHARS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Form {
    format: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `decision` and `reason`")]
pub(super) struct Triage {
    decision: Ruling,
    reason: String,
}

/// No account's name has a slash, so no two accounts share one.
fn project_of(audit: &Audit) -> String {
    format!("service:{}/{}", audit.account, audit.project)
}

impl Shared {
    /// Each with the last decision on it, from this or any other audit of its project.
    pub(super) async fn findings(&self, audit: &Audit) -> Answer<Vec<Value>> {
        let mut report: Value = serde_json::from_slice(&self.report(audit, "json").await?)?;
        let mut decisions = self.service.store.decisions_in(&project_of(audit)).await?;
        let mut findings: Vec<Value> = serde_json::from_value(report["findings"].take())?;
        self.inherit(&mut decisions, &findings).await;
        for finding in &mut findings {
            let last = decisions.iter().find(|it| finding["fingerprint"] == it.fingerprint);
            finding["triage"] = json!(last.map(|it| {
                json!({
                    "decision": it.decision,
                    "reason": it.reason,
                    "author": it.author,
                    "decided_at": timestamp(it.decided_at),
                    "audit": it.run,
                })
            }));
        }
        Ok(findings)
    }

    /// Moves decisions that another release's findings got to the findings in their place.
    async fn inherit(&self, decisions: &mut [Decision], findings: &[Value]) {
        let parsed = |all: &[Value]| -> Vec<Finding> {
            all.iter().filter_map(|it| Finding::deserialize(it).ok()).collect()
        };
        let current = parsed(findings);
        let mut earlier = Vec::new();
        for decision in decisions
            .iter()
            .filter(|it| current.iter().all(|now| now.fingerprint != it.fingerprint))
        {
            // A report that has expired no longer says what the finding was.
            let report = self
                .service
                .objects
                .get(&of_audit(&decision.run, "report.json"))
                .await
                .unwrap_or_default();
            let report: Value = serde_json::from_slice(&report).unwrap_or_default();
            let then = report["findings"]
                .as_array()
                .filter(|_| report["ares_version"] != env!("CARGO_PKG_VERSION"));
            let is_new = |it: &Finding| {
                it.fingerprint == decision.fingerprint
                    && earlier.iter().all(|known: &Finding| known.fingerprint != it.fingerprint)
            };
            let found = parsed(then.map_or(&[], Vec::as_slice)).into_iter().find(is_new);
            earlier.extend(found);
        }
        let undecided: Vec<_> = current
            .iter()
            .filter(|it| decisions.iter().all(|known| known.fingerprint != it.fingerprint))
            .collect();
        let results = earlier.iter().map(|it| Earlier {
            class: it.class,
            program: it.program.as_deref(),
            instruction: it.instruction.as_deref(),
            title: &it.title,
        });
        for (old, heir) in earlier.iter().zip(successors(&Vec::from_iter(results), &undecided)) {
            for (decision, heir) in decisions
                .iter_mut()
                .filter(|it| it.fingerprint == old.fingerprint)
                .filter_map(|it| Some((it, heir?)))
            {
                decision.fingerprint.clone_from(&undecided[heir].fingerprint);
            }
        }
    }

    async fn finding(&self, audit: &Audit, name: &str) -> Answer<Value> {
        let is_meant = |it: &Value| {
            ["id", "fingerprint"]
                .iter()
                .any(|field| it[field].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)))
        };
        let found = self.findings(audit).await?.into_iter().find(is_meant);
        found.ok_or_else(|| {
            Problem::new(
                StatusCode::NOT_FOUND,
                "the audit has no such finding; give its id or its fingerprint",
            )
        })
    }
}

pub(super) async fn report(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
    Query(form): Query<Form>,
) -> Answer {
    let (audit, wanted) = (app.own(&token, &id).await?, form.format.as_deref().unwrap_or("json"));
    let known = REPORTS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(wanted));
    let (name, _, media) = known.ok_or_else(|| {
        Problem::new(StatusCode::BAD_REQUEST, "`format` is json, sarif, markdown, html or text")
    })?;
    let extension = match *name {
        "markdown" => "md",
        "text" => "txt",
        name => name,
    };
    let project: String =
        audit.project.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).collect();
    let saved = format!("attachment; filename=\"ares-{project:.60}-{}.{extension}\"", audit.id);
    let headers =
        [(header::CONTENT_TYPE, (*media).to_owned()), (header::CONTENT_DISPOSITION, saved)];
    Ok((headers, app.report(&audit, name).await?).into_response())
}

pub(super) async fn findings(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    Ok(Json(json!({"findings": app.findings(&app.own(&token, &id).await?).await?})))
}

pub(super) async fn evidence(
    State(app): App,
    Extension(token): Extension<Token>,
    Path((id, name)): Path<(String, String)>,
) -> Answer<Json<Value>> {
    app.finding(&app.own(&token, &id).await?, &name).await.map(Json)
}

pub(super) async fn triage(
    State(app): App,
    Extension(token): Extension<Token>,
    Path((id, name)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> Answer<Json<Value>> {
    let Triage { decision, reason } =
        parsed(body.to_string().as_bytes(), StatusCode::UNPROCESSABLE_ENTITY)?;
    let (audit, reason) = (app.own(&token, &id).await?, spaced(&reason.replace('\0', " ")));
    let finding = app.finding(&audit, &name).await?;
    if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
        return Err(Problem::new(
            StatusCode::BAD_REQUEST,
            format!("give a `reason` of up to {MAX_REASON_CHARS} characters"),
        ));
    }
    let text = |field: &str| finding[field].as_str().map(str::to_owned);
    let decided = Decision {
        project: project_of(&audit),
        fingerprint: text("fingerprint").unwrap_or_default(),
        instruction: text("instruction"),
        title: text("title").unwrap_or_default(),
        decision,
        reason,
        author: Some(token.name),
        decided_at: system_clock(),
        run: id,
        guards: None,
    };
    app.service.note(|batch| batch.decide(&decided)).await?;
    app.finding(&audit, &name).await.map(Json)
}
