//! Gives each account of a call an address in a world: by the ties that the guards state where
//! there are any, and else by choice.

use std::sync::Arc;

use fastrand::Rng;
use solana_address::Address;

use super::aim::Aim;
use super::codec::Value;
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::Guess;
use super::outline::{End, Outline};
use crate::analysis::engine::facts::{AccountId, AccountSet, Schema, Term};
use crate::execute::solana::chain::world::World;

pub(super) struct Binder<'b, 'c, 'f> {
    pub outline: &'b Outline<'c, 'f>,
    pub aim: &'b Aim,
    pub world: &'b World,
    pub draft: Draft<'c, 'f>,
    pub bound: AccountSet,
    /// The accounts whose address is a key that the actor has just made.
    pub fresh: AccountSet,
    pub random: Rng,
    /// The ties that may still give something.
    open: Vec<&'b [End<'f>; 2]>,
    /// Whether the arguments count as settled. Before, an account that is chosen gives its own.
    has_arguments: bool,
}

impl<'b, 'c, 'f> Binder<'b, 'c, 'f> {
    pub(super) fn run(outline: &'b Outline<'c, 'f>, aim: &'b Aim, world: &'b Arc<World>) -> Self {
        let mut draft = outline.draft.clone();
        draft.world = Some(world.clone());
        draft.guesses.salt = aim.guesses.salt + aim.actor as usize + 4 * world.accounts.len();
        draft.wish(Var::Elapsed, Value::Int((world.elapsed + aim.wait).into()));
        aim.firm.iter().for_each(|(var, value)| draft.fix(var.clone(), Some(value.clone())));
        for (var, value) in &aim.wished {
            draft.set(var.clone(), value.clone(), Some(0));
        }
        draft.wish_for_arguments(aim.actor, &outline.paid);
        aim.signers.iter().for_each(|it| draft.fix(Var::Signs(it), Some(true.into())));
        let (bound, fresh, has_arguments) = Default::default();
        let (random, open) = (Rng::with_seed(aim.choice), outline.ties.iter().collect());
        let mut this =
            Self { outline, aim, world, draft, bound, fresh, random, open, has_arguments };
        this.bind_all();
        // An address that holds nothing and is derived follows the arguments as they are solved.
        let is_derived =
            |id: &AccountId| this.draft.derived.borrow().contains_key(&this.draft.key(*id));
        let loose: AccountSet = this
            .bound
            .iter()
            .filter(is_derived)
            .filter(|it| this.draft.held(*it).is_none())
            .collect();
        this.draft.frozen = (this.bound - loose) | aim.pins.keys().copied().collect::<AccountSet>();
        this.draft.solve(aim.path.unwrap_or(Term::TRUE), |draft| {
            if aim.may_plant {
                draft.wish_for_state();
            }
        });
        this
    }

    fn bind_all(&mut self) {
        let (outline, aim) = (self.outline, self.aim);
        aim.pins.iter().for_each(|(account, address)| self.bind(*account, *address));
        if self.draft.guesses.pick(Guess::Omitted, 2) == 1 {
            let instruction = self.draft.facts.instruction;
            let optional = self.draft.accounts().filter(|id| instruction.account(*id).is_optional);
            optional.for_each(|account| self.bind(account, self.draft.catalog.program));
        }
        if aim.is_alone {
            outline.signers.iter().for_each(|account| self.bind(account, aim.actor.key()));
        }
        self.follow_ties();
        outline.programs.iter().for_each(|(account, key)| self.bind(*account, key.address()));
        while let Some(account) = self.youngest_record() {
            self.pick_record(account);
            self.follow_ties();
        }
        outline.signers.iter().for_each(|account| self.bind(account, aim.actor.key()));
        self.has_arguments = true;
        self.follow_ties();
        while let Some(account) = self.next_free() {
            let address = self.pick(account);
            self.bind(account, address);
            self.follow_ties();
        }
    }

    /// The first address that it is given stays.
    pub(super) fn bind(&mut self, account: AccountId, address: Address) {
        if !self.bound.has(account) {
            self.bound |= account;
            self.draft.set(Var::Key(account), address.into(), None);
        }
    }

