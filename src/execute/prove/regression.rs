//! A reproduced finding as a Rust test, which fails until the fault is fixed.

use std::collections::BTreeMap;
use std::fmt::Write;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use indexmap::IndexMap;
use solana_address::Address;

use super::planted_call::{Call, Field, Planted, PlantedCall};
use super::trial::{ExpectedEffect, Run, Trial};
use super::well_known::{SYSTEM, TOKEN};
use crate::base::finding::{Finding, Test};
use crate::base::text::spaced;

const BYTES_PER_LINE: usize = 32;

/// The name of each address, as a constant.
struct Names(IndexMap<Address, String>);

/// The files that the tests share. `binaries` is the folder of the builds, from that of the tests.
pub(crate) fn support(binaries: &str) -> BTreeMap<String, String> {
    let support =
        include_str!("regression/support.rs.in").replace("{binaries}", &format!("{binaries:?}"));
    let files = [
        ("Cargo.toml", include_str!("regression/Cargo.toml.in").to_owned()),
        ("tests/support/mod.rs", support),
        ("tests/support/bench.rs", include_str!("vm.rs").to_owned()),
    ];
    files.map(|(path, text)| (path.to_owned(), text)).into()
}

pub(super) fn test(finding: &Finding, trial: &Trial, binary: &str) -> Option<Test> {
    let (control, changed) = (trial.control.as_ref()?, trial.changed.as_ref()?);
    let names = Names::new(&control.planted_call, &changed.planted_call);
    let place =
        finding.location.iter().map(|location| format!(" ({location})")).collect::<String>();
    let about = [
        format!("{}{place}.", finding.title),
        format!("Fix: {}", finding.fix),
        trial.detail.clone(),
    ];
    let options = textwrap::Options::new(100).initial_indent("//! ").subsequent_indent("//! ");
    // The target names these, and no line break or mark of direction may leave the comment.
    let plain =
        |text: &String| spaced(text).replace(|it: char| !it.is_ascii() || it.is_control(), "?");
    let mut text = about.map(|it| textwrap::fill(&plain(&it), &options)).join("\n//!\n");
    text += "\n\nmod support;\n\nuse support::*;\n\n";
    for (address, name) in &names.0 {
        let _ = writeln!(text, "const {name}: Address = address(\"{address}\");");
    }
    let shared = Vec::from_iter(
        control.planted_call.planted.iter().filter(|it| changed.planted_call.planted.contains(it)),
    );
    text += &format!(
        "\n/// This state is planted: no instruction led to it.\n\
         fn world() -> Bench {{\n    \
         let mut bench = load(PROGRAM, {binary:?});\n"
    );
    text.extend(shared.iter().map(|planted| names.plant(planted, &control.planted_call.call)));
    text += "    bench\n}\n";
    let set_up = |run: &Run| {
        let own = run.planted_call.planted.iter().filter(|it| !shared.contains(it));
        let programs = run
            .planted_call
            .stand_ins
            .iter()
            .map(|it| format!("    bench.deploy_stand_in({}).unwrap();\n", names.0[it]));
        let lines: String =
            own.map(|it| names.plant(it, &run.planted_call.call)).chain(programs).collect();
        format!("    let mut bench = world();\n{lines}")
    };
    // Where nobody signs the control either, a fix has to refuse that too.
    let is_honest = control.planted_call != changed.planted_call;
    if is_honest {
        text += &format!(
            "\nfn honest_call() -> Instruction {{\n{}}}\n",
            names.call(&control.planted_call.call)
        );
        text += &format!(
            "\n/// If a fix changes the accounts or their layout, bring this file up to date \
             until this passes.\n\
             #[test]\n\
             fn the_honest_call_succeeds() {{\n\
             {}    assert_succeeds(bench.send(honest_call()));\n\
             }}\n",
            set_up(control)
        );
    }
    text += &format!(
        "\nfn changed_call() -> Instruction {{\n{}}}\n",
        names.call(&changed.planted_call.call)
    );
    let earlier = if changed.planted_call.earlier.is_some() {
        "    assert_succeeds(bench.send(honest_call()));\n"
    } else {
        ""
    };
    text += &format!(
        "\n#[test]\nfn the_changed_call_has_no_effect() {{\n{}{earlier}{}}}\n",
        set_up(changed),
        names.check(changed.sign.as_ref()?)
    );
    let name =
        format!("{} {} {:.6}", finding.class, finding.instruction.as_deref()?, finding.fingerprint);
    let path = format!("tests/{}.rs", identifier(&name).to_snake_case());
    Some(Test { files: [(path, text)].into(), output: None })
}

