//! Turns Semgrep's JSON into claims and an outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Output;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::NAME;
use crate::audit::analyzers::Analysis;
use crate::base::finding::{
    Class, Evidence, Finding, Level, Location, Severity, Stance, Verdict, fingerprint,
};
use crate::base::source::{Loss, SourceFile, Sources, join_path};
use crate::base::status::Outcome;
use crate::base::text::{clipped, counted, spaced};

const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Deserialize)]
pub(super) struct Scan {
    results: Vec<Match>,
    errors: Vec<Complaint>,
    paths: Paths,
}

#[derive(Deserialize)]
struct Paths {
    scanned: Vec<String>,
}

#[derive(Deserialize)]
struct Complaint {
    level: String,
    #[serde(alias = "long_msg")]
    message: Option<String>,
    path: Option<String>,
}

#[derive(Deserialize)]
struct Match {
    check_id: String,
    path: String,
    start: Position,
    end: Position,
    extra: Extra,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
    /// In bytes.
    offset: usize,
}

#[derive(Deserialize)]
struct Extra {
    message: String,
    severity: String,
    #[serde(default)]
    metadata: Value,
}

impl Scan {
    pub(super) fn read(output: &Output) -> Result<Self> {
        let scan = serde_json::from_slice::<Self>(&output.stdout);
        if !output.status.success() {
            let reported =
                scan.iter().flat_map(|scan| &scan.errors).find_map(|error| error.message.clone());
            let cause =
                reported.unwrap_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned());
            bail!("the scan ended with {}: {}", output.status, brief(&cause));
        }
        scan.context("its output is not the JSON of a scan")
    }

    pub(super) fn analysis(
        self,
        files: &BTreeMap<String, &SourceFile>,
        sources: &Sources,
    ) -> Result<Analysis> {
        let plain = |path: &str| join_path("", &path.replace('\\', "/"));
        let scanned: BTreeSet<_> = self.paths.scanned.iter().map(|path| plain(path)).collect();
        ensure!(
            !scanned.is_empty(),
            "it scanned no file; the rules need `languages: [rust]`, and `paths` that match"
        );
        let losses = self.errors.iter().filter(|error| error.level != "info").map(|error| Loss {
            path: error
                .path
                .as_deref()
                .and_then(|path| files.get(&plain(path)))
                .map_or(".", |file| &file.path)
                .to_owned(),
            line: None,
            reason: format!("Semgrep: {}", brief(error.message.as_deref().unwrap_or("an error"))),
        });
        let losses: Vec<_> = losses.collect::<BTreeSet<_>>().into_iter().collect();
        let findings = self.results.into_iter().map(|found| {
            let file = files
                .get(&plain(&found.path))
                .context("it reported a file that it was not given")?;
            Ok(found.claim(file, sources))
        });
        let findings: Vec<_> = findings.collect::<Result<_>>()?;
        let detail = format!(
            "{} in {} of {}",
            counted(findings.len(), "result"),
            scanned.len(),
            counted(files.len(), "file")
        );
        let mut analysis = match losses.len() {
            0 => Analysis::bare(NAME, Outcome::Ok, detail),
            lost => Analysis::bare(
                NAME,
                Outcome::Degraded,
                format!("{detail}; {} not scanned", counted(lost, "part")),
            ),
        };
        analysis.status.losses = losses;
        Ok(Analysis { findings, ..analysis })
    }
}

impl Match {
    fn claim(self, file: &SourceFile, sources: &Sources) -> Finding {
        let Self { check_id: rule, start, end, extra, .. } = self;
        let note = |key: &str| extra.metadata[key].as_str();
        let mut named = note("ares-class").into_iter().chain(rule.rsplit('.').next());
        let class = named.find_map(|name| Class::typed(name).ok()).unwrap_or(Class::BusinessLogic);
        let (impact, likelihood) = match extra.severity.as_str() {
            "CRITICAL" => (Level::High, Level::High),
            "ERROR" | "HIGH" => (Level::High, Level::Medium),
            "WARNING" | "MEDIUM" => (Level::Medium, Level::Medium),
            "LOW" => (Level::Low, Level::Medium),
            _ => (Level::Low, Level::Low),
        };
        let is_unsure = note("confidence").is_some_and(|level| level.eq_ignore_ascii_case("low"));
        let evidence = |stance, detail| Evidence { source: NAME.to_owned(), stance, detail };
        let doubt = is_unsure
            .then(|| evidence(Stance::Doubts, "the rule states low confidence".to_owned()));
        let id = sources.find(&file.path);
        let program = sources
            .packages
            .iter()
            .find(|package| package.audited && id.is_some_and(|id| package.files.contains(&id)));
        let program = program.map(|package| package.name.clone());
        let code: String = file
            .text
            .get(start.offset..end.offset)
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        let column = |at: &Position| {
            let before = file.text.get(..at.offset).unwrap_or_default();
            before.chars().rev().take_while(|previous| *previous != '\n').count() as u32 + 1
        };
        let description = spaced(&extra.message);
        Finding {
            reproduction: None,
            id: String::new(),
            fingerprint: fingerprint(class, program.as_deref().unwrap_or_default(), &rule, &code),
            class,
            title: brief(description.split(". ").next().unwrap_or_default().trim_end_matches('.')),
            severity: Severity::of(impact, likelihood),
            impact,
            likelihood,
            confidence: if is_unsure { Level::Low } else { Level::Medium },
            verdict: Verdict::Unresolved,
            analyzer: NAME.to_owned(),
            program,
            instruction: None,
            also_in: Vec::new(),
            routes: Default::default(),
            location: Some(Location {
                file: file.path.clone(),
                line: start.line,
                column: column(&start),
                end_line: end.line,
                end_column: column(&end),
            }),
            related: Vec::new(),
            fix: note("fix")
                .map_or_else(|| format!("See the Semgrep rule `{rule}`."), str::to_owned),
            description,
            evidence: [evidence(Stance::Supports, format!("the rule `{rule}` matches"))]
                .into_iter()
                .chain(doubt)
                .collect(),
            rule: Some(rule),
            review: Default::default(),
        }
    }
}

fn brief(text: &str) -> String {
    clipped(text, MAX_MESSAGE_CHARS)
}
