//! Asks a model for a typed answer. Whatever it says is checked here, and by the caller's own test.

mod agents;
mod cache;
mod chat;
mod price;
mod prompts;
mod schema;
mod search;
mod settings;
mod task_files;
mod transport;
mod usage;
mod wire;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;
use tokio::sync::Semaphore;

use self::agents::Agent;
pub(crate) use self::agents::keys as agent_keys;
use self::cache::{Cache, Stored};
use self::chat::{Chat, ServerHealth};
pub(crate) use self::price::{Price, Prices, Tokens, as_number};
pub(crate) use self::prompts::{Prompt, Prompts, section};
pub(crate) use self::search::{search, search_support};
pub(crate) use self::settings::{Dialect, Settings};
pub(crate) use self::task_files::TaskFiles;
pub(crate) use self::transport::{HttpReply, HttpTransport, Transport};
use self::usage::{BudgetPermit, UsageMeter};
pub(crate) use self::usage::{Limits, Usage};
use crate::base::text::clipped;
use crate::system::checkpoint::Checkpoints;
use crate::system::net::Secrets;

const MAX_MESSAGE_CHARS: usize = 300;
const USAGE: &str = "usage";

/// Everything that one run asks of models.
#[derive(Debug)]
pub(crate) struct Models {
    pub settings: Settings,
    prompts: Prompts,
    server: ServerHealth,
    transport: Box<dyn Transport>,
    cache: Cache,
    meter: UsageMeter,
    slots: Semaphore,
    secrets: Secrets,
    /// Where each reply is kept as it comes, so that a resumed run repeats no call.
    checkpoints: Option<Arc<Checkpoints>>,
    /// Present in a dry run, which sends nothing.
    unsent: Option<Mutex<Vec<Unsent>>>,
}

/// One question, in a conversation of its own.
pub(crate) struct Task<'t> {
    pub prompt: Prompt,
    /// For the log, and for a dry run.
    pub about: String,
    pub input: String,
    pub worker: &'t Worker,
    /// The files and tools that the model may use.
    pub files: Option<&'t TaskFiles>,
    /// Set for new research, which a limit stops.
    pub limits: Option<&'t Limits>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Worker {
    pub runner: Runner,
    /// In place of the runner's default.
    pub model: Option<String>,
}

#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Runner {
    #[default]
    Builtin,
    Codex,
    Claude,
    Dsh,
}

pub(crate) struct Answer<T> {
    pub value: T,
    pub model: String,
    /// What the caller's test still objects to, after the correction.
    pub flaw: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{0}")]
    Limit(String),
    #[error("this is a dry run")]
    DryRun,
    #[error("{0}")]
    Failed(String),
}

/// The first request of a task that a dry run held back.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Unsent {
    pub prompt: Prompt,
    pub about: String,
    pub runner: Runner,
    pub model: String,
    pub system: String,
    pub user: String,
    /// The files that the model could go on to read.
    pub readable_files: usize,
}

#[async_trait]
trait Conversation: Send {
    async fn say(&mut self, text: String) -> Result<Reply, String>;
}

struct Reply {
    text: String,
    model: String,
    is_cut_off: bool,
}

/// What a conversation starts from.
struct Question<'o> {
    models: &'o Models,
    task: &'o Task<'o>,
    system: String,
    schema: Value,
    permit: BudgetPermit<'o>,
}

impl Runner {
    pub(crate) const AGENTS: [Self; 3] = [Self::Codex, Self::Claude, Self::Dsh];

    /// Whether it has a tool that runs commands, and so could run the target's code.
    pub(crate) fn can_execute(self) -> bool {
        matches!(self, Self::Codex | Self::Dsh)
    }

    /// The setting that names its program.
    pub(crate) fn variable(self) -> String {
        format!("ARES_{}_BIN", self.to_string().to_uppercase())
    }
}

impl Models {
    pub(crate) fn new(settings: Settings, prompts: Prompts, is_dry_run: bool) -> Result<Self> {
        Ok(Self {
            prompts,
            server: ServerHealth::default(),
            transport: Box::new(HttpTransport::new(settings.clone())?),
            cache: Cache::new(settings.cache.clone()),
            meter: UsageMeter::default(),
            slots: Semaphore::new(settings.concurrency),
            secrets: settings.secrets(),
            checkpoints: None,
            unsent: is_dry_run.then(Mutex::default),
            settings,
        })
    }

    /// A resumed run goes on counting from what it had used.
    pub(crate) fn with_checkpoints(self, checkpoints: Option<Arc<Checkpoints>>) -> Self {
        self.meter.add(checkpoints.as_ref().and_then(|it| it.earlier(USAGE)).unwrap_or_default());
        Self { checkpoints, ..self }
    }

    /// For one phase of a service's audit, whose other phases have used so much.
    #[cfg(feature = "service")]
    pub(crate) fn through(self, transport: Box<dyn Transport>, used: Usage) -> Self {
        self.meter.add(used);
        Self { transport, ..self }
    }

