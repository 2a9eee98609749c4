//! The ruling. No prose bears on it: only the facts, and the assertions that they bear out.

use super::message::{Assertion, Weighed};
use super::packet::Packet;
use super::premise::{Motion, Premise, Rival, Truth};
use super::transcript::{Checked, Leaning, Ruling, Speaker, Turn, Verdict};

pub(super) fn rule(packet: &Packet, motion: &Motion, architect: &Turn, skeptic: &Turn) -> Ruling {
    let check = |premise: &Premise| {
        let evaluation = premise.evaluate(packet);
        Checked { premise: premise.clone(), truth: evaluation.truth, grounds: evaluation.ids() }
    };
    let premises: Vec<_> = motion.premises.iter().map(check).collect();
    let exchange = exchange(motion, architect, skeptic);
    let first = |truth| premises.iter().find(|checked| checked.truth == truth);
    let (verdict, reason) = if let Some(Checked { premise, .. }) = first(Truth::False) {
        (Verdict::Refuted, format!("the facts contradict `{premise}`"))
    } else if let Some(reason) = &motion.speculative {
        (Verdict::Unresolved, format!("it is speculative: {reason}"))
    } else if let Some(Checked { premise, .. }) = first(Truth::Open) {
        (Verdict::Unresolved, format!("the facts leave `{premise}` open"))
    } else if premises.is_empty() {
        (Verdict::Unresolved, "it has no premise that the facts could settle".to_owned())
    } else if let Some(rival) = motion.alternatives.iter().find(|rival| rival.fits(packet)) {
        (Verdict::Unresolved, format!("the facts fit another explanation: {}", rival.explanation))
    } else if !motion.needs_judgement {
        (Verdict::Supported, "the facts bear out every premise".to_owned())
    } else {
        let is_won = exchange.0 == Some(Leaning::For);
        let verdict = if is_won { Verdict::Supported } else { Verdict::Unresolved };
        (verdict, format!("the facts bear out every premise, {}", exchange.1))
    };
    Ruling { verdict, reason, leaning: exchange.0, premises }
}

fn exchange(motion: &Motion, architect: &Turn, skeptic: &Turn) -> (Option<Leaning>, &'static str) {
    let tells = |weighed: &Weighed, is_alternative: bool| {
        weighed.falls.is_none()
            && weighed.assertion.bears_on(motion)
            && matches!(weighed.assertion, Assertion::Alternative(_)) == is_alternative
    };
    let mut all = architect.assertions.iter().chain(&skeptic.assertions);
    if [architect, skeptic].iter().any(|turn| turn.speaker == Speaker::Rules) {
        (None, "but the conclusion needs a judgement, and models did not argue both sides")
    } else if all.any(|weighed| tells(weighed, true)) {
        (Some(Leaning::Against), "but an alternative stands")
    } else if architect.assertions.iter().any(|weighed| weighed.falls.is_some()) {
        (None, "but an assertion of the Architect's fell")
    } else if architect.assertions.iter().any(|weighed| tells(weighed, false)) {
        (
            Some(Leaning::For),
            "and no alternative stands; that it is a fault is the model's judgement",
        )
    } else {
        (None, "but the Architect asserted nothing that bears on it")
    }
}

impl Rival {
    pub(super) fn fits(&self, packet: &Packet) -> bool {
        let is_true = |premise: &Premise| premise.evaluate(packet).truth == Truth::True;
        !self.premises.is_empty() && self.premises.iter().all(is_true)
    }
}
