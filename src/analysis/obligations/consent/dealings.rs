//! Effects that need nobody's signature: the caller pays for them, or chooses nothing in them.

use std::cell::OnceCell;

use super::authority;
use crate::analysis::engine::derive::{
    Assumptions, Change, Effect, FieldId, Fixed, Origin, Payment, Proof,
};
use crate::analysis::engine::facts::{
    AccountId, AccountSet, Action, Cpi, Kind, Operator, Term, Traits,
};
use crate::analysis::obligations::{Gain, Outcome, Reason, Scope};

/// What the caller puts into a call, and what the state fixes about it.
pub(super) struct Dealings<'s, 'c, 'f> {
    scope: &'s Scope<'c, 'f>,
    /// What follows from the state that the call finds.
    state: Fixed<'c, 'f>,
    /// The amounts that the caller pays, rent apart.
    paid: Vec<Term>,
    /// The arguments that those amounts are computed from.
    paid_arguments: Vec<Term>,
    /// Whether the caller pays a flat fee, which buys an entry or a fixed thing.
    has_fee: bool,
    /// The records that the caller holds and that the call changes.
    held: OnceCell<AccountSet>,
    /// The conditions that a call can fail on.
    guards: OnceCell<Vec<Term>>,
}

impl<'s, 'c, 'f> Dealings<'s, 'c, 'f> {
    pub(super) fn new(scope: &'s Scope<'c, 'f>) -> Self {
        let is_price =
            |payment: &&Payment| scope.is_price(payment) && payment.amount != Term::OPAQUE;
        let payments = scope.payments().map(|(_, payment)| payment);
        let mut paid: Vec<_> = payments.filter(is_price).map(|payment| payment.amount).collect();
        paid.sort();
        paid.dedup();
        Self {
            scope,
            state: scope
                .fixed(scope.on_every_path(), scope.records - scope.created | scope.attested())
                .with(scope.proofs()),
            paid_arguments: paid.iter().flat_map(|it| scope.terms.arguments_in(*it)).collect(),
            paid,
            has_fee: scope.payments().any(|(_, it)| scope.is_tip(it)),
            held: OnceCell::new(),
            guards: OnceCell::new(),
        }
    }

    /// How the need for consent stands if nobody with a say signs.
    pub(super) fn excuse(&self, effect: &Effect, loser: AccountSet) -> Outcome {
        let stake = self.scope.stake(effect);
        match &effect.change {
            Change::Write { account, ty, field, value } => {
                self.write(*account, &((*ty).clone(), (*field).clone()), *value, stake)
            }
            Change::Pay(payment) => self.payout(effect, payment, loser, stake),
            Change::Call(call) => self.signed_call(call, loser, stake),
        }
    }

    fn held(&self) -> AccountSet {
        *self.held.get_or_init(|| {
            let scope = self.scope;
            let is_held = |record: &AccountId| {
                let holds = |assumed: &Assumptions| authority::holds(scope, assumed, *record);
                let effects = scope.effects.iter().filter(|it| scope.changed_by(it).has(*record));
                let path = effects.last().map_or(Term::TRUE, |effect| effect.event.path);
                let is_signers = || {
                    let stored = scope.writes(*record).map(|it| scope.terms.key_owners(it.2));
                    stored.collect::<AccountSet>().meets(scope.on_every_path().signers)
                };
                scope.created.has(*record) && is_signers()
                    || scope.prover.prove(path, holds) != Proof::Lacking
            };
            (scope.written - scope.bystanders() | scope.moved & scope.records)
                .iter()
                .filter(is_held)
                .collect()
        })
    }

