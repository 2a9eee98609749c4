//! What the Architect and the Skeptic may say, and whether it stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::packet::{Fact, Holds, Packet};
use super::premise::{Motion, Premise, PremiseKind, Truth};

pub(super) const MAX_ASSERTIONS: usize = 12;

#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Message {
    pub argument: String,
    #[schemars(length(max = MAX_ASSERTIONS))]
    pub claims: Vec<Claim>,
    #[schemars(length(max = MAX_ASSERTIONS))]
    pub links: Vec<Link>,
    #[schemars(length(max = MAX_ASSERTIONS))]
    pub alternatives: Vec<Alternative>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Claim {
    pub premise: Premise,
    pub cites: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Link {
    pub from: String,
    pub to: String,
    /// In order: the object of each fact is the subject of the next.
    pub cites: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Alternative {
    pub explanation: String,
    pub claims: Vec<Claim>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "assertion", rename_all = "lowercase")]
pub(crate) enum Assertion {
    Claim(Claim),
    Link(Link),
    Alternative(Alternative),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Weighed {
    #[serde(flatten)]
    pub assertion: Assertion,
    /// Why it does not stand.
    pub falls: Option<String>,
}

impl Message {
    /// Refuses the whole message if any assertion cites nothing, or something outside the packet.
    pub(super) fn admit(&self, packet: &Packet) -> Result<Vec<Weighed>, String> {
        let claims = self.claims.iter().cloned().map(Assertion::Claim);
        let links = self.links.iter().cloned().map(Assertion::Link);
        let alternatives = self.alternatives.iter().cloned().map(Assertion::Alternative);
        let assertions: Vec<_> = claims.chain(links).chain(alternatives).collect();
        if assertions.len() > MAX_ASSERTIONS {
            return Err(format!("a message may hold {MAX_ASSERTIONS} assertions at most"));
        }
        for assertion in &assertions {
            let citations = assertion.citations();
            if citations.is_empty() || citations.iter().any(|cites| cites.is_empty()) {
                return Err(format!("{assertion} cites no fact"));
            }
            if let Some(id) = citations.into_iter().flatten().find(|id| packet.fact(id).is_none()) {
                return Err(format!("{assertion} cites `{id}`, which is no fact in the packet"));
            }
        }
        let weigh = |assertion: Assertion| Weighed { falls: assertion.fault(packet), assertion };
        Ok(assertions.into_iter().map(weigh).collect())
    }
}

impl Assertion {
    pub(super) fn citations(&self) -> Vec<&[String]> {
        match self {
            Self::Claim(Claim { cites, .. }) | Self::Link(Link { cites, .. }) => vec![cites],
            Self::Alternative(other) => other.claims.iter().map(|it| &it.cites[..]).collect(),
        }
    }

    pub(super) fn bears_on(&self, motion: &Motion) -> bool {
        let is_about = |claim: &Claim| claim.premise.names().any(|name| motion.concerns(name));
        match self {
            Self::Claim(claim) => is_about(claim),
            Self::Link(link) => motion.concerns(&link.from) || motion.concerns(&link.to),
            // The motion's own premises are no reason against it.
            Self::Alternative(other) => {
                other.claims.iter().any(|it| is_about(it) && !motion.premises.contains(&it.premise))
            }
        }
    }

    fn fault(&self, packet: &Packet) -> Option<String> {
        match self {
            Self::Claim(claim) => claim.fault(packet),
            Self::Link(link) => link.fault(packet),
            Self::Alternative(other) => other.claims.iter().find_map(|claim| claim.fault(packet)),
        }
    }
}

impl Claim {
    /// That a fact exists does not show that it supports the claim.
    fn fault(&self, packet: &Packet) -> Option<String> {
        let (premise, evaluation) = (&self.premise, self.premise.evaluate(packet));
        let is_cited = |fact: &&Fact| {
            self.cites.contains(&fact.id)
                && (premise.kind != PremiseKind::Always || fact.holds == Holds::Always)
        };
        match evaluation.truth {
            Truth::False => Some(format!("the facts contradict `{premise}`")),
            Truth::Open => Some(format!("the facts leave `{premise}` open")),
            Truth::True if evaluation.grounds.iter().any(is_cited) => None,
            Truth::True => Some(format!("the facts that are cited do not show `{premise}`")),
        }
    }
}

impl Link {
    fn fault(&self, packet: &Packet) -> Option<String> {
        let end = self.cites.iter().try_fold(self.from.as_str(), |at, id| {
            let fact = packet.fact(id).filter(|fact| fact.subject == at)?;
            let object = fact.object.as_deref()?;
            (packet.ask(at, &fact.relation, Some(object)).holds <= Holds::Sometimes)
                .then_some(object)
        });
        (end != Some(&self.to)).then(|| "the facts that are cited form no such chain".to_owned())
    }
}

impl fmt::Display for Assertion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Claim(claim) => write!(formatter, "the claim `{}`", claim.premise),
            Self::Link(Link { from, to, .. }) => {
                write!(formatter, "the link from `{from}` to `{to}`")
            }
            Self::Alternative(other) => {
                write!(formatter, "the alternative \"{}\"", other.explanation)
            }
        }
    }
}

impl fmt::Display for Weighed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cited = self.assertion.citations().concat().join(", ");
        match &self.falls {
            None => write!(formatter, "{} ({cited}) stands", self.assertion),
            Some(fault) => write!(formatter, "{} ({cited}) falls: {fault}", self.assertion),
        }
    }
}
