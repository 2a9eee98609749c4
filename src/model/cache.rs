//! Answers by the hash of their question, one file each. A damaged file is only a miss.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Settings, Task};

const VERSION: u32 = 1;

#[derive(Debug)]
pub(super) struct Cache {
    folder: Option<PathBuf>,
    complaint: Once,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    ares_answer: u32,
    pub model: String,
    pub answer: Value,
}

impl Cache {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, complaint: Once::new() }
    }

    pub(super) fn key(settings: &Settings, task: &Task, system: &str, schema: &Value) -> String {
        let asked = json!([settings.base_url.as_str(), settings.models, task.worker]);
        let question =
            json!([asked, system, task.input, schema, task.desk.map(|desk| desk.hash())]);
        hex::encode(Sha256::digest(question.to_string()))
    }

    pub(super) fn get(&self, key: &str) -> Option<Stored> {
        let bytes = std::fs::read(file(self.folder.as_ref()?, key)).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|stored: &Stored| stored.ares_answer == VERSION)
    }

    pub(super) fn put(&self, key: &str, stored: &Stored) {
        let Some(folder) = &self.folder else { return };
        if let Err(error) = write(folder, key, stored) {
            self.complaint.call_once(|| {
                tracing::warn!("answers cannot be cached in `{}`: {error}", folder.display())
            });
        }
    }
}

impl Stored {
    pub(super) fn new(model: String, answer: Value) -> Self {
        Self { ares_answer: VERSION, model, answer }
    }
}

fn write(folder: &Path, key: &str, stored: &Stored) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let draft = NamedTempFile::new_in(folder)?;
    std::fs::write(&draft, serde_json::to_vec(stored)?)?;
    draft.persist(file(folder, key))?;
    Ok(())
}

fn file(folder: &Path, key: &str) -> PathBuf {
    folder.join(key).with_extension("json")
}
