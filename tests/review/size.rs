//! A report grows in step with the source, however much its instructions share.

use crate::common::{ares, package};

/// So many instructions, which all reach so many guards, keys, casts and unknown calls.
fn program(size: usize) -> String {
    let each = |line: &str| -> String {
        (0..size).map(|at| line.replace('@', &at.to_string()) + "\n").collect()
    };
    let handlers = each(
        "pub fn set_@(ctx: Context<Set>, value: u64) -> Result<()> { store(ctx.accounts, value) }",
    );
    let fields = each("pub reading_@: u32, pub limit_@: u8, pub key_@: Pubkey,");
    let keys = each("it.owner.key() == it.meter.key_@ ||");
    let steps = each(
        "require!(it.meter.limit_@ < 9, ErrorCode::RequireViolated);
        it.meter.reading_@ = value as u32;
        elsewhere::check_@(&it.owner)?;",
    );
    format!(
        "use anchor_lang::prelude::*;
        #[program] pub mod meter {{ use super::*; {handlers} }}
        #[derive(Accounts)] pub struct Set<'info> {{
            #[account(mut)] pub meter: Account<'info, Meter>,
            pub owner: Signer<'info>,
        }}
        #[account] pub struct Meter {{ {fields} }}
        fn store(it: &mut Set, value: u64) -> Result<()> {{
            require!({keys} false, ErrorCode::RequireViolated);
            {steps}
            Ok(())
        }}"
    )
}

#[test]
fn three_times_the_source_gives_about_three_times_the_report() {
    let folders = [30, 90].map(|size| package(&program(size)));
    for format in ["html", "markdown", "text", "sarif"] {
        let [small, large] = folders.each_ref().map(|folder| {
            let arguments = ["audit", ".", "--leads", "--ephemeral", "--format", format];
            let report = ares(folder.path(), &arguments).output().unwrap().stdout;
            assert!(String::from_utf8_lossy(&report).contains("ARES-030"), "{format}");
            report.len()
        });
        assert!(large < small * 7 / 2, "{format}: {small} bytes, then {large}");
    }
}
