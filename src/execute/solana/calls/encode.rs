//! A draft as bytes: the accounts to plant, and the instruction to send.

use std::cmp::Reverse;

use super::codec::{Encoder, Leaf, MAX_BYTES, overlay};
use super::draft::{Buffer, Draft, LAMPORTS, Place, Var};
use super::guesses::Guess;
use crate::analysis::engine::facts::{AccountId, Kind, Name, Schema};
use crate::execute::solana::chain::step::{Call, Planted, Role, Step};
use crate::execute::solana::chain::well_known;

/// A transaction can lock no more, beside the fee payer and its programs.
const MAX_ACCOUNTS: usize = 60;

/// Room for lists and text to grow in.
const SPARE_BYTES: usize = 512;

impl<'f> Draft<'_, 'f> {
    /// With all of its accounts planted. `callee` is the one, if any, whose program does nothing.
    pub(crate) fn planted_step(&self, callee: Option<AccountId>) -> Step {
        let stand_in = callee.map(|it| self.key(it)).filter(|it| !self.catalog.fixed.contains(it));
        let mut call = self.call();
        for role in call.roles.iter_mut().filter(|role| Some(role.address) == stand_in) {
            (role.signs, role.is_writable) = (false, false);
        }
        let accounts = call.roles.iter().filter(|it| it.is_writable).filter_map(|it| it.account);
        let planted = self.plant(accounts.map(|it| self.id(it)).filter(|it| !self.is_absent(*it)));
        Step { planted, stand_ins: Vec::from_iter(stand_in), call, ..Step::default() }
    }

    pub(crate) fn plant(&self, accounts: impl Iterator<Item = AccountId>) -> Vec<Planted> {
        // All accounts share the room of the largest one.
        let (mut planted, mut room) = (Vec::<Planted>::new(), MAX_BYTES);
        for account in accounts {
            let (address, mut data) = (self.key(account), self.bytes_of(Buffer::Account(account)));
            data.truncate(room);
            data.shrink_to_fit();
            room -= data.len();
            let owner = self.get(&Place::number(Var::Owner(account))).address();
            let lamports = self.get(&Place::number(Var::Lamports(account))).int();
            let lamports = lamports.unwrap_or(LAMPORTS).clamp(0, i64::MAX.into()) as u64;
            // Of two roles of one account, the one that knows its data speaks.
            planted.retain(|it| it.address != address || it.data.len() >= data.len());
            if planted.iter().all(|it| it.address != address) {
                planted.push(Planted { address, owner, lamports, data });
            }
        }
        planted
    }

    pub(crate) fn call(&self) -> Call {
        let mut positions = self.positions();
        let count = self.get(&Place::number(Var::Count)).int().unwrap_or_default() as usize;
        positions.resize(self.least_count().max(count).min(MAX_ACCOUNTS), None);
        let role = |(at, account): (usize, Option<AccountId>)| {
            let name = account
                .map_or_else(|| format!("unused_{at}").into(), |it| self.facts.name(it).clone());
            let address = account.map_or_else(|| well_known::wallet(&name), |it| self.key(it));
            let is_writable = !self.catalog.fixed.contains(&address);
            // Nobody holds a key for a derived address.
            let signs = is_writable
                && account.is_some_and(|it| self.flag(Var::Signs(self.id(it))))
                && address.is_on_curve();
            let ty = account.filter(|it| self.holds_data(*it)).map(|it| self.type_name(it));
            let seeds = self.derived.borrow().get(&address).cloned();
            Role { account, name, address, signs, is_writable, ty, seeds }
        };
        let mut roles = positions.into_iter().enumerate().map(role).collect();
        self.add_callees(&mut roles, count);
        let (program, data) = (self.catalog.program, self.bytes_of(Buffer::Input));
        Call { program, data, roles, ..Call::default() }
    }

    /// Of the accounts up to the last that the code uses.
    pub(crate) fn least_count(&self) -> usize {
        let used = self.facts.read | self.facts.written | self.facts.moved | self.facts.recorded;
        let last = self.positions().iter().rposition(|it| it.is_some_and(|it| used.has(it)));
        last.map_or(0, |at| at + 1)
    }

    /// Of several types, the one that tells the most.
    fn type_name(&self, account: AccountId) -> Name {
        let largest = self.types[&account].iter().max_by_key(|ty| self.catalog.forms[*ty].size);
        largest.cloned().unwrap_or_else(|| self.catalog.name_of(self.facts, account))
    }

    /// A program that is called must be among the accounts, even if the code never looks at it.
    fn add_callees(&self, roles: &mut Vec<Role>, count: usize) {
        let callees =
            self.calls.iter().filter_map(|call| self.value(call.program)).map(|it| it.address());
        for address in callees.filter(|it| self.catalog.fixed.contains(it)) {
            if roles.iter().any(|role| role.address == address) {
                continue;
            }
            let used =
                self.facts.read | self.facts.moved | self.facts.passed_on | self.facts.recorded;
            let is_idle = |role: &Role| {
                role.is_writable
                    && !role.signs
                    && role.seeds.is_none()
                    && role.account.is_none_or(|id| {
                        !used.has(id)
                            && !self.holds_data(id)
                            && (self.world.is_some() || !self.values.contains_key(&Var::Key(id)))
                    })
            };
            let role = Role {
                name: format!("program_{}", roles.len()).into(),
                address,
                ..Role::default()
            };
            // A program that another arm of a `match` takes may stand in the last place.
            let is_cut = count < self.positions().len() && count > self.least_count();
            match roles.iter().take(count).rposition(is_idle).or(is_cut.then(|| roles.len() - 1)) {
                Some(at) => roles[at] = Role { name: roles[at].name.clone(), ..role },
                None => roles.push(role),
            }
        }
    }

    /// The accounts in the order in which they are passed.
    pub(crate) fn positions(&self) -> Vec<Option<AccountId>> {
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
    pub(crate) fn is_absent(&self, account: AccountId) -> bool {
        let facts = self.facts;
        let is_created = self.calls.iter().any(|call| {
            let role = if matches!(&*call.operation, "token.open_associated" | "token.open_derived")
            {
                "account"
            } else {
                "created"
            };
            call.role(role).is_some_and(|key| self.terms.key_owners(key).has(account))
        });
        let is_made_by_anchor = self.catalog.program_facts.program.framework.is_like_anchor()
            && !facts.noted("payer").is_empty()
            && !facts.noted("zeroed").has(account)
            && (facts.on_every_path().fresh | facts.noted("created if needed")).has(account);
        self.flag(Var::IsNew(account)) && (is_created || is_made_by_anchor)
    }

    pub(crate) fn natural_length(&self, buffer: Buffer) -> usize {
        let used = self.content(buffer).len().max(self.reach.get(&buffer).copied().unwrap_or(0));
        let Buffer::Account(account) = buffer else {
            return used + [0, 8, 32, 1, 2, 4, 16, 40][self.guesses.pick(Guess::ExtraInput, 8)];
        };
        if !self.holds_data(account) || self.is_token(account) {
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

    pub(crate) fn bytes_of(&self, buffer: Buffer) -> Vec<u8> {
        let mut bytes = self.content(buffer);
        let length = self.get(&Place::number(Var::Length(buffer))).int().unwrap_or_default();
        // Input that nothing is known of is a small number, so that writing it shows.
        if buffer == Buffer::Input && length > bytes.len() as i128 {
            bytes.push(1 + (self.guesses.salt % 89) as u8);
        }
        bytes.resize(length.clamp(0, MAX_BYTES as i128) as usize, 0);
        bytes
    }

    pub(crate) fn content(&self, buffer: Buffer) -> Vec<u8> {
        let mut bytes = match buffer {
            Buffer::Input => self.input().0,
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
        bytes
    }

    /// The instruction data as far as it has types, and the leaves of each argument in it.
    pub(crate) fn input(&self) -> (Vec<u8>, Vec<(Name, Leaf<'f>)>) {
        let instruction = self.facts.instruction;
        let is_anchor = self.catalog.program_facts.program.framework.is_like_anchor();
        let mut bytes = instruction.discriminator.clone().filter(|_| is_anchor).unwrap_or_default();
        let declared = instruction.arguments.iter().filter_map(|it| match &self.terms[*it].kind {
            Kind::Arg(name) => Some((name, None)),
            _ => None,
        });
        let mut all = Vec::new();
        for (name, start) in declared.chain(self.inputs.iter().map(|(name, at)| (name, Some(*at))))
        {
            let schema = instruction.wire.arguments.get(name).unwrap_or(&Schema::Unknown);
            let read = |path: &Name, schema, _| {
                self.get(&Place {
                    var: Var::Part(Buffer::Input, name.clone(), path.clone()),
                    schema,
                })
            };
            let (own, start) = (Encoder::run(schema, &read), start.unwrap_or(bytes.len()));
            overlay(&mut bytes, start, &own.bytes);
            let moved = own.leaves.into_iter().map(|it| Leaf { start: it.start + start, ..it });
            all.extend(moved.map(|leaf| (name.clone(), leaf)));
        }
        (bytes, all)
    }

    fn state(&self, account: AccountId) -> Vec<u8> {
        let mut bytes = Vec::new();
        for ty in &self.types[&account] {
            let form = &self.catalog.forms[ty];
            let read = |path: &Name, schema, _| {
                let var = Var::Part(Buffer::Account(account), ty.clone(), path.clone());
                self.get(&Place { var, schema })
            };
            if form.is_parsed {
                for leaf in &form.leaves {
                    let value = read(&leaf.path, leaf.schema, leaf.start);
                    overlay(&mut bytes, leaf.start, &value.bytes(leaf.length));
                }
            } else {
                overlay(&mut bytes, form.start, &Encoder::run(form.schema, &read).bytes);
            }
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
        bytes
    }
}
