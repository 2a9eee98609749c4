//! The tampering that a finding reports, where every account is planted and so can be anything.

use solana_address::Address;

use super::changed::Changed;
use crate::analysis::engine::derive::{Change, Effect};
use crate::analysis::engine::facts::{AccountId, AccountSet};
use crate::analysis::rules::Tampering;
use crate::execute::solana::calls::codec::{Value, overlay};
use crate::execute::solana::calls::draft::{Buffer, Draft, Var};
use crate::execute::solana::chain::step::{Planted, Step};
use crate::execute::solana::chain::well_known::{self, TOKEN_ACCOUNT};

const MAX_OTHER_TYPES: usize = 4;

/// A draft of the honest call, and that call, which succeeded.
pub(super) struct Control<'c, 'f> {
    pub draft: &'c Draft<'c, 'f>,
    pub step: &'c Step,
    pub effect: &'c Effect<'f>,
}

impl<'f> Control<'_, 'f> {
    /// The likeliest to succeed comes first. Those that need no other account are not among them.
    pub(super) fn changes(&self, tampering: &Tampering) -> Vec<Changed> {
        let all = |steps: Vec<Step>| steps.into_iter().map(Changed::from).collect();
        match *tampering {
            Tampering::Retyped(account) => self.retyped(account),
            Tampering::Swapped(accounts, _) => all(self.swapped(accounts, None)),
            Tampering::Reissued(account, field) => all(self.swapped(account.into(), Some(field))),
            Tampering::Twice(first, second) => {
                all([(first, second), (second, first)].map(|pair| self.twice(pair)).into())
            }
            Tampering::TakenOver(account) => {
                let again = |(is_stranger, salt)| {
                    Changed::repeat(
                        self.again(account, is_stranger, salt),
                        self.draft.facts.name(account),
                        is_stranger,
                    )
                };
                [(true, 1), (true, 0), (false, 1)].map(again).into()
            }
            Tampering::Reset(account) => {
                let mut draft = self.draft.clone();
                draft.make_used(account, self.effect, tampering);
                all(vec![draft.planted_step(None)])
            }
            Tampering::Unsigned(_) | Tampering::Forged(_) | Tampering::Program(_) => Vec::new(),
        }
    }

    fn new_address(&self, account: AccountId) -> Address {
        well_known::wallet(&format!("another {}", self.draft.key(account)))
    }

    /// The control, with a copy at another address in the account's place.
    fn with_copy(&self, account: AccountId, change: impl FnOnce(&mut Planted)) -> Step {
        let (mut step, address) = (self.step.clone(), self.new_address(account));
        if let Some(original) = self.step.planted_at(self.draft.key(account)) {
            let mut copy = Planted { address, ..original.clone() };
            change(&mut copy);
            step.planted.push(copy);
        }
        step.call.role_mut(account).into_iter().for_each(|role| role.address = address);
        step
    }

    /// The other type keeps its size and tags. The caller is taken to choose its other fields.
    fn retyped(&self, account: AccountId) -> Vec<Changed> {
        let Draft { catalog, facts, .. } = self.draft;
        let own = catalog.name_of(facts, account);
        let is_stored =
            |name: &str| catalog.program_facts.is_own(&name.into()) || name.starts_with("raw ");
        let tags = |name: &str| {
            let marks = catalog.forms.get(name).into_iter().flat_map(|form| &form.marks);
            marks
                .filter(|mark| mark.is_tag)
                .map(|mark| (mark.start, &mark.bytes))
                .collect::<Vec<_>>()
        };
        let others = catalog.forms.iter().filter(|(name, _)| {
            // Raw bytes are told apart by nothing but their tags.
            let is_other =
                !name.starts_with("raw ") || !tags(name).is_empty() && tags(name) != tags(&own);
            **name != own && is_stored(name) && is_other
        });
        let changed = others.take(MAX_OTHER_TYPES).map(|(name, form)| Changed {
            step: self.with_copy(account, |copy| {
                let size = form.lengths.iter().copied().filter(|it| *it >= form.size).min();
                let is_sized = form.size > 0
                    && form.leaves.last().is_some_and(|it| it.start + it.length + 8 > form.size);
                if is_sized {
                    copy.data.resize(size.unwrap_or(form.size), 0);
                }
                tags(name).into_iter().for_each(|(start, tag)| overlay(&mut copy.data, start, tag));
            }),
            wording: Some(format!(
                "`{}` is a `{}` account",
                facts.name(account),
                name.trim_start_matches("raw ")
            )),
            is_repeat: false,
        });
        changed.collect()
    }

    /// What a caller cannot make anew: the program's state, and whatever the effect puts at stake.
    fn given(&self) -> AccountSet {
        let draft = self.draft;
        let at_stake = match &self.effect.change {
            Change::Write { account, .. } => (*account).into(),
            Change::Pay(payment) if payment.is_by_program => payment.from,
            _ => AccountSet::default(),
        };
        let is_state =
            |account: &AccountId| draft.holds_data(*account) && !draft.is_token(*account);
        (draft.accounts().filter(is_state).collect::<AccountSet>() | at_stake) - draft.blank
    }

    /// First with the wallets and token accounts that go with the new ones, then without them.
    fn swapped(&self, accounts: AccountSet, field: Option<&str>) -> Vec<Step> {
        let mut draft = self.draft.clone();
        draft.frozen = self.given() - accounts;
        for account in accounts.iter() {
            draft.set(Var::Key(account), self.new_address(account).into(), None);
            let stranger = well_known::wallet(&format!("another {}", field.unwrap_or("holder")));
            let place = draft.field(account, field.unwrap_or("owner"));
            match place.filter(|_| draft.is_a(account, TOKEN_ACCOUNT)) {
                Some(place) if field.is_some() => drop(draft.set(place.var, stranger.into(), None)),
                Some(place) => draft.wish(place.var, stranger.into()),
                None => {}
            }
        }
        let plain = self.beside_control(draft.planted_step(None));
        let is_changed = |draft: &Draft, account: AccountId| match field
            .and_then(|it| draft.field(account, it))
        {
            Some(place) => draft.get(&place) != self.draft.get(&place),
            None => draft.key(account) != self.draft.key(account),
        };
        let fitted =
            self.fitted(&mut draft).filter(|_| accounts.iter().all(|it| is_changed(&draft, it)));
        fitted.into_iter().chain([plain]).collect()
    }

    /// Repairs the draft. An account whose content must differ from the control's is another one.
    fn fitted(&self, draft: &mut Draft<'_, 'f>) -> Option<Step> {
        for _ in 0..3 {
            draft.solve(self.effect.event.path, |_| {});
            let step = draft.planted_step(None);
            let clashes = |account: &AccountId| {
                let [old, new] = [self.step, &step].map(|it| it.planted_at(draft.key(*account)));
                old.zip(new).is_some_and(|(old, new)| old != new)
            };
            let clashing: Vec<_> = draft.accounts().filter(clashes).collect();
            if clashing.is_empty() {
                return Some(self.beside_control(step));
            }
            for account in clashing {
                draft.set(Var::Key(account), self.new_address(account).into(), None);
            }
        }
        None
    }

    /// All of the control's accounts are there too, as they were.
    fn beside_control(&self, step: Step) -> Step {
        let is_old = |address| self.step.call.roles.iter().any(|role| role.address == address);
        let added = step.planted.into_iter().filter(|it| !is_old(it.address));
        Step { planted: self.step.planted.iter().cloned().chain(added).collect(), ..step }
    }

    fn twice(&self, pair @ (kept, _): (AccountId, AccountId)) -> Step {
        let mut draft = self.draft.clone();
        (draft.twice, draft.frozen) = (Some(pair), self.given() | kept);
        draft.memo.get_mut().clear();
        let plain = self.beside_control(draft.planted_step(None));
        self.fitted(&mut draft).unwrap_or(plain)
    }

    fn again(&self, account: AccountId, is_stranger: bool, salt: usize) -> Step {
        let mut draft = self.draft.clone();
        (draft.frozen, draft.guesses.salt) = (self.given() | account, salt);
        let people = draft.facts.on_every_path().signers | draft.facts.recorded;
        for person in people.iter().filter(|it| is_stranger && !self.draft.holds_data(*it)) {
            draft.set(Var::Key(person), self.new_address(person).into(), None);
            // No repair may make the stranger an authority again.
            if draft.facts.on_every_path().signers.has(person) {
                draft.frozen |= person;
            }
        }
        draft.memo.get_mut().clear();
        draft.solve(self.effect.event.path, |_| {});
        let mut step = self.beside_control(draft.planted_step(None));
        // Only its creation needed the account's own key.
        step.call.role_mut(account).into_iter().for_each(|role| role.signs = false);
        step
    }
}

impl Draft<'_, '_> {
    /// The same call, on an account that other instructions have worked on.
    fn make_used(&mut self, account: AccountId, effect: &Effect, tampering: &Tampering) {
        self.blank = self.blank - account;
        self.values.retain(|var, _| match var {
            Var::Part(buffer, ..) | Var::Raw(buffer, ..) => *buffer != Buffer::Account(account),
            _ => true,
        });
        self.set(Var::IsNew(account), Value::Int(0), None);
        self.set(Var::Signs(account), Value::Int(0), None);
        self.fill(effect, tampering);
    }
}
