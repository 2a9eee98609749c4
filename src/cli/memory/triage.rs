//! `ares triage`

use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::{Common, MAX_NAME_CHARS, checked};
use crate::base::text::clipped;
use crate::cli::Exit;
use crate::cli::listing::Decisions;
use crate::cli::settings::{Settings, run_folders};
use crate::input::workspace::Target;
use crate::memory;
use crate::system::store::Ruling;

#[derive(Args)]
#[command(
    after_help = "A decision is shown in later audits. It hides nothing, and changes no exit code."
)]
pub(in crate::cli) struct Triage {
    /// An id from the last audit, such as ARES-001, or a fingerprint
    #[arg(requires_all = ["decision", "reason"])]
    finding: Option<String>,

    #[arg(value_enum, ignore_case = true)]
    decision: Option<Ruling>,

    /// Why, for whoever meets the finding next
    #[arg(long, value_name = "TEXT", requires = "finding", allow_hyphen_values = true)]
    reason: Option<String>,

    /// The run that the finding is from [default: your last]
    #[arg(long, requires = "finding")]
    run: Option<String>,

    /// Who decided [default: ARES_USER, else your login]
    #[arg(long, value_name = "NAME", requires = "finding")]
    by: Option<String>,

    #[command(flatten)]
    common: Common,
}

impl Triage {
    pub(super) async fn run(self, settings: &Settings) -> Result<Exit> {
        let Self { finding, decision, reason, run, by, common } = self;
        let memory = common.memory(settings).await?;
        let Some(((finding, decision), reason)) = finding.zip(decision).zip(reason) else {
            return common.print(&Decisions(memory.store()?.decisions().await?));
        };
        let triage = memory::Triage {
            finding,
            run,
            here: Target::locate(Path::new("."), None).ok().map(|target| target.project()),
            own_runs: run_folders().map(|folders| folders.ids()).unwrap_or_default(),
            decision,
            reason: checked("--reason", &reason)?,
            author: by
                .or_else(|| settings.user())
                .map(|name| clipped(&name, MAX_NAME_CHARS))
                .filter(|name| !name.is_empty()),
        };
        common.print(&Decisions(vec![memory.triage(triage).await?]))
    }
}