impl Names {
    fn new(control: &PlantedCall, changed: &PlantedCall) -> Self {
        let mut names = Self(IndexMap::from([(control.call.program, "PROGRAM".to_owned())]));
        for (prefix, planted_call) in [("", control), ("other ", changed)] {
            planted_call
                .call
                .roles
                .iter()
                .for_each(|role| names.add(role.address, &format!("{prefix}{}", role.name)));
        }
        for planted in control.planted.iter().chain(&changed.planted) {
            let owner = match planted.owner {
                SYSTEM => "system program",
                TOKEN => "token program",
                _ => "other program",
            };
            names.add(planted.owner, owner);
            names.add(planted.address, "account");
        }
        names
    }

    fn add(&mut self, address: Address, name: &str) {
        let mut name = identifier(name).to_shouty_snake_case();
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            name.insert_str(0, "ACCOUNT_");
        }
        while self.0.values().any(|taken| *taken == name) {
            name.push('_');
        }
        self.0.entry(address).or_insert(name);
    }

    fn plant(&self, Planted { address, owner, lamports, data }: &Planted, call: &Call) -> String {
        let role = call.roles.iter().find(|role| role.address == *address);
        let data = self.parts(data, role.map_or(&[], |role| &role.fields));
        format!(
            "    plant(&mut bench, {}, {}, {}, {data});\n",
            self.0[address],
            self.0[owner],
            grouped(*lamports)
        )
    }

    fn call(&self, call: &Call) -> String {
        let metas = call.roles.iter().map(|role| {
            let kind = if role.is_writable { "new" } else { "new_readonly" };
            format!(
                "        AccountMeta::{kind}({}, {}),\n",
                self.0[&role.address],
                if role.signs { "SIGNS" } else { "!SIGNS" }
            )
        });
        format!(
            "    let accounts = vec![\n\
             {}    ];\n    \
             let data = bytes({});\n    \
             Instruction {{ program_id: PROGRAM, accounts, data }}\n",
            metas.collect::<String>(),
            self.parts(&call.data, &[])
        )
    }

    /// The data field by field, so that a change of layout is easy to follow.
    fn parts(&self, data: &[u8], fields: &[Field]) -> String {
        let (mut lines, mut at) = (String::new(), 0);
        while at < data.len() {
            let field = fields.iter().find(|it| {
                it.range.start == at
                    && it.range.end <= data.len()
                    && it.range.len() <= BYTES_PER_LINE
                    && !it.range.is_empty()
            });
            let next = fields.iter().map(|it| it.range.start).filter(|start| *start > at).min();
            let zeros = data[at..].iter().take_while(|byte| **byte == 0).count();
            let end = match field {
                _ if zeros > 2 * BYTES_PER_LINE => at + zeros,
                Some(field) => field.range.end,
                None => next.unwrap_or(data.len()).min(data.len()).min(at + BYTES_PER_LINE),
            };
            let part = &data[at..end];
            let named = Address::try_from(part).ok().and_then(|address| self.0.get(&address));
            let code = match (named, <[u8; 8]>::try_from(part)) {
                _ if part.len() <= zeros => format!("&[0; {}]", part.len()),
                (Some(name), _) => format!("{name}.as_ref()"),
                (_, Ok(number)) if field.is_some() => {
                    format!("&{}_u64.to_le_bytes()", grouped(u64::from_le_bytes(number)))
                }
                _ => format!("&hex(\"{}\")", hex::encode(part)),
            };
            let label = field
                .filter(|it| it.range.end == end)
                .map(|it| format!(" // {}", identifier(&it.name)));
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
            ExpectedEffect::Overwritten(address, data) => {
                let lost = format!(
                    "after.data != before.data && after.data == bytes({})",
                    self.parts(data, &[])
                );
                (address, lost, "got only one of its two changes")
            }
            ExpectedEffect::Called(program) => {
                let name = self
                    .0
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
        let name = &self.0[address];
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

/// Such as `1_000_000`.
fn grouped(number: u64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        thousands => format!("{}_{:03}", grouped(thousands), number % 1_000),
    }
}
