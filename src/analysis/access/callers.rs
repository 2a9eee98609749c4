//! Who has to sign, and which key can so do what.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::InstructionMap;
use super::guards::Proved;
use crate::analysis::engine::derive::{
    Assumptions, FieldId, InstructionFacts, ProgramFacts, Proof,
};
use crate::analysis::engine::facts::{AccountId, Kind, Name, Term};

const NO_SIGNER: &str = "anyone";
const ANY_SIGNER: &str = "any signer";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub account: Name,
    /// False where only some paths need the signature.
    pub always: bool,
    /// What its address is tied to. Empty if any key will do.
    pub ties: Vec<Tie>,
    /// Whether a successful call may meet none of the ties.
    pub any_key: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Tie {
    pub kind: KeyKind,
    /// Such as `Config.admin`. For a seed, the type whose address it is a part of.
    pub key: String,
    /// The same in this instruction's names, such as `config.admin`.
    pub through: String,
    /// False where another tie may stand in for it.
    pub always: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum KeyKind {
    /// Written in the source.
    Fixed,
    Stored,
    /// A part of another account's address.
    Seed,
    /// An address of another program, or a value that is computed.
    Derived,
    /// A signer that is tied to nothing.
    AnySigner,
    Anyone,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Key {
    pub kind: KeyKind,
    pub name: String,
    /// Whether a stranger can create the account that holds it, and so be such a key.
    pub open_to_strangers: bool,
    /// The instructions that write it.
    pub set_by: Vec<String>,
    /// The instructions that it signs for.
    pub instructions: Vec<String>,
}

pub(super) fn of(
    instruction_facts: &InstructionFacts,
    program_facts: &ProgramFacts,
    proved: &[Proved],
) -> Vec<Caller> {
    let mut callers: Vec<Caller> = Vec::new();
    for literal in proved.iter().filter(|literal| literal.holds) {
        let Kind::Signer(signer) = instruction_facts.terms[literal.condition].kind else {
            continue;
        };
        let account = instruction_facts.name(signer).clone();
        if callers.iter().all(|caller| caller.account != account) {
            let ties = ties(instruction_facts, program_facts, signer);
            let is_tied = |assumed: &Assumptions| {
                !ties_in(assumed, instruction_facts, program_facts, signer).is_empty()
            };
            let is_closed = ties.iter().any(|tie| tie.always)
                || !ties.is_empty()
                    && instruction_facts.prover.prove(Term::TRUE, is_tied) == Proof::Holds;
            callers.push(Caller { account, always: literal.always, ties, any_key: !is_closed });
        }
    }
    callers
}

fn ties(
    instruction_facts: &InstructionFacts,
    program_facts: &ProgramFacts,
    signer: AccountId,
) -> Vec<Tie> {
    let mut ties = BTreeMap::new();
    for (assumed, always) in
        [(instruction_facts.on_every_path(), true), (instruction_facts.on_some_path(), false)]
    {
        for (kind, key, through) in ties_in(assumed, instruction_facts, program_facts, signer) {
            ties.entry((kind, key.clone())).or_insert(Tie { kind, key, through, always });
        }
    }
    ties.into_values().collect()
}

/// Each with its key, and the name that it is reached through.
fn ties_in(
    assumed: &Assumptions,
    instruction_facts: &InstructionFacts,
    program_facts: &ProgramFacts,
    signer: AccountId,
) -> Vec<(KeyKind, String, String)> {
    let (terms, mut ties) = (instruction_facts.terms, Vec::new());
    let is_new = |account| instruction_facts.is_new(assumed, account);
    for other in assumed.key_equals(terms, signer) {
        let (kind, key) = match terms.stored_field(other) {
            // What this call has just stored is the caller's own choice.
            Some(field)
                if is_new(field.account) || is_chosen_payee(instruction_facts, field.account) =>
            {
                continue;
            }
            Some(field) => {
                (KeyKind::Stored, field_name(&field.id, instruction_facts.name(field.account)))
            }
            None if terms.key_owner(other).is_some() || terms.is_argument(other) => continue,
            None if terms.is_constant(other) => {
                (KeyKind::Fixed, instruction_facts.instruction.describe(other, 2))
            }
            None => (KeyKind::Derived, instruction_facts.instruction.describe(other, 1)),
        };
        ties.push((kind, key, instruction_facts.instruction.describe(other, 1)));
    }
    for account in instruction_facts.instruction.account_ids().filter(|account| !is_new(*account)) {
        let is_seeded = |address: Term| match terms.parts(address) {
            (Kind::Pda, [seeds, ..]) => {
                terms[*seeds].values().any(|seed| terms.key_owner(seed) == Some(signer))
            }
            _ => false,
        };
        let ty = instruction_facts.types(account).iter().find(|ty| program_facts.is_own(ty));
        if let Some(ty) = ty.filter(|_| assumed.key_equals(terms, account).any(is_seeded)) {
            ties.push((KeyKind::Seed, ty.to_string(), instruction_facts.name(account).to_string()));
        }
    }
    ties
}

/// Anyone can open a token account to be paid into, so owning it sets no caller apart.
fn is_chosen_payee(instruction_facts: &InstructionFacts, account: AccountId) -> bool {
    instruction_facts.is_a(account, "TokenAccount")
        && instruction_facts.payments().any(|(_, payment)| payment.to.has(account))
        && instruction_facts.payments().all(|(_, payment)| !payment.from.has(account))
        && instruction_facts
            .on_every_path()
            .key_equals(instruction_facts.terms, account)
            .next()
            .is_none()
}

/// Raw bytes have no type, so they go by their account.
fn field_name((ty, field): &FieldId, account: &str) -> String {
    match (ty.is_empty(), field.is_empty()) {
        (true, _) => format!("{account}.data[{field}]"),
        (false, true) => ty.to_string(),
        (false, false) => format!("{ty}.{field}"),
    }
}

pub(super) fn keys(instructions: &[InstructionMap], program_facts: &ProgramFacts) -> Vec<Key> {
    let mut signed: BTreeMap<(KeyKind, &str), BTreeSet<&str>> = BTreeMap::new();
    for instruction in instructions.iter().filter(|instruction| instruction.can_succeed) {
        for key in instruction.keys() {
            signed.entry(key).or_default().insert(&instruction.name);
        }
    }
    let key = |((kind, name), signed): ((KeyKind, &str), BTreeSet<&str>)| {
        let stored = name.split_once('.').filter(|_| kind == KeyKind::Stored);
        let id: FieldId = stored.map(|(ty, field)| (ty.into(), field.into())).unwrap_or_default();
        let writers = program_facts.field(&id).writers.iter().filter(|_| stored.is_some());
        let set_by: BTreeSet<_> = writers.map(|(at, _)| instructions[*at].name.clone()).collect();
        let holder = if kind == KeyKind::Seed { name.into() } else { id.0 };
        Key {
            kind,
            name: name.to_owned(),
            open_to_strangers: program_facts.is_open(&holder)
                || ["TokenAccount", "Mint"].contains(&holder.as_str()),
            set_by: set_by.into_iter().collect(),
            instructions: signed.into_iter().map(str::to_owned).collect(),
        }
    };
    signed.into_iter().map(key).collect()
}

impl KeyKind {
    /// A key of this kind, with its name marked as code.
    pub(crate) fn words(self, name: &str) -> String {
        match self {
            Self::Anyone | Self::AnySigner => name.to_owned(),
            Self::Seed => format!("a seed of `{name}`"),
            Self::Fixed | Self::Stored | Self::Derived => format!("`{name}`"),
        }
    }
}

impl InstructionMap {
    /// The keys that sign for it, or who stands for them where there is none.
    pub(crate) fn keys(&self) -> BTreeSet<(KeyKind, &str)> {
        let ties = self.signers.iter().flat_map(|caller| &caller.ties);
        let mut keys: BTreeSet<_> = ties.map(|tie| (tie.kind, tie.key.as_str())).collect();
        if self.signers.iter().all(|caller| caller.any_key) {
            let needs_signer = self.signers.iter().any(|caller| caller.always);
            keys.insert(if needs_signer {
                (KeyKind::AnySigner, ANY_SIGNER)
            } else {
                (KeyKind::Anyone, NO_SIGNER)
            });
        }
        keys
    }

    /// Who may call it, as a clause.
    pub(crate) fn callers(&self) -> String {
        let caller = |Caller { account, always, ties, any_key }: &Caller| {
            let of = |always: bool| {
                ties.iter()
                    .filter(move |tie| tie.always == always)
                    .map(|tie| tie.kind.words(&tie.through))
            };
            let mut keys: Vec<_> = of(true).collect();
            match of(false).collect::<Vec<_>>() {
                some if !some.is_empty() && *any_key => keys.push(format!(
                    "{} on some paths, and perhaps as any key on others",
                    some.join(" or ")
                )),
                some if keys.is_empty() || some.len() > 1 => {
                    keys.extend((!some.is_empty()).then(|| some.join(" or ")))
                }
                some => keys.extend(some.into_iter().map(|key| format!("on some paths {key}"))),
            }
            let key = if keys.is_empty() { "any key".to_owned() } else { keys.join(" and ") };
            format!("`{account}` signs{}, as {key}", if *always { "" } else { " on some paths" })
        };
        match &self.signers[..] {
            _ if !self.can_succeed => "nobody: every call fails".to_owned(),
            [] => "anyone, with no signature".to_owned(),
            signers => signers.iter().map(caller).collect::<Vec<_>>().join("; "),
        }
    }
}
