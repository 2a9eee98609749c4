//! Collects facts, one for each subject, relation and object.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use strum::{Display, EnumIter, EnumMessage};

use crate::analysis::engine::derive::FieldId;
use crate::base::debate::{Fact, Holds};
use crate::base::finding::Location;

const SOURCE: &str = "engine";
const MAX_TEXT_CHARS: usize = 240;

/// Models are shown these comments.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumMessage,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Relation {
    /// A rule of the engine reports this class for the subject. `unknown` is a lead.
    BreaksRule,
    /// A run of the code showed a fault of this class. `unknown` is a run that did not.
    Reproduced,
    /// The instruction is given this account.
    Takes,
    /// The account is read or written as this type.
    HasType,
    /// The account must sign.
    Signs,
    /// The account's owner is compared with a program.
    OwnerChecked,
    /// A library checks the account's type tag.
    TypeChecked,
    /// The account's address is compared with another, or with a derived one.
    AddressChecked,
    /// The account holds no state before the call.
    IsNew,
    /// The instruction fails unless this condition holds.
    Requires,
    /// The account, field or argument takes part in a condition.
    Checked,
    /// The two are on opposite sides of a comparison, or must be equal.
    ComparedWith,
    /// This program's own code changes the account or field.
    Written,
    /// The subject is a part of the value that is written to the object, or paid from it.
    FlowsTo,
    /// Tokens or lamports leave the account, for the object.
    Debited,
    /// Tokens or lamports enter the account, from the object.
    Credited,
    /// The instruction calls this program.
    Calls,
    /// Every relation.
    #[strum(serialize = "*")]
    Any,
    /// Another instruction writes this field of the type.
    WrittenElsewhere,
    /// Another instruction checks this field of the type.
    CheckedElsewhere,
}

/// A subject, a relation and an object.
pub(super) type Said = (String, Relation, Option<String>);

#[derive(Default)]
pub(super) struct Record {
    pub instruction: String,
    facts: IndexMap<Said, Fact>,
    pub names: BTreeSet<String>,
    /// The field of a stored type that a name stands for.
    pub fields: BTreeMap<String, FieldId>,
}

impl Record {
    /// Of two facts on one question, the one that knows more stays.
    pub(super) fn add(&mut self, said: Said, holds: Holds, text: String, at: Option<&Location>) {
        if self.facts.get(&said).is_some_and(|known| known.holds <= holds) {
            return;
        }
        let (subject, relation, object) = said.clone();
        // No line takes part, so that moved code keeps its ids.
        let digest =
            Sha256::digest(format!("{subject}\0{relation}\0{}", object.as_deref().unwrap_or("")));
        let fact = Fact {
            id: format!("f{}", hex::encode(&digest[..4])),
            subject,
            relation: relation.to_string(),
            object,
            holds,
            text: text.chars().take(MAX_TEXT_CHARS).collect(),
            source: SOURCE.to_owned(),
            at: at.map(ToString::to_string),
        };
        self.facts.insert(said, fact);
    }

    pub(super) fn has(&self, subject: &str, relation: Relation) -> bool {
        let fact = self.facts.get(&(subject.to_owned(), relation, None));
        fact.is_some_and(|fact| fact.holds <= Holds::Sometimes)
    }

    pub(super) fn finish(mut self) -> (Vec<Fact>, BTreeSet<String>) {
        self.facts.sort_by(|one, _, other, _| one.1.cmp(&other.1));
        (self.facts.into_values().collect(), self.names)
    }
}
