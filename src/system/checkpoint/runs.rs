//! A folder for each run of the command line. It holds source, so it never leaves the machine.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json_dir::JsonDir;
use super::{Checkpoints, PHASE, REPLY, SOURCE};
use crate::system::net::Secrets;

const FORMAT: u32 = 1;
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const MANIFEST: &str = "run";
const COMPLETE: &str = "complete";

/// Of complete runs, only the newest keep their checkpoints. Any other run may still be resumed.
const KEPT_COMPLETE: usize = 20;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// `ares runs` holds a lock for an instant, to see whether a run is under way.
const LOCK_TRIES: usize = 80;
const LOCK_PAUSE: Duration = Duration::from_millis(25);

/// The folders of all runs.
pub(crate) struct Runs(pub PathBuf);

/// The folder of a run that is under way in this process.
pub(crate) struct RunFolder {
    pub checkpoints: Arc<Checkpoints>,
    /// False if another release of ares last worked on it.
    pub is_same_release: bool,
    dir: JsonDir,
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
    ares_version: Option<String>,
    #[serde(default)]
    options: Value,
}

/// From the system's randomness, since runs that start together can read the same time.
pub(crate) fn new_id() -> String {
    format!("{:012x}", RandomState::new().hash_one(()) >> 16)
}

impl Runs {
    /// `options` are what [`Self::options_of`] gives back.
    pub(crate) fn start(&self, id: &str, options: Value, secrets: Secrets) -> Result<RunFolder> {
        let folder = self.0.join(id);
        let unwritable =
            || format!("`{}` cannot be written, so this run cannot be resumed", self.0.display());
        fs::create_dir_all(&folder).with_context(unwritable)?;
        RunFolder::open(folder, options, secrets, None).with_context(unwritable)
    }

    pub(crate) fn options_of(&self, id: &str) -> Result<Value> {
        Ok(self.manifest_of(id)?.options)
    }

    pub(crate) fn resume(&self, id: &str, options: Value, secrets: Secrets) -> Result<RunFolder> {
        let (manifest, dir) = (self.manifest_of(id)?, JsonDir::new(self.0.join(id)));
        let has_begun = self.progress_of(id).is_some_and(|progress| !progress.phases.is_empty());
        let is_pinned = |text: String| serde_json::from_str::<String>(&text).is_ok();
        ensure!(
            !has_begun || dir.read(SOURCE).is_some_and(is_pinned),
            "`{}` is damaged, so the source cannot be compared; start a new audit",
            dir.file(SOURCE).display()
        );
        RunFolder::open(dir.folder, options, secrets, Some(manifest))
            .with_context(|| format!("cannot resume run {id}"))
    }

    fn manifest_of(&self, id: &str) -> Result<Manifest> {
        let dir = JsonDir::new(self.folder_of(id).with_context(|| {
            format!("run `{id}` has no checkpoints on this machine; `ares runs` lists the runs")
        })?);
        let file = dir.file(MANIFEST);
        let manifest = dir.read(MANIFEST).and_then(|text| serde_json::from_str(&text).ok());
        let manifest: Manifest = manifest
            .with_context(|| format!("`{}` is damaged; start a new audit", file.display()))?;
        let is_known = manifest.ares_run <= FORMAT;
        ensure!(is_known, "a newer ares wrote `{}`, so upgrade ares", file.display());
        Ok(manifest)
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
            phases: phases.map(str::to_owned).collect::<IndexSet<_>>().into_iter().collect(),
            calls: names.iter().filter(|name| name.starts_with(REPLY)).count(),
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

impl RunFolder {
    /// `earlier` is the manifest of a run that is resumed.
    fn open(
        folder: PathBuf,
        options: Value,
        secrets: Secrets,
        earlier: Option<Manifest>,
    ) -> Result<Self> {
        let (lock, dir) = (lock(&folder)?, JsonDir::new(folder.clone()));
        let manifest = Manifest { ares_run: FORMAT, ares_version: Some(RELEASE.into()), options };
        dir.write(MANIFEST, &secrets.scrub(&json!(manifest).to_string()));
        let _ = fs::remove_file(dir.file(COMPLETE));
        Ok(Self {
            checkpoints: Checkpoints::in_folder(folder, secrets).into(),
            is_resumed: earlier.is_some(),
            is_same_release: earlier.is_none_or(|it| it.ares_version == manifest.ares_version),
            dir,
            _lock: lock,
        })
    }

    pub(crate) fn mark_complete(&self) {
        self.dir.write(COMPLETE, "true");
    }
}

impl Drop for RunFolder {
    /// A run that failed before it read anything has nothing to go on with.
    fn drop(&mut self) {
        if !self.is_resumed && !self.dir.file(SOURCE).exists() {
            let _ = fs::remove_dir_all(&self.dir.folder);
        }
    }
}

fn lock(folder: &Path) -> Result<File> {
    let lock = File::create(lock_of(folder))?;
    for _ in 0..LOCK_TRIES {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    bail!("it is still under way; wait for it, or stop it")
}

fn lock_of(folder: &Path) -> PathBuf {
    folder.join("lock")
}

fn is_held(folder: &Path) -> bool {
    File::open(lock_of(folder))
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
