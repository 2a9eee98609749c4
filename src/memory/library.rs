//! Puts texts into the store as documents, chunks, embeddings and graph nodes.

use anyhow::Result;
use serde::Serialize;

use super::chunks::{CHUNKING, chunks, title_of};
use super::{Memory, usable};
use crate::base::finding::Class;
use crate::base::status::Progress;
use crate::base::text::digest;
use crate::system::store::{Batch, Chunk, Document, Kind, StoredDocument, Subgraph};

/// Small, so that no audit waits long for its turn to write.
const CHUNKS_IN_A_BATCH: usize = 1_000;
const EMBEDDED_AT_ONCE: usize = 32;

pub(crate) struct Text {
    pub kind: Kind,
    pub class: Option<Class>,
    /// A URL or an absolute path. It identifies the document.
    pub source: String,
    /// For a text that states no title.
    pub name: String,
    pub licence: Option<String>,
    pub markdown: String,
}

/// In documents, but for `chunks`.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Changes {
    pub added: usize,
    pub changed: usize,
    pub unchanged: usize,
    pub removed: usize,
    /// Those that were written.
    pub chunks: usize,
    #[serde(skip)]
    touched: Vec<String>,
}

impl Text {
    fn digest(&self) -> String {
        digest(&format!("{CHUNKING}\0{:?}\0{}\0{}", self.licence, self.name, self.markdown))
    }
}

impl Memory {
    /// A text that is stored already, and is the same, costs nothing.
    pub(crate) async fn add(
        &self,
        collection: &str,
        texts: &[Text],
        changes: &mut Changes,
    ) -> Result<()> {
        let store = self.store()?;
        let ids: Vec<_> = texts.iter().map(|text| digest(&text.source)).collect();
        let known = store.digests(&Vec::from_iter(&ids)).await?;
        let (mut batch, mut subgraph, mut held) = (Batch::default(), Subgraph::default(), 0);
        for (text, id) in texts.iter().zip(ids) {
            changes.touched.push(id.clone());
            let digest = text.digest();
            match known.get(&id) {
                Some(stored) if *stored == digest => {
                    changes.unchanged += 1;
                    continue;
                }
                Some(_) => changes.changed += 1,
                None => changes.added += 1,
            }
            let document = Document {
                id,
                collection: collection.to_owned(),
                kind: text.kind,
                class: text.class.map(|class| class.to_string()),
                title: title_of(&text.markdown).unwrap_or_else(|| text.name.clone()),
                source: text.source.clone(),
                licence: text.licence.clone(),
                digest,
            };
            let chunks = chunks(&text.source, &document.title, &text.markdown);
            batch.put_document(&document, &chunks);
            subgraph.add_document(&document, text.class, &chunks);
            (held, changes.chunks) = (held + chunks.len(), changes.chunks + chunks.len());
            if held >= CHUNKS_IN_A_BATCH {
                batch.replace_subgraph(&std::mem::take(&mut subgraph));
                store.write(std::mem::take(&mut batch)).await?;
                held = 0;
            }
        }
        batch.replace_subgraph(&subgraph);
        store.write(batch).await
    }

    /// Removes the documents of a collection, but for those that are kept.
    pub(crate) async fn keep_only(
        &self,
        collection: &str,
        is_kept: impl Fn(&StoredDocument) -> bool,
        changes: &mut Changes,
    ) -> Result<()> {
        let store = self.store()?;
        let held = store.documents_of(collection).await?.into_iter();
        let gone: Vec<_> = held.filter(|held| !is_kept(held)).map(|held| held.id).collect();
        let mut batch = Batch::default();
        batch.remove_documents(&gone);
        batch.replace_subgraph(&Subgraph { owners: gone.clone(), ..Subgraph::default() });
        changes.removed += gone.len();
        changes.touched.extend(gone);
        store.write(batch).await
    }

    /// Call it after the last change.
    pub(crate) async fn reindex(&self, changes: &Changes) -> Result<()> {
        match changes.added + changes.changed + changes.removed {
            0 => Ok(()),
            _ => self.store()?.reindex().await,
        }
    }

    /// Unchanged documents are copied too, which makes up for a copy that failed before.
    pub(crate) async fn mirror_changes(&self, changes: &Changes) -> Result<()> {
        self.copy_to_mirror(&changes.touched).await
    }

    /// Embeds each chunk that has no embedding of the configured model, and counts it in `done`.
    pub(crate) async fn embed_all(&self, progress: &Progress, done: &mut usize) -> Result<()> {
        let (Some(embedder), store) = (&self.embedder, self.store()?) else { return Ok(()) };
        let embedder = usable(embedder)?;
        // Only an answer shows the model's size.
        let sample = embedder.embed(&["size".to_owned()]).await?.remove(0);
        let (shape, mut after) = ((sample.model.as_str(), sample.vector.len()), String::new());
        loop {
            let chunks = store.unembedded(shape, &after, EMBEDDED_AT_ONCE).await?;
            let Some(last) = chunks.last() else { break };
            after.clone_from(&last.id);
            let texts =
                chunks.iter().map(|Chunk { heading, text, .. }| format!("{heading}\n{text}"));
            store
                .put_embeddings(&chunks, embedder.embed(&texts.collect::<Vec<_>>()).await?)
                .await?;
            *done += chunks.len();
            progress(&format!("embedded {done} chunks"));
        }
        if *done > 0 { store.reindex().await } else { Ok(()) }
    }
}
