//! The result of an audit, and its forms for people and for programs.

mod account;
#[cfg(feature = "mcp")]
pub(crate) mod answers;
mod browsing;
mod cross_check;
mod debates;
mod deployment;
mod diff;
mod document;
mod dry_run;
mod escape;
mod excerpt;
mod graph;
mod highlight;
mod html;
mod inspection;
mod json;
mod markdown;
mod order;
mod outline;
mod picture;
mod sarif;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

pub(crate) use self::account::about_account;
pub(crate) use self::cross_check::{CrossCheck, IdlCheck, Provenance};
pub(crate) use self::debates::{DebateFormat, Debates};
pub(crate) use self::diff::{Diff, DiffFormat, GuardGate};
pub(crate) use self::document::{Document, Line};
pub(crate) use self::dry_run::DryRun;
pub(crate) use self::excerpt::printable;
#[cfg(feature = "service")]
pub(crate) use self::html::page;
pub(crate) use self::inspection::{Inspection, MapFormat};
pub(crate) use self::json::document as json_document;
use crate::analysis::access::ProgramMap;
use crate::audit::analyzers::{Analysis, Browsing, ProgramCoverage};
use crate::base::campaign::Campaign;
use crate::base::engagement::Cover;
use crate::base::finding::{Finding, Reproduced, Reproduction, Verdict};
use crate::base::policy::{self, Checked, Hidden, Notice, Screen, Screened};
use crate::base::source::{Loss, Sources};
use crate::base::status::{Outcome, Status};
use crate::input::chain::Deployment;
use crate::input::workspace::{Origin, Revision};
use crate::llm::reasoning::{ModelWork, Summary};
use crate::memory::{Notes, Recollection, SourceStatus};

const MAX_LISTED_NAMES: usize = 5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The way from the root of the git checkout to the folder that paths start from.
    pub path_in_checkout: String,
    /// False where only an address was audited.
    pub has_source: bool,
    pub has_solidity: bool,
    pub origin: Option<Origin>,
    /// Of a local checkout, where the report is a document for people.
    #[serde(default)]
    pub revision: Option<Revision>,
    #[serde(default)]
    pub cover: Cover,
    pub programs: Vec<ProgramCoverage>,
    pub maps: Vec<ProgramMap>,
    pub deployment: Option<Deployment>,
    pub cross_check: CrossCheck,
    pub browsing: Option<Browsing>,
    /// Set if the findings are the fuzzer's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign: Option<Campaign>,
    pub analyzers: Vec<Status>,
    /// Supported findings, then leads, then refuted claims; the gravest first within each.
    pub findings: Vec<Finding>,
    /// In the same order, and numbered after them.
    pub hidden: Vec<Hidden>,
    pub notices: Vec<Notice>,
    #[serde(default)]
    pub policies: Vec<Checked>,
    /// The programs that `ares.toml` leaves out on purpose.
    #[serde(default)]
    pub excluded_programs: Vec<String>,
    /// A clause for each other program of which it hides everything.
    #[serde(default)]
    pub silenced: Vec<String>,
    /// Set if models took part.
    pub models: Option<ModelWork>,
    /// Set if the audit used stored state.
    pub memory: Option<Recollection>,
    /// Set if the audit was charged for on this machine.
    pub bill: Option<crate::base::bill::Bill>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Text,
    Json,
    Sarif,
    Markdown,
    Html,
}

