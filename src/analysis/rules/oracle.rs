//! Recognises the price accounts of Pyth and Switchboard, and what an instruction takes from them.

use std::collections::BTreeSet;

use super::Context;
use crate::analysis::engine::derive::Effect;
use crate::analysis::engine::facts::{AccountId, Event, Kind, Term};

const FEED_TYPES: [&str; 6] = [
    "PriceUpdateV2",
    "PriceFeed",
    "PriceAccount",
    "SolanaPriceAccount",
    "AggregatorAccountData",
    "PullFeedAccountData",
];

/// What these formats and their SDKs call a price.
const PRICES: [&str; 7] =
    ["price", "any_price", "recent_price", "result", "value", "ema_price", "mantissa"];

pub(super) struct Feed<'c, 'f> {
    pub account: AccountId,
    /// Where the price is taken, and the getter's result if there is one.
    pub read: (&'f Event, Option<Term>),
    pub effect: &'c Effect<'f>,
    /// The fields and getters of the account that bear on the outcome.
    used: BTreeSet<&'f str>,
    /// Whether its data went whole into a function that was skipped.
    pub is_partly_followed: bool,
}

impl Feed<'_, '_> {
    pub(super) fn uses_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.used.contains(name))
    }
}

pub(super) fn is_oracle(context: &Context, account: AccountId) -> bool {
    context.types(account).iter().any(|ty| {
        // Programs often carry their own copy of Pyth's layout.
        let layout = context.tables.program.layouts.get(ty);
        let has = |name: &str| {
            layout.is_some_and(|layout| layout.fields.iter().any(|field| field.name == name))
        };
        let is_foreign = !context.tables.is_own(ty);
        is_foreign && (FEED_TYPES.contains(&ty.as_str()) || ty == "Price")
            || has("agg.price") && has("expo")
    })
}

pub(super) fn feeds<'c, 'f>(context: &Context<'c, 'f>) -> Vec<Feed<'c, 'f>> {
    // What a privileged key sets up, it has chosen the feed for.
    let is_set_up = context.tables.has_privileged_signer(context)
        && context.payments().all(|(_, payment)| !payment.is_by_program);
    context
        .read
        .iter()
        .filter(|_| !is_set_up)
        .filter(|account| is_oracle(context, *account) && !context.written.has(*account))
        .filter_map(|account| feed(context, account))
        .collect()
}

fn feed<'c, 'f>(context: &Context<'c, 'f>, account: AccountId) -> Option<Feed<'c, 'f>> {
    let terms = context.terms;
    let (mut used, mut is_partly_followed, mut effect) = (BTreeSet::new(), false, None);
    for term in (0..terms.0.len() as u32)
        .map(Term)
        .filter(|term| context.matters(*term) && terms[*term].accounts.has(account))
    {
        let (Kind::Field(name) | Kind::Call(name), [base, ..]) = terms.parts(term) else {
            continue;
        };
        let is_call = matches!(terms[term].kind, Kind::Call(_));
        let takes_all = terms[term].args.iter().any(|arg| {
            matches!(terms[*arg].kind, Kind::Stored(own, ..) if own == account)
                || matches!(&terms[*arg].kind, Kind::Call(getter) if getter.ends_with("_price"))
        });
        is_partly_followed |=
            is_call && takes_all && !PRICES.contains(&name.as_str()) && terms[term].args.len() > 1;
        if terms[*base].accounts.has(account) {
            used.insert(name.as_str());
            effect = effect
                .or(context.reading().fed_by(term).filter(|_| PRICES.contains(&name.as_str())));
        }
    }
    let getter = context
        .notes("price")
        .find(|(_, price)| terms[*price].accounts.has(account) && context.matters(*price));
    let read = getter
        .map(|(event, price)| (event, Some(price)))
        .or_else(|| Some((context.decodings(account).next()?, None)))?;
    let effect = effect.or_else(|| context.effects_after(account).first().copied())?;
    Some(Feed { account, read, effect, used, is_partly_followed })
        .filter(|feed| feed.uses_any(&PRICES))
}
