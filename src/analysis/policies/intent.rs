//! Applies what a team says is meant to the findings.

use std::collections::{BTreeMap, BTreeSet};

use super::checker::Checker;
use super::demands::Demands;
use super::resolve::Resolved;
use super::subject::Subject;
use crate::base::finding::{Class, Evidence, Finding, Severity, Stance};
use crate::base::policy::{Config, Intent, Written};

/// The program and the name of an instruction.
type Place = (String, String);

#[derive(Default, Clone)]
pub(crate) struct Meant {
    pub(super) permissionless: BTreeSet<Place>,
    /// Each with the keys of which one signs it.
    trusted: BTreeMap<Place, String>,
}

impl Meant {
    pub(super) fn new(intent: &Intent, checkers: &[Checker]) -> Result<Self, String> {
        let mut meant = Self::default();
        let place = |checker: &Checker, at: usize| {
            let names = checker.names;
            (names.program.program.name.clone(), names.all[at].instruction.name.clone())
        };
        for pattern in &intent.permissionless {
            let found = in_some(pattern, checkers, |it| it.names.instructions(&pattern.text))?;
            let places = found
                .into_iter()
                .flat_map(|(it, all)| all.into_iter().map(move |at| place(it, at)));
            meant.permissionless.extend(places);
        }
        for key in &intent.trusted {
            in_some(key, checkers, |it| it.names.key(&key.text))?;
        }
        for checker in checkers {
            let known =
                |key: &Written| Some((checker.names.key(&key.text).ok()?, key.text.clone()));
            let signed_by: Vec<_> = intent.trusted.iter().filter_map(known).collect();
            let keys =
                signed_by.iter().map(|it| format!("`{}`", it.1)).collect::<Vec<_>>().join(" or ");
            let all: BTreeSet<_> =
                (0..checker.names.all.len()).filter(|_| !keys.is_empty()).collect();
            let demands = Demands { signed_by, ..Demands::default() };
            let open = checker
                .check(&[&Resolved::When(Subject::Instructions(all.clone()), demands)])
                .concat();
            let closed = all.into_iter().filter(|at| open.iter().all(|it| it.position != *at));
            meant.trusted.extend(closed.map(|at| (place(checker, at), keys.clone())));
        }
        Ok(meant)
    }

    pub(crate) fn apply(&self, finding: &mut Finding, lacks_consent: bool) {
        let Some(place) = finding.program.clone().zip(finding.instruction.clone()) else { return };
        let evidence =
            |stance, detail| Evidence { source: Config::FILE_NAME.to_owned(), stance, detail };
        if lacks_consent && self.permissionless.contains(&place) {
            let detail = format!("anyone is meant to call `{}`", place.1);
            finding.evidence.push(evidence(Stance::Refutes, detail));
        }
        // In these, the harm is another's doing, and the signer may be the one who suffers it.
        let is_anothers = matches!(
            finding.class,
            Class::DenialOfService | Class::LockedFunds | Class::MissingSlippage
        );
        if let Some(keys) = self.trusted.get(&place).filter(|_| !is_anothers) {
            let detail = format!("only {keys} can call `{}`, and is trusted", place.1);
            finding.evidence.push(evidence(Stance::Notes, detail));
            finding.severity = Severity::Info;
        }
    }
}

/// What a name means in each program that has it. One must.
fn in_some<'c, 'k, 'f, T>(
    text: &Written,
    checkers: &'c [Checker<'k, 'f>],
    find: impl Fn(&Checker) -> Result<T, String>,
) -> Result<Vec<(&'c Checker<'k, 'f>, T)>, String> {
    let found: Vec<_> = checkers.iter().filter_map(|it| Some((it, find(it).ok()?))).collect();
    match checkers.iter().find_map(|it| find(it).err()).filter(|_| found.is_empty()) {
        Some(advice) => Err(text.fault(&advice)),
        None => Ok(found),
    }
}
