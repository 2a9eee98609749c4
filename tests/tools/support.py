"""The binary under test, and small programs to give it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VAULT = ROOT / "examples/vault"
ARES = Path(os.environ["ARES_BIN"]).resolve(strict=True)

Result = subprocess.CompletedProcess[str]

MANIFEST = """\
[package]
name = "{name}"
version = "0.1.0"
edition = "2021"

[dependencies]
anchor-lang = "0.31.1"

[profile.release]
overflow-checks = true
"""

SAFE = """\
use anchor_lang::prelude::*;

declare_id!("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS");

#[program]
pub mod till {
    use super::*;

    pub fn set_fee(ctx: Context<SetFee>, fee: u16) -> Result<()> {
        ctx.accounts.till.fee = fee;
        ctx.accounts.till.sub_lamports(fee.into())?;
        ctx.accounts.payee.add_lamports(fee.into())?;
        Ok(())
    }
}

#[derive(Accounts)]
pub struct SetFee<'info> {
    #[account(mut, has_one = keeper)]
    pub till: Account<'info, Till>,
    pub keeper: Signer<'info>,
    #[account(mut)]
    pub payee: SystemAccount<'info>,
}

#[account]
pub struct Till {
    pub keeper: Pubkey,
    pub fee: u16,
}
"""

# Has one finding, a missing signer.
UNSIGNED = SAFE.replace("Signer<", "UncheckedAccount<")

# Asks for a second signature, which no rule misses in SAFE.
COSIGNED = SAFE.replace("pub keeper: S", "pub witness: Signer<'info>,\n    pub keeper: S")


def run(*command: str | Path, cwd: Path | None = None, **env: str) -> Result:
    return subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=120
    )


def succeed(*command: str | Path, cwd: Path | None = None, **env: str) -> str:
    result = run(*command, cwd=cwd, **env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def program(folder: Path, source: str, name: str = "till") -> Path:
    write(folder / "Cargo.toml", MANIFEST.format(name=name))
    write(folder / "src/lib.rs", source)
    return folder


def git(repository: Path, *arguments: str | Path) -> str:
    return succeed("git", "-C", repository, *arguments)


def init(folder: Path) -> Path:
    succeed("git", "init", "--initial-branch=main", folder)
    return folder


def commit(repository: Path) -> str:
    git(repository, "add", "--all")
    git(repository, "commit", "--allow-empty", "--message=Change")
    return git(repository, "rev-parse", "HEAD")
