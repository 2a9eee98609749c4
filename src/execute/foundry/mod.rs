//! Forge and Slither, on a copy of a Foundry project, in the sandbox.

mod claim;
mod exploit;
mod slither;
mod trace;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) use self::claim::Claim;
pub(crate) use self::exploit::Exploit;
pub(crate) use self::slither::{Contract, Detection, Element, Function};
use crate::base::text::counted;
use crate::input::workspace::Target;
use crate::system::sandbox::{self, Job, Ran, Sandbox, Tool};

/// The status of a script whose build failed.
const NOT_BUILT: i32 = 97;

/// The `forge` that npm installs exits 0 whatever happens, so its words count too.
const BUILD: &str = "forge build >/tmp/built 2>&1 && ! grep -q ^Error /tmp/built \
                     || { cat /tmp/built >&2; exit 97; }";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Foundry {
    pub sandbox: Sandbox,
    pub target: Target,
    pub forge: PathBuf,
    pub slither: PathBuf,
    /// Without it, Forge takes a compiler from `compilers`.
    pub solc: Option<PathBuf>,
    /// Where Forge keeps the compilers that it has downloaded.
    pub compilers: Option<PathBuf>,
}

pub(crate) struct Project<'f> {
    foundry: &'f Foundry,
    copy: TempDir,
    /// The way from the root of the copy to `foundry.toml`.
    inner: PathBuf,
    forge: Tool,
    slither: Tool,
    solc: Option<Tool>,
}

impl Foundry {
    /// `folder` holds the `foundry.toml`, and is named as the report's paths are.
    pub(crate) async fn open(&self, folder: &str) -> Result<Project<'_>> {
        self.sandbox.check().await?;
        let find = |program: &PathBuf, name: &str, setting: &str| {
            Tool::find(program).with_context(|| {
                format!("cannot find `{}`; install {name}, or set {setting}", program.display())
            })
        };
        let forge = find(&self.forge, "Foundry", "ARES_FORGE_BIN")?;
        let slither = find(&self.slither, "Slither", "ARES_SLITHER_BIN")?;
        let solc = self.solc.as_ref().map(|solc| find(solc, "solc", "FOUNDRY_SOLC")).transpose()?;
        let (copy, target, folder) = (
            crate::input::workspace::tree::private_folder()?,
            self.target.clone(),
            folder.to_owned(),
        );
        let to = copy.path().to_owned();
        let inner =
            tokio::task::spawn_blocking(move || target.copy_project(&folder, &to)).await??;
        Ok(Project { foundry: self, copy, inner, forge, slither, solc })
    }
}

impl Project<'_> {
    /// Says how the project's own tests went. The inner error is a limit that stopped them.
    pub(crate) async fn preflight(&self) -> Result<Result<String>> {
        let script = format!("{BUILD}; exec forge test --json");
        let ran = match self.run(&script, &[], &[]).await {
            Ok(ran) => ran,
            Err(stop) => return Ok(Err(stop.context("its build and its own tests did not end"))),
        };
        if ran.status.code() == Some(NOT_BUILT) {
            bail!(
                "`forge build` failed; the sandbox has no network, so run it once yourself to \
                 fetch its compiler and libraries: {}",
                ran.last_words()
            );
        }
        let results = json_lines(&ran).pop().unwrap_or_default();
        let results: Vec<_> = test_results(&results).collect();
        let failed = results.iter().filter(|it| it["status"] == "Failure").count();
        Ok(Ok(
            match (
                results.len(),
                ran.status.success() && !ran.stderr.lines().any(|it| it.starts_with("Error")),
            ) {
                (0, true) => "it has no tests".to_owned(),
                (0, false) => format!("its tests did not start ({})", ran.last_words()),
                (count, _) => format!("{failed} of its {} failed", counted(count, "test")),
            },
        ))
    }

    /// `script` starts in the project's folder, with `arguments` as its parameters.
    async fn run(
        &self,
        script: &str,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<Ran> {
        let script = format!(
            r#"cd "./$0" && mkdir /tmp/bin && ln -s "$FORGE" /tmp/bin/forge && PATH=/tmp/bin:$PATH && {{ {script}; }}"#
        );
        let command = ["/bin/sh".into(), "-c".into(), script.into(), self.inner.clone().into()];
        let tools = [("FORGE", &self.forge), ("SLITHER", &self.slither)].into_iter();
        let tools: Vec<_> =
            tools.chain(self.solc.iter().map(|solc| ("FOUNDRY_SOLC", solc))).collect();
        let given = variables
            .iter()
            .chain(&[("FOUNDRY_OFFLINE", "true"), ("FOUNDRY_LINT_LINT_ON_BUILD", "false")]);
        let variables = (given.map(|(name, value)| (name.into(), value.into())))
            .chain(tools.iter().map(|(name, tool)| (name.into(), tool.path.clone().into())));
        let compilers = self.foundry.compilers.iter();
        let job = Job {
            folder: self.copy.path().into(),
            command: command.into_iter().chain(arguments.iter().map(OsString::from)).collect(),
            variables: variables.collect(),
            tools: tools.iter().map(|(_, tool)| *tool).collect(),
            mounts: compilers.map(|it| (it.clone(), format!("{}/.svm", sandbox::HOME))).collect(),
            ..Job::default()
        };
        let ran = self.foundry.sandbox.run(job).await?;
        ensure!(
            !matches!(ran.status.code(), Some(126 | 127)),
            "a tool does not start in the sandbox; name the folders that it needs in \
             ARES_SANDBOX_READ: {}",
            ran.last_words()
        );
        Ok(ran)
    }
}

/// The tools print one value to a line, among other words.
fn json_lines(ran: &Ran) -> Vec<Value> {
    ran.stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .filter(Value::is_object)
        .collect()
}

fn test_results(suites: &Value) -> impl Iterator<Item = &Value> {
    let suites = suites.as_object().into_iter().flat_map(|suites| suites.values());
    suites.filter_map(|suite| suite["test_results"].as_object()).flat_map(|tests| tests.values())
}
