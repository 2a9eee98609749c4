//! The result of an evaluation, as data and as tables.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use tabwriter::TabWriter;

use super::rows::{Row, Rows, Tally, percent};
use super::suite_score::{Detail, Limit, Measure, ProgramNoise, SuiteScore};
use crate::audit::report::printable;
use crate::llm::client::Usage;

const SCHEMA_VERSION: u32 = 2;

#[derive(Serialize)]
pub(crate) struct Scorecard {
    schema_version: u32,
    /// Whether every measure keeps to its limit.
    pub passed: bool,
    disguised: bool,
    suites: Vec<SuiteScore>,
    /// What models cost, if they took part.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

impl Scorecard {
    pub(super) fn new(suites: Vec<SuiteScore>, disguised: bool, usage: Option<Usage>) -> Self {
        let passed = suites.iter().flat_map(|suite| &suite.measures).all(|measure| measure.passed);
        Self { schema_version: SCHEMA_VERSION, passed, disguised, suites, usage }
    }

    /// With `leads`, it also lists leads on audited programs and on twins.
    pub(crate) fn to_text(&self, leads: bool) -> anyhow::Result<String> {
        let mut out = TabWriter::new(Vec::new());
        for SuiteScore { suite, detail, .. } in &self.suites {
            writeln!(out, "== {suite}{} ==\n", if self.disguised { ", disguised" } else { "" })?;
            match detail {
                Detail::Rows(rows) => write_rows(&mut out, rows, leads)?,
                Detail::Noise { programs } => write_noise(&mut out, programs, leads)?,
            }
        }
        writeln!(out, "suite\tmeasure\tvalue\tlimit")?;
        for SuiteScore { suite, measures, .. } in &self.suites {
            for Measure { name, value, limit, passed } in measures {
                let limit = match limit {
                    Some(Limit::Min(least)) => format!("at least {least}"),
                    Some(Limit::Max(most)) => format!("at most {most}"),
                    None => "none".to_owned(),
                };
                let (value, mark) =
                    ((value * 100.0).round() / 100.0, if *passed { "" } else { ": FAILED" });
                writeln!(out, "{suite}\t{name}\t{value}\t{limit}{mark}")?;
            }
        }
        if let Some(usage) = &self.usage {
            let models = Vec::from_iter(usage.models.iter().cloned()).join(", ");
            writeln!(out, "\nmodels: {}\nusage: {usage}", printable(&models))?;
        }
        Ok(String::from_utf8(out.into_inner()?)?)
    }
}

fn write_rows(out: &mut impl Write, rows: &Rows, leads: bool) -> io::Result<()> {
    let is_listed = |row: &&Row| !row.outcome.passed || (leads && !row.outcome.passed_with_leads);
    for row in rows.rows.iter().filter(is_listed) {
        let reason = row.outcome.reason.as_deref().unwrap_or("a lead");
        let heading = format!("{} [{}]: {reason}", row.id, row.groups["class"]);
        let mut lines = vec![heading, format!("  {}", row.place)];
        lines.extend(row.source.iter().map(|source| format!("  source: {source}")));
        lines.extend(row.notes.iter().map(|note| format!("  {note}")));
        lines.extend(row.outcome.claims.iter().map(|claim| format!("  reported: {claim}")));
        write_block(out, &lines)?;
    }
    if !rows.left_out.is_empty() {
        writeln!(out, "left out\tcount")?;
        rows.left_out.iter().try_for_each(|(reason, count)| writeln!(out, "{reason}\t{count}"))?;
        writeln!(out)?;
    }
    for (heading, table) in &rows.by {
        write_tallies(out, heading, table.iter().map(|(group, tally)| (group.as_str(), tally)))?;
    }
    let totals = [("total, development", &rows.development), ("total, set aside", &rows.set_aside)];
    write_tallies(out, "share", totals.into_iter())
}

fn write_tallies<'a>(
    out: &mut impl Write,
    heading: &str,
    tallies: impl Iterator<Item = (&'a str, &'a Tally)>,
) -> io::Result<()> {
    writeln!(out, "{heading}\trows\tpassed\twith leads")?;
    for (name, tally) in tallies.filter(|(_, tally)| tally.rows > 0) {
        let Tally { rows, passed, passed_with_leads } = *tally;
        let share = |count| format!("{count} ({:.0}%)", percent(count, rows));
        let name = printable(name);
        writeln!(out, "{name}\t{rows}\t{}\t{}", share(passed), share(passed_with_leads))?;
    }
    writeln!(out)
}

fn write_noise(out: &mut impl Write, programs: &[ProgramNoise], leads: bool) -> io::Result<()> {
    let mut by_class = BTreeMap::<_, [usize; 2]>::new();
    for program in programs {
        for claim in program.findings.iter().chain(&program.leads) {
            by_class.entry(claim.class).or_default()[usize::from(!claim.is_finding())] += 1;
        }
        let claims = program.findings.iter().chain(program.leads.iter().filter(|_| leads));
        let unusable = program.unusable.iter().map(|reason| format!("  unusable: {reason}"));
        let mut lines: Vec<_> = unusable.chain(claims.map(|claim| format!("  {claim}"))).collect();
        if !lines.is_empty() {
            lines.insert(
                0,
                format!("{}: {}", program.name, program.source.as_deref().unwrap_or("")),
            );
            write_block(out, &lines)?;
        }
    }
    if !by_class.is_empty() {
        writeln!(out, "class\tfindings\tleads")?;
        for (class, [findings, leads]) in by_class {
            writeln!(out, "{class}\t{findings}\t{leads}")?;
        }
        writeln!(out)?;
    }
    writeln!(out, "program\tlines\tinstructions\tnot analysed\tfindings\tleads\tseconds")?;
    for program in programs {
        let ProgramNoise { lines, instructions, losses, seconds, .. } = program;
        let (name, findings, leads) =
            (printable(&program.name), program.findings.len(), program.leads.len());
        writeln!(
            out,
            "{name}\t{lines}\t{instructions}\t{losses}\t{findings}\t{leads}\t{seconds:.2}"
        )?;
    }
    writeln!(out)
}

fn write_block(out: &mut impl Write, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    writeln!(out)
}
