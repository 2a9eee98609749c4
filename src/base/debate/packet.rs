//! Facts, frozen and hashed, and what they say of a question.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::Display;

/// As a subject, every name; after `name.`, that name and all below it. As a relation, every one.
const ANY: &str = "*";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fact {
    pub id: String,
    pub subject: String,
    pub relation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub holds: Holds,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Who established it.
    pub source: String,
    /// Where, such as a file and line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}

/// From the most that is known to be so, to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Holds {
    Always,
    /// In some case at least, and perhaps not in all.
    Sometimes,
    Unknown,
    /// It was searched for, and is absent.
    Never,
}

#[derive(Debug)]
pub(crate) struct Packet {
    hash: String,
    facts: IndexMap<String, Fact>,
    /// A wildcard speaks only of these, so that an invented name has no facts.
    names: BTreeSet<String>,
    /// Set where `*` speaks of fewer names than that.
    searched: Option<BTreeSet<String>>,
    /// By subject, then by relation.
    index: HashMap<String, HashMap<String, Vec<usize>>>,
}

/// What a packet says of one question.
pub(super) struct Standing<'p> {
    pub holds: Holds,
    pub grounds: Vec<&'p Fact>,
}

impl Packet {
    /// `names` adds things that exist, although no fact mentions them.
    pub(crate) fn freeze(facts: Vec<Fact>, mut names: BTreeSet<String>) -> Result<Self, String> {
        let mut index: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        let mut by_id = IndexMap::new();
        for (at, fact) in facts.into_iter().enumerate() {
            fact.check().map_err(|fault| format!("the fact `{}` {fault}", fact.id))?;
            let mentioned = [&fact.subject].into_iter().chain(&fact.object);
            names.extend(mentioned.filter(|name| !is_wildcard(name)).cloned());
            let relations = index.entry(fact.subject.clone()).or_default();
            relations.entry(fact.relation.clone()).or_default().push(at);
            if let Some(twin) = by_id.insert(fact.id.clone(), fact) {
                return Err(format!("two facts have the id `{}`", twin.id));
            }
        }
        let mut sorted: Vec<&Fact> = by_id.values().collect();
        sorted.sort_by_key(|fact| &fact.id);
        let contents = serde_json::to_vec(&(sorted, &names)).expect("facts are plain data");
        Ok(Self {
            hash: hex::encode(Sha256::digest(contents)),
            facts: by_id,
            names,
            searched: None,
            index,
        })
    }

    /// For a packet that also mentions things which nobody searched: `*` then covers only `names`.
    pub(crate) fn freeze_within(facts: Vec<Fact>, names: BTreeSet<String>) -> Result<Self, String> {
        Ok(Self { searched: Some(names.clone()), ..Self::freeze(facts, names)? })
    }

    pub(crate) fn hash(&self) -> &str {
        &self.hash
    }

    pub(crate) fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.values()
    }

    pub(crate) fn fact(&self, id: &str) -> Option<&Fact> {
        self.facts.get(id)
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(super) fn about(&self, subject: &str, relation: &str) -> impl Iterator<Item = &Fact> {
        let found = self.index.get(subject).and_then(|relations| relations.get(relation));
        found.into_iter().flatten().map(|at| &self.facts[*at])
    }

    /// With no object, the question is whether the relation holds to any.
    pub(super) fn ask(&self, subject: &str, relation: &str, object: Option<&str>) -> Standing<'_> {
        if !self.knows(subject) || object.is_some_and(|object| !self.knows(object)) {
            return Standing::open(Vec::new());
        }
        let is_meant = |fact: &&Fact| match (object, &fact.object) {
            (None, Some(_)) => fact.holds != Holds::Never,
            (asked, stated) => asked == stated.as_deref(),
        };
        let exact: Vec<_> = self.about(subject, relation).filter(is_meant).collect();
        if exact.is_empty() {
            return self.of_the_rest(subject, relation, object);
        }
        let is_denied = |fact: &&Fact| {
            fact.is_positive()
                && exact
                    .iter()
                    .any(|other| other.holds == Holds::Never && other.object == fact.object)
        };
        if exact.iter().any(is_denied) { Standing::open(exact) } else { Standing::of(exact) }
    }

    /// What is known of the objects that no fact names. The closest facts decide.
    pub(super) fn of_the_rest(
        &self,
        subject: &str,
        relation: &str,
        object: Option<&str>,
    ) -> Standing<'_> {
        let own: Vec<_> = self.about(subject, relation).filter(|it| it.object.is_none()).collect();
        if own.iter().any(|fact| fact.is_positive()) {
            return Standing::open(own);
        }
        if !own.is_empty() {
            return Standing::of(own);
        }
        let ends = subject.match_indices('.').map(|(at, _)| at).chain([subject.len()]);
        let patterns = ends.map(|end| format!("{}.{ANY}", &subject[..end]));
        let mut general = Vec::new();
        let is_searched = self.searched.as_ref().is_none_or(|names| names.contains(subject));
        for pattern in
            patterns.chain(is_searched.then(|| ANY.to_owned())).chain([subject.to_owned()])
        {
            let facts = [relation, ANY].into_iter().flat_map(|it| self.about(&pattern, it));
            general.extend(
                facts
                    .filter(|fact| {
                        fact.is_general()
                            && fact.object.as_deref().is_none_or(|it| Some(it) == object)
                    })
                    .map(|fact| &self.facts[&fact.id]),
            );
        }
        Standing::of(general)
    }
}

impl<'p> Standing<'p> {
    fn open(grounds: Vec<&'p Fact>) -> Self {
        Self { holds: Holds::Unknown, grounds }
    }

    fn of(mut grounds: Vec<&'p Fact>) -> Self {
        let holds = grounds.iter().map(|fact| fact.holds).min().unwrap_or(Holds::Unknown);
        grounds.retain(|fact| fact.holds == holds || fact.is_positive());
        Self { holds, grounds }
    }
}

impl Fact {
    pub(super) fn is_positive(&self) -> bool {
        self.holds <= Holds::Sometimes
    }

    fn is_general(&self) -> bool {
        is_wildcard(&self.subject) || self.relation == ANY
    }

    fn check(&self) -> Result<(), &'static str> {
        if [&self.id, &self.subject, &self.relation, &self.source]
            .iter()
            .any(|it| it.trim().is_empty())
        {
            Err("needs an id, a subject, a relation and a source")
        } else if self.is_general() && self.is_positive() {
            Err("has a wildcard, so it can only hold `never` or `unknown`")
        } else if self.object.as_deref().is_some_and(is_wildcard) {
            Err("has a wildcard for its object; leave the object out instead")
        } else {
            Ok(())
        }
    }
}

impl std::fmt::Display for Fact {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { id, subject, relation, holds, .. } = self;
        let object = self.object.as_deref().unwrap_or("-");
        write!(formatter, "{id} | {subject} | {relation} | {object} | {holds}")?;
        if self.text.is_empty() { Ok(()) } else { write!(formatter, " | {}", self.text) }
    }
}

fn is_wildcard(name: &str) -> bool {
    name == ANY || name.ends_with(".*")
}
