use super::arithmetic::has_upper_bound;
use super::oracle::{Feed, feeds};
use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::Kind;
use crate::base::finding::{Class, Level};

pub(super) const RULE: Rule = Rule {
    class: Class::OracleStaleness,
    summary: "A price is used however old it is",
    page: include_str!("../../../rules/oracle-staleness.md"),
    check,
};

/// The fields and methods of the oracles that tell or test a price's age.
const AGES: [&str; 21] = [
    "recent_price",
    "publish_time",
    "prev_publish_time",
    "pub_slot",
    "valid_slot",
    "posted_slot",
    "last_slot",
    "timestamp",
    "round_open_slot",
    "round_open_timestamp",
    "check_staleness",
    "last_update_timestamp",
    "slot",
    "result_land_slot",
    "result_slot",
    "result_ts",
    "last_update_slot",
    "is_result_vaild",
    "recent_slot",
    "timestamp_us",
    "FeedUpdateTimestamp.0",
];

fn check(context: &Context) -> Vec<Claim> {
    feeds(context).iter().filter_map(|feed| judge(context, feed)).collect()
}

fn judge(context: &Context, feed: &Feed) -> Option<Claim> {
    let (terms, name) = (context.terms, feed.name(context));
    let chosen_age = feed.read.1.and_then(|price| match terms.parts(price) {
        (Kind::Call(_), [_, age, ..]) => {
            Some(*age).filter(|age| terms.is_argument(*age) && !has_upper_bound(context, *age))
        }
        _ => None,
    });
    let cause = match chosen_age {
        Some(age) => format!(
            "The caller chooses `{}`, the age up to which {name} is accepted.",
            context.text(age)
        ),
        None if feed.uses_any(&AGES) => return None,
        None => format!("Nothing looks at when {name} was last updated."),
    };
    let claim = Claim::in_code(context, feed.read.0, format!("The price in {name} can be of any age")).explain(
        format!("{cause} A caller can wait for, or bring, a price that the market has left behind, and then {}.", context.effect_text(feed.effect)),
        "Use a getter that takes a maximum age, such as `get_price_no_older_than`, or compare the price's time with the clock. The program must set the limit.".to_owned(),
    );
    let is_aged_elsewhere = chosen_age.is_none()
        && context.payments().all(|(_, payment)| !payment.is_by_program)
        && context.all.iter().flat_map(|other| &other.fields_read).any(|field| {
            feed.is_a(context, &field.id.0)
                && AGES.contains(&field.id.1.rsplit('.').next().unwrap_or_default())
        });
    Some(
        claim
            .doubt_if(
                is_aged_elsewhere,
                "other instructions test this feed's age, and this one pays nothing out",
            )
            .graded(
                if feed.effect.payment().is_some() { Level::High } else { Level::Medium },
                Level::Medium,
            )
            .exposing(context, feed.effect)
            .doubt_if(
                feed.is_partly_followed,
                "the feed went into a function that was not followed",
            ),
    )
}
