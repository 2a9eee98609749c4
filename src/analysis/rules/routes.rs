//! How the instruction that a claim is about moves funds.

use indexmap::IndexSet;

use super::context::Context;
use crate::analysis::engine::derive::{Change, Effect};
use crate::analysis::engine::facts::{AccountId, Term};
use crate::base::finding::{Payment, Routes};

pub(super) fn of(context: &Context) -> Routes {
    context.routes.get_or_init(|| routes(context)).clone()
}

fn routes(context: &Context) -> Routes {
    // Branches that pay the same amount between the same accounts are one payment.
    let distinct: IndexSet<_> = context.effects.iter().filter_map(outline).collect();
    let payment = |(operation, from, _, amount): (&str, Vec<_>, _, Term)| {
        let payer = from.first().map(|id| context.instruction.account(*id));
        Payment {
            operation: operation.to_owned(),
            from: payer.map(|account| account.name.to_string()),
            position: payer.and_then(|account| account.position),
            is_fixed: amount != Term::OPAQUE && context.terms.is_constant(amount),
            count: 1,
        }
    };
    let mut payments: Vec<_> = distinct.into_iter().map(payment).collect();
    payments.sort();
    let counted = |alike: &[Payment]| Payment {
        count: alike.len().try_into().unwrap_or(u16::MAX),
        ..alike[0].clone()
    };
    let payments = payments.chunk_by(Payment::eq).map(counted).collect();
    [(context.instruction.name.clone(), payments)].into()
}

/// The operation, who pays, who is paid, and how much.
fn outline<'f>(effect: &Effect<'f>) -> Option<(&'f str, Vec<AccountId>, Vec<AccountId>, Term)> {
    match &effect.change {
        Change::Pay(payment) => {
            let operation = payment.call.map_or("lamports", |call| &call.operation);
            let [from, to] = [payment.from, payment.to].map(|it| it.iter().collect());
            Some((operation.trim_end_matches("_checked"), from, to, payment.amount))
        }
        // With the program's signature, an unknown call can move whatever the program holds.
        Change::Call(call) if call.operation.is_empty() && !call.signers.is_empty() => {
            Some(("call", Vec::new(), Vec::new(), Term::OPAQUE))
        }
        _ => None,
    }
}
