//! How the source stands to its IDLs and to the code on chain.

use serde::{Deserialize, Serialize};

use super::document::{Document, Line, quoted};
use super::some_of;
use crate::analysis::idl::Disagreement;
use crate::base::text::counted;

const MAX_LISTED: usize = 30;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct CrossCheck {
    pub idls: Vec<IdlCheck>,
    /// Set where both source and deployed code were read.
    pub provenance: Option<Provenance>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IdlCheck {
    pub program: String,
    pub place: String,
    pub unreadable: Option<String>,
    pub disagreements: Vec<Disagreement>,
}

/// Whether the source that was read is what runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub(crate) enum Provenance {
    Verified {
        commit: String,
        program: String,
    },
    Changed {
        commit: String,
        files: Vec<String>,
    },
    /// The user's own build is what runs.
    LocalBuild,
    Unproven {
        reason: String,
    },
}

impl Provenance {
    pub(super) fn is_doubtful(&self) -> bool {
        matches!(self, Self::Changed { .. } | Self::Unproven { .. })
    }
}

impl std::fmt::Display for Provenance {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Verified { commit, program } => write!(
                formatter,
                "The source of `{program}` is what runs: it is that of the verified commit \
                 `{commit}`. The verifier does not say which folder and features it built."
            ),
            Self::Changed { commit, files } => write!(
                formatter,
                "The source is not what runs: it differs from the verified commit `{commit}` in \
                 {}.",
                some_of(&quoted(files))
            ),
            Self::LocalBuild => {
                formatter.write_str("The source is what runs, if --binary was built from it.")
            }
            Self::Unproven { reason } => {
                write!(formatter, "Nothing shows that the source is what runs: {reason}.")
            }
        }
    }
}

pub(super) fn add(document: &mut Document, checks: &CrossCheck, level: usize) {
    if let Some(provenance) = &checks.provenance {
        document.heading(level, "Source and deployed code".to_owned(), None);
        document.paragraph(provenance.to_string());
    }
    if !checks.idls.is_empty() {
        document.heading(level, "Source and IDL".to_owned(), None);
    }
    for IdlCheck { program, place, unreadable, disagreements } in &checks.idls {
        document.paragraph(match (unreadable, disagreements.len()) {
            (Some(cause), _) => format!("The IDL in {place} was not read: {cause}."),
            (_, 0) => format!("The IDL in {place} agrees with the source of `{program}`."),
            (_, count) => format!(
                "The IDL in {place} and the source of `{program}` disagree in {}:",
                counted(count, "place")
            ),
        });
        let lines = disagreements.iter().map(|it| Line::new(it.to_string(), it.location.as_ref()));
        document.list(Line::first(MAX_LISTED, lines));
    }
}
