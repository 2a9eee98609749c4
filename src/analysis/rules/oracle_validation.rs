use super::oracle::{Feed, feeds};
use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::Kind;
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::OracleValidation,
    summary: "A price is used without knowing which feed it is, or how good",
    page: include_str!("../../../rules/oracle-validation.md"),
    check,
};

/// The fields and methods of Pyth and Switchboard that tell or test how far sources disagree.
const SPREADS: [&str; 8] = [
    "conf",
    "ema_conf",
    "std_deviation",
    "std_dev",
    "check_confidence_interval",
    "range",
    "min_value",
    "max_value",
];

/// A forged feed is found by `missing_owner_check`, and filed under this class.
fn check(context: &Context) -> Vec<Claim> {
    feeds(context).iter().filter_map(|feed| judge(context, feed)).collect()
}

fn judge(context: &Context, feed: &Feed) -> Option<Claim> {
    let (terms, world, name) = (context.terms, context.on_some_path(), context.name(feed.account));
    let is_pinned = context.is_pinned(world, feed.account) || context.recorded.has(feed.account);
    let is_named = |id| !terms.is_argument(id) || world.equals(|term| term == id).next().is_some();
    let has_known_id = context.notes("feed id").any(|(_, id)| is_named(id))
        || feed.uses_any(&["feed_id", "feed_hash"]);
    let is_partial = context.notes("verification level").any(
        |(_, level)| matches!(&terms[level].kind, Kind::Record(tag) if tag.ends_with("::Partial")),
    );
    let (title, cause, fix, impact) = if !is_pinned
        && !has_known_id
        && world.owned.has(feed.account)
        && !context.may_be_checked_in_list(feed.account, |other| context.is_pinned(world, other))
    {
        (
            format!("`{name}` can be the price of any asset"),
            "Neither its address nor its feed id is fixed, so the caller picks the feed",
            "Compare its address, or its feed id, with one that the program stores.",
            Level::High,
        )
    } else if is_partial {
        (
            format!("`{name}` need only be partly verified"),
            "A few guardians' signatures are enough for this update",
            "Require `VerificationLevel::Full`.",
            Level::Medium,
        )
    } else if !feed.uses_any(&SPREADS) && !context.is_a(feed.account, "PullFeedAccountData") {
        (
            format!("The confidence of `{name}` is ignored"),
            "When its sources disagree the price may be far off, and nothing looks at that",
            "Refuse a price whose confidence interval is more than a set share of it.",
            Level::Low,
        )
    } else {
        return None;
    };
    let claim = Claim::in_code(context, feed.read.0, title).explain(
        format!("{cause}. With that price, {}.", context.effect_text(feed.effect)),
        fix.to_owned(),
    );
    Some(
        claim
            .graded(impact, Level::Medium)
            .exposing(context, feed.effect)
            .unless_checked_in_gaps(context, feed.account.into())
            .doubt_if(
                feed.is_partly_followed,
                "the feed went into a function that was not followed",
            ),
    )
}
