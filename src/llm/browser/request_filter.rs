//! Every request of a page stops here. ares makes it, or refuses it: the browser has no network.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::base::text::clipped;
use crate::system::net::{self, AllowedHost, Refusal, WebClients};

pub(super) const MAX_URL_CHARS: usize = 2_000;
const MAX_REQUESTS_OF_A_STEP: usize = 500;
const MAX_AT_ONCE: usize = 8;
const MAX_BODY_BYTES: usize = 10 << 20;
const MAX_LISTED_REFUSALS: usize = 100;
const REQUEST_TIME: Duration = Duration::from_secs(20);
const PRIVATE: &str = "it is a private or loopback address, which only --cua-allow opens";

/// No cookie, login or override of the method passes in either direction.
const REQUEST_HEADERS: [&str; 3] = ["accept", "accept-language", "origin"];
const RESPONSE_HEADERS: [&str; 3] = ["content-type", "location", "access-control-allow-origin"];

/// A sandbox forbids what it does not name: forms, downloads, new windows and dialogs. A service
/// worker could make pages that lack it.
const POLICY: &str =
    "sandbox allow-scripts allow-same-origin; form-action 'none'; worker-src 'none'";

/// A model reads text, so these are never fetched.
const UNREAD_KINDS: [&str; 3] = ["Image", "Media", "Font"];

pub(super) struct RequestFilter {
    pub outside: WebClients,
    slots: Semaphore,
    traffic: Mutex<Traffic>,
}

struct Traffic {
    requests_of_step: usize,
    open: usize,
    last_change: Instant,
    refused: Vec<Refusal>,
    /// Why the step's last document did not come.
    failure: Option<String>,
}

enum Stop {
    Refused(&'static str),
    Failed(String),
}

impl RequestFilter {
    pub(super) fn new(allowed: Vec<AllowedHost>) -> Result<Arc<Self>> {
        let traffic = Traffic {
            requests_of_step: 0,
            open: 0,
            last_change: Instant::now(),
            refused: Vec::new(),
            failure: None,
        };
        Ok(Arc::new(Self {
            outside: WebClients::new(allowed, REQUEST_TIME, PRIVATE)?,
            slots: Semaphore::new(MAX_AT_ONCE),
            traffic: traffic.into(),
        }))
    }

    pub(super) fn start_step(&self) {
        let mut traffic = self.traffic();
        (traffic.requests_of_step, traffic.last_change, traffic.failure) =
            (0, Instant::now(), None);
    }

    pub(super) fn is_quiet_for(&self, time: Duration) -> bool {
        let traffic = self.traffic();
        traffic.open == 0 && traffic.last_change.elapsed() >= time
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.traffic().failure.clone()
    }

    pub(super) fn refused(&self) -> Vec<Refusal> {
        self.traffic().refused.clone()
    }

    /// Records it, and words it for the model.
    pub(super) fn refuse(&self, url: &str, reason: &str) -> String {
        let refusal = Refusal { url: clipped(url, MAX_URL_CHARS), reason: reason.to_owned() };
        let refused = &mut self.traffic().refused;
        if refused.len() < MAX_LISTED_REFUSALS && !refused.contains(&refusal) {
            refused.push(refusal);
        }
        format!("refused: {reason}")
    }

    /// The command that answers a `Fetch.requestPaused`.
    pub(super) async fn answer(&self, paused: &Value) -> (&'static str, Value) {
        self.traffic().open += 1;
        let outcome = self.fetch(paused).await.map_err(|stop| match stop {
            Stop::Refused(reason) => {
                self.refuse(paused["request"]["url"].as_str().unwrap_or_default(), reason)
            }
            Stop::Failed(cause) => cause,
        });
        let mut traffic = self.traffic();
        (traffic.open, traffic.last_change) = (traffic.open - 1, Instant::now());
        let (method, mut params) = match outcome {
            Ok(response) => ("Fetch.fulfillRequest", response),
            Err(cause) => {
                if paused["resourceType"] == "Document" {
                    traffic.failure = Some(cause);
                }
                // With any other reason, an error page would replace the page that asked.
                ("Fetch.failRequest", json!({"errorReason": "Aborted"}))
            }
        };
        params["requestId"] = paused["requestId"].clone();
        (method, params)
    }

    async fn fetch(&self, paused: &Value) -> Result<Value, Stop> {
        let (asked, kind) =
            (&paused["request"], paused["resourceType"].as_str().unwrap_or_default());
        let method = match asked["method"].as_str() {
            Some("GET") => Method::GET,
            Some("HEAD") => Method::HEAD,
            _ => return Err(Stop::Refused("only GET and HEAD are allowed")),
        };
        let (url, client) =
            self.outside.admit(asked["url"].as_str().unwrap_or_default()).map_err(Stop::Refused)?;
        if UNREAD_KINDS.contains(&kind) || url.path() == "/favicon.ico" {
            return Err(Stop::Failed("it holds no text".to_owned()));
        }
        self.count_request()?;
        let headers = asked["headers"].as_object().into_iter().flatten();
        let request = headers
            .filter(|(name, _)| REQUEST_HEADERS.contains(&name.to_lowercase().as_str()))
            .fold(client.request(method, url), |request, (name, value)| {
                request.header(name, value.as_str().unwrap_or_default())
            });
        let _slot = self.slots.acquire().await;
        let response = request.send().await?;
        if kind == "Document" && response.status() >= StatusCode::BAD_REQUEST {
            return Err(Stop::Failed(format!("HTTP {}", response.status())));
        }
        if is_download(&response, kind) {
            return Err(Stop::Refused("it is a download"));
        }
        let kept = RESPONSE_HEADERS.into_iter();
        let kept =
            kept.filter_map(|name| Some((name, response.headers().get(name)?.to_str().ok()?)));
        let headers: Value = (kept.chain([("content-security-policy", POLICY)]))
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        let status = response.status().as_u16();
        let body =
            net::body(response, MAX_BODY_BYTES).await?.ok_or(Stop::Refused("it is too large"))?;
        let body = BASE64_STANDARD.encode(body);
        Ok(json!({
            "responseCode": status,
            "responsePhrase": "-",
            "responseHeaders": headers,
            "body": body,
        }))
    }

    fn count_request(&self) -> Result<(), Stop> {
        let mut traffic = self.traffic();
        traffic.requests_of_step += 1;
        match traffic.requests_of_step {
            ..=MAX_REQUESTS_OF_A_STEP => Ok(()),
            _ => Err(Stop::Refused("the page makes too many requests")),
        }
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().expect("no panic holds this lock")
    }
}

fn is_download(response: &Response, kind: &str) -> bool {
    let header = |name| {
        let value = response.headers().get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default().to_lowercase()
    };
    let content = header(CONTENT_TYPE);
    let is_text = ["text/html", "text/plain", "text/markdown", "json", "xml"]
        .iter()
        .any(|it| content.contains(it));
    kind == "Document"
        && !response.status().is_redirection()
        && (header(CONTENT_DISPOSITION).starts_with("attachment")
            || !is_text && !content.is_empty())
}

impl From<reqwest::Error> for Stop {
    fn from(error: reqwest::Error) -> Self {
        match net::cause(error) {
            cause if cause == PRIVATE => Self::Refused(PRIVATE),
            cause => Self::Failed(cause),
        }
    }
}
