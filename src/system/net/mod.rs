//! What every use of the network shares: a cautious client, retries, and secrets that stay out of replies.

mod hosts;

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

#[cfg(feature = "service")]
pub(crate) use self::hosts::addresses;
pub(crate) use self::hosts::{AllowedHost, WebClients};

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(8))
    .with_max_times(3)
    .with_jitter();
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
const AFTER_THROTTLING: Duration = Duration::from_secs(1);
const REDACTED: &str = "[redacted]";

/// A local server takes any word for a key, and hiding such a word would garble every reply.
const MIN_SECRET_CHARS: usize = 8;

#[derive(Debug, Default, Clone)]
pub(crate) struct Secrets(Vec<SecretString>);

/// An address that may hold a key in any part but its host.
pub(crate) struct SecretUrl(pub Url);

/// Why a request brought no answer.
pub(crate) struct RequestError {
    pub cause: String,
    pub status: Option<StatusCode>,
    /// The least wait, if another try may help.
    pub retry_after: Option<Duration>,
}

/// An address from a setting. It is shown in messages, so it may hold no secret.
pub(crate) fn endpoint(text: &str) -> Result<Url> {
    let SecretUrl(url) = SecretUrl::parse(text)?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    ensure!(is_plain, "give a URL without a login or a query; a key has a setting of its own");
    Ok(url)
}

/// It follows no redirect, so that what is sent reaches only the endpoint.
fn builder(time_limit: Duration) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("ares/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(time_limit)
}

pub(crate) fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub(crate) fn client(endpoint: &Url, time_limit: Duration) -> Result<Client> {
    let mut builder = builder(time_limit);
    if is_local(endpoint) {
        builder = builder.no_proxy();
    }
    if endpoint.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build().context("cannot set up HTTPS; install the system's CA certificates")
}

/// `least_wait` is `None` for an error that another try would not cure.
pub(crate) async fn retrying<T, E, F: Future<Output = Result<T, E>>>(
    attempt: impl FnMut() -> F,
    least_wait: impl Fn(&E) -> Option<Duration>,
) -> Result<T, E> {
    let adjust = |error: &E, wait: Option<Duration>| {
        Some(wait?.max(least_wait(error)?.min(MAX_RETRY_AFTER)))
    };
    attempt.retry(BACKOFF).adjust(adjust).await
}

pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// One try, at a service that answers in JSON. No cause quotes the URL or the reply.
pub(crate) async fn json<T: DeserializeOwned>(
    request: RequestBuilder,
    limit: usize,
) -> Result<T, RequestError> {
    let lasting =
        |cause: &str| RequestError { cause: cause.to_owned(), status: None, retry_after: None };
    let passing =
        |error| RequestError { retry_after: Some(Duration::ZERO), ..lasting(&cause(error)) };
    let response = request.send().await.map_err(passing)?;
    let (status, asked) = (response.status(), retry_after(&response));
    if !status.is_success() {
        let retry_after = match status {
            StatusCode::TOO_MANY_REQUESTS => asked.or(Some(AFTER_THROTTLING)),
            _ => status.is_server_error().then(|| asked.unwrap_or_default()),
        };
        return Err(RequestError {
            cause: format!("HTTP {status}"),
            status: Some(status),
            retry_after,
        });
    }
    let bytes = body(response, limit).await.map_err(passing)?;
    let bytes = bytes.ok_or_else(|| lasting("the answer is far too long"))?;
    serde_json::from_slice(&bytes)
        .map_err(|_| lasting("the answer is not the JSON that was expected"))
}

/// `None` if it is longer than `limit`.
pub(crate) async fn body(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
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

impl SecretUrl {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).context("give a URL that starts with https:// or http://")
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// Each part that could be the key.
    pub(crate) fn secrets(&self) -> Secrets {
        let url = &self.0;
        let written =
            [url.username(), url.password().unwrap_or(""), url.path(), url.query().unwrap_or("")];
        let parts = written.into_iter().flat_map(|part| part.split(['/', '&', '=']));
        parts
            .map(SecretString::from)
            .chain(url.query_pairs().map(|(_, value)| (*value).into()))
            .collect()
    }
}

impl std::fmt::Debug for SecretUrl {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.host())
    }
}

impl FromIterator<SecretString> for Secrets {
    fn from_iter<I: IntoIterator<Item = SecretString>>(secrets: I) -> Self {
        Self(
            secrets.into_iter().filter(|it| it.expose_secret().len() >= MIN_SECRET_CHARS).collect(),
        )
    }
}

impl Secrets {
    pub(crate) fn scrub(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), REDACTED))
    }

    /// Scrubs after decoding, since an escape can hide a secret from a search of the raw text.
    pub(crate) fn parse(&self, json: &str) -> serde_json::Result<Value> {
        serde_json::from_str(json).map(|value| self.scrubbed(value))
    }

    pub(crate) fn scrubbed(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.scrub(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.scrubbed(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, value)| (self.scrub(&name), self.scrubbed(value)))
                .collect(),
            plain => plain,
        }
    }
}
