"""What one account of `ares serve` may keep and hold, and what it can take back."""

import os
import shutil
import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from service import Client, Service, archive, running_service, until
from support import ROOT


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with running_service(tmp_path_factory.mktemp("shared"), ARES_MAX_STORAGE_MIB="2") as running:
        yield running


@pytest.fixture
def source(tmp_path: Path) -> Path:
    """Unlike any other, and of a little over 1 MiB when packed."""
    copy = Path(shutil.copytree(ROOT / "examples/vault", tmp_path / "vault"))
    (copy / "notes.md").write_text(os.urandom(1 << 20).hex())
    return copy


def objects(service: Service) -> set[str]:
    folder = Path(service.env["ARES_HOME"]) / "objects"
    return {str(it.relative_to(folder)) for it in folder.rglob("*") if it.is_file()}


def delete(client: Client, audit: str) -> int:
    return client.call("DELETE", f"/api/v1/audits/{audit}").status


def test_a_deletion_leaves_nothing_and_frees_the_quota(service: Service, source: Path) -> None:
    ann, bob, before = service.client("ann"), service.client("bob"), objects(service)
    own, others = ann.submit(source), bob.submit(source)
    assert ann.ended(own)["state"] == bob.ended(others)["state"] == "complete"
    refused = ann.upload(archive(source))
    assert (refused.status, "may store 2 MiB" in refused.json()["detail"]) == (413, True)

    assert [delete(bob, own), delete(ann, own), delete(ann, own)] == [404, 204, 404]
    assert ann.get("/audits")["audits"] == []
    assert ann.call("POST", f"/api/v1/audits/{own}/resume").status == 404
    assert bob.call("GET", f"/api/v1/audits/{others}/source").status == 200
    assert delete(bob, others) == 204
    assert objects(service) == before
    assert ann.ended(ann.submit(source))["state"] == "complete"


def test_a_key_serves_one_request(service: Service, source: Path) -> None:
    def submit(query: str = "") -> int:
        key = {"idempotency-key": "build-7"}
        return client.call("POST", f"/api/v1/audits{query}", archive(source), key).status

    client = service.client("repeater")
    assert [submit(), submit(), submit("?project=other")] == [202, 202, 422]
    (source / "notes.md").write_text("Changed.")
    assert submit() == 422
    [audit] = client.get("/audits")["audits"]
    client.ended(audit["id"])


def test_a_token_expires(service: Service) -> None:
    def status(lifetime: str) -> int:
        secret = service.ares("token", "create", "--expires-in", lifetime).split()[0]
        time.sleep(0.01)
        return Client(service.host, secret).call("GET", "/api/v1/audits").status

    assert [status("1day"), status("1ms")] == [200, 401]
    assert "expires" in service.ares("token", "list")


def test_a_report_is_saved_under_a_name(service: Service) -> None:
    client = service.client("reader")
    audit = client.submit(ROOT / "examples/vault", project='my "vault"')
    client.ended(audit)
    answer = client.call("GET", f"/api/v1/audits/{audit}/report?format=markdown")
    name = f"ares-my--vault--{audit}.md"
    assert answer.headers["content-disposition"] == f'attachment; filename="{name}"'


def test_silent_clients_are_cut_off_and_hold_nobody_up(service: Service) -> None:
    staller, other = service.client("staller"), service.client("bystander")
    host, port = service.host.split(":")
    head = f"POST /api/v1/audits HTTP/1.1\r\nAuthorization: Bearer {staller.token}\r\n"
    with ExitStack() as stack:
        idle, *stalled = (
            stack.enter_context(socket.create_connection((host, int(port)), timeout=60))
            for _ in range(80)
        )
        for connection in stalled:
            connection.sendall(f"{head}Content-Length: 1000\r\n\r\nx".encode())
        assert other.ended(other.submit(ROOT / "examples/vault"))["state"] == "complete"
        assert stalled[0].recv(100).startswith(b"HTTP/1.1 408")
        assert not idle.recv(100).startswith(b"HTTP/1.1 2")


def test_an_account_leaves_a_slot_to_the_others(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        model = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        with running_service(
            tmp_path, OPENROUTER_API_KEY="key", OPENROUTER_BASE_URL=model, ARES_WORKER_SLOTS="2"
        ) as service:
            busy, other = service.client("busy"), service.client("other")
            waiting = [busy.submit(ROOT / "examples/vault", llm="true") for _ in range(3)]
            assert other.ended(other.submit(ROOT / "examples/vault"))["state"] == "complete"
            states = [busy.get(f"/audits/{it}")["state"] for it in waiting]
            assert sorted(states) == ["queued", "queued", "running"]


def test_an_audit_of_the_last_format_opens_and_then_expires(tmp_path: Path) -> None:
    with running_service(tmp_path) as first:
        client = first.client()
        audit = client.submit(ROOT / "examples/vault")
        ended = client.ended(audit)
    with closing(sqlite3.connect(tmp_path / "home/ares.db")) as database:
        database.executescript(
            "ALTER TABLE audits DROP COLUMN bytes; ALTER TABLE tokens DROP COLUMN expires_at;"
            "DELETE FROM ares_migrations WHERE version > 2"
        )
    with running_service(tmp_path, ARES_KEEP_AUDITS="1day") as second:
        assert Client(second.host, client.token).get(f"/audits/{audit}") == ended
    with running_service(tmp_path, ARES_KEEP_AUDITS="1ms") as third:
        until(lambda: objects(third) == {"format"})
        assert Client(third.host, client.token).get("/audits")["audits"] == []
