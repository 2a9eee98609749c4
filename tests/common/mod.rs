//! A small program and a way to run the real binary on it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use assert_cmd::Command;
use tempfile::TempDir;

/// `ARES_HOME`, below the working folder. No audit reads a hidden folder.
pub(crate) const HOME: &str = ".ares-home";

pub(crate) const MANIFEST: &str = r#"[package]
name = "registry"
version = "0.1.0"
edition = "2021"

[dependencies]
anchor-lang = "0.31"
"#;

/// `admin`, on line 19, never has to sign.
pub(crate) const FAULTY: &str = r#"use anchor_lang::prelude::*;

declare_id!("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS");

#[program]
pub mod registry {
    use super::*;

    pub fn set_admin(ctx: Context<SetAdmin>, successor: Pubkey) -> Result<()> {
        ctx.accounts.config.admin = successor;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct SetAdmin<'info> {
    #[account(mut, has_one = admin)]
    pub config: Account<'info, Config>,
    pub admin: AccountInfo<'info>,
}

#[account]
pub struct Config {
    pub admin: Pubkey,
}
"#;

pub(crate) fn repaired() -> String {
    FAULTY.replace("AccountInfo", "Signer")
}

pub(crate) fn write(folder: &Path, file: &str, contents: impl AsRef<[u8]>) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

pub(crate) fn package(library: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "Cargo.toml", MANIFEST);
    write(folder.path(), "src/lib.rs", library);
    folder
}

/// Runs in `folder`, with none of the developer's settings.
pub(crate) fn ares(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ares"));
    command.current_dir(folder).args(arguments).timeout(Duration::from_secs(120));
    command.env("ARES_HOME", folder.join(HOME));
    command.env("CARGO_HOME", folder.join("no-such-home"));
    let prefixes = "ARES_ OPENROUTER_ EXA_ SOLANA_ HELIUS_ CUA_ POSTGRES_ NEO4J_ SUPABASE_ EMBEDDINGS_ BILLING_ MPP_ TEMPORAL_ CLICOLOR_FORCE";
    for (name, _) in std::env::vars().filter(|(name, _)| name != "ARES_HOME") {
        if prefixes.split(' ').any(|prefix| name.starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // No slip in a test may reach a real service.
    command
        .env("OPENROUTER_BASE_URL", "http://127.0.0.1:9")
        .env("SOLANA_RPC_URL", "http://127.0.0.1:9")
        .env("SOLSEC_REPO_URL", "http://127.0.0.1:9")
        .env("EXA_MCP_URL", "http://127.0.0.1:9");
    command
}

/// Stdout and stderr, once the exit code is known to be `code`.
#[track_caller]
pub(crate) fn exits(code: i32, command: &mut Command) -> (String, String) {
    let output = command.assert().code(code).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}
