"""`ares serve` on SQLite: the API, its tokens, and what it keeps and tells."""

import gzip
import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest
from jsonschema import Draft202012Validator

from service import Answer, Client, Service, archive, running_service, until
from support import ARES, ROOT, SAFE, UNSIGNED, VAULT, program, run

TRIAGE = {"decision": "false", "reason": "Only the multisig can reach it"}

# Nothing listens there. It keeps a mistake from reaching a public node.
NO_NODE = {"SOLANA_RPC_URL": "http://127.0.0.1:0", "ARES_VERIFIER_URL": "off"}


@dataclass(frozen=True)
class Checked(Client):
    """Holds each answer to the server's OpenAPI description."""

    description: Any = field(default=None, repr=False)

    def call(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Answer:
        answer = super().call(method, path, body, headers)
        for route, operations in self.description["paths"].items():
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), path.partition("?")[0]):
                self.check(answer, operations[method.lower()]["responses"][str(answer.status)])
        return answer

    def check(self, answer: Answer, response: Any) -> None:
        if "$ref" in response:
            response = self.description["components"]["responses"][response["$ref"].split("/")[-1]]
        if "content" not in response:
            assert not answer.body
            return
        media = answer.headers["content-type"].partition(";")[0]
        schema = response["content"][media].get("schema", {})
        if media.endswith("json"):
            whole = schema | {"components": self.description["components"]}
            Draft202012Validator(whole).validate(answer.json())

    def post(self, path: str, body: Any = None) -> Answer:
        return self.call("POST", f"/api/v1{path}", body)

    def finished(self, accepted: Answer) -> Any:
        assert accepted.status == 202, accepted.body
        audit = self.ended(accepted.json()["id"])
        assert audit["state"] == "complete", audit["message"]
        return audit

    def report(self, audit: Any) -> Any:
        return self.get(f"/audits/{audit['id']}/report")

    def operations(self, audit: str) -> Iterator[tuple[str, str, Any]]:
        """A well-formed request for each one that needs a token."""
        for route, methods in self.description["paths"].items():
            path = route.format(id=audit, finding="ARES-001")
            for method in methods if route != "/healthz" else []:
                yield method.upper(), path, TRIAGE if path.endswith("/triage") else None


def checked(service: Service, account: str = "default") -> Checked:
    client = service.client(account)
    return Checked(client.host, client.token, client.get("/openapi.json"))


def refusal(answer: Answer, status: int = 400) -> str:
    assert (answer.status, answer.json().get("status")) == (status, status), answer.body
    return str(answer.json()["detail"])


def of_command_line(*arguments: str | Path, **env: str) -> str:
    result = run(ARES, "audit", "--leads", "--ephemeral", *arguments, cwd=None, **env)
    assert result.returncode in (0, 1), result.stderr
    return result.stdout


def everything_in(folder: Path) -> bytes:
    files = [file for file in folder.rglob("*") if file.is_file()]
    return b"".join(
        gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in files
    )


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    folder = tmp_path_factory.mktemp("service")
    with running_service(folder, port=0, ARES_LOG_LEVEL="trace", **NO_NODE) as it:
        yield it


