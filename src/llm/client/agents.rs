//! The command lines of coding agents as runners.
//!
//! An agent loads settings, hooks and instructions from the folder that it starts in. So it starts
//! in a fresh one, which holds only the files of its task, and its own flags forbid the rest.
//! One that can run commands starts in the sandbox.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde_json::Value;
use tokio::process::Command;
use url::Url;

use super::agent_variables::is_own;
use super::price::{Tokens, dollars};
use super::question::Question;
use super::replies::RequestKey;
use super::usage::{Charge, Usage};
use super::{Conversation, Failure, Reply, Runner, Settings, schema};
use crate::input::workspace::tree;
use crate::system::net::{self, Secrets};
use crate::system::sandbox::{Job, Ran, Tool, from_inside};

const TIME_SETTING: &str = "ARES_RUNNER_TIMEOUT_MS";
const SCHEMA: &str = "schema.json";
const TASK: &str = "task.md";

/// With `--bare`, Claude has no tool that lists files.
const LISTING: &str = "files.txt";

/// What any program needs of the environment. Other keys stay out of a model's reach.
const SHARED_VARIABLES: [&str; 17] = [
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "SYSTEMROOT",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "TEMP",
];

const CODEX: [&str; 11] = [
    "exec",
    "--json",
    "--sandbox",
    "read-only",
    "--skip-git-repo-check",
    "--ephemeral",
    "--ignore-user-config",
    "--ignore-rules",
    "--config=project_doc_max_bytes=0",
    "--config=web_search=\"disabled\"",
    "--output-schema",
];
const CLAUDE: [&str; 8] = [
    "--bare",
    "--print",
    "--output-format=json",
    "--strict-mcp-config",
    "--no-session-persistence",
    "--tools=Read",
    "--permission-mode=dontAsk",
    "--json-schema",
];

pub(super) struct Agent {
    /// All that was said. No session is stored, so a correction repeats it.
    history: String,
}

pub(super) async fn check(runner: Runner, settings: &Settings) -> Result<()> {
    // With `--bare`, it reads no stored login.
    let logins = [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
    ];
    ensure!(
        runner != Runner::Claude || logins.iter().any(|name| std::env::var_os(name).is_some()),
        "the claude runner needs ANTHROPIC_API_KEY in the environment"
    );
    // The sandbox hides its stored login. Another endpoint may need no key.
    ensure!(
        runner != Runner::Codex
            || ["CODEX_API_KEY", "OPENAI_BASE_URL"]
                .iter()
                .any(|name| std::env::var_os(name).is_some()),
        "the codex runner needs CODEX_API_KEY in the environment"
    );
    if let Some(sandbox) = settings.sandbox.as_ref().filter(|_| runner.can_execute()) {
        sandbox.check().await?;
    }
    let output =
        start(runner, settings, tempfile::tempdir()?.path(), vec!["--version".into()], None)
            .await?;
    ensure!(output.status.success(), "`{runner} --version` failed: {}", output.last_words());
    Ok(())
}

impl Agent {
    pub(super) fn new(question: &Question) -> Self {
        let system = schema::spelled_out(&question.system, &question.schema);
        Self { history: format!("{system}\n\n{LISTING} lists the files.") }
    }

    /// A run that fails may still have spent money, so `charge` is apart from the result.
    async fn run(&self, question: &Question<'_>, charge: &mut Charge) -> Result<String> {
        let (Question { models, task, schema, .. }, scratch) = (question, tree::private_folder()?);
        let (runner, settings, folder) = (task.worker.runner, &models.settings, scratch.path());
        let mut files: Vec<_> = task.files.into_iter().flat_map(|files| files.files()).collect();
        let listing: String = files.iter().map(|(path, _)| format!("{path}\n")).collect();
        files.push((LISTING, &listing));
        tree::write(folder, &files)?;
        std::fs::write(folder.join(SCHEMA), schema.to_string())?;
        std::fs::write(folder.join(TASK), &self.history)?;
        let model = task.worker.model.iter().map(|model| format!("--model={model}"));
        let listed = |words: &[&str]| Vec::from_iter(words.iter().map(ToString::to_string));
        let arguments = match runner {
            Runner::Codex => {
                let url = Value::from(from_inside(&endpoint(runner)?.1));
                [
                    listed(&CODEX),
                    vec![SCHEMA.into(), format!("--config=openai_base_url={url}")],
                    model.collect(),
                    listed(&["-"]),
                ]
                .concat()
            }
            Runner::Claude => {
                let turns = format!("--max-turns={}", settings.max_turns + 2);
                [listed(&CLAUDE), vec![schema.to_string(), turns], model.collect()].concat()
            }
            _ => listed(&["--profile", "headless", &format!("Do what {TASK} says.")]),
        };
        let stdin = (runner != Runner::Dsh).then(|| File::open(folder.join(TASK))).transpose()?;
        let output =
            start(runner, settings, folder, arguments.into_iter().map(Into::into).collect(), stdin)
                .await?;
        let (stdout, secrets) = (&output.stdout, &models.secrets);
        let read = match runner {
            Runner::Codex => codex_answer(stdout, secrets, charge),
            Runner::Claude => claude_answer(stdout, secrets, charge),
            _ => Ok(Some(secrets.scrub(stdout))),
        };
        match read.with_context(|| format!("{runner} failed"))? {
            Some(text) if output.status.success() => Ok(text),
            _ => {
                let last = output
                    .stderr
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .unwrap_or("no message");
                bail!("{runner} gave no answer ({}): {last}", output.status)
            }
        }
    }
}

