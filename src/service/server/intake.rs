//! From a submission to a queued audit whose source is pinned.

use std::fs::File;
use std::io::{BufReader, Seek};

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;
use url::Url;

use super::archive::{Files, is_needed};
use super::gates::Gates;
use super::record::{Pinned, Record, Submission};
use super::{Service, objects};
use crate::base::build::Feature;
use crate::base::source::join_path;
use crate::base::text::clipped;
use crate::input::workspace::{Reach, download, repository_name};
use crate::llm::reasoning::MAX_REQUEST_CHARS;
use crate::memory::system_clock;
use crate::system::checkpoint::new_id;
use crate::system::net;
use crate::system::store::{Audit, AuditState, Batch};

const MAX_NAME_CHARS: usize = 200;

/// Each may hold a whole project in memory.
pub(super) static UNPACKING: Semaphore = Semaphore::const_new(2);
/// By account, so that two submissions do not both fit into what is left of a quota.
static SUBMITTING: Gates = Gates::new(1);
/// By hash. Audits share a source, and one must not lose it to the deletion of another.
pub(super) static SOURCES: Gates = Gates::new(1);
static FETCHING: Semaphore = Semaphore::const_new(2);

/// Why a submission is not taken. Any other error is the service's own.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0:#}")]
    Unusable(anyhow::Error),
    #[error("this account has {0} audits queued or running; try again when one has ended")]
    Full(usize),
    #[error("{0}")]
    Unpaid(String),
    #[error(
        "this account may store {0} MiB, and this would take more; \
             delete audits that you no longer need"
    )]
    OverQuota(usize),
    #[error(
        "this Idempotency-Key came with another request before; \
             use a new key for new source or options"
    )]
    KeyReused,
}

impl Service {
    /// Gives the audit, and what the submitter should know of it.
    pub(super) async fn submit(
        &self,
        account: &str,
        key: Option<&str>,
        options: Submission,
        upload: Option<File>,
    ) -> Result<(Audit, Vec<String>)> {
        self.check(&options, upload.is_some()).map_err(Refusal::Unusable)?;
        if let Some(earlier) = self.submitted(account, key).await? {
            let hash = match upload {
                Some(file) => self.pin(&options, Some(file), &mut Vec::new()).await?.0.sha256,
                None => None,
            };
            return self.unless_other(earlier, &options, hash).await.map(|it| (it, Vec::new()));
        }
        let mut warnings = Vec::from_iter(self.admit(account, options.llm || options.deep).await?);
        let (source, packed) = self.pin(&options, upload, &mut warnings).await?;
        let (hash, _turn) = (source.sha256.clone(), SUBMITTING.enter(account).await);
        self.check_quota(account, packed.len()).await?;
        let named = source
            .git_url
            .as_deref()
            .map(repository_name)
            .or(source.program.map(|it| it.to_string()));
        let project = options
            .project
            .clone()
            .filter(|name| !name.trim().is_empty())
            .or(named)
            .or(source.sha256.as_ref().map(|hash| format!("upload {hash:.12}")));
        let audit = Audit {
            id: new_id(),
            account: account.to_owned(),
            request_key: key.map(str::to_owned),
            project: clipped(&project.unwrap_or_default(), MAX_NAME_CHARS),
            source: serde_json::to_string(&source)?,
            state: AuditState::Queued,
            attempt: 1,
            created_at: system_clock(),
            ended_at: None,
            message: None,
            totals: None,
            bytes: packed.len() as i64,
        };
        let (record, mut batch) = (Record::new(self, source, options)?, Batch::default());
        let held = SOURCES.enter(hash.as_deref().unwrap_or_default()).await;
        if let Some(hash) = &hash {
            self.objects.put(&objects::of_source(hash), packed).await?;
        }
        record.write(self, &audit.id).await?;
        batch.queue_audit(&audit, self.limits.active);
        self.store.write(batch).await?;
        drop(held);
        if let Some(queued) = self.store.audit(&audit.id).await? {
            return Ok((queued, warnings));
        }
        self.delete(audit).await?;
        let earlier =
            self.submitted(account, key).await?.ok_or(Refusal::Full(self.limits.active))?;
        let hash = hash.filter(|_| record.options.git_url.is_none());
        self.unless_other(earlier, &record.options, hash).await.map(|it| (it, warnings))
    }

    /// The audit that has the key, if it was asked for with these options and this upload.
    async fn unless_other(
        &self,
        earlier: Audit,
        options: &Submission,
        upload: Option<String>,
    ) -> Result<Audit> {
        let first = Record::read(self, &earlier.id).await?;
        let uploaded = first.source.sha256.filter(|_| first.options.git_url.is_none());
        ensure!(first.options == *options && uploaded == upload, Refusal::KeyReused);
        Ok(earlier)
    }

