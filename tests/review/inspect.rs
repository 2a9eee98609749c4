use crate::common::{FAULTY, ares, exits, package, write};
use crate::{BANK, each, edited, json};

#[test]
fn text() {
    insta::assert_snapshot!(exits(0, &mut ares(package(BANK).path(), &["inspect", "."])).0);
}

#[test]
fn markdown() {
    let arguments = ["inspect", ".", "--format=markdown", "--instruction=Pause"];
    insta::assert_snapshot!(exits(0, &mut ares(package(BANK).path(), &arguments)).0);
}

#[test]
fn mermaid() {
    insta::assert_snapshot!(
        exits(0, &mut ares(package(BANK).path(), &["inspect", ".", "--format=mermaid"])).0
    );
}

#[test]
fn json_says_who_can_do_what_and_where_it_is_checked() {
    let map = &json(0, package(BANK).path(), &["inspect", "."])["programs"][0];
    assert_eq!(each(&map["keys"], "/name"), ["Bank.admin", "Saving.saver"]);
    assert_eq!(each(&map["keys"], "/instructions/0"), ["pause", "withdraw"]);
    assert_eq!(each(&map["addresses"], "/signs_in/0"), ["withdraw"]);
    assert_eq!(
        each(&map["types"][0]["fields"], "/written_by/0"),
        ["null", "null", "pause", "null"]
    );
    let guards = map["instructions"][1]["guards"].as_array().unwrap();
    for (condition, always, line) in
        [("!bank.paused", true, 16), ("amount <= bank.early_limit", false, 18)]
    {
        let guard = guards.iter().find(|guard| guard["condition"] == condition).expect(condition);
        assert_eq!((&guard["always"], &guard["location"]["line"]), (&always.into(), &line.into()));
    }
}

#[test]
fn a_key_that_never_signs_is_no_caller() {
    let map = json(0, package(FAULTY).path(), &["inspect", "."]);
    assert_eq!(each(&map["programs"][0]["keys"], "/kind"), ["anyone"]);
}

#[test]
fn an_unknown_instruction_gets_the_nearest_name() {
    let (_, stderr) =
        exits(2, &mut ares(package(BANK).path(), &["inspect", ".", "--instruction=widthraw"]));
    assert!(stderr.contains("did you mean `withdraw`?"), "{stderr}");
}

#[test]
fn a_map_with_a_part_missing_says_so_in_every_format() {
    let folder = package(&format!("{BANK}mod lost;"));
    write(folder.path(), "src/lost.rs", "fn (");
    for format in ["text", "json", "markdown", "mermaid"] {
        let (stdout, _) = exits(3, &mut ares(folder.path(), &["inspect", ".", "--format", format]));
        assert!(stdout.contains("incomplete"), "{stdout}");
    }
}

#[test]
fn the_targets_text_cannot_become_markup() {
    let folder = package(&edited(BANK, r#"b"bank""#, r#"b"`<img src=x>|[a](b)`\x1b""#));
    let (markdown, _) = exits(0, &mut ares(folder.path(), &["inspect", ".", "--format=markdown"]));
    assert!(
        markdown.contains(r"\<img src=x\>\|\[a\](b)") && !markdown.contains('\x1b'),
        "{markdown}"
    );
    write(folder.path(), "Cargo.toml", "[package]\nname = 'a\"] click x <b>'\nversion = '0.1.0'");
    let (mermaid, _) = exits(0, &mut ares(folder.path(), &["inspect", ".", "--format=mermaid"]));
    assert!(mermaid.contains(r#"["a#34;#93; click x #60;b#62;"]"#), "{mermaid}");
}

#[test]
fn owning_the_account_that_is_paid_is_no_authority() {
    let open =
        crate::edited(BANK, "mut, has_one = saver", "mut, constraint = payee.owner == saver.key()");
    let folder = package(&open);
    let (stdout, _) =
        exits(0, &mut ares(folder.path(), &["inspect", ".", "--instruction=withdraw"]));
    assert!(stdout.contains("`saver` signs, as any key"), "{stdout}");
}
