//! JSON files in one folder. Each appears whole or not at all, and a damaged one is only a miss.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

#[derive(Debug)]
pub(crate) struct JsonDir {
    pub(super) folder: PathBuf,
    complaint: Once,
}

impl JsonDir {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, complaint: Once::new() }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.text(name)?).ok()
    }

    pub(crate) fn put(&self, name: &str, value: &impl Serialize) {
        self.put_text(name, &serde_json::json!(value).to_string());
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.file(name)).ok()
    }

    /// A failure costs only time and money later, so it is a warning, and comes once.
    pub(super) fn put_text(&self, name: &str, text: &str) {
        if let Err(error) = self.write(name, text) {
            let folder = self.folder.display();
            self.complaint
                .call_once(|| tracing::warn!("nothing can be kept in `{folder}`: {error}"));
        }
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let draft = NamedTempFile::new_in(&self.folder)?;
        std::fs::write(&draft, text)?;
        draft.persist(self.file(name))?;
        Ok(())
    }
}
