"""A running `ares serve`, and a client of its API."""

import io
import json
import os
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from support import ARES, succeed

PATIENCE_SECONDS = 180
ACTIVE = ("queued", "running")

T = TypeVar("T")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def until(check: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return found


def archive(folder: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(folder, arcname=".")
    return packed.getvalue()


@dataclass(frozen=True)
class Client:
    host: str
    token: str | None = None

    def call(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Answer:
        """A body that is not bytes goes as JSON."""
        usual = {"authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None and not isinstance(body, bytes):
            body, usual["content-type"] = json.dumps(body).encode(), "application/json"
        connection = HTTPConnection(self.host, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, body, usual | (headers or {}))
            reply = connection.getresponse()
            named = {name.lower(): value for name, value in reply.getheaders()}
            return Answer(reply.status, named, reply.read())
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        answer = self.call("GET", f"/api/v1{path}")
        assert answer.status == 200, answer.body
        return answer.json()

    def upload(self, packed: bytes, **options: str) -> Answer:
        path = f"/api/v1/audits?{urlencode(options)}"
        return self.call("POST", path, packed, {"content-type": "application/octet-stream"})

    def submit(self, folder: Path, **options: str) -> str:
        answer = self.upload(archive(folder), **options)
        assert answer.status == 202, answer.body
        return str(answer.json()["id"])

    def ended(self, audit: str) -> Any:
        return until(lambda: (now := self.get(f"/audits/{audit}"))["state"] not in ACTIVE and now)


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    host: str
    log: Path
    env: dict[str, str]

    def ares(self, *arguments: str) -> str:
        """Runs a command with the server's settings."""
        return succeed(ARES, *arguments, cwd=None, **self.env)

    def client(self, account: str = "default") -> Client:
        words = self.ares("token", "create", "--account", account).split()
        return Client(self.host, next(word for word in words if word.startswith("ares_")))


@contextmanager
def started(log: Path, *arguments: str, **env: str) -> Iterator[subprocess.Popen[bytes]]:
    """Its standard error goes to the log, and its output to the same name with `.out`."""
    with log.open("wb") as errors, log.with_suffix(".out").open("wb") as output:
        command = [str(ARES), *arguments]
        child = subprocess.Popen(
            command, cwd=log.parent, env=os.environ | env, stdout=output, stderr=errors
        )
        try:
            yield child
        finally:
            child.kill()
            child.wait()


@contextmanager
def running_service(folder: Path, *arguments: str, port: int = 0, **env: str) -> Iterator[Service]:
    """Keeps its data in the folder, so a second start there is a restart."""
    folder.mkdir(parents=True, exist_ok=True)
    log, env = folder / "serve.log", {"ARES_HOME": str(folder / "home")} | env
    with started(log, "serve", "--listen", f"127.0.0.1:{port}", *arguments, **env) as child:

        def url() -> str | None:
            assert child.poll() is None, log.read_text()
            lines = [it for it in log.read_text().split("\n")[:-1] if '"listening"' in it]
            return json.loads(lines[0])["url"] if lines else None

        yield Service(child, until(url).removeprefix("http://"), log, env)