    /// The caller's own records that hang on the loser. Another holder's is no pool that they hang
    /// on, so beside that they count only if they lose too.
    fn members(&self, loser: AccountSet) -> AccountSet {
        let scope = self.scope;
        let is_member = |record: &AccountId| {
            let is_apart = |other: AccountId| {
                scope.own_type(other).is_some_and(|ty| {
                    scope.is_a(*record, ty)
                        || !scope.program.is_vetted(ty)
                            && scope.program.has_holder(ty)
                            && !scope.is_owed(*record, other)
                            && !scope
                                .fixed(scope.on_some_path(), (*record).into())
                                .accounts
                                .has(other)
                })
            };
            !loser.iter().any(is_apart)
                || scope.moved.has(*record)
                || scope.writes(*record).any(|(.., value)| self.is_lowered(*record, value))
        };
        (self.held() - loser).iter().filter(is_member).collect()
    }

    fn is_lowered(&self, account: AccountId, value: Term) -> bool {
        let terms = self.scope.terms;
        terms.contains(value, |part| {
            matches!(terms.parts(part), (Kind::Op(Operator::Sub), [old, _])
                if terms[*old].accounts.has(account))
        })
    }

    fn free_arguments(&self, value: Term, own: &Fixed) -> Vec<Term> {
        let mut arguments = self.scope.terms.arguments_in(value);
        arguments.retain(|argument| !self.state.has(*argument) && !own.has(*argument));
        arguments
    }

    fn write(&self, account: AccountId, id: &FieldId, value: Term, stake: Gain) -> Outcome {
        let (scope, terms) = (self.scope, self.scope.terms);
        if terms.is_constant(value) {
            return self.switch(account, id, stake);
        }
        let own = scope.fixed(scope.on_every_path(), account.into());
        let is_free = |input: &Term| match terms.key_owner(*input) {
            Some(key) => !(own.accounts
                | (self.state.accounts - scope.records - scope.on_some_path().signers))
                .has(key),
            None => !self.state.has(*input) && !own.has(*input),
        };
        let chosen: Vec<_> = terms.plain_inputs(value).into_iter().filter(is_free).collect();
        if chosen.is_empty() && self.free_arguments(value, &own).is_empty() {
            return Outcome::Met(Reason::Mechanical);
        }
        let members = self.members(account.into());
        let is_dealing = !self.paid.is_empty() || !members.is_empty();
        let is_running = terms.fields_in(value).iter().any(|(_, field)| field.account == account);
        let is_entry = !scope.program.is_single_key(id) || id.0.is_empty() && id.1 == "..";
        let is_paid_for = |input: &Term| match terms.key_owner(*input) {
            // Whoever buys something is recorded as its holder.
            Some(key) if scope.program.field(id).is_authority() && !is_entry => {
                self.is_bought(account) && !self.governs(account, id) && !scope.records.has(key)
            }
            Some(key) => {
                is_dealing
                    || (scope.created | scope.on_every_path().signers).has(key)
                        && stake < Gain::Funds
            }
            None if is_entry => is_dealing || self.has_fee || self.stores_signer(account),
            None => {
                let input = terms.arguments_in(*input).first().copied().unwrap_or(*input);
                let is_booked = |record: AccountId| {
                    scope.writes(record).any(|(.., value)| terms.includes(value, input))
                };
                self.paid_arguments.contains(&input)
                    || is_dealing && self.is_paid_out(input)
                    || is_running
                        && (members.iter().any(is_booked)
                            || self.is_due(account.into()) && self.held().iter().any(is_booked))
            }
        };
        let is_met = match chosen.is_empty() {
            true => {
                is_dealing
                    && (is_running
                        || terms[value].accounts != AccountSet::default()
                        || self.free_arguments(value, &own).iter().all(is_paid_for))
                    || self.is_due(account.into()) && is_running
            }
            false => chosen.iter().all(is_paid_for),
        };
        if is_met {
            return Outcome::Met(Reason::PaidFor);
        }
        let inputs = [chosen, self.free_arguments(value, &own)].concat();
        Outcome::open(stake).unless(self.is_vouched_for(&inputs), VOUCHED)
    }

    fn is_paid_out(&self, input: Term) -> bool {
        let mut payments = self.scope.payments();
        payments.any(|(_, payment)| self.scope.terms.includes(payment.amount, input))
    }

