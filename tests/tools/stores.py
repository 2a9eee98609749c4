"""Real database servers on loopback: Postgres with pgvector, and ArcadeDB for Bolt."""

import base64
import importlib.metadata
import json
import os
import pwd
import secrets
import select
import shutil
import signal
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from support import run, succeed, write

# Most of its signs mean something in a URL.
PASSWORD = "p@ss/w0rd:#7391?%41"
PLAIN_PASSWORD = "passw0rd-7391"

# Only the superuser may come without TLS.
ACCESS = """\
host all postgres 127.0.0.1/32 scram-sha-256
hostssl all all 127.0.0.1/32 scram-sha-256
"""


@dataclass(frozen=True)
class Certificates:
    authority: Path
    # For 127.0.0.1, and not for localhost.
    certificate: Path
    key: Path


def certificates(folder: Path) -> Certificates:
    made = Certificates(folder / "ca.pem", folder / "server.pem", folder / "server.key")
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    ):
        succeed(*request.split(), *arguments.split(), cwd=folder)
    return made


@contextmanager
def closed_port() -> Iterator[int]:
    """Refuses connections, and is given to nobody else."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def process(
    command: list[str | Path], folder: Path, is_ready: Callable[[], bool], stop: int, **user: Any
) -> Iterator[None]:
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **user
        )
    try:
        deadline = time.monotonic() + 120
        while not is_ready():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield
    finally:
        server.send_signal(stop)
        server.wait()


@dataclass(frozen=True)
class Postgres:
    programs: Path
    port: int
    authority: Path
    user: str = "postgres"
    password: str = PLAIN_PASSWORD
    database: str = "postgres"

    @property
    def url(self) -> str:
        login = f"{self.user}:{quote(self.password, safe='')}"
        return f"postgres://{login}@127.0.0.1:{self.port}/{self.database}"

    @property
    def settings(self) -> dict[str, str]:
        return {"ARES_DATABASE_URL": self.url, "POSTGRES_SSL_CA": str(self.authority)}

    def psql(self, sql: str, **values: str) -> subprocess.CompletedProcess[str]:
        """`:'name'` in the SQL stands for a value."""
        command = [self.programs / "psql", "-XAtq", "--set=ON_ERROR_STOP=1", f"--dbname={self.url}"]
        variables = [f"--set={name}={value}" for name, value in values.items()]
        return subprocess.run(
            [*map(str, command), *variables], input=sql, capture_output=True, text=True, timeout=60
        )

    def sql(self, sql: str, **values: str) -> str:
        result = self.psql(sql, **values)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def rows(self, query: str, **values: str) -> Any:
        rows = self.sql(f"SELECT coalesce(json_agg(it), '[]') FROM ({query}) AS it", **values)
        return json.loads(rows)

    def superuser(self) -> "Postgres":
        return replace(self, user="postgres", password=PLAIN_PASSWORD)

    def new_database(self) -> "Postgres":
        """As a host gives it out: with pgvector, to an owner who is no superuser."""
        name = f"team_{secrets.token_hex(4)}"
        self.sql(f"CREATE ROLE {name} LOGIN PASSWORD :'password'", password=PASSWORD)
        self.sql(f"CREATE DATABASE {name} OWNER {name}")
        made = replace(self, user=name, password=PASSWORD, database=name)
        made.superuser().sql("CREATE EXTENSION vector")
        return made


def postgres_programs() -> Path:
    """The first on PATH that have pgvector, which a system's own often lack."""
    for folder in os.get_exec_path():
        if config := shutil.which("pg_config", path=folder):
            shared = run(config, "--sharedir").stdout.strip()
            if Path(shared, "extension/vector.control").exists():
                return Path(succeed(config, "--bindir"))
    raise FileNotFoundError("no Postgres on PATH has pgvector; conda-forge has both")


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as name:
        folder, programs = Path(name), postgres_programs()
        tls = certificates(folder)
        write(folder / "password", PLAIN_PASSWORD)
        write(folder / "access", ACCESS)
        user: dict[str, Any] = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, *folder.iterdir()):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-sync"
        subprocess.run([programs / "initdb", *options.split()], cwd=folder, check=True, **user)
        with closed_port() as port:
            server = Postgres(programs, port, tls.authority)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "hba_file": folder / "access",
            "ssl": "on",
            "ssl_cert_file": tls.certificate,
            "ssl_key_file": tls.key,
            "fsync": "off",
        }
        command: list[str | Path] = [programs / "postgres", "-D", "data"]
        command += [f"--{name}={value}" for name, value in settings.items()]

        def is_ready() -> bool:
            return server.psql("SELECT").returncode == 0

        with process(command, folder, is_ready, signal.SIGINT, **user):
            yield server


