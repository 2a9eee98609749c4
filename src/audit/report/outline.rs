//! What the templates of an audit report print.

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::document::Document;
use super::{Report, debates, place};
use crate::base::finding::{Finding, Level, Severity, Verdict};

/// Of a list that each finding or instruction has, and that may hold all of the others.
const MAX_NAMES: usize = 12;

/// `code` gives a finding's source, and `show` a list of documents, as the template prints them.
pub(super) fn outline(
    report: &Report,
    leads: bool,
    code: impl Fn(&Finding) -> Value,
    show: fn(Vec<Document>) -> Value,
) -> Value {
    let entries = |verdict| -> Vec<_> {
        let findings = report.with_verdict(verdict);
        let entry = |finding: &Finding| {
            let debates: Vec<_> = finding.review.debates.iter().map(debates::document).collect();
            let caveat = finding.review.caveat();
            json!({
                "finding": finding,
                "code": code(finding),
                "caveat": caveat,
                "debates": show(debates),
                "notes": report.notes_on(finding),
            })
        };
        findings.map(entry).collect()
    };
    let severities = Severity::iter().rev().map(|severity| {
        let graded =
            report.with_verdict(Verdict::Supported).filter(|found| found.severity == severity);
        json!({"name": severity, "count": graded.count()})
    });
    let levels = [Level::High, Level::Medium, Level::Low];
    let matrix = levels.map(|impact| {
        let severities = levels.map(|likelihood| Severity::of(impact, likelihood));
        json!({"impact": impact, "severities": severities})
    });
    let losses = report.losses().map(|loss| json!({"place": place(loss), "reason": loss.reason}));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "warnings": report.warnings(),
        "address": report.deployment.as_ref().map(|it| it.address),
        "has_source": report.has_source,
        "surroundings": show(vec![report.surroundings()]),
        "programs": report.programs,
        "instructions": report.instruction_count(),
        "analyzers": report.analyzers,
        "losses": losses.collect::<Vec<_>>(),
        "severities": severities.collect::<Vec<_>>(),
        "matrix": matrix,
        "findings": entries(Verdict::Supported),
        "leads": entries(Verdict::Unresolved),
        "refuted": entries(Verdict::Refuted),
        "max_names": MAX_NAMES,
        "show_leads": leads,
        "summary": report.summary(),
        "model_lines": report.work_lines(),
        "source": report.origin,
        "hidden": report.hidden,
        "hidden_count": report.hidden_count(),
        "notices": report.notices.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}
