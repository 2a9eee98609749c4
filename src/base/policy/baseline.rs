//! The findings that were known at some time. Any later ares must read every version of the file.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Screen, Screened};
use crate::base::finding::{
    Class, Earlier, Finding, Routes, Severity, Verdict, gained_route, successors,
};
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
    /// `None` in a file from before these were recorded. Such an entry accepts any.
    routes: Option<Routes>,
    /// A model does not make the same claims in every run, so such an entry is never stale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_model: bool,
}

/// How a list of findings stands to a baseline.
pub(crate) struct Matches {
    /// For each finding.
    pub standings: Vec<Standing>,
    /// For each entry, in the order given, whether some finding is still that fault.
    pub remains: Vec<bool>,
}

pub(crate) enum Standing {
    Accepted,
    New,
    /// It was known, and has gained the route that this clause names.
    Grown(String),
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'e> {
    Exact(&'e str, &'e str),
    Fingerprint(&'e str),
    /// By program, instruction and title. For when the function around a fault is renamed, or it
    /// is reported under another of the instructions that reach it.
    Words(Class, &'e Option<String>, Option<&'e String>, Vec<&'e str>),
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

    /// An entry accepts one finding, and only while that is no graver and no surer than it was,
    /// and is reached in no new way.
    pub(crate) fn matches(&self, findings: &[Finding]) -> Matches {
        let current: Vec<_> = findings.iter().map(Entry::of).collect();
        let mut entry_of = vec![None; findings.len()];
        let mut remains = vec![false; self.findings.len()];
        let mut gravest_first: Vec<_> = (0..current.len()).collect();
        gravest_first.sort_by_key(|at| Reverse(current[*at].weight()));
        for way in 0..Entry::IDENTITIES {
            let mut unused: HashMap<_, Vec<usize>> = HashMap::new();
            for (at, entry) in self.findings.iter().enumerate().filter(|(at, _)| !remains[*at]) {
                for identity in entry.identities(way) {
                    unused.entry(identity).or_default().push(at);
                }
            }
            unused
                .values_mut()
                .for_each(|entries| entries.sort_by_key(|at| self.findings[*at].weight()));
            for &at in &gravest_first {
                let take = |identity| {
                    let entries = unused.get_mut(&identity)?;
                    std::iter::from_fn(|| entries.pop()).find(|entry| !remains[*entry])
                };
                if entry_of[at].is_none()
                    && let Some(entry) = current[at].identities(way).into_iter().find_map(take)
                {
                    (entry_of[at], remains[entry]) = (Some(&self.findings[entry]), true);
                }
            }
        }
        // The first release's rules have since been replaced, with their wording and severities.
        let earlier: Vec<_> = (0..remains.len())
            .filter(|at| !remains[*at] && self.findings[*at].routes.is_none())
            .collect();
        let new: Vec<_> = gravest_first.into_iter().filter(|at| entry_of[*at].is_none()).collect();
        let heirs = successors(
            &Vec::from_iter(earlier.iter().map(|at| self.findings[*at].earlier())),
            &Vec::from_iter(new.iter().map(|at| &findings[*at])),
        );
        for (entry, heir) in
            earlier.into_iter().zip(heirs).filter_map(|(entry, heir)| Some((entry, new[heir?])))
        {
            (entry_of[heir], remains[entry]) = (Some(&self.findings[entry]), true);
        }
        let standing = |(now, then): (&Finding, Option<&Entry>)| match then {
            Some(then) if then.routes.is_none() && now.verdict >= then.verdict => {
                Standing::Accepted
            }
            Some(then) if (Reverse(now.verdict), now.severity) <= then.weight() => {
                let gained = then.routes.as_ref().and_then(|it| gained_route(it, &now.routes));
                gained.map_or(Standing::Accepted, Standing::Grown)
            }
            _ => Standing::New,
        };
        Matches { standings: findings.iter().zip(entry_of).map(standing).collect(), remains }
    }

    pub(super) fn apply(&self, screened: &mut Screened) {
        // An entry whose finding is hidden in another way is not stale.
        let all = screened.shown.iter().chain(screened.hidden.iter().map(|hidden| &hidden.finding));
        let Matches { remains, .. } = self.matches(&all.cloned().collect::<Vec<_>>());
        let standings = self.matches(&screened.shown).standings;
        let accepted =
            standings.iter().zip(&mut screened.shown).map(|(it, found)| it.accepts(found));
        let mut accepted = accepted.collect::<Vec<_>>().into_iter();
        screened.hide(Screen::Baseline, |_| {
            accepted.next()?.then(|| "it is in the baseline".to_owned())
        });
        if self.findings.iter().any(|entry| entry.routes.is_none()) {
            let message = "the baseline does not say how its results are reached; write it anew, \
                           so that one that gains a way to move funds is reported";
            screened.notice(None, message.to_owned());
        }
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

impl Standing {
    /// A finding that has grown is made to say how.
    pub(crate) fn accepts(&self, finding: &mut Finding) -> bool {
        if let Self::Grown(route) = self {
            finding.description += &format!(" The fault was known, but {route}.");
        }
        matches!(self, Self::Accepted)
    }
}

impl Entry {
    const IDENTITIES: usize = 3;

    fn of(finding: &Finding) -> Self {
        let Finding { program, instruction, class, title, fingerprint, severity, verdict, .. } =
            finding.clone();
        let by_model = finding.review.by_model;
        let routes = Some(finding.routes.clone());
        Self {
            program,
            instruction,
            class,
            title,
            fingerprint,
            severity,
            verdict,
            routes,
            by_model,
        }
    }

    fn earlier(&self) -> Earlier<'_> {
        Earlier {
            class: self.class,
            program: self.program.as_deref(),
            instruction: self.instruction.as_deref(),
            title: &self.title,
        }
    }

    /// The strictest way first.
    fn identities(&self, way: usize) -> Vec<Identity<'_>> {
        match way {
            0 => vec![Identity::Exact(&self.fingerprint, &self.title)],
            1 => vec![Identity::Fingerprint(&self.fingerprint)],
            _ => {
                let own = self.instruction.as_ref();
                let pieces = self.title.split('`').filter(|it| own.is_none_or(|own| own != it));
                let others = self.routes.iter().flat_map(Routes::keys).map(Some);
                let words =
                    |at| Identity::Words(self.class, &self.program, at, pieces.clone().collect());
                [own].into_iter().chain(others.filter(|it| *it != own)).map(words).collect()
            }
        }
    }

    fn weight(&self) -> (Reverse<Verdict>, Severity) {
        (Reverse(self.verdict), self.severity)
    }
}
