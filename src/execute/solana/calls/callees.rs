//! The calls that an instruction makes, with roles even for those that it builds by hand.

use super::guesses::{Guess, Guesses};
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::{Cpi, Kind, Term, Terms};
use crate::execute::solana::chain::well_known::{self, MINT, TOKEN, TOKEN_ACCOUNT};

pub(crate) fn calls(facts: &InstructionFacts, guesses: Guesses) -> Vec<Cpi> {
    let calls = facts.effects.iter().filter_map(|effect| effect.call());
    calls
        .map(|call| {
            if call.operation.is_empty() { with_roles(call, facts, guesses) } else { call.clone() }
        })
        .collect()
}

/// The token program's usual instructions can be told by their accounts.
fn with_roles(call: &Cpi, facts: &InstructionFacts, guesses: Guesses) -> Cpi {
    let (terms, mut call) = (facts.terms, call.clone());
    let metas = metas(terms, &call);
    let name = match terms.parts(call.program) {
        (Kind::Key(account), _) => Some(facts.name(*account)),
        (Kind::Constant(name), _) => Some(name),
        _ => None,
    };
    let is_token = name.is_some_and(|name| {
        name.parse().ok().or_else(|| well_known::suggested_by(name)) == Some(TOKEN)
    });
    let (operation, roles): (_, &[_]) = match metas[..] {
        [(_, false), (_, false), (_, true)] if is_token => {
            match guesses.pick(Guess::TokenCall, 3) {
                0 => ("token.transfer", &["from", "to", "authority"]),
                1 => ("token.mint", &["supply", "to", "authority"]),
                _ => ("token.burn", &["from", "supply", "authority"]),
            }
        }
        [(_, false), (_, false), (_, false), (_, true)] if is_token => {
            ("token.transfer_checked", &["from", "mint", "to", "authority"])
        }
        _ => ("", &[]),
    };
    call.operation = operation.into();
    call.roles = roles.iter().zip(&metas).map(|(role, (key, _))| ((*role).into(), *key)).collect();
    if roles.is_empty() {
        call.roles.extend(
            metas.iter().filter(|(_, signs)| *signs).map(|(key, _)| ("authority".into(), *key)),
        );
    }
    call
}

/// Each account of the call, and whether it signs.
fn metas(terms: &Terms, call: &Cpi) -> Vec<(Term, bool)> {
    let list = terms[call.inputs].args.first().and_then(|built| terms.entry(*built, "accounts"));
    let metas = list.into_iter().flat_map(|list| terms[list].values());
    let meta = |meta| {
        Some((terms.entry(meta, "pubkey")?, terms.entry(meta, "is_signer") == Some(Term::TRUE)))
    };
    metas.filter_map(meta).collect()
}

/// The type that the callee reads the account in this role as.
pub(crate) fn type_in(call: &Cpi, role: &str) -> Option<&'static str> {
    match (call.operation.strip_prefix("token.")?, role) {
        ("open_mint", _) | ("close" | "approve" | "set_authority", "to") => None,
        (_, "mint" | "supply") => Some(MINT),
        (_, "from" | "to" | "account") => Some(TOKEN_ACCOUNT),
        _ => None,
    }
}
