//! Runs a stranger's code in bubblewrap: on a copy, with no network, no home folder and no secrets.

mod egress_proxy;
mod tools;
mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use url::Url;

use self::egress_proxy::EgressProxy;
pub(crate) use self::egress_proxy::{from_inside, relay};
pub(crate) use self::tools::Tool;
use crate::base::text::clipped;

/// Where the copy lies, and where the job starts.
const WORK: &str = "/copy";
pub(crate) const HOME: &str = "/tmp/home";

const MAX_OUTPUT_MIB: u64 = 64;
const MAX_MESSAGE_CHARS: usize = 1_500;

/// What programs need of the system. `/usr/src` and most of `/etc` may hold secrets.
const SYSTEM: [&str; 17] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
];

/// Each job copies the source into memory first, so that none can change what the next one sees.
const START: &str = r#"mkdir -p "$HOME" && cp -R /source/. . && exec "$@""#;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    pub program: PathBuf,
    pub time_limit: Duration,
    /// For all processes together. Files count against a limit of the same size.
    pub memory_mib: u64,
    /// What the user lets every job read.
    pub readable: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Job<'j> {
    pub folder: PathBuf,
    pub command: Vec<OsString>,
    pub tools: Vec<&'j Tool>,
    /// Folders outside, each with its place inside.
    pub mounts: Vec<(PathBuf, String)>,
    pub variables: Vec<(OsString, OsString)>,
    pub stdin: Option<std::fs::File>,
    /// The one host that it may reach, with the variable that names it.
    pub endpoint: Option<(&'static str, Url)>,
    /// In place of the sandbox's own, with the setting that raises it.
    pub time_limit: Option<(Duration, &'static str)>,
}

pub(crate) struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Nothing is ever run without it.
    pub(crate) async fn check(&self) -> Result<()> {
        ensure!(
            cfg!(target_os = "linux"),
            "there is no sandbox: bubblewrap needs Linux; run ares in a Linux container or \
             virtual machine"
        );
        let folder = tempfile::tempdir()?;
        let job =
            Job { folder: folder.path().into(), command: vec!["true".into()], ..Job::default() };
        let ran = self.run(job).await.context("there is no sandbox")?;
        ensure!(
            ran.status.success(),
            "there is no sandbox: bubblewrap 0.7 or later must be allowed to make namespaces, and \
             says: {}",
            ran.last_words()
        );
        Ok(())
    }

    /// An error if the job was stopped at a limit, or could not be started.
    pub(crate) async fn run(&self, mut job: Job<'_>) -> Result<Ran> {
        let proxy =
            job.endpoint.take().map(|(name, url)| EgressProxy::new(name, url)).transpose()?;
        let (time_limit, setting) =
            job.time_limit.unwrap_or((self.time_limit, "ARES_SANDBOX_TIMEOUT_MS"));
        let mut child = self.command(job, proxy.as_ref())?.spawn().with_context(|| {
            format!(
                "cannot run `{}`; install bubblewrap, or set ARES_BWRAP_BIN",
                self.program.display()
            )
        })?;
        let (id, stdout, stderr) = (child.id(), child.stdout.take(), child.stderr.take());
        let finish = async {
            let (stdout, stderr) = tokio::try_join!(read(stdout), read(stderr))?;
            Ok(Ran { status: child.wait().await?, stdout, stderr })
        };
        // Dropping the child ends its namespace, and every process in it.
        tokio::select! {
            ran = finish => ran,
            excess = watch::until_excess(id, self.memory_mib) => {
                bail!("it was stopped, as {excess}")
            }
            error = EgressProxy::serve(proxy.as_ref()) => Err(error),
            () = tokio::time::sleep(time_limit) => {
                bail!("it was stopped after {} ms; raise {setting}", time_limit.as_millis())
            }
        }
    }

    fn command(&self, job: Job, proxy: Option<&EgressProxy>) -> Result<Command> {
        let mut command =
            Command::new(Tool::find(&self.program).map_or(self.program.clone(), |it| it.path));
        let size = (self.memory_mib << 20).to_string();
        command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
        command.args(["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]);
        for folder in ["/dev/shm", "/tmp", WORK] {
            command.args(["--size", &size, "--tmpfs", folder]);
        }
        let of_tools = job.tools.iter().flat_map(|tool| &tool.files).chain(&self.readable);
        for path in SYSTEM.iter().map(Path::new).chain(of_tools.map(PathBuf::as_path)) {
            command.arg("--ro-bind-try").args([path, path]);
        }
        let mounts = job.mounts.into_iter().chain([(job.folder, "/source".to_owned())]);
        for (outside, inside) in
            mounts.chain(proxy.map(EgressProxy::mounts).transpose()?.into_iter().flatten())
        {
            command.arg("--ro-bind-try").arg(outside).arg(inside);
        }
        command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK, "--"]);
        command.args(["/bin/sh", "-c", START, "sh"]);
        command.args(proxy.iter().flat_map(|proxy| proxy.relay_command())).args(job.command);

        let folders = job.tools.iter().flat_map(|tool| &tool.folders).cloned();
        let path = std::env::join_paths(
            folders.chain(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from)),
        )?;
        // On the command line, other users of the machine could read these.
        command
            .env_clear()
            .envs(job.variables)
            .envs(proxy.iter().flat_map(|proxy| proxy.variables()));
        command.env("PATH", path).env("HOME", HOME).env("LANG", "C.UTF-8").env("NO_COLOR", "1");
        command.stdin(job.stdin.map_or(Stdio::null(), Stdio::from));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Ok(command)
    }
}

impl Ran {
    /// The end of what it complained of.
    pub(crate) fn last_words(&self) -> String {
        let text =
            Some(self.stderr.trim()).filter(|it| !it.is_empty()).unwrap_or(self.stdout.trim());
        let skipped = text.chars().count().saturating_sub(MAX_MESSAGE_CHARS);
        match clipped(&text.chars().skip(skipped).collect::<String>(), MAX_MESSAGE_CHARS) {
            words if words.is_empty() => self.status.to_string(),
            words => words,
        }
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut bytes = Vec::new();
    stream
        .context("its output is closed")?
        .take((MAX_OUTPUT_MIB << 20) + 1)
        .read_to_end(&mut bytes)
        .await?;
    ensure!(
        bytes.len() as u64 <= MAX_OUTPUT_MIB << 20,
        "it was stopped, as it printed over {MAX_OUTPUT_MIB} MiB"
    );
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
