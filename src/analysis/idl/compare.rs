//! Where an IDL and the engine's facts disagree. One of the two is then not the program that runs.

use serde::{Deserialize, Serialize};

use super::{Idl, IdlAccount, IdlInstruction};
use crate::analysis::access::{GuardKind, InstructionMap, ProgramMap};
use crate::base::finding::Location;

/// `#[event_cpi]` adds these, and the source never names them.
const FOR_EVENTS: [&str; 2] = ["eventauthority", "program"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Disagreement {
    pub kind: Kind,
    pub instruction: String,
    pub account: Option<String>,
    pub location: Option<Location>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    OnlyInIdl,
    OnlyInSource,
    Discriminator,
    AccountOrder,
    SignerOnlyInIdl,
    SignerOnlyInSource,
    WritableOnlyInSource,
}

impl Idl {
    pub(crate) fn disagreements(&self, program: &ProgramMap) -> Vec<Disagreement> {
        // Anchor makes the IDL from the very names and lists that the engine reads.
        let is_declared = program.framework == "anchor";
        let mut unlisted: Vec<_> = program.instructions.iter().collect();
        let mut paired = vec![None; self.instructions.len()];
        for is_same in [has_its_name, has_its_tag, is_a_variant] {
            for (listed, coded) in
                self.instructions.iter().zip(&mut paired).filter(|(_, it)| it.is_none())
            {
                *coded = unlisted
                    .iter()
                    .position(|it| is_same(listed, it))
                    .map(|at| unlisted.remove(at));
            }
        }
        let mut found = Vec::new();
        for (listed, coded) in self.instructions.iter().zip(paired) {
            match coded {
                Some(coded) => found.extend(within(listed, coded, is_declared)),
                None => found.push(Disagreement::of(Kind::OnlyInIdl, &listed.name, None, None)),
            }
        }
        let unlisted = unlisted.into_iter().filter(|it| it.can_succeed && it.built.is_none());
        found
            .extend(unlisted.map(|it| {
                Disagreement::of(Kind::OnlyInSource, &it.name, None, Some(&it.location))
            }));
        found
    }
}

/// A native instruction is named after its handler.
fn has_its_name(listed: &IdlInstruction, coded: &InstructionMap) -> bool {
    let own = letters(&coded.name);
    [Some(&*own), own.strip_prefix("process"), own.strip_prefix("handle"), own.strip_suffix("ix")]
        .contains(&Some(&letters(&listed.name)))
}

fn has_its_tag(listed: &IdlInstruction, coded: &InstructionMap) -> bool {
    listed.discriminator.is_some() && listed.discriminator == coded.discriminator
}

/// Tags that lead to one handler give `thaw` and `thaw#2`.
fn is_a_variant(listed: &IdlInstruction, coded: &InstructionMap) -> bool {
    coded
        .name
        .split_once('#')
        .is_some_and(|(handler, _)| letters(&listed.name).starts_with(&letters(handler)))
}

fn within(listed: &IdlInstruction, coded: &InstructionMap, is_declared: bool) -> Vec<Disagreement> {
    let about = |kind, account: Option<&str>, location| {
        Disagreement::of(kind, &listed.name, account, Some(location))
    };
    let mut found = Vec::new();
    let tags = listed.discriminator.as_ref().zip(coded.discriminator.as_ref());
    if is_declared && tags.is_some_and(|(listed, coded)| listed != coded) {
        found.push(about(Kind::Discriminator, None, &coded.location));
    }
    let mut unlisted: Vec<_> =
        coded.accounts.iter().filter(|it| !it.remaining && it.position.is_some()).collect();
    let mut positions = Vec::new();
    let names: Vec<_> = listed.accounts.iter().map(|it| own_name(&it.name)).collect();
    for (account, name) in listed.accounts.iter().zip(&names) {
        // The map makes one account of those that share a name, so they cannot be told apart.
        if names.iter().filter(|other| *other == name).count() > 1 {
            unlisted.retain(|it| own_name(&it.name) != *name);
            continue;
        }
        let same = unlisted.iter().position(|it| own_name(&it.name) == *name);
        let Some(own) = same.map(|at| unlisted.remove(at)) else {
            // A native handler names its accounts freely, and takes only those that it uses.
            if is_declared && !FOR_EVENTS.contains(&name.as_str()) {
                found.push(about(Kind::OnlyInIdl, Some(&account.name), &coded.location));
            }
            continue;
        };
        positions.push(own.position);
        let kinds = flags(account, coded, &own.name, own.changed, is_declared);
        found.extend(kinds.map(|kind| about(kind, Some(&account.name), &own.location)));
    }
    if is_declared {
        found.extend(
            unlisted.iter().map(|it| about(Kind::OnlyInSource, Some(&it.name), &it.location)),
        );
        found.extend(
            (!positions.is_sorted()).then(|| about(Kind::AccountOrder, None, &coded.location)),
        );
    }
    found
}

fn flags(
    listed: &IdlAccount,
    coded: &InstructionMap,
    name: &str,
    is_changed: bool,
    is_declared: bool,
) -> impl Iterator<Item = Kind> {
    let mut signatures = coded.guards.iter().filter(|guard| {
        guard.kind == GuardKind::Signer && guard.accounts.first().is_some_and(|it| it == name)
    });
    let is_followed = coded.can_succeed && (is_declared || coded.gaps.is_empty());
    // The System program asks a payer and a new account to sign, whatever the source does.
    let may_create =
        listed.writable && coded.guards.iter().any(|guard| guard.kind == GuardKind::New);
    let never_signs = is_followed && !may_create && signatures.clone().next().is_none();
    let always_signs = signatures.any(|guard| guard.always) && !listed.optional;
    [
        (listed.signer && never_signs, Kind::SignerOnlyInIdl),
        (!listed.signer && always_signs, Kind::SignerOnlyInSource),
        (!listed.writable && is_changed, Kind::WritableOnlyInSource),
    ]
    .into_iter()
    .filter_map(|(differs, kind)| differs.then_some(kind))
}

/// Converters between cases disagree on where a digit starts a word.
fn letters(name: &str) -> String {
    name.chars().filter(|it| *it != '_').flat_map(char::to_lowercase).collect()
}

/// Codama drops the names of groups.
fn own_name(name: &str) -> String {
    letters(name.rsplit('.').next().unwrap_or(name))
}

impl Disagreement {
    fn of(
        kind: Kind,
        instruction: &str,
        account: Option<&str>,
        location: Option<&Location>,
    ) -> Self {
        let (instruction, account) = (instruction.to_owned(), account.map(str::to_owned));
        Self { kind, instruction, account, location: location.cloned() }
    }
}

impl std::fmt::Display for Disagreement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let account = self.account.iter().map(|name| format!("`{name}` of ")).collect::<String>();
        let fault = match self.kind {
            Kind::OnlyInIdl => "is in the IDL, and not in the source",
            Kind::OnlyInSource => "is in the source, and not in the IDL",
            Kind::Discriminator => "has another discriminator in the IDL",
            Kind::AccountOrder => "takes its accounts in another order in the IDL",
            Kind::SignerOnlyInIdl => "signs in the IDL, but the source asks for no signature",
            Kind::SignerOnlyInSource => "must sign in the source, but not in the IDL",
            Kind::WritableOnlyInSource => "is changed by the source, but read-only in the IDL",
        };
        write!(formatter, "{account}`{}` {fault}", self.instruction)
    }
}
