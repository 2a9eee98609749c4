//! Reads folders, files, repositories and web pages into memory. All of it is a stranger's text.

mod files;
mod formats;
mod web;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use serde::Serialize;
use url::Url;

use self::files::Listed;
pub(crate) use self::formats::{CONVERT, Format};
use self::web::Crawler;
use crate::base::source::join_path;
use crate::base::status::Progress;
use crate::base::text::digest;
use crate::input::workspace::{is_url, repository_name};
use crate::memory::{Changes, Memory, Text, links_in};
use crate::system::net::AllowedHost;
use crate::system::store::StoredDocument;

const FILES_IN_A_BATCH: usize = 64;
const PAGES_AT_ONCE: usize = 8;
const MAX_LINKS: usize = 2_000;

pub(crate) struct Wanted {
    /// A folder, a file, a git URL or the URL of a page.
    pub source: String,
    /// In place of the one that a licence file states.
    pub licence: Option<String>,
    /// Whether to fetch the pages that the source's own documents link to.
    pub follows_links: bool,
    pub allowed: Vec<AllowedHost>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Ingested {
    pub source: String,
    #[serde(flatten)]
    pub changes: Changes,
    pub embedded: usize,
    /// Those that were followed, with success or without.
    pub links: usize,
    pub failed: Vec<Failure>,
    /// Of the graph server and the embeddings. The text is stored all the same.
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Failure {
    pub source: String,
    pub cause: String,
    /// Whether it is a page that a document links to.
    pub is_link: bool,
}

pub(crate) async fn ingest(
    memory: &Memory,
    wanted: Wanted,
    progress: &Progress,
) -> Result<Ingested> {
    memory.store()?;
    let collection = collection_of(&wanted.source)?;
    let mut result = Ingested { source: collection.clone(), ..Ingested::default() };
    let own_host = Url::parse(&wanted.source).ok().map(|url| AllowedHost::of(&url));
    let allowed: Vec<_> = wanted.allowed.iter().cloned().chain(own_host).collect();
    progress("reading the source");
    let listed = list(&wanted.source, &collection, &allowed).await?;
    ensure!(!listed.is_empty(), "`{collection}` holds no Markdown, text, HTML or PDF file");

    let mut sources: BTreeSet<_> = listed.iter().map(|it| it.source.clone()).collect();
    let (count, mut links, mut texts) = (listed.len(), BTreeSet::new(), Vec::new());
    for (item, number) in listed.into_iter().zip(1..) {
        progress(&format!("reading file {number} of {count}"));
        let source = item.source.clone();
        match item.into_text().await {
            Ok(text) => {
                texts.push(Text { licence: wanted.licence.clone().or(text.licence), ..text })
            }
            Err(error) => result.fail(source, &error, false),
        }
        if texts.len() == FILES_IN_A_BATCH || number == count {
            for text in texts.iter().filter(|_| wanted.follows_links) {
                // In a repository, a relative link leads to one of its own files.
                let page = web::page_of(&wanted.source).filter(|_| text.source == collection);
                let whole = |link: String| {
                    page.as_ref().and_then(|it| it.join(&link).ok()).map_or(link, String::from)
                };
                let found = links_in(&text.markdown)
                    .into_iter()
                    .filter_map(|link| web::page_of(&whole(link)));
                links.extend(found.filter(|link| Some(link) != page.as_ref()));
            }
            memory.add(&collection, &std::mem::take(&mut texts), &mut result.changes).await?;
        }
    }
    if let ([Failure { source, cause, .. }, ..], true) =
        (&result.failed[..], result.failed.len() == count)
    {
        bail!("cannot read `{source}`: {cause}");
    }

    links.retain(|link| !sources.contains(&link.to_string()));
    ensure!(
        links.len() <= MAX_LINKS,
        "its documents have over {MAX_LINKS} links; follow those of fewer files"
    );
    sources.extend(links.iter().map(Url::to_string));
    follow(memory, &links, allowed, &mut result, progress).await?;
    // What failed this time keeps its old chunks. So does a file here that was ingested by itself.
    let is_kept = |held: &StoredDocument| {
        let file = Path::new(&held.source);
        sources.contains(&held.source)
            || result
                .failed
                .iter()
                .any(|failure| !failure.is_link && file.starts_with(&failure.source))
            || held.collection != collection && file.exists()
    };
    memory.keep_only(&collection, is_kept, &mut result.changes).await?;
    result.finish(memory, progress).await
}

/// Removes what was ingested from a source.
pub(crate) async fn forget(memory: &Memory, source: &str, progress: &Progress) -> Result<Ingested> {
    let gone = |_| {
        std::path::absolute(source)
            .map(|path| format!("/{}", join_path("", &path.to_string_lossy())))
    };
    let collection = collection_of(source).or_else(gone)?;
    let mut result = Ingested { source: collection.clone(), ..Ingested::default() };
    memory.keep_only(&collection, |_| false, &mut result.changes).await?;
    ensure!(
        result.changes.removed > 0,
        "nothing was ingested from `{collection}`; give it as it was given then"
    );
    result.finish(memory, progress).await
}

fn collection_of(source: &str) -> Result<String> {
    if is_url(source) {
        // A query may tell two pages apart, and may hold a key.
        let page = web::page_of(source).map_or(source.to_owned(), String::from);
        let query = page.split_once('?').map(|(_, query)| format!("?{:.8}", digest(query)));
        return Ok(repository_name(&page) + &query.unwrap_or_default());
    }
    let advice = "give solsec, a folder, a file, a git URL or the URL of a page";
    let real = Path::new(source)
        .canonicalize()
        .with_context(|| format!("cannot open `{source}`; {advice}"))?;
    Ok(real.display().to_string())
}

async fn list(source: &str, collection: &str, allowed: &[AllowedHost]) -> Result<Vec<Listed>> {
    if !is_url(source) {
        return files::in_folder(Path::new(collection));
    }
    let page = web::page_of(source);
    let is_document = page.as_ref().is_some_and(|url| Format::of_path(url.path()).is_some());
    let as_repository =
        if is_document { None } else { Some(files::in_repository(source, collection)) };
    match (as_repository, page) {
        (Some(Ok(listed)), _) => Ok(listed),
        (Some(Err(error)), None) => Err(error),
        (refusal, page) => {
            let fetched =
                Crawler::new(allowed.to_vec())?.fetch(&page.context("it is no URL")?).await;
            let refusal = refusal
                .and_then(Result::err)
                .map(|error| format!(" or as a repository ({error:#})"));
            let failed =
                || format!("cannot fetch `{collection}` as a page{}", refusal.unwrap_or_default());
            Ok(vec![Listed { source: collection.to_owned(), ..fetched.with_context(failed)? }])
        }
    }
}

/// Each page is stored as it comes, so a stopped ingest loses little.
async fn follow(
    memory: &Memory,
    links: &BTreeSet<Url>,
    allowed: Vec<AllowedHost>,
    result: &mut Ingested,
    progress: &Progress,
) -> Result<()> {
    if links.is_empty() {
        return Ok(());
    }
    result.links = links.len();
    let crawler = Crawler::new(allowed)?;
    let fetches = futures::stream::iter(web::by_turns(links))
        .map(async |link| (link, async { crawler.fetch(link).await?.into_text().await }.await));
    let (mut pages, mut done) = (fetches.buffer_unordered(PAGES_AT_ONCE), 0);
    while let Some((link, page)) = pages.next().await {
        match page {
            Ok(text) => memory.add(&result.source, &[text], &mut result.changes).await?,
            Err(error) => result.fail(link.to_string(), &error, true),
        }
        done += 1;
        progress(&format!(
            "followed {done} of {} links; {} failed",
            links.len(),
            result.failed.len()
        ));
    }
    Ok(())
}

impl Ingested {
    fn fail(&mut self, source: String, error: &anyhow::Error, is_link: bool) {
        self.failed.push(Failure { source, cause: format!("{error:#}"), is_link });
    }

    async fn finish(mut self, memory: &Memory, progress: &Progress) -> Result<Self> {
        progress("indexing");
        memory.reindex(&self.changes).await?;
        let outcomes = [
            memory.mirror_changes(&self.changes).await,
            memory.embed_all(progress, &mut self.embedded).await,
        ];
        self.warnings
            .extend(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
        self.failed.sort();
        Ok(self)
    }

    /// Links die, so some that failed are no shortfall. All of them are.
    pub(crate) fn is_complete(&self) -> bool {
        let dead = self.failed.iter().filter(|it| it.is_link).count();
        self.warnings.is_empty() && dead == self.failed.len() && (dead == 0 || dead < self.links)
    }
}
