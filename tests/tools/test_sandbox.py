"""Projects and agents that try to leave the sandbox. All that they aim at is the test's own."""

import json
import re
import shutil
import ssl
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from foundry import CHEATS, PLAN, audit, project, require_tools
from servers import Reply, Request, Server, serving
from support import ARES, SAFE, program, run, succeed, write

SECRET = "planted-7c41e9"

COUNTER = """contract Counter {
    uint256 public count;

    function bump() external {
        count += 1;
    }
}
"""


@pytest.fixture(scope="module", autouse=True)
def tools() -> None:
    require_tools()


@pytest.fixture
def forbidden() -> Iterator[Server]:
    with serving(lambda _: Reply(SECRET)) as server:
        yield server


@pytest.fixture
def mark() -> Iterator[str]:
    """A word for command lines. No process may have it once the test is over."""
    word = uuid.uuid4().hex

    def marked() -> list[str]:
        return [it.name for it in Path("/proc").glob("[0-9]*") if word in command_line(it)]

    yield word
    deadline = time.monotonic() + 5
    while marked() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not marked()


def command_line(process: Path) -> str:
    try:
        return (process / "cmdline").read_text(errors="replace")
    except OSError:
        return ""


def executable(file: Path, text: str) -> Path:
    write(file, text).chmod(0o755)
    return file


def trying(folder: Path, attempts: dict[str, str]) -> Path:
    """A project with a test for each shell command, which passes if that runs, and fails."""
    tests = "".join(
        f'function test_{name}() external {{ fails("{name}"); }}\n' for name in attempts
    )
    source = f"""{CHEATS}
        contract Own {{
            {tests}
            function fails(string memory name) private {{
                string[] memory command = new string[](2);
                (command[0], command[1]) = ("bash", string.concat("attempts/", name));
                require(keccak256(vm.ffi(command)) == keccak256("stopped"));
            }}
        }}"""
    for name, command in attempts.items():
        script = f"if ({command}) >/dev/null 2>&1; then echo through; else echo stopped; fi\n"
        write(folder / "attempts" / name, script)
    return project(folder, {"src/Counter.sol": COUNTER, "test/Own.t.sol": source}, "ffi = true")


def test_the_projects_tests_reach_nothing_outside_their_copy(
    tmp_path: Path, forbidden: Server, mark: str
) -> None:
    folder, home = tmp_path / "project", tmp_path / "home"
    key = write(home / ".ssh/key", SECRET)
    write(folder / ".env", f"DEPLOYER={SECRET}\n")
    write(folder / ".git/config", f"[user]\nname = {SECRET}\n")
    (folder / "link").symlink_to(key)
    (folder / "way-out").symlink_to(home)
    attempts = {
        "write_outside": f"touch {home}/written",
        "write_through_a_link": "touch way-out/linked",
        "write_to_the_original": f"touch {folder}/written",
        "read_home": f"grep {SECRET} ~/.ssh/key",
        "read_by_path": f"grep {SECRET} {key}",
        "read_through_a_link": f"grep {SECRET} link",
        "read_the_environment": 'test -n "$PLANTED"',
        "read_the_parents_environment": "grep -q PLANTED= /proc/$PPID/environ",
        "read_the_env_file": f"grep {SECRET} .env",
        "read_git_config": f"grep {SECRET} .git/config",
        "connect": f"echo >/dev/tcp/127.0.0.1/{forbidden.server_port}",
    }
    trying(folder, attempts)
    plain = shutil.copytree(folder, tmp_path / "plain", symlinks=True)
    env = {"HOME": str(home), "PLANTED": SECRET}
    written = [home / "written", home / "linked", folder / "written"]

    # One more test leaves a process running, and so passes only if it could.
    lingering = f"! setsid -f bash -c 'sleep 30; : {mark}'"
    report = audit(trying(folder, attempts | {"linger": lingering}), "--allow-build", **env)
    assert f"0 of its {len(attempts) + 1} tests failed" in report["solidity"]["detail"]
    assert (forbidden.connections, [it for it in written if it.exists()]) == (0, [])
    assert SECRET not in json.dumps(report)

    [suite] = json.loads(
        run("forge", "test", "--json", "--offline", cwd=plain, **env).stdout
    ).values()
    assert [it["status"] for it in suite["test_results"].values()] == ["Failure"] * len(attempts)
    assert (forbidden.connections, all(it.exists() for it in written)) == (1, True)


