//! Whether a signer has a say over some accounts.

use heck::ToSnakeCase;

use crate::analysis::engine::derive::{Assumptions, Effect, Fixed, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Kind, Term};
use crate::analysis::obligations::{Reason, Scope};

pub(super) fn of(scope: &Scope, assumed: &Assumptions, loser: AccountSet) -> Option<Reason> {
    if assumed.signers.is_empty() {
        return None;
    }
    let own = scope.fixed(assumed, loser);
    let none = AccountSet::default();
    // A new account's own key signs for its creation, and for nothing else.
    let signers = assumed.signers - (scope.created - loser);
    match () {
        () if own.accounts.meets(signers) => {
            let is_governor = scope.fixed(assumed, none).accounts.meets(signers);
            Some(if is_governor { Reason::GovernorSigns } else { Reason::HolderSigns })
        }
        () if holds_token(scope, assumed, &own) => Some(Reason::HolderSigns),
        () if scope.program.grantee(scope.facts, assumed, loser, &own).is_some() => {
            Some(Reason::Granted)
        }
        () if has_marker(scope, assumed, &own) => Some(Reason::Granted),
        () if signers.iter().any(|signer| is_programs_voice(scope, assumed, &own, signer)) => {
            Some(Reason::Attested)
        }
        () => None,
    }
}

/// Whether the signer holds the record: it names them, or a token that they have.
pub(super) fn holds(scope: &Scope, assumed: &Assumptions, record: AccountId) -> bool {
    let own = scope.fixed(assumed, record.into());
    own.accounts.meets(assumed.signers)
        || holds_token(scope, assumed, &own)
        || scope.program.grantee(scope.facts, assumed, record.into(), &own).is_some()
}

/// Whether a signer has at least one token of a fixed mint, which is not the stuff of the deal.
fn holds_token(scope: &Scope, assumed: &Assumptions, own: &Fixed) -> bool {
    let terms = scope.terms;
    let mut tokens = scope.accounts().filter(|account| scope.is_a(*account, "TokenAccount"));
    tokens.any(|token| {
        let is_counted = |(test, holds): &(Term, bool)| {
            let is_amount = |side: Term| terms.is_field(side, token, "amount");
            match terms.parts(*test) {
                (Kind::Eq, &[amount, count]) if is_amount(amount) => {
                    *holds != (terms.int(count) == Some(0))
                }
                (Kind::Lt, &[small, large]) if *holds => is_amount(large) && own.has(small),
                (Kind::Lt, &[small, large]) => {
                    is_amount(small) && own.has(large) && terms.int(large) != Some(0)
                }
                _ => false,
            }
        };
        let is_handed_in = || {
            scope.payments().any(|(effect, payment)| {
                !payment.is_by_program
                    && payment.from.has(token)
                    && terms.int(payment.amount) > Some(0)
                    && payment.is("token.burn")
                    && scope.prover.implies(Term::TRUE, effect.event.path) == Proof::Holds
            })
        };
        let is_signers = || {
            let is_holder =
                |term| ["owner", "delegate"].iter().any(|it| terms.is_field(term, token, it));
            let signers = scope.fixed(assumed, token.into()).accounts & assumed.signers;
            !signers.is_empty()
                && (scope.is_derived(assumed, token) || assumed.equals(is_holder).next().is_some())
        };
        own.has_field(token, "mint")
            && (is_handed_in() || assumed.literals.iter().any(is_counted) && is_signers())
    })
}

/// Whether a bare account of the program's must exist at an address that pairs a signer with a
/// value of the loser's.
fn has_marker(scope: &Scope, assumed: &Assumptions, own: &Fixed) -> bool {
    let terms = scope.terms;
    let is_marker = |it: &AccountId| {
        scope.types(*it).is_empty()
            && assumed.owned.has(*it)
            && !(scope.created | scope.written | scope.moved).has(*it)
    };
    let mut addresses =
        scope.accounts().filter(is_marker).flat_map(|it| assumed.key_equals(terms, it));
    addresses.any(|address| {
        let (Kind::Pda, &[seeds, _, Term::PROGRAM_ID]) = terms.parts(address) else { return false };
        terms[seeds].values().any(|seed| terms.key_owners(seed).meets(assumed.signers))
            && terms[seeds].values().any(|seed| !terms.is_constant(seed) && own.has(seed))
    })
}

/// Only the program that an address is derived under can sign with it.
fn is_programs_voice(scope: &Scope, assumed: &Assumptions, own: &Fixed, signer: AccountId) -> bool {
    assumed.key_equals(scope.terms, signer).any(|address| {
        matches!(scope.terms.parts(address), (Kind::Pda, [_, _, program]) if own.has(*program))
    })
}

/// Whether every call has the word of code that has checked for itself: Token-2022 in the middle
/// of a transfer, or an instruction of this program that finds a say over the accounts.
pub(super) fn is_attested(scope: &Scope, loser: AccountSet) -> bool {
    let terms = scope.terms;
    let is_flag =
        |part: Term| matches!(&terms[part].kind, Kind::Field(name) if name == "transferring");
    let is_mid_transfer = |(test, _): &(Term, bool)| {
        !terms[*test].accounts.is_empty()
            && terms[*test].traits == Default::default()
            && terms.contains(*test, is_flag)
    };
    let finds_a_say = |effect: &Effect| {
        let call = effect.call().filter(|call| call.program == Term::PROGRAM_ID)?;
        let instruction = *terms[call.inputs].args.first()?;
        let mut name = None;
        terms.contains(terms.entry(instruction, "data")?, |part| {
            if let Kind::Record(tag) | Kind::Constant(tag) = &terms[part].kind {
                name = tag.rsplit("::").next().map(|it| it.to_snake_case());
            }
            name.is_some()
        });
        let callee = scope
            .other(scope.all.iter().position(|it| Some(&it.instruction.name) == name.as_ref())?);
        let metas = terms[terms.entry(instruction, "accounts")?].values();
        let passed =
            metas.zip(callee.accounts()).filter(|(meta, _)| terms[*meta].accounts.meets(loser));
        let passed: AccountSet = passed.map(|(_, account)| account).collect();
        let is_certain = scope.prover.implies(Term::TRUE, effect.event.path) == Proof::Holds;
        of(&callee, callee.on_every_path(), passed).filter(|_| is_certain)
    };
    scope.on_every_path().literals.iter().any(is_mid_transfer)
        || scope.effects.iter().any(|it| finds_a_say(it).is_some())
}
