//! Limits on a sandbox as a whole. The kernel's own hold for one process, or not for root.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

const MAX_PROCESSES: usize = 512;
const PAUSE: Duration = Duration::from_millis(50);

/// A sandbox cannot be seen while it starts and ends.
const MAX_UNSEEN_PAUSES: usize = 200;

/// Returns only once a limit is passed, and says which.
pub(super) async fn until_excess(bubblewrap: Option<u32>, memory_mib: u64) -> String {
    let mut unseen = 0;
    loop {
        tokio::time::sleep(PAUSE).await;
        let sizes = bubblewrap.and_then(resident_kib);
        unseen = if sizes.is_some() { 0 } else { unseen + 1 };
        if unseen > MAX_UNSEEN_PAUSES {
            return "its memory cannot be watched in /proc".to_owned();
        }
        let sizes = sizes.unwrap_or_default();
        if sizes.len() > MAX_PROCESSES {
            return format!("it started over {MAX_PROCESSES} processes");
        }
        if sizes.iter().sum::<u64>() >> 10 > memory_mib {
            return format!(
                "it took over {memory_mib} MiB of memory; raise ARES_SANDBOX_MEMORY_MIB"
            );
        }
    }
}

/// Of each process, as the sandbox's own `/proc` lists them.
fn resident_kib(bubblewrap: u32) -> Option<Vec<u64>> {
    let children =
        fs::read_to_string(format!("/proc/{bubblewrap}/task/{bubblewrap}/children")).ok()?;
    let root = PathBuf::from(format!("/proc/{}/root", children.split_whitespace().next()?));
    // Until the sandbox is set up, its root is the machine's, which has this process in it.
    fs::read_link(root.join("proc/self")).err()?;
    let size = |process: fs::DirEntry| {
        process.file_name().to_str()?.parse::<u32>().ok()?;
        let status = fs::read_to_string(process.path().join("status")).ok()?;
        let sizes = status
            .lines()
            .filter(|line| line.starts_with("RssAnon:") || line.starts_with("RssShmem:"));
        Some(sizes.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum())
    };
    Some(fs::read_dir(root.join("proc")).ok()?.flatten().filter_map(size).collect())
}
