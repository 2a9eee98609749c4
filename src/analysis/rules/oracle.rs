//! Recognises the prices of known oracles, and what an instruction takes from them.

use std::collections::BTreeSet;

use super::Context;
use crate::analysis::engine::derive::Effect;
use crate::analysis::engine::facts::{AccountId, Event, Kind, Term};

/// What these formats and their SDKs call a price.
const PRICES: [&str; 8] = [
    "price",
    "any_price",
    "recent_price",
    "result",
    "value",
    "feed_value",
    "ema_price",
    "mantissa",
];

#[derive(Clone, Copy)]
pub(super) enum Source {
    Account(AccountId),
    /// Prices that an oracle signed and the caller brings.
    Message(Term),
}

pub(super) struct Feed<'c, 'f> {
    pub source: Source,
    /// Where the price is taken, and the getter's result if there is one.
    pub read: (&'f Event, Option<Term>),
    pub effect: &'c Effect<'f>,
    /// The fields and getters of the source that bear on the outcome.
    used: BTreeSet<&'f str>,
    /// Whether its data went whole into a function that was skipped.
    pub is_partly_followed: bool,
}

impl Feed<'_, '_> {
    pub(super) fn uses_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.used.contains(name))
    }

    pub(super) fn name(&self, context: &Context) -> String {
        match self.source {
            Source::Account(account) => format!("`{}`", context.name(account)),
            Source::Message(_) => "the oracle's message".to_owned(),
        }
    }

    pub(super) fn is_a(&self, context: &Context, ty: &str) -> bool {
        matches!(self.source, Source::Account(account) if context.is_a(account, ty))
    }
}

pub(super) fn feeds<'c, 'f>(context: &Context<'c, 'f>) -> Vec<Feed<'c, 'f>> {
    // What a privileged key sets up, it has chosen the feed for.
    let is_set_up =
        context.is_privileged() && context.payments().all(|(_, payment)| !payment.is_by_program);
    let accounts = context
        .read
        .iter()
        .filter(|account| context.is_oracle(*account) && !context.written.has(*account))
        .filter_map(|account| feed(context, account));
    let messages = context
        .notes("price message")
        .filter_map(|(event, prices)| message(context, event, prices));
    accounts.chain(messages).filter(|_| !is_set_up).collect()
}

fn message<'c, 'f>(
    context: &Context<'c, 'f>,
    event: &'f Event,
    prices: Term,
) -> Option<Feed<'c, 'f>> {
    let terms = context.terms;
    let (mut parts, mut used) = (BTreeSet::from([prices]), BTreeSet::new());
    for term in (prices.0..terms.0.len() as u32).map(Term).filter(|term| context.matters(*term)) {
        if term == prices || terms[term].values().any(|part| parts.contains(&part)) {
            parts.insert(term);
            if let Kind::Field(name) | Kind::Call(name) = &terms[term].kind {
                used.insert(name.as_str());
            }
        }
    }
    let reading = context.facts;
    let effect = reading.fed_by(prices).or(reading.effects.first())?;
    let (source, read) = (Source::Message(prices), (event, Some(prices)));
    context.matters(prices).then_some(Feed {
        source,
        read,
        effect,
        used,
        is_partly_followed: false,
    })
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
            effect =
                effect.or(context.facts.fed_by(term).filter(|_| PRICES.contains(&name.as_str())));
        }
    }
    let getter = context
        .notes("price")
        .find(|(_, price)| terms[*price].accounts.has(account) && context.matters(*price));
    let read = getter
        .map(|(event, price)| (event, Some(price)))
        .or_else(|| Some((context.decodings(account).next()?, None)))?;
    let effect = effect.or_else(|| context.effects_after(account).first().copied())?;
    Some(Feed { source: Source::Account(account), read, effect, used, is_partly_followed })
        .filter(|feed| feed.uses_any(&PRICES))
}
