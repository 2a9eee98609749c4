//! The ways in which a fault is reached, by which a known one is told from one that has grown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each instruction that reaches a fault, with the payments that it makes.
pub(crate) type Routes = BTreeMap<String, Vec<Payment>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Payment {
    /// Such as `token.transfer` or `lamports`; `call` for any other call that the program signs.
    pub operation: String,
    /// The account that pays, and its place among the instruction's. Either may change harmlessly.
    pub from: Option<String>,
    pub position: Option<u32>,
    /// Whether the amount is a constant.
    pub is_fixed: bool,
    /// How many of this kind there are, with other payees or amounts.
    pub count: u16,
}

/// As a clause, the first way that `now` has and `then` lacked.
pub(crate) fn gained_route(then: &Routes, now: &Routes) -> Option<String> {
    now.iter().find_map(|(instruction, payments)| {
        let Some(known) = then.get(instruction) else {
            return Some(format!("`{instruction}` now reaches it too"));
        };
        let (mut unused, mut unmatched) = (one_by_one(known), one_by_one(payments));
        let by_name: fn(&Payment, &Payment) -> bool = |old, new| old.from == new.from;
        let by_place: fn(&Payment, &Payment) -> bool = |old, new| old.position == new.position;
        // A fixed amount may stand in for a free one, but only once the free ones are matched.
        unmatched.sort_by_key(|payment| payment.is_fixed);
        for has_one_payer in [by_name, by_place] {
            unmatched.retain(|new| {
                let covers = |old: &&Payment| {
                    old.operation == new.operation
                        && has_one_payer(old, new)
                        && (new.is_fixed || !old.is_fixed)
                };
                unused.iter().position(covers).map(|at| unused.remove(at)).is_none()
            });
        }
        let from = unmatched.first()?.from.iter().map(|account| format!(" from `{account}`"));
        Some(format!("`{instruction}` has a new way to move funds{}", from.collect::<String>()))
    })
}

fn one_by_one(payments: &[Payment]) -> Vec<&Payment> {
    payments.iter().flat_map(|payment| std::iter::repeat_n(payment, payment.count.into())).collect()
}
