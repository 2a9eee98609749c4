"""The GitHub Action's scripts, on clones like those that actions/checkout makes."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pytest
import yaml

from support import ARES, COSIGNED, ROOT, SAFE, UNSIGNED, commit, git, init, program, run, write

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
EXCUSED = UNSIGNED.replace(
    "    pub keeper: Un", "    // ares: ignore[missing-signer] fine\n    pub keeper: Un"
)


@dataclass
class Job:
    code: int
    log: str
    summary: str
    outputs: dict[str, str]


def step(script: str, workspace: Path, **env: str) -> Job:
    temp = Path(mkdtemp(dir=workspace.parent))
    summary, output = write(temp / "summary", ""), write(temp / "output", "")
    runner = {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_EVENT_NAME": "pull_request" if env.get("BASE_SHA") else "push",
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(temp),
        "RUNNER_OS": "Linux",
        "RUNNER_ARCH": "X64",
    }
    result = run("bash", "-eo", "pipefail", "-c", script, cwd=workspace, **runner | env)
    outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
    return Job(result.returncode, result.stdout + result.stderr, summary.read_text(), outputs)


def audit(workspace: Path, **env: str) -> Job:
    """Takes the script, its variables and their defaults from action.yml."""
    [declared] = [it for it in STEPS if it.get("id") == "audit"]
    inputs = ACTION["inputs"].items()
    defaults = {f"${{{{ inputs.{name} }}}}": it.get("default", "") for name, it in inputs}
    variables = {name: defaults.get(value, "") for name, value in declared["env"].items()}
    return step(declared["run"], workspace, **variables | {"INPUT_ARES": str(ARES)} | env)


def checkout(origin: Path, sha: str, depth: int = 1) -> Path:
    clone = init(origin.parent / "workspace")
    git(clone, "remote", "add", "origin", origin.as_uri())
    git(clone, "fetch", f"--depth={depth}", "origin", sha)
    git(clone, "checkout", "--detach", sha)
    return clone


def push(folder: Path, source: str) -> Path:
    origin = program(init(folder / "origin"), source)
    return checkout(origin, commit(origin))


def pull_request(
    folder: Path, old: str, new: str, merged: bool = True, depth: int = 1
) -> tuple[Path, dict[str, str]]:
    """Meanwhile the base branch gains a faulty program, which is no part of the change."""
    origin = program(init(folder / "origin"), old)
    base = commit(origin)
    git(origin, "switch", "--create", "change")
    commit(program(origin, new))
    head = commit(origin)
    git(origin, "switch", "main")
    program(origin / "other", UNSIGNED, "other")
    tip = commit(origin)
    git(origin, "switch", "--create", "trial")
    git(origin, "merge", "--no-ff", "--no-edit", "change")
    clone = checkout(origin, git(origin, "rev-parse", "HEAD") if merged else head, depth)
    return clone, {"BASE_SHA": base if merged else tip, "HEAD_SHA": head}


def uploaded(job: Job) -> list[str]:
    results = json.loads(Path(job.outputs["sarif-file"]).read_text())["runs"][0]["results"]
    return [it["properties"]["program"] for it in results]


def test_no_expression_is_pasted_into_a_script() -> None:
    assert not [it for it in STEPS if "${{" in it.get("run", "")]


def test_a_push_is_gated_by_the_audit(tmp_path: Path) -> None:
    workspace = push(tmp_path, UNSIGNED)
    job = audit(workspace)
    assert (job.code, job.outputs["exit-code"], uploaded(job)) == (1, "1", ["till"])
    assert "missing-signer" in job.summary
    assert audit(workspace, INPUT_FAIL_ON="never").code == 0
    assert git(workspace, "status", "--porcelain") == ""


def test_inputs_reach_ares(tmp_path: Path) -> None:
    workspace = push(tmp_path, EXCUSED)
    assert audit(workspace).code == 0
    assert audit(workspace, INPUT_NO_IGNORES="true").code == 1

    odd = "-a $(touch b)"
    program(workspace / odd, UNSIGNED, "odd")
    assert uploaded(audit(workspace, INPUT_PATH=odd)) == ["odd"]
    run(ARES, "audit", ".", "--write-baseline", "known findings.json", cwd=workspace)
    assert audit(workspace, INPUT_BASELINE="known findings.json").code == 0


@pytest.mark.parametrize(
    ("source", "env", "code"),
    [
        (SAFE + "mod absent;", {}, 3),
        (UNSIGNED + "mod absent;", {}, 1),
        (SAFE, {"INPUT_BASELINE": "absent.json"}, 2),
        (SAFE, {"INPUT_SEMGREP": "absent.yml"}, 2),
        (SAFE, {"INPUT_PATH": "absent"}, 2),
        (SAFE, {"INPUT_ARES": "absent"}, 2),
        (SAFE, {"INPUT_ALLOW_LOST_GUARDS": "yes"}, 2),
        (SAFE, {"INPUT_NO_IGNORES": "yes"}, 2),
        (SAFE, {"GITHUB_EVENT_NAME": "pull_request_target"}, 2),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_only_a_complete_audit_is_uploaded(
    tmp_path: Path, source: str, env: dict[str, str], code: int
) -> None:
    job = audit(push(tmp_path, source), **env)
    assert job.code == code
    assert "sarif-file" not in job.outputs
    assert "::error" in job.log


@pytest.mark.parametrize("merged", [True, False], ids=["merge", "head"])
@pytest.mark.parametrize("depth", [1, 100])
def test_a_pull_request_fails_on_its_own_finding(tmp_path: Path, merged: bool, depth: int) -> None:
    workspace, event = pull_request(tmp_path, SAFE, UNSIGNED, merged, depth)
    job = audit(workspace, **event)
    assert job.code == 1, job.log
    assert "1 finding added, 1 guard lost." in job.summary
    assert "not an ancestor" not in job.log
    assert "till" in uploaded(job)


def test_a_pull_request_fails_on_a_lost_guard_unless_allowed(tmp_path: Path) -> None:
    workspace, event = pull_request(tmp_path, COSIGNED, SAFE)
    job = audit(workspace, **event)
    assert (job.code, "`witness` signs" in job.summary) == (1, True)
    for way_out in [{"INPUT_ALLOW_LOST_GUARDS": "true"}, {"INPUT_FAIL_ON": "never"}]:
        assert audit(workspace, **event | way_out).code == 0


def test_a_pull_request_passes_with_old_findings(tmp_path: Path) -> None:
    workspace, event = pull_request(tmp_path, UNSIGNED, "// Moved down.\n" + UNSIGNED)
    job = audit(workspace, **event)
    assert (job.code, sorted(uploaded(job))) == (0, ["other", "till"])
    assert "No change" in job.summary


def test_a_pull_request_cannot_excuse_itself(tmp_path: Path) -> None:
    workspace, event = pull_request(tmp_path, SAFE, EXCUSED)
    job = audit(workspace, **event)
    assert job.code == 1
    assert "New suppressions" in job.summary


@pytest.mark.parametrize(("depth", "code"), [(1, 2), (2, 0)])
def test_without_the_remote_the_base_must_be_at_hand(tmp_path: Path, depth: int, code: int) -> None:
    workspace, event = pull_request(tmp_path, SAFE, SAFE, depth=depth)
    (tmp_path / "origin").rename(tmp_path / "gone")
    job = audit(workspace, **event)
    assert (job.code, "fetch-depth" in job.log) == (code, code == 2)


def test_the_build_runs_outside_the_checkout(tmp_path: Path) -> None:
    plan, build = [it["run"] for it in STEPS if "install.sh" in it.get("run", "")]
    workspace = push(tmp_path, SAFE)
    # Stand-ins, since a release build takes minutes.
    for tool in ["cargo", "rustup"]:
        script = f'#!/bin/sh\necho "{tool} $RUSTUP_TOOLCHAIN in $PWD: $*"\n'
        write(tmp_path / "bin" / tool, script).chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "RUNNER_TEMP": str(tmp_path)}
    planned = step(plan, workspace, **env)
    built = step(build, workspace, RUSTUP_TOOLCHAIN="old", **env)
    assert (planned.code, built.code) == (0, 0)
    assert planned.outputs["key"] == step(plan, workspace).outputs["key"]
    root = Path(planned.outputs["binary"]).parents[1]
    assert f" in {tmp_path}: install --locked --force --path {ROOT} --root {root} " in built.log
    assert "cargo 1." in built.log
