//! Where an instruction treats a stored field otherwise than its siblings do.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Record, Relation};
use crate::analysis::engine::derive::FieldId;
use crate::base::debate::Holds;

const MAX_NAMED_SIBLINGS: usize = 4;

/// The instructions that check or write each field.
pub(super) struct Elsewhere(BTreeMap<(FieldId, Relation), BTreeSet<String>>);

impl Elsewhere {
    const PAIRS: [(Relation, Relation); 2] = [
        (Relation::Checked, Relation::CheckedElsewhere),
        (Relation::Written, Relation::WrittenElsewhere),
    ];

    pub(super) fn among(records: &[Record]) -> Self {
        let mut users: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for record in records {
            for (name, field) in &record.fields {
                for (relation, _) in Self::PAIRS.into_iter().filter(|(it, _)| record.has(name, *it))
                {
                    users
                        .entry((field.clone(), relation))
                        .or_default()
                        .insert(record.instruction.clone());
                }
            }
        }
        Self(users)
    }

    /// Only where the instruction differs from its siblings.
    pub(super) fn add_to(&self, record: &mut Record) {
        for (name, field) in record.fields.clone() {
            for (here, there) in Self::PAIRS {
                let users = self.0.get(&(field.clone(), here)).filter(|_| !record.has(&name, here));
                let others =
                    users.into_iter().flatten().filter(|user| **user != record.instruction);
                let named: Vec<_> =
                    others.take(MAX_NAMED_SIBLINGS).map(|it| format!("`{it}`")).collect();
                if !named.is_empty() {
                    record.add(
                        (name.clone(), there, None),
                        Holds::Always,
                        format!("by {}", named.join(", ")),
                        None,
                    );
                }
            }
        }
    }
}
