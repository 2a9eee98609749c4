//! A model reads the web about the target. It only repeats a page, so it gives leads at most.

#[cfg(feature = "browser")]
mod investigate;
#[cfg(feature = "browser")]
mod view;
#[cfg(feature = "browser")]
mod walk;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Analysis, Analyzer};
use crate::base::finding::Class;
use crate::base::source::Sources;
use crate::base::status::{Outcome, Progress};
use crate::input::chain::DeploymentReader;
use crate::llm::client::{Models, Usage};
use crate::system::net::{AllowedHost, Refusal};

const NAME: &str = "cua";

/// What the user asked of the browser.
#[derive(Debug)]
pub(crate) struct Investigation {
    pub models: Arc<Models>,
    pub program: PathBuf,
    pub allowed: Vec<AllowedHost>,
    pub start_urls: Vec<String>,
    pub request: Option<String>,
    pub max_steps: usize,
    pub time_limit: Duration,
    pub max_usd: Option<f64>,
}

pub(crate) struct Cua {
    pub investigation: Option<Arc<Investigation>>,
    pub deployment_reader: Option<Arc<DeploymentReader>>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Browsing {
    pub observations: Vec<Observation>,
    /// Those left out, because their quotation is not on the page.
    pub dropped: usize,
    pub visited: Vec<String>,
    pub refused: Vec<Refusal>,
    pub steps: usize,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Observation {
    /// In the model's words.
    pub statement: String,
    pub url: String,
    /// Found on that page by code.
    pub quote: String,
    /// Set if it points to a fault.
    pub class: Option<Class>,
}

#[async_trait]
impl Analyzer for Cua {
    fn name(&self) -> &'static str {
        NAME
    }

    #[cfg_attr(not(feature = "browser"), expect(unused_variables))]
    async fn analyze(&self, sources: Arc<Sources>, progress: Progress) -> Result<Analysis> {
        match &self.investigation {
            #[cfg(feature = "browser")]
            Some(plan) => self.investigate(plan, &sources, &progress).await,
            _ => Ok(Analysis::bare(NAME, Outcome::Skipped, "no browser was asked for".to_owned())),
        }
    }
}
