use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::message::{Alternative, Claim, Link};
use super::premise::Truth;
use super::*;

/// Each line is `subject relation object holds`, with `-` for no object. Its number is its id.
fn packet(lines: &[impl AsRef<str>]) -> Result<Packet, String> {
    let fact = |(at, line): (usize, &str)| {
        let [subject, relation, object, holds] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let object = (object != "-").then_some(object);
        let fact = serde_json::json!({
            "id": at.to_string(),
            "subject": subject,
            "relation": relation,
            "object": object,
            "holds": holds,
            "source": "test",
        });
        serde_json::from_value(fact).unwrap()
    };
    let facts = lines.iter().map(AsRef::as_ref).enumerate().map(fact).collect();
    Packet::freeze(facts, ["a", "a.x", "b", "c"].map(str::to_owned).into())
}

fn premise(text: &str) -> Premise {
    let words: Vec<_> = text.split(' ').collect();
    Premise::new(
        serde_json::from_value(words[0].into()).unwrap(),
        words[1],
        words[2],
        words.get(3).copied(),
    )
}

fn motion(premises: Vec<Premise>, needs_judgement: bool) -> Motion {
    Motion {
        statement: String::new(),
        premises,
        needs_judgement,
        alternatives: Vec::new(),
        speculative: None,
    }
}

#[test]
fn a_premise_is_false_only_where_absence_is_a_fact() {
    use Truth::{False, Open, True};
    let cases: [(&[&str], &str, Truth); 19] = [
        (&[], "lacks a r", Open),
        (&["* r - never"], "lacks a r", True),
        (&["* r - never"], "lacks invented r", Open),
        (&["* r - never"], "lacks a r invented", Open),
        (&["* r - never", "a r b always"], "lacks a r", False),
        (&["* r - never", "a r b always"], "has a r c", False),
        (&["* r - never", "a r - always"], "lacks a r c", Open),
        (&["* r - never", "a r - sometimes"], "lacks a r", Open),
        (&["a r - sometimes"], "has a r", True),
        (&["a r - sometimes"], "always a r", Open),
        (&["a r b never"], "lacks a r", Open),
        (&["a r b never", "a r b always"], "has a r b", Open),
        (&["* r - never", "a.* * - unknown"], "lacks a.x r", Open),
        (&["* r - never", "a.* * - unknown"], "lacks b r", True),
        (&["a r - always", "a.* * - unknown"], "always a r", True),
        (&["a r b always", "b r c always"], "reaches a r c", True),
        (&["a r b always", "b r a always"], "reaches a r c", Open),
        (&["a r b always", "b r a always", "* r - never"], "reaches a r c", False),
        (&["a r b unknown", "b r c always", "* r - never"], "reaches a r c", Open),
    ];
    for (facts, asked, truth) in cases {
        assert_eq!(
            premise(asked).evaluate(&packet(facts).unwrap()).truth,
            truth,
            "{asked} in {facts:?}"
        );
    }
}

#[test]
fn an_assertion_must_cite_the_facts_that_show_it() {
    let packet = packet(&["a r b always", "b s c always"]).unwrap();
    let ids = |ids: &[&str]| ids.iter().map(ToString::to_string).collect();
    let claim = |cites| Message {
        claims: vec![Claim { premise: premise("has a r"), cites: ids(cites) }],
        ..Message::default()
    };
    let link = |cites| Message {
        links: vec![Link { from: "a".into(), to: "c".into(), cites: ids(cites) }],
        ..Message::default()
    };
    let empty = Alternative { explanation: String::new(), claims: Vec::new() };
    for (message, stands) in [
        (claim(&["0"]), Some(true)),
        (claim(&["1"]), Some(false)),
        (claim(&["0", "9"]), None),
        (claim(&[]), None),
        (link(&["0", "1"]), Some(true)),
        (link(&["1", "0"]), Some(false)),
        (Message { alternatives: vec![empty], ..Message::default() }, None),
    ] {
        assert_eq!(
            message.admit(&packet).ok().map(|all| all[0].falls.is_none()),
            stands,
            "{message:?}"
        );
    }
}

const ANY_FACT: &str = "(a|a\\.x|b) (r|s) (-|b|c) (always|sometimes|never|unknown)\
                        |(\\*|a\\.\\*) (r|\\*) - (never|unknown)";

fn any_premise() -> impl Strategy<Value = Premise> {
    "(has|always|lacks|reaches) (a|a\\.x|b|z) (r|s)( b| c)?".prop_map(|text| premise(&text))
}

fn any_message() -> impl Strategy<Value = Message> {
    let claims = || {
        prop::collection::vec(
            (any_premise(), "[0-2]").prop_map(|(premise, id)| Claim { premise, cites: vec![id] }),
            1..3,
        )
    };
    (claims(), prop::option::of(claims())).prop_map(|(claims, other)| Message {
        claims,
        alternatives: other
            .into_iter()
            .map(|claims| Alternative { explanation: String::new(), claims })
            .collect(),
        ..Message::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        cases: 2_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_speech_overrides_the_facts(
        facts in prop::collection::vec(ANY_FACT, 3..7),
        premises in prop::collection::vec(any_premise(), 0..3),
        needs_judgement: bool,
        speeches in [any_message(), any_message()],
    ) {
        let (packet, motion) = (packet(&facts).unwrap(), motion(premises, needs_judgement));
        let (opened, model) = (Opened::new(&packet, &motion), || Speaker::Model("m".into()));
        let argued = opened.assert(model(), &speeches[0]).unwrap();
        let answered = argued.answer(model(), &speeches[1]).unwrap();
        let verdict = answered.judge().narrate(model(), "Refuted.".into()).ruling.verdict;
        let is_true = |premise: &Premise| premise.evaluate(&packet).truth == Truth::True;
        let is_borne_out = motion.premises.iter().all(is_true);
        let may_differ = needs_judgement && is_borne_out && !motion.premises.is_empty();
        let Transcript { ruling, architect, skeptic, .. } = opened.by_rules();
        prop_assert!(verdict == ruling.verdict || may_differ && verdict == Verdict::Supported);
        let mut assertions = architect.assertions.iter().chain(&skeptic.assertions);
        prop_assert!(assertions.all(|it| it.falls.is_none()));
    }
}
