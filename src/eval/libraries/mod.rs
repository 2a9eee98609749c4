//! Holds the engine's models against the published source of the libraries.
//!
//! Each public item that touches accounts gets a small program that uses it, with the library's
//! own names for its parameters and fields. What the engine makes of those is kept as a snapshot.

mod probe;
mod surface;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Deserialize;

use self::surface::{Form, Item};
use super::crates::Pin;
use crate::analysis::engine::facts::{Action, Instruction, Kind, Term};
use crate::analysis::engine::{Options, analyze};
use crate::input::workspace::from_texts;

#[derive(Deserialize)]
struct Pins {
    crates: Vec<Pin>,
}

fn pins() -> Vec<Pin> {
    toml::from_str::<Pins>(include_str!("../../../eval/libraries.toml")).unwrap().crates
}

/// A line for each item, and the faults that need no reader to see.
fn survey(pins: &[Pin]) -> (Vec<String>, Vec<String>) {
    let of_crate = |pin: &Pin| {
        let files = pin.unpack("crate").unwrap().into_iter();
        let files = files.map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()));
        let items = surface::items(&pin.name, &files.collect());
        assert!(!items.is_empty(), "no item of {pin} was found");
        judge(pin, &items)
    };
    let (lines, faults): (Vec<_>, Vec<_>) = pins.par_iter().map(of_crate).unzip();
    (lines.concat(), faults.concat())
}

fn judge(pin: &Pin, items: &[Item]) -> (Vec<String>, Vec<String>) {
    let mut files = vec![("Cargo.toml".to_owned(), "[workspace]\nmembers = [\"*\"]".to_owned())];
    for (at, item) in items.iter().enumerate() {
        let (name, version) = (&pin.name, &pin.version);
        let manifest = format!(
            "[package]\nname = \"p{at}\"\nversion = \"1.0.0\"\n\
             [dependencies]\n{name} = \"={version}\""
        );
        files.push((format!("p{at}/Cargo.toml"), manifest));
        files.push((format!("p{at}/src/lib.rs"), probe::program(item)));
    }
    let facts = analyze(&from_texts(&files), &Options::default(), &|_| {});
    assert!(facts.losses.is_empty(), "a probe of {pin} was not understood: {:?}", facts.losses);
    let programs: BTreeMap<_, _> = facts.programs.iter().map(|it| (&it.name, it)).collect();
    let (mut lines, mut faults) = (Vec::new(), Vec::new());
    for (at, item) in items.iter().enumerate() {
        let instruction = &programs[&format!("p{at}")].instructions[0];
        lines.push(format!("{item}\n    {}", outcome(item, instruction)));
        faults.extend(fault(item, instruction).map(|fault| format!("{item}: {fault}")));
    }
    lines.sort();
    lines.dedup();
    (lines, faults)
}

fn outcome(item: &Item, instruction: &Instruction) -> String {
    let is_declared = matches!(item.form, Form::AccountType | Form::Constraint);
    let events = instruction.events.iter().filter_map(|event| match event.action {
        Action::Gap { .. } => Some("GAP".to_owned()),
        Action::Decode { .. } | Action::Derive { .. } | Action::Compute { .. } => None,
        Action::Consult { .. } | Action::Demand { .. } => None,
        Action::Test { .. } if is_declared => None,
        _ => Some(instruction.describe_event(event)),
    });
    // What the called program then enforces is the same for every library.
    let mut said: Vec<String> = Vec::new();
    for event in events {
        if said.last().is_none_or(|last| *last != event && !last.starts_with("call ")) {
            said.push(event);
        }
    }
    if is_declared && instruction.success != Term::TRUE {
        said.push(format!("requires {}", instruction.describe(instruction.success, 6)));
    }
    if said.is_empty() { "inert".to_owned() } else { said.join("; ") }
}

fn fault(item: &Item, instruction: &Instruction) -> Option<String> {
    let terms = &instruction.terms;
    let call = instruction.events.iter().find_map(|event| match &event.action {
        Action::Call(call) => Some(call),
        _ => None,
    });
    let is_lost = |value: Term| {
        terms.contains(value, |part| {
            part == Term::OPAQUE || matches!(terms[part].kind, Kind::Field(_))
        })
    };
    match call {
        _ if instruction.success == Term::FALSE => Some("its model always fails".to_owned()),
        None if item.invokes => Some("it calls a program, and no call was seen".to_owned()),
        None => None,
        Some(call) => {
            let (role, _) = call.roles.iter().find(|(_, value)| is_lost(*value))?;
            Some(format!("its model takes `{role}` from a parameter or field that is not there"))
        }
    }
}

#[test]
#[ignore = "fetches crates"]
fn models_match_the_pinned_releases() {
    let (lines, faults) = survey(&pins());
    assert!(faults.is_empty(), "{faults:#?}");
    insta::assert_snapshot!("surface", lines.join("\n"));
}

#[test]
#[ignore = "fetches crates, and fails when one of them has moved on"]
fn slow_models_match_the_newest_releases() {
    let newest: Vec<_> = pins().iter().map(|pin| pin.newest().unwrap()).collect();
    let (known, (mut lines, faults)) = (survey(&pins()).0, survey(&newest));
    lines.retain(|line| !known.contains(line));
    let releases: Vec<_> = newest.iter().map(Pin::to_string).collect();
    assert!(
        lines.is_empty() && faults.is_empty(),
        "new or changed in {releases:?}:\n{}\n{faults:#?}",
        lines.join("\n")
    );
}

#[test]
fn a_renamed_field_and_an_unknown_call_are_faults() {
    let source = "pub mod token {
        pub struct Transfer { payer: AccountInfo, to: AccountInfo, authority: AccountInfo }
        pub fn transfer(ctx: CpiContext<Transfer>, amount: u64) { invoke_signed() }
        pub fn sweep(from: &AccountInfo) { invoke_signed() }
    }";
    let files = [("crate/src/lib.rs".to_owned(), source.to_owned())].into();
    let pin = pins().into_iter().find(|pin| pin.name == "anchor-spl").unwrap();
    let (lines, faults) = judge(&pin, &surface::items(&pin.name, &files));
    assert_eq!(lines[0], "anchor_spl::token::sweep(from)\n    GAP");
    let [renamed, unknown] = &faults[..] else { panic!("{faults:?}") };
    assert!(renamed.contains("takes `from`") && unknown.contains("no call was seen"), "{faults:?}");
}
