//! What a team has decided about findings: its `ares.toml`, its ignore comments and its baseline.
//!
//! A finding that one of them hides stays in the report, with the reason.

mod baseline;
mod comments;
mod config;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

pub(crate) use self::baseline::Baseline;
pub(crate) use self::comments::ignores;
pub(crate) use self::config::Config;
use crate::base::finding::{Finding, Location};
use crate::base::source::Sources;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub config: Option<Config>,
    pub obeys_comments: bool,
    pub baseline: Option<Baseline>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Screened {
    pub shown: Vec<Finding>,
    pub hidden: Vec<Hidden>,
    pub notices: Vec<Notice>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Hidden {
    pub hidden_by: Screen,
    pub reason: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Screen {
    Comment,
    Config,
    Baseline,
}

/// Something about the policy that its authors should know. It leaves the audit complete.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub location: Option<Location>,
    pub message: String,
}

impl Policy {
    pub(crate) fn screen(&self, findings: Vec<Finding>, sources: &Sources) -> Screened {
        let mut screened = Screened { shown: findings, ..Screened::default() };
        if self.obeys_comments {
            comments::apply(sources, &mut screened);
        }
        if let Some(config) = &self.config {
            config.apply(sources, &mut screened);
        }
        if let Some(baseline) = &self.baseline {
            baseline.apply(&mut screened);
        }
        screened
    }
}

impl Screened {
    /// `reason` is asked about each finding that is still shown, in order.
    fn hide(&mut self, hidden_by: Screen, mut reason: impl FnMut(&Finding) -> Option<String>) {
        for finding in std::mem::take(&mut self.shown) {
            match reason(&finding) {
                Some(reason) => self.hidden.push(Hidden { hidden_by, reason, finding }),
                None => self.shown.push(finding),
            }
        }
    }

    fn notice(&mut self, location: Option<Location>, message: String) {
        self.notices.push(Notice { location, message });
    }
}

impl std::fmt::Display for Notice {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.location {
            Some(location) => write!(formatter, "{location}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}
