//! The agents that speak when no model does. They say only what the facts settle.

use super::message::{Alternative, Claim, Link, MAX_ASSERTIONS, Message};
use super::packet::Packet;
use super::premise::{Motion, Premise, PremiseKind, Truth};
use super::transcript::Ruling;
use crate::base::text::counted;

/// A premise about any object can rest on very many facts.
const MAX_CITED: usize = 8;

pub(super) fn architect(packet: &Packet, motion: &Motion) -> Message {
    let mut message = Message::default();
    let shown: Vec<_> = motion.premises.iter().filter_map(|it| claim(packet, it.clone())).collect();
    let total = counted(motion.premises.len(), "premise");
    message.argument = format!("The facts show {} of {total}.", shown.len());
    for claim in shown.into_iter().take(MAX_ASSERTIONS) {
        match &claim.premise {
            premise @ Premise { kind: PremiseKind::Reaches, subject, object: Some(to), .. } => {
                let cites = premise.evaluate(packet).ids();
                message.links.push(Link { from: subject.clone(), to: to.clone(), cites });
            }
            _ => message.claims.push(claim),
        }
    }
    message
}

pub(super) fn skeptic(packet: &Packet, motion: &Motion) -> Message {
    let denial = |premise: &Premise| {
        let kind = match premise.kind {
            PremiseKind::Lacks => PremiseKind::Always,
            _ => PremiseKind::Lacks,
        };
        let is_false = premise.evaluate(packet).truth == Truth::False;
        claim(packet, Premise { kind, ..premise.clone() }).filter(|_| is_false)
    };
    let claims: Vec<_> =
        motion.premises.iter().filter_map(denial).take(MAX_ASSERTIONS / 2).collect();
    let rivals = motion.alternatives.iter().filter(|rival| rival.fits(packet));
    let alternatives: Vec<_> = rivals
        .map(|rival| Alternative {
            explanation: rival.explanation.clone(),
            claims: rival.premises.iter().filter_map(|it| claim(packet, it.clone())).collect(),
        })
        .take(MAX_ASSERTIONS / 2)
        .collect();
    let argument = match (claims.len(), alternatives.len()) {
        (0, 0) => "No fact speaks against it.".to_owned(),
        (0, count) => format!("The facts fit {}.", counted(count, "other explanation")),
        (count, _) => format!("The facts contradict {}.", counted(count, "premise")),
    };
    Message { argument, claims, links: Vec::new(), alternatives }
}

pub(super) fn narrator(ruling: &Ruling) -> String {
    format!("The claim is {}: {}.", ruling.verdict, ruling.reason)
}

/// `None` unless it is true.
fn claim(packet: &Packet, premise: Premise) -> Option<Claim> {
    let mut evaluation = premise.evaluate(packet);
    evaluation.grounds.sort_by_key(|fact| fact.holds);
    evaluation.grounds.truncate(MAX_CITED);
    (evaluation.truth == Truth::True).then(|| Claim { cites: evaluation.ids(), premise })
}
