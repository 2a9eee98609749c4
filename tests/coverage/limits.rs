//! Source that is made to exhaust the engine. An audit that hangs runs into the command's timeout.

use super::*;

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// The fault in `drain` is still found, while `label` runs these statements first.
#[track_caller]
fn audit_with(statements: &str, items: &str) -> Value {
    let dispatch = MATCH.replace(
        "0 => label(id, accounts, data)",
        &format!("0 => {{ {statements} label(id, accounts, data) }}"),
    );
    let report = run(1, &crate_of(&native(&dispatch, &format!("{DRAIN}{items}"))), &["audit"]);
    assert_eq!(report["findings"][0]["instruction"], "drain");
    report
}

fn in_loops(statement: &str) -> String {
    format!("let r = [{}]; {} {statement} }}}}}}", "0,".repeat(20), "for _ in r {".repeat(3))
}

#[test]
fn a_long_token_costs_nothing() {
    let long = |piece: &str| piece.repeat(1_000_000);
    for value in [long("7"), format!("0x{}", long("f")), format!("b\"{}\"", long("a")), long("x")] {
        let report = audit_with(&in_loops(&format!("let _it = {value};")), "");
        assert_eq!(report["complete"], true);
    }
}

#[test]
fn a_long_list_in_a_loop_is_a_stated_loss() {
    let table = format!("const TABLE: [u8; 50000] = [{}];", "1,".repeat(50_000));
    let report = audit_with(&in_loops("let _it = TABLE[data[2] as usize];"), &table);
    assert_eq!(report["complete"], false);
}

#[test]
fn types_that_double_at_each_step_end() {
    let aliases = each(60, |at| format!("type A{}<T> = (A{at}<[T; 1]>, A{at}<[T; 2]>);", at + 1));
    let report = audit_with("let _it: A60<u8> = other::make();", &(aliases + "type A0<T> = T;"));
    assert_eq!(report["complete"], false);

    let fields = |ty: usize| each(300, |at| format!("f{at}: S{ty},"));
    let structs = each(8, |at| format!("struct S{at} {{ {} }}", fields(at + 1)));
    audit_with("S0::try_from_slice(&accounts[0].data.borrow())?;", &(structs + "struct S8;"));
}

#[test]
fn a_value_that_doubles_at_each_step_is_a_stated_loss() {
    let statements = format!(
        "let it = (accounts[0].key, data[1]); {} assert!(it == other::expected());",
        "let it = (it, it);".repeat(60)
    );
    assert_eq!(audit_with(&statements, "")["complete"], false);
}

#[test]
fn accounts_structs_that_multiply_are_a_stated_loss() {
    let fields = |ty: usize| each(100, |at| format!("f{at}: S{ty},"));
    let structs =
        each(7, |at| format!("#[derive(Accounts)] struct S{at} {{ {} }}", fields(at + 1)));
    let program =
        "#[program] mod jar { use super::*; pub fn go(ctx: Context<S0>) -> Result<()> { Ok(()) } }";
    is_lost(&crate_of(&format!("{program}{structs} #[derive(Accounts)] struct S7 {{}}")), "`go`");
}

#[test]
fn a_file_that_is_included_over_and_over_is_a_stated_loss() {
    let folder = crate_of(&repaired(&native(MATCH, &format!("{DRAIN} include!(\"0.rs\");"))));
    for at in 0..3 {
        let text = format!("include!(\"{}.rs\");", at + 1).repeat(1_000);
        write(folder.path(), &format!("src/{at}.rs"), text);
    }
    write(folder.path(), "src/3.rs", "struct Unit;");
    is_lost(&folder, "included too often");
}

#[test]
fn a_handler_past_the_limit_on_open_calls_is_a_stated_loss() {
    let params = "(id: &Pubkey, all: &[AccountInfo], data: &[u8]) -> ProgramResult";
    let chain = each(120, |at| format!("fn f{at}{params} {{ f{}(id, all, data) }}", at + 1));
    let items = chain + &DRAIN.replace("drain", "f120");
    is_lost(&crate_of(&native(&MATCH.replace("drain", "f0"), &items)), "calls in calls");
}

#[test]
#[ignore = "spends a whole program's budget, which takes a release build"]
fn slow_costly_instructions_share_one_budget() {
    let statement = "let _it = TABLE[data[2] as usize];";
    let arms =
        each(250, |at| format!("{at} => {{ {} label(id, accounts, data) }}", in_loops(statement)));
    let table = format!("const TABLE: [u8; 50000] = [{}];", "1,".repeat(50_000));
    let source = native(&format!("match data[0] {{ {arms} }}"), &table);
    is_lost(&crate_of(&source), "together they pass the limit");
}
