//! Keys, and how they are kept out of logs, reports and stores.

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

const REDACTED: &str = "[redacted]";

/// A local server takes any word for a key, and hiding such a word would garble every reply.
const MIN_SECRET_CHARS: usize = 8;

#[derive(Debug, Default, Clone)]
pub(crate) struct Secrets(Vec<SecretString>);

/// An address that may hold a key in any part but its host.
pub(crate) struct SecretUrl(pub Url);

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
