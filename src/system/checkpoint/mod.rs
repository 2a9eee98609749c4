//! What a run has finished so far: the outputs of its phases, and the replies of models.

mod json_dir;
mod runs;

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::json_dir::JsonDir;
pub(crate) use self::runs::{RunFolder, RunProgress, Runs, new_id};
use crate::system::net::Secrets;

/// How the names of a phase's output and of a reply start.
pub(crate) const PHASE: &str = "phase.";
pub(crate) const REPLY: &str = "call.";

/// The digest of the source that the run began with.
pub(crate) const SOURCE: &str = "source";

/// A folder, or a place in S3.
#[async_trait]
pub(crate) trait Storage: Debug + Send + Sync {
    async fn get(&self, name: &str) -> Result<Option<String>>;
    async fn put(&self, name: &str, json: &str) -> Result<()>;
}

/// Values by name. None holds a secret, and one that cannot be parsed is only a miss.
#[derive(Debug)]
pub(crate) struct Checkpoints {
    storage: Box<dyn Storage>,
    secrets: Secrets,
}

/// The storage failed, and not the work that used it, so another try may succeed.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub(crate) struct StorageError(pub anyhow::Error);

impl Checkpoints {
    pub(crate) fn new(storage: impl Storage + 'static, secrets: Secrets) -> Self {
        Self { storage: Box::new(storage), secrets }
    }

    pub(crate) fn in_folder(folder: PathBuf, secrets: Secrets) -> Self {
        Self::new(JsonDir::new(folder), secrets)
    }

    pub(crate) async fn text(&self, name: &str) -> Result<Option<String>, StorageError> {
        self.storage.get(name).await.map_err(StorageError)
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<T>, StorageError> {
        Ok(self.text(name).await?.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// Returns what was written.
    pub(crate) async fn put(
        &self,
        name: &str,
        value: &impl Serialize,
    ) -> Result<String, StorageError> {
        let text = self.secrets.scrub(&serde_json::to_string(value).unwrap_or_default());
        self.storage.put(name, &text).await.map_err(StorageError)?;
        Ok(text)
    }
}
