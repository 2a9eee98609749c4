//! Errors, as RFC 9457 has them.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::service::server::intake::Refusal;

const RETRY_AFTER_SECONDS: &str = "5";

pub(super) type Answer<T = Response> = Result<T, Problem>;

#[derive(Clone)]
pub(super) struct Problem {
    pub status: StatusCode,
    pub detail: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    /// The service's own errors name its stores, so only its log has them.
    fn from(error: E) -> Self {
        match error.into().downcast::<Refusal>() {
            Ok(refusal @ Refusal::Unusable(_)) => Self::new(StatusCode::BAD_REQUEST, refusal),
            Ok(refusal @ Refusal::Full(_)) => Self::new(StatusCode::TOO_MANY_REQUESTS, refusal),
            Ok(refusal @ Refusal::Unpaid(_)) => Self::new(StatusCode::PAYMENT_REQUIRED, refusal),
            Ok(refusal @ Refusal::OverQuota(_)) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, refusal)
            }
            Ok(refusal @ Refusal::KeyReused) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, refusal)
            }
            Err(error) => {
                tracing::error!("{error:#}");
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the service cannot use one of its stores; its log says why",
                )
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail } = self.clone();
        let body = json!({
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "detail": detail,
        });
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(body))
                .into_response();
        let more = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, RETRY_AFTER_SECONDS))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(more.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.extensions_mut().insert(self);
        response
    }
}

/// A JSON body. The parser names the field at fault, and what it takes.
pub(super) fn parsed<T: DeserializeOwned>(json: &[u8], status: StatusCode) -> Answer<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(
        |error| {
            let cause = error.to_string().replace("unknown variant", "unknown value");
            Problem::new(status, format!("the body cannot be used: {cause}"))
        },
    )
}

/// The framework words its own refusals, such as of a malformed query, as plain text.
pub(super) async fn as_problem(response: Response) -> Response {
    let is_plain = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/plain"));
    if !is_plain || !response.status().is_client_error() {
        return response;
    }
    let status = response.status();
    let text =
        axum::body::to_bytes(response.into_body(), super::MAX_BODY_BYTES).await.unwrap_or_default();
    Problem::new(status, String::from_utf8_lossy(&text)).into_response()
}
