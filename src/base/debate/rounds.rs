//! The phases of a debate, each a type that offers only the next role's move.

use std::fmt;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::judge::{self, Ruling};
use super::message::{Message, Weighed};
use super::packet::{Fact, Packet};
use super::premise::Motion;
use super::rule_based;

#[derive(Clone, Copy)]
pub(crate) struct Opened<'d> {
    packet: &'d Packet,
    motion: &'d Motion,
}

#[derive(Clone)]
pub(crate) struct Argued<'d> {
    opened: Opened<'d>,
    architect: Turn,
}

pub(crate) struct Answered<'d> {
    argued: Argued<'d>,
    skeptic: Turn,
}

pub(crate) struct Judged(Transcript);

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

impl<'d> Opened<'d> {
    pub(crate) fn new(packet: &'d Packet, motion: &'d Motion) -> Self {
        Self { packet, motion }
    }

    pub(crate) fn assert(&self, speaker: Speaker, message: &Message) -> Result<Argued<'d>, String> {
        Ok(Argued { opened: *self, architect: Turn::of(speaker, message, self.packet)? })
    }

    pub(crate) fn assert_by_rules(&self, stand_in: Option<String>) -> Argued<'d> {
        let message = rule_based::architect(self.packet, self.motion);
        Argued { opened: *self, architect: Turn::by_rules(&message, self.packet, stand_in) }
    }

    /// The whole debate, with no model.
    pub(crate) fn by_rules(&self) -> Transcript {
        self.assert_by_rules(None).answer_by_rules(None).judge().narrate_by_rules(None)
    }
}

impl<'d> Argued<'d> {
    pub(crate) fn architect(&self) -> &Turn {
        &self.architect
    }

    pub(crate) fn answer(
        &self,
        speaker: Speaker,
        message: &Message,
    ) -> Result<Answered<'d>, String> {
        let skeptic = Turn::of(speaker, message, self.opened.packet)?;
        Ok(Answered { argued: self.clone(), skeptic })
    }

    pub(crate) fn answer_by_rules(&self, stand_in: Option<String>) -> Answered<'d> {
        let Opened { packet, motion } = self.opened;
        let skeptic = Turn::by_rules(&rule_based::skeptic(packet, motion), packet, stand_in);
        Answered { argued: self.clone(), skeptic }
    }
}

impl Answered<'_> {
    pub(crate) fn judge(self) -> Judged {
        let Self { argued: Argued { opened: Opened { packet, motion }, architect }, skeptic } =
            self;
        let ruling = judge::rule(packet, motion, &architect, &skeptic);
        let assertions = architect.assertions.iter().chain(&skeptic.assertions);
        let cited = assertions.flat_map(|weighed| weighed.assertion.citations()).flatten();
        let grounds = ruling.premises.iter().flat_map(|checked| &checked.grounds);
        let ids: IndexSet<_> = grounds.chain(cited).collect();
        Judged(Transcript {
            packet: packet.hash().to_owned(),
            motion: motion.clone(),
            facts: ids.into_iter().filter_map(|id| packet.fact(id)).cloned().collect(),
            narrator: Turn::prose(Speaker::Rules, rule_based::narrator(&ruling), None),
            architect,
            skeptic,
            ruling,
        })
    }
}

impl Judged {
    pub(crate) fn so_far(&self) -> &Transcript {
        &self.0
    }

    pub(crate) fn narrate(self, speaker: Speaker, text: String) -> Transcript {
        Transcript { narrator: Turn::prose(speaker, text, None), ..self.0 }
    }

    pub(crate) fn narrate_by_rules(self, stand_in: Option<String>) -> Transcript {
        Transcript { narrator: Turn { stand_in, ..self.0.narrator }, ..self.0 }
    }
}

impl Turn {
    fn of(speaker: Speaker, message: &Message, packet: &Packet) -> Result<Self, String> {
        let assertions = message.admit(packet)?;
        Ok(Self { assertions, ..Self::prose(speaker, message.argument.clone(), None) })
    }

    fn by_rules(message: &Message, packet: &Packet, stand_in: Option<String>) -> Self {
        let turn = Self::of(Speaker::Rules, message, packet);
        Self { stand_in, ..turn.expect("the rules cite only what the packet holds") }
    }

    fn prose(speaker: Speaker, argument: String, stand_in: Option<String>) -> Self {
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
