//! Submitting, listing, following, stopping, resuming and deleting audits.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Extension, Json};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::headers::secret;
use super::problem::{Answer, Problem, parsed};
use super::{App, MAX_BODY_BYTES};
use crate::service::server::intake::Refusal;
use crate::service::server::record::{Record, Submission};
use crate::service::server::{objects, tokens};
use crate::system::store::{AuditState, Token};

const UPLOAD_TIME: Duration = Duration::from_secs(600);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const FOLLOW_POLL: Duration = Duration::from_millis(400);
const MAX_KEY_BYTES: usize = 200;
const MAX_PAGE: usize = 200;

/// A client that is still sending would see a broken connection instead of a refusal.
const MAX_DISCARDED_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Page {
    /// The last audit of the page before.
    pub after: Option<String>,
    pub limit: Option<usize>,
}

fn bad(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, detail)
}

pub(super) async fn description() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))
}

pub(super) async fn submit(
    State(app): App,
    Extension(token): Extension<Token>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let limit = app.service.limits.upload_mib << 20;
    let own = app.own_uploads.try_enter(&token.account);
    let Some(slot) = own.and_then(|own| Some((own, app.uploads.clone().try_acquire_owned().ok()?)))
    else {
        receive(body, limit, &mut tokio::io::sink()).await?;
        return Err(Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many submissions are being received; try again",
        ));
    };
    let (options, upload) = if headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"application/json"))
    {
        let mut json = Vec::new();
        receive(body, MAX_BODY_BYTES, &mut json).await?;
        if uri.query().is_some() {
            return Err(bad("with a JSON body, give the options in it, and none in the query"));
        }
        (parsed(&json, StatusCode::BAD_REQUEST)?, None)
    } else {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
        let size = receive(body, limit, &mut file).await?;
        let Query::<Submission>(options) =
            Query::try_from_uri(&uri).map_err(|it| bad(it.body_text()))?;
        (options, Some(file.into_std().await).filter(|_| size > 0))
    };
    let key = headers
        .get("idempotency-key")
        .map(|key| key.to_str().ok().filter(|it| (1..=MAX_KEY_BYTES).contains(&it.len())));
    let key = key
        .map(|key| {
            key.ok_or_else(|| {
                bad(format!("an Idempotency-Key is 1 to {MAX_KEY_BYTES} ASCII characters"))
            })
        })
        .transpose()?;
    // In a task of its own, so that a client who hangs up does not free its place.
    let (service, account, key) =
        (app.service.clone(), token.account.clone(), key.map(str::to_owned));
    let submitted = tokio::spawn(async move {
        let _slot = slot;
        service.submit(&account, key.as_deref(), options, upload).await
    });
    let (audit, warnings) = submitted.await??;
    tracing::info!(audit = audit.id, account = audit.account, "audit submitted");
    if audit.state.is_active() {
        app.dispatcher.start((&audit).into()).await;
    }
    let mut view = app.view(&token, &audit.id).await?;
    view["warnings"] = json!(warnings);
    Ok((
        StatusCode::ACCEPTED,
        [(header::LOCATION, format!("/api/v1/audits/{}", audit.id))],
        Json(view),
    )
        .into_response())
}

/// Gives its size.
async fn receive(body: Body, limit: usize, to: &mut (impl AsyncWrite + Unpin)) -> Answer<usize> {
    let copy = async {
        let (mut chunks, mut size) = (body.into_data_stream(), 0);
        let stalled = |_| {
            Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                format!("nothing was sent for {} s", LONGEST_PAUSE.as_secs()),
            )
        };
        while let Some(chunk) =
            tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await.map_err(stalled)?
        {
            let chunk = chunk.map_err(|_| bad("the body broke off"))?;
            size += chunk.len();
            if size <= limit {
                to.write_all(&chunk).await?;
            } else if size > limit.saturating_add(MAX_DISCARDED_BYTES) {
                break;
            }
        }
        if size > limit {
            let detail = format!(
                "the body is larger than {} KiB; leave `target`, `node_modules` and `.git` out of \
                 an archive",
                limit >> 10
            );
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        Ok(to.flush().await.map(|()| size)?)
    };
    let late = |_| {
        Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took over {} s", UPLOAD_TIME.as_secs()),
        )
    };
    tokio::time::timeout(UPLOAD_TIME, copy).await.map_err(late)?
}

