//! The routes. All but `/healthz` and `/sign-in` lie behind [`auth::guard`].

mod api;
mod auth;
mod connections;
mod dashboard;
mod headers;
mod metrics;
mod problem;
mod results;
mod view;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub(super) use self::connections::serve;
use self::metrics::Metrics;
use self::problem::{Answer, Problem};
use super::Service;
use super::dispatch::Dispatcher;
use super::gates::Gates;

/// For every body but an archive.
const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_UPLOADS: usize = 64;
const MAX_UPLOADS_OF_ACCOUNT: usize = 32;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; \
                      frame-ancestors 'none'";

struct Shared {
    service: Arc<Service>,
    dispatcher: Arc<Dispatcher>,
    metrics: Metrics,
    /// One for each submission that is being received.
    uploads: Arc<Semaphore>,
    /// The same, by account.
    own_uploads: Gates,
}

type App = State<Arc<Shared>>;

pub(super) fn router(service: Arc<Service>, dispatcher: Arc<Dispatcher>) -> Router {
    let shared = Arc::new(Shared {
        service,
        dispatcher,
        metrics: Metrics::new(),
        uploads: Semaphore::new(MAX_UPLOADS).into(),
        own_uploads: Gates::new(MAX_UPLOADS_OF_ACCOUNT),
    });
    let guarded = Router::new()
        .route("/api/v1/openapi.json", get(api::description))
        .route("/api/v1/audits", get(api::list).post(api::submit))
        .route("/api/v1/audits/{id}", get(api::show).delete(api::delete))
        .route("/api/v1/audits/{id}/events", get(api::follow))
        .route("/api/v1/audits/{id}/stop", post(api::stop))
        .route("/api/v1/audits/{id}/resume", post(api::resume))
        .route("/api/v1/audits/{id}/record", get(api::record))
        .route("/api/v1/audits/{id}/source", get(api::source))
        .route("/api/v1/audits/{id}/report", get(results::report))
        .route("/api/v1/audits/{id}/findings", get(results::findings))
        .route("/api/v1/audits/{id}/findings/{finding}", get(results::evidence))
        .route("/api/v1/audits/{id}/findings/{finding}/triage", post(results::triage))
        .route("/api/v1/credits", get(api::credits))
        .route("/metrics", get(metrics::show))
        .route("/", get(dashboard::audits))
        .route("/audits/{id}", get(dashboard::audit))
        .route("/dashboard.js", get(dashboard::script))
        .route("/sign-out", post(auth::sign_out))
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "there is no such route; /api/v1/openapi.json lists them",
            )
        })
        .layer(from_fn_with_state(shared.clone(), auth::guard));
    Router::new()
        .route("/healthz", get(health))
        .route("/sign-in", get(dashboard::sign_in).post(auth::sign_in))
        .merge(guarded)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn(auth::same_origin))
        .layer(from_fn(finish))
        .layer(from_fn_with_state(shared.clone(), metrics::observe))
        .with_state(shared)
}

async fn health(State(app): App) -> Answer<Json<Value>> {
    app.service.store.audit("").await?;
    Ok(Json(json!({"status": "ok"})))
}

async fn finish(request: Request, next: Next) -> Response {
    let is_page = dashboard::is_wanted(request.headers());
    let mut response = problem::as_problem(next.run(request).await).await;
    if is_page && let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = dashboard::problem(problem).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