    /// Warns if the account cannot pay, and then refuses what would spend money on models.
    pub(super) async fn admit(&self, account: &str, uses_models: bool) -> Result<Option<String>> {
        let counts = self.store.audit_counts(Some(account)).await?;
        let count = |wanted: fn(AuditState) -> bool| {
            counts
                .iter()
                .filter(|(state, _)| wanted(*state))
                .map(|(_, count)| *count as usize)
                .sum::<usize>()
        };
        ensure!(
            count(AuditState::is_active) < self.limits.active,
            Refusal::Full(self.limits.active)
        );
        let Some(billing) = &self.billing else { return Ok(None) };
        let shortage = billing.shortage(account).await?;
        let debt = (count(|state| state == AuditState::Unpaid) > 0)
            .then(|| "an earlier audit is unpaid".to_owned());
        if let Some(cause) = shortage.clone().or(debt).filter(|_| uses_models) {
            return Err(Refusal::Unpaid(format!("models are not asked while {cause}")).into());
        }
        Ok(shortage.map(|cause| format!("The report will be withheld, since {cause}.")))
    }

    async fn submitted(&self, account: &str, key: Option<&str>) -> Result<Option<Audit>> {
        let Some(key) = key else { return Ok(None) };
        self.store.audit_with_key(account, key).await
    }

    fn check(&self, options: &Submission, has_upload: bool) -> Result<()> {
        let (has_source, uses_models) =
            (has_upload || options.git_url.is_some(), options.llm || options.deep);
        ensure!(
            has_source || options.program.is_some(),
            "upload an archive, or give `git_url` or `program`"
        );
        ensure!(
            !has_upload || options.git_url.is_none(),
            "give an archive or `git_url`, and not both"
        );
        ensure!(
            !(options.no_ignores && options.trust_ignores),
            "give `no_ignores` or `trust_ignores`, and not both"
        );
        ensure!(options.rev.is_none() || options.git_url.is_some(), "`rev` needs `git_url`");
        ensure!(
            options.cluster.is_none() || options.program.is_some(),
            "`cluster` needs `program`"
        );
        ensure!(
            has_source || !(uses_models || options.prove),
            "`llm`, `deep` and `prove` need source"
        );
        ensure!(
            options.request.as_ref().is_none_or(|it| it.chars().count() <= MAX_REQUEST_CHARS),
            "`request` is longer than {MAX_REQUEST_CHARS} characters"
        );
        ensure!(
            self.allows_build || !options.allow_build,
            "this service builds no target; its operator can start it with --allow-build"
        );
        let mut names = options.project.iter().chain(&options.subdir);
        ensure!(!names.any(|name| name.contains('\0')), "a name holds a NUL");
        if uses_models {
            self.operator.models().context("this service has no model")?;
        }
        if options.prove { Feature::Vm.require() } else { Ok(()) }
    }

    /// With the files as one archive, which is empty where there is no source.
    async fn pin(
        &self,
        options: &Submission,
        upload: Option<File>,
        warnings: &mut Vec<String>,
    ) -> Result<(Pinned, Vec<u8>)> {
        let subdir = join_path("", options.subdir.as_deref().unwrap_or_default());
        let mut pinned =
            Pinned { subdir: subdir.clone(), program: options.program, ..Pinned::default() };
        let _room = if upload.is_some() { &UNPACKING } else { &FETCHING }.acquire().await?;
        let files = match (upload, &options.git_url) {
            (Some(mut file), _) => {
                file.rewind()?;
                let files =
                    tokio::task::spawn_blocking(|| Files::of_upload(BufReader::new(file))).await?;
                files.context("the archive cannot be used")
            }
            (None, Some(url)) => self
                .fetch(url, options.rev.clone(), &mut pinned)
                .await
                .context("`git_url` cannot be used"),
            (None, None) => return Ok((pinned, Vec::new())),
        };
        let files = files.map_err(Refusal::Unusable)?;
        if !files.has_source_in(&subdir) {
            let place = if subdir.is_empty() {
                String::new()
            } else {
                format!(" in `{}`", clipped(&subdir, MAX_NAME_CHARS))
            };
            return Err(Refusal::Unusable(anyhow::anyhow!(
                "there is no Rust or Solidity file{place}"
            ))
            .into());
        }
        warnings.extend(
            (files.links > 0)
                .then(|| format!("Links are left out, and the source has {}.", files.links)),
        );
        let (hash, packed) = tokio::task::spawn_blocking(|| files.pack()).await??;
        Ok((Pinned { sha256: Some(hash), ..pinned }, packed))
    }

    async fn fetch(
        &self,
        url: &str,
        revision: Option<String>,
        pinned: &mut Pinned,
    ) -> Result<Files> {
        let url = Url::parse(url.trim()).ok().context("give a URL that starts with https://")?;
        let revision = revision.unwrap_or("HEAD".to_owned());
        ensure!(
            !revision.contains([':', '*']) && revision.len() <= MAX_NAME_CHARS,
            "`rev` must be a branch, a tag or a commit"
        );
        let addresses = net::addresses(&url, &self.allowed).await?;
        let listed = addresses
            .iter()
            .map(|it| if it.is_ipv6() { format!("[{it}]") } else { it.to_string() });
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let place = format!("{host}:{port}:{}", listed.collect::<Vec<_>>().join(","));
        pinned.git_url = Some(url.to_string());
        let fetch = move || download(url.as_str(), &revision, Reach::Only(&place), is_needed);
        let (commit, contents) = tokio::task::spawn_blocking(fetch).await??;
        pinned.commit = Some(commit);
        let mut files = Files::default();
        files.links = contents.links.len();
        contents
            .files
            .into_iter()
            .try_for_each(|(path, bytes)| files.add(&path, Some(&bytes[..])))?;
        Ok(files)
    }
}
