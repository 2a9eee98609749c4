//! Reads a failed call's error and logs, and says what to change.

use std::sync::LazyLock;

use regex::Regex;
use solana_address::Address;

use crate::execute::solana::calls::aim::Aim;
use crate::execute::solana::calls::codec::Value;
use crate::execute::solana::calls::draft::{Buffer, Var};
use crate::execute::solana::calls::guesses::{Guess, Guesses};
use crate::execute::solana::chain::step::{Role, Sort};
use crate::execute::solana::chain::vm::Sent;
use crate::execute::solana::chain::well_known::{SYSTEM, TOKEN, TOKEN_2022};
use crate::execute::solana::player::Tried;

const MAX_APPENDED: usize = 6;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[1-9A-HJ-NP-Za-km-z]{32,44}").expect("the pattern is valid"));

impl Sent {
    pub(crate) fn says(&self, parts: &[&str]) -> bool {
        self.line_with(parts).is_some()
    }

    fn line_with(&self, parts: &[&str]) -> Option<&String> {
        self.error.iter().chain(&self.logs).find(|line| parts.iter().any(|it| line.contains(it)))
    }

    /// What Anchor logs after this label, on the same line or the next.
    fn side(&self, label: &str) -> Option<&str> {
        let mut lines = self.logs.iter().filter_map(|line| line.strip_prefix("Program log: "));
        let rest = lines.find_map(|line| line.strip_prefix(label))?.trim();
        if rest.is_empty() { lines.next() } else { Some(rest) }
    }

    fn key_in(&self, parts: &[&str]) -> Option<Address> {
        KEY.find(self.line_with(parts)?)?.as_str().parse().ok()
    }

    pub(crate) fn lacks_funds(&self) -> bool {
        let by_token =
            [TOKEN, TOKEN_2022].map(|it| format!("{it} failed: custom program error: 0x1"));
        self.says(&["insufficient funds", "insufficient lamports"])
            || self.logs.iter().any(|line| by_token.iter().any(|it| line.ends_with(it)))
    }

    /// Tells one place of failure from another.
    pub(crate) fn failure(&self) -> String {
        let said =
            self.logs.iter().rfind(|line| line.contains("Error") || line.contains("anicked"));
        format!("{} {}", self.error.as_deref().unwrap_or_default(), said.map_or("", |it| it))
    }
}

