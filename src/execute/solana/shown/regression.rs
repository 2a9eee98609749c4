//! A reproduced finding as a Rust test, which fails until the fault is fixed.

use std::collections::BTreeMap;
use std::fmt::Write;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use indexmap::IndexMap;
use solana_address::Address;

use super::story::{Story, grouped};
use super::{ExpectedEffect, Trial};
use crate::base::finding::{Finding, Test};
use crate::base::text::spaced;
use crate::execute::solana::calls::codec::Leaf;
use crate::execute::solana::chain::genesis;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::{Call, Planted, Step};
use crate::execute::solana::chain::well_known::{
    ASSOCIATED_TOKEN, STRANGERS_PROGRAM, SYSTEM, TOKEN,
};
use crate::execute::solana::chain::world::World;
use crate::execute::solana::stage::Stage;

const BYTES_PER_LINE: usize = 32;

struct Writer<'s, 'f> {
    stage: &'s Stage<'f>,
    /// The name of each address, as a constant.
    names: IndexMap<Address, String>,
}

/// The files that the tests share. `binaries` is the folder of the builds, from that of the tests.
pub(crate) fn support(binaries: &str) -> BTreeMap<String, String> {
    let support =
        include_str!("regression/support.rs.in").replace("{binaries}", &format!("{binaries:?}"));
    let files = [
        ("Cargo.toml", include_str!("regression/Cargo.toml.in").to_owned()),
        ("tests/replay/mod.rs", support),
        ("tests/replay/bench.rs", include_str!("../chain/vm.rs").to_owned()),
        ("tests/replay/chore.rs", include_str!("../chain/chore.rs").to_owned()),
    ];
    files.map(|(path, text)| (path.to_owned(), text)).into()
}

pub(crate) fn test(stage: &Stage, finding: &Finding, trial: &Trial) -> Option<Test> {
    let (history, changed) = (&trial.history, trial.changed.as_ref()?);
    let runs = || trial.control.iter().chain([changed]);
    let steps: Vec<_> = history.steps().chain(runs().map(|run| &run.step)).collect();
    let genesis = needed_genesis(stage, &history.start, &steps);
    let writer = Writer::new(stage, &genesis, &steps);
    let place =
        finding.location.iter().map(|location| format!(" ({location})")).collect::<String>();
    let about = [
        format!("{}{place}.", finding.title),
        format!("Fix: {}", finding.fix),
        trial.detail.clone(),
    ];
    let mut text = about.map(|it| comment("//! ", &it)).join("//!\n");
    text += "\n#![allow(dead_code)]\n\nmod replay;\n\nuse replay::*;\n\n";
    for (address, name) in &writer.names {
        let _ = writeln!(text, "const {name}: Address = address(\"{address}\");");
    }
    text += "\nfn world() -> Bench {\n    let mut bench = Bench::new();\n";
    for (address, file) in stage.files.iter().filter(|it| writer.names.contains_key(&it.0)) {
        let (program, admin) = (&writer.names[address], &writer.names[&Person::Admin.key()]);
        let _ = writeln!(text, "    load(&mut bench, {program}, {file:?}, {admin});");
    }
    if let Some(name) = writer.names.get(&STRANGERS_PROGRAM) {
        let _ = writeln!(text, "    bench.deploy_stand_in({name}).unwrap();");
    }
    text += &writer.preparation(&genesis, &history.start);
    let (story, mut calls) = (Story { stage, history }, String::new());
    // A fix may refuse any step from the outsider's first on, and any in a sequence without one.
    let honest = match trial.control {
        Some(_) => history.moments.len(),
        None => history.steps().position(|it| it.by == Person::Outsider).unwrap_or(0),
    };
    for (moment, number) in history.moments.iter().zip(1..) {
        text += &comment(
            "    // ",
            &format!("{number}. {}", story.sentence(&moment.step, &moment.ran)),
        );
        text += &writer.preparation(&moment.step, &moment.ran.before);
        let sent = format!("bench.send(step_{number}())");
        let _ = match number <= honest {
            true => writeln!(text, "    assert_succeeds({sent});"),
            false => writeln!(text, "    {sent};"),
        };
        calls += &writer.call(&format!("step_{number}"), &moment.step.call);
    }
    text += &format!("    bench\n}}\n{calls}");
    let mut before_changed = String::new();
    // Where nobody signs the control either, a fix has to refuse that too.
    if let Some(control) =
        trial.control.as_ref().filter(|it| trial.is_repeat || it.step != changed.step)
    {
        let prepared = writer.preparation(&control.step, &control.ran.before);
        let sent = format!("{prepared}    assert_succeeds(bench.send(honest_call()));\n");
        text += &writer.call("honest_call", &control.step.call);
        text += &format!(
            "\n/// If a fix changes the accounts or their layout, bring this file up to date \
             until this passes.\n\
             #[test]\n\
             fn the_honest_call_succeeds() {{\n    let mut bench = world();\n{sent}}}\n"
        );
        before_changed.extend(trial.is_repeat.then_some(sent));
    }
    let sign = changed.sign.as_ref()?;
    let test = match sign {
        ExpectedEffect::Refused => "the_exit_still_works",
        _ => "the_changed_call_has_no_effect",
    };
    text += &writer.call("changed_call", &changed.step.call);
    text += &format!(
        "\n#[test]\nfn {test}() {{\n    let mut bench = world();\n{before_changed}{}{}}}\n",
        writer.preparation(&changed.step, &changed.ran.before),
        writer.check(sign)
    );
    let name =
        format!("{} {} {:.6}", finding.class, finding.instruction.as_deref()?, finding.fingerprint);
    let path = format!("tests/{}.rs", identifier(&name).to_snake_case());
    Some(Test { files: [(path, text)].into(), output: None })
}

