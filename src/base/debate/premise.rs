//! Statements that the facts can settle, and the claims that are made of them.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::packet::{Fact, Holds, Packet};

/// What is debated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Motion {
    pub statement: String,
    pub premises: Vec<Premise>,
    /// Whether someone has to judge that the statement follows from the premises.
    #[serde(default)]
    pub needs_judgement: bool,
    /// Other explanations. One whose premises are all true keeps the motion from being supported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Rival>,
    /// Why it cannot be supported, whatever the facts are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speculative: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rival {
    pub explanation: String,
    pub premises: Vec<Premise>,
}

#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub(crate) struct Premise {
    pub kind: PremiseKind,
    pub subject: String,
    pub relation: String,
    #[serde(default)]
    pub object: Option<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum PremiseKind {
    // In some case at least.
    Has,
    Always,
    Lacks,
    // By one or more steps of the relation.
    Reaches,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Truth {
    True,
    False,
    Open,
}

pub(super) struct Evaluation<'p> {
    pub truth: Truth,
    pub grounds: Vec<&'p Fact>,
}

impl Motion {
    pub(super) fn concerns(&self, name: &str) -> bool {
        self.premises.iter().any(|premise| premise.concerns(name))
    }
}

impl Premise {
    pub(crate) fn new(
        kind: PremiseKind,
        subject: &str,
        relation: &str,
        object: Option<&str>,
    ) -> Self {
        Self {
            kind,
            subject: subject.into(),
            relation: relation.into(),
            object: object.map(Into::into),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        [self.subject.as_str()].into_iter().chain(self.object.as_deref())
    }

    /// Whether the name is one of its own, or a part of one, or holds one.
    pub(crate) fn concerns(&self, name: &str) -> bool {
        let is_within = |part: &str, whole: &str| {
            part.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.names().any(|own| is_within(own, name) || is_within(name, own))
    }

    /// Its truth, then the facts that decide it.
    pub(crate) fn explain(&self, packet: &Packet) -> String {
        let Evaluation { truth, grounds } = self.evaluate(packet);
        grounds.iter().fold(format!("{self} is {truth}"), |text, fact| format!("{text}\n{fact}"))
    }

    pub(super) fn evaluate<'p>(&self, packet: &'p Packet) -> Evaluation<'p> {
        use PremiseKind::{Always, Has, Lacks, Reaches};
        if let (Reaches, Some(goal)) = (self.kind, &self.object) {
            return self.search(packet, goal);
        }
        let standing = packet.ask(&self.subject, &self.relation, self.object.as_deref());
        let truth = match (self.kind, standing.holds) {
            (_, Holds::Unknown) | (Always | Lacks, Holds::Sometimes) => Truth::Open,
            (Lacks, Holds::Never) | (Has | Always | Reaches, Holds::Always | Holds::Sometimes) => {
                Truth::True
            }
            (Lacks, Holds::Always) | (_, Holds::Never) => Truth::False,
        };
        Evaluation { truth, grounds: standing.grounds }
    }

    /// False only if the packet lists every step out of every name on the way.
    fn search<'p>(&self, packet: &'p Packet, goal: &str) -> Evaluation<'p> {
        let mut reached: IndexMap<&str, Option<&Fact>> = IndexMap::from([(&*self.subject, None)]);
        let mut is_closed = packet.knows(&self.subject) && packet.knows(goal);
        let (mut closers, mut next) = (IndexMap::new(), 0);
        while let Some((&name, _)) = reached.get_index(next) {
            for step in packet.about(name, &self.relation).filter(|it| it.holds != Holds::Never) {
                let Some(to) = step.object.as_deref() else { continue };
                if packet.ask(name, &self.relation, Some(to)).holds == Holds::Unknown {
                    is_closed = false;
                } else if to == goal {
                    let back = std::iter::successors(Some(step), |step| reached[&*step.subject]);
                    let mut grounds: Vec<_> = back.collect();
                    grounds.reverse();
                    return Evaluation { truth: Truth::True, grounds };
                } else {
                    reached.entry(to).or_insert(Some(step));
                }
            }
            let rest = packet.of_the_rest(name, &self.relation, None);
            is_closed &= rest.holds == Holds::Never;
            closers.extend(rest.grounds.into_iter().map(|fact| (&fact.id, fact)));
            next += 1;
        }
        let truth = if is_closed { Truth::False } else { Truth::Open };
        Evaluation { truth, grounds: closers.into_values().collect() }
    }
}

impl Evaluation<'_> {
    pub(super) fn ids(&self) -> Vec<String> {
        self.grounds.iter().map(|fact| fact.id.clone()).collect()
    }
}

impl fmt::Display for Premise {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let object = self.object.as_ref().map(|object| format!(", {object}")).unwrap_or_default();
        write!(formatter, "{}({}, {}{object})", self.kind, self.subject, self.relation)
    }
}
