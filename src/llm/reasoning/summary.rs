//! The one part of a report that a model writes. It stands below the warnings, and names the model.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reasoning;
use super::deep::Stage;
use crate::base::finding::{Finding, Severity, Verdict};
use crate::base::text::{clipped, spaced};
use crate::llm::client::{Answer, Prompt, Task, section};

const MAX_LISTED: usize = 40;
const MUST_BE_NAMED: usize = 3;
const MAX_CHARS: usize = 2_000;
const MAX_LESSONS: usize = 3;
const MAX_LESSON_CHARS: usize = 400;

static ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"ARES-\d+").expect("the pattern is valid"));

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub model: String,
    pub text: String,
    /// What it chose to keep for later audits.
    pub lessons: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Written {
    summary: String,
    #[serde(default)]
    #[schemars(length(max = MAX_LESSONS))]
    lessons: Vec<String>,
}

impl Reasoning {
    /// `findings` are numbered, the gravest first. With none there is no summary, since all that
    /// it could add is comfort.
    pub(crate) async fn summarize(
        &self,
        findings: &[Finding],
        warnings: &[String],
    ) -> Option<Summary> {
        let listed: Vec<_> = findings
            .iter()
            .filter(|it| it.verdict != Verdict::Refuted && it.severity > Severity::Info)
            .take(MAX_LISTED)
            .collect();
        if listed.is_empty() || !self.runs(Stage::Reporting) {
            return None;
        }
        let rows = listed.iter().enumerate().map(|(at, finding)| {
            let Finding { id, severity, title, description, .. } = finding;
            let kind = if finding.verdict == Verdict::Supported { "finding" } else { "lead" };
            let author = if finding.review.by_model { " of a model's" } else { "" };
            let mark = if at < MUST_BE_NAMED { " (must be named)" } else { "" };
            format!("{id}{mark}: {severity} {kind}{author}: {title}. {description}")
        });
        let input = section("warnings", &warnings.join("\n"))
            + &section("results", &rows.collect::<Vec<_>>().join("\n"));
        let worker = self.worker(Stage::Reporting, 0);
        let task = Task {
            prompt: Prompt::Summary,
            about: "the report".into(),
            input,
            worker,
            files: None,
            limits: None,
        };
        let test = |Written { summary, .. }: &Written| {
            let named: Vec<_> = ID.find_iter(summary).map(|found| found.as_str()).collect();
            if let Some(id) = named.iter().find(|id| listed.iter().all(|it| it.id != **id)) {
                Err(format!("{id} is not listed"))
            } else if let Some(it) =
                listed.iter().take(MUST_BE_NAMED).find(|it| !named.contains(&&*it.id))
            {
                Err(format!("it must name {}", it.id))
            } else if summary.chars().count() > MAX_CHARS {
                Err(format!("it is longer than {MAX_CHARS} characters"))
            } else {
                Ok(())
            }
        };
        match self.models.ask(task, test).await {
            Ok(Answer { value, model, flaw: None }) => {
                let lessons = value.lessons.iter().map(|lesson| clipped(lesson, MAX_LESSON_CHARS));
                let lessons =
                    lessons.filter(|lesson| !lesson.is_empty()).take(MAX_LESSONS).collect();
                Some(Summary { model, text: spaced(&value.summary), lessons })
            }
            _ => None,
        }
    }
}
