//! What `ares inspect` says of the frameworks' tags, optional accounts and unmodelled calls.

mod common;

use serde_json::{Value, json};

use self::common::{ares, exits, package, repaired};

const WRITE: &str = "ctx.accounts.config.admin = successor;";

/// Shows that `Config.admin` names an authority.
const OPEN: &str = "pub fn open(ctx: Context<Open>) -> Result<()> {
    ctx.accounts.config.admin = ctx.accounts.founder.key();
    Ok(())
}
pub fn set_admin";
const OPEN_ACCOUNTS: &str = "#[derive(Accounts)]
pub struct Open<'info> {
    #[account(init, payer = founder)]
    pub config: Account<'info, Config>,
    pub founder: Signer<'info>,
}";

fn inspect(source: &str) -> Value {
    let folder = package(source);
    let (out, _) = exits(0, &mut ares(folder.path(), &["inspect", ".", "--format", "json"]));
    serde_json::from_str::<Value>(&out).unwrap()["programs"][0]["instructions"][0].take()
}

#[test]
fn a_given_discriminator_replaces_the_hash() {
    for (attribute, expected) in [
        ("instruction(discriminator = 9)", json!("09")),
        ("instruction(discriminator = [1, 2, 255])", json!("0102ff")),
        (r#"instruction(discriminator = b"a\xf0")"#, json!("61f0")),
        ("instruction(discriminator = TAG)", json!("0708")),
        ("instruction(discriminator = &[Op::Set as u8])", json!("04")),
        ("discrim = 3", json!("03")),
        ("instruction(discriminator = elsewhere::TAG)", Value::Null),
        ("interface(spl_transfer_hook_interface::execute)", Value::Null),
    ] {
        let source = repaired().replace("pub fn", &format!("#[{attribute}] pub fn"))
            + "const TAG: &[u8] = &[7, 8]; enum Op { Set = 4 }";
        assert_eq!(inspect(&source)["discriminator"], expected, "{attribute}");
    }
}

#[test]
fn an_optional_signer_always_signs_only_if_a_constraint_names_it() {
    let named = repaired().replace("Signer<'info>", "Option<Signer<'info>>");
    for (source, always) in [(named.replace(", has_one = admin", ""), false), (named, true)] {
        let map = inspect(&source);
        assert_eq!(map["accounts"][1]["optional"], true);
        assert_eq!(map["signers"][0]["always"], always);
        assert_eq!(map["guards"].to_string().contains("is passed"), always, "{map:#}");
    }
}

#[test]
fn a_library_call_with_no_model_is_a_gap_and_casts_no_doubt() {
    let key = "ctx.accounts.admin.key()";
    let accounts = "Note { by: ctx.accounts.admin.to_account_info() }";
    for (call, gap, is_sent) in [
        (
            format!("anchor_spl::memo::build_memo(CpiContext::new(ID, {accounts}), b\"\")?;"),
            "anchor_spl::memo::build_memo",
            true,
        ),
        (format!("pinocchio_memo::{accounts}.invoke()?;"), "Note::invoke", true),
        (
            format!("program::invoke(&spl_token_2022::instruction::newer(&TOKEN, &{key})?, &[])?;"),
            "spl_token_2022::instruction::newer",
            true,
        ),
        (format!("mpl_core::Burn {{ asset: {key} }}.instruction();"), "instruction", false),
    ] {
        let source = repaired().replace(WRITE, &format!("{call} {WRITE}"));
        let map = inspect(&source);
        assert_eq!(map["gaps"], json!([gap]));
        assert_eq!(map["powers"].as_array().unwrap().len(), 1 + usize::from(is_sent), "{call}");

        let faulty = source.replace("Signer", "AccountInfo").replace("pub fn set_admin", OPEN);
        let folder = package(&(faulty + OPEN_ACCOUNTS));
        let output = ares(folder.path(), &["audit", ".", "--format", "json"]).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(report.contains("missing-signer") && !report.contains("may make the check"));
    }
}
