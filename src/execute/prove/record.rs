//! A trial as the report shows it.

use std::ops::Range;

use solana_account::Account;
use solana_address::Address;

use super::codec::Value;
use super::planted_call::{Field, Role};
use super::trial::{Run, Trial};
use super::well_known::SYSTEM;
use crate::base::finding::{AccountState, Execution, Reproduction, Touched};
use crate::base::text::clipped;

const MAX_DATA_BYTES: usize = 1_024;
const MAX_CHANGES: usize = 8;
const MAX_LOG_LINES: usize = 30;
const MAX_LOG_CHARS: usize = 300;

pub(super) fn reproduction(trial: &Trial) -> Reproduction {
    let shown = trial.changed.as_ref().or(trial.control.as_ref());
    Reproduction {
        planted: shown.map(planted).unwrap_or_default(),
        control: trial.control.as_ref().map(execution),
        changed: trial.changed.as_ref().map(execution),
        ..Reproduction::bare(trial.outcome, &trial.detail)
    }
}

/// Anyone can fund a wallet, so those are left out.
fn planted(run: &Run) -> Vec<String> {
    let planted_call = &run.planted_call;
    let accounts = planted_call.call.roles.iter().filter_map(|role| {
        let planted = planted_call
            .planted_at(role.address)
            .filter(|it| it.owner != SYSTEM || !it.data.is_empty());
        let form = match planted.map(|it| it.data.iter().all(|byte| *byte == 0)) {
            Some(true) => " (blank)",
            Some(false) => "",
            None if planted_call.stand_ins.contains(&role.address) => {
                " (a program that does nothing)"
            }
            None => return None,
        };
        Some(format!("`{}`{form}", role.name))
    });
    accounts.collect()
}

fn execution(run: &Run) -> Execution {
    let roles = &run.planted_call.call.roles;
    let touched = |(role, (before, after)): (&Role, &(Account, Account))| Touched {
        name: role.name.clone(),
        address: role.address.to_string(),
        signs: role.signs,
        changes: changes(role, before, after, roles),
        before: state(before),
        after: state(after),
    };
    let last = run.sent.logs.len().saturating_sub(MAX_LOG_LINES);
    Execution {
        error: run.sent.error.clone(),
        data: hex::encode(&run.planted_call.call.data),
        accounts: roles.iter().zip(&run.accounts).map(touched).collect(),
        logs: run.sent.logs[last..].iter().map(|line| clipped(line, MAX_LOG_CHARS)).collect(),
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

fn changes(role: &Role, before: &Account, after: &Account, roles: &[Role]) -> Vec<String> {
    let named = |address: Address| match roles.iter().find(|role| role.address == address) {
        Some(role) => format!("the address of `{}`", role.name),
        None => address.to_string(),
    };
    let shown = |account: &Account, Field { range, is_signed, .. }: &Field| {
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
    let mut fields: Vec<_> =
        role.fields.iter().filter(|field| differs(&field.range)).cloned().collect();
    let is_unnamed =
        |at: &usize| differs(&(*at..at + 1)) && fields.iter().all(|it| !it.range.contains(at));
    let mut unnamed = (0..before.data.len().min(after.data.len())).filter(is_unnamed);
    if let Some(start) = unnamed.next() {
        let range = start..unnamed.next_back().unwrap_or(start) + 1;
        fields.push(Field { name: format!("bytes {range:?}").into(), range, is_signed: false });
    }
    let mut changes = Vec::new();
    let mut note = |what: &str, old: String, new: String| {
        changes.extend((old != new).then(|| format!("{what}: {old} → {new}")));
    };
    note("lamports", before.lamports.to_string(), after.lamports.to_string());
    note("owner", before.owner.to_string(), after.owner.to_string());
    note("size", before.data.len().to_string(), after.data.len().to_string());
    for field in fields.iter().take(MAX_CHANGES) {
        note(&field.name, shown(before, field), shown(after, field));
    }
    changes
}