@pytest.fixture(scope="module")
def till(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return program(tmp_path_factory.mktemp("till"), UNSIGNED)


@pytest.fixture(scope="module")
def owner(service: Service) -> Checked:
    return checked(service, "owner")


@pytest.fixture(scope="module")
def audit(owner: Checked, till: Path) -> str:
    return str(owner.finished(owner.upload(archive(till)))["id"])


def test_the_report_is_the_command_lines(owner: Checked) -> None:
    ended = owner.finished(owner.upload(archive(VAULT)))
    report, expected = owner.report(ended), json.loads(of_command_line(VAULT, "--format=json"))
    assert report["findings"]
    for part in ("findings", "programs", "analyzers", "hidden", "warnings"):
        assert report[part] == expected[part]
    verdicts = [it["verdict"] for it in report["findings"]]
    assert sum(ended["totals"]["findings"].values()) == verdicts.count("supported")
    assert {(it["state"], it["tries"]) for it in ended["phases"]} == {("done", 1)}


@pytest.mark.parametrize("form", ["json", "sarif", "markdown", "html", "text"])
def test_each_format_has_the_finding(owner: Checked, audit: str, form: str) -> None:
    text = owner.call("GET", f"/api/v1/audits/{audit}/report?format={form}").body.decode()
    assert "without signing" in text
    assert "lib.rs" in text
    assert "\x1b" not in text


def test_each_route_answers_as_described(owner: Checked, till: Path) -> None:
    audit = owner.finished(owner.upload(archive(till)))["id"]
    deletion_last = sorted(owner.operations(audit), key=lambda it: it[0] == "DELETE")
    statuses = {
        (method, path.rsplit("/")[-1]): owner.call(method, path, body).status
        for method, path, body in deletion_last
    }
    assert {route: it for route, it in statuses.items() if it != 200} == {
        ("POST", "audits"): 400,
        ("POST", "stop"): 409,
        ("POST", "resume"): 409,
        ("DELETE", audit): 204,
    }
    router = (ROOT / "src/service/server/http/mod.rs").read_text()
    routes = re.findall(r'\.route\(\s*"(/api/[^"]*|/metrics|/healthz)"', router)
    assert set(routes) == set(owner.description["paths"])


def test_the_source_has_the_recorded_hash(owner: Checked, audit: str) -> None:
    record = owner.get(f"/audits/{audit}/record")
    packed = owner.call("GET", f"/api/v1/audits/{audit}/source").body
    assert hashlib.sha256(gzip.decompress(packed)).hexdigest() == record["source"]["sha256"]
    assert record["ares_version"] in run(ARES, "--version").stdout
    assert owner.finished(owner.upload(packed))["source"] == record["source"]


def test_evidence_is_found_by_id_or_fingerprint(owner: Checked, audit: str) -> None:
    path = f"/audits/{audit}/findings"
    [finding] = owner.get(path)["findings"]
    assert finding["evidence"][0]["source"] == "engine"
    assert owner.get(f"{path}/ares-001") == owner.get(f"{path}/{finding['fingerprint']}") == finding
    refusal(owner.call("GET", f"/api/v1{path}/ARES-002"), 404)


def test_triage_follows_the_project_within_its_account(service: Service, tmp_path: Path) -> None:
    def finding(client: Checked, source: str, project: str) -> str:
        packed = archive(program(tmp_path, source))
        ended = client.finished(client.upload(packed, project=project))
        return f"/audits/{ended['id']}/findings/ARES-001"

    ann, bob = checked(service, "ann"), checked(service, "bob")
    first, moved = finding(ann, UNSIGNED, "till"), finding(ann, "\n\n" + UNSIGNED, "till")
    decided = ann.post(f"{first}/triage", TRIAGE).json()["triage"]
    assert decided.items() >= (TRIAGE | {"author": "ann"}).items()
    assert ann.get(moved)["triage"] == decided
    assert ann.get(finding(ann, UNSIGNED, "other"))["triage"] is None
    assert bob.get(finding(bob, UNSIGNED, "till"))["triage"] is None
    ann.post(f"{moved}/triage", {"decision": "confirmed", "reason": "It can be reached"})
    assert ann.get(first)["triage"]["decision"] == "confirmed"
    assert "reason" in refusal(ann.post(f"{first}/triage", TRIAGE | {"reason": " "}))
    assert "accepted" in refusal(ann.post(f"{first}/triage", TRIAGE | {"decision": "maybe"}), 422)


def test_pages_hold_each_audit_once_and_the_newest_first(service: Service, tmp_path: Path) -> None:
    client = checked(service, "pager")
    ids = [client.submit(program(tmp_path, SAFE)) for _ in range(4)]
    first = client.get("/audits?limit=2")
    client.submit(tmp_path)
    second = client.get(f"/audits?limit=2&after={first['next']}")
    assert [it["id"] for it in first["audits"] + second["audits"]] == ids[::-1]
    assert second["next"] is None


def test_a_repeated_key_gives_the_first_audit(service: Service, till: Path) -> None:
    def submit(client: Checked, key: str) -> Answer:
        return client.call("POST", "/api/v1/audits", archive(till), {"idempotency-key": key})

    client, other = checked(service, "repeater"), checked(service, "bystander")
    first = submit(client, "build-7")
    assert first.headers["location"] == f"/api/v1/audits/{first.json()['id']}"
    assert submit(client, "build-7").json()["id"] == first.json()["id"]
    assert submit(other, "build-7").json()["id"] != first.json()["id"]
    assert len(client.get("/audits")["audits"]) == 1
    assert "Idempotency-Key" in refusal(submit(client, ""))


@pytest.mark.parametrize("query", ["?limit=many", "?page=2", "/{audit}/report?format=pdf"])
def test_a_wrong_query_is_a_problem(owner: Checked, audit: str, query: str) -> None:
    refusal(owner.call("GET", "/api/v1/audits" + query.format(audit=audit)))


@pytest.mark.parametrize("token", [None, "ares_" + "0" * 64])
def test_every_route_needs_a_token(owner: Checked, audit: str, token: str | None) -> None:
    stranger = replace(owner, token=token)
    pages = [("GET", it, None) for it in ("/", f"/audits/{audit}", "/dashboard.js", "/nothing")]
    for method, path, body in [*owner.operations(audit), *pages]:
        answer = stranger.call(method, path, body)
        refusal(answer, 401)
        assert answer.headers["www-authenticate"] == "Bearer"
    assert [stranger.call("GET", it).status for it in ("/healthz", "/sign-in")] == [200, 200]


def test_another_accounts_audit_is_like_none(service: Service, owner: Checked, audit: str) -> None:
    def answers(name: str) -> list[str]:
        calls = [it for it in other.operations(name) if name in it[1]]
        calls += [("GET", f"{it}{name}", None) for it in ("/audits/", "/api/v1/audits?after=")]
        return [refusal(other.call(*it), 404) for it in calls]

    other = checked(service, "neighbour")
    assert answers(audit) == answers("000000000000")
    assert other.get("/audits")["audits"] == []
    assert audit.encode() not in other.call("GET", "/").body + other.call("GET", "/metrics").body
    assert checked(service, "owner").get(f"/audits/{audit}") == owner.get(f"/audits/{audit}")


def test_only_a_tokens_hash_is_kept_and_it_can_be_revoked(service: Service) -> None:
    client = checked(service, "leaver")
    assert client.token
    with closing(sqlite3.connect(Path(service.env["ARES_HOME"]) / "ares.db")) as database:
        [(name, digest)] = database.execute("SELECT id, digest FROM tokens WHERE account='leaver'")
    assert digest == hashlib.sha256(client.token.encode()).hexdigest()
    refusal(replace(client, token=digest).call("GET", "/api/v1/audits"), 401)
    refusal(replace(client, token=None).call("GET", f"/api/v1/audits?token={client.token}"), 401)
    listed = service.ares("token", "list")
    assert name in listed
    assert client.token.encode() not in everything_in(service.log.parent) + listed.encode()
    service.ares("token", "revoke", name)
    refusal(client.call("GET", "/api/v1/audits"), 401)


def test_the_first_start_alone_prints_a_token(tmp_path: Path) -> None:
    output = tmp_path / "serve.out"
    with running_service(tmp_path) as first:
        token = until(lambda: re.search(r"ares_\w{64}", output.read_text()))[0]
        assert token not in first.log.read_text()
        first.process.terminate()
        assert first.process.wait() == 0
    with running_service(tmp_path) as second:
        assert Client(second.host, token).get("/credits")["account"] == "default"
        assert output.read_text() == ""


def test_another_sites_page_cannot_post(owner: Checked, audit: str) -> None:
    cookie = {"cookie": f"ares_token={owner.token}"}
    browser, path = Client(owner.host), f"/api/v1/audits/{audit}/stop"
    refusal(browser.call("POST", path, None, cookie | {"origin": "http://other.invalid"}), 403)
    refusal(browser.call("POST", path, None, cookie | {"origin": f"http://{owner.host}"}), 409)


@pytest.mark.usefixtures("audit")
def test_other_users_cannot_read_the_data(service: Service) -> None:
    for name in ("ares.db", "objects"):
        assert (Path(service.env["ARES_HOME"]) / name).stat().st_mode & 0o077 == 0


def test_metrics_count_by_route_and_by_state(owner: Checked, audit: str) -> None:
    def samples() -> dict[str, float]:
        lines = owner.call("GET", "/metrics").body.decode().splitlines()
        assert lines[-1] == "# EOF"
        pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name: float(value) for name, value in pairs}

    name = 'ares_http_requests_total{route="/api/v1/audits/{id}",method="GET",status="200"}'
    before = samples()
    owner.get(f"/audits/{audit}")
    refusal(owner.call("GET", "/made-up"), 404)
    after = samples()
    assert after[name] == before[name] + 1
    assert after['ares_audits{state="complete"}'] >= 1
    assert not any("made-up" in it or "owner" in it for it in after)


def test_each_line_of_the_log_is_json(service: Service, audit: str) -> None:
    lines = [json.loads(it) for it in service.log.read_text().split("\n")[:-1]]
    assert all(it.keys() >= {"timestamp", "level", "message"} for it in lines)
    assert [it for it in lines if it["level"] == "ERROR"] == []
    own = [it for it in lines if it.get("audit") == audit and it["level"] == "INFO"]
    assert [it["message"] for it in own] == ["audit submitted", "audit ended"]
    request = {"route": "/api/v1/audits", "method": "POST", "status": 202, "account": "owner"}
    assert any(it.items() >= request.items() for it in lines)
