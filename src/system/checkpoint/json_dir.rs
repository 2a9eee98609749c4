//! JSON files in one folder. Each appears whole or not at all.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::Result;
use async_trait::async_trait;

use super::Storage;
use crate::system::files;

#[derive(Debug)]
pub(super) struct JsonDir {
    pub folder: PathBuf,
    warning: Once,
}

impl JsonDir {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, warning: Once::new() }
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    pub(super) fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.file(name)).ok()
    }

    /// A failure costs only time and money later, so it is a warning, and comes once.
    pub(super) fn write(&self, name: &str, json: &str) {
        if let Err(error) = self.replace(name, json) {
            let folder = self.folder.display();
            self.warning.call_once(|| tracing::warn!("nothing can be kept in `{folder}`: {error}"));
        }
    }

    fn replace(&self, name: &str, json: &str) -> Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        Ok(files::replace_private(&self.file(name), json.as_bytes())?)
    }
}

#[async_trait]
impl Storage for JsonDir {
    async fn get(&self, name: &str) -> Result<Option<String>> {
        Ok(self.read(name))
    }

    async fn put(&self, name: &str, json: &str) -> Result<()> {
        self.write(name, json);
        Ok(())
    }
}
