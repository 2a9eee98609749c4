//! How much is reported on audited programs. It bounds false alarms from above.

use super::Suite;
use super::audit_cache::AuditCache;
use super::corpus::{Audited, Judged, Selection};
use super::rows::percent;
use super::suite_score::{Detail, Measure, ProgramNoise, SuiteScore};
use crate::base::finding::Severity;

pub(super) fn score(
    suite: Suite,
    audited: &[Audited],
    judged: &[Judged],
    selection: &Selection,
    cache: &AuditCache,
) -> Option<SuiteScore> {
    let chosen = audited.iter().filter(|program| selection.allows_id(&program.name));
    // One at a time, so that each program's time is its own.
    let programs: Vec<_> = chosen.map(|program| measure(program, selection, cache)).collect();
    programs.first()?;
    let sum = |count: fn(&ProgramNoise) -> usize| programs.iter().map(count).sum::<usize>() as f64;
    let lines = sum(|program| if program.unusable.is_empty() { program.lines } else { 0 });
    let per_10k_lines = |count: f64| 10_000.0 * count / lines.max(1.0);
    let findings = programs.iter().flat_map(|program| &program.findings);
    let grave = findings.filter(|finding| finding.severity >= Severity::High).count();
    let is_clean = |program: &&ProgramNoise| {
        program.unusable.is_empty()
            && program.losses == 0
            && program.findings.iter().all(|it| it.severity < Severity::High)
    };
    let mut measures = vec![
        Measure::new(
            "findings-per-10k-lines",
            per_10k_lines(sum(|program| program.findings.len())),
        ),
        Measure::new("leads-per-10k-lines", per_10k_lines(sum(|program| program.leads.len()))),
        Measure::new("high-or-critical", grave as f64),
        Measure::new(
            "programs-that-exit-0",
            percent(programs.iter().filter(is_clean).count(), programs.len()),
        ),
        Measure::new("unusable-scans", sum(|program| program.unusable.len())),
        Measure::new("parts-not-analysed", sum(|program| program.losses)),
    ];
    measures.extend(precision("precision", Severity::Low, &programs, judged));
    measures.extend(precision("precision-high-or-critical", Severity::High, &programs, judged));
    Some(SuiteScore { suite, measures, detail: Detail::Noise { programs } })
}

/// The share that is real of the findings that were judged, and how many those are.
fn precision(
    name: &str,
    least: Severity,
    programs: &[ProgramNoise],
    judged: &[Judged],
) -> Vec<Measure> {
    let verdicts = programs.iter().flat_map(|program| {
        program.findings.iter().filter(|it| it.severity >= least).filter_map(|finding| {
            let is_it = |it: &&Judged| {
                (&it.program, &it.file, it.line, it.class)
                    == (&program.name, &finding.file, finding.line, finding.class)
            };
            judged.iter().find(is_it).map(|it| it.real)
        })
    });
    let verdicts: Vec<_> = verdicts.collect();
    let real = verdicts.iter().filter(|is_real| **is_real).count();
    let measures = [
        Measure::new(name, percent(real, verdicts.len())),
        Measure::new(&format!("{name}-sample"), verdicts.len() as f64),
    ];
    measures.into_iter().filter(|_| !verdicts.is_empty()).collect()
}

fn measure(program: &Audited, selection: &Selection, cache: &AuditCache) -> ProgramNoise {
    let Audited { name, origin, subtrees, lines } = program;
    let source = cache.checkout(origin).ok().map(|root| root.display().to_string());
    let mut noise = ProgramNoise {
        name: name.clone(),
        source,
        subtrees: subtrees.clone(),
        lines: *lines,
        ..Default::default()
    };
    for subtree in subtrees {
        let scan = match cache.scan(origin, subtree) {
            Ok(scan) => scan,
            Err(reason) => {
                noise.unusable.push(format!("{subtree}: {reason}"));
                continue;
            }
        };
        noise.instructions += scan.instructions;
        noise.losses += scan.losses.len();
        noise.seconds += scan.elapsed.as_secs_f64();
        for claim in scan.claims.iter().filter(|claim| selection.allows_class(claim.class)) {
            let kind = if claim.is_finding() { &mut noise.findings } else { &mut noise.leads };
            kind.insert(claim.clone());
        }
    }
    noise
}
