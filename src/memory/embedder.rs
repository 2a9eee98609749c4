//! Embeddings from any server that speaks OpenAI's protocol.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::system::net::{Client, Request};
use crate::system::store::Embedding;

const TEXTS_IN_A_REQUEST: usize = 64;
const MAX_REPLY_BYTES: usize = 64 << 20;

/// pgvector holds no more.
const MAX_SIZE: usize = 16_000;

#[derive(Debug, Clone)]
pub(crate) struct EmbedderSettings {
    pub base_url: Url,
    pub key: Option<SecretString>,
    pub model: String,
    /// In place of the model's own.
    pub size: Option<usize>,
    pub time_limit: Duration,
}

pub(crate) struct Embedder {
    settings: EmbedderSettings,
    client: Client,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder {
    pub(super) fn new(settings: EmbedderSettings) -> Result<Self> {
        Ok(Self { client: Client::new(&settings.base_url, settings.time_limit)?, settings })
    }

    /// One for each text, in their order.
    pub(super) async fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>> {
        let mut all = Vec::new();
        for texts in texts.chunks(TEXTS_IN_A_REQUEST) {
            let failed = || {
                format!(
                    "no embeddings came from {}; check the EMBEDDINGS_ settings",
                    self.settings.base_url
                )
            };
            all.extend(self.request(texts).await.with_context(failed)?);
        }
        Ok(all)
    }

    async fn request(&self, texts: &[String]) -> Result<Vec<Embedding>> {
        let EmbedderSettings { base_url, key, model, size, .. } = &self.settings;
        let mut body = json!({"model": model, "input": texts});
        if let Some(size) = size {
            body["dimensions"] = (*size).into();
        }
        let url = format!("{}/embeddings", base_url.as_str().trim_end_matches('/'));
        let bearer = key.as_ref().map(ExposeSecret::expose_secret);
        let request = Request { bearer, ..Request::post(&url, &body, MAX_REPLY_BYTES) };
        let reply = self.client.json(&request);
        let Reply { mut data } = reply.await.map_err(|error| anyhow!(error.cause))?;
        ensure!(data.len() == texts.len(), "it gave {} for {} texts", data.len(), texts.len());
        data.sort_by_key(|entry| entry.index);
        let wanted = size.unwrap_or(data[0].embedding.len()).clamp(1, MAX_SIZE);
        for Entry { embedding, .. } in &data {
            ensure!(
                embedding.len() == wanted,
                "it gave {} dimensions, not {wanted}",
                embedding.len()
            );
            ensure!(
                embedding.iter().all(|value| value.is_finite()),
                "it gave a number that is too large"
            );
        }
        Ok(data
            .into_iter()
            .map(|entry| Embedding { model: model.clone(), vector: entry.embedding })
            .collect())
    }
}
