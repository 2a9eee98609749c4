"""`ares serve` and its workers, with real Temporal, Postgres and SeaweedFS.

The CLUSTER_ variables size the slow tests.
"""

import base64
import json
import math
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest

from cluster import S3, S3_KEY, Temporal, running_s3, running_temporal
from servers import Reply, Request, serving
from service import Client, Service, running_service, started, until
from stores import PASSWORD, Postgres, running_postgres
from support import ARES, SAFE, UNSIGNED, program, run, succeed

AUDITS = int(os.environ.get("CLUSTER_AUDITS", "50"))
# With 4 slots to a worker and 2 calls to an audit, the model takes 96 s on one and 48 s on two.
TIMED_AUDITS = int(os.environ.get("CLUSTER_TIMED_AUDITS", "24"))
DELAY_SECONDS = float(os.environ.get("CLUSTER_DELAY_SECONDS", "8"))

KEY = "sk-test-5f3a9c1e7b"
PLAN_CREDITS = 10_000
QUOTE = "ctx.accounts.till.fee = fee;"

# One answer for each task, since each reads only its own fields.
ANSWER = {
    "observations": [
        {
            "title": "The fee has no ceiling",
            "class": "business-logic",
            "subject": "till.fee",
            "quote": QUOTE,
            "description": "The keeper takes a whole deposit as the fee.",
            "premises": [{"kind": "has", "subject": "till.fee", "relation": "written"}],
            "impact": "high",
            "likelihood": "high",
            "fix": "Compare it with a limit.",
        }
    ],
    "argument": "As the facts show.",
    "claims": [],
    "links": [],
    "alternatives": [],
    "text": "Nothing limits the fee.",
    "summary": "Start with ARES-001.",
}


