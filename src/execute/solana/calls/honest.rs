//! The honest call: one that meets every guard, and also the checks that the program leaves out.

use rustc_hash::FxHashSet;

use super::catalog::Catalog;
use super::codec::{Value, raw_range};
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::{Guess, Guesses};
use super::repair::{Side, different};
use crate::analysis::engine::derive::{Change, Effect, InstructionFacts};
use crate::analysis::engine::facts::{
    AccountId, AccountSet, Action, Cpi, Kind, Name, Operator, Schema, Term,
};
use crate::analysis::rules::Tampering;
use crate::execute::solana::chain::well_known::{self, MEMO, MINT, SYSTEM, TOKEN, TOKEN_ACCOUNT};

/// Each repair can undo another, so the goals are gone through several times.
const MAX_ROUNDS: usize = 12;
/// There the accounts are given, and little is left to repair.
const MAX_ROUNDS_IN_WORLD: usize = 3;

const TOKENS: i128 = 1_000_000_000_000;

impl<'c, 'f> Draft<'c, 'f> {
    /// A call that succeeds, on accounts that are whatever it needs.
    pub(crate) fn imagined(
        catalog: &'c Catalog<'f>,
        facts: &'c InstructionFacts<'f>,
        guesses: Guesses,
    ) -> Self {
        let mut draft = Self::new(catalog, facts, guesses);
        draft.blank = draft.new_accounts();
        draft.solve(Term::TRUE, |draft| {
            draft.wish_for_state();
            draft.wish_for_programs(None);
            draft.wish_for_signers(AccountSet::default());
        });
        draft
    }

    pub(crate) fn make_honest(&mut self, effect: &Effect, tampering: &Tampering) {
        let certain = self.facts.on_every_path();
        self.blank = self.accounts().filter(|id| self.facts.is_new(certain, *id)).collect();
        if let Tampering::TakenOver(account) | Tampering::Reset(account) = tampering {
            self.blank |= *account;
        }
        self.fill(effect, tampering);
    }

    pub(crate) fn fill(&mut self, effect: &Effect, tampering: &Tampering) {
        let stand_in = match tampering {
            Tampering::Program(account) => Some(*account),
            _ => None,
        };
        self.solve(effect.event.path, |this| {
            this.wish_for_state();
            this.wish_for_programs(stand_in);
            this.wish_for_change(effect);
            this.wish_for_signers(match tampering {
                Tampering::Unsigned(accounts) => *accounts,
                _ => AccountSet::default(),
            });
            if let Tampering::Swapped(_, Some(tie)) = tampering
                && let Some(stored) = this.key_field(tie.holder, &tie.field)
            {
                this.equate(&Side::Place(stored), &Side::Place(this.key_place(tie.named)));
            }
        });
    }

    /// Repairs the draft until the instruction succeeds and takes this path, as far as is known.
    pub(crate) fn solve(&mut self, path: Term, mut prepare: impl FnMut(&mut Self)) {
        let instruction = self.facts.instruction;
        for _ in 0..if self.world.is_some() { MAX_ROUNDS_IN_WORLD } else { MAX_ROUNDS } {
            let before = self.time;
            if self.world.is_none() {
                self.measure();
            }
            prepare(self);
            for event in &instruction.events {
                if self.truth(event.path) != Some(false) {
                    self.meet(&event.action);
                }
            }
            self.calls.clone().iter().for_each(|call| self.serve(call));
            self.satisfy(path, true);
            self.satisfy(instruction.success, true);
            if self.time == before {
                break;
            }
        }
    }

