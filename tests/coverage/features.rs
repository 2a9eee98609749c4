//! Programs and instructions that only some builds have.

use super::*;

const EXTRA: &str = r#"#[cfg(feature = "extra")]"#;

#[track_caller]
fn is_found_and_labelled(source: &str, words: &str) {
    let report = finds_the_drain(source);
    let handlers = list(&report, "/programs/0/handlers");
    assert_eq!(texts(handlers, "built"), [words], "{source}");
    assert!(report["findings"][0]["description"].as_str().unwrap().contains(words));
}

#[test]
fn an_instruction_behind_a_feature_is_analysed_and_says_so() {
    let gated = |gate: &str| MATCH.replace("1 =>", &format!("{gate} 1 =>"));
    let refusal = r#"#[cfg(not(feature = "extra"))]
        fn drain(_: &Pubkey, all: &[AccountInfo], _: &[u8]) -> ProgramResult { Err(Refused) }"#;
    for (dispatch, items) in [
        (gated(EXTRA), format!("{EXTRA}{DRAIN}")),
        (gated(r#"#[cfg(all(feature = "extra", not(test)))]"#), DRAIN.to_owned()),
        (MATCH.replace("1 =>", r#"1 if cfg!(feature = "extra") =>"#), DRAIN.to_owned()),
        (MATCH.to_owned(), format!("{refusal}{EXTRA}{DRAIN}")),
    ] {
        is_found_and_labelled(&native(&dispatch, &items), "with `extra`");
    }
    let on_test_networks = gated(r#"#[cfg(not(feature = "live"))]"#);
    is_found_and_labelled(&native(&on_test_networks, DRAIN), "without `live`");
}

#[test]
fn another_build_neither_lends_a_guard_nor_takes_one() {
    let dispatch = MATCH.replace("_ =>", &format!("{EXTRA} 2 => label(id, accounts, data), _ =>"));
    let guard = |gate: &str| {
        let drain = repaired(&DRAIN.replace("/* sign */", &format!("{gate} /* sign */")));
        crate_of(&native(&dispatch, &drain))
    };
    run(1, &guard(EXTRA), &["audit"]);
    run(0, &guard(r#"#[cfg(not(feature = "extra"))]"#), &["audit"]);
}

#[test]
fn a_build_that_was_asked_for_names_what_it_lacks() {
    let folder = crate_of(&native(&MATCH.replace("1 =>", &format!("{EXTRA} 1 =>")), DRAIN));
    let report = run(0, &folder, &["audit", "--features=live"]);
    assert_eq!(texts(list(&report, "/programs/0/unreached"), "name"), ["drain (with `extra`)"]);
    run(1, &folder, &["audit", "--features=extra"]);
}

#[test]
fn a_program_in_a_module_behind_a_feature_is_analysed() {
    let folder = crate_of(&format!("{EXTRA} mod chain;"));
    write(folder.path(), "src/chain.rs", native(MATCH, DRAIN));
    let report = run(1, &folder, &["audit"]);
    assert_eq!(report["programs"][0]["features"], serde_json::json!(["extra", "live"]));
}

#[test]
fn code_that_no_build_for_the_chain_has_is_left_out() {
    for gate in ["test", r#"feature = "undeclared""#, r#"not(target_os = "solana")"#] {
        let dispatch = MATCH.replace("1 =>", &format!("#[cfg({gate})] 1 =>"));
        run(0, &crate_of(&native(&dispatch, DRAIN)), &["audit"]);
    }
}
