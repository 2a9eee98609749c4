//! The rule that leaves a mutant out. `eval/README.md` states it in words.

use strum::Display;

use super::facts::{Fact, Guard, Trace};
use super::places::Place;
use crate::base::finding::Class;

const PINNED_PROGRAMS: [&str; 3] = ["token", "system", "ata_"];
const SYSVARS: [&str; 4] = ["sysvar", "instructions", "rent", "clock"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub(super) enum Exclusion {
    #[strum(to_string = "the runtime demands the signature")]
    SignatureDemanded,
    #[strum(to_string = "the signer's key is never tested")]
    NoAuthority,
    #[strum(to_string = "another guard, or the token program, tests the same")]
    Repeated,
    #[strum(to_string = "seeds or a fixed address imply it")]
    Pinned,
    #[strum(to_string = "the account is otherwise unused")]
    Unused,
    #[strum(to_string = "the account is written, so the runtime tests its owner")]
    Written,
    #[strum(to_string = "the library tests this program or sysvar itself")]
    TestedByLibrary,
    #[strum(to_string = "the program is only passed on, never called")]
    NeverCalled,
}

/// What the instruction still says once a guard is gone.
struct Rest<'a>(Vec<&'a Fact>);

/// The class of the fault that taking the guard out leaves, or why it leaves none.
pub(super) fn harm(guard: &Guard, trace: &Trace) -> Result<Class, Exclusion> {
    let others = trace.guards.iter().filter(|other| other.edit != guard.edit);
    let rest = Rest(trace.facts.iter().chain(others.map(|other| &other.ensures)).collect());
    match &guard.ensures {
        Fact::Signs(account) => rest.without_signature(account),
        Fact::Owned(account) => rest.without_owner(account),
        Fact::Equal(account, other) if account.is_account() => rest.without_key(account, other),
        Fact::Equal(other, account) => rest.without_key(account, other),
        Fact::Derived(account, _) => rest.without_key(account, &Place::value("derived address")),
        _ => Err(Exclusion::Unused),
    }
}

fn unless(applies: bool, exclusion: Exclusion) -> Result<(), Exclusion> {
    if applies { Err(exclusion) } else { Ok(()) }
}

