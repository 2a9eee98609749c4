//! Steps as sentences: who calls what, and whose balances change.

use std::time::Duration;

use solana_address::Address;

use crate::execute::solana::calls::codec::Value;
use crate::execute::solana::chain::genesis;
use crate::execute::solana::chain::history::History;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::runner::Ran;
use crate::execute::solana::chain::step::{Role, Sort, Step};
use crate::execute::solana::chain::wealth::SOL;
use crate::execute::solana::chain::well_known::STRANGERS_PROGRAM;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::stage::Stage;

const MAX_ARGUMENTS: usize = 6;

pub(crate) struct Story<'s, 'f> {
    pub stage: &'s Stage<'f>,
    pub history: &'s History,
}

impl Story<'_, '_> {
    /// The history, and one more step after it.
    pub(crate) fn lines(&self, last: Option<(&Step, &Ran)>) -> Vec<String> {
        let steps = self.history.moments.iter().map(|it| (&it.step, &it.ran)).chain(last);
        steps.map(|(step, ran)| self.sentence(step, ran)).collect()
    }

    pub(crate) fn sentence(&self, step: &Step, ran: &Ran) -> String {
        let (Step { by, call, .. }, world) = (step, &ran.before);
        let wait =
            humantime::format_duration(Duration::from_secs(step.wait.unsigned_abs())).to_string();
        let wait = wait.split(' ').take(2).collect::<Vec<_>>().join(" ");
        let start = if step.wait > 0 { format!("after {wait}, ") } else { String::new() };
        let deed = match call.instruction {
            Some(instruction) => {
                format!(
                    "calls `{}`{}{}",
                    self.stage.name(instruction),
                    self.arguments(step, world),
                    self.accounts(step, world)
                )
            }
            None => {
                let to = call.roles.iter().find(|role| role.name == "to").map(|it| it.address);
                format!("makes a plain transfer to {}", self.account(to.unwrap_or_default(), world))
            }
        };
        let changes = Person::ALL.into_iter().filter_map(|person| {
            let change = ran.after.change(world, &[person]);
            let parts = change.iter().map(|(asset, amount)| {
                format!(
                    "{} {}",
                    if amount > 0 { "gets" } else { "pays" },
                    self.amount(asset, amount)
                )
            });
            let parts: Vec<_> = parts.collect();
            (!parts.is_empty()).then(|| format!("; {person} {}", parts.join(" and ")))
        });
        let end =
            ran.sent.refusal().map_or_else(|| changes.collect(), |it| format!("; it fails: {it}"));
        format!("{start}{by} {deed}{end}")
    }

    fn arguments(&self, Step { call, .. }: &Step, world: &World) -> String {
        let shown = call.arguments.iter().filter_map(|argument| {
            let value = Value::Bytes(call.data.get(argument.range.clone())?.into());
            let value = match argument.sort {
                Sort::Number { is_signed: true } if argument.range.len() == 8 => {
                    (value.int()? as i64).to_string()
                }
                Sort::Number { .. } | Sort::Cases(_) => value.int()?.to_string(),
                Sort::Key => self.known(value.address(), world)?,
                Sort::Other => return None,
            };
            Some(format!("{}: {value}", argument.name))
        });
        let shown: Vec<_> = shown.take(MAX_ARGUMENTS).collect();
        if shown.is_empty() { String::new() } else { format!(" ({})", shown.join(", ")) }
    }

    /// Those that the reader cannot guess: one of several of a kind, or another person.
    fn accounts(&self, step: &Step, world: &World) -> String {
        let is_telling = |role: &&Role| {
            let held = world.get(role.address);
            let is_one_of_several = held
                .filter(|it| it.is_record())
                .and_then(|it| it.ty.as_ref())
                .is_some_and(|ty| world.of_type(ty).nth(1).is_some());
            let owner = Person::of(world.holding(role.address).map_or(role.address, |it| it.owner));
            let is_paid = step.by == Person::Outsider
                && world.is_vault(role.address)
                && world.holdings().filter(|it| world.is_vault(it.0)).nth(1).is_some();
            is_one_of_several
                || is_paid
                || owner.is_some_and(|it| it != step.by)
                || [role.address, held.map_or(role.address, |it| it.owner)]
                    .contains(&STRANGERS_PROGRAM)
        };
        let told = step.call.roles.iter().filter(is_telling);
        let told: Vec<_> = told
            .map(|it| format!("{} as `{}`", self.account(it.address, world), it.name))
            .collect();
        if told.is_empty() { String::new() } else { format!(" with {}", told.join(", ")) }
    }

    pub(crate) fn amount(&self, asset: Address, amount: i128) -> String {
        let amount = grouped(amount.unsigned_abs()).replace('_', ",");
        match asset {
            SOL => format!("{amount} lamports"),
            mint => format!("{amount} of {}", self.account(mint, self.history.world())),
        }
    }

    pub(crate) fn account(&self, address: Address, world: &World) -> String {
        self.known(address, world).unwrap_or_else(|| address.to_string())
    }

    fn known(&self, address: Address, world: &World) -> Option<String> {
        let holding = world.holding(address).and_then(|it| Some((Person::of(it.owner)?, it.mint)));
        let first_use = self.history.steps().zip(1..).find_map(|(step, number)| {
            let role = step.call.roles.iter().find(|role| role.address == address);
            role.filter(|_| step.call.instruction.is_some())
                .map(|it| format!("the `{}` of step {number}", it.name))
        });
        match (Person::of(address), holding) {
            _ if address == STRANGERS_PROGRAM => Some("a program of its own".to_owned()),
            _ if world.get(address).is_some_and(|it| it.owner == STRANGERS_PROGRAM) => {
                Some("a forged copy".to_owned())
            }
            (Some(person), _) => Some(person.to_string()),
            (_, Some((person, mint))) => Some(format!(
                "{person}'s account for {}",
                genesis::name_of(mint).unwrap_or("another token")
            )),
            _ => genesis::name_of(address).map(str::to_owned).or(first_use),
        }
    }
}

/// Such as `1_000_000`.
pub(super) fn grouped(number: u128) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        thousands => format!("{}_{:03}", grouped(thousands), number % 1_000),
    }
}
