"""The build with no feature, which `ARES_LEAN_BIN` names, beside the one with all."""

import json
import os
from pathlib import Path

import pytest

from support import ARES, VAULT, run

pytestmark = pytest.mark.skipif("ARES_LEAN_BIN" not in os.environ, reason="needs ARES_LEAN_BIN")

LEAN = Path(os.environ.get("ARES_LEAN_BIN", "")).resolve()
NOWHERE = "http://127.0.0.1:9"
ADDRESS = "Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS"


def test_both_builds_give_one_report_and_share_a_store(tmp_path: Path) -> None:
    reports = []
    for binary in (LEAN, ARES, LEAN):
        result = run(binary, "audit", VAULT, "--format=json", ARES_HOME=str(tmp_path))
        assert result.returncode == 1, result.stderr
        reports.append(json.loads(result.stdout))
    assert reports[0]["findings"] == reports[1]["findings"] == reports[2]["findings"]
    assert [it["warnings"] for it in reports] == [[], [], []]


@pytest.mark.parametrize(
    ("feature", "arguments"),
    [
        ("network", ["audit", str(VAULT), "--llm"]),
        ("network", ["audit", "--program", ADDRESS, "--cluster", NOWHERE]),
        ("vm", ["audit", str(VAULT), "--prove"]),
        ("vm", ["fuzz", str(VAULT)]),
        ("ingest", ["ingest", ".", "--offline"]),
        ("eval", ["eval", "--suite", "fixtures"]),
        ("mcp", ["mcp"]),
        ("service", ["serve"]),
    ],
)
def test_a_missing_part_says_how_to_get_it(
    tmp_path: Path, feature: str, arguments: list[str]
) -> None:
    result = run(LEAN, *arguments, ARES_HOME=str(tmp_path), OPENROUTER_BASE_URL=NOWHERE)
    assert result.returncode == 2
    assert f"`--features {feature}`" in result.stderr