impl Rest<'_> {
    fn without_signature(&self, account: &Place) -> Result<Class, Exclusion> {
        unless(
            self.holds_for_equal(account, Fact::SignatureDemanded),
            Exclusion::SignatureDemanded,
        )?;
        unless(self.holds_for_equal(account, Fact::Signs), Exclusion::Repeated)?;
        let is_tested = self.0.iter().any(|fact| match fact {
            Fact::Equal(left, right) => left == account || right == account,
            Fact::Derived(_, seeds) => seeds.contains(account),
            Fact::Tested(place) => place == account,
            _ => false,
        });
        unless(!is_tested, Exclusion::NoAuthority)?;
        Ok(Class::MissingSigner)
    }

    fn without_owner(&self, account: &Place) -> Result<Class, Exclusion> {
        unless(self.holds_for_equal(account, Fact::Written), Exclusion::Written)?;
        unless(self.holds_for_equal(account, Fact::Owned), Exclusion::Repeated)?;
        unless(self.holds_for_equal(account, Fact::GivenToTokenProgram), Exclusion::Repeated)?;
        let is_pinned = self.equals(account).iter().any(|other| !other.is_account());
        unless(is_pinned || self.seeds_of(account).is_some(), Exclusion::Pinned)?;
        unless(!self.reads(account), Exclusion::Unused)?;
        Ok(Class::MissingOwnerCheck)
    }

    fn without_key(&self, account: &Place, other: &Place) -> Result<Class, Exclusion> {
        let holder = &other.root();
        unless(self.equals(account).contains(other), Exclusion::Repeated)?;
        let derives = |address, from: &Place| {
            self.seeds_of(address)
                .is_some_and(|seeds| seeds.iter().any(|seed| seed.root() == *from))
        };
        let is_fixed = self.equals(account).iter().any(Place::is_constant)
            || self
                .seeds_of(account)
                .is_some_and(|seeds| seeds.is_empty() || !other.lies_in_account());
        unless(
            is_fixed || derives(account, holder) || derives(holder, account),
            Exclusion::Pinned,
        )?;

        let signs = self.0.contains(&&Fact::Signs(account.clone()));
        let is_signed_for = !signs && self.0.contains(&&Fact::SignatureDemanded(account.clone()));
        unless(is_signed_for, Exclusion::SignatureDemanded)?;
        // A signer's role is to be compared, so one comparison is use enough for both sides.
        let is_idle_holder = holder.lies_in_account() && !self.uses(holder);
        let is_sole_tie = signs && self.equals(account).len() == 1;
        unless(!signs && !self.uses(account) || is_idle_holder && !is_sole_tie, Exclusion::Unused)?;

        let is_named = |parts| account.is_named(parts) || other.is_named(parts);
        if other.is_constant() && other.is_named(&SYSVARS) {
            let is_read_raw = self.places().any(|own| own.root() == *account && own.is_raw_data());
            unless(!is_read_raw, Exclusion::TestedByLibrary)?;
            Ok(Class::SysvarSpoofing)
        } else if is_named(&["program"]) {
            unless(is_named(&PINNED_PROGRAMS), Exclusion::TestedByLibrary)?;
            unless(!self.holds_for_equal(account, Fact::Called), Exclusion::NeverCalled)?;
            Ok(Class::ArbitraryCpi)
        } else {
            Ok(Class::AccountDataMismatch)
        }
    }

    /// `place`, and all that a chain of comparisons makes equal to it.
    fn equals(&self, place: &Place) -> Vec<Place> {
        let (mut found, mut next) = (vec![place.clone()], 0);
        while let Some(known) = found.get(next).cloned() {
            for fact in &self.0 {
                let other = match fact {
                    Fact::Equal(left, right) if *left == known => right,
                    Fact::Equal(left, right) if *right == known => left,
                    _ => continue,
                };
                if !found.contains(other) {
                    found.push(other.clone());
                }
            }
            next += 1;
        }
        found
    }

    fn holds_for_equal(&self, place: &Place, fact: fn(Place) -> Fact) -> bool {
        self.equals(place).into_iter().any(|equal| self.0.contains(&&fact(equal)))
    }

    /// `None` if the address is not derived. Seeds gathered in a variable are spelled out.
    fn seeds_of(&self, place: &Place) -> Option<Vec<Place>> {
        let direct = |address: &Place| {
            self.0.iter().find_map(|fact| match fact {
                Fact::Derived(own, seeds) if own == address => Some(seeds.clone()),
                _ => None,
            })
        };
        let seeds = self.equals(place).iter().find_map(direct)?;
        let spelled_out =
            |seed: Place| direct(&seed).filter(|_| !seed.is_account()).unwrap_or(vec![seed]);
        Some(seeds.into_iter().flat_map(spelled_out).collect())
    }

    fn uses(&self, account: &Place) -> bool {
        self.places().any(|place| place.root() == *account)
    }

    fn reads(&self, account: &Place) -> bool {
        self.places().any(|place| place.root() == *account && place.is_data())
    }

    fn places(&self) -> impl Iterator<Item = &Place> {
        self.0.iter().flat_map(|fact| match fact {
            Fact::Signs(_) | Fact::Owned(_) => Vec::new(),
            Fact::Equal(left, right) => vec![left, right],
            Fact::Derived(_, seeds) => seeds.iter().collect(),
            Fact::SignatureDemanded(place)
            | Fact::GivenToTokenProgram(place)
            | Fact::Called(place)
            | Fact::Written(place)
            | Fact::Tested(place)
            | Fact::Used(place) => vec![place],
        })
    }
}
