//! Answers by the hash of their question.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Settings, Task};
use crate::system::checkpoint::JsonDir;

const VERSION: u32 = 1;

#[derive(Debug)]
pub(super) struct Cache(Option<JsonDir>);

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    ares_answer: u32,
    pub model: String,
    pub answer: Value,
}

impl Cache {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self(folder.map(JsonDir::new))
    }

    pub(super) fn key(settings: &Settings, task: &Task, system: &str, schema: &Value) -> String {
        let asked = json!([settings.base_url.as_str(), settings.models, task.worker]);
        let question =
            json!([asked, system, task.input, schema, task.files.map(|files| files.hash())]);
        hex::encode(Sha256::digest(question.to_string()))
    }

    pub(super) fn get(&self, key: &str) -> Option<Stored> {
        self.0.as_ref()?.get(key).filter(|stored: &Stored| stored.ares_answer == VERSION)
    }

    pub(super) fn put(&self, key: &str, stored: &Stored) {
        self.0.iter().for_each(|dir| dir.put(key, stored));
    }
}

impl Stored {
    pub(super) fn new(model: String, answer: Value) -> Self {
        Self { ares_answer: VERSION, model, answer }
    }
}