    /// An answer of the wrong shape, or one that `test` objects to, gets one correction.
    pub(crate) async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        task: Task<'_>,
        test: impl Fn(&T) -> Result<(), String>,
    ) -> Result<Answer<T>, Failure> {
        let dialect = (task.worker.runner == Runner::Builtin).then_some(self.settings.dialect);
        let (system, schema) = (self.prompts.system(task.prompt), schema::strict::<T>(dialect));
        let key = Cache::key(&self.settings, &task, &system, &schema);
        if let Some(Stored { model, answer, .. }) = self.cache.get(&key)
            && let Ok(value) = serde_json::from_value(answer)
            && test(&value).is_ok()
        {
            self.meter.count_cached();
            return Ok(Answer { value, model, flaw: None });
        }
        if let Some(unsent) = &self.unsent {
            unsent.lock().expect("no panic holds this lock").push(self.unsent_of(task, system));
            return Err(Failure::DryRun);
        }
        let _slot = self.slots.acquire().await.expect("the slots are never closed");
        let permit = self.meter.admit(task.limits).map_err(Failure::Limit)?;
        tracing::debug!(prompt = %task.prompt, about = task.about, "asking a model");
        let question = Question { models: self, task: &task, system, schema, permit };
        let mut conversation: Box<dyn Conversation> = match task.worker.runner {
            Runner::Builtin => Box::new(Chat::new(question)),
            _ => {
                Box::new(Agent::new(question).map_err(|error| self.failed(&format!("{error:#}")))?)
            }
        };
        let mut outcome = Err(String::new());
        let mut text = self.secrets.scrub(&task.input);
        for _ in ["question", "correction"] {
            let read = match conversation.say(text).await {
                Ok(reply) => self.read::<T>(&reply).map(|(value, json)| (value, json, reply.model)),
                Err(_) if outcome.is_ok() => break,
                Err(cause) => return Err(self.failed(&cause)),
            };
            let objection = match read {
                Ok((value, answer, model)) => {
                    let Err(flaw) = test(&value) else {
                        self.cache.put(&key, &Stored::new(model.clone(), answer));
                        return Ok(Answer { value, model, flaw: None });
                    };
                    outcome = Ok(Answer { value, model, flaw: Some(brief(&flaw)) });
                    flaw
                }
                Err(fault) => {
                    outcome = outcome.or(Err(format!(
                        "the answer was unusable, even after a correction: {fault}"
                    )));
                    fault
                }
            };
            text = self.prompts.correction(&objection);
        }
        outcome.map_err(|cause| self.failed(&cause))
    }

    /// Whether the runner can be started.
    pub(crate) async fn check(&self, runner: Runner) -> Result<()> {
        match runner {
            Runner::Builtin => Ok(()),
            _ if self.is_dry_run() => Ok(()),
            _ => agents::check(runner, &self.settings).await,
        }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.meter.usage()
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.unsent.is_some()
    }

    pub(crate) fn unsent(&self) -> Vec<Unsent> {
        self.unsent
            .iter()
            .flat_map(|it| it.lock().expect("no panic holds this lock").clone())
            .collect()
    }

    /// The reply that this run got to the same request, before it was stopped.
    fn earlier_reply<T: DeserializeOwned>(&self, request: &Value) -> Option<T> {
        self.checkpoints.as_ref()?.earlier_reply(request)
    }

    fn keep_reply(&self, request: &Value, reply: &impl Serialize) {
        self.keep_usage();
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.keep_reply(request, reply));
    }

    fn keep_usage(&self) {
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.put(USAGE, &self.usage());
        }
    }

    fn read<T: DeserializeOwned>(&self, reply: &Reply) -> Result<(T, Value), String> {
        if reply.is_cut_off {
            return Err("it was cut off at the limit on tokens, so it has to be shorter".to_owned());
        }
        // Where no schema is enforced, models put words or a code fence around the object.
        let ends = reply.text.find('{').zip(reply.text.rfind('}'));
        let object = ends.and_then(|(start, end)| reply.text.get(start..=end));
        let object = object.ok_or("it holds no JSON object")?;
        let json =
            self.secrets.parse(object).map_err(|error| format!("it is not JSON: {error}"))?;
        let value = serde_path_to_error::deserialize(&json);
        Ok((value.map_err(|error| format!("it does not fit the schema: {error}"))?, json))
    }

    fn failed(&self, cause: &str) -> Failure {
        // A failure may have cost something.
        self.keep_usage();
        Failure::Failed(brief(&self.secrets.scrub(cause)))
    }

    fn unsent_of(&self, task: Task, system: String) -> Unsent {
        let Worker { runner, model } = task.worker.clone();
        let default =
            if runner == Runner::Builtin { &self.settings.models[0] } else { "its default" };
        Unsent {
            prompt: task.prompt,
            about: task.about,
            runner,
            model: model.unwrap_or(default.to_owned()),
            system,
            user: self.secrets.scrub(&task.input),
            readable_files: task.files.map_or(0, |files| files.files().count()),
        }
    }
}

fn brief(text: &str) -> String {
    clipped(text, MAX_MESSAGE_CHARS)
}
