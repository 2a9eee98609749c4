//! What a run has finished so far, in a folder of its own. It holds source, so it never leaves the machine.

mod json_dir;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::json_dir::JsonDir;
use crate::base::text::digest;
use crate::system::net::Secrets;

const VERSION: u32 = 1;
const MANIFEST: &str = "run";
const SOURCE: &str = "source";
const COMPLETE: &str = "complete";
const PHASE: &str = "phase.";
const CALL: &str = "call.";

/// Of complete runs, only the newest keep their checkpoints. Any other run may still be resumed.
const KEPT_COMPLETE: usize = 20;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// `ares runs` holds a lock for an instant, to see whether a run is under way.
const LOCK_TRIES: usize = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(25);

/// The folders of all runs.
pub(crate) struct Runs(pub PathBuf);

#[derive(Debug)]
pub(crate) struct Checkpoints {
    pub id: String,
    dir: JsonDir,
    secrets: Secrets,
    is_resumed: bool,
    /// The system frees it however the process ends.
    _lock: File,
}

/// What a run's folder says of it.
#[derive(Debug, Default, Serialize)]
pub(crate) struct RunProgress {
    #[serde(skip)]
    pub is_running: bool,
    /// Those that finished, in that order.
    pub phases: Vec<String>,
    /// The replies of models and of web search.
    pub calls: usize,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    ares_run: u32,
    #[serde(default)]
    options: Value,
}

pub(crate) fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

impl Runs {
    /// `options` are what [`Self::resume`] gives back.
    pub(crate) fn start(&self, id: &str, options: Value, secrets: Secrets) -> Result<Checkpoints> {
        let folder = self.0.join(id);
        let unwritable =
            || format!("`{}` cannot be written, so this run cannot be resumed", self.0.display());
        fs::create_dir_all(&folder).with_context(unwritable)?;
        let checkpoints = Checkpoints::open(id, folder, secrets, false).with_context(unwritable)?;
        checkpoints.put(MANIFEST, &Manifest { ares_run: VERSION, options });
        Ok(checkpoints)
    }

    pub(crate) fn options_of(&self, id: &str) -> Result<Value> {
        let folder = self.folder_of(id).with_context(|| {
            format!("run `{id}` has no checkpoints on this machine; `ares runs` lists the runs")
        })?;
        let dir = JsonDir::new(folder);
        let file = dir.file(MANIFEST);
        let manifest = dir.get(MANIFEST);
        let Manifest { ares_run, options } = manifest
            .with_context(|| format!("`{}` is damaged; start a new audit", file.display()))?;
        ensure!(ares_run <= VERSION, "a newer ares wrote `{}`, so upgrade ares", file.display());
        Ok(options)
    }

    pub(crate) fn resume(&self, id: &str, options: Value, secrets: Secrets) -> Result<Checkpoints> {
        let opened = Checkpoints::open(id, self.0.join(id), secrets, true);
        let checkpoints = opened.with_context(|| format!("cannot resume run {id}"))?;
        let has_begun = self.progress_of(id).is_some_and(|progress| !progress.phases.is_empty());
        ensure!(
            !has_begun || checkpoints.earlier::<String>(SOURCE).is_some(),
            "`{}` is damaged, so the source cannot be compared; start a new audit",
            checkpoints.dir.file(SOURCE).display()
        );
        checkpoints.put(MANIFEST, &Manifest { ares_run: VERSION, options });
        let _ = fs::remove_file(checkpoints.dir.file(COMPLETE));
        Ok(checkpoints)
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).into_iter().flatten().flatten();
        names.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub(crate) fn progress_of(&self, id: &str) -> Option<RunProgress> {
        let folder = self.folder_of(id)?;
        let mut files: Vec<_> = fs::read_dir(&folder).ok()?.flatten().collect();
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        let names: Vec<_> =
            files.iter().filter_map(|file| file.file_name().into_string().ok()).collect();
        let phases = names.iter().filter_map(|name| name.strip_prefix(PHASE)?.split('.').next());
        Some(RunProgress {
            is_running: is_held(&folder),
            phases: phases
                .map(str::to_owned)
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .collect(),
            calls: names.iter().filter(|name| name.starts_with(CALL)).count(),
        })
    }

