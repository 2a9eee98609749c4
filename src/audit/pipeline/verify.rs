//! Rules on each finding from the evidence that all sources gave.

use crate::base::finding::{Evidence, Finding, Stance, Verdict};

pub(super) fn rule_on(finding: Finding) -> Finding {
    Finding { verdict: verdict_of(&finding.evidence), ..finding }
}

pub(super) fn verdict_of(evidence: &[Evidence]) -> Verdict {
    let anyone = |stance| evidence.iter().any(|evidence| evidence.stance == stance);
    if anyone(Stance::Refutes) {
        Verdict::Refuted
    } else if anyone(Stance::Supports) && !anyone(Stance::Doubts) {
        Verdict::Supported
    } else {
        Verdict::Unresolved
    }
}
