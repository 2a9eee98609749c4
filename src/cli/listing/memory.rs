//! What `ares recall`, `runs` and `triage` print.

use serde::Serialize;
use serde_json::{Value, json};

use super::Listing;
use crate::audit::report::{Document, Line, printable};
use crate::base::text::counted;
use crate::memory::{Decided, Hit, SourceStatus, timestamp};
use crate::system::checkpoint::RunProgress;
use crate::system::store::{Decision, Passage, Run, RunOutcome, StoredFinding};

pub(crate) struct Passages {
    pub query: String,
    pub hits: Vec<Hit>,
    pub sources: Vec<SourceStatus>,
}

pub(crate) struct Runs(pub Vec<RunEntry>);

pub(crate) struct RunEntry {
    pub run: Run,
    /// `None` if it has no checkpoints on this machine.
    pub progress: Option<RunProgress>,
    /// Set where one run is shown.
    pub results: Option<Vec<StoredFinding>>,
}

pub(crate) struct Decisions(pub Vec<Decision>);

#[derive(Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Status {
    Running,
    Finished,
    Stopped,
    /// It began on another machine, or its checkpoints are gone.
    Unfinished,
}

impl Listing for Passages {
    fn text(&self) -> String {
        let warnings = SourceStatus::warnings(&self.sources).into_iter();
        let mut blocks: Vec<_> =
            warnings.map(|warning| format!("warning: {}\n", printable(&warning))).collect();
        for (Hit { passage, found_by, .. }, number) in self.hits.iter().zip(1..) {
            let Passage { heading, text, source, licence, .. } = passage;
            let origin = format!(
                "{source}; licence: {}; found by {}",
                licence.as_deref().unwrap_or("not stated"),
                found_by.join(", ")
            );
            let body: String =
                text.lines().map(|line| format!("   | {}\n", printable(line))).collect();
            blocks.push(format!(
                "{number}. {}\n   {}\n{body}",
                printable(heading),
                printable(&origin)
            ));
        }
        if self.hits.is_empty() {
            blocks.push("Nothing matches. `ares ingest` adds more to search.\n".to_owned());
        }
        blocks.join("\n")
    }

    fn json(&self) -> Value {
        let warnings = SourceStatus::warnings(&self.sources);
        json!({
            "query": self.query,
            "warnings": warnings,
            "results": self.hits,
            "sources": self.sources,
        })
    }
}

impl RunEntry {
    fn status(&self) -> Status {
        match &self.progress {
            Some(RunProgress { is_running: true, .. }) => Status::Running,
            _ if self.run.finished_at.is_some() => Status::Finished,
            Some(_) => Status::Stopped,
            None => Status::Unfinished,
        }
    }

    fn outcome(&self) -> String {
        let Run { findings, leads, outcome, .. } = self.run;
        let incomplete = if outcome == Some(RunOutcome::Incomplete) { ", incomplete" } else { "" };
        outcome.map_or("-".to_owned(), |_| {
            format!("{}, {}{incomplete}", counted(findings, "finding"), counted(leads, "lead"))
        })
    }
}

impl Listing for RunEntry {
    fn text(&self) -> String {
        let (Run { id, project, target, ares_version, started_at, .. }, mut document) =
            (&self.run, Document::default());
        document.heading(1, format!("Run {id}: {}", self.status()), None);
        let mut lines = vec![
            format!("target: {target}"),
            format!("project: {project}"),
            format!("started: {}, with ares {ares_version}", timestamp(*started_at)),
        ];
        lines.extend(
            self.run
                .finished_at
                .map(|time| format!("finished: {}, with {}", timestamp(time), self.outcome())),
        );
        if let Some(RunProgress { phases, calls, .. }) = &self.progress {
            lines.push(format!("checkpoints: {}; {}", phases.join(", "), counted(*calls, "call")));
            let is_open = self.run.outcome != Some(RunOutcome::Complete);
            lines.extend(is_open.then(|| format!("to go on: ares audit --resume {id}")));
        }
        document.list(lines.into_iter().map(|text| Line::new(text, None)).collect());
        let results = self.results.iter().flatten().map(|it| {
            let StoredFinding { id, fingerprint, class, severity, verdict, title, place, .. } = it;
            let text = format!("{id} {fingerprint} {verdict} {severity}[{class}]: {title}");
            Line { text, place: place.clone(), details: Vec::new() }
        });
        document.list(results.collect());
        document.text()
    }

    fn json(&self) -> Value {
        let Run {
            id,
            project,
            target,
            ares_version,
            started_at,
            finished_at,
            outcome,
            findings,
            leads,
        } = &self.run;
        let mut entry = json!({
            "id": id,
            "status": self.status(),
            "complete": *outcome == Some(RunOutcome::Complete),
            "project": project,
            "target": target,
            "ares_version": ares_version,
            "started_at": timestamp(*started_at),
            "finished_at": finished_at.map(timestamp),
            "counts": {"findings": findings, "leads": leads},
            "checkpoints": self.progress,
        });
        if let Some(results) = &self.results {
            entry["findings"] = json!(results);
        }
        entry
    }
}

impl Listing for Runs {
    fn text(&self) -> String {
        let rows = self.0.iter().map(|entry| {
            let Run { id, target, started_at, .. } = &entry.run;
            [
                id.clone(),
                timestamp(*started_at),
                entry.status().to_string(),
                entry.outcome(),
                target.clone(),
            ]
        });
        table(
            ["RUN", "STARTED", "STATUS", "RESULT", "TARGET"],
            rows.collect(),
            "No audit has been stored yet.",
        )
    }

    fn json(&self) -> Value {
        json!({"runs": self.0.iter().map(Listing::json).collect::<Vec<_>>()})
    }
}

impl Listing for Decisions {
    fn text(&self) -> String {
        let mut document = Document::default();
        let line = |it: &Decision| Line {
            text: format!("{} {}", it.fingerprint, it.title),
            place: Some(it.project.clone()),
            details: vec![Decided::of(it).to_string()],
        };
        document.list(self.0.iter().map(line).collect());
        if self.0.is_empty() {
            "Nothing has been decided yet.\n".to_owned()
        } else {
            document.text()
        }
    }

    fn json(&self) -> Value {
        let entry = |it: &Decision| {
            json!({
                "project": it.project,
                "fingerprint": it.fingerprint,
                "title": it.title,
                "decision": it.decision,
                "reason": it.reason,
                "by": it.author,
                "at": timestamp(it.decided_at),
                "run": it.run,
            })
        };
        json!({"decisions": self.0.iter().map(entry).collect::<Vec<_>>()})
    }
}

fn table<const N: usize>(columns: [&str; N], rows: Vec<[String; N]>, if_empty: &str) -> String {
    use std::io::Write;
    if rows.is_empty() {
        return format!("{if_empty}\n");
    }
    let lines = rows
        .iter()
        .map(|row| row.each_ref().map(|cell| printable(cell).replace('\t', " ")).join("\t"));
    let mut writer = tabwriter::TabWriter::new(Vec::new());
    let written = [columns.join("\t")]
        .into_iter()
        .chain(lines)
        .try_for_each(|line| writeln!(writer, "{line}"));
    let bytes = written.ok().and(writer.into_inner().ok()).expect("a list takes every byte");
    String::from_utf8_lossy(&bytes).into_owned()
}
