use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::system::store::Place;

fn terms(limit: i64) -> Terms {
    Terms {
        credit_usd: Decimal::new(1, 2),
        markup: Decimal::new(13, 1),
        min_margin: Decimal::new(2, 1),
        min_charge: 1,
        plan_credits: 20,
        on_demand: OnDemand { limit, endpoint: None, settles_locally: true },
    }
}

#[test]
fn prices_are_exact_and_rounded_up() {
    let credits = |cost: &str, markup: &str| {
        Terms { markup: markup.parse().unwrap(), ..terms(0) }.credits_for(cost.parse().unwrap())
    };
    // In binary floating point, 0.1 × 1.3 / 0.01 is a little over 13.
    assert_eq!([credits("0.1", "1.3"), credits("0.1000001", "1.3")], [13, 14]);
    assert_eq!([credits("0", "1.3"), credits("1", "0.5")], [1, 120]);
}

#[derive(Debug, Clone)]
enum Step {
    Grant(i64),
    /// A run, and its cost so far in hundredths of a cent.
    Charge(u8, i64),
}

/// Each step has a connection of its own, as another process would.
async fn at_once(steps: Vec<Step>, limit: i64) -> Result<(), TestCaseError> {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::Sqlite(folder.path().join("ledger.db"));
    let open = async || Billing {
        terms: terms(limit),
        store: Store::open(&place, false).await.unwrap().into(),
        clock: || 0,
    };
    let mut tasks = Vec::new();
    for step in steps.clone() {
        let billing = open().await;
        tasks.push(async move {
            match step {
                Step::Grant(credits) => billing.grant("shop", credits, "").await.map(drop),
                Step::Charge(run, cost) => billing
                    .charge("shop", &run.to_string(), Decimal::new(cost, 4), true)
                    .await
                    .map(drop),
            }
        });
    }
    let (mut granted, mut paid) = (terms(limit).plan_credits, BTreeMap::new());
    for (step, outcome) in steps.into_iter().zip(futures::future::join_all(tasks).await) {
        match (step, outcome) {
            (Step::Grant(credits), Ok(())) => granted += credits,
            (Step::Charge(run, cost), Ok(())) => {
                paid.entry(run).and_modify(|it: &mut i64| *it = cost.max(*it)).or_insert(cost);
            }
            (_, Err(error)) => prop_assert!(error.is::<Unpaid>(), "{error:#}"),
        }
    }
    let ledger = open().await.ledger("shop").await.unwrap();
    let all = ledger.bill(None);
    prop_assert!(ledger.entries.iter().all(|it| it.balance >= 0 && it.on_demand_total <= limit));
    prop_assert_eq!((all.balance + all.prepaid, all.unsettled), (granted, 0));
    let due = |cost: &i64| terms(limit).credits_for(Decimal::new(*cost, 4));
    prop_assert_eq!(all.credits, paid.values().map(due).sum::<i64>());
    for (run, cost) in &paid {
        let bill = ledger.bill(Some(&run.to_string()));
        prop_assert_eq!((bill.credits, bill.cost_usd), (due(cost), Decimal::new(*cost, 4)));
        prop_assert!(bill.margin_usd >= bill.cost_usd * terms(limit).min_margin);
    }
    Ok(())
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        1 => (1..30_i64).prop_map(Step::Grant),
        4 => (0..6_u8, 0..2_000_i64).prop_map(|(run, cost)| Step::Charge(run, cost)),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn concurrent_charges_never_overdraw_and_the_ledger_balances(
        steps in prop::collection::vec(step(), 2..16),
        limit in prop_oneof![Just(0), 1..40_i64],
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(at_once(steps, limit))?;
    }
}
