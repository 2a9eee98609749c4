"""Audits under way in `ares serve`: followed, stopped, resumed, killed and crowded."""

import json
import re
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pytest

from servers import Reply, Request, serving
from service import PATIENCE_SECONDS, Answer, Client, Service, archive, running_service, until
from support import ROOT, UNSIGNED, program, write
from test_service import checked, everything_in, of_command_line, refusal

KEY = "planted-model-key"
MAX_CROWDED_MIB = 400


class Model:
    """Finds nothing, for a cent a call. It holds each summary back until `gate` is set."""

    def __init__(self) -> None:
        self.gate = threading.Event()
        self.calls: Counter[str] = Counter()
        self.is_refusing = False
        self.env = {"OPENROUTER_API_KEY": KEY}

    def __call__(self, request: Request) -> Reply:
        is_summary = "Write the summary" in request.json()["messages"][0]["content"]
        self.calls["summary" if is_summary else "heuristic"] += 1
        if self.is_refusing:
            error = {"message": f"no such key: {request.headers['authorization']}"}
            return Reply(json.dumps({"error": error}), 401)
        answer: Any = {"observations": []}
        if is_summary:
            self.gate.wait(PATIENCE_SECONDS)
            answer = {"summary": "Start with ARES-001.", "lessons": []}
        choice = {"finish_reason": "stop", "message": {"content": json.dumps(answer)}}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.01}
        return Reply(json.dumps({"model": "scripted-1", "choices": [choice], "usage": usage}))

    def until_held(self) -> None:
        until(lambda: self.calls["summary"])


@pytest.fixture
def model() -> Iterator[Model]:
    script = Model()
    with serving(script) as server:
        script.env["OPENROUTER_BASE_URL"] = server.url
        yield script
        script.gate.set()


@pytest.fixture
def till(tmp_path: Path) -> Path:
    return program(tmp_path / "till", UNSIGNED)


@pytest.fixture
def service(tmp_path: Path, model: Model) -> Iterator[Service]:
    env = model.env | {"ARES_MAX_ACTIVE_AUDITS": "1", "ARES_LOG_LEVEL": "trace"}
    with running_service(tmp_path / "service", port=0, **env) as it:
        yield it


def events(client: Client, audit: str) -> Iterator[Any]:
    with closing(HTTPConnection(client.host, timeout=PATIENCE_SECONDS)) as connection:
        headers = {"authorization": f"Bearer {client.token}"}
        connection.request("GET", f"/api/v1/audits/{audit}/events", headers=headers)
        lines = connection.getresponse()
        yield from (json.loads(it[5:]) for it in lines if it.startswith(b"data:"))


def phases(audit: Any, state: str) -> list[str]:
    return [it["name"] for it in audit["phases"] if it["state"] == state]


def peak_mib(service: Service) -> int:
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) >> 10


def test_events_show_phases_and_cost_until_the_end(
    service: Service, model: Model, till: Path
) -> None:
    client = checked(service)
    audit = client.submit(till, llm="true")
    model.until_held()
    stream = events(client, audit)
    first = next(stream)
    assert (first["state"], first["usage"]["cost_usd"], first["totals"]) == ("running", 0.01, None)
    assert "engine" in phases(first, "done")
    assert phases(first, "running")
    model.gate.set()
    *_, last = stream
    assert last == client.get(f"/audits/{audit}")
    assert (last["state"], last["usage"]["cost_usd"]) == ("complete", 0.02)
    report = client.report(last)
    expected = json.loads(of_command_line(till, "--llm", "--format=json", **model.env))
    assert (report["findings"], report["models"]) == (expected["findings"], expected["models"])


def test_revoking_a_token_ends_its_stream(service: Service, model: Model, till: Path) -> None:
    client = checked(service, "leaver")
    audit = client.submit(till, llm="true")
    model.until_held()
    stream = events(client, audit)
    next(stream)
    tokens = json.loads(service.ares("token", "list", "--format=json"))["tokens"]
    service.ares("token", "revoke", next(it["id"] for it in tokens if it["account"] == "leaver"))
    assert list(stream) == []


def test_a_stopped_audit_goes_on_where_it_was(service: Service, model: Model, till: Path) -> None:
    client = checked(service)
    audit = client.submit(till, llm="true")
    model.until_held()
    full = client.upload(archive(till))
    assert "queued or running" in refusal(full, 429)
    assert full.headers["retry-after"].isdigit()
    other = checked(service, "other")
    other.finished(other.upload(archive(till)))

    stopped = client.post(f"/audits/{audit}/stop").json()
    assert (stopped["state"], phases(stopped, "running")) == ("stopped", [])
    assert client.post(f"/audits/{audit}/stop").json() == stopped
    assert "stopped" in refusal(client.call("GET", f"/api/v1/audits/{audit}/findings"), 409)
    model.gate.set()
    # The reply that was under way is kept.
    until(lambda: client.get(f"/audits/{audit}")["usage"]["calls"] == 2)
    assert client.get(f"/audits/{audit}")["state"] == "stopped"

    assert client.post(f"/audits/{audit}/resume").status == 200
    ended = client.ended(audit)
    assert (ended["state"], ended["usage"]["cost_usd"]) == ("complete", 0.02)
    assert all(it in ended["phases"] for it in stopped["phases"] if it["state"] == "done")
    assert model.calls == {"heuristic": 1, "summary": 1}


