//! The report for scripts. Fields may be added; a change of meaning raises the version.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Report;
use super::excerpt::is_deceptive;

const SCHEMA_VERSION: u32 = 1;

pub(super) fn render(report: &Report) -> Result<String> {
    let mut whole = json!({
        "schema_version": SCHEMA_VERSION,
        "complete": report.is_complete(),
        "warnings": report.warnings(),
        "ares_version": env!("CARGO_PKG_VERSION"),
        "source": report.origin,
        "programs": report.programs,
        "deployment": report.deployment,
        "cross_check": report.cross_check,
        "browsing": report.browsing,
        "analyzers": report.analyzers,
        "findings": report.findings,
        "policies": report.policies,
        "hidden": report.hidden,
        "notices": report.notices,
        "models": report.models,
        "memory": report.memory,
        "billing": report.bill,
    });
    if let Some(campaign) = &report.campaign {
        whole["fuzzing"] = json!(campaign);
        whole["instructions"] =
            whole["fuzzing"].as_object_mut().and_then(|it| it.shift_remove("instructions")).into();
    }
    document(&whole)
}

/// JSON is read in terminals too, so escape the deceptive characters that it allows raw.
pub(crate) fn document(value: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars().chain(['\n']) {
        if character != '\n' && is_deceptive(character) {
            let mut units = [0; 2];
            text.extend(
                character.encode_utf16(&mut units).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            text.push(character);
        }
    }
    Ok(text)
}
