//! What `ares inspect` says of an instruction, against what its source does.

use super::*;

const ACCOUNTS: &str = "let [first, second, third, ..] = accounts else { return Err(Refused) };";

fn inspect(body: &str, items: &str) -> Value {
    let source = native(&format!("{ACCOUNTS}{body}"), items);
    run(0, &crate_of(&source), &["inspect"])["programs"][0].take()
}

/// Those that always hold, or the others.
fn guards(program: &Value, always: bool) -> Vec<&str> {
    let all = list(program, "/instructions/0/guards").iter();
    all.filter(|it| it["always"] == always).filter_map(|it| it["condition"].as_str()).collect()
}

fn powers<'v>(program: &'v Value, key: &str) -> Vec<&'v str> {
    texts(list(program, "/instructions/0/powers"), key)
}

#[test]
fn an_early_return_weakens_only_the_guards_after_it() {
    let steps = "if !first.is_signer || data[1] > 9 { return Err(Refused); }
        if data[2] > 5 { return Ok(()); }
        if !second.is_signer { return Err(Refused); }";
    let helper = format!(
        "fn check(first: &AccountInfo, second: &AccountInfo, data: &[u8]) -> ProgramResult {{
            {steps} Ok(())
        }}"
    );
    for body in [&format!("{steps} Ok(())"), "check(first, second, data)?; Ok(())"] {
        let program = inspect(body, &helper);
        assert_eq!(guards(&program, true), ["first.is_signer", "instruction data[1] <= 9"]);
        assert!(guards(&program, false).contains(&"second.is_signer"));
    }
}

#[test]
fn a_guard_that_each_branch_makes_always_holds() {
    let program = inspect(
        "if signs(first, second).is_err() && signs(first, third).is_err() { return Err(Refused); }
        Ok(())",
        "fn signs(who: &AccountInfo, on: &AccountInfo) -> ProgramResult {
            if !who.is_signer || on.owner != who.key { return Err(Refused); }
            Ok(())
        }",
    );
    assert_eq!(guards(&program, true), ["first.is_signer"]);
}

#[test]
fn each_key_that_may_stand_in_is_listed() {
    let program = inspect(
        "if first.key == second.owner {} else if first.key == third.owner {} else { panic!() } Ok(())",
        "",
    );
    assert_eq!(guards(&program, false).len(), 2, "{program}");
}

#[test]
fn branches_keep_their_own_accounts() {
    let side = |name: &str| {
        format!("let {name} = &accounts[3]; if !{name}.is_signer {{ return Err(Refused); }}")
    };
    let body = format!(
        "if first.lamports() > 5 {{ {} }} else {{ {} }} Ok(())",
        side("rich"),
        side("poor")
    );
    let program = inspect(&body, "");
    assert_eq!(texts(list(&program, "/instructions/0/signers"), "account").len(), 2);
    assert_eq!(texts(list(&program, "/keys"), "kind"), ["any-signer"]);
}

#[test]
fn a_call_changes_the_lamports_that_it_can_reach() {
    let program = inspect(
        "let before = first.lamports();
        invoke(&system_instruction::transfer(second.key, first.key, 5), accounts)?;
        let gained = first.lamports() - before;
        **first.lamports.borrow_mut() -= gained;
        **third.lamports.borrow_mut() += gained;
        Ok(())",
        "",
    );
    assert_eq!(
        powers(&program, "amount"),
        ["5", "(after_call(first.lamports()) - first.lamports())"]
    );
}

#[test]
fn the_seeds_of_a_new_account_do_not_sign_for_its_payer() {
    let program = inspect(
        r#"let create = system_instruction::create_account(first.key, second.key, 1, 8, id);
        invoke_signed(&create, accounts, &[&[b"jar", &[data[1]]]])"#,
        "",
    );
    assert!(guards(&program, true).contains(&"first.is_signer"));
    assert!(guards(&program, false).is_empty(), "{program}");
}

#[test]
fn a_branch_on_two_absent_values_has_no_effect() {
    let program = inspect(
        "if let Some((from, to)) = None.zip(Some(third)) { **from.lamports.borrow_mut() = 0; } Ok(())",
        "",
    );
    assert!(powers(&program, "what").is_empty());
}

#[test]
fn each_closed_account_has_its_own_payee() {
    let program = inspect(
        "close(first, second); close(third, &accounts[3]); Ok(())",
        "fn close(it: &AccountInfo, to: &AccountInfo) {
            **to.lamports.borrow_mut() += it.lamports();
            **it.lamports.borrow_mut() = 0;
        }",
    );
    assert_eq!(
        powers(&program, "what"),
        ["lamports from first to second", "lamports from third to accounts[3]"]
    );
}

#[test]
fn a_long_value_goes_by_its_variable() {
    let program = inspect(
        "let fee = (first.lamports() * 3 + second.lamports() * 5) / (third.lamports() + 7 * first.lamports());
        let net = (first.lamports() + second.lamports()) * (third.lamports() + fee);
        if net - fee < 10 { return Err(Refused); }
        Ok(())",
        "",
    );
    assert!(!guards(&program, true).concat().contains(".."), "{program}");
}

#[test]
fn a_write_of_raw_bytes_is_not_passed_over() {
    let program = inspect(
        "if Jar::try_from_slice(&first.data.borrow())?.label > 1 { first.data.borrow_mut()[0] = 1; } Ok(())",
        "",
    );
    assert_eq!(program["types"][0]["written_raw_by"], serde_json::json!(["start"]));
}

#[test]
fn an_iterator_of_the_programs_own_yields_items() {
    let program = inspect(
        "for it in (Rest { all: accounts }).map(|it| it).take(4) { **it.lamports.borrow_mut() = 0; } Ok(())",
        "struct Rest<'a> { all: &'a [AccountInfo<'a>] }
        impl Iterator for Rest<'_> {
            fn next(&mut self) -> Option<&AccountInfo> { self.all.last() }
        }",
    );
    assert_eq!(powers(&program, "kind"), ["move"]);
}

#[test]
fn a_signer_that_another_stands_in_for_is_no_open_door() {
    let program = inspect(
        "let who = if third.key == id { second } else { third };
        let jar = Jar::try_from_slice(&first.data.borrow())?;
        if !second.is_signer || !who.is_signer || *who.key != jar.keeper { return Err(Refused); }
        Ok(())",
        "",
    );
    assert_eq!(texts(list(&program, "/keys"), "name"), ["Jar.keeper"]);
}

#[test]
fn a_signer_is_tied_only_by_the_paths_that_need_it() {
    let program = inspect(
        "let jar = Jar::try_from_slice(&first.data.borrow())?;
        if jar.label == 0 { assert!(second.is_signer && *second.key == jar.keeper); }
        else { assert!(*second.key == sysvar::instructions::ID); }
        Ok(())",
        "",
    );
    assert_eq!(texts(list(&program, "/instructions/0/signers/0/ties"), "key"), ["Jar.keeper"]);
}

#[test]
fn a_programs_address_is_the_same_from_any_library() {
    let owned_by = |program: &str| {
        crate_of(&native(&format!("{ACCOUNTS} assert!(*first.owner == {program}); Ok(())"), ""))
    };
    let old = owned_by("solana_address_lookup_table_program::id()");
    let diff = ["diff", old.path().to_str().unwrap()];
    run(0, &owned_by("address_lookup_table::program::ID"), &diff);
    run(1, &owned_by("stake::program::ID"), &diff);
}
