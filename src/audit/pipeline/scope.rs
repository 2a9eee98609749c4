//! Holds `ares.toml` against what was audited: what it may leave out, and what it may not hide.

use crate::audit::analyzers::ProgramCoverage;
use crate::audit::report::Report;
use crate::base::policy::{Config, Notice, PathRules};
use crate::base::source::{Package, Sources, join_path};
use crate::base::status::{Outcome, Status};

/// The analyzers whose losses come from the source. A model's come from its server or its budget.
const READERS: [&str; 3] = ["engine", "semgrep", "solidity"];

pub(super) fn apply(config: &Config, sources: &Sources, report: &mut Report) {
    let paths = config.paths(sources);
    for status in report.analyzers.iter_mut().filter(|it| READERS.contains(&it.name.as_str())) {
        excuse_losses(status, &paths);
    }
    let cause = |program: &ProgramCoverage| {
        let files = files_of(program, sources);
        if files.is_empty() || !files.iter().all(|file| paths.hides(file)) {
            config.ignores_every_class().then_some(Hiding::Classes)
        } else if is_named(program, &files, sources, &paths) {
            Some(Hiding::Named)
        } else {
            Some(Hiding::Files)
        }
    };
    let causes: Vec<_> = report.programs.iter().map(cause).collect();
    let is_any_left = causes.iter().any(Option::is_none);
    for (ProgramCoverage { name, path, .. }, cause) in report.programs.iter().zip(causes) {
        let file = Config::FILE_NAME;
        let reason = match cause {
            None => continue,
            Some(Hiding::Named) if is_any_left => {
                let message = format!("{file} excludes the program `{name}`");
                report.notices.push(Notice { location: None, message });
                report.excluded_programs.push(name.clone());
                continue;
            }
            Some(Hiding::Classes) => "ignores every class that could be found in it".to_owned(),
            Some(Hiding::Files) if is_any_left => format!(
                "hides every file of it. To leave it out on purpose, exclude all of `{path}`"
            ),
            Some(_) => "hides every file of it, and leaves no other program".to_owned(),
        };
        report.silenced.push(format!("nothing can be reported on `{name}`: `{file}` {reason}"));
    }
}

/// How the config hides all of a program.
enum Hiding {
    /// It excludes the program as such, which is how a mock is left out.
    Named,
    Files,
    Classes,
}

/// An excluded loss stays listed, after the others.
fn excuse_losses(status: &mut Status, paths: &PathRules) {
    let (mut excused, kept): (Vec<_>, Vec<_>) =
        status.losses.drain(..).partition(|loss| paths.excludes(&loss.path));
    if status.outcome == Outcome::Degraded && kept.is_empty() && !excused.is_empty() {
        status.outcome = Outcome::Ok;
    }
    for loss in &mut excused {
        loss.reason += &format!(" (excluded by {})", Config::FILE_NAME);
    }
    status.losses = [kept, excused].concat();
}

/// The audited files beside and below a crate's root, so not its tests or its build script. A
/// contract or a program in loose files has those that declare its instructions.
fn files_of<'s>(program: &'s ProgramCoverage, sources: &'s Sources) -> Vec<&'s str> {
    let Some((package, root)) = crate_of(program, sources) else {
        return program.handlers.iter().map(|handler| handler.file.as_str()).collect();
    };
    let folder = root.rfind('/').map_or("", |end| &root[..=end]);
    let files = package.files.iter().map(|file| sources.file(*file));
    let own = files.filter(|file| file.in_scope && file.path.starts_with(folder));
    own.map(|file| file.path.as_str()).collect()
}

fn is_named(
    program: &ProgramCoverage,
    files: &[&str],
    sources: &Sources,
    paths: &PathRules,
) -> bool {
    let manifest = crate_of(program, sources).map(|_| join_path(&program.path, "Cargo.toml"));
    files.iter().copied().chain(manifest.as_deref()).all(|file| paths.excludes(file))
}

/// With the path of its root file.
fn crate_of<'s>(program: &ProgramCoverage, sources: &'s Sources) -> Option<(&'s Package, &'s str)> {
    let mut packages = sources.packages.iter().filter(|it| it.audited && it.path == program.path);
    packages.find_map(|package| Some((package, sources.file(package.root?).path.as_str())))
}
