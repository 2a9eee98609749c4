//! However an entry point finds its handlers.

use super::*;

const HANDLER: &str = "type Handler = fn(&Pubkey, &[AccountInfo], &[u8]) -> ProgramResult;";

#[track_caller]
fn has_both_instructions(dispatch: &str, items: &str) {
    let report = finds_the_drain(&native(dispatch, &format!("{DRAIN}{HANDLER}{items}")));
    let mut names = texts(list(&report, "/programs/0/handlers"), "name");
    names.retain(|name| !name.contains('#'));
    names.sort();
    assert_eq!(names, ["drain", "label"], "{dispatch}");
}

#[test]
fn a_table_of_functions_is_followed() {
    let by_index = "TABLE[data[0] as usize](id, accounts, data)";
    has_both_instructions(by_index, "static TABLE: [Handler; 2] = [label, drain];");
    let long = format!("const TABLE: &[Handler] = &[{}drain];", "label, ".repeat(40));
    has_both_instructions(by_index, &long);
    has_both_instructions(
        "let (_, run) = ROWS.iter().find(|(tag, _)| *tag == data[0]).ok_or(Refused)?;
        run(id, accounts, data)",
        "const ROWS: [(u8, Handler); 2] = [(7, label), (9, drain)];",
    );
    has_both_instructions(
        "for row in ROWS { if data.starts_with(row.tag) { return (row.run)(id, accounts, data); } }
        Err(Refused)",
        r#"struct Row { tag: &'static [u8], run: Handler }
        const ROWS: &[Row] = &[Row { tag: b"lb", run: label }, Row { tag: b"dr", run: drain }];"#,
    );
    has_both_instructions(
        "let mut map = BTreeMap::new();
        map.insert(0, label as Handler);
        map.insert(1, drain as Handler);
        map.get(&data[0]).ok_or(Refused)?(id, accounts, data)",
        "",
    );
}

#[test]
fn a_function_value_is_followed() {
    has_both_instructions(
        "let run: Handler = if data[0] == 0 { label } else { drain }; run(id, accounts, data)",
        "",
    );
    has_both_instructions(
        "pick(data[0])(id, accounts, data)",
        "fn pick(tag: u8) -> Box<dyn Fn(&Pubkey, &[AccountInfo], &[u8]) -> ProgramResult> {
            match tag {
                0 => Box::new(|id, accounts, data| label(id, accounts, data)),
                _ => Box::new(move |id, accounts, data| drain(id, accounts, data)),
            }
        }",
    );
}

#[test]
fn every_implementation_behind_a_trait_object_is_followed() {
    let command = |(at, handler): (usize, &&str)| {
        format!(
            "struct C{at}; impl Command for C{at} {{
                fn run(&self, id: &Pubkey, all: &[AccountInfo], data: &[u8]) -> ProgramResult {{
                    {handler}(id, all, data)
                }}
            }}"
        )
    };
    let handlers = [["label"; 11].as_slice(), &["drain"]].concat();
    let commands: String = handlers.iter().enumerate().map(command).collect();
    let arms: String = (0..12).map(|at| format!("{at} => Box::new(C{at}),")).collect();
    let items = format!("{DRAIN} trait Command {{}} {commands}");
    for choice in [format!("match data[0] {{ {arms} _ => panic!() }}"), "other::pick(data)".into()]
    {
        let dispatch = format!("let it: Box<dyn Command> = {choice}; it.run(id, accounts, data)");
        finds_the_drain(&native(&dispatch, &items));
    }
}

#[test]
fn a_test_of_the_tag_before_the_match_is_an_instruction_of_its_own() {
    let rest = "match data[0] { 0 => label(id, accounts, data), _ => Err(Refused) }";
    for test in [
        "data[0] == 9",
        "data.first() == Some(&9)",
        "!data.is_empty() && data[0] == 9",
        "matches!(data[0], 9)",
        "let [9, ..] = data",
        "u32::from_le_bytes(data[..4].try_into().unwrap()) == 9",
    ] {
        for before in ["", "let first = &accounts[0]; if !first.is_writable { panic!() }"] {
            let early = format!("if {test} {{ return drain(id, accounts, data); }}");
            has_both_instructions(&format!("{before} {early} {rest}"), "");
        }
    }
    has_both_instructions(
        &format!("if data[0] != 9 {{ return {rest}; }} drain(id, accounts, data)"),
        "",
    );
}

#[test]
fn conditional_macros_and_a_shebang_hide_nothing() {
    for items in [
        format!(
            r#"cfg_if::cfg_if! {{ if #[cfg(test)] {{}} else if #[cfg(feature = "live")] {{ {DRAIN} }} }}"#
        ),
        format!(r#"cfg_select! {{ feature = "extra" => {{}} _ => {{ {DRAIN} }} }}"#),
    ] {
        finds_the_drain(&native(MATCH, &items));
    }
    let inside = format!(r#"cfg_if! {{ if #[cfg(target_os = "solana")] {{ {MATCH} }} }}"#);
    finds_the_drain(&native(&inside, DRAIN));
    finds_the_drain(&format!("#!/usr/bin/env run\n{DRAIN}{}", native(MATCH, "")));
}

#[test]
fn a_handler_that_was_not_followed_is_named() {
    is_lost(&crate_of(&native(MATCH, &format!("other::wrap! {{ {DRAIN} }}"))), "`drain`");
    is_lost(&crate_of(&native(&MATCH.replace("drain", "other::drain"), "")), "other::drain");
    let hidden = "other::keep(drain); label(id, accounts, data)";
    is_lost(&crate_of(&native(hidden, DRAIN)), "`drain` takes accounts and `start` names it");
}

#[test]
fn a_handler_that_nothing_names_is_only_listed() {
    let report = run(0, &crate_of(&native("label(id, accounts, data)", DRAIN)), &["audit"]);
    assert_eq!(texts(list(&report, "/programs/0/unreached"), "name"), ["drain"]);
}

#[test]
fn a_handler_that_a_raw_entry_point_takes_past_anchor_is_analysed() {
    finds_the_drain(&format!(
        r#"{HANDLERS}{DRAIN}
        #[program] pub mod jar {{ use super::*; pub fn ping(ctx: Context<Ping>) -> Result<()> {{ Ok(()) }} }}
        #[derive(Accounts)] pub struct Ping {{}}
        #[no_mangle] pub unsafe extern "C" fn entrypoint(input: *mut u8) -> u64 {{ shortcut(input) }}
        unsafe fn shortcut(input: *mut u8) -> u64 {{
            let (id, accounts, data) = deserialize(input);
            let done = if data[0] == 9 {{ drain(id, &accounts, data) }} else {{ entry(id, &accounts, data) }};
            done.is_err() as u64
        }}"#
    ));
}

#[test]
fn an_instruction_is_switched_off_only_by_an_error_of_its_own() {
    let with = |statement: &str| crate_of(&native(MATCH, &DRAIN.replace("/* sign */", statement)));
    for refusal in ["return Err(Refused);", "unimplemented!();", "require!(false, Refused);"] {
        run(0, &with(refusal), &["audit"]);
    }
    let nothing =
        format!("let none = [].iter().next(); {} none.unwrap();", "let _ = 1;".repeat(40));
    is_lost(&with(&nothing), "no way for it to succeed");
}