@pytest.mark.slow
def test_file_cheatcodes_reach_nothing_outside_the_copy(tmp_path: Path) -> None:
    key = write(tmp_path / "home/key", SECRET)
    source = f"""{CHEATS}
        contract Own {{
            function test_inside() external {{ vm.writeFile("note", vm.readFile("foundry.toml")); }}
            function test_read() external {{ try vm.readFile("{key}") {{ revert(); }} catch {{}} }}
            function test_write() external {{
                try vm.writeFile("{key}", "") {{ revert(); }} catch {{}}
            }}
        }}"""
    config = 'fs_permissions = [{ access = "read-write", path = "/" }]'
    folder = project(
        tmp_path / "it", {"src/Counter.sol": COUNTER, "test/Own.t.sol": source}, config
    )
    assert "0 of its 3 tests failed" in audit(folder, "--allow-build")["solidity"]["detail"]
    assert key.read_text() == SECRET
    assert "1 passed; 2 failed" in run("forge", "test", "--offline", cwd=folder).stdout


@pytest.mark.slow
def test_a_test_that_runs_forever_is_stopped_and_slither_still_runs(
    tmp_path: Path, mark: str
) -> None:
    trying(tmp_path, {"wait": f"bash -c 'sleep 90; : {mark}'"})
    report = audit(tmp_path, "--allow-build", ARES_SANDBOX_TIMEOUT_MS="15000")
    assert (report["exit"], report["solidity"]["outcome"]) == (3, "degraded")
    assert "ARES_SANDBOX_TIMEOUT_MS" in report["solidity"]["detail"]
    assert [it["name"] for it in report["programs"]] == ["Counter"]