    fn stores_signer(&self, account: AccountId) -> bool {
        let (scope, signers) = (self.scope, self.scope.on_every_path().signers);
        scope.writes(account).any(|(.., value)| scope.terms[value].accounts.meets(signers))
    }

    /// Whether the caller pays a price that the account asks, or beats one that it stores.
    fn is_bought(&self, account: AccountId) -> bool {
        let terms = self.scope.terms;
        self.paid.iter().any(|amount| {
            terms[*amount].accounts.has(account)
                || self.guards().iter().any(|guard| {
                    terms[*guard].accounts.has(account) && terms.includes(*guard, *amount)
                })
        })
    }

    /// Whether the key signs for a change of some other field of its account, on its word alone.
    fn governs(&self, account: AccountId, id: &FieldId) -> bool {
        let signs_in = &self.scope.program.field(id).signed_in;
        let mut fields =
            self.scope.types(account).iter().flat_map(|ty| self.scope.program.fields_of(ty));
        self.scope.is_singleton(account)
            && fields.any(|(_, uses)| {
                uses.writers
                    .iter()
                    .any(|(at, origin)| *origin == Origin::Argument && signs_in.contains(at))
            })
    }

    /// A constant is stored: a flag is raised, a state moves on, or a figure is wiped.
    fn switch(&self, account: AccountId, id: &FieldId, stake: Gain) -> Outcome {
        let (scope, terms) = (self.scope, self.scope.terms);
        let is_total = scope.program.field(id).comes_from(Origin::Running);
        let is_upkeep = scope.writes(account).any(|(_, field, value)| {
            !terms.is_constant(value)
                && (terms[value].accounts.has(account) || !is_total)
                && !(terms[value].accounts.is_empty()
                    && terms[value].traits.has(Traits::SYSVAR)
                    && *field != id.1
                    && scope.program.field(&(id.0.clone(), field.clone())).read_in.is_empty())
        });
        let is_settlement = scope.payments().any(|(_, payment)| {
            (payment.from | payment.to | terms[payment.amount].accounts).has(account)
                || !scope.is_rent(payment.amount)
                    && terms.plain_inputs(payment.amount).is_empty()
                    && payment.is_by_program
        }) || scope.effects.iter().filter_map(Effect::call).any(|call| {
            call.operation.is_empty()
                && !call.signers.is_empty()
                && call.program != Term::PROGRAM_ID
        });
        let is_moved_on = || {
            let others = scope.written - account - self.held();
            others
                .iter()
                .any(|other| scope.writes(other).any(|it| terms[it.2].accounts.has(account)))
        };
        let is_booked = || {
            let is_member = |record: AccountId| {
                scope.created.has(record)
                    || scope.writes(record).any(|it| terms[it.2].accounts.has(account))
                    || scope.moved.has(record)
            };
            self.members(account.into()).iter().any(is_member)
        };
        match () {
            () if is_upkeep || is_settlement || is_moved_on() || self.is_due(account.into()) => {
                Outcome::Met(Reason::Mechanical)
            }
            () if is_booked() || self.is_bought(account) => Outcome::Met(Reason::PaidFor),
            () => Outcome::open(stake.min(if is_total { Gain::FundsLater } else { Gain::Setting }))
                .unless(self.waits_on_state(account.into()), WAITS),
        }
    }

