//! Finds a step after which a stored total no longer agrees with what the code counts by it.

use std::collections::BTreeSet;

use solana_address::Address;

use super::harm::{Harm, Kind};
use super::knowledge::{Knowledge, is_timed};
use super::mixups::mixup;
use crate::analysis::engine::derive::{Change, FieldId, InstructionFacts};
use crate::analysis::engine::facts::{AccountId, Operator, Schema, Term};
use crate::execute::solana::calls::codec::Leaf;
use crate::execute::solana::chain::chore::rent;
use crate::execute::solana::chain::history::{History, Moment};
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::Player;
use crate::execute::solana::shown::story::Story;
use crate::execute::solana::stage::Stage;

/// A field and something else that one instruction changes by the same amount.
#[derive(Clone)]
struct Pairing {
    instruction: usize,
    is_rise: bool,
    holder: AccountId,
    total: FieldId,
    counted: Counted,
}

#[derive(Clone, PartialEq)]
enum Counted {
    Vault(AccountId),
    Records(FieldId),
}

pub(super) struct Books(Vec<Pairing>);

/// A total that the last step has broken.
pub(super) struct Break<'b> {
    pairing: &'b Pairing,
    /// The vault, or the account with the total.
    place: Address,
    stored: i128,
    real: i128,
}

/// A field that rises or falls by an amount.
struct Entry {
    account: AccountId,
    field: FieldId,
    is_rise: bool,
    /// Whether the amount is added to the old value, or taken from it.
    is_running: bool,
    amount: Term,
}

fn entries(facts: &InstructionFacts) -> Vec<Entry> {
    let (terms, mut all) = (facts.terms, Vec::new());
    for effect in &facts.effects {
        let Change::Write { account, ty, field, value } = effect.change else { continue };
        for value in terms.alternatives(terms.bare(value)).into_iter().map(|it| terms.bare(it.1)) {
            let is_old = |term| terms.is_field(terms.bare(term), account, field);
            let (is_rise, amount) = match (
                terms.operands(value, Operator::Add),
                terms.operands(value, Operator::Sub),
            ) {
                (Some((old, amount)), _) | (Some((amount, old)), _) if is_old(old) => {
                    (true, amount)
                }
                (_, Some((old, amount))) if is_old(old) => (false, amount),
                _ if !terms.contains(value, is_old) => (true, value),
                _ => continue,
            };
            all.push(Entry {
                account,
                field: (ty.clone(), field.clone()),
                is_rise,
                is_running: amount != value,
                amount: terms.bare(amount),
            });
        }
    }
    // A balance that is paid or taken off whole falls by itself, be it zeroed or closed.
    let paid = facts.payments().filter(|it| it.1.is_by_program).map(|it| terms.bare(it.1.amount));
    let whole: Vec<_> =
        all.iter().filter(|it| !it.is_rise).map(|it| it.amount).chain(paid).collect();
    all.extend(whole.into_iter().filter_map(|amount| {
        let stored = terms
            .stored_field(amount)
            .filter(|it| facts.written.has(it.account) || facts.moved.has(it.account))?;
        Some(Entry {
            account: stored.account,
            field: stored.id,
            is_rise: false,
            is_running: false,
            amount,
        })
    }));
    all.retain(|it| {
        !it.field.0.is_empty() && it.field.0 != "TokenAccount" && !terms.is_constant(it.amount)
    });
    all
}

impl Books {
    pub(super) fn new(stage: &Stage) -> Self {
        let mut all = Vec::new();
        for (instruction, (_, facts)) in stage.instructions.iter().enumerate() {
            let entries = entries(facts);
            for Entry { account, field, is_rise, is_running, amount } in &entries {
                let payments = facts.payments().map(|it| it.1).filter(|it| {
                    facts.terms.bare(it.amount) == *amount
                        && it.is_by_program != *is_rise
                        && !it.is("token.mint")
                        && !it.is("token.burn")
                });
                let vaults =
                    payments.filter_map(|it| if *is_rise { it.to } else { it.from }.only());
                let others = entries.iter().filter(|it| {
                    (it.amount, it.is_rise) == (*amount, *is_rise)
                        && it.field.0 != field.0
                        && *is_running
                });
                let counted = vaults
                    .map(Counted::Vault)
                    .chain(others.map(|it| Counted::Records(it.field.clone())));
                all.extend(counted.map(|counted| Pairing {
                    instruction,
                    is_rise: *is_rise,
                    holder: *account,
                    total: field.clone(),
                    counted,
                }));
            }
        }
        // A total of all that ever came in says nothing of what is there.
        let is_kept = |pairing: &Pairing| {
            let program = stage.program_of(pairing.instruction).catalog.program_facts;
            let is_used = matches!(pairing.counted, Counted::Records(_))
                && program.field(&pairing.total).sets_payout;
            let falls = || all.iter().filter(|it| !it.is_rise && it.total == pairing.total);
            is_used && falls().all(|it| matches!(it.counted, Counted::Vault(_)))
                || falls().any(|it| it.is_like(pairing))
        };
        Self(all.iter().filter(|it| is_kept(it)).cloned().collect())
    }

