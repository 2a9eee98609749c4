//! Runs a control and its changed calls, and says what they show.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashSet};
use solana_account::Account;
use solana_address::Address;

use super::catalog::Catalog;
use super::change::{Changed, Control};
use super::codec::raw_range;
use super::draft::Draft;
use super::guesses::Guesses;
use super::planted_call::{Call, PlantedCall};
use super::vm::{Sent, Vm};
use crate::analysis::engine::derive::{Change, Effect, InstructionFacts};
use crate::analysis::engine::facts::AccountId;
use crate::analysis::rules::Tampering;
use crate::base::finding::Reproduced;
use crate::base::text::clipped;

const MAX_ERROR_CHARS: usize = 200;

pub(super) struct Trial {
    pub outcome: Reproduced,
    pub detail: String,
    pub control: Option<Run>,
    pub changed: Option<Run>,
}

pub(super) struct Run {
    pub planted_call: PlantedCall,
    pub sent: Sent,
    /// For each role, its account before and after.
    pub accounts: Vec<(Account, Account)>,
    pub sign: Option<ExpectedEffect>,
}

/// What shows that the reported effect took place.
#[derive(Debug, Clone)]
pub(super) enum ExpectedEffect {
    /// These bytes of the account change, or any of them.
    Written(Address, Option<Range<usize>>),
    Debited(Address),
    Called(Address),
    /// The account ends with this data, which holds only one of two changes.
    Overwritten(Address, Vec<u8>),
}

pub(super) fn run<'f>(
    vm: &Vm,
    catalog: &Catalog<'f>,
    facts: &InstructionFacts<'f>,
    effect: &Effect<'f>,
    tampering: &Tampering,
) -> Trial {
    let callee = match tampering {
        Tampering::Program(account) => Some(*account),
        _ => None,
    };
    let (mut tried, mut best) = (FxHashSet::default(), None::<Trial>);
    for attempt in 0..Guesses::ATTEMPTS {
        let mut draft = Draft::new(catalog, facts, Guesses::new(attempt));
        draft.make_honest(effect, tampering);
        let planted_call = draft.planted_call(callee);
        if !tried.insert(FxBuildHasher.hash_one(&planted_call)) {
            continue;
        }
        let play = |planted_call: PlantedCall| {
            let sign = sign(&draft, effect, &planted_call.call, tampering);
            Run::new(vm.clone(), planted_call, sign)
        };
        let control = play(planted_call.clone());
        tracing::trace!(attempt, ?control.planted_call, ?control.sent, "a control");
        let trial = if control.shows_effect() {
            let changes =
                Control { draft: &draft, planted_call: &planted_call, effect }.changes(tampering);
            judge(control, changes, play, tampering)
        } else {
            let detail = match control.refusal() {
                Some(error) => {
                    format!("No control call succeeded. The first failed with: {error}.")
                }
                None => "A control call succeeded, but not with the reported effect.".to_owned(),
            };
            Trial {
                outcome: Reproduced::Inconclusive,
                detail,
                control: Some(control),
                changed: None,
            }
        };
        // Other values may let a call have its effect, but not pass a check that refused it.
        if trial.outcome != Reproduced::Inconclusive {
            return trial;
        }
        let progress = |trial: &Trial| {
            (
                trial.changed.is_some(),
                trial.control.as_ref().is_some_and(|it| it.sent.error.is_none()),
            )
        };
        best = best.filter(|best| progress(best) >= progress(&trial)).or(Some(trial));
    }
    best.expect("the first attempt is always run")
}

fn judge(
    control: Run,
    changes: Vec<Changed>,
    play: impl Fn(PlantedCall) -> Run,
    tampering: &Tampering,
) -> Trial {
    let mut verdict = None::<(Reproduced, String, Run)>;
    for Changed { planted_call, wording } in changes {
        let mut run = play(planted_call);
        if let Tampering::Twice(first, second) = tampering {
            run.sign = lost_update(&control, &run, [*first, *second]);
        }
        let (outcome, result) = match run.refusal() {
            Some(error) => (Reproduced::Blocked, format!("is refused: {error}")),
            None if run.shows_effect() => {
                (Reproduced::Reproduced, "still succeeds, with the reported effect".to_owned())
            }
            None => (
                Reproduced::Inconclusive,
                "still succeeds, but without the reported effect".to_owned(),
            ),
        };
        if verdict
            .as_ref()
            .is_none_or(|(known, ..): &(Reproduced, _, _)| outcome.weight() > known.weight())
        {
            verdict = Some((
                outcome,
                format!("The control succeeds. If {wording}, the call {result}."),
                run,
            ));
        }
        if outcome == Reproduced::Reproduced {
            break;
        }
    }
    let (outcome, detail, changed) = match verdict {
        Some((outcome, detail, run)) => (outcome, detail, Some(run)),
        None => (
            Reproduced::Inconclusive,
            "The control succeeds, but no changed call could be built.".to_owned(),
            None,
        ),
    };
    Trial { outcome, detail, control: Some(control), changed }
}

