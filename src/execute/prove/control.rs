//! The honest call: one that meets every guard, and also the checks that the program leaves out.

use rustc_hash::FxHashSet;

use super::codec::{Value, raw_range};
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::Guess;
use super::repair::{Side, different};
use super::well_known::{self, MEMO, MINT, SYSTEM, TOKEN, TOKEN_ACCOUNT};
use crate::analysis::engine::derive::{Change, Effect};
use crate::analysis::engine::facts::{AccountId, Action, Cpi, Kind, Name, Operator, Schema, Term};
use crate::analysis::rules::Tampering;

/// Each repair can undo another, so the goals are gone through several times.
const MAX_ROUNDS: usize = 12;

const TOKENS: i128 = 1_000_000_000_000;

impl<'f> Draft<'_, 'f> {
    pub(super) fn make_honest(&mut self, effect: &Effect, tampering: &Tampering) {
        let certain = self.facts.on_every_path();
        self.blank = self.accounts().filter(|id| self.facts.is_new(certain, *id)).collect();
        if let Tampering::TakenOver(account) | Tampering::Reset(account) = tampering {
            self.blank |= *account;
        }
        self.fill(effect, tampering);
    }

    pub(super) fn fill(&mut self, effect: &Effect, tampering: &Tampering) {
        self.solve(effect, |this| {
            this.wish_for_state();
            this.wish_for_programs(tampering);
            this.wish_for_change(effect);
            let owed = match tampering {
                Tampering::Unsigned(accounts) => *accounts,
                _ => Default::default(),
            };
            let all_sign = this.guesses.pick(Guess::AllSign, 2) == 1;
            for account in this.accounts() {
                let is_wallet = !this.holds_data(account);
                if owed.only() == Some(account) || is_wallet && (all_sign || owed.has(account)) {
                    this.wish(Var::Signs(account), true.into());
                }
            }
            if let Tampering::Swapped(_, Some(tie)) = tampering
                && let Some(stored) = this.key_field(tie.holder, &tie.field)
            {
                this.equate(&Side::Place(stored), &Side::Place(this.key_place(tie.named)));
            }
        });
    }

    /// Repairs the draft until the instruction succeeds and reaches the effect, as far as is known.
    pub(super) fn solve(&mut self, effect: &Effect, mut prepare: impl FnMut(&mut Self)) {
        let instruction = self.facts.instruction;
        for _ in 0..MAX_ROUNDS {
            let before = self.time;
            self.deployment_reader();
            prepare(self);
            for event in &instruction.events {
                if self.truth(event.path) != Some(false) {
                    self.meet(&event.action);
                }
            }
            self.calls.clone().iter().for_each(|call| self.serve(call));
            self.satisfy(effect.event.path, true);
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
        let account = |role| self.terms.key_owner(self.settled(call.role(role)?));
        let (from, supply, authority) =
            (account("from"), account("supply"), call.role("authority"));
        let signed_for = account("created").or(account("authority"));
        let signed_for = signed_for.filter(|id| !self.facts.on_every_path().signers.has(*id));
        if let Some((account, address)) = signed_for.zip(call.signers.first()) {
            self.equate(&Side::Place(self.key_place(account)), &Side::Term(*address));
        } else if let Some(account) = signed_for {
            self.wish(Var::Signs(self.id(account)), true.into());
        }
        let holder = match call.operation.as_str() {
            "token.mint" => supply.and_then(|mint| self.field(mint, "mint_authority.0")),
            operation if operation.starts_with("token.") => {
                from.and_then(|from| self.field(from, "owner"))
            }
            _ => None,
        };
        if let Some((holder, authority)) = holder.zip(authority) {
            self.equate(&Side::Place(holder), &Side::Term(authority));
        }
    }

    /// Finds how far the code reads in each buffer, and which arguments it decodes.
    fn deployment_reader(&mut self) {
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

    /// A stored address, by its field's name or by its range of bytes.
    fn key_field(&self, holder: AccountId, field: &str) -> Option<Place<'f>> {
        match raw_range(field) {
            Some((start, _)) => Some(self.raw_place(Buffer::Account(holder), start, 32)),
            None => self.field(holder, field).map(|place| place.part("0").unwrap_or(place)),
        }
    }

    /// Accounts are as their own instructions would have left them.
    fn wish_for_state(&mut self) {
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
            if self.is_a(account, TOKEN_ACCOUNT) || self.is_a(account, MINT) {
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
        let is_called = |name: &Name| name == field || uses.compared_with.contains(name);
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

    /// Each account that stands for a program or a sysvar gets its address.
    fn wish_for_programs(&mut self, tampering: &Tampering) {
        for account in self.accounts() {
            let name = self.facts.name(account).trim_matches('_').to_lowercase();
            let plain = name.trim_end_matches("_info").trim_end_matches("_account");
            let is_program = plain.contains("program") || plain.contains("sysvar");
            let is_bare = is_program || matches!(plain, "rent" | "clock" | "system");
            if let Some(address) = well_known::suggested_by(plain).filter(|_| is_bare) {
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
            let stand_in = (*tampering == Tampering::Program(account))
                .then(|| well_known::wallet("the intended program"));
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