    fn payout(
        &self,
        effect: &Effect,
        payment: &Payment,
        loser: AccountSet,
        stake: Gain,
    ) -> Outcome {
        let (scope, terms) = (self.scope, self.scope.terms);
        if scope.is_inbound(payment) {
            // Its owner has made the program a delegate, which any caller can then use.
            let is_shared =
                payment.call.iter().flat_map(|call| &call.signers).all(|it| {
                    terms[*it].args.first().is_some_and(|seeds| terms.is_constant(*seeds))
                });
            let patterns: Vec<_> = payment
                .call
                .iter()
                .flat_map(|call| &call.signers)
                .map(|it| scope.seed_pattern(*it))
                .collect();
            let mut vaults =
                payment.to.iter().flat_map(|to| scope.fields_naming(scope.on_some_path(), to));
            let is_standing = vaults.any(|it| {
                patterns.iter().any(|own| scope.program.field(&it.id).spent_under.contains(own))
            });
            let is_tied = payment.from.iter().all(|from| {
                self.state.has_field(from, "owner")
                    || scope
                        .fixed(scope.on_every_path(), from.into())
                        .accounts
                        .meets(scope.on_every_path().signers)
            });
            return match is_shared
                && !is_tied
                && (is_standing || !super::lack::idle_signers(scope).is_empty())
            {
                true => Outcome::open(Gain::FundsLater),
                false => Outcome::Met(Reason::PaidFor),
            };
        }
        let own = scope.fixed(scope.on_every_path(), loser);
        let chosen = self.free_arguments(payment.amount, &own);
        let is_priced = !self.paid.is_empty()
            && (chosen.iter().any(|argument| self.paid_arguments.contains(argument))
                || chosen.is_empty()
                    && self.paid.iter().any(|it| {
                        !terms.is_argument(*it)
                            || terms[payment.amount].traits.has(Traits::ARG)
                            || self.is_demanded(*it)
                    }));
        let is_refund = payment.to.meets(scope.noted("payer")) && scope.is_rent(payment.amount);
        let is_new = payment.from.iter().all(|from| {
            scope.is_always_new(from)
                || scope.on_some_path().fresh.has(from)
                    && (payment.is("system") || scope.own_type(from).is_none())
        });
        let is_claimed = chosen.is_empty() && scope.attested().meets(scope.on_every_path().signers);
        if is_claimed {
            return Outcome::Met(Reason::Attested);
        }
        // What arrived is measured, however it was sent.
        let is_measured = terms.contains(payment.amount, |part| match terms.parts(part) {
            (Kind::Stored(account, _, 1..), _) | (Kind::Lamports(account), [_]) => {
                !payment.from.has(*account)
            }
            _ => false,
        });
        if is_priced
            || self.has_fee && terms.int(payment.amount) == Some(1)
            || is_measured && payment.is("token.mint")
            || self.paid.iter().any(|it| terms[*it].traits.has(Traits::UNKNOWN))
            || is_new && !payment.from.is_empty()
            || self.is_repaid(payment)
        {
            return Outcome::Met(Reason::PaidFor);
        }
        let is_own_record = |record: AccountId| {
            !scope.created.has(record)
                || terms.plain_inputs(payment.amount).is_empty()
                || scope
                    .writes(record)
                    .any(|it| chosen.iter().any(|argument| terms.includes(it.2, *argument)))
        };
        let is_closing = payment.amount == Term::OPAQUE && payment.from.meets(scope.records);
        // It is charged to the record of someone else, which no record of the caller's hangs on.
        let is_charged = |record: &AccountId| {
            let is_parent = self.held().iter().any(|own| {
                scope.is_owed(own, *record)
                    || scope.fixed(scope.on_some_path(), own.into()).accounts.has(*record)
            });
            scope.own_type(*record).is_some_and(|ty| {
                scope.program.is_open(ty) && scope.program.has_holder(ty)
                    || !scope.program.is_created(ty)
                        && scope.program.fields_of(ty).any(|it| !it.1.signed_in.is_empty())
            }) && !is_parent
                && !loser.has(*record)
                && scope.writes(*record).any(|(.., value)| {
                    chosen
                        .iter()
                        .any(|it| terms[*it].shape.bits() >= Some(63) && terms.includes(value, *it))
                })
        };
        let is_anothers =
            ((scope.records & scope.written) - self.held()).iter().any(|it| is_charged(&it));
        if !is_closing && !is_anothers && self.members(payment.from).iter().any(is_own_record) {
            return Outcome::Met(Reason::PaidFor);
        }
        let is_carried_out = || {
            scope.effects.iter().filter_map(Effect::call).any(|call| {
                call.operation.is_empty()
                    && !call.signers.is_empty()
                    && terms[call.inputs].accounts.meets(payment.from)
            })
        };
        if is_closing
            && (self.is_carried_over(payment.from)
                || is_carried_out() && self.state.accounts.meets(payment.to))
        {
            return Outcome::Met(Reason::Mechanical);
        }
        let is_delivered = |assumed: &Assumptions| {
            let state = scope.fixed(assumed, scope.records - scope.created | scope.attested());
            let is_fixed = |to: AccountId| {
                state.accounts.has(to)
                    || state.has_field(to, "owner")
                    || scope.is_absent(assumed, to)
                    || assumed.key_equals(terms, to).any(|it| {
                        terms.associated_parts(it).is_some_and(|(owner, _)| state.has(owner))
                    })
            };
            payment.is("token.burn") || payment.to.iter().all(is_fixed)
        };
        let delivery = scope.prover.prove(effect.event.path, is_delivered);
        // The record of someone whose funds these are, and who may want them left where they are.
        let is_personal = |record: &AccountId| {
            scope
                .own_type(*record)
                .is_some_and(|ty| scope.program.has_holder(ty) && !scope.program.is_vetted(ty))
                && (scope.moved.has(*record) && terms[payment.amount].accounts.has(*record)
                    || scope
                        .writes(*record)
                        .any(|(.., value)| chosen.iter().any(|it| terms.includes(value, *it))))
        };
        let closed = payment.from.iter().filter(|it| is_closing && scope.own_type(*it).is_some());
        let personal: AccountSet = scope.records.iter().filter(is_personal).chain(closed).collect();
        let is_due = self.is_due(loser | personal | terms[payment.amount].accounts);
        let is_limited = chosen.iter().all(|argument| self.is_limited(*argument));
        let is_timed = is_due
            || terms
                .alternatives(payment.amount)
                .iter()
                .any(|(when, _)| terms[*when].traits.has(Traits::SYSVAR));
        let is_wage = chosen.is_empty()
            && !terms[payment.amount].traits.has(Traits::UNKNOWN)
            && payment.amount != Term::OPAQUE
            && terms.fields_in(payment.amount).iter().all(|(_, field)| {
                scope.program.field(&field.id).is_constant() && is_timed
                    || !scope.program.field(&field.id).comes_from(Origin::Running)
                        && !scope.is_token_state(field.account)
                        && scope.own_type(field.account).is_some_and(|ty| {
                            scope.program.is_vetted(ty) || !scope.program.has_holder(ty)
                        })
            })
            && !terms
                .contains(payment.amount, |part| matches!(terms[part].kind, Kind::Lamports(_)));
        let is_work = |other: &Effect| {
            !std::ptr::eq(other, effect)
                && match &other.change {
                    Change::Write { account, .. } => !scope.bystanders().has(*account),
                    Change::Pay(other) => !scope.is_tip(other),
                    Change::Call(call) => !terms[call.inputs].accounts.is_empty(),
                }
        };
        let is_side_payment = || {
            chosen.is_empty()
                && !scope.on_every_path().signers.is_empty()
                && scope.payments().any(|(_, main)| {
                    main.is_by_program
                        && main.to != payment.to
                        && main.amount != Term::OPAQUE
                        && main.to.iter().all(|to| self.state.has_field(to, "owner"))
                        && (main.from == payment.from || is_closing || payment.is("token.close"))
                })
        };
        let outcome = match delivery {
            Proof::Holds if !is_limited => Outcome::open(stake.min(Gain::FundsLater)),
            Proof::Holds if is_due || personal.is_empty() => Outcome::Met(Reason::Mechanical),
            Proof::Holds => {
                Outcome::open(Gain::Setting).unless(self.waits_on_state(scope.records), WAITS)
            }
            _ if is_refund
                || is_wage && scope.effects.iter().any(is_work)
                || is_due && chosen.is_empty() && self.is_seizure(payment) =>
            {
                Outcome::Met(Reason::Mechanical)
            }
            _ if stake < Gain::Funds
                && (is_due || !self.held().is_empty() && personal.is_empty()) =>
            {
                Outcome::Met(Reason::Mechanical)
            }
            proof => Outcome::of(proof, Reason::Mechanical, stake).unless(
                is_side_payment(),
                "it is a share beside the main payment, as a keeper's is",
            ),
        };
        outcome.unless(!chosen.is_empty() && self.is_vouched_for(&chosen), VOUCHED).unless(
            self.may_be_paid_elsewhere(&chosen),
            "the caller may pay for it in a call that has no model",
        )
    }

