//! One call, with all that is done to prepare it.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use solana_address::Address;
use solana_instruction::{AccountMeta, Instruction};

use super::chore::Chore;
use super::people::Person;
use super::well_known::{STRANGERS_PROGRAM, SYSTEM, wallet};
use super::world::{Seeds, World};
use crate::analysis::engine::facts::{AccountId, Name};

#[derive(Debug, Default, Clone, PartialEq, Hash)]
pub(crate) struct Step {
    pub by: Person,
    /// The seconds that pass first.
    pub wait: i64,
    /// Each is written only if there is no such account.
    pub planted: Vec<Planted>,
    /// The programs that do nothing.
    pub stand_ins: Vec<Address>,
    pub chores: Vec<Chore>,
    pub call: Call,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub(crate) struct Planted {
    pub address: Address,
    pub owner: Address,
    pub lamports: u64,
    pub data: Vec<u8>,
}

#[derive(Debug, Default, Clone, PartialEq, Hash)]
pub(crate) struct Call {
    /// The place among the instructions of all programs. `None` for a plain transfer.
    pub instruction: Option<usize>,
    pub program: Address,
    pub data: Vec<u8>,
    pub roles: Vec<Role>,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Default, Clone, PartialEq, Hash)]
pub(crate) struct Role {
    /// `None` for one that the code never takes from the list.
    pub account: Option<AccountId>,
    pub name: Name,
    pub address: Address,
    pub signs: bool,
    pub is_writable: bool,
    /// What the code reads or writes its data as.
    pub ty: Option<Name>,
    pub seeds: Option<Seeds>,
}

/// A part of the instruction data that the caller chooses.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(crate) struct Argument {
    pub name: Name,
    pub range: Range<usize>,
    pub sort: Sort,
}

#[derive(Debug, Clone, Copy, PartialEq, Hash)]
pub(crate) enum Sort {
    Number {
        is_signed: bool,
    },
    Key,
    /// A flag, a variant, or how many items there are.
    Cases(usize),
    Other,
}

impl Argument {
    pub(crate) fn is_amount(&self) -> bool {
        self.sort == Sort::Number { is_signed: false } && self.range.len() >= 8
    }
}

impl Planted {
    /// Whether anyone could make it on a chain: a wallet, or bytes under a program of their own.
    pub(crate) fn is_possible(&self) -> bool {
        self.owner == STRANGERS_PROGRAM || self.owner == SYSTEM && self.data.is_empty()
    }
}

impl Step {
    /// A plain transfer: of tokens to a token account, and else of lamports. `None` if the person
    /// has no such tokens.
    pub(crate) fn gift(world: &World, by: Person, to: Address, amount: u64) -> Option<Self> {
        let tokens = match world.holding(to) {
            Some(it) => Some((world.holding_of(by.key(), it.mint)?, world.get(to)?.owner)),
            None => None,
        };
        let role = |name: &str, address| Role {
            name: name.into(),
            address,
            signs: address == by.key(),
            is_writable: true,
            ..Role::default()
        };
        let (to, sender) = (role("to", to), role("sender", by.key()));
        let (program, tag, roles): (_, &[u8], _) = match tokens {
            Some((from, token)) => (token, &[3], vec![role("from", from), to, sender]),
            None => (SYSTEM, &[2, 0, 0, 0], vec![sender, to]),
        };
        let arguments = vec![Argument {
            name: "amount".into(),
            range: tag.len()..tag.len() + 8,
            sort: Sort::Number { is_signed: false },
        }];
        let data = [tag, &amount.to_le_bytes()].concat();
        let call = Call { instruction: None, program, data, roles, arguments };
        Some(Self { by, call, ..Self::default() })
    }

    /// Puts an account of the stranger's program in the place of a role.
    pub(crate) fn forge(&mut self, role: usize, lamports: u64, data: Vec<u8>) {
        let role = &mut self.call.roles[role];
        let address =
            wallet(&format!("a copy of {} {}", role.address, FxBuildHasher.hash_one(&data)));
        (role.address, role.seeds) = (address, None);
        self.planted.push(Planted { address, owner: STRANGERS_PROGRAM, lamports, data });
    }

    pub(crate) fn planted_at(&self, address: Address) -> Option<&Planted> {
        self.planted.iter().find(|planted| planted.address == address)
    }

    /// What in it no transaction could do, in words.
    pub(crate) fn plantings(&self) -> impl Iterator<Item = String> {
        self.call.roles.iter().filter_map(|role| {
            let form = match self.planted_at(role.address).filter(|it| !it.is_possible()) {
                Some(planted) if planted.data.iter().all(|byte| *byte == 0) => " (blank)",
                Some(_) => "",
                None if self.stand_ins.contains(&role.address) => " (a program that does nothing)",
                None => return None,
            };
            Some(format!("`{}`{form}", role.name))
        })
    }
}

impl Call {
    pub(crate) fn role(&self, account: AccountId) -> Option<&Role> {
        self.roles.iter().find(|role| role.account == Some(account))
    }

    pub(crate) fn role_mut(&mut self, account: AccountId) -> Option<&mut Role> {
        self.roles.iter_mut().find(|role| role.account == Some(account))
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> + Clone {
        self.roles.iter().map(|role| role.address)
    }

    pub(crate) fn has(&self, address: Address) -> bool {
        self.addresses().any(|own| own == address)
    }

    /// The arguments that may be amounts, each with its value.
    pub(crate) fn amounts(&self) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.arguments.iter().filter(|it| it.is_amount()).filter_map(|it| {
            let low = self.data.get(it.range.clone())?.first_chunk()?;
            Some((it.range.clone(), u64::from_le_bytes(*low)))
        })
    }

    pub(crate) fn set_number(&mut self, range: Range<usize>, number: i128) {
        let bytes = self.data.get_mut(range).into_iter().flatten();
        bytes.zip(number.to_le_bytes()).for_each(|(old, new)| *old = new);
    }

    pub(crate) fn instruction(&self) -> Instruction {
        let meta = |role: &Role| AccountMeta {
            pubkey: role.address,
            is_signer: role.signs,
            is_writable: role.is_writable,
        };
        let accounts = self.roles.iter().map(meta).collect();
        Instruction { program_id: self.program, accounts, data: self.data.clone() }
    }
}
