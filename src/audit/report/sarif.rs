//! SARIF 2.1.0, within what GitHub code scanning accepts.

use std::collections::BTreeMap;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::excerpt::printable;
use super::{Report, json};
use crate::analysis::rules::RULES;
use crate::base::finding::{Finding, Location, Severity, Verdict};
use crate::base::source::{Sources, join_path};

/// GitHub refuses a file with more. The gravest come first.
const MAX_RESULTS: usize = 25_000;
const MAX_RELATED: usize = 100;
const UNSAFE_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn render(report: &Report, sources: &Sources, leads: bool) -> Result<String> {
    let findings: Vec<_> = report.shown(leads).take(MAX_RESULTS).collect();
    let rules: BTreeMap<_, _> = findings.iter().map(|found| (rule_id(found), *found)).collect();
    let notifications = (report.warnings().into_iter().chain(report.loss_lines()))
        .map(|text| json!({"level": "warning", "message": message(&text)}));
    let notes =
        report.hidden_count().into_iter().chain(report.notices.iter().map(ToString::to_string));
    let notes = notes.chain(report.model_lines());
    let notifications =
        notifications.chain(notes.map(|text| json!({"level": "note", "message": message(&text)})));
    let provenance = report
        .origin
        .iter()
        .map(|origin| json!({"repositoryUri": origin.url, "revisionId": origin.commit}));
    let results = findings.iter().map(|found| result(found, report, sources));
    json::document(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "invocations": [{
                "executionSuccessful": report.is_complete(),
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "tool": {"driver": {
                "name": "ares",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_values().map(rule).collect::<Vec<_>>(),
            }},
            "versionControlProvenance": provenance.collect::<Vec<_>>(),
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    }))
}

/// GitHub takes severity from the rule, so each grade of a class needs a rule of its own.
fn rule_id(finding: &Finding) -> String {
    match finding.verdict {
        _ if finding.review.by_model => format!("{}/model", finding.class),
        Verdict::Supported => format!("{}/{}", finding.class, finding.severity),
        _ => format!("{}/lead", finding.class),
    }
}

/// SARIF's level and GitHub's `security-severity`.
fn grade(finding: &Finding) -> (&'static str, &'static str) {
    match (finding.verdict, finding.severity) {
        // An error would fail a pull request's check.
        _ if finding.review.by_model => ("note", "0.0"),
        (Verdict::Supported, Severity::Critical) => ("error", "9.5"),
        (Verdict::Supported, Severity::High) => ("error", "8.0"),
        (Verdict::Supported, Severity::Medium) => ("warning", "5.5"),
        (Verdict::Supported, Severity::Low) => ("note", "2.0"),
        _ => ("note", "0.0"),
    }
}

fn rule(finding: &Finding) -> Value {
    let class: &str = finding.class.into();
    let known = RULES.iter().find(|rule| rule.class == finding.class);
    let (summary, page) = known.map_or((class, class), |rule| (rule.summary, rule.page));
    let (level, security_severity) = grade(finding);
    let is_precise = finding.verdict == Verdict::Supported && !finding.review.by_model;
    json!({
        "id": rule_id(finding),
        "name": class,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": format!("Run `ares explain {class}`."), "markdown": page},
        "defaultConfiguration": {"level": level},
        "properties": {
            "tags": ["security", "solana"],
            "precision": if is_precise { "high" } else { "low" },
            "security-severity": security_severity,
        },
    })
}

fn result(finding: &Finding, report: &Report, sources: &Sources) -> Value {
    let location = finding.location.clone().unwrap_or_else(|| stand_in(finding, report));
    let related = finding.related.iter().take(MAX_RELATED).zip(1..).map(|(related, id)| {
        json!({
            "id": id,
            "physicalLocation": physical(&related.location, report),
            "message": message(&related.note),
        })
    });
    let mut fingerprints = json!({"ares/v1": finding.fingerprint});
    if let Some(file) = sources.find(&location.file) {
        let hash = line_hash(&sources.file(file).text, location.line);
        fingerprints["primaryLocationLineHash"] = hash.into();
    }
    let Finding { title, description, fix, .. } = finding;
    let caveat = finding.review.caveat().map(|caveat| format!("{caveat} ")).unwrap_or_default();
    let decided = report
        .notes_on(finding)
        .into_iter()
        .filter(|(label, _)| ["reproduced", "blocked", "triage", "changed"].contains(label));
    let decided: String = decided.map(|(_, text)| format!(" {text}")).collect();
    json!({
        "ruleId": rule_id(finding),
        "level": grade(finding).0,
        "message": message(&format!("{title}. {caveat}{description} Fix: {fix}{decided}")),
        "locations": [{"physicalLocation": physical(&location, report)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "partialFingerprints": fingerprints,
        "properties": {
            "id": finding.id,
            "class": finding.class,
            "severity": finding.severity,
            "confidence": finding.confidence,
            "verdict": finding.verdict,
            "reproduction": finding.reproduction.as_ref().map(|it| it.outcome),
            "program": finding.program,
            "instruction": finding.instruction,
        },
    })
}

/// In a SARIF message, square brackets make a link.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")})
}

/// GitHub hides a result with no location, so point at the program's manifest.
fn stand_in(finding: &Finding, report: &Report) -> Location {
    let mut programs = report.programs.iter();
    let program = programs.find(|program| Some(&program.name) == finding.program.as_ref());
    Location::at_line(&join_path(program.map_or(".", |program| &program.path), "Cargo.toml"), 1)
}

fn physical(location: &Location, report: &Report) -> Value {
    let path = join_path(&report.path_in_checkout, &location.file);
    json!({
        "artifactLocation": {"uri": utf8_percent_encode(&path, UNSAFE_IN_URI).to_string()},
        "region": {
            "startLine": location.line,
            "startColumn": location.column,
            "endLine": location.end_line,
            "endColumn": location.end_column,
        },
    })
}

/// The hash by which GitHub tracks an alert, as its `upload-sarif` action computes it.
fn line_hash(text: &str, line: u32) -> String {
    const WINDOW: usize = 100;
    let mut starts = vec![0];
    let mut units = Vec::new();
    for unit in text.encode_utf16().filter(|unit| ![b' ', b'\t'].map(u16::from).contains(unit)) {
        units.push(unit);
        if unit == u16::from(b'\n') {
            starts.push(units.len());
        }
    }
    units.push(u16::MAX);
    units.extend([0; WINDOW]);
    let windows = starts.iter().take(line.max(1) as usize).map(|start| &units[*start..][..WINDOW]);
    let own = windows.clone().next_back().expect("every text has a first line");
    let hash =
        own.iter().fold(0u64, |hash, unit| hash.wrapping_mul(37).wrapping_add((*unit).into()));
    format!("{hash:x}:{}", windows.filter(|window| *window == own).count())
}

#[cfg(test)]
mod tests {
    use super::line_hash;

    /// The expected values are those in the action's own tests.
    #[test]
    fn line_hashes_match_the_upload_action() {
        assert_eq!(line_hash("", 1), "c129715d7a2bc9a3:1");
        assert_eq!(line_hash(" a\nb\n  \t\tc\n d", 3), "180aee12dab6264:1");
        assert_eq!(line_hash(&"Lorem ipsum dolor sit amet.\n".repeat(10), 6), "a7f2ff13bc495cf2:6");
    }
}
