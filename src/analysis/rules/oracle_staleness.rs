use super::arithmetic::has_upper_bound;
use super::oracle::{Feed, Source, feeds};
use super::{Claim, Context, Rule};
use crate::analysis::engine::facts::{Kind, Operator, Term, Traits};
use crate::analysis::obligations::Gain;
use crate::base::finding::Class;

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
        None if feed.uses_any(&AGES) && !is_only_capped(context, feed) => return None,
        None if feed.uses_any(&AGES) => {
            format!("The time of {name} is compared, but no test refuses an old one.")
        }
        None => format!("Nothing looks at when {name} was last updated."),
    };
    let claim =
        Claim::in_code(context, feed.read.0, format!("The price in {name} can be of any age"))
            .explain(
                format!(
                    "{cause} A caller can wait for, or bring, a price that the market has left \
                     behind, and then {}.",
                    context.effect_text(feed.effect)
                ),
                "Use a getter that takes a maximum age, such as `get_price_no_older_than`, or \
                 compare the price's time with the clock. The program must set the limit."
                    .to_owned(),
            );
    let is_aged_elsewhere = chosen_age.is_none()
        && context.payments().all(|(_, payment)| !payment.is_by_program)
        && context
            .all
            .iter()
            .filter(|other| !std::ptr::eq(*other, context.facts))
            .flat_map(|other| &other.fields_read)
            .any(|field| {
                feed.is_a(context, &field.id.0)
                    && AGES.contains(&field.id.1.rsplit('.').next().unwrap_or_default())
            });
    Some(
        claim
            .doubt_if(
                is_aged_elsewhere,
                "other instructions test this feed's age, and this one pays nothing out",
            )
            .gaining(Gain::FundsLater)
            .exposing(context, feed.effect)
            .doubt_if(
                feed.is_partly_followed,
                "the feed went into a function that was not followed",
            ),
    )
}

/// Whether the price's time is used in nothing but guards that an older price passes too.
fn is_only_capped(context: &Context, feed: &Feed) -> bool {
    let (terms, Source::Account(account)) = (context.terms, feed.source) else { return false };
    let is_time = |term: Term| match &terms[term].kind {
        Kind::Field(name) | Kind::Call(name) => {
            terms[term].accounts.has(account) && AGES.contains(&name.as_str())
        }
        _ => false,
    };
    // Whether the value grows with the price's time. `None` if that is not known.
    let grows = |value: Term| match terms.parts(terms.bare(value)) {
        _ if is_time(terms.bare(value)) => Some(true),
        (Kind::Op(Operator::Sub), [_, taken]) if is_time(terms.bare(*taken)) => Some(false),
        (Kind::Op(Operator::Add | Operator::Sub), [first, _]) if is_time(terms.bare(*first)) => {
            Some(true)
        }
        _ => None,
    };
    let lets_old_pass = |test: Term| {
        let (Kind::Lt, &[left, right]) = terms.parts(test) else { return false };
        let mut literals = context.on_every_path().literals.iter();
        literals.find(|(known, _)| *known == test).is_some_and(|(_, holds)| {
            let (small, large) = if *holds { (left, right) } else { (right, left) };
            grows(small) == Some(true)
                || grows(large) == Some(false)
                || [small, large].iter().any(|side| terms.is_constant(*side))
                    && !terms[test].traits.has(Traits::SYSVAR)
        })
    };
    let mut tests =
        context.tests().map(|(_, test)| test).filter(|it| terms.contains(*it, is_time)).peekable();
    let is_used = |term: Term| {
        is_time(term)
            && (context.fed_by(term).is_some() || matches!(terms[term].kind, Kind::Call(_)))
    };
    tests.peek().is_some()
        && tests.all(lets_old_pass)
        && !(0..terms.0.len() as u32).map(Term).any(is_used)
}