def test_resuming_waits_for_a_call_that_is_under_way(
    service: Service, model: Model, till: Path
) -> None:
    client = checked(service)
    audit = client.submit(till, llm="true")
    model.until_held()
    client.post(f"/audits/{audit}/stop")
    client.post(f"/audits/{audit}/resume")
    until(lambda: phases(client.get(f"/audits/{audit}"), "running"))
    # A whole audit gives the resumed phase the time to reach its call.
    other = checked(service, "other")
    other.finished(other.upload(archive(till)))
    model.gate.set()
    assert client.ended(audit)["usage"]["calls"] == model.calls.total() == 2


def test_a_restart_takes_up_what_a_kill_left(tmp_path: Path, model: Model, till: Path) -> None:
    prompt = (ROOT / "prompts/summary.md").read_text() + "\nBe brief.\n"
    prompts = write(tmp_path / "prompts/summary.md", prompt).parent
    settings = {"ARES_WORKER_SLOTS": "1", "OPENROUTER_MODEL": "first"}
    settings |= model.env | {"ARES_PROMPTS_DIR": str(prompts)}
    with running_service(tmp_path / "service", port=0, **settings) as first:
        client = first.client()
        running = client.submit(till, llm="true")
        model.until_held()
        queued = client.submit(till)
        before, record = client.get(f"/audits/{running}"), client.get(f"/audits/{running}/record")
        assert client.get(f"/audits/{queued}")["state"] == "queued"
    assert record["models"]["names"] == ["first"]
    assert "Be brief." in json.dumps(record["models"]["prompts"])

    model.gate.set()
    with serving(model) as moved:
        env = model.env | {"OPENROUTER_BASE_URL": moved.url, "OPENROUTER_MODEL": "second"}
        with running_service(tmp_path / "service", port=0, **env) as second:
            client = Client(second.host, client.token)
            after = client.ended(running)
            assert after["state"] == client.ended(queued)["state"] == "complete"
    assert all(it in after["phases"] for it in before["phases"] if it["state"] == "done")
    [repeated] = moved.requests
    assert (repeated.json()["model"], b"Be brief." in repeated.body) == ("first", True)


def test_a_refused_key_stays_secret_and_resume_completes(
    service: Service, model: Model, till: Path
) -> None:
    client, model.is_refusing = checked(service), True
    audit = client.ended(client.submit(till, llm="true"))
    assert audit["state"] == "incomplete"
    assert "Bearer [redacted]" in json.dumps(client.report(audit))
    assert [it["class"] for it in client.report(audit)["findings"]] == ["missing-signer"]
    model.is_refusing = False
    model.gate.set()
    client.post(f"/audits/{audit['id']}/resume")
    assert client.ended(audit["id"])["state"] == "complete"
    assert KEY.encode() not in everything_in(service.log.parent)


@pytest.mark.parametrize("limit", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_200_submissions_at_once_are_finished_or_refused(tmp_path: Path, limit: int) -> None:
    uploads = [archive(program(tmp_path / "till", f"{UNSIGNED}// {it}\n")) for it in range(200)]
    start = threading.Barrier(len(uploads))

    def submit(packed: bytes) -> Answer:
        start.wait()
        return client.upload(packed)

    with running_service(tmp_path / "service", ARES_MAX_ACTIVE_AUDITS=str(limit)) as service:
        client = service.client()
        with ThreadPoolExecutor(len(uploads)) as pool:
            answers = list(pool.map(submit, uploads))
        statuses = Counter(it.status for it in answers)
        assert statuses.keys() <= {202, 429}
        accepted = [it.json()["id"] for it in answers if it.status == 202]
        assert len(accepted) >= 10
        for audit in map(client.ended, accepted):
            assert (audit["state"], audit["totals"]["findings"]["critical"]) == ("complete", 1)
        listed = client.get("/audits?limit=200")["audits"]
        assert sorted(it["id"] for it in listed) == sorted(accepted)
        print(f"{statuses[202]} finished, {statuses[429]} refused, peak {peak_mib(service)} MiB")
        assert peak_mib(service) < MAX_CROWDED_MIB
