"""Real Temporal and SeaweedFS on loopback, from `temporal` and `weed` on PATH."""

import json
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service import Client
from stores import closed_port, process
from support import run, succeed, write

BUCKET = "ares"
S3_KEY = "s3-secret-7391"


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(closed_port()) for _ in range(count)]


def installed(name: str, package: str) -> str:
    found = shutil.which(name)
    assert found, f"put `{name}` on PATH; conda-forge has it as {package}"
    return found


@dataclass(frozen=True)
class Temporal:
    address: str

    def ask(self, *arguments: str) -> Any:
        return json.loads(succeed("temporal", *arguments, "--address", self.address, "-o", "json"))

    def workflows(self, audit: str, status: str) -> set[str]:
        listed = self.ask("workflow", "list", "--query", f"ExecutionStatus = '{status}'")
        names = [it["execution"]["workflowId"] for it in listed]
        return {name for name in names if audit in name}

    def history(self, workflow: str) -> Any:
        return self.ask("workflow", "show", "--workflow-id", workflow)["events"]


@contextmanager
def running_temporal(folder: Path) -> Iterator[Temporal]:
    [port] = free_ports(1)
    server, program = Temporal(f"127.0.0.1:{port}"), installed("temporal", "temporalio-cli")
    options = f"server start-dev --ip 127.0.0.1 --port {port} --headless --log-level error"

    def is_ready() -> bool:
        check = ["workflow", "count", "--address", server.address]
        return run(program, *check).returncode == 0

    env = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    with process([program, *options.split()], folder, is_ready, signal.SIGKILL, env=env):
        yield server


@dataclass(frozen=True)
class S3:
    port: int
    # SeaweedFS's own interface, which shares nothing with the client under test.
    filer: Client

    def settings(self, prefix: str) -> dict[str, str]:
        return {
            "ARES_OBJECTS_URL": f"s3://{BUCKET}/{prefix}",
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "ares",
            "AWS_SECRET_ACCESS_KEY": S3_KEY,
        }

    def names(self, folder: str) -> list[str]:
        path, headers = f"/buckets/{BUCKET}/{folder}/", {"accept": "application/json"}
        entries = self.filer.call("GET", path, headers=headers).json()["Entries"]
        return [Path(it["FullPath"]).name for it in entries]

    def read(self, name: str) -> bytes:
        answer = self.filer.call("GET", f"/buckets/{BUCKET}/{name}")
        assert answer.status == 200, name
        return answer.body


@contextmanager
def running_s3(folder: Path) -> Iterator[S3]:
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    server = S3(ports["s3.port"], Client(f"127.0.0.1:{ports['filer.port']}"))
    identity = {
        "name": "ares",
        "credentials": [{"accessKey": "ares", "secretKey": S3_KEY}],
        "actions": ["Read", "Write", "List"],
    }
    settings = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 20,
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.config": write(folder / "s3.json", json.dumps({"identities": [identity]})),
    }
    command: list[str | Path] = [installed("weed", "seaweedfs"), "server"]
    command += [f"-{name}={value}" for name, value in settings.items()]

    def is_ready() -> bool:
        """The first file makes the bucket."""
        with suppress(OSError):
            is_up = Client(f"127.0.0.1:{server.port}").call("GET", "/healthz").status == 200
            return is_up and server.filer.call("PUT", f"/buckets/{BUCKET}/up", b"1").status == 201
        return False

    with process(command, folder, is_ready, signal.SIGKILL):
        yield server
    # It is killed since it takes half a minute to end, so its sockets are left.
    for port in ports.values():
        for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            socket.unlink()