@dataclass(frozen=True)
class Bolt:
    port: int
    http_port: int
    database: str = "neo4j"

    @property
    def settings(self) -> dict[str, str]:
        return {
            "NEO4J_URI": f"bolt://127.0.0.1:{self.port}",
            "NEO4J_USER": "root",
            "NEO4J_PASSWORD": PLAIN_PASSWORD,
            "NEO4J_DATABASE": self.database,
        }

    def post(self, path: str, **body: Any) -> Any:
        login = base64.b64encode(f"root:{PLAIN_PASSWORD}".encode()).decode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.http_port}/api/v1/{path}",
            json.dumps(body).encode(),
            {"authorization": f"Basic {login}", "content-type": "application/json"},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=60) as reply:
                return json.load(reply)["result"]
        except urllib.error.HTTPError as error:
            raise OSError(error.read().decode()) from error

    def cypher(self, query: str) -> Any:
        """Over HTTP, so that it shares nothing with the client under test."""
        return self.post(f"command/{self.database}", language="opencypher", command=query, limit=-1)

    def new_database(self) -> "Bolt":
        name = f"team{secrets.token_hex(4)}"
        self.post("server", command=f"create database {name}")
        return replace(self, database=name)


@contextmanager
def running_bolt(folder: Path) -> Iterator[Bolt]:
    package = importlib.metadata.distribution("arcadedb-embedded").locate_file("arcadedb_embedded")
    (folder / "config").mkdir()
    with closed_port() as port, closed_port() as http_port:
        server = Bolt(port, http_port)
    settings = {
        "server.rootPath": folder,
        "server.rootPassword": PLAIN_PASSWORD,
        "server.httpIncomingHost": "127.0.0.1",
        "server.httpIncomingPort": http_port,
        "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "bolt.host": "127.0.0.1",
        "bolt.port": port,
    }
    command: list[str | Path] = [f"{package}/jre/bin/java", "-cp", f"{package}/jars/*", "-Xmx1g"]
    command += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    command += [f"-Darcadedb.{name}={value}" for name, value in settings.items()]
    command += ["com.arcadedb.server.ArcadeDBServer"]

    def is_ready() -> bool:
        with suppress(OSError):
            server.post("server", command="list databases")
            socket.create_connection(("127.0.0.1", port)).close()
            return True
        return False

    with process(command, folder, is_ready, signal.SIGKILL):
        yield server


class Proxy(socketserver.ThreadingTCPServer):
    """Counts connections and passes them to a port, without their TLS if it is given a context."""

    daemon_threads = True

    def __init__(self, target: int, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target, self.tls = target, tls
        self.port: int = self.server_address[1]
        self.connections = 0

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        with suppress(OSError):
            near = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with near, socket.create_connection(("127.0.0.1", self.target)) as far:
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    for end in select.select([near, far], [], [])[0]:
                        if not (data := end.recv(1 << 16)):
                            return
                        (far if end is near else near).sendall(data)


@contextmanager
def proxying(target: int, tls: Certificates | None = None) -> Iterator[Proxy]:
    context = None
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls.certificate, tls.key)
    with Proxy(target, context) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
