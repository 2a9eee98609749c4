//! A trial as the report shows it.

use std::ops::Range;

use solana_account::Account;
use solana_address::Address;

use super::story::Story;
use super::{Run, Trial, regression};
use crate::analysis::engine::facts::Schema;
use crate::base::finding::{AccountState, Execution, Finding, Reproduced, Reproduction, Touched};
use crate::base::text::clipped;
use crate::execute::solana::calls::codec::{Leaf, Value};
use crate::execute::solana::chain::step::Role;
use crate::execute::solana::stage::{Deployed, Stage};

const MAX_DATA_BYTES: usize = 1_024;
const MAX_CHANGES: usize = 8;
const MAX_LOG_LINES: usize = 30;
const MAX_LOG_CHARS: usize = 300;

pub(crate) fn reproduction(
    stage: &Stage,
    program: &Deployed,
    finding: &Finding,
    trial: &Trial,
) -> Reproduction {
    let shown = trial.changed.as_ref().or(trial.control.as_ref());
    let mut history = trial.history.clone();
    if let Some(control) = trial.control.as_ref().filter(|_| trial.is_repeat) {
        history.push(control.step.clone(), None, control.ran.clone());
    }
    let is_real = !history.start.accounts.is_empty();
    let story = Story { stage, history: &history };
    let is_shown = trial.outcome == Reproduced::Reproduced;
    Reproduction {
        binary: Some(program.binary.to_string()),
        planted: shown.iter().flat_map(|run| run.step.plantings()).collect(),
        steps: shown
            .filter(|_| is_real)
            .map(|it| story.lines(Some((&it.step, &it.ran))))
            .unwrap_or_default(),
        control: trial.control.as_ref().map(|run| execution(stage, run)),
        changed: trial.changed.as_ref().map(|run| execution(stage, run)),
        test: is_shown.then(|| regression::test(stage, finding, trial)).flatten(),
        ..Reproduction::bare(trial.outcome, &trial.detail)
    }
}

fn execution(stage: &Stage, Run { step, ran, .. }: &Run) -> Execution {
    let roles = &step.call.roles;
    let touched = |role: &Role| {
        let [before, after] =
            [&ran.before, &ran.after].map(|it| stage.network.account(it, role.address));
        let held = ran.after.get(role.address).or(ran.before.get(role.address));
        let leaves = held.map(|held| stage.leaves(held)).unwrap_or_default();
        Touched {
            name: role.name.to_string(),
            address: role.address.to_string(),
            signs: role.signs,
            changes: changes(&leaves, &before, &after, roles),
            before: state(&before),
            after: state(&after),
        }
    };
    let last = ran.sent.logs.len().saturating_sub(MAX_LOG_LINES);
    Execution {
        error: ran.sent.error.clone(),
        data: hex::encode(&step.call.data),
        accounts: roles.iter().map(touched).collect(),
        logs: ran.sent.logs[last..].iter().map(|line| clipped(line, MAX_LOG_CHARS)).collect(),
    }
}

fn state(account: &Account) -> AccountState {
    let shown = if account.executable { 0 } else { account.data.len().min(MAX_DATA_BYTES) };
    AccountState {
        owner: account.owner.to_string(),
        lamports: account.lamports,
        size: account.data.len(),
        data: hex::encode(&account.data[..shown]),
    }
}

fn changes(leaves: &[Leaf], before: &Account, after: &Account, roles: &[Role]) -> Vec<String> {
    let named = |address: Address| match roles.iter().find(|role| role.address == address) {
        Some(role) => format!("the address of `{}`", role.name),
        None => address.to_string(),
    };
    let shown = |account: &Account, (_, range, is_signed): &(String, Range<usize>, bool)| {
        let Some(bytes) = account.data.get(range.clone()) else { return "nothing".to_owned() };
        let value = Value::Bytes(bytes.to_vec());
        match (bytes.len(), value.int()) {
            (8, Some(number)) if *is_signed => (number as i64).to_string(),
            (1 | 2 | 4 | 8 | 16, Some(number)) => number.to_string(),
            (32, _) => named(value.address()),
            _ => format!("0x{:.64}", hex::encode(bytes)),
        }
    };
    let differs =
        |range: &Range<usize>| before.data.get(range.clone()) != after.data.get(range.clone());
    let fields = leaves.iter().map(|it| {
        let is_signed = matches!(it.schema, Schema::Int { is_signed: true, .. });
        (it.path.to_string(), it.start..it.start + it.length, is_signed)
    });
    let mut fields: Vec<_> = fields.filter(|field| differs(&field.1)).collect();
    let is_unnamed =
        |at: &usize| differs(&(*at..at + 1)) && fields.iter().all(|it| !it.1.contains(at));
    let mut unnamed = (0..before.data.len().min(after.data.len())).filter(is_unnamed);
    if let Some(start) = unnamed.next() {
        let range = start..unnamed.next_back().unwrap_or(start) + 1;
        fields.push((format!("bytes {range:?}"), range, false));
    }
    let mut changes = Vec::new();
    let mut note = |what: &str, old: String, new: String| {
        changes.extend((old != new).then(|| format!("{what}: {old} → {new}")));
    };
    note("lamports", before.lamports.to_string(), after.lamports.to_string());
    note("owner", before.owner.to_string(), after.owner.to_string());
    note("size", before.data.len().to_string(), after.data.len().to_string());
    for field in fields.iter().take(MAX_CHANGES) {
        note(&field.0, shown(before, field), shown(after, field));
    }
    changes
}