impl Report {
    pub(crate) fn new<'a>(
        path_in_checkout: String,
        analyses: impl Iterator<Item = &'a Analysis>,
        Screened { shown: mut findings, mut hidden, mut notices }: Screened,
    ) -> Self {
        order::sort(&mut findings);
        hidden.sort_by_cached_key(|hidden| order::by_severity(&hidden.finding));
        let all = findings.iter_mut().chain(hidden.iter_mut().map(|hidden| &mut hidden.finding));
        for (finding, number) in all.zip(1..) {
            finding.id = format!("ARES-{number:03}");
        }
        let (mut programs, mut maps, mut analyzers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut deployment, mut browsing, mut campaign, mut policies) =
            (None, None, None, Vec::new());
        for analysis in analyses {
            deployment = deployment.or_else(|| analysis.deployment.clone());
            browsing = browsing.or_else(|| analysis.browsing.clone());
            campaign = campaign.or_else(|| analysis.campaign.clone());
            programs.extend_from_slice(&analysis.programs);
            maps.extend_from_slice(&analysis.maps);
            policies.extend_from_slice(&analysis.policies);
            analyzers.push(analysis.status.clone());
        }
        // Both speak of the engine's results, which the fuzzer's report leaves out.
        if campaign.is_some() {
            (policies, notices) = Default::default();
        }
        Self {
            path_in_checkout,
            campaign,
            origin: None,
            revision: None,
            cover: Cover::default(),
            programs,
            maps,
            deployment,
            cross_check: CrossCheck::default(),
            browsing,
            has_source: true,
            has_solidity: false,
            analyzers,
            findings,
            hidden,
            notices,
            policies,
            excluded_programs: Vec::new(),
            silenced: Vec::new(),
            models: None,
            memory: None,
            bill: None,
        }
    }

    /// Text comes with colour codes, for the caller's stream to keep or strip.
    pub(crate) fn render(&self, format: Format, sources: &Sources, leads: bool) -> Result<String> {
        match format {
            Format::Text => Ok(text::render(self, sources, leads)),
            Format::Json => json::render(self),
            Format::Sarif => sarif::render(self, sources, leads),
            Format::Markdown => markdown::render(self, sources, leads),
            Format::Html => html::render(self, sources, leads),
        }
    }

    /// Why silence in this report does not mean safety. Every format starts with these.
    pub(crate) fn warnings(&self) -> Vec<String> {
        [self.warnings_of_audit(), self.warnings_of_memory()].concat()
    }

    fn warnings_of_memory(&self) -> Vec<String> {
        self.memory.iter().flat_map(|memory| SourceStatus::warnings(&memory.sources)).collect()
    }

    fn warnings_of_audit(&self) -> Vec<String> {
        let unread =
            !self.has_source && self.deployment.as_ref().is_none_or(|it| it.state.can_run());
        let unread = unread.then(|| {
            "The program's logic was not audited: there was no source to read. Give it with \
             --source, or with --fetch-source if the program has a build record."
                .to_owned()
        });
        let doubt = self.cross_check.provenance.iter().filter(|it| it.is_doubtful());
        let is_skipped = |it: &Status| it.name == "solidity" && it.outcome == Outcome::Skipped;
        let unbuilt = (self.has_solidity
            && !self.programs.is_empty()
            && self.analyzers.iter().any(is_skipped))
        .then(|| {
            "The Solidity was not audited; `ares audit --allow-build` builds it, in a sandbox."
                .to_owned()
        });
        let runs = self.findings.iter().filter_map(|it| it.reproduction.as_ref());
        let mismatches = runs.clone().filter_map(|it| it.mismatch.clone());
        let unrun: BTreeSet<_> = runs
            .filter(|it| {
                it.outcome == Reproduced::Inconclusive
                    && it.binary.is_none()
                    && it.planted.is_empty()
            })
            .map(|it| format!("Some results were not run. {}", it.detail))
            .chain(mismatches)
            .collect();
        unread
            .into_iter()
            .chain(unbuilt)
            .chain(unrun)
            .chain(self.shortfalls())
            .chain(doubt.map(ToString::to_string))
            .collect()
    }

    /// The warnings that make the audit incomplete.
    pub(crate) fn shortfalls(&self) -> Vec<String> {
        let impaired = self.analyzers.iter().filter(|status| status.is_impaired());
        let mut warnings: Vec<_> = impaired
            .map(|Status { name, outcome, detail, .. }| {
                format!("This audit is incomplete: analyzer `{name}` {outcome} ({detail}).")
            })
            .collect();
        warnings.extend(self.silenced.iter().map(|it| format!("This audit is incomplete: {it}.")));
        warnings.extend(self.policies.iter().filter(|it| it.falls_short()).map(|it| {
            let Checked { name, detail, .. } = it;
            format!("This audit is incomplete: the policy \"{name}\" is unknown: {detail}.")
        }));
        let absence = self.deployment.as_ref().and_then(Deployment::absence);
        warnings
            .extend(absence.map(|absence| format!("No program was audited on chain. {absence}.")));
        if self.has_source && self.programs.is_empty() && warnings.is_empty() {
            let solidity = self.analyzers.iter().find(|status| status.name == "solidity");
            let cause = match solidity.filter(|_| self.has_solidity).map(|status| status.outcome) {
                Some(Outcome::Skipped) => {
                    "the target has Solidity, and no Solana program. Building it runs its code, in \
                     a sandbox: `ares audit --allow-build` allows that."
                }
                Some(_) => "no Solana program was found, and no contract that can be deployed.",
                None => {
                    "no Solana program was found. Give the folder of a crate with a `#[program]` \
                     module or an `entrypoint!`, or choose its `--features`."
                }
            };
            warnings.push(format!("This audit is incomplete: {cause}"));
        }
        warnings
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.shortfalls().is_empty()
    }

    pub(crate) fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.verdict == verdict)
    }

    pub(crate) fn instruction_count(&self) -> usize {
        self.programs.iter().map(|program| program.instructions).sum()
    }

    /// Such as `3 hidden (2 by comment, 1 by baseline)`.
    pub(crate) fn hidden_count(&self) -> Option<String> {
        let by_screen = Screen::iter().filter_map(|screen| {
            let count = self.hidden.iter().filter(|hidden| hidden.hidden_by == screen).count();
            (count > 0).then(|| format!("{count} by {screen}"))
        });
        let by_screen = by_screen.collect::<Vec<_>>().join(", ");
        (!self.hidden.is_empty()).then(|| format!("{} hidden ({by_screen})", self.hidden.len()))
    }

    fn shown(&self, leads: bool) -> impl Iterator<Item = &Finding> {
        let leads = self.with_verdict(Verdict::Unresolved).filter(move |_| leads);
        self.with_verdict(Verdict::Supported).chain(leads)
    }

    /// What models were asked for, what each stage did, and what it cost.
    fn model_lines(&self) -> Vec<String> {
        let Some(ModelWork { brief, stages, usage, .. }) = &self.models else { return Vec::new() };
        let asked = brief.request.iter().map(|_| {
            let target =
                if brief.target.is_empty() { "all".to_owned() } else { some_of(&brief.target) };
            let order = match brief.only {
                true => ", and of nothing else",
                false if brief.target.is_empty() => "",
                false => ", then the rest",
            };
            format!(
                "brief: {} audit of {target}{order}; concerns: {}",
                brief.depth,
                brief.concerns.join("; ")
            )
        });
        let names = some_of(&Vec::from_iter(&usage.models));
        let names = (!names.is_empty()).then(|| format!("models: {names}"));
        asked
            .chain(stages.iter().cloned())
            .chain(names)
            .chain([format!("usage: {usage}")])
            .collect()
    }

    /// What a run showed of a finding, and what memory says of it, each line with its label.
    fn notes_on(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        let recalled =
            self.memory.iter().filter_map(|memory| memory.on(finding)).flat_map(Notes::lines);
        finding.reproduction.iter().flat_map(Reproduction::lines).chain(recalled).collect()
    }

    /// Such as `reproduction: 2 reproduced, 1 unsupported`.
    fn reproduction_line(&self) -> Option<String> {
        let outcomes =
            || self.findings.iter().filter_map(|it| Some(it.reproduction.as_ref()?.outcome));
        let counts = Reproduced::iter()
            .map(|outcome| (outcomes().filter(|it| *it == outcome).count(), outcome));
        let parts: Vec<_> = counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, outcome)| format!("{count} {outcome}"))
            .collect();
        (!parts.is_empty()).then(|| format!("reproduction: {}", parts.join(", ")))
    }

    /// Such as `policies: 3 hold, 1 broken`.
    fn policy_line(&self) -> Option<String> {
        use policy::Outcome::*;
        let counts =
            [(Holds, "hold"), (Broken, "broken"), (Unknown, "unknown")].map(|(outcome, word)| {
                (self.policies.iter().filter(|it| it.outcome == outcome).count(), word)
            });
        let parts = counts.iter().filter(|it| it.0 > 0).map(|(count, word)| {
            format!("{count} {word}{}", if (*count, *word) == (1, "hold") { "s" } else { "" })
        });
        (!self.policies.is_empty())
            .then(|| format!("policies: {}", parts.collect::<Vec<_>>().join(", ")))
    }

    /// What the audit did beside reading, and what it took.
    fn work_lines(&self) -> Vec<String> {
        let bill = self.bill.as_ref().map(|bill| format!("credits: {bill}"));
        (self.policy_line().into_iter())
            .chain(self.reproduction_line().filter(|_| self.campaign.is_none()))
            .chain(self.campaign.iter().flat_map(Campaign::lines))
            .chain(self.model_lines())
            .chain(self.memory_line())
            .chain(bill)
            .collect()
    }

    /// Such as `memory: hybrid ok, supabase failed`.
    fn memory_line(&self) -> Option<String> {
        let sources = self.memory.as_ref()?.sources.iter();
        let outcomes: Vec<_> = sources.map(|it| format!("{} {}", it.name, it.outcome)).collect();
        Some(format!("memory: {}", outcomes.join(", ")))
    }

    /// The shown ones, then the hidden ones.
    pub(crate) fn all_findings(&self) -> Vec<&Finding> {
        self.findings.iter().chain(self.hidden.iter().map(|hidden| &hidden.finding)).collect()
    }

    /// What was learned outside the source.
    fn surroundings(&self) -> Document {
        let mut document = Document::default();
        self.deployment.iter().for_each(|it| deployment::add(&mut document, it, 2));
        cross_check::add(&mut document, &self.cross_check, 2);
        self.browsing.iter().for_each(|it| browsing::add(&mut document, it, 2));
        document
    }

    pub(crate) fn summary(&self) -> Option<&Summary> {
        self.models.as_ref()?.summary.as_ref()
    }

    pub(crate) fn loss_lines(&self) -> impl Iterator<Item = String> {
        self.losses().map(|loss| format!("{}: {}", place(loss), loss.reason))
    }

    fn losses(&self) -> impl Iterator<Item = &Loss> {
        self.analyzers.iter().flat_map(|status| &status.losses)
    }
}

/// Such as `src/lib.rs:12`.
fn place(loss: &Loss) -> String {
    loss.line.map_or_else(|| loss.path.clone(), |line| format!("{}:{line}", loss.path))
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    let listed: Vec<_> = names.iter().take(MAX_LISTED_NAMES).map(AsRef::as_ref).collect();
    match names.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