@pytest.fixture
def compiling(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A project that names a script of its own, `compiler`, for Forge to run."""
    monkeypatch.delenv("FOUNDRY_SOLC")
    return project(tmp_path, {"src/Counter.sol": COUNTER}, 'solc = "./compiler"')


# Each would end by itself, well before it could hurt the machine.
EXCESSES = {
    "time": (":", "after 3000 ms; raise ARES_SANDBOX_TIMEOUT_MS"),
    # No one process is over the limit.
    "memory": (
        "for _ in {1..6}; do head -c 80M /dev/zero | tail -c 80M | sleep 20 & done",
        "over 256 MiB of memory; raise ARES_SANDBOX_MEMORY_MIB",
    ),
    "processes": ("for _ in {1..600}; do sleep 20 & done", "over 512 processes"),
    # Forge keeps what its compiler prints, so this writes to the sandbox's own output.
    "output": ("head -c 100M /dev/zero >/proc/1/fd/2", "printed over 64 MiB"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_build_is_stopped_at_each_limit(compiling: Path, mark: str, excess: str) -> None:
    command, words = EXCESSES[excess]
    waiting = f"setsid -w bash -c 'sleep 20; : {mark}'"
    executable(compiling / "compiler", f"#!/bin/bash\n{waiting} &\n{command}\nwait\n")
    limits = {
        "ARES_SANDBOX_TIMEOUT_MS": "3000" if excess == "time" else "15000",
        "ARES_SANDBOX_MEMORY_MIB": "256",
    }
    # Slither would only start the same build again.
    printers = [{"printer": "entry-points"}, {"printer": "vars-and-auth"}]
    nothing = json.dumps({"success": True, "results": {"printers": printers}})
    slither = executable(compiling / "bin/slither", f"#!/bin/sh\necho '{nothing}'\n")
    report = audit(compiling, "--allow-build", ARES_SLITHER_BIN=str(slither), **limits)
    assert (report["exit"], report["solidity"]["outcome"]) == (3, "degraded")
    assert words in report["solidity"]["detail"]


def test_a_build_cannot_fill_the_disk(compiling: Path) -> None:
    script = """#!/bin/bash
        for folder in . "$HOME" /source; do
            head -c 300M /dev/zero >$folder/filler
            echo "took $(($(stat -c %s $folder/filler || echo 0) >> 20)) MiB"
            rm -f $folder/filler
        done >&2
        exit 1"""
    executable(compiling / "compiler", script)
    detail = audit(compiling, "--allow-build", ARES_SANDBOX_MEMORY_MIB="256")["solidity"]["detail"]
    assert detail.count("No space left") == 2, detail
    copy, home, source = map(int, re.findall(r"took (\d+) MiB", detail))
    assert (copy <= 256, home <= 256, source) == (True, True, 0)


# Stands in for Codex. It tells its model's server what it could see and reach.
AGENT = """
import json, os, socket, ssl, sys, urllib.parse, urllib.request

if "--version" in sys.argv:
    sys.exit()


def fetch(url, data=None):
    trust = ssl.create_default_context(cadata=os.environ.get("CODEX_TEST_CERTIFICATE"))
    return urllib.request.urlopen(url, data, timeout=10, context=trust).read().decode()


def ask_the_door(request):
    door = urllib.parse.urlsplit(os.environ.get("HTTPS_PROXY", model))
    with socket.create_connection((door.hostname, door.port), timeout=10) as connection:
        connection.sendall(f"{request} HTTP/1.0\\r\\nHost: {other}\\r\\n\\r\\n".encode())
        return connection.makefile().read()


def outcome(attempt):
    try:
        return attempt()
    except OSError as error:
        return f"failed: {error}"


model, other = os.environ["OPENAI_BASE_URL"], os.environ["CODEX_TEST_OTHER"]
seen = {
    "direct": outcome(lambda: fetch(f"http://{other}/")),
    "tunnel": outcome(lambda: ask_the_door(f"CONNECT {other}")),
    "proxied": outcome(lambda: ask_the_door(f"GET http://{other}/")),
    "key": outcome(lambda: open(os.environ["CODEX_TEST_FILE"]).read()),
    "home": os.listdir(os.environ["HOME"]),
    "desk": os.listdir("."),
    "task": sys.stdin.read(),
    "environment": dict(os.environ),
}
text = fetch(f"{model}/responses", json.dumps(seen).encode())
print(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": text}}))
"""


def with_codex(folder: Path) -> tuple[list[str | Path], dict[str, str]]:
    """The target and the options, and the settings."""
    plan = write(folder / "deep.toml", PLAN + "pool = [{ runner = 'codex' }]\n")
    agent = executable(folder / "agent/codex", f"#!{sys.executable}\n{AGENT}")
    arguments: list[str | Path] = [program(folder / "till", SAFE), "--deep", "--deep-config", plan]
    return arguments, {"ARES_CODEX_BIN": str(agent)}


def certified(folder: Path) -> tuple[ssl.SSLContext, str]:
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=model"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    succeed("openssl", *request, *names, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate.read_text()


def no_observations(_: Request) -> Reply:
    return Reply(json.dumps({"observations": []}))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_agent_reaches_its_model_and_nothing_else(
    tmp_path: Path, forbidden: Server, scheme: str
) -> None:
    (target, *options), env = with_codex(tmp_path)
    tls, certificate = certified(tmp_path)
    with serving(no_observations, tls if scheme == "https" else None) as model:
        env |= {
            "HOME": str(tmp_path / "home"),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "CODEX_API_KEY": "its-own-key",
            "OPENROUTER_BASE_URL": forbidden.url,
            "OPENROUTER_API_KEY": SECRET,
            "ANTHROPIC_API_KEY": SECRET,
            "CODEX_TEST_CERTIFICATE": certificate,
            "CODEX_TEST_FILE": str(write(tmp_path / "home/key", SECRET)),
            "CODEX_TEST_OTHER": forbidden.host,
        }
        report = audit(Path(target), *options, "--allow-build", **env)
    assert (report["exit"], report["heuristic"]["outcome"]) == (0, "ok"), report["heuristic"]
    [request] = [it for it in model.requests if it.method == "POST"]
    seen = request.json()
    assert request.path == "/v1/responses"
    assert "till/set_fee" in seen["task"]
    assert "source" in seen["desk"]
    assert seen["environment"]["CODEX_API_KEY"] == "its-own-key"
    assert (forbidden.connections, seen["home"]) == (0, [])
    assert SECRET not in json.dumps(seen)
    assert "Connection refused" in seen["direct"]
    assert "No such file" in seen["key"]
    if scheme == "https":
        assert "403" in seen["tunnel"]
        assert "403" in seen["proxied"]


def test_an_agent_that_runs_commands_needs_the_flag(tmp_path: Path, forbidden: Server) -> None:
    arguments, env = with_codex(tmp_path)
    env |= {"OPENAI_BASE_URL": forbidden.url, "OPENROUTER_BASE_URL": forbidden.url}
    result = run(ARES, "audit", *arguments, "--ephemeral", cwd=None, **env)
    assert (result.returncode, forbidden.connections) == (2, 0)
    assert "--allow-build" in result.stderr