/// The target names things in it, and no line break or mark of direction may leave the comment.
fn comment(indent: &str, text: &str) -> String {
    let plain = spaced(text).replace(|it: char| !it.is_ascii() || it.is_control(), "?");
    let options = textwrap::Options::new(100).initial_indent(indent).subsequent_indent(indent);
    textwrap::fill(&plain, options) + "\n"
}

/// Only the accounts that the steps use.
fn needed_genesis(stage: &Stage, start: &World, steps: &[&Step]) -> Step {
    let mut genesis =
        if start.accounts.is_empty() { Step::default() } else { stage.genesis.clone() };
    let mut used: Vec<_> = steps.iter().flat_map(|step| addresses(step)).collect();
    used.extend(used.iter().filter_map(|it| Some(start.holding(*it)?.mint)).collect::<Vec<_>>());
    genesis.chores.retain(|chore| used.contains(&chore.account()));
    genesis.planted.retain(|it| it.address == Person::Admin.key() || used.contains(&it.address));
    genesis
}

fn addresses(step: &Step) -> Vec<Address> {
    let instructions = step.chores.iter().flat_map(|chore| chore.instructions());
    let in_chores = instructions.flat_map(|it| it.accounts).map(|it| it.pubkey);
    let planted = step.planted.iter().flat_map(|it| [it.address, it.owner]);
    step.call.addresses().chain(in_chores).chain(planted).chain([step.call.program]).collect()
}

impl<'s, 'f> Writer<'s, 'f> {
    fn new(stage: &'s Stage<'f>, genesis: &Step, steps: &[&Step]) -> Self {
        let mut writer = Self { stage, names: IndexMap::new() };
        let all: Vec<_> = steps.iter().chain([&genesis]).flat_map(|step| addresses(step)).collect();
        writer.add(steps.last().map(|it| it.call.program).unwrap_or_default(), "program");
        writer.add(Person::Admin.key(), "the admin");
        let programs =
            [(SYSTEM, "system"), (TOKEN, "token"), (ASSOCIATED_TOKEN, "associated token")];
        for address in &all {
            let program =
                programs.iter().find(|it| it.0 == *address).map(|it| format!("{} program", it.1));
            let name = Person::of(*address).map(|it| it.to_string()).or(program);
            let role = steps.iter().flat_map(|it| &it.call.roles).find(|it| it.address == *address);
            let other = genesis::name_of(*address).or(role.map(|it| it.name.as_str()));
            writer.add(*address, name.as_deref().or(other).unwrap_or("account"));
        }
        writer
    }

    fn add(&mut self, address: Address, name: &str) {
        let mut stem = identifier(name).to_shouty_snake_case();
        if !stem.starts_with(|first: char| first.is_ascii_alphabetic()) || stem == "SIGNS" {
            stem.insert_str(0, "ACCOUNT_");
        }
        let mut names =
            [stem.clone()].into_iter().chain((2..).map(|count| format!("{stem}_{count}")));
        let name = names.find(|name| self.names.values().all(|taken| taken != name));
        self.names.entry(address).or_insert(name.unwrap_or_default());
    }

    /// All of a step but its call. `prepared` is what that leads to.
    fn preparation(&self, step: &Step, prepared: &World) -> String {
        let mut text = String::new();
        if step.wait != 0 {
            let _ = writeln!(text, "    bench.set_clock({});", grouped(prepared.elapsed as u128));
        }
        for Planted { address, owner, lamports, data } in &step.planted {
            let leaves = prepared.get(*address).map(|it| self.stage.leaves(it)).unwrap_or_default();
            let (address, owner, data) =
                (&self.names[address], &self.names[owner], self.parts(data, &leaves));
            let lamports = grouped((*lamports).into());
            let _ =
                writeln!(text, "    plant(&mut bench, {address}, {owner}, {lamports}, {data});");
        }
        for program in step.stand_ins.iter().filter_map(|it| self.names.get(it)) {
            let _ = writeln!(text, "    bench.deploy_stand_in({program}).unwrap();");
        }
        for chore in &step.chores {
            let named = |word: &str| match word.trim_end_matches(',').parse::<Address>() {
                Ok(address) => {
                    let name = self.names.get(&address).cloned();
                    word.replace(
                        &address.to_string(),
                        &name.unwrap_or(format!("address(\"{address}\")")),
                    )
                }
                Err(_) => word.to_owned(),
            };
            let code: Vec<_> = format!("{chore:?}").split(' ').map(named).collect();
            let _ = writeln!(text, "    bench.send(Chore::{}.instructions());", code.join(" "));
        }
        text
    }

