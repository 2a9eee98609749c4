//! What an account keeps: how much it may, and how it is deleted.

use anyhow::{Result, ensure};

use super::intake::{Refusal, SOURCES};
use super::record::Pinned;
use super::{Service, objects};
use crate::memory::system_clock;
use crate::system::store::{Audit, AuditState};

impl Service {
    pub(super) async fn check_quota(&self, account: &str, more: usize) -> Result<()> {
        let (stored, mib) = (self.store.bytes_of(account).await?, self.limits.storage_mib);
        ensure!(stored as u64 + more as u64 <= (mib as u64) << 20, Refusal::OverQuota(mib));
        Ok(())
    }

    pub(super) async fn bytes_of(&self, audit: &Audit) -> Result<i64> {
        let source = hash_of(audit).map(|hash| objects::of_source(&hash));
        let source = match source {
            Some(name) => self.objects.size(&name).await?,
            None => 0,
        };
        let own = self.objects.below(&objects::of_audit(&audit.id, "")).await?;
        Ok((source + own.iter().map(|it| it.1).sum::<u64>()) as i64)
    }

    /// It stops if it is under way, and what its calls have cost is charged. It may be repeated.
    pub(super) async fn delete(&self, audit: Audit) -> Result<()> {
        self.note(|batch| batch.delete_audit(&audit.id)).await?;
        for (name, _) in self.objects.below(&objects::of_audit(&audit.id, "")).await? {
            self.objects.delete(&name).await?;
        }
        if let Some(hash) = hash_of(&audit) {
            let _alone = SOURCES.enter(&hash).await;
            if !self.store.has_source(&hash).await? {
                self.objects.delete(&objects::of_source(&hash)).await?;
            }
        }
        self.charge(&audit, false).await?;
        // One that was under way may write once more before it stops, so the sweep looks again.
        match audit.state.is_active() {
            true => Ok(()),
            false => self.note(|batch| batch.clear_audit(&audit.id)).await,
        }
    }

    /// Deletes the audits that have been kept long enough, and ends deletions that were cut short.
    pub(super) async fn sweep(&self) -> Result<()> {
        let kept = self.limits.kept_for.map(|it| i64::try_from(it.as_millis()).unwrap_or(i64::MAX));
        let ended_before = kept.map_or(0, |it| system_clock().saturating_sub(it));
        for audit in self.store.audits_to_delete(ended_before).await? {
            if audit.state != AuditState::Deleted {
                tracing::info!(audit = audit.id, account = audit.account, "audit expired");
            }
            self.delete(audit).await?;
        }
        Ok(())
    }
}

fn hash_of(audit: &Audit) -> Option<String> {
    serde_json::from_str::<Pinned>(&audit.source).ok()?.sha256
}
