"""`--program`, on real program binaries in LiteSVM, and `--fetch-source` over real https."""

import hashlib
import json
import os
import ssl
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from solders.account import Account
from solders.litesvm import LiteSVM
from solders.pubkey import Pubkey
from solders.rpc.responses import GetMultipleAccountsResp, RpcResponseContext

from servers import Reply, Request, serving
from support import ARES, UNSIGNED, commit, init, program, run, succeed

TOKEN_2022 = "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb"
MEMO = "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr"
LOADER = Pubkey.from_string("BPFLoaderUpgradeab1e11111111111111111111111")


def node(vm: LiteSVM, verdict: dict[str, Any] | None = None) -> Callable[[Request], Reply]:
    def answer(request: Request) -> Reply:
        if request.method == "GET":
            return Reply(json.dumps(verdict), 200 if verdict else 404)
        found = [vm.get_account(Pubkey.from_string(it)) for it in request.json()["params"][0]]
        return Reply(GetMultipleAccountsResp(found, RpcResponseContext(1)).to_json())

    return answer


def audit(
    script: Callable[[Request], Reply], address: str, *options: str | Path, **env: str
) -> Any:
    with serving(script) as server:
        env |= {"SOLANA_RPC_URL": server.url, "ARES_VERIFIER_URL": server.url}
        result = run(
            ARES, "audit", "--program", address, "--format=json", *options, cwd=None, **env
        )
    return json.loads(result.stdout) | {"exit": result.returncode}


def code_of(vm: LiteSVM, address: str) -> bytes:
    data_address, _ = Pubkey.find_program_address([bytes(Pubkey.from_string(address))], LOADER)
    account = vm.get_account(data_address)
    assert isinstance(account, Account)
    return account.data[45:]


def test_token_2022_has_its_hash_and_its_security_txt(tmp_path: Path) -> None:
    vm = LiteSVM()
    code = code_of(vm, TOKEN_2022)
    (tmp_path / "token.so").write_bytes(code)
    report = audit(node(vm), TOKEN_2022, "--binary", tmp_path / "token.so")
    found = report["deployment"]
    assert (report["exit"], found["state"], found["loader"]) == (0, "immutable", "v3")
    assert found["size"] == len(code) > 100_000
    assert found["executable_hash"] == hashlib.sha256(code.rstrip(b"\0")).hexdigest()
    assert found["build"]["local"]["matches"]
    assert found["security_txt"][0]["fields"]["name"] == "SPL Token-2022"
    assert audit(node(vm), MEMO, "--binary", tmp_path / "token.so")["exit"] == 1


@pytest.mark.parametrize(
    ("address", "state", "loader"),
    [
        (MEMO, "immutable", "v2"),
        ("Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo", "immutable", "v1"),
        ("11111111111111111111111111111111", "built-in", "native"),
        ("SysvarC1ock11111111111111111111111111111111", "not-a-program", None),
        ("SQDS4ep65T869zMMBKyuUq6aD6EgTu8psMjkvj52pCf", "not-on-cluster", None),
    ],
)
def test_the_runtimes_own_accounts(address: str, state: str, loader: str | None) -> None:
    found = audit(node(LiteSVM()), address)["deployment"]
    assert (found["state"], found["loader"]) == (state, loader)


def git_host(root: Path) -> Callable[[Request], Reply]:
    def answer(request: Request) -> Reply:
        path, _, query = request.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, headers=dict(it.split(": ", 1) for it in head.decode().splitlines()))

    return answer


def test_the_verified_commit_is_cloned_over_https(tmp_path: Path) -> None:
    source = UNSIGNED.replace("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS", TOKEN_2022)
    released = commit(program(init(tmp_path / "till"), source))
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    succeed(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-out",
        certificate,
        *subject,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    vm = LiteSVM()
    built = hashlib.sha256(code_of(vm, TOKEN_2022).rstrip(b"\0")).hexdigest()
    with serving(git_host(tmp_path), tls) as host:
        verdict = {
            "is_verified": True,
            "executable_hash": built,
            "commit": released,
            "repo_url": f"{host.url}/till",
        }
        report = audit(
            node(vm, verdict),
            TOKEN_2022,
            "--fetch-source",
            GIT_SSL_CAINFO=str(certificate),
            no_proxy="127.0.0.1",
        )
    assert report["cross_check"]["provenance"] == {
        "status": "verified",
        "commit": released,
        "program": "till",
    }
    assert (report["exit"], report["findings"][0]["class"]) == (1, "missing-signer")
