//! Proofs of the programs in `tests/prove/programs`, which `tests/prove/build` compiles.

mod host;

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{Vm, prove_with};
use crate::audit::analyzers::Wanted;
use crate::audit::pipeline::audit_in_place;
use crate::base::finding::{Finding, Reproduced, Reproduction};
use crate::input::workspace::{Binary, Target};

/// The share of the bugs that has to be reproduced.
const FLOOR_PERCENT: usize = 80;

fn built() -> PathBuf {
    let folder = std::env::var_os("ARES_PROGRAMS").map_or_else(
        || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/programs"),
        PathBuf::from,
    );
    assert!(folder.join("runner").exists(), "run tests/prove/build first");
    folder
}

/// The results of an audit of the source, each with what came of running it against the binary.
fn tried(source: &Path, binary: &Path) -> Vec<(Finding, Option<Reproduction>)> {
    let audit = audit_in_place(Target::locate(source, None).unwrap().load(), Wanted::Findings);
    let path = binary.to_owned();
    let deploy = move |vm: &mut Vm, address, binary: &Binary| {
        const BPF: [u8; 2] = [247, 0];
        if binary.code[18..20] == BPF {
            return vm.deploy(address, &binary.code);
        }
        host::deploy(vm, address, path.clone());
        Ok(())
    };
    let (findings, read) = (audit.report.findings, Binary::read(binary).unwrap());
    let results = prove_with(&audit.sources, None, &findings, &|_| Ok(read.clone()), &deploy);
    findings.into_iter().zip(results).collect()
}

fn outcomes(source: &str, binary: &str) -> Vec<Reproduced> {
    let binary = built().join("deploy").join(binary.replace('-', "_") + ".so");
    let (started, results) = (Instant::now(), tried(&built().join("crates").join(source), &binary));
    let runs = results.iter().filter_map(|(finding, run)| Some((finding, run.as_ref()?)));
    let shown = runs.inspect(|(finding, run)| {
        let logs = run.control.iter().filter(|it| it.error.is_some()).flat_map(|it| &it.logs);
        let (name, time) = (binary.file_stem().unwrap().display(), started.elapsed());
        eprintln!(
            "{name} {time:.0?} {}: {}: {} {:?}",
            finding.class,
            run.outcome,
            run.detail,
            Vec::from_iter(logs)
        );
    });
    shown.map(|(_, run)| run.outcome).collect()
}

/// Each fix is tried twice: by an audit of its own source, and with the calls of the bug's audit.
#[test]
#[ignore = "needs tests/prove/build"]
fn bugs_are_reproduced_and_their_fixes_are_not() {
    let crates = std::fs::read_dir(built().join("crates")).unwrap();
    let names = crates
        .filter_map(|it| Some(it.ok()?.file_name().to_str()?.strip_suffix("-bug")?.to_owned()));
    let wanted = std::env::var("ARES_FIXTURE").unwrap_or_default();
    let names: std::collections::BTreeSet<_> =
        names.filter(|name| name.contains(&wanted)).collect();
    let (mut reproduced, mut blocked) = (0, 0);
    for name in &names {
        let [bug, fix] = ["bug", "fix"].map(|side| format!("{name}-{side}"));
        reproduced += usize::from(outcomes(&bug, &bug).contains(&Reproduced::Reproduced));
        let against_fix = outcomes(&bug, &fix);
        blocked += usize::from(against_fix.contains(&Reproduced::Blocked));
        assert!(
            !against_fix.contains(&Reproduced::Reproduced),
            "{name}: the fix lets the changed call through"
        );
        assert!(
            !outcomes(&fix, &fix).contains(&Reproduced::Reproduced),
            "{name}: the fix has a fault"
        );
    }
    eprintln!(
        "of {} pairs, {reproduced} bugs are reproduced, and {blocked} fixes block the same call",
        names.len()
    );
    assert!(names.len() >= 20 || !wanted.is_empty());
    assert!(100 * reproduced.min(blocked) >= FLOOR_PERCENT * names.len());
}

/// `ARES_BUILDS` names a file with a line for each program: its source, a tab, and its binary.
#[test]
#[ignore = "measures programs that are not part of this repository"]
fn other_programs() {
    let list = std::fs::read_to_string(std::env::var("ARES_BUILDS").unwrap()).unwrap();
    let mut tried_any = false;
    for (source, binary) in list.lines().filter_map(|line| line.split_once('\t')) {
        for (finding, run) in tried(source.as_ref(), binary.as_ref()) {
            tried_any |= run.is_some();
            eprintln!("{}", serde_json::json!({"source": source, "finding": finding, "run": run}));
        }
    }
    assert!(tried_any);
}
