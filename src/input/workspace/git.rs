//! Reads commits with git's plumbing. Nothing is checked out, so no hook or filter runs.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;
use walkdir::WalkDir;

use super::tree::{self, Contents};

const LINK_MODE: &str = "120000";
const MAX_ANSWER_MIB: u64 = 1024;
const MAX_SUBMODULE_DEPTH: usize = 8;
const CONFIG_TIME: Duration = Duration::from_secs(3);
pub(crate) const ANY_PROTOCOL: Reach = Reach::Protocols("https:http:ssh:git:file");

/// A server cannot redirect to plain HTTP. The other two come only from the user's own `insteadOf`.
pub(crate) const FROM_HTTPS: Reach = Reach::Protocols("https:ssh:file");

const CONFINED_TIME: Duration = Duration::from_secs(300);

/// What git sets for a hook. They would point every command at the hook's own repository.
const INHERITED: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// What a fetch may connect to.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'r> {
    Protocols(&'r str),
    /// For a stranger's URL: only `HOST:PORT:ADDRESSES`, with no redirect and nothing of the user's
    /// own settings or logins, and within limits of time and size.
    Only(&'r str),
}

pub(crate) struct Repository(pub PathBuf);

struct Entry<'l> {
    mode: &'l str,
    kind: &'l str,
    object: &'l str,
    path: &'l str,
}

