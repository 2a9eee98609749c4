//! The pages. That of a finished audit is its stored HTML report, with a bar above and a form in
//! each finding.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::api::{self, Page};
use super::problem::{Answer, Problem};
use super::{App, Shared};
use crate::audit::report::page;
use crate::system::store::Token;

const TEMPLATE: &str = include_str!("dashboard.jinja");
const STYLE: &str = include_str!("dashboard.css");

fn part(name: &str, mut context: Value) -> Answer<String> {
    context["part"] = name.into();
    context["own_style"] = STYLE.lines().collect::<Vec<_>>().join(" ").into();
    Ok(page(TEMPLATE, &context)?)
}

impl Shared {
    async fn visitor(&self, token: &Token) -> Answer<Value> {
        let (credits, service) = (self.credits(&token.account).await?, &self.service);
        let offers = json!({
            "models": service.operator.models().is_ok(),
            "prove": cfg!(feature = "vm"),
            "build": service.allows_build,
        });
        Ok(json!({"name": token.name, "credits": credits, "offers": offers}))
    }
}

/// Whether a person reads the answer.
pub(super) fn is_wanted(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
}

pub(super) fn problem(Problem { status, detail }: Problem) -> Answer {
    let context = json!({"title": status.canonical_reason(), "complaint": detail});
    Ok((status, Html(part("problem", context)?)).into_response())
}

pub(super) async fn script() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/javascript")], include_str!("dashboard.js"))
}

pub(super) async fn sign_in() -> Answer {
    sign_in_page(StatusCode::OK, None)
}

pub(super) fn sign_in_page(status: StatusCode, complaint: Option<&str>) -> Answer {
    Ok((status, Html(part("sign-in", json!({"complaint": complaint}))?)).into_response())
}

pub(super) async fn audits(
    State(app): App,
    Extension(token): Extension<Token>,
    page: Query<Page>,
) -> Answer<Html<String>> {
    let visitor = app.visitor(&token).await?;
    let Json(listed) = api::list(State(app), Extension(token), page).await?;
    part("audits", json!({"visitor": visitor, "audits": listed["audits"], "next": listed["next"]}))
        .map(Html)
}

pub(super) async fn audit(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<Html<String>> {
    let audit = app.own(&token, &id).await?;
    let view = app.views(&token.account, std::slice::from_ref(&audit)).await?.remove(0);
    let context = json!({"visitor": app.visitor(&token).await?, "audit": view});
    if !audit.state.is_released() {
        return part("audit", context).map(Html);
    }
    // The target's text is escaped in a report, so each tag in it is the report's own.
    let report = String::from_utf8(app.report(&audit, "html").await?)?;
    let (head, body) = report.split_once("<body>").unwrap_or_default();
    let head: Vec<_> =
        head.lines().filter(|line| !line.contains("Content-Security-Policy")).collect();
    let mut text = format!("{}\n<body>{}", head.join("\n"), part("bar", context)?);
    let findings = app.findings(&audit).await?;
    for article in body.split_inclusive("</article>") {
        let own =
            article.rsplit_once("<article id=\"").and_then(|(_, rest)| rest.split('"').next());
        match (
            article.strip_suffix("</article>"),
            findings.iter().find(|it| it["id"].as_str() == own),
        ) {
            (Some(start), Some(finding)) => {
                text += &[
                    start,
                    &part("triage", json!({"audit": id, "finding": finding}))?,
                    "</article>",
                ]
                .concat()
            }
            _ => text += article,
        }
    }
    Ok(Html(text))
}