fn sign(
    draft: &Draft,
    effect: &Effect,
    call: &Call,
    tampering: &Tampering,
) -> Option<ExpectedEffect> {
    match tampering {
        Tampering::Program(callee) => {
            return Some(ExpectedEffect::Called(call.role(*callee)?.address));
        }
        Tampering::Twice(account, _) => {
            return Some(ExpectedEffect::Written(call.role(*account)?.address, None));
        }
        _ => {}
    }
    Some(match &effect.change {
        Change::Write { account, field, .. } => {
            let role = call.role(*account)?;
            let named = role.fields.iter().find(|it| it.name == **field && !it.range.is_empty());
            let raw = raw_range(field).and_then(|(start, end)| Some(start..end?));
            // An option or a list can change behind its tag.
            let is_plain = role.fields.iter().all(|it| !it.name.starts_with(&format!("{field}.")));
            ExpectedEffect::Written(
                role.address,
                raw.or(named.filter(|_| is_plain).map(|it| it.range.clone())),
            )
        }
        Change::Pay(payment) => {
            let chosen = payment.call.and_then(|it| it.role("from").or(it.role("supply")));
            let chosen = chosen.and_then(|key| draft.terms.key_owner(draft.settled(key)));
            let from = call.role(chosen.or(payment.from.iter().next())?)?.address;
            if payment.is("token") {
                ExpectedEffect::Written(from, None)
            } else {
                ExpectedEffect::Debited(from)
            }
        }
        Change::Call(cpi) => ExpectedEffect::Called(draft.value(cpi.program)?.address()),
    })
}

/// In the control each account gets a change of its own. Given twice, one must get only one.
fn lost_update(control: &Run, changed: &Run, pair: [AccountId; 2]) -> Option<ExpectedEffect> {
    let difference = |run: &Run, account| {
        let at =
            run.planted_call.call.roles.iter().position(|role| role.account == Some(account))?;
        let (before, after) = &run.accounts[at];
        let bytes = after
            .data
            .iter()
            .enumerate()
            .filter(|(at, byte)| before.data.get(*at).unwrap_or(&0) != *byte);
        Some((bytes.map(|(at, byte)| (at, *byte)).collect::<Vec<_>>(), after.data.clone()))
    };
    let (first, second) = (difference(control, pair[0])?.0, difference(control, pair[1])?.0);
    let (shared, data) = difference(changed, pair[0])?;
    let drops = |kept: &Vec<(usize, u8)>, other: &Vec<(usize, u8)>| {
        !kept.is_empty()
            && shared == *kept
            && other.iter().any(|it| shared.binary_search(it).is_err())
    };
    let is_lost = drops(&first, &second) || drops(&second, &first);
    is_lost.then_some(ExpectedEffect::Overwritten(
        changed.planted_call.call.role(pair[0])?.address,
        data,
    ))
}

impl Run {
    fn new(mut vm: Vm, planted_call: PlantedCall, sign: Option<ExpectedEffect>) -> Self {
        let prepared = prepare(&mut vm, &planted_call);
        let read = |vm: &Vm| {
            Vec::from_iter(planted_call.call.roles.iter().map(|it| vm.account(it.address)))
        };
        let before = read(&vm);
        let sent = match prepared {
            Ok(()) => vm.send(planted_call.call.instruction()),
            Err(error) => Sent { error: Some(error), logs: Vec::new(), called: Vec::new() },
        };
        Self { accounts: before.into_iter().zip(read(&vm)).collect(), planted_call, sent, sign }
    }

    /// With the last error that the program logged, which says more than its code does.
    fn refusal(&self) -> Option<String> {
        let error =
            self.sent.error.as_ref()?.trim_start_matches("Error processing Instruction 0: ");
        let mut logged =
            self.sent.logs.iter().filter_map(|line| line.strip_prefix("Program log: "));
        let said = logged
            .rfind(|line| line.contains("Error"))
            .map(|line| clipped(line.trim_end_matches('.'), MAX_ERROR_CHARS));
        Some(said.map_or(error.to_owned(), |said| format!("{error} ({said})")))
    }

    fn shows_effect(&self) -> bool {
        let states = |address: &Address| {
            let at = self.planted_call.call.roles.iter().position(|role| role.address == *address);
            at.map(|at| &self.accounts[at])
        };
        let is_shown = match &self.sign {
            Some(ExpectedEffect::Written(address, range)) => {
                states(address).is_some_and(|(before, after)| match range {
                    Some(range) => before.data.get(range.clone()) != after.data.get(range.clone()),
                    None => before.data != after.data,
                })
            }
            Some(ExpectedEffect::Debited(address)) => {
                states(address).is_some_and(|(before, after)| after.lamports < before.lamports)
            }
            Some(ExpectedEffect::Called(program)) => self.sent.called.contains(program),
            Some(ExpectedEffect::Overwritten(address, data)) => {
                states(address).is_some_and(|(_, after)| after.data == *data)
            }
            None => false,
        };
        self.sent.error.is_none() && is_shown
    }
}

fn prepare(vm: &mut Vm, planted_call: &PlantedCall) -> Result<(), String> {
    for it in &planted_call.planted {
        vm.plant(it.address, it.owner, it.lamports, &it.data)?;
    }
    planted_call.stand_ins.iter().try_for_each(|program| vm.deploy_stand_in(*program))?;
    planted_call
        .earlier
        .as_ref()
        .and_then(|call| vm.send(call.instruction()).error)
        .map_or(Ok(()), Err)
}
