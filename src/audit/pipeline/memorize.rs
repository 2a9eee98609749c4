//! The phases that read and write memory. Whatever goes wrong in them is a warning.

use anyhow::{Context, Result};

use super::artifact::{Artifact, Artifacts};
use crate::audit::report::Report;
use crate::memory::{AuditMemory, Lessons};

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Step {
    /// Opens the stores while the analyzers run.
    Begin,
    /// Recalls for the prompts.
    Background,
    /// Recalls for the report.
    Recall,
    Remember,
}

pub(super) async fn run(
    step: Step,
    audit_memory: &AuditMemory,
    inputs: &Artifacts,
) -> Result<Artifact> {
    let summaries: Vec<_> = inputs.analyses().flat_map(|analysis| &analysis.summaries).collect();
    Ok(match step {
        Step::Begin => {
            audit_memory.begin().await;
            Artifact::Done
        }
        Step::Background => {
            let findings: Vec<_> = inputs.findings().collect();
            Artifact::Background(audit_memory.background(&findings, &summaries).await)
        }
        Step::Recall => {
            let report = inputs.report()?;
            let memory = audit_memory.recall(&report.all_findings(), &summaries).await;
            Artifact::Report(Report { memory: Some(memory), ..report.clone() })
        }
        Step::Remember => {
            let report = inputs.report()?;
            let mut memory = report.memory.clone().context("no phase recalled anything")?;
            let lessons = Lessons {
                is_complete: report.is_complete(),
                findings: &report.all_findings(),
                summaries: &summaries,
                of_model: report.summary().map_or(&[], |summary| &summary.lessons),
            };
            audit_memory.remember(&lessons, &mut memory).await;
            Artifact::Report(Report { memory: Some(memory), ..report.clone() })
        }
    })
}
