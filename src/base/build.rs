//! The optional parts of ares, and how to get one that this build lacks.

use anyhow::{Error, Result, anyhow};

/// A Cargo feature.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(dead_code, reason = "most are named only in a build that lacks them")]
pub(crate) enum Feature {
    Network,
    Browser,
    Ingest,
    Documents,
    Postgres,
    Neo4j,
    Mcp,
    Service,
    Temporal,
    Payments,
    Eval,
    Parquet,
    Vm,
}

impl Feature {
    pub(crate) fn require(self) -> Result<()> {
        if self.entry().0 { Ok(()) } else { Err(self.absence()) }
    }

    pub(crate) fn absence(self) -> Error {
        let part = self.entry().1;
        anyhow!(
            "this build has no {part}; take a release binary, or install ares with \
             `--features {self}`"
        )
    }

    fn entry(self) -> (bool, &'static str) {
        match self {
            Self::Network => (cfg!(feature = "network"), "HTTP client"),
            Self::Browser => (cfg!(feature = "browser"), "browser control"),
            Self::Ingest => (cfg!(feature = "ingest"), "`ares ingest`"),
            Self::Documents => (cfg!(feature = "documents"), "reader for PDF and HTML"),
            Self::Postgres => (cfg!(feature = "postgres"), "Postgres client"),
            Self::Neo4j => (cfg!(feature = "neo4j"), "Neo4j client"),
            Self::Mcp => (cfg!(feature = "mcp"), "MCP server or web search"),
            Self::Service => (cfg!(feature = "service"), "service"),
            Self::Temporal => (cfg!(feature = "temporal"), "Temporal client"),
            Self::Payments => (cfg!(feature = "payments"), "payment client"),
            Self::Eval => (cfg!(feature = "eval"), "`ares eval`"),
            Self::Parquet => (cfg!(feature = "parquet"), "Parquet reader"),
            Self::Vm => (cfg!(feature = "vm"), "VM"),
        }
    }
}