class Model:
    """Costs a cent a call. It can hold calls back, and tells workers apart by their referrer."""

    def __init__(self) -> None:
        self.answer: dict[str, Any] = ANSWER
        self.delay = 0.0
        self.hold_after = math.inf
        self.released = threading.Event()
        self.callers: list[str] = []
        self.held: list[str] = []

    def __call__(self, request: Request) -> Reply:
        self.callers.append(request.headers["http-referer"])
        if len(self.callers) > self.hold_after and not self.released.is_set():
            self.held.append(request.headers["http-referer"])
            self.released.wait()
        time.sleep(self.delay)
        ruling = re.search(r"Judge: (\w+)", request.body.decode())
        content = json.dumps(self.answer | {"verdict": ruling and ruling[1]})
        message = {"role": "assistant", "content": content}
        reply = {
            "model": "scripted-1",
            "choices": [{"finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.01},
        }
        return Reply(json.dumps(reply), headers={"content-type": "application/json"})


@dataclass(frozen=True)
class Cluster:
    folder: Path
    temporal: Temporal
    s3: S3
    database: Postgres
    model: Model
    of_model: dict[str, str]
    settings: dict[str, str]

    def server(self) -> AbstractContextManager[Service]:
        return running_service(self.folder / "server", port=0, **self.settings)

    @contextmanager
    def worker(self, name: str) -> Iterator[subprocess.Popen[bytes]]:
        """It shares no folder with another process."""
        home = self.folder / name
        home.mkdir()
        own = {"ARES_HOME": str(home), "TMPDIR": str(home), "OPENROUTER_REFERRER": name}
        with started(home / "log", "worker", **self.settings | own) as worker:
            until(lambda: worker.poll() is not None or "waiting" in (home / "log").read_text())
            assert worker.poll() is None, (home / "log").read_text()
            yield worker

    def programs(self, count: int) -> list[Path]:
        """No two have the same findings."""
        sources = ["\n" * at + (SAFE if at % 2 else UNSIGNED) for at in range(count)]
        return [program(self.folder / f"till{at}", it) for at, it in enumerate(sources)]

    def by_command_line(self, folder: Path) -> Any:
        options = ["--llm", "--ephemeral", "--format=json"]
        result = run(ARES, "audit", ".", *options, cwd=folder, **self.of_model)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def charges(self, audit: str) -> list[int]:
        query = "SELECT prepaid FROM ledger WHERE run = :'audit' ORDER BY number"
        return [-it["prepaid"] for it in self.database.rows(query, audit=audit)]


Servers = tuple[Postgres, Temporal, S3]


@pytest.fixture(scope="module")
def servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    with (
        running_postgres() as postgres,
        running_temporal(tmp_path_factory.mktemp("temporal")) as temporal,
        running_s3(tmp_path_factory.mktemp("s3")) as s3,
    ):
        yield postgres, temporal, s3


@pytest.fixture
def cluster(servers: Servers, tmp_path: Path) -> Iterator[Cluster]:
    postgres, temporal, s3 = servers
    database, model = postgres.new_database(), Model()
    with serving(model) as server:
        of_model = dict.fromkeys(
            ["OPENROUTER_BASE_URL", "EXA_MCP_URL", "SOLANA_RPC_URL"], server.url
        )
        of_model["OPENROUTER_API_KEY"] = KEY
        settings = of_model | database.settings | s3.settings(database.database)
        settings |= {"TEMPORAL_ADDRESS": temporal.address}
        settings |= {"BILLING_ENABLED": "true", "BILLING_PLAN_CREDITS": str(PLAN_CREDITS)}
        succeed(ARES, "db", "migrate", cwd=None, **settings)
        yield Cluster(tmp_path, temporal, s3, database, model, of_model, settings)
        model.released.set()


def price(calls: int) -> int:
    """In credits, at the default markup."""
    return math.ceil(calls * Decimal("1.3"))


def report(client: Client, audit: str) -> Any:
    ended = client.ended(audit)
    assert ended["state"] == "complete", ended
    return client.get(f"/audits/{audit}/report")


def decoded(history: Any) -> str:
    text = json.dumps(history)
    payloads = [base64.b64decode(it).decode() for it in re.findall(r'"data": "([^"]*)"', text)]
    assert payloads
    return text + "".join(payloads)


def activities(history: Any) -> list[str]:
    scheduled = [it.get("activityTaskScheduledEventAttributes") for it in history]
    return [it["activityType"]["name"].split("::")[-1] for it in scheduled if it]


@pytest.mark.parametrize("count", [3, pytest.param(AUDITS, marks=pytest.mark.slow)])
def test_audits_outlive_a_worker_and_the_server(cluster: Cluster, count: int) -> None:
    model, folders = cluster.model, cluster.programs(count)
    expected = [cluster.by_command_line(folder) for folder in folders]
    assert {"engine", "heuristic"} <= {it["analyzer"] for it in expected[0]["findings"]}
    calls = [it["models"]["usage"]["calls"] for it in expected]
    model.callers.clear()
    model.hold_after = sum(calls) // 2

    with cluster.worker("one") as one, cluster.worker("two") as two:
        with cluster.server() as server:
            client = server.client()
            audits = [client.submit(folder, llm="true") for folder in folders]
            victim = until(lambda: model.held)[0]
            {"one": one, "two": two}[victim].kill()
        with cluster.server() as server:
            model.released.set()
            client = Client(server.host, client.token)
            reports = [report(client, audit) for audit in audits]
            listed, credits = client.get("/audits?limit=200")["audits"], client.get("/credits")
        until(lambda: not cluster.temporal.workflows(audits[0], "Running"))

    assert sorted(it["id"] for it in listed) == sorted(audits)
    assert [it["findings"] for it in reports] == [it["findings"] for it in expected]
    assert [it["models"]["usage"]["calls"] for it in reports] == calls
    assert [cluster.charges(audit) for audit in audits] == [[price(it)] for it in calls]
    assert credits["balance"] == PLAN_CREDITS - sum(map(price, calls))
    # Only the calls that the killed worker had open are made again: one for each of its slots.
    assert 0 < len(model.callers) - sum(calls) <= 8
    assert set(model.callers) == {"one", "two"}

    audit = next(it for it in listed if it["id"] == audits[0])
    histories = [
        cluster.temporal.history(it) for it in cluster.temporal.workflows(audit["id"], "Completed")
    ]
    steps = ["begin", "finish", *["phase"] * len(audit["phases"]), *["call"] * calls[0]]
    assert sorted(name for it in histories for name in activities(it)) == sorted(steps)
    seen = decoded(histories)
    for private in (KEY, S3_KEY, PASSWORD, str(client.token), "till", "ceiling", "missing-signer"):
        assert private not in seen

    s3, prefix = cluster.s3, cluster.database.database
    assert len(s3.names(f"{prefix}/sources")) == count
    kept = s3.names(f"{prefix}/audits/{audit['id']}/checkpoints")
    expected_kinds = ["call"] * calls[0] + ["phase"] * len(audit["phases"])
    assert sorted(name.split(".")[0] for name in kept) == expected_kinds
    assert json.loads(s3.read(f"{prefix}/audits/{audit['id']}/report.json")) == reports[0]


def test_a_stopped_audit_pays_for_its_calls_and_goes_on_from_them(cluster: Cluster) -> None:
    model, [folder] = cluster.model, cluster.programs(1)
    expected = cluster.by_command_line(folder)
    calls = expected["models"]["usage"]["calls"]
    model.callers.clear()
    model.hold_after = 1

    with cluster.server() as server:
        client = server.client()
        with cluster.worker("one") as worker:
            audit = client.submit(folder, llm="true")
            until(lambda: model.held)
            assert client.call("POST", f"/api/v1/audits/{audit}/stop").json()["state"] == "stopped"
            model.released.set()
            until(lambda: not cluster.temporal.workflows(audit, "Running"))
            worker.terminate()
            assert worker.wait() == 0
        assert len(model.callers) < calls
        paid_at_stop, made_at_stop = sum(cluster.charges(audit)), len(model.callers)

        with cluster.worker("two"):
            assert client.call("POST", f"/api/v1/audits/{audit}/resume").status == 200
            assert report(client, audit)["findings"] == expected["findings"]
        phases = client.get(f"/audits/{audit}")["phases"]

    assert next(it["tries"] for it in phases if it["name"] == "engine") == 1
    assert len(model.callers) == calls
    assert sum(cluster.charges(audit)) == price(calls)
    assert paid_at_stop == price(made_at_stop)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_throughput(cluster: Cluster, workers: int, capsys: pytest.CaptureFixture[str]) -> None:
    model = cluster.model
    model.answer, model.delay = ANSWER | {"observations": []}, DELAY_SECONDS
    folders = [program(cluster.folder / f"till{at}", UNSIGNED) for at in range(TIMED_AUDITS)]
    with ExitStack() as running:
        client = running.enter_context(cluster.server()).client()
        for number in range(workers):
            running.enter_context(cluster.worker(f"worker{number}"))
        start = time.monotonic()
        audits = [client.submit(folder, llm="true") for folder in folders]
        assert {client.ended(audit)["state"] for audit in audits} == {"complete"}
        seconds = time.monotonic() - start
    load = f"{len(audits)} audits with {len(model.callers)} calls of {DELAY_SECONDS:g} s"
    with capsys.disabled():
        print(f"\nworkers: {workers}; {load}; {len(audits) * 60 / seconds:.1f} audits a minute")