    fn call(&self, name: &str, call: &Call) -> String {
        let metas = call.roles.iter().map(|role| {
            let kind = if role.is_writable { "new" } else { "new_readonly" };
            let signs = if role.signs { "SIGNS" } else { "!SIGNS" };
            format!("        AccountMeta::{kind}({}, {signs}),\n", self.names[&role.address])
        });
        format!(
            "\nfn {name}() -> Vec<Instruction> {{\n    \
             let accounts = vec![\n\
             {}    ];\n    \
             let data = bytes({});\n    \
             vec![Instruction {{ program_id: {}, accounts, data }}]\n}}\n",
            metas.collect::<String>(),
            self.parts(&call.data, &[]),
            self.names[&call.program],
        )
    }

    /// The data field by field, so that a change of layout is easy to follow.
    fn parts(&self, data: &[u8], fields: &[Leaf]) -> String {
        let (mut lines, mut at) = (String::new(), 0);
        while at < data.len() {
            let field = fields.iter().find(|it| {
                it.start == at
                    && at + it.length <= data.len()
                    && (1..=BYTES_PER_LINE).contains(&it.length)
            });
            let next = fields.iter().map(|it| it.start).filter(|start| *start > at).min();
            let zeros = data[at..].iter().take_while(|byte| **byte == 0).count();
            let end = match field {
                _ if zeros > 2 * BYTES_PER_LINE => at + zeros,
                Some(field) => at + field.length,
                None => next.unwrap_or(data.len()).min(data.len()).min(at + BYTES_PER_LINE),
            };
            let part = &data[at..end];
            let named = Address::try_from(part).ok().and_then(|address| self.names.get(&address));
            let code = match (named, <[u8; 8]>::try_from(part)) {
                _ if part.len() <= zeros => format!("&[0; {}]", part.len()),
                (Some(name), _) => format!("{name}.as_ref()"),
                (_, Ok(number)) if field.is_some() => {
                    format!("&{}_u64.to_le_bytes()", grouped(u64::from_le_bytes(number).into()))
                }
                _ => format!("&hex(\"{}\")", hex::encode(part)),
            };
            let label = field
                .filter(|it| at + it.length == end)
                .map(|it| format!(" // {}", identifier(&it.path)));
            let _ = writeln!(lines, "        {code},{}", label.unwrap_or_default());
            at = end;
        }
        if lines.is_empty() { "&[]".to_owned() } else { format!("&[\n{lines}    ]") }
    }

    fn check(&self, sign: &ExpectedEffect) -> String {
        let (address, has_effect, what) = match sign {
            ExpectedEffect::Written(address, None) => {
                (address, "after.data != before.data".to_owned(), "was changed")
            }
            ExpectedEffect::Written(address, Some(range)) => (
                address,
                format!("after.data.get({range:?}) != before.data.get({range:?})"),
                "was changed",
            ),
            ExpectedEffect::Debited(address) => {
                (address, "after.lamports < before.lamports".to_owned(), "was debited")
            }
            ExpectedEffect::Ends(all) => {
                let ends = all.iter().map(|(address, held)| {
                    let (name, lamports) = (&self.names[address], grouped(held.lamports.into()));
                    let data = self.parts(&held.data, &self.stage.leaves(held));
                    format!("    is_same &= holds(&bench, {name}, {lamports}, {data});\n")
                });
                return format!(
                    "    let sent = bench.send(changed_call());\n    \
                     let mut is_same = sent.error.is_none();\n{}    \
                     assert!(!is_same, \"it ends as in the report: {{sent:#?}}\");\n",
                    ends.collect::<String>()
                );
            }
            ExpectedEffect::Refused => {
                return "    assert_succeeds(bench.send(changed_call()));\n".to_owned();
            }
            ExpectedEffect::Called(program) => {
                let name = self
                    .names
                    .get(program)
                    .cloned()
                    .unwrap_or_else(|| format!("address(\"{program}\")"));
                return format!(
                    "    let sent = bench.send(changed_call());\n    \
                     let was_called = sent.error.is_none() && sent.called.contains(&{name});\n    \
                     assert!(!was_called, \"the program was called: {{sent:#?}}\");\n"
                );
            }
        };
        let name = &self.names[address];
        format!(
            "    let before = bench.account({name});\n    \
             let sent = bench.send(changed_call());\n    \
             let after = bench.account({name});\n    \
             let has_effect = {has_effect};\n    \
             assert!(!has_effect, \"{name} {what}: {{sent:#?}}\");\n"
        )
    }
}

fn identifier(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "_")
}
