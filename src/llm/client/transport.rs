//! One request to a model's server, and its reply. A service may have another process make it.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Settings, Usage, brief, wire};
use crate::system::net::{self, Secrets};

pub(super) const MAX_REPLY_BYTES: usize = 8 << 20;

#[async_trait]
pub(crate) trait Transport: Debug + Send + Sync {
    /// An error is a cause that another try may not meet.
    async fn post(&self, request: &Value) -> Result<HttpReply, String>;
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HttpReply {
    pub(super) status: u16,
    pub(super) retry_after: Option<Duration>,
    /// Without secrets. `None` if it is far too long.
    pub(super) reply: Option<Value>,
    pub(super) model: String,
    /// `None` for a failure that cost nothing.
    pub usage: Option<Usage>,
}

#[derive(Debug)]
pub(crate) struct HttpTransport {
    settings: Settings,
    client: reqwest::Client,
    secrets: Secrets,
}

impl HttpReply {
    pub(crate) fn is_answer(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| wire::completion(self.status, reply).is_ok())
    }
}

impl HttpTransport {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let client = net::client(&settings.base_url, settings.time_limit)?;
        Ok(Self { client, secrets: settings.secrets(), settings })
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn post(&self, body: &Value) -> Result<HttpReply, String> {
        let settings = &self.settings;
        let unreachable = |error: reqwest::Error| match error.is_timeout() {
            true => format!(
                "no answer came in {} ms; raise OPENROUTER_TIMEOUT_MS",
                settings.time_limit.as_millis()
            ),
            false => format!("cannot reach {}: {}", settings.base_url, net::cause(error)),
        };
        let url = format!("{}/chat/completions", settings.base_url.as_str().trim_end_matches('/'));
        let mut request = self.client.post(url).json(body);
        request =
            request.header("HTTP-Referer", &settings.referrer).header("X-OpenRouter-Title", "ares");
        if let Some(key) = &settings.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let response = request.send().await.map_err(unreachable)?;
        let (status, retry_after) = (response.status().as_u16(), net::retry_after(&response));
        let text = net::body(response, MAX_REPLY_BYTES).await.map_err(unreachable)?;
        let reply = text
            .map(|text| self.secrets.parse(&String::from_utf8_lossy(&text)).unwrap_or_default());
        let said = |field| reply.as_ref().map_or(&Value::Null, |reply| &reply[field]);
        let model = brief(said("model").as_str().or(body["model"].as_str()).unwrap_or_default());
        let (usage, is_stated) = (
            Usage::of(&model, wire::charge(said("usage")), &settings.prices),
            said("usage").is_object(),
        );
        let posted = HttpReply { status, retry_after, reply, model, usage: None };
        Ok(HttpReply { usage: (is_stated || posted.is_answer()).then_some(usage), ..posted })
    }
}