    pub(super) fn broken(&self, stage: &Stage, history: &History) -> Option<Break<'_>> {
        let last = history.moments.last().filter(|it| it.step.call.instruction.is_some())?;
        let mut done = Vec::<&Pairing>::new();
        self.0.iter().find_map(|pairing| {
            if done.iter().any(|it| it.is_like(pairing)) {
                return None;
            }
            done.push(pairing);
            let links = self.links(pairing, history);
            let mut places = last.step.call.addresses().flat_map(|it| {
                let own = links
                    .iter()
                    .filter(move |link| link.0 == it || link.1 == it)
                    .map(|link| link.1);
                own.chain(
                    last.ran
                        .before
                        .record(it)
                        .filter(|it| it.is_a(&pairing.total.0) && links.is_empty())
                        .map(|_| it),
                )
            });
            places.find_map(|place| {
                let sides = |world| pairing.sides(stage, world, place, &links);
                let (old, (stored, real)) = (sides(&last.ran.before)?, sides(&last.ran.after)?);
                let holds = |(stored, real)| {
                    if matches!(pairing.counted, Counted::Vault(_)) {
                        stored <= real
                    } else {
                        stored == real
                    }
                };
                let gap = (stored - real) - (old.0 - old.1);
                let is_broken = holds(old)
                    && !holds((stored, real))
                    && !pairing.is_explained(stage, last, gap, old.1 == real);
                is_broken.then_some(Break { pairing, place, stored, real })
            })
        })
    }

    /// Each account with the total, and the vault that calls have used with it.
    fn links(&self, pairing: &Pairing, history: &History) -> BTreeSet<(Address, Address)> {
        let alike = self.0.iter().filter(|it| it.is_like(pairing));
        let links = alike.flat_map(|it| {
            let calls = history.steps().map(|it| &it.call).enumerate();
            let calls = calls.filter(move |(_, call)| call.instruction == Some(it.instruction));
            calls.filter_map(move |(at, call)| match it.counted {
                Counted::Vault(vault) => {
                    // A record that is made anew at the same address may belong to another vault.
                    let (holder, later) =
                        (call.role(it.holder)?.address, &history.moments[at + 1..]);
                    let is_same = later.iter().all(|it| it.ran.before.record(holder).is_some());
                    Some((holder, call.role(vault)?.address)).filter(|_| is_same)
                }
                Counted::Records(_) => None,
            })
        });
        let is_kept = |vault| {
            Person::of(history.world().holding(vault).map_or(vault, |it| it.owner)).is_none()
        };
        links.filter(|it| is_kept(it.1)).collect()
    }

    /// Whether people can still pay in. Totals are often left as they are once that has ended.
    pub(super) fn is_in_use(
        &self,
        player: &mut Player,
        knowledge: &Knowledge,
        history: &History,
        found: &Break,
    ) -> bool {
        let rises = self.0.iter().filter(|it| it.is_rise && it.total == found.pairing.total);
        rises.flat_map(|it| Person::USERS.map(|user| (it, user))).any(|(rise, user)| {
            let mut aim = knowledge.aim(rise.instruction, user, 0);
            match (&found.pairing.counted, &rise.counted) {
                (Counted::Vault(_), Counted::Vault(vault)) => aim.pins.insert(*vault, found.place),
                (Counted::Vault(_), _) => return false,
                _ => aim.pins.insert(rise.holder, found.place),
            };
            let tried = player.attempt(aim, history.world());
            tried.ran.is_ok() && tried.built.step.wait == 0
        })
    }
}

impl Pairing {
    fn is_like(&self, other: &Self) -> bool {
        let is_vault = |it: &Self| matches!(it.counted, Counted::Vault(_));
        self.total == other.total
            && (is_vault(self) && is_vault(other) || self.counted == other.counted)
    }

