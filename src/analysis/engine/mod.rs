//! Works out, from source text alone, what each instruction can do and what its caller must prove.
//!
//! It does no I/O and reads no clock. Whatever it cannot use becomes a loss or a gap.

pub(crate) mod derive;
mod entry;
pub(crate) mod facts;
mod interp;
mod ir;
mod models;
mod resolve;
mod syntax;

use rayon::prelude::*;

use self::facts::Facts;
pub(crate) use self::models::has_model;
use crate::base::source::Sources;

/// Enough for the deepest nesting that the limits let through. Only what is touched is committed.
pub(crate) const STACK_BYTES: usize = 128 << 20;

const MAX_THREADS: usize = 8;

#[derive(Debug, Default, Clone)]
pub(crate) struct Options {
    /// Cargo features to switch on, in place of the ones that would be chosen.
    pub features: Option<Vec<String>>,
    /// Whether to list the source that each instruction reaches.
    pub with_code: bool,
    /// Whether to work out how values lie in bytes.
    pub with_wire: bool,
}

pub(crate) fn analyze(
    sources: &Sources,
    options: &Options,
    progress: &(dyn Fn(&str) + Sync),
) -> Facts {
    on_all_cores(|| {
        progress("reading the source");
        let crates = syntax::read_crates(sources, options.features.as_deref());
        let index = resolve::Index::new(sources, &crates);
        let runner = entry::Runner::new(&index, options);
        progress("following the instructions");
        let is_audited = |package: usize| sources.packages[package].audited;
        let audited = crates
            .par_iter()
            .enumerate()
            .filter(|(_, krate)| krate.package.is_some_and(is_audited));
        let (ids, programs): (Vec<_>, Vec<_>) =
            audited.filter_map(|(id, krate)| Some((id, runner.program(id, krate)?))).unzip();

        // A broken file matters if a program uses it, or if it may hide one.
        let matters = |id: usize| {
            crates[id].package.is_none_or(|package| {
                is_audited(package) && (ids.is_empty() || may_hold_program(sources, package))
            }) || !index.is_library(id) && ids.iter().any(|program| index.sees(*program, id))
        };
        let mut losses = runner.into_losses();
        losses.extend(
            crates
                .iter()
                .enumerate()
                .filter(|(id, _)| matters(*id))
                .flat_map(|(_, krate)| krate.losses.iter().cloned()),
        );
        losses.sort();
        losses.dedup();
        Facts { programs, losses }
    })
}

/// Runs `work` in a pool whose stacks fit the engine's recursion.
pub(crate) fn on_all_cores<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: std::sync::LazyLock<rayon::ThreadPool> = std::sync::LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .build()
            .expect("threads can be started")
    });
    POOL.install(work)
}

fn may_hold_program(sources: &Sources, package: usize) -> bool {
    let package = &sources.packages[package];
    let mut files = package.files.iter().map(|file| sources.file(*file));
    package.root.is_none()
        || files.any(|file| {
            file.unreadable.is_some()
                || ["entrypoint", "#[program]", "solitaire!"]
                    .iter()
                    .any(|mark| file.text.contains(mark))
        })
}
