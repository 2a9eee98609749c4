//! The phases of a debate, each a type that offers only the next role's move.

use indexmap::IndexSet;

use super::message::Message;
use super::packet::Packet;
use super::premise::Motion;
use super::transcript::{Speaker, Transcript, Turn};
use super::{judge, rule_based};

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
