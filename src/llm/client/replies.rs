//! The one store of what models, agents and web search have replied, by the digest of the request.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Settings;
use crate::base::text::digest;
use crate::system::checkpoint::{Checkpoints, REPLY, StorageError};

#[derive(Debug)]
pub(crate) struct Replies {
    /// Every reply of this run, as it comes, so that a resumed run repeats no call.
    of_run: Option<Arc<Checkpoints>>,
    /// Those that led to a valid answer, for later runs.
    cache: Option<Checkpoints>,
    /// A run may go on with another server, but a new run asks that server itself.
    server: String,
}

/// Names a reply by its request.
#[derive(Debug, Clone, Serialize, serde::Deserialize)]
pub(crate) struct RequestKey(pub String);

impl RequestKey {
    pub(super) fn of(request: &Value) -> Self {
        Self(digest(&request.to_string()))
    }

    fn in_run(&self) -> String {
        format!("{REPLY}{}", self.0)
    }
}

impl Replies {
    pub(crate) fn new(settings: &Settings, of_run: Option<Arc<Checkpoints>>) -> Self {
        let in_folder = |folder| Checkpoints::in_folder(folder, settings.secrets());
        let server = json!([settings.base_url.as_str(), settings.models]).to_string();
        Self { of_run, cache: settings.cache.clone().map(in_folder), server }
    }

    pub(crate) async fn find<T: DeserializeOwned>(
        &self,
        key: &RequestKey,
    ) -> Result<Option<T>, StorageError> {
        let places =
            [(self.of_run.as_deref(), key.in_run()), (self.cache.as_ref(), self.in_cache(key))];
        for (place, name) in places {
            if let Some(place) = place
                && let Some(reply) = place.get(&name).await?
            {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    pub(crate) async fn keep(
        &self,
        key: &RequestKey,
        reply: &impl Serialize,
    ) -> Result<(), StorageError> {
        let Some(of_run) = &self.of_run else { return Ok(()) };
        of_run.put(&key.in_run(), reply).await.map(drop)
    }

    /// Lets later runs have the replies of a conversation. False if there is no cache.
    pub(super) async fn share(&self, conversation: &[(RequestKey, Value)]) -> bool {
        let Some(cache) = &self.cache else { return false };
        for (key, reply) in conversation {
            // The folder has warned of its own failure.
            let _ = cache.put(&self.in_cache(key), reply).await;
        }
        true
    }

    fn in_cache(&self, key: &RequestKey) -> String {
        digest(&format!("{}{}", self.server, key.0))
    }
}
