//! Source, checkpoints, replies and reports: in a folder, or in S3.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::system::checkpoint::Storage;

#[derive(Debug, Clone)]
pub(crate) struct Objects(Arc<dyn ObjectStore>);

/// The checkpoints of one audit.
#[derive(Debug)]
pub(super) struct AuditStorage {
    pub objects: Objects,
    pub audit: String,
}

impl Objects {
    pub(crate) fn in_folder(folder: &Path) -> Result<Self> {
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder
            .recursive(true)
            .create(folder)
            .with_context(|| format!("cannot make `{}`", folder.display()))?;
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?)))
    }

    /// `url` is `s3://BUCKET/PREFIX`, and `settings` are AWS's own variables.
    pub(crate) fn in_s3(url: &Url, settings: Vec<(&str, String)>) -> Result<Self> {
        let mut builder =
            AmazonS3Builder::from_env().with_bucket_name(url.host_str().unwrap_or_default());
        for (name, value) in settings {
            builder = builder.with_config(name.to_lowercase().parse()?, value);
        }
        Ok(Self(Arc::new(PrefixStore::new(builder.build()?, url.path()))))
    }

    /// Finds a missing bucket or a wrong key at the start.
    pub(crate) async fn check(&self) -> Result<()> {
        self.put("format", b"1".into()).await
    }

    pub(super) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let put = self.0.put(&name.into(), bytes.into()).await;
        put.map(drop).with_context(|| format!("the object `{name}` cannot be written"))
    }

    async fn find(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match async { self.0.get(&name.into()).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(
                found.with_context(|| format!("the object `{name}` cannot be read"))?.into(),
            )),
        }
    }

    pub(super) async fn get(&self, name: &str) -> Result<Vec<u8>> {
        self.find(name).await?.with_context(|| format!("the object `{name}` is missing"))
    }

    /// Does nothing if there is none.
    pub(super) async fn delete(&self, name: &str) -> Result<()> {
        match self.0.delete(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    /// Zero if there is none.
    pub(super) async fn size(&self, name: &str) -> Result<u64> {
        match self.0.head(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(0),
            found => Ok(found?.size),
        }
    }

    /// Each with its size.
    pub(super) async fn below(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let listed =
            self.0.list(Some(&folder.into())).map_ok(|it| (it.location.to_string(), it.size));
        Ok(listed.try_collect().await?)
    }

    pub(super) async fn put_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put(name, serde_json::to_vec(value)?).await
    }

    pub(super) async fn get_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.get(name).await?)
            .with_context(|| format!("the object `{name}` is damaged"))
    }
}

impl AuditStorage {
    fn object(&self, name: &str) -> String {
        of_audit(&self.audit, format!("checkpoints/{name}.json"))
    }
}

#[async_trait]
impl Storage for AuditStorage {
    async fn get(&self, name: &str) -> Result<Option<String>> {
        let bytes = self.objects.find(&self.object(name)).await?;
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    async fn put(&self, name: &str, json: &str) -> Result<()> {
        self.objects.put(&self.object(name), json.into()).await
    }
}

pub(super) fn of_audit(audit: &str, name: impl std::fmt::Display) -> String {
    format!("audits/{audit}/{name}")
}

pub(super) fn of_source(hash: &str) -> String {
    format!("sources/{hash}.tar.gz")
}
