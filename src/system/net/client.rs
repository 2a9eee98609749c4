//! A cautious HTTP client. It follows no redirect, so that what is sent reaches only the endpoint.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::ClientBuilder;
use reqwest::header::RETRY_AFTER;
use url::Url;

use super::{Request, RequestError, Response, is_local};

#[derive(Debug)]
pub(crate) struct Client(pub reqwest::Client);

impl Client {
    pub(crate) fn new(endpoint: &Url, time_limit: Duration) -> Result<Self> {
        let mut builder = builder(time_limit);
        if is_local(endpoint) {
            builder = builder.no_proxy();
        }
        if endpoint.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let advice = "cannot set up HTTPS; install the system's CA certificates";
        builder.build().map(Self).context(advice)
    }

    /// One try. Any status counts as a response.
    pub(crate) async fn send(&self, request: &Request<'_>) -> Result<Response, RequestError> {
        let mut builder = match request.json {
            Some(json) => self.0.post(request.url).json(json),
            None => self.0.get(request.url),
        };
        for (name, value) in request.headers {
            builder = builder.header(*name, *value);
        }
        if let Some(token) = request.bearer {
            builder = builder.bearer_auth(token);
        }
        let passing = |error: reqwest::Error| RequestError {
            is_timeout: error.is_timeout(),
            retry_after: Some(Duration::ZERO),
            ..RequestError::lasting(cause(error))
        };
        let response = builder.send().await.map_err(passing)?;
        Ok(Response {
            status: response.status().as_u16(),
            retry_after: retry_after(&response),
            body: body(response, request.max_reply_bytes).await.map_err(passing)?,
        })
    }
}

pub(super) fn builder(time_limit: Duration) -> ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("ares/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(time_limit)
}

pub(crate) fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// `None` if it is longer than `limit`.
pub(crate) async fn body(
    mut response: reqwest::Response,
    limit: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// The innermost cause, which is the one that a user can act on.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