#[async_trait]
impl Conversation for Agent {
    async fn say(&mut self, text: String, question: &mut Question) -> Result<Reply, Failure> {
        self.history += &format!("\n\n{text}");
        let (models, worker) = (question.models, question.task.worker);
        let model = worker
            .model
            .iter()
            .fold(worker.runner.to_string(), |runner, it| format!("{runner}:{it}"));
        let files = question.task.files.map(|files| files.hash());
        let key = RequestKey::of(&serde_json::json!([worker, self.history, files]));
        let text = match question.replay(&key).await {
            Some(text) => text,
            None => {
                question.admit_call()?;
                let mut charge = Charge::default();
                let outcome = self.run(question, &mut charge).await;
                models.meter.add(Usage::of(&model, charge, &models.settings.prices));
                let text = outcome.map_err(|error| Failure::Failed(format!("{error:#}")))?;
                question.record(key, &text).await;
                text
            }
        };
        self.history += &format!("\n\nYou answered:\n{text}");
        Ok(Reply { text, model, is_cut_off: false })
    }
}

fn codex_answer(stdout: &str, secrets: &Secrets, charge: &mut Charge) -> Result<Option<String>> {
    let mut text = None;
    for event in stdout.lines().filter_map(|line| secrets.parse(line).ok()) {
        match event["type"].as_str() {
            Some("item.completed") if event["item"]["type"] == "agent_message" => {
                text = event["item"]["text"].as_str().map(str::to_owned);
            }
            Some("turn.completed") => charge.tokens = tokens(&event["usage"]),
            Some("turn.failed") => {
                bail!("{}", event["error"]["message"].as_str().unwrap_or("no message"))
            }
            _ => {}
        }
    }
    Ok(text)
}

fn claude_answer(stdout: &str, secrets: &Secrets, charge: &mut Charge) -> Result<Option<String>> {
    let result = secrets.parse(stdout).unwrap_or_default();
    *charge = Charge {
        tokens: tokens(&result["usage"]),
        usd: result["total_cost_usd"].as_f64().and_then(dollars),
    };
    // An error can have the subtype `success`.
    if result["is_error"] == true || result["subtype"].as_str().is_some_and(|it| it != "success") {
        bail!(
            "{}",
            result["result"].as_str().or(result["subtype"].as_str()).unwrap_or("no message")
        );
    }
    let structured =
        result.get("structured_output").filter(|it| it.is_object()).map(Value::to_string);
    Ok(structured.or(result["result"].as_str().map(str::to_owned)))
}

/// Codex counts the tokens of its cache among those of the input, and Claude beside them.
fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |name| usage[name].as_u64().unwrap_or_default();
    let (beside, cache_write) =
        (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
    Some(Tokens {
        prompt: usage["input_tokens"].as_u64()?.saturating_add(beside).saturating_add(cache_write),
        completion: usage["output_tokens"].as_u64()?,
        cache_read: beside.max(count("cached_input_tokens")),
        cache_write,
    })
}

/// Starts the agent in the folder, or in a sandbox on a copy of it.
async fn start(
    runner: Runner,
    settings: &Settings,
    folder: &Path,
    arguments: Vec<OsString>,
    stdin: Option<File>,
) -> Result<Ran> {
    let (program, limit) = (&settings.programs[&runner], settings.program_time_limit);
    let tool = Tool::find(program).with_context(|| {
        format!("cannot run `{}`; install it, or set {}", program.display(), runner.variable())
    })?;
    let variables = |shared: &'static [&str]| {
        std::env::vars_os().filter(move |(name, _)| {
            let name = name.to_string_lossy().to_uppercase();
            shared.contains(&name.as_str()) || is_own(runner, &name)
        })
    };
    if runner.can_execute() {
        let sandbox = settings.sandbox.as_ref().context("it needs --allow-build")?;
        let job = Job {
            folder: folder.to_owned(),
            command: [tool.path.clone().into()].into_iter().chain(arguments).collect(),
            tools: vec![&tool],
            variables: variables(&[])
                .filter(|(name, _)| !name.to_string_lossy().ends_with("_HOME"))
                .collect(),
            stdin,
            endpoint: Some(endpoint(runner)?),
            time_limit: Some((limit, TIME_SETTING)),
            ..Job::default()
        };
        return sandbox.run(job).await.with_context(|| format!("{runner} did not end"));
    }
    let mut command = Command::new(&tool.path);
    command.args(arguments).current_dir(folder).env_clear().envs(variables(&SHARED_VARIABLES));
    command.stdin(stdin.map_or(Stdio::null(), Stdio::from)).kill_on_drop(true);
    let output = tokio::time::timeout(limit, command.output()).await.ok();
    let output = output.with_context(|| {
        format!("{runner} took over {} ms; raise {TIME_SETTING}", limit.as_millis())
    })??;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Ran { status: output.status, stdout, stderr })
}

/// The server of the agent's model, and the variable that tells the agent of it.
fn endpoint(runner: Runner) -> Result<(&'static str, Url)> {
    let (variable, usual) = match runner {
        Runner::Codex => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
        _ => ("DEEPSEEK_BASE_URL", "https://api.deepseek.com"),
    };
    let url = net::endpoint(&std::env::var(variable).unwrap_or(usual.to_owned()));
    Ok((variable, url.with_context(|| format!("{variable} cannot be used"))?))
}
