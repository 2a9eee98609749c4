//! A log line for each request, and counts for Prometheus. Neither holds a query or a header.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use super::App;
use super::problem::Answer;
use crate::system::store::{AuditState, Token};

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    audits: Family<Labels, Gauge>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let seconds: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 4.0, 8)));
        let (mut registry, requests, audits) =
            (Registry::with_prefix("ares"), Family::default(), Family::default());
        registry.register("http_requests", "Requests that were answered", requests.clone());
        registry.register(
            "http_request_seconds",
            "The time until an answer began",
            seconds.clone(),
        );
        registry.register("audits", "Audits of all accounts, by their state", audits.clone());
        Self { registry, requests, seconds, audits }
    }
}

pub(super) async fn observe(State(app): App, request: Request, next: Next) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    // A client chooses the method, and must not be able to add labels without end.
    let method = [Method::GET, Method::POST]
        .into_iter()
        .find(|it| it == request.method())
        .map_or("other".to_owned(), |it| it.to_string());
    let started = Instant::now();
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    let token = response.extensions().get::<Token>();
    if route != "/healthz" {
        tracing::info!(
            method,
            route,
            status,
            seconds,
            account = token.map(|it| &*it.account),
            token = token.map(|it| &*it.id),
            "request"
        );
    }
    app.metrics.seconds.get_or_create(&vec![("route", route.clone())]).observe(seconds);
    app.metrics
        .requests
        .get_or_create(&vec![("route", route), ("method", method), ("status", status.to_string())])
        .inc();
    response
}

pub(super) async fn show(State(app): App) -> Answer {
    let counts = app.service.store.audit_counts(None).await?;
    for state in AuditState::iter() {
        let count = counts.iter().find(|(own, _)| *own == state).map_or(0, |(_, count)| *count);
        app.metrics.audits.get_or_create(&vec![("state", state.to_string())]).set(count);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    )
        .into_response())
}
