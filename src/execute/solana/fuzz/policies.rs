//! Shows the policies a step, in the terms that they are written in.

use num_bigint::{BigInt, Sign};
use solana_address::Address;

use super::harm::{Harm, Kind};
use super::knowledge::Knowledge;
use crate::analysis::engine::facts::Schema;
use crate::analysis::policies::{Datum, Key, Observed, Time};
use crate::execute::solana::calls::codec::Value;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::step::Sort;
use crate::execute::solana::chain::vm::clock_field;
use crate::execute::solana::chain::well_known::MINT;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::stage::Stage;

/// Those that the last step breaks.
pub(super) fn broken(knowledge: &Knowledge, history: &History) -> Vec<Harm> {
    let Some((moment, instruction)) =
        history.moments.last().and_then(|it| Some((it, it.step.call.instruction?)))
    else {
        return Vec::new();
    };
    let (stage, policies) = (knowledge.stage, &knowledge.watchlist.policies);
    let seen = Seen { stage, moment, instruction };
    let own = policies
        .iter()
        .enumerate()
        .filter(|it| it.1.program == stage.program_of(instruction).name());
    let broken = own.filter(|it| it.1.is_broken(&seen)).map(|(at, policy)| {
        let words = format!("The last step succeeds, and breaks the policy \"{}\".", policy.name);
        Harm::new(Kind::Policy(at), instruction, words, history)
    });
    broken.collect()
}

struct Seen<'s, 'f> {
    stage: &'s Stage<'f>,
    moment: &'s Moment,
    instruction: usize,
}

impl Seen<'_, '_> {
    fn world(&self, time: Time) -> &World {
        match time {
            Time::Before => &self.moment.ran.before,
            Time::After => &self.moment.ran.after,
        }
    }
}

fn number(value: &Value) -> BigInt {
    match value {
        Value::Int(number) => (*number).into(),
        Value::Bytes(bytes) => BigInt::from_bytes_le(Sign::Plus, bytes),
    }
}

impl Observed for Seen<'_, '_> {
    fn instruction(&self) -> &str {
        self.stage.name(self.instruction)
    }

    fn passed(&self) -> Vec<(&str, Key, bool)> {
        let roles = self.moment.step.call.roles.iter();
        roles.map(|role| (role.name.as_str(), role.address.to_bytes(), role.signs)).collect()
    }

    fn called(&self) -> Vec<String> {
        self.moment.ran.sent.called.iter().map(ToString::to_string).collect()
    }

    fn of_type(&self, ty: &str, time: Time) -> Vec<Key> {
        self.world(time).of_type(ty).map(|it| it.to_bytes()).collect()
    }

    fn belongs(&self, one: Key, other: Key) -> bool {
        [Time::Before, Time::After]
            .into_iter()
            .any(|it| self.world(it).belong_together(one.into(), other.into()))
    }

    fn vaults_of(&self, holder: Key) -> Vec<Key> {
        let world = self.world(Time::Before);
        let passed = self.moment.step.call.addresses();
        passed
            .filter(|it| world.is_vault(*it) && world.are_tied(*it, holder.into()))
            .map(|it| it.to_bytes())
            .collect()
    }

    fn field(&self, account: Key, path: &str, time: Time) -> Option<Datum> {
        let held = self.world(time).get(account.into())?;
        let (path, question) =
            path.rsplit_once('.').filter(|it| it.1.ends_with("()")).unwrap_or((path, ""));
        let leaves = self.stage.leaves(held);
        let mut own = leaves.iter().filter(|it| it.field() == path);
        // An option's tag and a list's length come before what they hold.
        let leaf = if matches!(question, "is_some()" | "len()") {
            own.next()
        } else {
            own.find(|it| !matches!(it.schema, Schema::Maybe { .. } | Schema::List(_)))
        }?;
        let value = leaf.read(&held.data);
        Some(match leaf.schema {
            Schema::Enum { variants, .. } => {
                Datum::Variant(variants.iter().find(|it| Some(it.1) == value.int())?.0.clone())
            }
            Schema::Text if question == "len()" => Datum::Number(leaf.length.into()),
            _ => Datum::Number(number(&value)),
        })
    }

    fn argument(&self, path: &str) -> Option<BigInt> {
        let call = &self.moment.step.call;
        let argument = call.arguments.iter().find(|it| it.name == path)?;
        let bytes = call.data.get(argument.range.clone())?;
        Some(match argument.sort {
            Sort::Number { is_signed: true } => BigInt::from_signed_bytes_le(bytes),
            _ => BigInt::from_bytes_le(Sign::Plus, bytes),
        })
    }

    fn owner(&self, account: Key, time: Time) -> Option<Key> {
        Some(self.world(time).get(account.into())?.owner.to_bytes())
    }

    fn lamports(&self, account: Key, time: Time) -> u64 {
        self.world(time).get(account.into()).map_or(0, |it| it.lamports)
    }

    fn balance(&self, account: Key, time: Time) -> BigInt {
        match self.world(time).get(account.into()).filter(|it| it.is_a(MINT)) {
            // What is issued leaves the mint.
            Some(mint) => -BigInt::from_bytes_le(Sign::Plus, &mint.data[36..44]),
            None => self.world(time).balance(account.into()).into(),
        }
    }

    fn clock(&self, field: &str) -> Option<i64> {
        clock_field(field, self.moment.ran.after.elapsed)
    }

    fn address(&self, constant: Option<&str>) -> Option<Key> {
        let address = match constant {
            Some(text) => text.parse::<Address>().ok()?,
            None => self.moment.step.call.program,
        };
        Some(address.to_bytes())
    }
}
