"""The hook that uses an installed ares, as real pre-commit runs it for `git commit`."""

import json
import shutil
from pathlib import Path

import pytest

from support import (
    COSIGNED,
    ROOT,
    SAFE,
    UNSIGNED,
    Result,
    commit,
    git,
    init,
    program,
    run,
    succeed,
    write,
)


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    """Has the hook, and no commit yet."""
    hooks = init(tmp_path / "hooks")
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    source = {"repo": hooks.as_uri(), "rev": commit(hooks), "hooks": [{"id": "ares-system"}]}
    folder = init(tmp_path / "project")
    write(folder / ".pre-commit-config.yaml", json.dumps({"repos": [source]}))
    succeed("pre-commit", "install", cwd=folder)
    return folder


def try_commit(repository: Path, *options: str) -> Result:
    git(repository, "add", "--all")
    return run("git", "commit", "--message=Change", *options, cwd=repository)


def start(repository: Path, source: str) -> None:
    assert try_commit(program(repository, source), "--no-verify").returncode == 0


def test_a_new_finding_stops_the_commit(repository: Path) -> None:
    start(repository, SAFE)
    result = try_commit(program(repository, UNSIGNED))
    assert result.returncode == 1
    assert "missing-signer" in result.stderr


def test_a_lost_guard_stops_it_unless_allowed(repository: Path) -> None:
    start(repository, COSIGNED)
    result = try_commit(program(repository, SAFE))
    assert (result.returncode, "--allow-lost-guards" in result.stderr) == (1, True)
    file = repository / ".pre-commit-config.yaml"
    config = json.loads(file.read_text())
    config["repos"][0]["hooks"][0]["args"] = ["--allow-lost-guards"]
    write(file, json.dumps(config))
    assert try_commit(repository).returncode == 0


def test_an_old_finding_does_not(repository: Path) -> None:
    start(repository, UNSIGNED)
    result = try_commit(program(repository, "// Moved down.\n" + UNSIGNED))
    assert result.returncode == 0, result.stderr
    assert "No change" in result.stderr


def test_an_unstaged_fix_does_not_count(repository: Path) -> None:
    start(repository, SAFE)
    git(program(repository, UNSIGNED), "add", "--all")
    result = run("git", "commit", "--message=Change", cwd=program(repository, SAFE))
    assert result.returncode == 1
    assert "missing-signer" in result.stderr


def test_it_runs_only_for_files_that_ares_reads(repository: Path) -> None:
    start(repository, SAFE)
    for name, word in [("notes.md", "Skipped"), ("ares.toml", "Passed"), ("Cargo.toml", "Passed")]:
        with (repository / name).open("a") as file:
            file.write("# A remark.\n")
        assert word in try_commit(repository).stderr


@pytest.mark.parametrize(("source", "code"), [(SAFE, 0), (UNSIGNED, 1)], ids=["safe", "unsigned"])
def test_all_is_new_in_the_first_commit(repository: Path, source: str, code: int) -> None:
    result = try_commit(program(repository, source))
    assert "New instructions" in result.stderr
    assert result.returncode == code
