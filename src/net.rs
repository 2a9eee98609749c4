//! What every use of the network shares: a cautious client, and secrets that stay out of replies.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub(crate) const MAX_REPLY_BYTES: usize = 8 << 20;
const REDACTED: &str = "[redacted]";

/// A local server takes any word for a key, and hiding such a word would garble every reply.
const MIN_SECRET_CHARS: usize = 8;

#[derive(Debug, Default, Clone)]
pub(crate) struct Secrets(Vec<SecretString>);

/// An address from a setting. It is shown in messages, so it may hold no secret.
pub(crate) fn endpoint(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("give a URL that starts with https:// or http://")?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    ensure!(is_plain, "give a URL without a login or a query; a key has a setting of its own");
    Ok(url)
}

/// It follows no redirect, so that what is sent reaches only the endpoint.
pub(crate) fn client(endpoint: &Url, time_limit: Duration) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("ares/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(time_limit);
    let host = endpoint.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    if endpoint.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build().context("cannot set up HTTPS; install the system's CA certificates")
}

/// `None` if it is longer than [`MAX_REPLY_BYTES`].
pub(crate) async fn body(mut response: Response) -> reqwest::Result<Option<String>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Ok(None);
        }
    }
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

/// The innermost cause, which is the one that a user can act on.
pub(crate) fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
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

    fn scrubbed(&self, value: Value) -> Value {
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
