"""Small Foundry projects, and audits of them."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from support import ARES, run, write

HEAD = "// SPDX-License-Identifier: MIT\npragma solidity ^0.8.20;\n\n"

# The shortest deep audit that verifies its claims.
PLAN = "stages = ['discovery', 'verification']\nwaves = 1\n"

CHEATS = """
interface Vm {
    function readFile(string calldata) external returns (string memory);
    function writeFile(string calldata, string calldata) external;
    function deal(address, uint256) external;
    function etch(address, bytes calldata) external;
    function ffi(string[] calldata) external returns (bytes memory);
    function prank(address) external;
    function store(address, bytes32, bytes32) external;
}

Vm constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));
"""


def require_tools() -> None:
    missing = [name for name in ["bwrap", "forge", "slither"] if not shutil.which(name)]
    assert not missing, f"put these on PATH: {missing}"
    assert "FOUNDRY_SOLC" in os.environ, "name a Solidity compiler in FOUNDRY_SOLC"


def project(folder: Path, sources: dict[str, str], config: str = "") -> Path:
    write(folder / "foundry.toml", f"[profile.default]\n{config}\n")
    for path, source in sources.items():
        write(folder / path, HEAD + source)
    return folder


def audit(folder: Path, *options: str | Path, **env: str) -> Any:
    """The JSON report, with the exit status, and each analyzer's status under its name."""
    result = run(ARES, "audit", folder, "--ephemeral", "--format=json", *options, cwd=None, **env)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    return report | {it["name"]: it for it in report["analyzers"]} | {"exit": result.returncode}


def snapshot(folder: Path) -> dict[Path, bytes | None]:
    return {it: it.read_bytes() if it.is_file() else None for it in folder.rglob("*")}
