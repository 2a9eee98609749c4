//! Changes a call, one thing at a time, until it succeeds.

use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use solana_address::Address;

use super::lessons::lessons;
use crate::analysis::engine::facts::{Kind, Term};
use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::Value;
use crate::execute::solana::calls::guesses::Guesses;
use crate::execute::solana::calls::needs::Built;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::{Argument, Sort};
use crate::execute::solana::chain::world::World;
use crate::execute::solana::player::{Player, Tried};

const LADDER: [i128; 10] =
    [0, 1, 2, 10, 100, 1_000, 10_000, 1_000_000, 1_000_000_000, 1_000_000_000_000];
pub(crate) const WAITS: [i64; 6] = [1, 100, 4_000, 2 * 86_400, 40 * 86_400, 400 * 86_400];

impl<'s> Player<'s> {
    /// The first call that `is_done` takes, or else the one that got furthest.
    pub(crate) fn climb(
        &mut self,
        aim: Aim,
        world: &Arc<World>,
        tries: usize,
        is_done: impl Fn(&Tried) -> bool,
    ) -> Result<Tried<'s>, Box<Tried<'s>>> {
        let mut random = Rng::with_seed(aim.choice ^ (world.accounts.len() * tries) as u64);
        // One for each place of failure, the furthest first.
        let (mut failures, mut queue) = (Vec::<(String, Tried)>::new(), VecDeque::from([aim]));
        for _ in 0..tries.max(1) {
            let aim = queue.pop_front().unwrap_or_else(|| {
                let at = if random.u8(..3) == 0 { random.usize(..failures.len()) } else { 0 };
                varied(&failures[at].1, &mut random)
            });
            let tried = self.attempt(aim, world);
            if is_done(&tried) {
                return Ok(tried);
            }
            let failure = tried.ran.sent.failure();
            match failures.iter_mut().find(|known| known.0 == failure) {
                // Two things may be wrong that fail alike, so the search drifts.
                Some(known)
                    if random.u8(..4) == 0
                        || tried.aim.appended.len() > known.1.aim.appended.len() =>
                {
                    queue.extend(lessons(&tried).into_iter().take(2));
                    known.1 = tried;
                }
                Some(_) => {}
                None => {
                    lessons(&tried).into_iter().rev().for_each(|aim| queue.push_front(aim));
                    failures.push((failure, tried));
                }
            }
            failures.sort_by_key(|(_, it)| std::cmp::Reverse((it.ran.is_ok(), it.ran.sent.units)));
        }
        Err(failures.swap_remove(0).1.into())
    }

    /// A call that has succeeded elsewhere, with the few repairs that its logs give.
    pub(crate) fn repeat(&mut self, aim: Aim, world: &Arc<World>) -> Tried<'s> {
        let mut tried = self.attempt(aim, world);
        for _ in 0..2 {
            let is_failed = !tried.ran.is_ok() && !tried.aim.pins.is_empty();
            let Some(aim) = is_failed.then(|| lessons(&tried).into_iter().next()).flatten() else {
                break;
            };
            tried = self.attempt(aim, world);
        }
        tried
    }
}

/// With one blind change.
pub(crate) fn varied(tried: &Tried, random: &mut Rng) -> Aim {
    let (mut aim, built) = (tried.aim.clone(), &tried.built);
    let arguments = built.step.call.arguments.iter().zip(&built.arguments);
    let arguments: Vec<_> = arguments.filter(|it| it.0.sort != Sort::Other).collect();
    match (random.u8(..12), random.choice(&arguments)) {
        (0..4, Some((argument, var))) => {
            drop(aim.firm.insert((*var).clone(), other_value(tried, argument, random)))
        }
        (4, Some(_)) => {
            // Amounts often have to grow together, and bounds to give way.
            let number = Value::Int(random.choice(LADDER).unwrap_or_default());
            let wide = arguments.iter().filter(|it| it.0.range.len() == 8 && random.u8(..4) > 0);
            aim.firm.extend(wide.map(|it| (it.1.clone(), number.clone())));
        }
        (5, _) => aim.wait = random.choice(WAITS).unwrap_or_default(),
        (6, _) if aim.actor != Person::Outsider => {
            aim.actor = random.choice(Person::HONEST).unwrap_or_default()
        }
        (7 | 8, _) => aim.guesses.attempt = random.usize(..Guesses::ATTEMPTS / 2),
        (10, _) if let Some(key) = random.choice(constants(built)) => aim.appended = vec![key],
        (9, _) if !aim.firm.is_empty() || !aim.pins.is_empty() => {
            aim.firm.retain(|_, _| random.bool());
            aim.pins.retain(|_, _| random.bool());
        }
        _ => aim.choice = random.u64(1..u64::MAX / 2),
    }
    aim
}

/// The addresses in the instruction's code that the call does not pass.
fn constants(built: &Built) -> Vec<Address> {
    let terms = (0..built.draft.terms.0.len() as u32).map(Term);
    terms
        .filter_map(|it| built.draft.parsed_address(it))
        .filter(|it| !built.step.call.has(*it))
        .collect()
}

fn other_value(tried: &Tried, argument: &Argument, random: &mut Rng) -> Value {
    let call = &tried.built.step.call;
    let is_signed = match argument.sort {
        Sort::Number { is_signed } => is_signed,
        Sort::Cases(count) => return Value::Int(random.i128(0..count.max(1) as i128)),
        _ if random.bool() => {
            return random.choice(&call.roles).map(|it| it.address).unwrap_or_default().into();
        }
        _ => return random.choice(Person::HONEST).unwrap_or_default().key().into(),
    };
    let most = (1_i128 << (8 * argument.range.len().min(8) - usize::from(is_signed))) - 1;
    let constants = tried.built.draft.terms.0.iter().filter_map(|node| match node.kind {
        Kind::Int(number) if number > 2 => Some(number),
        _ => None,
    });
    let number = match random.u8(..8) {
        0 => Some(most),
        1 | 2 => random.choice(constants.collect::<Vec<_>>()),
        _ => None,
    };
    let fitting: Vec<_> = LADDER.into_iter().filter(|it| *it <= most).collect();
    Value::Int(number.or_else(|| random.choice(fitting)).unwrap_or_default().min(most))
}
