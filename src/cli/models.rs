//! The arguments that bring models into an audit.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;

use super::options::Reading;
use super::settings::Settings;
use crate::model::{Models, Runner};
use crate::reasoning::{DeepPlan, Reasoning};
use crate::workspace::read_text;

const MAX_REQUEST_CHARS: usize = 10_000;

#[derive(Args)]
#[command(next_help_heading = "Models")]
pub(super) struct Asking {
    /// Also ask a model for faults of logic. This sends source to its server
    #[arg(long)]
    llm: bool,

    /// Run the staged audit, in which models read all of the source
    #[arg(long)]
    deep: bool,

    /// The stages, runners and limits of --deep
    #[arg(long, value_name = "FILE", requires = "deep")]
    deep_config: Option<PathBuf>,

    /// What models should look at and for, in your own words
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,

    /// Send nothing: show what would be sent, and estimate its cost
    #[arg(long, conflicts_with = "write_baseline")]
    dry_run: bool,

    /// Let the findings of models count for --fail-on
    #[arg(long)]
    pub fail_on_model: bool,
}

impl Asking {
    /// `None` if no model is asked for.
    pub(super) fn reasoning(
        &self,
        reading: &Reading,
        settings: &Settings,
    ) -> Result<Option<Arc<Reasoning>>> {
        let request = self.request.as_deref().map(str::trim).filter(|text| !text.is_empty());
        if !(self.llm || self.deep || self.dry_run || settings.wants_models && !reading.offline) {
            if request.is_some() {
                tracing::warn!(
                    "--request guides only models, which --llm brings in; the engine checks everything"
                );
            }
            return Ok(None);
        }
        ensure!(
            self.dry_run || !reading.offline,
            "--offline forbids asking a model; leave out one of the two"
        );
        ensure!(
            request.is_none_or(|text| text.chars().count() <= MAX_REQUEST_CHARS),
            "--request is longer than {MAX_REQUEST_CHARS} characters; shorten it"
        );
        let mut prompts = settings.prompts()?;
        let mut read = |file: &PathBuf| {
            let plan = DeepPlan::parse(&read_text(file)?).map_err(Error::msg)?;
            plan.prompts
                .iter()
                .try_for_each(|(prompt, text)| prompts.replace(*prompt, text.clone()))?;
            anyhow::Ok(plan)
        };
        let plan = self.deep_config.as_ref().map(|file| {
            read(file).with_context(|| format!("cannot use --deep-config `{}`", file.display()))
        });
        let deep = plan.transpose()?.or_else(|| self.deep.then(DeepPlan::default));
        if !self.dry_run
            && deep.as_ref().is_none_or(|plan| plan.runners().contains(&Runner::Builtin))
        {
            settings.require_key()?;
        }
        let models = Models::new(settings.of_models(!reading.ephemeral)?, prompts, self.dry_run)?;
        Ok(Some(Arc::new(Reasoning {
            models,
            budget: settings.budget()?,
            request: request.map(str::to_owned),
            deep,
        })))
    }
}