/// The likeliest first.
pub(crate) fn lessons(tried: &Tried) -> Vec<Aim> {
    let (Tried { aim, built, .. }, sent) = (tried, &tried.ran.sent);
    let roles = &built.step.call.roles;
    let named = sent.line_with(&["caused by account: "]).and_then(|line| {
        let name = line.split_once("account: ")?.1.split('.').next()?;
        roles.iter().find(|role| role.name == name)
    });
    let mut all = Vec::new();
    let mut learn = |change: &dyn Fn(&mut Aim)| {
        all.push(aim.clone());
        all.last_mut().into_iter().for_each(change);
    };
    let pin = |aim: &mut Aim, role: &Role, key| aim.pins.extend(role.account.map(|it| (it, key)));
    let sides = sent.side("Left:").zip(sent.side("Right:"));
    match sides
        .and_then(|(left, right)| left.parse::<Address>().ok().zip(right.parse::<Address>().ok()))
    {
        Some((_, owner)) if sent.says(&["OwnedByWrongProgram", "ConstraintOwner"]) => {
            if let Some(account) = named.and_then(|it| it.account) {
                learn(&|aim| drop(aim.firm.insert(Var::Owner(account), owner.into())));
            }
        }
        Some((left, right)) => {
            for (passed, wanted) in [(left, right), (right, left)] {
                let given = named.into_iter().chain(roles).find(|role| role.address == passed);
                given.into_iter().for_each(|role| learn(&|aim| pin(aim, role, wanted)));
            }
        }
        None => {}
    }
    let numbers =
        sides.and_then(|(left, right)| left.parse::<i128>().ok().zip(right.parse::<i128>().ok()));
    for (given, wanted) in
        numbers.into_iter().flat_map(|(left, right)| [(left, right), (right, left)])
    {
        for (argument, var) in built.step.call.arguments.iter().zip(&built.arguments) {
            let bytes = built.step.call.data.get(argument.range.clone()).unwrap_or_default();
            if matches!(argument.sort, Sort::Number { .. })
                && Value::Bytes(bytes.into()).int() == Some(given)
            {
                for number in [wanted, wanted.saturating_add((wanted - given).signum())] {
                    learn(&|aim| drop(aim.firm.insert(var.clone(), Value::Int(number))));
                }
            }
        }
    }
    if sent.says(&["NotEnoughKeys", "insufficient account keys", "event_authority"]) {
        learn(&|aim| aim.has_events = !aim.has_events);
        if aim.appended.len() < MAX_APPENDED {
            learn(&|aim| aim.appended.push(SYSTEM));
        }
    }
    let unknown = sent.key_in(&["Unknown program", "unknown account"]);
    if let Some(key) =
        unknown.filter(|it| !built.step.call.has(*it) && aim.appended.len() < MAX_APPENDED)
    {
        learn(&|aim| aim.appended.push(key));
    }
    if sent.says(&[
        "Unknown program",
        "ProgramExecutable",
        "Unsupported program",
        "not executable",
        "not deployed",
    ]) {
        let is_absent = |role: &&Role| role.is_writable && !tried.ran.before.has(role.address);
        let programs = roles.iter().filter(is_absent).filter(|it| it.name.contains("program"));
        let programs: Vec<_> = programs.chain(named).map(|it| it.address).chain(unknown).collect();
        if aim.may_plant && programs.iter().any(|it| !aim.stand_ins.contains(it)) {
            learn(&|aim| aim.stand_ins.extend(&programs));
        }
    }
    let escalated = sent.key_in(&["signer privilege escalated", "must sign"]);
    let unsigned = named
        .filter(|_| sent.says(&["Signer"]))
        .or_else(|| roles.iter().find(|it| Some(it.address) == escalated));
    if let Some(account) = unsigned.and_then(|it| it.account) {
        learn(&|aim| aim.signers |= account);
    }
    let mut guess = |guess, case| learn(&|aim| aim.guesses.attempt = Guesses::varying(guess, case));
    if sent.says(&["missing required signature"]) {
        guess(Guess::AllSign, 1);
    }
    if sent.says(&["instruction data", "range end index"]) && aim.guesses.attempt == 0 {
        (1..=3).for_each(|case| guess(Guess::ExtraInput, case));
    }
    if sent.says(&["already in use"]) {
        guess(Guess::MadeByCall, 1);
        learn(&|aim| (aim.guesses.salt, aim.choice) = (aim.guesses.salt + 1, aim.choice + 1));
    }
    if sent.says(&[
        "too small",
        "out of range",
        "DidNotSerialize",
        "SizeMismatch",
        "invalid account data",
    ]) {
        let blank = roles.iter().filter(|it| {
            tried
                .ran
                .before
                .get(it.address)
                .is_some_and(|it| it.ty.is_none() && !it.data.is_empty())
        });
        for account in blank.filter_map(|role| role.account) {
            let size = tried.ran.before.get(built.draft.key(account)).map_or(0, |it| it.data.len());
            for size in [size + 8, size.next_multiple_of(8), size * 16] {
                let length = Var::Length(Buffer::Account(account));
                learn(&|aim| drop(aim.firm.insert(length.clone(), Value::Int(size as i128))));
            }
        }
    }
    // The engine lists the accounts of all arms of a `match` on them, and the code may count them.
    if sent.says(&["instruction data", "account keys", "owner"])
        && built.draft.firmness(&Var::Count) == 0
        && !built.draft.catalog.program_facts.program.framework.is_like_anchor()
    {
        for count in (built.draft.least_count()..roles.len()).rev().take(MAX_APPENDED) {
            learn(&|aim| drop(aim.firm.insert(Var::Count, Value::Int(count as i128))));
        }
    }
    all
}