    /// What is stored, and what there is.
    fn sides(
        &self,
        stage: &Stage,
        world: &World,
        place: Address,
        links: &BTreeSet<(Address, Address)>,
    ) -> Option<(i128, i128)> {
        let number = |address, (ty, field): &FieldId| {
            let held = world.get(address).filter(|it| it.is_a(ty))?;
            let leaves = stage.leaves(held);
            let own = leaves.iter().filter(|it| it.is_amount() && it.field() == *field);
            own.map(|it| it.read(&held.data).int().map(|it| it.clamp(0, 1 << 100)))
                .reduce(|sum, next| Some(sum? + next?))?
        };
        match &self.counted {
            Counted::Vault(_) => {
                let stored = links
                    .iter()
                    .filter(|it| it.1 == place)
                    .filter_map(|it| number(it.0, &self.total));
                let deposit = world.record(place).map_or(0, |it| rent(it.data.len()));
                let real = world.balance(place).saturating_sub(deposit).into();
                Some((stored.sum(), real)).filter(|_| links.iter().any(|it| it.1 == place))
            }
            Counted::Records(part) => {
                let age =
                    |ty: &str| world.iter().position(|it| it.1.is_a(ty)).unwrap_or(usize::MAX);
                let members = world.of_type(&part.0).filter(|it| world.belong_together(*it, place));
                let real = members.map(|it| number(it, part)).sum::<Option<_>>()?;
                Some((number(place, &self.total)?, real))
                    .filter(|_| age(&self.total.0) < age(&part.0))
            }
        }
    }

    /// Whether the step notes the gap elsewhere: in a field that rises by as much, or by a flag on
    /// an amount that it leaves as it is. A change of the total alone is interest, or a loss.
    fn is_explained(
        &self,
        stage: &Stage,
        Moment { step, ran, .. }: &Moment,
        gap: i128,
        is_total_alone: bool,
    ) -> bool {
        let is_sum = matches!(self.counted, Counted::Records(_));
        let moves_value = || Person::ALL.iter().any(|it| ran.change(&[*it]) != Default::default());
        let is_noted = step.call.addresses().any(|address| {
            let Some(new) = ran.after.record(address) else { return false };
            let (old, leaves) =
                (ran.before.get(address).map_or(&[][..], |it| &it.data), stage.leaves(new));
            let sides = |leaf: &Leaf| {
                (leaf.read(old).int().unwrap_or(0), leaf.read(&new.data).int().unwrap_or(0))
            };
            let counted = match &self.counted {
                Counted::Records(part) if new.is_a(&part.0) => Some(&part.1),
                _ => Some(&self.total.1).filter(|_| new.is_a(&self.total.0)),
            };
            let (own, others): (Vec<_>, Vec<_>) =
                leaves.iter().partition(|it| Some(&it.field()) == counted);
            // What a total still counts cannot also have gone to a field beside it.
            let may_hold_gap = !(is_sum && gap > 0 && new.is_a(&self.total.0));
            let is_left = own.iter().all(|it| sides(it).0 == sides(it).1)
                && (counted.is_some() || !is_sum && new.maker != step.by);
            others.into_iter().any(|leaf| {
                let (old, new) = sides(leaf);
                let is_flag = leaf.length == 1
                    || old == 0 && matches!(leaf.schema, Schema::Int { is_signed: true, .. });
                may_hold_gap
                    && leaf.is_amount()
                    && (gap.abs() / 2..=gap.abs().saturating_mul(2))
                        .contains(&new.saturating_sub(old))
                    && new > old
                    || is_flag && old != new && is_left
            })
        });
        let is_closing = step.call.addresses().any(|it| ran.before.has(it) && !ran.after.has(it));
        // A record that has had its time may be cleared away, and its amount stay where it is.
        let is_expired = || {
            let facts = step.call.instruction.map(|it| stage.facts(it));
            facts.is_some_and(|it| it.instruction.account_ids().any(|id| is_timed(it, id)))
        };
        let pays_out = || {
            let kept = step.call.addresses().filter(|it| ran.after.has(*it));
            kept.filter(|it| Person::of(*it).is_none())
                .any(|it| ran.after.balance(it) < ran.before.balance(it))
        };
        match is_closing {
            true => is_noted || is_sum && is_expired() && !pays_out(),
            false => is_noted || is_total_alone && !moves_value(),
        }
    }
}

impl Break<'_> {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.pairing.is_like(other.pairing)
    }

    pub(super) fn harm(&self, stage: &Stage, history: &History) -> Option<Harm> {
        let (last, Self { stored, real, .. }) = (history.moments.last()?, self);
        let (place, (ty, field)) =
            (Story { stage, history }.account(self.place, history.world()), &self.pairing.total);
        let words = match &self.pairing.counted {
            Counted::Vault(_) => format!(
                "`{ty}.{field}` says that {stored} is owed from {place}, which holds {real}."
            ),
            Counted::Records((of, part)) => format!(
                "`{ty}.{field}` is {stored} in {place}, and its `{of}.{part}` add up to {real}."
            ),
        };
        let paired = stage.name(self.pairing.instruction);
        let words =
            format!("{words} They agreed before the last step, and `{paired}` changes both alike.");
        Some(Harm {
            mixup: mixup(stage, last),
            ..Harm::new(Kind::Books, last.step.call.instruction?, words, history)
        })
    }
}