    /// How many ties and demands on its state the account at this address would break.
    pub(super) fn clashes(&mut self, account: AccountId, address: Address) -> usize {
        self.bind(account, address);
        let clashes = self.open.iter().filter(|[one, other]| {
            (one.accounts() | other.accounts()).has(account)
                && self
                    .known(one)
                    .zip(self.known(other))
                    .is_some_and(|(one, other)| !one.is(&other))
        });
        let asked = self.outline.states.iter().filter(|it| it.0.account() == Some(account));
        let unmet =
            asked.filter(|(var, value)| !self.draft.get(&Place::number(var.clone())).is(value));
        let count = clashes.count() + unmet.count();
        self.bound = self.bound - account;
        self.draft.fix(Var::Key(account), None);
        count
    }

    /// Whether a tie will give it its address, once the accounts on the other side have one.
    pub(super) fn is_awaited(&self, account: AccountId) -> bool {
        let is_own = |end: &End| matches!(end, End::Place(it) if it.var == Var::Key(account));
        let gives = |end: &End| {
            matches!(end, End::Computed(..)) && !(end.accounts() - self.bound).is_empty()
        };
        self.open
            .iter()
            .any(|[one, other]| is_own(one) && gives(other) || is_own(other) && gives(one))
    }

    fn follow_ties(&mut self) {
        loop {
            let before = self.open.len();
            for tie @ [one, other] in std::mem::take(&mut self.open) {
                let is_done = match (self.known(one), self.known(other)) {
                    (Some(value), None) => self.give(other, value),
                    (None, Some(value)) => self.give(one, value),
                    (one, _) => one.is_some(),
                };
                self.open.extend((!is_done).then_some(tie));
            }
            if self.open.len() == before {
                return;
            }
        }
    }

    fn known(&self, end: &End) -> Option<Value> {
        match end {
            End::Computed(term, accounts, has_arguments) => {
                let is_known =
                    (*accounts - self.bound).is_empty() && (self.has_arguments || !has_arguments);
                is_known.then(|| self.draft.value(*term))?
            }
            End::Place(place) => {
                let is_known = match &place.var {
                    Var::Key(account) => self.bound.has(*account),
                    var => self.draft.firmness(var) > 0,
                };
                is_known.then(|| self.draft.get(place))
            }
        }
    }

    /// False if it cannot take the value yet.
    fn give(&mut self, end: &End, value: Value) -> bool {
        match end {
            End::Place(Place { var: Var::Key(account), .. }) => {
                self.bind(*account, value.address())
            }
            End::Place(place) => {
                self.draft.set(place.var.clone(), value, None);
                // The account that is chosen for it later has to agree.
                return place.var.account().is_none_or(|it| self.bound.has(it));
            }
            End::Computed(term, ..) => return self.give_seeds(*term, value.address()).is_some(),
        }
        true
    }

    /// An address that was derived before tells what its seeds are.
    fn give_seeds(&mut self, derived: Term, address: Address) -> Option<()> {
        let (terms, _) = self.draft.seeds_and_bump(derived)?;
        let seeds = self.world.seeds.get(&address).filter(|it| it.len() == terms.len())?;
        for (term, seed) in terms.iter().zip(seeds.iter()) {
            let Some(place) = self.draft.place(*term) else { continue };
            let value = Value::Bytes(seed.clone());
            match (&place.var, place.schema) {
                (Var::Part(Buffer::Input, ..), Schema::Int { .. }) => {
                    // As a seed, its bytes may have been in the other order.
                    let bytes = self.draft.seed(Value::Int(value.int()?), Some(seed.len()));
                    self.draft.fix(place.var, Value::Bytes(bytes).int().map(Value::Int));
                }
                (Var::Part(Buffer::Input, ..) | Var::Raw(Buffer::Input, ..), _) => {
                    self.draft.fix(place.var, Some(value));
                }
                _ => drop(self.give(&End::Place(place), value)),
            }
        }
        Some(())
    }
}
