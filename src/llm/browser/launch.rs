//! Starts Chromium with a fresh profile, none of the user's keys, and no network of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const START_TIME: Duration = Duration::from_secs(60);
const PROGRAMS: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
];
const KEPT_VARIABLES: [&str; 4] = ["PATH", "LANG", "SYSTEMROOT", "TEMP"];

/// What the filter cannot pause, such as a WebSocket or WebRTC, finds no address and no route.
const NO_NETWORK: [&str; 6] = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-features=MediaRouter,WebRtcHideLocalIpsWithMdns",
];
const PLAIN: [&str; 11] = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--use-mock-keychain",
];

/// The process ends, and then its profile is deleted, when this is dropped.
pub(super) struct Process {
    pub child: Child,
    _profile: TempDir,
}

pub(crate) fn find_program(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(program) => which::which(program).map_err(|_| {
            anyhow::anyhow!("CUA_BROWSER_BIN is `{}`, which is no program", program.display())
        }),
        None => (PROGRAMS.iter().find_map(|program| which::which(program).ok()))
            .context("no Chromium or Chrome was found; install one, or set CUA_BROWSER_BIN"),
    }
}

/// Also gives the address of its DevTools socket.
pub(super) async fn start(program: &Path) -> Result<(Process, String)> {
    let profile = TempDir::new()?;
    let kept = KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(program);
    command.env_clear().envs(kept).env("HOME", profile.path()).current_dir(&profile);
    command
        .args(NO_NETWORK)
        .args(PLAIN)
        .arg(format!("--user-data-dir={}", profile.path().display()));
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata()?) == 0 {
        tracing::warn!("Chromium has no sandbox when it runs as root; run ares as another user");
        command.arg("--no-sandbox");
    }
    command.arg("about:blank").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let started = command.kill_on_drop(true).spawn();
    let mut child = started.with_context(|| format!("cannot run `{}`", program.display()))?;
    let mut log = BufReader::new(child.stderr.take().context("it has no log")?).lines();
    let announced = async {
        let mut last = String::new();
        while let Some(line) = log.next_line().await? {
            match line.strip_prefix("DevTools listening on ") {
                Some(url) => return Ok(url.to_owned()),
                None => last = line,
            }
        }
        bail!("Chromium ended as it started: {last}")
    };
    let url = tokio::time::timeout(START_TIME, announced)
        .await
        .ok()
        .context("Chromium did not start in time")??;
    tokio::spawn(
        async move { tokio::io::copy(&mut log.into_inner(), &mut tokio::io::sink()).await },
    );
    Ok((Process { child, _profile: profile }, url))
}
