//! A draft as bytes: the accounts to plant, and the instruction to send.

use std::cmp::Reverse;
use std::ops::Range;

use solana_address::Address;
use solana_instruction::{AccountMeta, Instruction};

use super::codec::{Encoder, MAX_BYTES, overlay};
use super::draft::{Buffer, Draft, LAMPORTS, Place, Var};
use super::guesses::Guess;
use super::well_known::{self, MINT, TOKEN_ACCOUNT};
use crate::analysis::engine::facts::{AccountId, Kind, Name, Schema};

/// A transaction can lock no more, beside the fee payer and its programs.
const MAX_ACCOUNTS: usize = 60;

/// Room for lists and text to grow in.
const SPARE_BYTES: usize = 512;

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct PlantedCall {
    pub planted: Vec<Planted>,
    /// The programs that do nothing.
    pub stand_ins: Vec<Address>,
    /// A call that comes first, and leaves the state that this one meets.
    pub earlier: Option<Call>,
    pub call: Call,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Planted {
    pub address: Address,
    pub owner: Address,
    pub lamports: u64,
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Call {
    pub program: Address,
    pub data: Vec<u8>,
    pub roles: Vec<Role>,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Role {
    /// `None` for one that the code never takes from the list.
    pub account: Option<AccountId>,
    pub name: String,
    pub address: Address,
    pub signs: bool,
    pub is_writable: bool,
    pub fields: Vec<Field>,
}

/// A part of an account's data, to show changes by.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Field {
    pub name: Name,
    pub range: Range<usize>,
    pub is_signed: bool,
}

impl PlantedCall {
    pub(super) fn planted_at(&self, address: Address) -> Option<&Planted> {
        self.planted.iter().find(|planted| planted.address == address)
    }
}

impl Call {
    pub(super) fn role(&self, account: AccountId) -> Option<&Role> {
        self.roles.iter().find(|role| role.account == Some(account))
    }

    pub(super) fn role_mut(&mut self, account: AccountId) -> Option<&mut Role> {
        self.roles.iter_mut().find(|role| role.account == Some(account))
    }

    pub(super) fn instruction(&self) -> Instruction {
        let meta = |role: &Role| AccountMeta {
            pubkey: role.address,
            is_signer: role.signs,
            is_writable: role.is_writable,
        };
        let accounts = self.roles.iter().map(meta).collect();
        Instruction { program_id: self.program, accounts, data: self.data.clone() }
    }
}

impl<'f> Draft<'_, 'f> {
    /// `callee` is the account, if any, whose program may be one that does nothing.
    pub(super) fn planted_call(&self, callee: Option<AccountId>) -> PlantedCall {
        let (program, mut positions) = (self.catalog.program, self.positions());
        let count = self.get(&Place::number(Var::Count)).int().unwrap_or_default();
        positions.resize(positions.len().max(count as usize).min(MAX_ACCOUNTS), None);
        let stand_ins = callee.map(|it| self.key(it)).filter(|it| !well_known::is_built_in(*it));
        let is_program =
            |key| well_known::is_built_in(key) || key == program || Some(key) == stand_ins;
        let (mut planted, mut roles) = (Vec::<Planted>::new(), Vec::new());
        // All accounts share the room of the largest one.
        let mut room = MAX_BYTES;
        for (at, account) in positions.into_iter().enumerate() {
            let name = account.map_or(format!("unused_{at}"), |it| self.facts.name(it).to_string());
            let address = account.map_or_else(|| well_known::wallet(&name), |it| self.key(it));
            let (mut data, fields) =
                account.map(|it| self.bytes_of(Buffer::Account(self.id(it)))).unwrap_or_default();
            data.truncate(room);
            data.shrink_to_fit();
            room -= data.len();
            let state = account.filter(|it| !is_program(address) && !self.is_absent(self.id(*it)));
            if let Some(account) = state.map(|it| self.id(it)) {
                let owner = self.get(&Place::number(Var::Owner(account))).address();
                let lamports = self.get(&Place::number(Var::Lamports(account))).int();
                let lamports = lamports.unwrap_or(LAMPORTS).clamp(0, i64::MAX.into()) as u64;
                // Of two roles of one account, the one that knows its data speaks.
                planted.retain(|it| it.address != address || it.data.len() >= data.len());
                if planted.iter().all(|it| it.address != address) {
                    planted.push(Planted { address, owner, lamports, data });
                }
            }
            // Nobody holds a key for a derived address.
            let can_sign = address.is_on_curve() && !is_program(address);
            let signs = can_sign && account.is_some_and(|it| self.flag(Var::Signs(self.id(it))));
            roles.push(Role {
                account,
                name,
                address,
                signs,
                is_writable: !is_program(address),
                fields,
            });
        }
        self.add_callees(&mut roles, count as usize);
        let call = Call { program, data: self.bytes_of(Buffer::Input).0, roles };
        PlantedCall { planted, stand_ins: Vec::from_iter(stand_ins), earlier: None, call }
    }

    /// A program that is called must be among the accounts, even if the code never looks at it.
    fn add_callees(&self, roles: &mut Vec<Role>, count: usize) {
        let callees =
            self.calls.iter().filter_map(|call| self.value(call.program)).map(|it| it.address());
        for address in callees.filter(|it| well_known::is_built_in(*it)) {
            if roles.iter().any(|role| role.address == address) {
                continue;
            }
            let used =
                self.facts.read | self.facts.moved | self.facts.passed_on | self.facts.recorded;
            let is_idle = |role: &Role| {
                role.is_writable
                    && !role.signs
                    && role.account.is_none_or(|id| {
                        !used.has(id)
                            && !self.holds_data(id)
                            && !self.values.contains_key(&Var::Key(id))
                    })
            };
            let (name, fields) = (format!("program_{}", roles.len()), Vec::new());
            let role =
                Role { account: None, name, address, signs: false, is_writable: false, fields };
            match roles.iter().take(count).rposition(is_idle) {
                Some(at) => roles[at] = Role { name: roles[at].name.clone(), ..role },
                None => roles.push(role),
            }
        }
    }

    /// The accounts in the order in which they are passed.
    pub(super) fn positions(&self) -> Vec<Option<AccountId>> {
        let position = |id: &AccountId| self.facts.instruction.account(*id).position;
        let mut positions = Vec::new();
        for (id, at) in self.accounts().filter_map(|id| Some((id, position(&id)? as usize))) {
            positions.resize(positions.len().max(at.min(MAX_ACCOUNTS) + 1), None);
            positions[at.min(MAX_ACCOUNTS)] = Some(id);
        }
        positions.extend(self.accounts().filter(|id| position(id).is_none()).map(Some));
        positions
    }

    /// Whether the instruction creates it, so that it must not exist before.
    pub(super) fn is_absent(&self, account: AccountId) -> bool {
        let facts = self.facts;
        let is_created = self.calls.iter().any(|call| {
            let role =
                if call.operation == "token.open_associated" { "account" } else { "created" };
            call.role(role).is_some_and(|key| self.terms.key_owners(key).has(account))
        });
        let is_made_by_anchor = self.catalog.program_facts.program.framework.is_like_anchor()
            && !facts.noted("payer").is_empty()
            && !facts.noted("zeroed").has(account)
            && (facts.on_every_path().fresh | facts.noted("created if needed")).has(account);
        self.flag(Var::IsNew(account)) && (is_created || is_made_by_anchor)
    }

    pub(super) fn natural_length(&self, buffer: Buffer) -> usize {
        let used = self.content(buffer).0.len().max(self.reach.get(&buffer).copied().unwrap_or(0));
        let Buffer::Account(account) = buffer else {
            return used + [0, 8, 32, 1, 2, 4, 16, 40][self.guesses.pick(Guess::ExtraInput, 8)];
        };
        if !self.holds_data(account)
            || self.is_a(account, TOKEN_ACCOUNT)
            || self.is_a(account, MINT)
        {
            return used;
        }
        let forms = self.types[&account].iter().map(|ty| &self.catalog.forms[ty]);
        let stated = forms.flat_map(|form| &form.lengths).copied();
        let mut lengths: Vec<_> = stated.filter(|length| *length >= used).collect();
        let is_exact = self.facts.noted("exact length").has(account);
        lengths.insert(if is_exact { 0 } else { lengths.len() }, used);
        lengths.push(used + SPARE_BYTES);
        lengths.dedup();
        lengths[self.guesses.pick(Guess::Length, lengths.len())]
    }

    fn bytes_of(&self, buffer: Buffer) -> (Vec<u8>, Vec<Field>) {
        let (mut bytes, fields) = self.content(buffer);
        let length = self.get(&Place::number(Var::Length(buffer))).int().unwrap_or_default();
        // Input that nothing is known of is a small number, so that writing it shows.
        if buffer == Buffer::Input && length > bytes.len() as i128 {
            bytes.push(1 + self.guesses.salt as u8);
        }
        bytes.resize(length.clamp(0, MAX_BYTES as i128) as usize, 0);
        (bytes, fields)
    }

    fn content(&self, buffer: Buffer) -> (Vec<u8>, Vec<Field>) {
        let (mut bytes, fields) = match buffer {
            Buffer::Input => (self.arguments(), Vec::new()),
            Buffer::Account(account) => self.state(account),
        };
        let mut raw =
            Vec::from_iter(self.values.iter().filter_map(|(var, (value, time))| match var {
                Var::Raw(own, start, length) if *own == buffer => {
                    Some((*time, Reverse(*length), *start, value))
                }
                _ => None,
            }));
        raw.sort_by_key(|(time, length, ..)| (*time, *length));
        for (_, Reverse(length), start, value) in raw {
            overlay(&mut bytes, start, &value.bytes(length));
        }
        (bytes, fields)
    }

    fn arguments(&self) -> Vec<u8> {
        let instruction = self.facts.instruction;
        let encoded = |name: &Name| {
            let schema = instruction.wire.arguments.get(name).unwrap_or(&Schema::Unknown);
            let read = |path: &Name, schema| {
                self.get(&Place {
                    var: Var::Part(Buffer::Input, name.clone(), path.clone()),
                    schema,
                })
            };
            Encoder::run(schema, &read).bytes
        };
        let is_anchor = self.catalog.program_facts.program.framework.is_like_anchor();
        let mut bytes = instruction.discriminator.clone().filter(|_| is_anchor).unwrap_or_default();
        for argument in &instruction.arguments {
            if let Kind::Arg(name) = &self.terms[*argument].kind {
                bytes.extend(encoded(name));
            }
        }
        self.inputs.iter().for_each(|(name, start)| overlay(&mut bytes, *start, &encoded(name)));
        bytes
    }

    fn state(&self, account: AccountId) -> (Vec<u8>, Vec<Field>) {
        let (mut bytes, mut fields) = (Vec::new(), Vec::new());
        for ty in &self.types[&account] {
            let form = &self.catalog.forms[ty];
            let read = |path: &Name, schema| {
                let var = Var::Part(Buffer::Account(account), ty.clone(), path.clone());
                self.get(&Place { var, schema })
            };
            let leaves = if form.is_parsed {
                for leaf in &form.leaves {
                    overlay(
                        &mut bytes,
                        leaf.start,
                        &read(&leaf.path, leaf.schema).bytes(leaf.length),
                    );
                }
                form.leaves.clone()
            } else {
                let Encoder { bytes: own, mut leaves, .. } = Encoder::run(form.schema, &read);
                overlay(&mut bytes, form.start, &own);
                leaves.iter_mut().for_each(|leaf| leaf.start += form.start);
                leaves
            };
            fields.extend(leaves.into_iter().map(|leaf| Field {
                name: leaf.path,
                range: leaf.start..leaf.start + leaf.length,
                is_signed: matches!(leaf.schema, Schema::Int { is_signed: true, .. }),
            }));
            // Anchor refuses an account without its tag, unless it is told to expect none.
            let tag = self
                .catalog
                .program_facts
                .program
                .layouts
                .get(ty)
                .and_then(|it| it.discriminator.as_ref());
            if let Some(tag) = tag.filter(|_| !self.facts.on_every_path().fresh.has(account)) {
                overlay(&mut bytes, 0, tag);
            }
        }
        (bytes, fields)
    }
}