    /// Whether a guard sets a least amount for what the caller pays.
    fn is_demanded(&self, amount: Term) -> bool {
        let terms = self.scope.terms;
        self.guards()
            .iter()
            .any(|guard| terms[*guard].args.contains(&amount) && !terms[*guard].accounts.is_empty())
    }

    /// Whether the call ends only once the account holds enough again, as after a flash loan.
    fn is_repaid(&self, payment: &Payment) -> bool {
        self.guards().iter().any(|guard| self.scope.measures_again(*guard).meets(payment.from))
    }

    /// Whether a closed record lives on in a new one of its type, which keeps all its keys.
    fn is_carried_over(&self, closed: AccountSet) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        scope.created.iter().any(|new| {
            let mut values = scope.writes(new).map(|(.., value)| value);
            values.any(|value| terms[value].accounts.meets(closed))
                && scope.writes(new).all(|(.., value)| terms.plain_inputs(value).is_empty())
        })
    }

    /// Whether stored figures put an upper limit on the argument.
    fn is_limited(&self, argument: Term) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        let is_taken = |value: Term| {
            terms.contains(value, |part| {
                terms.operands(part, Operator::Sub).is_some_and(|it| terms.includes(it.1, argument))
            })
        };
        !scope.payments().any(|(_, it)| {
            terms.plain_inputs(it.amount).iter().any(|input| terms.bare(*input) == argument)
        }) || scope
            .effects
            .iter()
            .any(|effect| effect.written().is_some() && is_taken(effect.value()))
            || self.guards().iter().any(|guard| {
                terms[*guard].kind == Kind::Lt
                    && terms.includes(*guard, argument)
                    && terms[*guard].accounts.meets(scope.records)
            })
    }

    /// A forfeit: its holder could have put off the deadline, and can leave with it until then.
    fn is_seizure(&self, payment: &Payment) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        let deadlines =
            self.guards().iter().filter(|guard| terms[**guard].traits.has(Traits::SYSVAR));
        let mut fields = deadlines.flat_map(|guard| terms.fields_in(*guard));
        fields.any(|(_, field)| {
            let is_renewal = |(at, _): &(usize, Origin)| {
                *at != scope.position
                    && scope.all[*at].created.is_empty()
                    && scope.all[*at].moved.is_empty()
            };
            (payment.from | terms[payment.amount].accounts).has(field.account)
                && scope.program.field(&field.id).writers.iter().any(is_renewal)
        })
    }

    fn signed_call(&self, call: &Cpi, loser: AccountSet, stake: Gain) -> Outcome {
        let (scope, terms) = (self.scope, self.scope.terms);
        let own = scope.fixed(scope.on_every_path(), loser);
        let mut chosen = self.free_arguments(call.inputs, &own);
        chosen.retain(|argument| *argument != call.program);
        let new = scope.on_some_path().fresh | scope.created;
        let is_amount = |argument: &Term| terms[*argument].shape.bits() >= Some(63);
        let is_set_up = loser.meets(new)
            || terms[call.inputs].accounts.meets(new) && !chosen.iter().any(is_amount);
        let stake = if scope.on_some_path().signers.is_empty() { Gain::Setting } else { stake };
        let is_for_member = || {
            (scope.records - loser - scope.bystanders()).iter().any(|record| {
                let (assumed, holds) = (scope.on_every_path(), |assumed: &Assumptions| {
                    authority::holds(scope, assumed, record)
                });
                scope.prover.prove(Term::TRUE, holds) != Proof::Lacking
                    && (scope.fixed(assumed, record.into()).accounts | record).meets(
                        terms[call.inputs].accounts
                            - assumed.signers
                            - loser
                            - scope.fixed(assumed, loser).accounts,
                    )
            })
        };
        // A signer who is only among the accounts at hand is not named in the instruction.
        let built = terms[call.inputs].args[0];
        let named = terms
            [if matches!(terms[built].kind, Kind::Record(_)) { call.inputs } else { built }]
        .accounts;
        let signers = scope.on_every_path().signers;
        let is_asked = named.meets(signers)
            && (chosen.iter().any(is_amount) || !self.has_idle_authority(loser))
            || scope
                .fixed(scope.on_some_path(), scope.records - scope.created - scope.bystanders())
                .accounts
                .meets(signers);
        let is_someones =
            loser.iter().filter_map(|it| scope.own_type(it)).any(|ty| scope.program.has_holder(ty));
        match () {
            () if is_set_up => Outcome::Met(Reason::OwnAffair),
            () if !self.paid.is_empty()
                || self.has_fee && !chosen.iter().any(is_amount)
                || !self.members(loser).is_empty()
                || is_for_member() =>
            {
                Outcome::Met(Reason::PaidFor)
            }
            () if chosen.is_empty() => Outcome::Met(Reason::Mechanical),
            () => Outcome::open(stake).unless(
                is_asked
                    || !scope.effects.iter().filter_map(Effect::written).all(|it| loser.has(it))
                        && !is_someones
                        && scope.effects.iter().any(|it| {
                            it.written().is_some()
                                && chosen
                                    .iter()
                                    .any(|argument| terms.includes(it.value(), *argument))
                        }),
                "the program that is called may check the caller's values",
            ),
        }
    }

    /// Whether one of the records names a key that signs elsewhere, and that this call never reads.
    fn has_idle_authority(&self, records: AccountSet) -> bool {
        let scope = self.scope;
        let types = records.iter().filter_map(|it| scope.own_type(it));
        types
            .flat_map(|ty| scope.program.fields_of(ty))
            .any(|(_, uses)| !uses.signed_in.is_empty() && !uses.read_in.contains(&scope.position))
    }

    /// Whether all the inputs go to a fixed program, which may refuse them.
    fn is_vouched_for(&self, inputs: &[Term]) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        let mut calls = scope.effects.iter().filter_map(Effect::call);
        calls.any(|call| {
            call.operation.is_empty()
                && call.program != Term::PROGRAM_ID
                && !terms[call.inputs].accounts.is_empty()
                && inputs.iter().all(|input| terms.includes(call.inputs, *input))
        })
    }

    /// Whether a signer and the amounts go to a program with no model.
    fn may_be_paid_elsewhere(&self, chosen: &[Term]) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        let mut calls = scope.effects.iter().filter_map(Effect::call);
        calls.any(|call| {
            call.operation.is_empty()
                && (terms[call.inputs].accounts - scope.on_some_path().signers).iter().count() > 1
                && terms[call.inputs].accounts.meets(scope.on_some_path().signers)
                && chosen.iter().all(|input| terms.includes(call.inputs, *input))
        })
    }

    fn guards(&self) -> &[Term] {
        self.guards.get_or_init(|| self.scope.guards())
    }

    /// Whether a guard waits for the clock, or for figures of the accounts to pass others.
    fn is_due(&self, accounts: AccountSet) -> bool {
        let terms = self.scope.terms;
        // A test of figures from several accounts, as of a loan's health, is often too deep in
        // branches for the path to keep it.
        let weighs =
            |test: &Term| terms[*test].kind == Kind::Lt && terms[*test].accounts.iter().count() > 2;
        let deep = self.scope.tests().map(|(_, test)| test).filter(weighs);
        self.guards().iter().copied().chain(deep).any(|guard| {
            let node = &terms[guard];
            let is_figure = |side: &Term| {
                terms[*side].traits.has(Traits::SYSVAR)
                    || !terms
                        .fields_in(*side)
                        .iter()
                        .all(|(_, field)| field.id == FieldId::default())
            };
            let is_computed = |side: &Term| {
                terms.stored_field(*side).is_none()
                    && is_figure(side)
                    && !matches!(terms[*side].kind, Kind::Call(ref name) if name == "len")
            };
            matches!(node.kind, Kind::Lt | Kind::Eq)
                && node.accounts.meets(accounts)
                && !node.traits.has(Traits::IDENTITY)
                && node.args.iter().all(|side| !terms.is_argument(*side))
                && (node.args.iter().all(is_figure)
                    && !node.args.iter().any(|it| {
                        terms
                            .stored_field(*it)
                            .is_some_and(|field| self.scope.program.is_key(&field.id))
                    })
                    || node.kind == Kind::Lt && node.args.iter().any(is_computed))
        })
    }

    /// Whether a guard needs a field to have a value that another instruction gave it.
    fn waits_on_state(&self, accounts: AccountSet) -> bool {
        let (scope, terms) = (self.scope, self.scope.terms);
        // With nobody there to agree, any condition on the state may be what allows the call.
        let is_condition = |guard: &Term| {
            let fields = terms.fields_in(*guard);
            !terms[*guard].traits.has(Traits::IDENTITY)
                && fields.iter().any(|(_, field)| {
                    !field.id.1.is_empty()
                        && !scope.program.is_key(&field.id)
                        && !field.id.0.is_empty()
                        && scope.program.field(&field.id).writers.iter().any(|(at, _)| {
                            *at != scope.position && scope.all[*at].created.is_empty()
                        })
                })
        };
        let is_anonymous = scope.on_some_path().signers.is_empty()
            && scope
                .accounts()
                .all(|it| !scope.types(it).is_empty() || !scope.is_named(scope.on_some_path(), it));
        is_anonymous && self.guards().iter().any(is_condition)
            || scope.on_some_path().literals.iter().any(|(test, holds)| {
                let value = match terms.parts(*test) {
                    (Kind::Is(variant), [value])
                        if !matches!(variant.as_str(), "Decoded" | "InRange") =>
                    {
                        *value
                    }
                    (Kind::Eq, [value, constant]) if terms.is_constant(*constant) => *value,
                    _ => *test,
                };
                let is_later = |(at, _): &(usize, Origin)| {
                    *at != scope.position && scope.all[*at].created.is_empty()
                };
                *holds
                    && terms.stored_field(value).is_some_and(|field| {
                        accounts.has(field.account)
                            && (scope.program.field(&field.id).writers.iter().any(is_later)
                                || !scope.program.is_created(&field.id.0)
                                    && scope.program.field(&field.id).comes_from(Origin::Constant)
                                    && !terms[value].shape.bits().is_some())
                    })
            })
    }
}