pub(super) async fn list(
    State(app): App,
    Extension(token): Extension<Token>,
    Query(page): Query<Page>,
) -> Answer<Json<Value>> {
    let limit = page.limit.unwrap_or(50).clamp(1, MAX_PAGE);
    let after = match &page.after {
        Some(id) => Some(app.own(&token, id).await?),
        None => None,
    };
    let mut audits = app.service.store.audits_of(&token.account, after.as_ref(), limit + 1).await?;
    let next = audits
        .split_off(limit.min(audits.len()))
        .first()
        .and(audits.last())
        .map(|last| last.id.clone());
    Ok(Json(json!({"audits": app.views(&token.account, &audits).await?, "next": next})))
}

pub(super) async fn show(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    app.view(&token, &id).await.map(Json)
}

/// An event for each change, until the audit has ended or the token is revoked.
pub(super) async fn follow(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Answer {
    app.own(&token, &id).await?;
    let secret = secret(&headers).to_owned();
    let events = futures::stream::unfold(Value::Null, move |last| {
        let (app, id, secret) = (app.clone(), id.clone(), secret.clone());
        async move {
            if serde_json::from_value::<AuditState>(last["state"].clone())
                .is_ok_and(|state| !state.is_active())
            {
                return None;
            }
            loop {
                let token = tokens::holder(&app.service.store, &secret).await.ok()??;
                let view = app.view(&token, &id).await.ok()?;
                if view != last {
                    return Some((Event::default().event("audit").json_data(&view), view));
                }
                tokio::time::sleep(FOLLOW_POLL).await;
            }
        }
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

pub(super) async fn stop(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    match app.own(&token, &id).await? {
        audit if audit.state.is_active() => app.service.stop(audit).await?,
        audit if audit.state == AuditState::Stopped => {}
        audit => {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                format!("the audit is {}, and cannot be stopped", audit.state),
            ));
        }
    }
    app.view(&token, &id).await.map(Json)
}

pub(super) async fn resume(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let (audit, service) = (app.own(&token, &id).await?, &app.service);
    if audit.state == AuditState::Complete {
        return Err(Problem::new(StatusCode::CONFLICT, "the audit is complete; submit a new one"));
    }
    if !audit.state.is_active() {
        // An unpaid audit has made its calls, and needs only to be charged.
        let will_call =
            audit.state != AuditState::Unpaid && Record::read(service, &id).await?.models.is_some();
        service.admit(&token.account, will_call).await?;
        service.note(|batch| batch.requeue_audit(&audit, service.limits.active)).await?;
        let queued = Some(app.own(&token, &id).await?).filter(|it| it.attempt > audit.attempt);
        app.dispatcher.start((&queued.ok_or(Refusal::Full(service.limits.active))?).into()).await;
    }
    app.view(&token, &id).await.map(Json)
}

pub(super) async fn delete(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer<StatusCode> {
    let (audit, service) = (app.own(&token, &id).await?, app.service.clone());
    tracing::info!(audit = audit.id, account = audit.account, "audit deleted");
    // In a task of its own, so that it ends even if the client hangs up.
    tokio::spawn(async move { service.delete(audit).await }).await??;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn record(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer {
    let name = objects::of_audit(&app.own(&token, &id).await?.id, "record.json");
    Ok(([(header::CONTENT_TYPE, "application/json")], app.service.objects.get(&name).await?)
        .into_response())
}

pub(super) async fn source(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(id): Path<String>,
) -> Answer {
    let view = app.view(&token, &id).await?;
    let hash = view["source"]["sha256"]
        .as_str()
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the audit has no source"))?;
    let headers = [
        (header::CONTENT_TYPE, "application/gzip".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{hash}.tar.gz\"")),
    ];
    Ok((headers, app.service.objects.get(&objects::of_source(hash)).await?).into_response())
}

pub(super) async fn credits(
    State(app): App,
    Extension(token): Extension<Token>,
) -> Answer<Json<Value>> {
    Ok(Json(app.credits(&token.account).await?))
}
