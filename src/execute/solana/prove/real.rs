//! The tampering that a finding reports, with accounts that the program's own instructions made.

use std::sync::Arc;

use solana_address::Address;

use super::changed::Changed;
use crate::analysis::engine::facts::AccountId;
use crate::analysis::rules::Tampering;
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::world::{Held, World};
use crate::execute::solana::player::{Player, Tried};

const MAX_TWINS: usize = 4;

/// `control` succeeded in `world`. Those that need no other account are not among them.
pub(super) fn changes(
    player: &mut Player,
    control: &Tried,
    world: &Arc<World>,
    tampering: &Tampering,
) -> Vec<Changed> {
    let call = &control.built.step.call;
    let own = |account: AccountId| control.built.draft.key(account);
    // The program's state stays as it is in the control. All else follows from the change.
    let is_state = |address: Address| world.record(address).is_some() || world.is_vault(address);
    let state = call.roles.iter().filter(|it| is_state(it.address));
    let state: Vec<_> = state.filter_map(|role| Some((role.account?, role.address))).collect();
    let mut with = |account: AccountId, other: Address| {
        let mut plain = control.built.step.clone();
        let person = Person::of(other);
        if let Some(role) = plain.call.role_mut(account) {
            (role.address, role.signs) = (other, role.signs && person.is_some());
        }
        plain.by =
            person.filter(|_| call.role(account).is_some_and(|it| it.signs)).unwrap_or(plain.by);
        let mut aim = Aim { actor: plain.by, ..control.aim.clone() };
        aim.pins.extend(state.iter().copied().chain([(account, other)]));
        let fitted = player.build(&aim, world).step;
        // A guard that gives the account its old address back has not been tried.
        let is_changed = fitted.call.role(account).is_some_and(|it| it.address == other);
        is_changed
            .then_some(fitted)
            .into_iter()
            .chain([plain])
            .map(Changed::from)
            .collect::<Vec<_>>()
    };
    let others = |account: AccountId, fits: &dyn Fn(&Held, &Held) -> bool| {
        let Some(held) = control.ran.before.get(own(account)) else { return Vec::new() };
        let all =
            world.iter().rev().filter(|(address, other)| !call.has(*address) && fits(held, other));
        all.map(|it| it.0).take(MAX_TWINS).collect()
    };
    let mut each = |account, others: Vec<Address>| {
        others.into_iter().flat_map(|it| with(account, it)).collect::<Vec<_>>()
    };
    let differ_in = |field: &str, own: &Held, other: &Held| {
        let pair = own.holding().zip(other.holding());
        pair.is_some_and(|(own, other)| {
            if field == "mint" {
                own.mint != other.mint && own.owner == other.owner
            } else {
                own.mint == other.mint && own.owner != other.owner
            }
        })
    };
    match *tampering {
        Tampering::Retyped(account) => each(
            account,
            others(account, &|own, other| own.owner == other.owner && own.ty != other.ty),
        ),
        Tampering::Swapped(accounts, _) => Vec::from_iter(accounts.iter().flat_map(|account| {
            let twins = match control.ran.before.get(own(account)).and_then(|it| it.ty.as_ref()) {
                None => vec![Person::Outsider.key()],
                Some(_) if world.holding(own(account)).is_some() => {
                    others(account, &|own, other| differ_in("owner", own, other))
                }
                Some(_) => others(account, &|own, other| own.ty == other.ty),
            };
            each(account, twins)
        })),
        Tampering::Reissued(account, field) => {
            each(account, others(account, &|own, other| differ_in(field, own, other)))
        }
        Tampering::Twice(first, second) => [(first, second), (second, first)]
            .into_iter()
            .flat_map(|(kept, other)| each(other, vec![own(kept)]))
            .collect(),
        Tampering::TakenOver(account) | Tampering::Reset(account) => {
            let is_taken = matches!(tampering, Tampering::TakenOver(_));
            let actors =
                is_taken.then_some(Person::Outsider).into_iter().chain([control.built.step.by]);
            let again = actors.map(|actor| {
                let mut aim = control.aim.again(actor, 0).alone();
                aim.pins.insert(account, own(account));
                let mut step = player.build(&aim, &control.ran.after).step;
                // Only its creation needed the account's own key.
                step.call.role_mut(account).into_iter().for_each(|role| role.signs = false);
                Changed::repeat(
                    step,
                    control.built.draft.facts.name(account),
                    actor == Person::Outsider,
                )
            });
            again.collect()
        }
        Tampering::Unsigned(_) | Tampering::Forged(_) | Tampering::Program(_) => Vec::new(),
    }
}