impl Repository {
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let repository = Self(folder.to_owned());
        repository.run(&["init", "--bare", "--quiet", "--template="])?;
        Ok(repository)
    }

    /// Downloads one revision, and returns its commit.
    pub(super) fn fetch(&self, url: &str, revision: &str, reach: Reach) -> Result<String> {
        let fetch = |arguments: &[&str]| {
            let mut command = self
                .command(&[&["fetch", "--quiet", "--no-recurse-submodules"], arguments].concat());
            // git itself would wait on a silent server for ever.
            command.env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env("GIT_HTTP_LOW_SPEED_TIME", "120");
            match reach {
                Reach::Protocols(protocols) => {
                    answer(command.env("GIT_ALLOW_PROTOCOL", protocols)).map(drop)
                }
                Reach::Only(place) => self.confined(&mut command, place),
            }
        };
        match fetch(&["--depth=1", "--", url, revision]) {
            Ok(_) => self.commit("FETCH_HEAD"),
            // A server cannot be asked for a short hash or for `main~2`.
            Err(_) => fetch(&["--tags", "--", url, "+refs/heads/*:refs/heads/*"])
                .and_then(|_| self.commit(revision)),
        }
    }

    fn confined(&self, command: &mut Command, place: &str) -> Result<()> {
        let kept = ["PATH", "SSL_CERT_FILE", "GIT_SSL_CAINFO"]
            .map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env("HOME", &self.0);
        command.envs([
            ("GIT_ALLOW_PROTOCOL", "https:http"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        command.envs([
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_0", "http.followRedirects"),
            ("GIT_CONFIG_VALUE_0", "false"),
        ]);
        command.envs([("GIT_CONFIG_KEY_1", "http.curloptResolve"), ("GIT_CONFIG_VALUE_1", place)]);
        let version = git_version()?;
        let release: Vec<_> =
            version.split('.').map_while(|part| part.parse::<u32>().ok()).collect();
        ensure!(
            release >= vec![2, 37],
            "git {version} cannot be held to one address; install 2.37 or later"
        );
        let (started, mut log) = (Instant::now(), tempfile::tempfile()?);
        let mut child = command.stdout(Stdio::null()).stderr(log.try_clone()?).spawn()?;
        loop {
            if let Some(status) = child.wait_timeout(Duration::from_millis(250))? {
                return succeeded(status, &mut log);
            }
            let files = WalkDir::new(&self.0).into_iter().flatten();
            let bytes: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            if started.elapsed() > CONFINED_TIME || bytes > MAX_ANSWER_MIB << 20 {
                child.kill().and_then(|()| child.wait())?;
                bail!(
                    "it takes over {} s or {MAX_ANSWER_MIB} MiB; upload an archive",
                    CONFINED_TIME.as_secs()
                );
            }
        }
    }

    pub(crate) fn commit(&self, revision: &str) -> Result<String> {
        let wanted = format!("{revision}^{{commit}}");
        let hash = self.run(&["rev-parse", "--verify", "--end-of-options", &wanted]);
        let hash = hash.with_context(|| format!("git finds no commit `{revision}`"))?;
        Ok(String::from_utf8_lossy(&hash).trim().to_owned())
    }

    pub(super) fn succeeds(&self, arguments: &[&str]) -> bool {
        self.run(arguments).is_ok()
    }

    /// The files of a commit that an audit could need.
    pub(crate) fn contents(&self, commit: &str) -> Result<Contents> {
        self.contents_at(commit, tree::is_source, 0)
    }

    /// The address that the checkout was cloned from. No file that its config includes is read.
    pub(super) fn remote(&self) -> Option<String> {
        let mut command =
            self.command(&["config", "--local", "--no-includes", "--get", "remote.origin.url"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        // The target can put a pipe where git expects a file.
        if !matches!(child.wait_timeout(CONFIG_TIME), Ok(Some(_))) {
            child.kill().ok()?;
        }
        let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub(super) fn contents_at(
        &self,
        commit: &str,
        is_wanted: fn(&str) -> bool,
        depth: usize,
    ) -> Result<Contents> {
        let listing = self.run(&["ls-tree", "-r", "-z", "--full-tree", commit])?;
        let listing = String::from_utf8_lossy(&listing);
        let entries = listing
            .split('\0')
            .filter_map(Entry::parse)
            .filter(|entry| tree::stays_inside(entry.path));
        let (submodules, mut files): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.kind == "commit");
        files.retain(|entry| entry.mode == LINK_MODE || is_wanted(entry.path));
        let mut contents = Contents::default();
        for (entry, bytes) in files.iter().zip(self.objects(&files)?) {
            let kind =
                if entry.mode == LINK_MODE { &mut contents.links } else { &mut contents.files };
            kind.extend(bytes.map(|bytes| (entry.path.to_owned(), bytes)));
        }
        // One that is not at hand is left out, and an audit that needs it names the loss.
        for entry in submodules.iter().filter(|_| depth < MAX_SUBMODULE_DEPTH) {
            let folder = self.0.join(entry.path);
            if folder.join(".git").exists()
                && folder.canonicalize().is_ok_and(|real| real == folder)
            {
                let inner = Self(folder)
                    .contents_at(entry.object, is_wanted, depth + 1)
                    .unwrap_or_default();
                let placed = |(path, bytes)| (format!("{}/{path}", entry.path), bytes);
                contents.files.extend(inner.files.into_iter().map(placed));
            }
        }
        Ok(contents)
    }

    /// `None` for an object that a partial copy lacks.
    fn objects(&self, entries: &[Entry]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut request = tempfile::tempfile()?;
        request.write_all(
            entries
                .iter()
                .map(|entry| format!("{}\n", entry.object))
                .collect::<String>()
                .as_bytes(),
        )?;
        request.rewind()?;
        let answer = answer(
            self.command(&["cat-file", "--batch=%(objectsize)", "--buffer"]).stdin(request),
        )?;
        let mut rest = answer.as_slice();
        let mut next = || -> Option<Option<Vec<u8>>> {
            let (header, body) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
            let Ok(size) = String::from_utf8_lossy(header).trim().parse::<usize>() else {
                rest = body;
                return Some(None);
            };
            rest = body.get(size + 1..)?;
            Some(Some(body[..size].to_vec()))
        };
        entries.iter().map(|_| next().context("git's answer was cut short")).collect()
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        answer(&mut self.command(arguments))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.0).args(arguments).stdin(Stdio::null());
        // A partial clone would otherwise go to the network for what it lacks.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_REPLACE_OBJECTS", "1");
        for variable in INHERITED {
            command.env_remove(variable);
        }
        command
    }
}

impl<'l> Entry<'l> {
    /// Reads a line of `git ls-tree`.
    fn parse(line: &'l str) -> Option<Self> {
        let (header, path) = line.split_once('\t')?;
        let [mode, kind, object] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self { mode, kind, object, path })
    }
}

fn answer(command: &mut Command) -> Result<Vec<u8>> {
    let mut log = tempfile::tempfile()?;
    let started = command.stdout(Stdio::piped()).stderr(log.try_clone()?).spawn();
    let mut child = started.context("cannot run git; install it")?;
    let mut answer = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_ANSWER_MIB << 20).read_to_end(&mut answer)?;
    }
    let status = child.wait()?;
    ensure!(
        (answer.len() as u64) < MAX_ANSWER_MIB << 20,
        "the commit holds over {MAX_ANSWER_MIB} MiB of source"
    );
    succeeded(status, &mut log).map(|()| answer)
}

fn succeeded(status: ExitStatus, log: &mut std::fs::File) -> Result<()> {
    let mut complaint = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut complaint))?;
    let complaint = String::from_utf8_lossy(&complaint);
    ensure!(status.success(), "{}", complaint.lines().next().unwrap_or("git failed"));
    Ok(())
}

pub(crate) fn git_version() -> Result<String> {
    let version = answer(Command::new("git").arg("--version"))?;
    Ok(String::from_utf8_lossy(&version).trim().trim_start_matches("git version ").to_owned())
}
