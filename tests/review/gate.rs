//! What fails `ares diff`, and what a baseline stops accepting.

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{MANIFEST, ares, exits, package, write};
use crate::{BANK, each, edited, json};

/// A withdrawal with more guards than any rule asks for.
const VAULT: &str = r#"use anchor_lang::prelude::*;

const CUSTODY: Pubkey = pubkey!("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS");

#[program]
pub mod registry {
    use super::*;

    pub fn pay(ctx: Context<Pay>, amount: u64) -> Result<()> {
        // CHECKS
        ctx.accounts.vault.sub_lamports(5_000)?;
        ctx.accounts.payee.add_lamports(5_000)?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct Pay<'info> {
    #[account(mut, has_one = owner, has_one = guardian)]
    pub vault: Account<'info, Vault>,
    pub owner: Signer<'info>,
    pub guardian: Signer<'info>,
    #[account(seeds = [b"terms", vault.key().as_ref()], bump)]
    pub terms: Account<'info, Terms>,
    #[account(mut, owner = CUSTODY)]
    pub payee: UncheckedAccount<'info>,
}

#[account]
pub struct Vault { pub owner: Pubkey, pub guardian: Pubkey, pub cold: Pubkey, pub round: u64 }

#[account]
pub struct Terms { pub round: u64 }
"#;

fn versions(old: &str, new: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in [("old", old), ("new", new)] {
        write(folder.path(), &format!("{name}/Cargo.toml"), MANIFEST);
        write(folder.path(), &format!("{name}/src/lib.rs"), text);
    }
    folder
}

#[track_caller]
fn diff(code: i32, old: &str, new: &str) -> Value {
    json(code, versions(old, new).path(), &["diff", "old", "new"])
}

fn failing(diff: &Value) -> Vec<&str> {
    let lost = diff["guards_lost"].as_array().unwrap().iter();
    let failing = lost.filter(|guard| guard["fails_run"] == true);
    failing.map(|guard| guard["before"]["condition"].as_str().unwrap()).collect()
}

fn checking(lines: &str) -> String {
    edited(VAULT, "// CHECKS", &format!("let it = &ctx.accounts; {lines}"))
}

#[test]
fn a_lost_signature_owner_or_tie_fails_and_its_repair_passes() {
    for (from, to, condition) in [
        ("guardian: Signer", "guardian: UncheckedAccount", "guardian.is_signer"),
        (", owner = CUSTODY", "", "payee.owner() == "),
        ("owner = CUSTODY", "owner = crate::ID", "payee.owner() == "),
        (", has_one = guardian", "", "guardian.key() == vault.guardian"),
        (", vault.key().as_ref()", "", "terms.key() == pda("),
    ] {
        let weak = edited(VAULT, from, to);
        let lost = diff(1, VAULT, &weak);
        assert!(matches!(failing(&lost)[..], [only] if only.starts_with(condition)), "{lost:#}");
        if !to.contains("crate") {
            diff(0, &weak, VAULT);
        }
    }
}

#[test]
fn a_new_name_does_not_hide_a_lost_signer() {
    let weak =
        edited(VAULT, "pub guardian: Signer<'info>,", "").replace(", has_one = guardian", "");
    let lost = diff(1, VAULT, &edited(&weak, "fn pay", "fn send"));
    assert_eq!(failing(&lost), ["guardian.is_signer"]);
}

#[test]
fn so_does_one_that_holds_on_fewer_paths() {
    for test in [
        "it.payee.is_signer",
        "it.payee.key() == it.vault.cold",
        "it.terms.round == it.vault.round",
    ] {
        let guard = format!("require!({test}, ErrorCode::RequireViolated);");
        let [always, sometimes] = [&guard, &format!("if amount > 9 {{ {guard} }}")];
        assert_eq!(failing(&diff(1, &checking(always), &checking(sometimes))).len(), 1);
        diff(i32::from(!test.contains("round")), &checking(sometimes), VAULT);
    }
}

#[test]
fn the_report_says_which_guards_fail_and_how_to_accept_them() {
    let old = checking("require!(amount < 9, ErrorCode::RequireViolated);");
    let folder = versions(&old, &edited(VAULT, ", has_one = guardian", ""));
    let run = |more: &[&str]| ares(folder.path(), &[&["diff", "old", "new"], more].concat());
    for format in ["--format=text", "--format=markdown"] {
        let (stdout, _) = exits(1, &mut run(&[format]));
        let (first, rest) = stdout.split_once("Other guards lost").unwrap();
        let (advice, failing) = first.split_once("Guards lost that fail the run").unwrap();
        assert!(advice.contains("--allow-lost-guards"), "{stdout}");
        assert!(failing.contains("vault.guardian") && rest.contains("amount < 9"), "{stdout}");
    }
    assert!(exits(1, &mut run(&["--format=json"])).0.contains("--allow-lost-guards"));
    assert!(exits(1, &mut run(&["--format=sarif"])).1.contains("--allow-lost-guards"));
    for way_out in ["--allow-lost-guards", "--fail-on=never"] {
        let (stdout, _) = exits(0, &mut run(&[way_out]));
        assert!(stdout.contains("2 guards lost") && !stdout.contains("fail"), "{stdout}");
    }
    exits(0, run(&[]).env("ARES_FAIL_ON", "never"));
    let (stdout, _) = exits(1, &mut run(&["--fail-on=never", "--fail-on-lost-guard"]));
    assert!(stdout.contains("fails on 2 lost guards"), "{stdout}");
}

#[test]
fn a_guard_that_is_restated_tightened_or_goes_with_its_account_passes() {
    let seeds = r#"b"terms", vault.key().as_ref()"#;
    diff(0, VAULT, &edited(VAULT, seeds, r#"vault.key().as_ref(), b"terms""#));
    let nested = edited(VAULT, "pub cold: Pubkey", "pub payees: Payees, pub spare: Pubkey")
        + "pub struct Payees { pub hot: Pubkey, pub cold: Pubkey }";
    let paying = |field: &str| format!("require_keys_eq!(ctx.accounts.payee.key(), {field});");
    let [flat, moved, other] = ["cold", "payees.cold", "payees.hot"]
        .map(|field| paying(&format!("ctx.accounts.vault.{field}")));
    diff(0, &checking(&flat), &edited(&nested, "// CHECKS", &moved));
    diff(1, &checking(&flat), &edited(&nested, "// CHECKS", &other));
    let terms =
        &VAULT[VAULT.find("#[account(seeds").unwrap()..VAULT.find("#[account(mut, o").unwrap()];
    diff(0, VAULT, &edited(VAULT, terms, ""));
    let requiring =
        |test: &str| checking(&format!("require!({test}, ErrorCode::RequireViolated);"));
    for (kept, dropped) in [
        ("it.payee.key() == it.vault.cold", "it.payee.key() == it.vault.owner"),
        ("it.payee.is_signer", "it.terms.to_account_info().is_signer"),
    ] {
        diff(0, &requiring(&format!("{kept} || {dropped}")), &requiring(kept));
    }
}

#[test]
fn a_remaining_account_must_keep_its_owner() {
    let each = |body: &str| checking(&format!("for extra in ctx.remaining_accounts {{ {body} }}"));
    let strong = each("require_keys_eq!(*extra.owner, CUSTODY);");
    assert_eq!(failing(&diff(1, &strong, &each(""))).len(), 1);
    diff(0, &strong, &strong.replace("extra", "further"));
}

#[test]
fn a_check_by_hand_may_become_a_type() {
    let by_hand = edited(VAULT, "CUSTODY)]", "system_program::ID)]");
    let typed = edited(VAULT, ", owner = CUSTODY", "").replace("Unchecked", "System");
    assert_eq!(diff(0, &by_hand, &typed)["guards_lost"][0], Value::Null);
}

#[test]
fn what_the_token_program_checks_goes_with_the_call() {
    let early = "if amount == 0 { return Ok(()); } token::transfer(";
    let diff = diff(0, BANK, &edited(BANK, "token::transfer(", early));
    assert!(each(&diff["guards_lost"], "/kind").iter().any(|it| *it != "value"), "{diff:#}");
}

#[test]
fn a_program_that_the_base_excludes_may_lose_guards() {
    let folder = versions(VAULT, VAULT);
    let weak = edited(VAULT, ", has_one = guardian", "");
    for (version, text) in [("old", VAULT), ("new", &weak)] {
        let manifest = MANIFEST.replace("registry", "mock");
        write(folder.path(), &format!("{version}/mock/Cargo.toml"), manifest);
        write(
            folder.path(),
            &format!("{version}/mock/src/lib.rs"),
            text.replace("registry", "mock"),
        );
    }
    write(folder.path(), "new/ares.toml", "paths.exclude = ['mock']");
    exits(1, &mut ares(folder.path(), &["diff", "old", "new"]));
    write(folder.path(), "old/ares.toml", "paths.exclude = ['mock']");
    exits(0, &mut ares(folder.path(), &["diff", "old", "new"]));
}

/// Nobody signs for the fee.
fn known() -> String {
    edited(&edited(VAULT, ", has_one = guardian", ""), "Signer", "UncheckedAccount")
}

/// The findings that `diff` takes for new, which a baseline of the old version must agree with.
#[track_caller]
fn new_findings(code: i32, old: &str, new: &str) -> String {
    let folder = package(old);
    exits(0, &mut ares(folder.path(), &["audit", ".", "--write-baseline=known.json"]));
    write(folder.path(), "src/lib.rs", new);
    let report = json(code, folder.path(), &["audit", ".", "--baseline=known.json"]);
    let descriptions = each(&report["findings"], "/description").concat();
    assert_eq!(each(&diff(code, old, new)["findings_new"], "/description").concat(), descriptions);
    descriptions
}

#[test]
fn a_known_finding_that_gains_a_way_to_move_funds_is_new() {
    let old = known();
    let drain =
        "ctx.accounts.vault.sub_lamports(amount)?; ctx.accounts.payee.add_lamports(amount)?;";
    let adding = |name: &str| {
        let handler = format!("pub fn {name}(ctx: Context<Pay>, amount: u64) -> Result<()> {{");
        edited(&old, "pub fn pay", &format!("{handler} {drain} Ok(()) }}\npub fn pay"))
    };
    for (new, cause) in [
        (adding("sweep"), "`sweep` now reaches it too"),
        (adding("drain"), "`drain` now reaches it too"),
        (edited(&old, "// CHECKS", drain), "`pay` has a new way to move funds from `vault`"),
        (edited(&old, "5_000", "amount"), "`pay` has a new way to move funds from `vault`"),
    ] {
        let descriptions = new_findings(1, &old, &new);
        assert!(descriptions.contains(cause), "{descriptions}");
        new_findings(0, &new, &old);
    }
}

#[test]
fn it_stays_known_when_its_payment_is_only_rewritten() {
    let old = known();
    new_findings(0, &old, &edited(&old, "5_000", "6_000"));
    new_findings(0, &old, &edited(&old, "vault", "safe").replace("payee", "taker"));
}
