//! What passes between phases. All of it can be stored, or sent to another process.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::audit::analyzers::Analysis;
use crate::audit::report::Report;
use crate::base::finding::Finding;
use crate::base::policy::Screened;
use crate::base::source::Sources;
use crate::input::workspace::Target;
use crate::llm::reasoning::{Brief, Research, Reviewed};
use crate::memory::Background;

/// Each tag carries the version of its format. Raise it when the contents change shape, so that
/// an old artifact is refused instead of misread.
#[derive(Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "each lies behind an `Arc`")]
pub(super) enum Artifact {
    #[serde(rename = "target/1")]
    Target(Option<Target>),
    #[serde(rename = "sources/1")]
    Sources(Arc<Sources>),
    #[serde(rename = "analysis/1")]
    Analysis(Analysis),
    #[serde(rename = "findings/1")]
    Findings(Vec<Finding>),
    #[serde(rename = "brief/1")]
    Brief(Brief),
    #[serde(rename = "research/1")]
    Research(Research),
    #[serde(rename = "reviewed/2")]
    Reviewed(Reviewed),
    #[serde(rename = "screened/1")]
    Screened(Screened),
    #[serde(rename = "report/1")]
    Report(Report),
    #[serde(rename = "background/1")]
    Background(Background),
    /// Of a phase that is run for its effect.
    #[serde(rename = "done/1")]
    Done,
}

/// In the order of the phases that made them, never the order in which those finished.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Artifacts(pub Vec<Arc<Artifact>>);

macro_rules! all {
    ($artifacts:expr, $kind:ident) => {
        $artifacts.0.iter().filter_map(|artifact| match &**artifact {
            Artifact::$kind(contents) => Some(contents),
            _ => None,
        })
    };
}

impl Artifact {
    /// False if another try could do better, as after a server's failure.
    pub(super) fn is_final(&self) -> bool {
        match self {
            Self::Analysis(Analysis { status, .. }) | Self::Reviewed(Reviewed { status, .. }) => {
                !status.is_impaired()
            }
            Self::Research(research) => research.is_whole(),
            _ => true,
        }
    }
}

impl Artifacts {
    pub(super) fn background(&self) -> Option<&Background> {
        all!(self, Background).next()
    }

    pub(super) fn target(&self) -> Result<Option<&Target>> {
        all!(self, Target).next().map(Option::as_ref).context("no phase supplied the target")
    }

    pub(super) fn sources(&self) -> Result<&Arc<Sources>> {
        all!(self, Sources).next().context("no phase supplied the sources")
    }

    pub(super) fn screened(&self) -> Result<&Screened> {
        all!(self, Screened).next().context("no phase supplied the findings")
    }

    pub(super) fn report(&self) -> Result<&Report> {
        all!(self, Report).next_back().context("no phase supplied the report")
    }

    pub(super) fn brief(&self) -> Result<&Brief> {
        all!(self, Brief).next().context("no phase supplied the brief")
    }

    pub(super) fn research(&self) -> Result<&Research> {
        all!(self, Research).next().context("no phase supplied the research")
    }

    pub(super) fn reviewed(&self) -> Option<&Reviewed> {
        all!(self, Reviewed).next()
    }

    pub(super) fn analyses(&self) -> impl Iterator<Item = &Analysis> {
        all!(self, Analysis)
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        all!(self, Findings).chain(all!(self, Reviewed).map(|it| &it.findings)).flatten()
    }
}
