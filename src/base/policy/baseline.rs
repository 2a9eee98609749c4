//! The findings that were known at some time. Any later ares must read every version of the file.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Screen, Screened};
use crate::base::finding::{Class, Finding, Severity, Verdict};
use crate::base::text::counted;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Baseline {
    ares_baseline: u32,
    findings: Vec<Entry>,
}

/// No line or file, so that moved code leaves the baseline as it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    program: Option<String>,
    instruction: Option<String>,
    class: Class,
    title: String,
    fingerprint: String,
    severity: Severity,
    verdict: Verdict,
    /// A model does not make the same claims in every run, so such an entry is never stale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_model: bool,
}

/// How a list of findings stands to a baseline.
pub(crate) struct Matches {
    /// For each finding, whether the baseline accepts it.
    pub known: Vec<bool>,
    /// For each entry, in the order given, whether some finding is still that fault.
    pub remains: Vec<bool>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'e> {
    Exact(&'e str, &'e str),
    Fingerprint(&'e str),
    /// For when the function around a fault is renamed.
    Words(Class, &'e Option<String>, &'e Option<String>, &'e str),
}

impl Baseline {
    pub(crate) fn of<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Self {
        Self { ares_baseline: VERSION, findings: findings.into_iter().map(Entry::of).collect() }
    }

    /// In an order that does not depend on where the code stands.
    pub(crate) fn sorted(mut self) -> Self {
        self.findings.sort();
        self
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            ares_baseline: Option<u32>,
        }
        let damaged = |error: serde_json::Error| {
            let cause = match text.lines().any(|line| line.starts_with("<<<<<<<")) {
                true => "it holds a merge conflict".to_owned(),
                false if text.trim().is_empty() => "it is empty".to_owned(),
                false => format!("it is damaged ({error})"),
            };
            format!("{cause}; restore it, or write it anew with --write-baseline")
        };
        match serde_json::from_str::<Header>(text).map_err(damaged)?.ares_baseline {
            Some(VERSION) => serde_json::from_str(text).map_err(damaged),
            Some(other) => {
                Err(format!("it has version {other}, and this ares reads {VERSION}; upgrade ares"))
            }
            None => Err("it is not a baseline; write one with --write-baseline".to_owned()),
        }
    }

    /// An entry accepts one finding, and only while that is no graver and no surer than it was.
    pub(crate) fn matches(&self, findings: &[Finding]) -> Matches {
        let current: Vec<_> = findings.iter().map(Entry::of).collect();
        let mut entry_of = vec![None; findings.len()];
        let mut remains = vec![false; self.findings.len()];
        let mut gravest_first: Vec<_> = (0..current.len()).collect();
        gravest_first.sort_by_key(|at| Reverse(current[*at].weight()));
        for way in 0..Entry::IDENTITIES {
            let mut unused: HashMap<_, Vec<usize>> = HashMap::new();
            for (at, entry) in self.findings.iter().enumerate().filter(|(at, _)| !remains[*at]) {
                unused.entry(entry.identity(way)).or_default().push(at);
            }
            unused
                .values_mut()
                .for_each(|entries| entries.sort_by_key(|at| self.findings[*at].weight()));
            for &at in &gravest_first {
                if entry_of[at].is_none()
                    && let Some(entry) =
                        unused.get_mut(&current[at].identity(way)).and_then(Vec::pop)
                {
                    (entry_of[at], remains[entry]) = (Some(&self.findings[entry]), true);
                }
            }
        }
        let accepts = |(now, then): (&Entry, Option<&Entry>)| {
            then.is_some_and(|then| now.weight() <= then.weight())
        };
        Matches { known: current.iter().zip(entry_of).map(accepts).collect(), remains }
    }

    pub(super) fn apply(&self, screened: &mut Screened) {
        // An entry whose finding is hidden in another way is not stale.
        let all = screened.shown.iter().chain(screened.hidden.iter().map(|hidden| &hidden.finding));
        let Matches { remains, .. } = self.matches(&all.cloned().collect::<Vec<_>>());
        let Matches { known, .. } = self.matches(&screened.shown);
        let mut known = known.into_iter();
        screened
            .hide(Screen::Baseline, |_| known.next()?.then(|| "it is in the baseline".to_owned()));
        let entries = self.findings.iter().zip(remains);
        if let gone @ 1.. = entries.filter(|(entry, remains)| !remains && !entry.by_model).count() {
            let advice = "write it anew, so that a fault that returns is reported";
            screened.notice(
                None,
                format!("the baseline holds {} no longer found; {advice}", counted(gone, "result")),
            );
        }
    }
}

impl Entry {
    const IDENTITIES: usize = 3;

    fn of(finding: &Finding) -> Self {
        let Finding { program, instruction, class, title, fingerprint, severity, verdict, .. } =
            finding.clone();
        let by_model = finding.review.by_model;
        Self { program, instruction, class, title, fingerprint, severity, verdict, by_model }
    }

    /// The strictest way first.
    fn identity(&self, way: usize) -> Identity<'_> {
        match way {
            0 => Identity::Exact(&self.fingerprint, &self.title),
            1 => Identity::Fingerprint(&self.fingerprint),
            _ => Identity::Words(self.class, &self.program, &self.instruction, &self.title),
        }
    }

    fn weight(&self) -> (Reverse<Verdict>, Severity) {
        (Reverse(self.verdict), self.severity)
    }
}
