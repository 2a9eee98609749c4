//! Consent: whoever stands to lose by an effect agrees to it, or it takes nothing from them.

mod authority;
mod creation;
mod dealings;
mod lack;

use rustc_hash::FxHashMap;

use self::dealings::Dealings;
use super::need::{Gain, Need, Outcome, Owed, Reason};
use super::scope::Scope;
use crate::analysis::engine::derive::{Assumptions, Change, Effect, Proof};
use crate::analysis::engine::facts::{AccountId, AccountSet, Cpi, Term};

/// Who stands to lose by an effect.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Loser {
    /// The account that speaks for the others in a report.
    main: AccountId,
    all: AccountSet,
}

pub(super) fn needs<'c, 'f>(scope: &Scope<'c, 'f>) -> Vec<Need<'c, 'f>> {
    let dealings = Dealings::new(scope);
    let mut authorities = FxHashMap::default();
    let mut needs = Vec::new();
    for effect in &scope.facts.effects {
        let Some(loser) = loser(scope, effect) else { continue };
        let path = effect.event.path;
        let mut authority = |path: Term| {
            *authorities.entry((loser.all, path)).or_insert_with(|| signed(scope, loser.all, path))
        };
        let outcome = match authority(Term::TRUE) {
            (Proof::Holds, reason) => Outcome::Met(reason),
            _ if authority::is_attested(scope, loser.all) => Outcome::Met(Reason::Attested),
            _ => match dealings.excuse(effect, loser.all) {
                // Who has a say over funds is not limited to what a member may take.
                Outcome::Met(_)
                    if effect.payment().is_some() && authority(path).0 < Proof::Lacking =>
                {
                    Outcome::Met(authority(path).1)
                }
                Outcome::Met(reason) => Outcome::Met(reason),
                Outcome::Open { gain, unknowns } => {
                    let (proof, reason) = authority(path);
                    Outcome::of(proof, reason, gain).unless_any(unknowns)
                }
            },
        };
        needs.push(match outcome {
            Outcome::Met(_) => {
                Need { owed: Owed::Consent { loser: loser.main, lack: None }, effect, outcome }
            }
            _ if needs.iter().any(|known| is_as_grave(known, loser.main, &outcome)) => continue,
            _ => lack::explain(scope, effect, loser, outcome),
        });
    }
    needs.extend(creation::needs(scope));
    if needs.iter().all(|need| !need.outcome.is_finding()) {
        needs.extend(lack::idle_authority(scope).or_else(|| lack::idle_signer(scope)));
    }
    needs
}

/// One missing consent is one fault, however many effects it lets through.
fn is_as_grave(known: &Need, loser: AccountId, outcome: &Outcome) -> bool {
    let weight = |outcome: &Outcome| match outcome {
        Outcome::Open { gain, .. } => (outcome.is_finding(), *gain),
        Outcome::Met(_) => (false, Gain::Nothing),
    };
    matches!(known.owed, Owed::Consent { loser: same, lack: Some(_) } if same == loser)
        && weight(&known.outcome) >= weight(outcome)
}

/// How far every caller who comes this way has a say over the accounts, and by what.
fn signed(scope: &Scope, loser: AccountSet, path: Term) -> (Proof, Reason) {
    let reason = |assumed: &Assumptions| authority::of(scope, assumed, loser);
    if let Some(reason) = reason(scope.on_every_path()) {
        return (Proof::Holds, reason);
    }
    let possible = scope.prover.at(path).and_then(|case| reason(case.on_some_path()));
    let proof = scope.prover.prove(path, |assumed| reason(assumed).is_some());
    (proof, possible.unwrap_or(Reason::OwnAffair))
}

/// `None` where only the caller's own signature is spent, or the account is new.
fn loser(scope: &Scope, effect: &Effect) -> Option<Loser> {
    let terms = scope.terms;
    let signing = |call: &Cpi| {
        call.signers.iter().map(|address| terms[*address].accounts).collect::<AccountSet>()
    };
    // An account that is no record of its own belongs to the records that store its address.
    let keepers = |account: AccountId| -> AccountSet {
        let is_record = scope
            .own_type(account)
            .is_some_and(|ty| scope.program.is_created(ty) || scope.program.has_holder(ty));
        let fields = scope.fields_naming(scope.on_some_path(), account).into_iter();
        let naming: AccountSet = fields.filter(|_| !is_record).map(|field| field.account).collect();
        // So does a bare marker to the records that are about its seeds.
        let seeds = scope
            .seeds_of(scope.on_some_path(), account)
            .iter()
            .filter(|_| scope.types(account).is_empty() && !scope.read.has(account));
        let about = seeds
            .filter(|seed| !scope.on_some_path().signers.has(*seed))
            .flat_map(|seed| scope.fields_naming(scope.on_every_path(), seed));
        (naming | about.map(|field| field.account).collect::<AccountSet>()) & scope.records
    };
    let all = match &effect.change {
        Change::Write { account, .. } if is_new_at(scope, effect, *account) => return None,
        Change::Write { account, .. } => keepers(*account) | *account,
        Change::Pay(payment) if payment.is_by_program => {
            payment.from
                | payment.call.map(signing).unwrap_or_default()
                | payment.from.iter().map(keepers).collect::<AccountSet>()
        }
        Change::Call(call) if call.lends_signature() => {
            let is_signer = |account: &AccountId| {
                let mut addresses = scope.on_some_path().key_equals(terms, *account);
                addresses.any(|address| call.signers.contains(&address))
            };
            signing(call) | scope.accounts().filter(is_signer).collect::<AccountSet>()
        }
        _ => return None,
    };
    let mut records = (all & scope.records).iter();
    let main = records.find(|it| scope.own_type(*it).is_some()).or(all.iter().next())?;
    Some(Loser { main, all })
}

fn is_new_at(scope: &Scope, effect: &Effect, account: AccountId) -> bool {
    if !scope.created.has(account) || scope.is_always_new(account) {
        return scope.created.has(account);
    }
    let Some(case) = scope.prover.at(effect.event.path) else { return true };
    scope.is_new(case.on_some_path(), account)
        && scope.prover.prove(effect.event.path, |it| scope.is_new(it, account)) != Proof::Lacking
}
