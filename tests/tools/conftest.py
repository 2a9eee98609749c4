"""Runs the real binary with real outside programs.

pip install -r tests/tools/requirements.txt
ARES_BIN=target/debug/ares pytest tests/tools

The tests of Solidity and of the sandbox need `bwrap`, `forge` and `slither` on PATH, and a compiler
in FOUNDRY_SOLC; `solidity/` pins the last three. Add `-m slow` for the tests that are left out.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("cluster", "foundry", "payee", "service", "stores", "support")


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps the user's settings out, and puts the binary on PATH as `ares`."""
    home = tmp_path_factory.mktemp("home")
    (home / "bin").mkdir()
    (home / "bin/ares").symlink_to(Path(os.environ["ARES_BIN"]).resolve())
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    path = [home / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    settings: tuple[str, ...] = (
        "ARES_",
        "CARGO_HOME",
        "GIT_",
        "GITHUB_",
        "PRE_COMMIT",
        "SEMGREP_",
        "SKIP",
        "XDG_",
    )
    settings += ("CUA_", "HELIUS_", "OPENROUTER_", "SOLANA_")
    settings += ("EMBEDDINGS_", "NEO4J_", "PG", "POSTGRES_", "SOLSEC_", "SUPABASE_")
    settings += ("CODEX_", "DAPP_", "DEEPSEEK_", "DSH_", "FOUNDRY_", "OPENAI_")
    settings += ("AWS_", "BILLING_", "MPP_", "TEMPORAL_")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(settings)]:
            if name != "FOUNDRY_SOLC":
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("PATH", os.pathsep.join(map(str, path)))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        yield
