//! What came of running a finding.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{Evidence, Finding, Level, Stance, Verdict};

const SOURCE: &str = "reproduction";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reproduction {
    pub outcome: Reproduced,
    pub detail: String,
    /// The build that was run.
    pub binary: Option<String>,
    /// The state that was written directly, instead of reached by instructions.
    pub planted: Vec<String>,
    /// The calls from an empty chain on, each as a sentence. Empty if all state was planted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// Why the binary may not be built from this source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<String>,
    /// Whether every way to the fault was refused, in states that the program itself reached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_decisive: bool,
    pub control: Option<Execution>,
    pub changed: Option<Execution>,
    pub test: Option<Test>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumIter, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Reproduced {
    /// The control succeeded, and so did the changed call, with the reported effect.
    #[expect(clippy::enum_variant_names, reason = "reports call it so")]
    Reproduced,
    /// The changed call alone was refused.
    Blocked,
    Inconclusive,
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Execution {
    /// `None` if it succeeded.
    pub error: Option<String>,
    /// In hexadecimal.
    pub data: String,
    pub accounts: Vec<Touched>,
    pub logs: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Touched {
    pub name: String,
    pub address: String,
    pub signs: bool,
    /// Such as `amount: 10 → 0`.
    pub changes: Vec<String>,
    pub before: AccountState,
    pub after: AccountState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AccountState {
    pub owner: String,
    pub lamports: u64,
    pub size: usize,
    /// Its start, in hexadecimal.
    pub data: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Test {
    /// By relative path.
    pub files: BTreeMap<String, String>,
    /// Set if ares ran it.
    pub output: Option<String>,
}

#[cfg(feature = "vm")]
impl Reproduced {
    /// Of several tries the weightiest counts: one that is refused says nothing of the others.
    pub(crate) fn weight(self) -> u8 {
        match self {
            Self::Reproduced => 2,
            Self::Inconclusive => 1,
            Self::Blocked | Self::Unsupported => 0,
        }
    }
}

impl Reproduction {
    pub(crate) fn bare(outcome: Reproduced, detail: &str) -> Self {
        let (binary, planted, steps, mismatch, is_decisive, control, changed, test) =
            Default::default();
        Self {
            outcome,
            detail: detail.to_owned(),
            binary,
            planted,
            steps,
            mismatch,
            is_decisive,
            control,
            changed,
            test,
        }
    }

    /// For the forms of the report that people read, each line with its label.
    pub(crate) fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![(self.label(), self.detail.clone())];
        let is_shown = self.outcome == Reproduced::Reproduced;
        let steps = self.steps.iter().zip(1..).filter(|_| is_shown || self.is_decisive);
        lines.extend(steps.map(|(step, number)| ("step", format!("{number}. {step}"))));
        if let Some(run) = self.changed.as_ref().filter(|_| is_shown && self.control.is_some()) {
            let signers =
                run.accounts.iter().filter(|it| it.signs).map(|it| format!("`{}`", it.name));
            let signers = Some(signers.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
            lines.push(("signed by", signers.unwrap_or("only the fee payer".to_owned())));
            let changed = run.accounts.iter().filter(|account| !account.changes.is_empty());
            lines.extend(
                changed.map(|it| ("account", format!("`{}`: {}", it.name, it.changes.join("; ")))),
            );
        }
        if matches!(self.outcome, Reproduced::Reproduced | Reproduced::Blocked) {
            lines.extend((!self.planted.is_empty()).then(|| ("planted", self.planted.join(", "))));
            lines.extend(self.binary.clone().map(|binary| ("binary", binary)));
        }
        lines
    }

    fn label(&self) -> &'static str {
        match self.outcome {
            Reproduced::Reproduced => "reproduced",
            Reproduced::Blocked => "blocked",
            Reproduced::Inconclusive => "inconclusive",
            Reproduced::Unsupported => "not run",
        }
    }
}

impl Finding {
    /// A run settles the doubts about a lead. A refusal removes nothing, since another call may get
    /// through: it lowers the confidence, and a decisive one makes a finding a lead.
    pub(crate) fn weigh(&mut self, reproduction: Reproduction) {
        let evidence = |stance| Evidence {
            source: SOURCE.to_owned(),
            stance,
            detail: reproduction.detail.clone(),
        };
        match reproduction.outcome {
            Reproduced::Reproduced => {
                let doubts = self.evidence.iter_mut().filter(|it| it.stance == Stance::Doubts);
                doubts.for_each(|doubt| doubt.stance = Stance::Notes);
                self.evidence.push(evidence(Stance::Supports));
                (self.verdict, self.confidence) = (Verdict::Supported, Level::High);
            }
            Reproduced::Blocked if reproduction.mismatch.is_some() => {}
            Reproduced::Blocked if reproduction.is_decisive => {
                self.evidence.push(evidence(Stance::Doubts));
                (self.verdict, self.confidence) =
                    (self.verdict.max(Verdict::Unresolved), Level::Low);
            }
            Reproduced::Blocked => {
                self.evidence.push(evidence(Stance::Notes));
                self.confidence = Level::Low;
            }
            Reproduced::Inconclusive | Reproduced::Unsupported => {}
        }
        self.reproduction = Some(reproduction);
    }
}