    /// What the path conditions leave out: bumps, and sums that must fit.
    fn meet(&mut self, action: &Action) {
        match action {
            Action::Derive { address } => self.give_bump(*address),
            Action::Demand { condition, holds } => self.satisfy(*condition, *holds),
            Action::Compute { result, ty, .. } => match self.terms.parts(*result) {
                (Kind::Op(Operator::Sub), &[left, right]) if !ty.starts_with('i') => {
                    self.order(right, left, 0)
                }
                (Kind::Op(Operator::Div | Operator::Rem), &[_, divisor])
                    if self.number(divisor) == Some(0) =>
                {
                    self.assign(divisor, Value::Int(1), None);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn give_bump(&mut self, address: Term) {
        let address = self.settled(address);
        if let Some(((_, given), (_, bump))) =
            self.seeds_and_bump(address).zip(self.derive(address))
            && self.number(given) != Some(bump.into())
        {
            self.assign(given, Value::Int(bump.into()), None);
        }
    }

    /// What the callee demands.
    fn serve(&mut self, call: &Cpi) {
        call.signers.iter().for_each(|address| self.give_bump(*address));
        let signed_for = self.signed_for(call);
        if let Some(account) = signed_for.filter(|_| call.signers.is_empty()) {
            self.wish(Var::Signs(self.id(account)), true.into());
        }
        self.ties_in(call).iter().for_each(|[one, other]| self.equate(one, other));
        let source = self.account_in(call, "from").and_then(|from| self.held(from));
        if let Some((source, amount)) = source.zip(call.role("amount")) {
            let most = source.balance().into();
            if self.number(amount).is_some_and(|amount| amount > most) {
                self.assign(amount, Value::Int(most), None);
            }
        }
    }

    pub(crate) fn account_in(&self, call: &Cpi, role: &str) -> Option<AccountId> {
        self.terms.key_owner(self.settled(call.role(role)?))
    }

    /// The account whose signature the callee needs, and the instruction does not demand.
    fn signed_for(&self, call: &Cpi) -> Option<AccountId> {
        let account = self.account_in(call, "created").or(self.account_in(call, "authority"));
        account.filter(|id| !self.facts.on_every_path().signers.has(*id))
    }

    /// The addresses that the callee needs to be equal.
    pub(crate) fn ties_in(&self, call: &Cpi) -> Vec<[Side<'f>; 2]> {
        let field = |role, name| self.field(self.account_in(call, role)?, name);
        let holder = match call.operation.as_str() {
            "token.mint" => field("supply", "mint_authority.0"),
            operation if operation.starts_with("token.") => field("from", "owner"),
            _ => None,
        };
        let signer = self.signed_for(call).map(|it| self.key_place(it));
        let pairs = [signer.zip(call.signers.first().copied()), holder.zip(call.role("authority"))];
        pairs
            .into_iter()
            .flatten()
            .map(|(one, other)| [Side::Place(one), Side::Term(other)])
            .collect()
    }

    /// Finds how far the code reads in each buffer, and which arguments it decodes.
    fn measure(&mut self) {
        let instruction = self.facts.instruction;
        let (mut pending, mut seen) = (vec![instruction.success], FxHashSet::default());
        let mut spans = Vec::new();
        for event in &instruction.events {
            pending.extend(event.clone().terms_mut().into_iter().map(|term| *term));
            if let Action::Write { account, field, .. } = &event.action {
                let end = raw_range(field).map_or(0, |(start, end)| end.unwrap_or(start + 1));
                spans.push((Buffer::Account(self.id(*account)), end));
            }
        }
        let mut raw = Vec::new();
        self.inputs.clear();
        while let Some(given) = pending.pop() {
            let term = self.settled(given);
            if !seen.insert(given) || term != given && !seen.insert(term) {
                continue;
            }
            if let Kind::Arg(name) = &self.terms[term].kind {
                let source = instruction.wire.sources.iter().rfind(|(value, _)| *value == term);
                let start = source.and_then(|(_, bytes)| self.raw_span(*bytes));
                self.inputs.extend(start.map(|(_, start, _)| (name.clone(), start)));
            }
            // A parser reads arguments that the handler may never use.
            if let (Kind::Is(_), &[value]) = self.terms.parts(given) {
                pending.push(value);
            }
            match (self.bare_place(term), self.raw_span(term)) {
                (Some(Var::Raw(buffer, start, length)), _) => {
                    spans.push((buffer, start + length));
                    raw.push((buffer, start, length));
                }
                (_, Some((buffer, start, _))) => spans.push((buffer, start)),
                _ => pending.extend(&self.terms[term].args),
            }
        }
        self.reach.clear();
        for (buffer, end) in spans {
            self.reach.entry(buffer).and_modify(|known| *known = end.max(*known)).or_insert(end);
        }
        let frozen = self.frozen;
        self.values.retain(|var, (_, time)| {
            *time > 0
                || !matches!(var, Var::Raw(..))
                || var.account().is_some_and(|it| frozen.has(it))
        });
        for (buffer, start, length) in raw {
            let place = self.raw_place(buffer, start, length);
            if matches!(place.var, Var::Raw(..)) && !self.is_typed_at(buffer, start) {
                self.wish(place.var.clone(), self.usual(&place));
            }
        }
    }

    fn is_typed_at(&self, buffer: Buffer, position: usize) -> bool {
        match buffer {
            Buffer::Input => self.inputs.values().any(|start| *start <= position),
            Buffer::Account(account) => self.types[&account].iter().any(|ty| {
                let form = &self.catalog.forms[ty];
                (form.start..form.size).contains(&position)
            }),
        }
    }

    /// `owed` are those that should sign, though the program does not ask them to.
    fn wish_for_signers(&mut self, owed: AccountSet) {
        let all_sign = self.guesses.pick(Guess::AllSign, 2) == 1;
        for account in self.accounts() {
            let is_wallet = !self.holds_data(account);
            if owed.only() == Some(account) || is_wallet && (all_sign || owed.has(account)) {
                self.wish(Var::Signs(account), true.into());
            }
        }
    }

    /// A stored address, by its field's name or by its range of bytes.
    fn key_field(&self, holder: AccountId, field: &str) -> Option<Place<'f>> {
        match raw_range(field) {
            Some((start, _)) => Some(self.raw_place(Buffer::Account(holder), start, 32)),
            None => self.field(holder, field).map(|place| place.part("0").unwrap_or(place)),
        }
    }

    /// Accounts are as their own instructions would have left them.
    pub(crate) fn wish_for_state(&mut self) {
        let (catalog, facts) = (self.catalog, self.facts);
        for account in self.accounts().filter(|id| !self.blank.has(*id)).collect::<Vec<_>>() {
            let name = catalog.name_of(facts, account);
            let marks = catalog.forms.get(&name).into_iter().flat_map(|form| &form.marks);
            for mark in marks.filter(|mark| !mark.bytes.is_empty()) {
                let place = self.raw_place(Buffer::Account(account), mark.start, mark.bytes.len());
                // A total starts at zero, and is of no use until it has grown.
                if mark.is_tag || mark.bytes.len() == 1 {
                    self.wish(place.var, Value::Bytes(mark.bytes.clone()));
                }
            }
            if self.is_token(account) {
                self.wish_for_token(account);
                continue;
            }
            let leaves = catalog.forms.get(&name).into_iter().flat_map(|form| &form.leaves);
            for leaf in leaves.filter(|leaf| *leaf.schema == Schema::Bytes(32)) {
                if let Some(named) = self.likely_named(account, &name, &leaf.path) {
                    let var = Var::Part(Buffer::Account(account), name.clone(), leaf.path.clone());
                    self.wish(var, self.key(named).into());
                }
            }
        }
    }

    /// The account that a stored address most likely names in an honest call.
    fn likely_named(&self, holder: AccountId, ty: &Name, field: &Name) -> Option<AccountId> {
        let uses = self.catalog.program_facts.field(&(ty.clone(), field.clone()));
        let others = || self.accounts().filter(|other| *other != holder);
        let is_called = |name: &Name| self.catalog.is_called(ty, field, name);
        let signer =
            self.facts.on_every_path().signers.iter().next().filter(|_| uses.is_authority());
        (others().find(|other| is_called(self.facts.name(*other))))
            .or_else(|| {
                others().find(|other| {
                    !uses.points_to.is_disjoint(&self.types[other])
                        && !self.is_a(*other, TOKEN_ACCOUNT)
                })
            })
            .or(signer)
    }

    fn wish_for_token(&mut self, account: AccountId) {
        let mint = self.accounts().find(|other| self.is_a(*other, MINT));
        let signer = self.accounts().find(|other| self.flag(Var::Signs(*other)));
        let key = |account: Option<_>, label| {
            account.map_or_else(|| well_known::wallet(label), |it| self.key(it))
        };
        let parsed = [
            ("mint", key(mint, "mint").into()),
            ("owner", key(signer, "holder").into()),
            ("amount", Value::Int(TOKENS)),
            ("state", Value::Int(1)),
            ("delegated_amount", Value::Int(0)),
            ("mint_authority", true.into()),
            ("supply", Value::Int(10 * TOKENS)),
            ("decimals", Value::Int(self.guesses.decimals())),
            ("is_initialized", true.into()),
        ];
        for (field, value) in parsed {
            self.field(account, field).into_iter().for_each(|it| self.wish(it.var, value.clone()));
        }
    }

    /// Each account that stands for a program or a sysvar gets its address. `stand_in` is the one
    /// whose program may be one that does nothing.
    fn wish_for_programs(&mut self, stand_in: Option<AccountId>) {
        let used = self.facts.written | self.facts.moved | self.blank;
        for account in self.accounts().filter(|it| !used.has(*it)) {
            let name = self.facts.name(account).trim_matches('_').to_lowercase();
            if self.types[&account].iter().any(|ty| self.catalog.program_facts.is_own(ty)) {
                continue;
            }
            let plain = name.trim_end_matches("_info").trim_end_matches("_account");
            let is_program = plain.contains("program") || plain.contains("sysvar");
            let is_bare = is_program
                || matches!(
                    plain,
                    "rent"
                        | "clock"
                        | "system"
                        | "instructions"
                        | "slot_hashes"
                        | "recent_blockhashes"
                );
            let is_code = plain.replace('_', "").contains("programdata");
            let address = well_known::suggested_by(plain).filter(|_| is_bare);
            let own = (plain == "program").then_some(self.catalog.program);
            if let Some(address) = self.catalog.code.filter(|_| is_code).or(address).or(own) {
                self.wish(Var::Key(account), address.into());
            }
        }
        for call in self.calls.clone().iter() {
            let Some(account) = self.terms.key_owner(self.settled(call.program)) else { continue };
            let likeliest = match call.operation.split('.').next() {
                Some("token") => Some(TOKEN),
                Some("system") => Some(SYSTEM),
                _ => well_known::suggested_by(self.facts.name(account)),
            };
            // A stand-in could hide a check that the real callee makes,
            // unless the callee is what is tried.
            let stand_in =
                (stand_in == Some(account)).then(|| well_known::wallet("the intended program"));
            let callees =
                Vec::from_iter(likeliest.into_iter().chain(stand_in).chain([MEMO, SYSTEM, TOKEN]));
            let callee = callees[self.guesses.pick(Guess::Callee, callees.len())];
            self.wish(Var::Key(account), callee.into());
        }
        if self.catalog.program_facts.program.framework.is_like_anchor() {
            self.wish_for_creation();
        }
    }

    /// An account that Anchor creates signs for that, unless its address is derived.
    /// So does whoever pays for it.
    fn wish_for_creation(&mut self) {
        let created: Vec<_> = self.accounts().filter(|id| self.is_absent(*id)).collect();
        for account in created.into_iter().chain(self.facts.noted("payer").iter()) {
            self.wish(Var::Signs(account), true.into());
        }
    }

    /// A write shows only if the field held something else.
    fn wish_for_change(&mut self, effect: &Effect) {
        let Change::Write { account, field, value, .. } = effect.change else { return };
        let place = match raw_range(field) {
            Some((start, Some(end))) => {
                Some(self.raw_place(Buffer::Account(account), start, end.saturating_sub(start)))
            }
            _ => self.field(account, field).map(Place::unwrapped),
        };
        let written = self.value(value).filter(|_| !self.blank.has(account));
        if let Some((place, written)) = place.zip(written)
            && self.get(&place).is(&written)
        {
            self.wish(place.var, different(place.schema, &written));
        }
    }
}