const VOUCHED: &str = "the values go to another program, which may vouch for them";
const WAITS: &str = "it waits on a state that another instruction sets, which may be the consent";

impl Scope<'_, '_> {
    /// The simple conditions that a call can fail on, on some branch or on all.
    pub(crate) fn guards(&self) -> Vec<Term> {
        let demands = self.events(|action| match action {
            Action::Demand { condition, holds } => Some((*condition, *holds)),
            _ => None,
        });
        let mut cases = self.clauses();
        cases.extend(demands.map(|(_, literal)| literal));
        let certain = self.on_every_path().literals.iter().copied();
        let mut guards: Vec<_> =
            certain.chain(self.terms.one_sided(&cases)).map(|it| it.0).collect();
        guards.sort();
        guards.dedup();
        guards
    }

    /// The accounts whose balances before and after a call a condition compares.
    pub(crate) fn measures_again(&self, condition: Term) -> AccountSet {
        let [mut before, mut after] = [AccountSet::default(); 2];
        self.terms.contains(condition, |part| {
            match self.terms.parts(part) {
                (Kind::Stored(account, _, 1..), _) | (Kind::Lamports(account), [_]) => {
                    after |= *account
                }
                (Kind::Stored(account, ..) | Kind::Lamports(account), _) => before |= *account,
                _ => {}
            }
            false
        });
        before & after
    }
}