    /// What cannot be removed now stays for the next time.
    pub(crate) fn prune(&self) {
        let aged = self.ids().into_iter().filter_map(|id| {
            let folder = self.folder_of(&id)?;
            Some((folder.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), folder))
        });
        let (mut folders, mut complete): (Vec<_>, _) = (aged.collect(), 0);
        folders.sort();
        for (age, folder) in folders {
            let is_complete = JsonDir::new(folder.clone()).file(COMPLETE).exists();
            complete += usize::from(is_complete);
            if (age > KEPT_FOR || is_complete && complete > KEPT_COMPLETE) && !is_held(&folder) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    fn folder_of(&self, id: &str) -> Option<PathBuf> {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(self.0.join(id)).filter(|folder| is_id && folder.is_dir())
    }
}

impl Checkpoints {
    fn open(id: &str, folder: PathBuf, secrets: Secrets, is_resumed: bool) -> Result<Self> {
        let lock = File::create(lock_of(&folder))?;
        for _ in 0..LOCK_TRIES {
            match lock.try_lock() {
                Ok(()) => {
                    let dir = JsonDir::new(folder);
                    return Ok(Self { id: id.to_owned(), dir, secrets, is_resumed, _lock: lock });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        bail!("it is still under way; wait for it, or stop it")
    }

    /// Records the source's digest, or refuses one that differs from the record.
    pub(crate) fn pin_source(&self, found: &str) -> Result<()> {
        let pinned: Option<String> = self.earlier(SOURCE);
        ensure!(
            pinned.is_none_or(|pinned| pinned == found),
            "the source has changed since run {} began; restore it, or start a new audit, which reuses the cached answers",
            self.id
        );
        self.put(SOURCE, &found);
        Ok(())
    }

    /// `stamp` stands for all that the phase depends on. The second part is the output's digest.
    pub(crate) fn earlier_phase<T: DeserializeOwned>(
        &self,
        name: &str,
        stamp: &str,
    ) -> Option<(T, String)> {
        let text = self.is_resumed.then(|| self.dir.text(&format!("{PHASE}{name}.{stamp}")))??;
        Some((serde_json::from_str(&text).ok()?, digest(&text)))
    }

    /// Returns the output's digest.
    pub(crate) fn keep_phase(&self, name: &str, stamp: &str, output: &impl Serialize) -> String {
        digest(&self.put(&format!("{PHASE}{name}.{stamp}"), output))
    }

    pub(crate) fn earlier_reply<T: DeserializeOwned>(&self, request: &Value) -> Option<T> {
        self.earlier(&format!("{CALL}{}", digest(&request.to_string())))
    }

    pub(crate) fn keep_reply(&self, request: &Value, reply: &impl Serialize) {
        self.put(&format!("{CALL}{}", digest(&request.to_string())), reply);
    }

    pub(crate) fn mark_complete(&self) {
        self.put(COMPLETE, &true);
    }

    /// What an earlier process of this run kept.
    pub(crate) fn earlier<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.is_resumed.then(|| self.dir.get(name))?
    }

    /// Returns what was written.
    pub(crate) fn put(&self, name: &str, value: &impl Serialize) -> String {
        let text = self.secrets.scrub(&serde_json::to_string(value).unwrap_or_default());
        self.dir.put_text(name, &text);
        text
    }
}

impl Drop for Checkpoints {
    /// A run that failed before it read anything has nothing to go on with.
    fn drop(&mut self) {
        if !self.is_resumed && !self.dir.file(SOURCE).exists() {
            let _ = fs::remove_dir_all(&self.dir.folder);
        }
    }
}

fn lock_of(folder: &Path) -> PathBuf {
    folder.join("lock")
}

fn is_held(folder: &Path) -> bool {
    File::open(lock_of(folder))
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
