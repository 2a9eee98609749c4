"""`--semgrep`, with the real Semgrep."""

import json
from pathlib import Path
from typing import Any

import pytest

from support import ARES, ROOT, SAFE, UNSIGNED, program, run, write

EXAMPLE = ROOT / "rules/semgrep-example.yml"
STALE = "pub fn price(feed: &Feed) -> Price { feed.get_price_unchecked() }"


def audit(target: Path, rules: Path, **env: str) -> tuple[int, Any]:
    options = ["--format=json", "--fail-on=medium"]
    result = run(ARES, "audit", target, "--semgrep", rules, *options, cwd=None, **env)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def status(report: Any) -> Any:
    return next(it for it in report["analyzers"] if it["name"] == "semgrep")


def rule(folder: Path, name: str, language: str, pattern: str, key: str = "pattern") -> Path:
    body = {"id": name, "languages": [language], "severity": "ERROR", "message": "No", key: pattern}
    return write(folder / "rules.yml", json.dumps({"rules": [body]}))


def test_example_rules_match_bad_code_beside_the_engine(tmp_path: Path) -> None:
    lines = [
        STALE,
        "fn first(data: &[u8]) { let _ = instructions::load_instruction_at(0, data); }",
        "fn own(data: &[u8]) -> u16 { load_current_index(data) }",
        "fn take(user: &mut User, n: u64) { user.balance = user.balance.saturating_sub(n); }",
    ]
    code, report = audit(program(tmp_path, "\n".join([*lines, UNSIGNED])), EXAMPLE)
    assert (code, report["complete"], status(report)["outcome"]) == (1, True, "ok")
    matches = {it["location"]["line"]: it for it in report["findings"] if it.get("rule")}
    assert {line: (it["class"], it["verdict"]) for line, it in matches.items()} == {
        1: ("oracle-staleness", "supported"),
        2: ("sysvar-spoofing", "supported"),
        3: ("sysvar-spoofing", "supported"),
        4: ("integer-overflow", "unresolved"),
    }
    assert "get_price_no_older_than" in matches[1]["fix"]
    own = [it["class"] for it in report["findings"] if it["analyzer"] == "engine"]
    assert own == ["missing-signer"]


def test_example_rules_pass_good_code(tmp_path: Path) -> None:
    good = """
fn price(feed: &Feed, now: i64) -> Option<Price> { feed.get_price_no_older_than(now, 60) }
fn first(sysvar: &AccountInfo) { let _ = instructions::load_instruction_at_checked(0, sysvar); }
fn wait(user: &mut User) { user.cooldown = user.cooldown.saturating_sub(1); }
"""
    code, report = audit(program(tmp_path, SAFE + good), EXAMPLE)
    assert (code, status(report)["outcome"], report["findings"]) == (0, "ok", [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("missing-signer", {"missing-signer": {"engine", "semgrep"}}),
        ("house-style", {"missing-signer": {"engine"}, "business-logic": {"semgrep"}}),
    ],
)
def test_results_on_one_line_merge_by_class(
    tmp_path: Path, name: str, expected: dict[str, set[str]]
) -> None:
    rules = rule(tmp_path, name, "rust", "UncheckedAccount", key="pattern-regex")
    _, report = audit(program(tmp_path / "till", UNSIGNED), rules)
    findings = report["findings"]
    assert len(findings) == len(expected)
    assert {it["class"]: {e["source"] for e in it["evidence"]} for it in findings} == expected


def test_the_target_hides_nothing(tmp_path: Path) -> None:
    files = {
        "src/ignored.rs": STALE,
        "src/excused.rs": f"{STALE} // nosemgrep",
        "src/tests/mod.rs": STALE,
        "src/large.rs": f"// {'padding ' * 10}\n" * 15_000 + STALE,
    }
    program(tmp_path, SAFE + "mod ignored; mod excused; mod tests; mod large;")
    for path, text in files.items():
        write(tmp_path / path, text + "\n")
    for path in [".semgrepignore", "src/.semgrepignore", ".gitignore"]:
        write(tmp_path / path, "ignored.rs\n")
    assert (tmp_path / "src/large.rs").stat().st_size > 1 << 20
    code, report = audit(tmp_path, EXAMPLE)
    assert (code, status(report)["outcome"]) == (1, "ok")
    assert {it["location"]["file"] for it in report["findings"]} == set(files)


def assert_fails(folder: Path, rules: Path, cause: str, **env: str) -> None:
    code, report = audit(program(folder / "till", SAFE), rules, **env)
    assert (code, report["complete"], status(report)["outcome"]) == (3, False, "failed")
    assert cause in status(report)["detail"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("rules: [", "YAML"), ("rules:\n  - id: bare\n", "missing"), ("rules: []", "scanned no file")],
    ids=["not-yaml", "bare-rule", "no-rules"],
)
def test_a_bad_rule_file_fails(tmp_path: Path, text: str, cause: str) -> None:
    assert_fails(tmp_path, write(tmp_path / "rules.yml", text), cause)


def test_a_bad_pattern_fails(tmp_path: Path) -> None:
    assert_fails(tmp_path, rule(tmp_path, "unclosed", "rust", "fn ((("), "unclosed")


def test_rules_for_another_language_fail(tmp_path: Path) -> None:
    assert_fails(tmp_path, rule(tmp_path, "no-eval", "python", "eval(...)"), "scanned no file")


def test_a_missing_binary_fails(tmp_path: Path) -> None:
    assert_fails(tmp_path, EXAMPLE, "SEMGREP_BIN", SEMGREP_BIN=str(tmp_path / "absent"))


def test_a_timeout_fails(tmp_path: Path) -> None:
    assert_fails(tmp_path, EXAMPLE, "SEMGREP_TIMEOUT_MS", SEMGREP_TIMEOUT_MS="1")
