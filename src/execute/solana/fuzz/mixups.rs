//! Tells from a call's accounts alone whether one of them has no business there.

use solana_address::Address;

use crate::analysis::engine::facts::Name;
use crate::base::finding::Class;
use crate::execute::solana::chain::history::Moment;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::Role;
use crate::execute::solana::chain::well_known::{MINT, STRANGERS_PROGRAM};
use crate::execute::solana::stage::Stage;

#[derive(Clone)]
pub(super) struct Mixup {
    pub role: Role,
    pub class: Class,
    /// Such as "is a forged copy".
    pub flaw: String,
}

/// With the instruction that took it.
pub(super) fn first_mixup<'m>(
    stage: &Stage,
    mut moments: impl Iterator<Item = &'m Moment>,
) -> Option<(usize, Mixup)> {
    moments.find_map(|it| Some((it.step.call.instruction?, mixup(stage, it)?)))
}

pub(super) fn mixup(stage: &Stage, Moment { step, ran, .. }: &Moment) -> Option<Mixup> {
    let (call, world) = (&step.call, &*ran.before);
    let facts = stage.facts(call.instruction?);
    let records: Vec<_> =
        call.roles.iter().filter(|it| world.record(it.address).is_some()).collect();
    let type_of = |address: Address| world.get(address).and_then(|held| held.ty.as_ref());
    let wrong_parent = |role: &Role| {
        let is_vault = world.record(role.address).is_none();
        let is_kept = world.is_vault(role.address)
            || world.get(role.address).is_some_and(|it| {
                it.is_record() || it.ty.is_none() && world.seeds.contains_key(&role.address)
            });
        let hangs_on = |parent| {
            world.names(role.address, parent) || is_vault && world.names(parent, role.address)
        };
        let parent = records.iter().filter(|_| is_kept).find(|parent| {
            let alike = || type_of(parent.address).into_iter().flat_map(|ty| world.of_type(ty));
            type_of(parent.address) != type_of(role.address)
                && !alike().any(|it| call.has(it) && world.are_tied(role.address, it))
                && alike().any(hangs_on)
        })?;
        Some(format!("belongs to another account than `{}`", parent.name))
    };
    let not_named = |role: &Role| {
        let is_tied = |it: Address| match world.record(it) {
            Some(_) => world.are_tied(it, role.address),
            None => ran.after.record(it).is_some() && ran.after.names(it, role.address),
        };
        let is_known = call.addresses().any(|it| it != role.address && is_tied(it));
        // Many people sign for calls on a record that others hang on, whatever they are called.
        let is_shared = |it: Address| {
            world.get(it).is_some_and(|it| it.maker == Person::Admin)
                || world.iter().any(|(other, held)| held.is_record() && world.names(other, it))
        };
        let holder = records
            .iter()
            .filter(|it| !is_known && role.is_writable && !(role.signs && is_shared(it.address)))
            .find(|holder| {
                let Some((held, ty)) = world.get(holder.address).zip(type_of(holder.address))
                else {
                    return false;
                };
                let is_called = |field: &Name| {
                    stage.catalog_of(held).is_some_and(|it| it.is_called(ty, field, &role.name))
                };
                let leaves = stage.leaves(held);
                let mut named =
                    leaves.iter().filter(|leaf| leaf.is_key() && is_called(&leaf.field()));
                // A field that the call fills is not one that it should have checked.
                named.any(|leaf| {
                    let old = leaf.read(&held.data);
                    old.int().is_none()
                        && ran.after.get(holder.address).is_none_or(|it| leaf.read(&it.data) == old)
                })
            })?;
        Some(format!("is not the account that `{}` names", holder.name))
    };
    let is_worthless = |role: &Role| {
        let mint = world.holding(role.address).map_or(role.address, |it| it.mint);
        world.get(mint).is_some_and(|it| it.is_a(MINT) && it.maker == Person::Outsider)
            && !records.iter().any(|it| world.are_tied(it.address, mint))
            && records
                .iter()
                .any(|it| world.get(it.address).is_some_and(|it| it.maker != Person::Outsider))
    };
    call.roles.iter().find_map(|role| {
        let held = world.get(role.address);
        let expected = facts.types(role.account?);
        let is_twice =
            records.iter().any(|it| it.address == role.address && it.account != role.account);
        let (class, flaw) = match held.filter(|it| it.is_record()).and_then(|it| it.ty.as_ref()) {
            _ if role.address == STRANGERS_PROGRAM => {
                (Class::ArbitraryCpi, "is the caller's own program".to_owned())
            }
            _ if held.is_some_and(|it| it.owner == STRANGERS_PROGRAM) => {
                (Class::MissingOwnerCheck, "is a forged copy".to_owned())
            }
            Some(ty)
                if !expected.is_empty() && !expected.contains(ty) && !ty.starts_with("raw") =>
            {
                (Class::TypeConfusion, format!("is a `{ty}`"))
            }
            Some(_) if is_twice => (Class::DuplicateMutableAccounts, "is passed twice".to_owned()),
            _ if is_worthless(role) => {
                (Class::AccountDataMismatch, "is of a mint that the caller made".to_owned())
            }
            _ => (Class::AccountDataMismatch, wrong_parent(role).or_else(|| not_named(role))?),
        };
        Some(Mixup { role: role.clone(), class, flaw })
    })
}
