//! The arguments that bring models into an audit.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use url::Url;

use super::options::SourceArgs;
use super::settings::Settings;
use crate::audit::analyzers::Investigation;
use crate::input::workspace::read_text;
use crate::llm::client::{self, Models, Prompts, Runner};
use crate::llm::reasoning::{DeepPlan, MAX_REQUEST_CHARS, Reasoning};
use crate::system::checkpoint::Checkpoints;
use crate::system::net::AllowedHost;
use crate::system::sandbox::Sandbox;

#[derive(Args, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Models")]
pub(super) struct ModelArgs {
    /// Also ask a model for faults of logic. This sends source to its server
    #[arg(long)]
    pub llm: bool,

    /// Run the staged audit, in which models read all of the source
    #[arg(long)]
    pub deep: bool,

    /// The stages, runners and limits of --deep
    #[arg(long, value_name = "FILE", requires = "deep")]
    pub deep_config: Option<PathBuf>,

    /// Let a model read the web about the target, in a local Chromium
    #[arg(long, conflicts_with = "dry_run")]
    pub cua: bool,

    /// A page for --cua to start from; may be repeated
    #[arg(long, value_name = "URL", value_parser = |text: &str| Url::parse(text).map(String::from))]
    pub cua_url: Vec<String>,

    /// A private or loopback host that --cua may reach; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    cua_allow: Vec<AllowedHost>,

    /// What models should look at and for, in your own words
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,

    /// Send nothing: show what would be sent, and estimate its cost
    #[arg(long)]
    pub dry_run: bool,

    /// Let the findings of models count for --fail-on
    #[arg(long)]
    pub fail_on_model: bool,
}

/// Each is `None` unless it was asked for. They share one account of the cost.
#[derive(Default)]
pub(super) struct ModelUsers {
    pub reasoning: Option<Reasoning>,
    pub investigation: Option<Arc<Investigation>>,
}

impl ModelArgs {
    pub(super) async fn open(
        &self,
        reading: &SourceArgs,
        settings: &Settings,
        has_source: bool,
        checkpoints: Option<Arc<Checkpoints>>,
        sandbox: Option<Sandbox>,
    ) -> Result<ModelUsers> {
        let request = self.request.as_deref().map(str::trim).filter(|text| !text.is_empty());
        let (reads, browses) = (self.llm || self.deep || self.dry_run, self.cua);
        ensure!(
            browses || self.cua_url.is_empty() && self.cua_allow.is_empty(),
            "--cua-url and --cua-allow need --cua"
        );
        if !(reads || browses) {
            if request.is_some() {
                tracing::warn!(
                    "--request guides only models, which --llm brings in; the engine checks \
                     everything"
                );
            }
            return Ok(ModelUsers::default());
        }
        ensure!(
            has_source || !reads,
            "models need source to read; give --source or --fetch-source"
        );
        ensure!(
            self.dry_run || !reading.offline,
            "--offline forbids asking a model; leave out one of the two"
        );
        ensure!(
            request.is_none_or(|text| text.chars().count() <= MAX_REQUEST_CHARS),
            "--request is longer than {MAX_REQUEST_CHARS} characters; shorten it"
        );
        let mut prompts = settings.prompts()?;
        let deep = self.deep_plan(&mut prompts)?;
        let uses_server =
            browses || deep.as_ref().is_none_or(|plan| plan.runners().contains(&Runner::Builtin));
        if uses_server && !self.dry_run {
            settings.require_key()?;
        }
        let mut runners = deep.iter().flat_map(DeepPlan::runners);
        if let Some(runner) =
            runners.find(|it| it.can_execute() && sandbox.is_none() && !self.dry_run)
        {
            bail!(
                "the {runner} runner can run the target's code, in a sandbox; give --allow-build, \
                 or choose another runner"
            );
        }
        let chosen = client::Settings { sandbox, ..settings.of_models(!reading.ephemeral)? };
        let models = Models::new(chosen, prompts, self.dry_run)?;
        let models = Arc::new(models.with_checkpoints(checkpoints).await);
        let (budget, request) = (settings.budget()?, request.map(str::to_owned));
        let investigation = || {
            let (max_steps, time_limit) = settings.browsing_limits()?;
            anyhow::Ok(Arc::new(Investigation {
                models: models.clone(),
                program: settings.browser_program()?,
                allowed: self.cua_allow.clone(),
                start_urls: self.cua_url.clone(),
                request: request.clone(),
                max_steps,
                time_limit,
                max_usd: budget.usd,
            }))
        };
        Ok(ModelUsers {
            investigation: browses.then(investigation).transpose()?,
            reasoning: reads.then(|| Reasoning { models, budget, request, deep, foundry: None }),
        })
    }

    fn deep_plan(&self, prompts: &mut Prompts) -> Result<Option<DeepPlan>> {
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
        Ok(plan.transpose()?.or_else(|| self.deep.then(DeepPlan::default)))
    }
}
