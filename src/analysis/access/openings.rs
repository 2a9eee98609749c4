//! Which lost guards open an instruction to other callers or other accounts.

use std::collections::BTreeSet;

use super::guard_kind::GuardKind;
use super::instruction::AccountMap;
use super::renames::Names;
use super::{Guard, InstructionMap};
use crate::analysis::engine::facts::{Name, Phrase};

/// Programs move to `Clock::get()` and leave the account in place. A rule covers a forged one.
const SYSVARS: [&str; 2] = ["clock::id", "rent::id"];

/// One instruction, before and after.
pub(super) struct Openings<'m> {
    before: &'m InstructionMap,
    after: &'m InstructionMap,
    names: &'m Names<'m>,
    gained: Vec<&'m Guard>,
}

/// One side of an equality.
#[derive(PartialEq)]
enum Side<'p> {
    /// An account's address.
    Key(&'p Name),
    Stored(&'p Name),
    /// A derived address, or the result of a call.
    Computed,
    Fixed,
    /// An argument, a tag, or the mark of a key that is not set.
    Other,
}

impl<'m> Openings<'m> {
    pub(super) fn new(
        before: &'m InstructionMap,
        after: &'m InstructionMap,
        names: &'m Names<'m>,
        gained: &[(&Phrase, &'m Guard)],
    ) -> Self {
        Self { before, after, names, gained: gained.iter().map(|(_, guard)| *guard).collect() }
    }

    /// `weaker` is the same guard in the new version, if it still holds on some paths.
    pub(super) fn is_opened_by(&self, lost: &Guard, weaker: Option<&Guard>) -> bool {
        if lost.kind == GuardKind::Signer {
            return !self.was_one_choice(lost);
        }
        // On some paths, equal numbers are mostly the condition of a search.
        is_tie(lost)
            && (lost.always || lost.kind != GuardKind::Value)
            && !self.goes_with_its_account(lost)
            && !self.goes_with_a_call(lost, weaker)
            && !self.was_one_choice(lost)
            && !self.is_restated(lost)
            && !self.is_kept_in_list(lost)
    }

    /// Whether the guard was one of several that would do, and only the others remain.
    fn was_one_choice(&self, lost: &Guard) -> bool {
        let subject = lost.accounts.first().map(|name| self.names.account(name));
        let is_alike = |guard: &&Guard| guard.kind == lost.kind;
        let was_a_choice = |guard: &Guard| {
            let old = self.before.guards.iter().filter(is_alike).filter(|old| !old.always);
            old.map(|old| self.names.key(&self.names.updated(&old.condition)))
                .any(|old| old == self.names.key(&guard.condition))
        };
        let mut remaining = self.after.guards.iter().filter(is_alike);
        !lost.always
            && (self
                .gained
                .iter()
                .copied()
                .filter(is_alike)
                .any(|it| it.always && was_a_choice(it))
                || remaining.any(|it| is_tie(it) && it.accounts.first() == subject.as_ref()))
    }

    /// Whether it pinned an account that is no longer taken, and no signer that still is.
    fn goes_with_its_account(&self, lost: &Guard) -> bool {
        let is_gone = |name: &Name| {
            // `_oracle` only keeps the place of an account that is no longer read.
            let is_idle = |(old, new): &(&AccountMap, &AccountMap)| {
                old.name == *name && new.name == format!("_{name}") && !new.changed
            };
            let accounts = &self.names.accounts;
            accounts.removed.iter().any(|it| it.name == *name) || accounts.pairs.iter().any(is_idle)
        };
        lost.accounts.first().is_some_and(is_gone)
            && lost.accounts.iter().all(|name| is_gone(name) || !self.signs(name))
    }

    /// Whether it is what a called program asks of its accounts, and so holds where it is needed.
    fn goes_with_a_call(&self, lost: &Guard, weaker: Option<&Guard>) -> bool {
        weaker.unwrap_or(lost).is_of_payment && !lost.accounts.iter().any(|name| self.signs(name))
    }

    /// Whether a new guard ties the same accounts, as after a change to the order of seeds, or
    /// the move of a field into another part of its type.
    fn is_restated(&self, lost: &Guard) -> bool {
        let accounts: Vec<_> = lost.accounts.iter().map(|name| self.names.account(name)).collect();
        let is_computed =
            |guard: &Guard| sides(guard).is_some_and(|it| it.contains(&Side::Computed));
        let is_like = |gained: &&&Guard| {
            gained.kind == lost.kind
                && is_tie(gained)
                && (gained.always || !lost.always)
                && (is_computed(lost)
                    || is_computed(gained)
                    || last_fields(lost) == last_fields(gained))
        };
        lost.kind == GuardKind::Address
            && self.gained.iter().filter(is_like).any(|gained| {
                gained.accounts.first().is_some_and(|subject| accounts.contains(subject))
                    && accounts.iter().all(|name| gained.accounts.contains(name))
            })
    }

    /// Remaining accounts are named by whichever variable holds them, and one name may stand for
    /// several. So only a guard on every path counts, and where there are several names, any of
    /// them may have it on any path.
    fn is_kept_in_list(&self, lost: &Guard) -> bool {
        let is_listed = |version: &InstructionMap, name: &Name| {
            version.account(name).is_some_and(|account| account.remaining)
        };
        let nameless = |version, guard: &Guard| {
            guard.condition.renamed(&|leaf| match leaf {
                Phrase::Account(name) if is_listed(version, name) => Phrase::word("_"),
                other => other.clone(),
            })
        };
        let key = self.names.key(&self.names.updated(&nameless(self.before, lost)));
        let has_several = self.after.accounts.iter().filter(|it| it.remaining).count() > 1;
        let is_same = |guard: &Guard| {
            (guard.always || has_several) && self.names.key(&nameless(self.after, guard)) == key
        };
        lost.accounts.iter().any(|name| is_listed(self.before, name))
            && (!lost.always || self.after.guards.iter().any(is_same))
    }

    fn signs(&self, account: &Name) -> bool {
        self.before.signers.iter().any(|signer| signer.account == *account)
    }
}

/// Whether it names an account's owner, or binds an account to another or to a fixed address.
fn is_tie(guard: &Guard) -> bool {
    use Side::*;
    let Some(sides) = sides(guard) else { return false };
    match sides {
        _ if guard.kind == GuardKind::Owner => true,
        [Key(one) | Stored(one), Key(other) | Stored(other)] => one != other,
        [Key(_) | Stored(_), Computed | Fixed] | [Computed | Fixed, Key(_) | Stored(_)] => {
            guard.kind == GuardKind::Address
        }
        [Computed, Computed] => guard.kind == GuardKind::Address && guard.accounts.len() > 1,
        _ => false,
    }
}

/// The name that each stored side of a relation ends in.
fn last_fields(guard: &Guard) -> BTreeSet<&Name> {
    let sides = guard.condition.relation().into_iter().flat_map(|(left, _, right)| [left, right]);
    let last = sides.filter_map(|side| match side.leaves().pop()? {
        Phrase::Field { name, .. } | Phrase::Word(name) | Phrase::Label(name) => Some(name),
        _ => None,
    });
    last.collect()
}

fn sides(guard: &Guard) -> Option<[Side<'_>; 2]> {
    let (left, Phrase::EQUALS, right) = guard.condition.relation()? else { return None };
    Some([left, right].map(side))
}

fn side(phrase: &Phrase) -> Side<'_> {
    let text = phrase.to_string().to_lowercase();
    match phrase.leaves()[..] {
        [Phrase::Account(name)] if text.ends_with(".key()") && text.matches('(').count() == 1 => {
            Side::Key(name)
        }
        _ if text.contains('(') => Side::Computed,
        // A single byte is a tag.
        [Phrase::Account(_), Phrase::Word(at)] if at.parse::<u32>().is_ok() => Side::Other,
        [Phrase::Account(name), ..] => Side::Stored(name),
        [Phrase::Label(name), ..] if name.starts_with(char::is_lowercase) => Side::Other,
        _ if SYSVARS.iter().any(|sysvar| text.ends_with(sysvar)) => Side::Other,
        _ if text == "default" || text.starts_with('"') || text.ends_with("discriminator") => {
            Side::Other
        }
        _ => Side::Fixed,
    }
}
