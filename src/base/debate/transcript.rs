//! The record of a debate: what each role said, and how it was ruled.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::message::{Message, Weighed};
use super::packet::{Fact, Packet};
use super::premise::{Motion, Premise, Truth};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// The hash of the packet.
    pub packet: String,
    pub motion: Motion,
    pub architect: Turn,
    pub skeptic: Turn,
    pub ruling: Ruling,
    pub narrator: Turn,
    /// Those that an assertion or the ruling rests on.
    pub facts: Vec<Fact>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub speaker: Speaker,
    pub argument: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Weighed>,
    /// Why the rules spoke in a model's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Speaker {
    Rules,
    Model(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verdict {
    Supported,
    /// A lead.
    Unresolved,
    Refuted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    /// How the exchange went, where models led both sides.
    pub leaning: Option<Leaning>,
    pub premises: Vec<Checked>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Leaning {
    For,
    Against,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub premise: Premise,
    pub truth: Truth,
    pub grounds: Vec<String>,
}

impl Turn {
    pub(super) fn of(speaker: Speaker, message: &Message, packet: &Packet) -> Result<Self, String> {
        let assertions = message.admit(packet)?;
        Ok(Self { assertions, ..Self::prose(speaker, message.argument.clone(), None) })
    }

    pub(super) fn by_rules(message: &Message, packet: &Packet, stand_in: Option<String>) -> Self {
        let turn = Self::of(Speaker::Rules, message, packet);
        Self { stand_in, ..turn.expect("the rules cite only what the packet holds") }
    }

    pub(super) fn prose(speaker: Speaker, argument: String, stand_in: Option<String>) -> Self {
        Self { speaker, argument, assertions: Vec::new(), stand_in }
    }

    /// What was said, then each assertion with whether it stands.
    pub(crate) fn lines(&self, role: &str) -> (String, Vec<String>) {
        let excuse = self.stand_in.iter().map(|cause| format!("no model took this turn: {cause}"));
        let assertions = self.assertions.iter().map(ToString::to_string);
        (
            format!("{role} ({}): {}", self.speaker, self.argument),
            excuse.chain(assertions).collect(),
        )
    }
}

impl Transcript {
    /// Each move, with its details.
    pub(crate) fn moves(&self) -> [(String, Vec<String>); 4] {
        let Ruling { verdict, reason, premises, .. } = &self.ruling;
        let checks = premises.iter().map(|checked| match checked.grounds.join(", ") {
            grounds if grounds.is_empty() => format!("`{}` is {}", checked.premise, checked.truth),
            grounds => format!("`{}` is {} ({grounds})", checked.premise, checked.truth),
        });
        [
            self.architect.lines("Architect"),
            self.skeptic.lines("Skeptic"),
            (format!("Judge: {verdict}, as {reason}."), checks.collect()),
            self.narrator.lines("Narrator"),
        ]
    }

    /// Why a model did not argue a side that it was asked to.
    pub(crate) fn missed_turn(&self) -> Option<&str> {
        self.architect.stand_in.as_deref().or(self.skeptic.stand_in.as_deref())
    }
}

impl fmt::Display for Speaker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rules => formatter.write_str("rules"),
            Self::Model(name) => write!(formatter, "model {name}"),
        }
    }
}
