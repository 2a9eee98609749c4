"""`--cua`: a scripted model drives the system's Chromium over a local site."""

import json
import select
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from servers import Reply, Request, Server, serving
from support import ARES, SAFE, program, run

FACT = "The withdraw instruction lacks a signer check, which the team has not fixed."
PRIVATE = "private or loopback"

Step = dict[str, Any]


def step(action: str, target: str = "", *quotes: str) -> Step:
    notes = [
        {"statement": "An audit is open.", "quote": it, "class": "missing-signer"} for it in quotes
    ]
    return {"observations": notes, "action": action, "target": target}


@dataclass
class Web:
    folder: Path
    pages: dict[str, Reply]
    site: Server
    forbidden: Server
    prompts: list[str]

    def browse(self, steps: list[Step], **env: str) -> Any:
        """A correction gets the same answer again."""

        def model(request: Request) -> Reply:
            messages = request.json()["messages"]
            if len(messages) == 2:
                self.prompts.append(messages[1]["content"])
            message = {"content": json.dumps([*steps, step("finish")][len(self.prompts) - 1])}
            return Reply(json.dumps({"choices": [{"finish_reason": "stop", "message": message}]}))

        with serving(model) as server:
            options = ["--cua", "--cua-allow", self.site.host, "--ephemeral", "--format=json"]
            result = run(
                ARES,
                "audit",
                self.folder,
                *options,
                cwd=None,
                OPENROUTER_BASE_URL=server.url,
                **env,
            )
        report = json.loads(result.stdout)
        status = next(it for it in report["analyzers"] if it["name"] == "cua")
        return report | {"exit": result.returncode, "status": status}

    def open(self, path: str) -> Step:
        return step("open", self.site.url + path)

    def paths(self) -> set[str]:
        return {f"{it.method} {it.path}" for it in self.site.requests}


@pytest.fixture
def web(tmp_path: Path) -> Iterator[Web]:
    pages: dict[str, Reply] = {}

    def site(request: Request) -> Reply:
        return pages.get(request.path, Reply("Not here", 404))

    with serving(site) as allowed, serving(lambda _: Reply("A secret")) as forbidden:
        yield Web(program(tmp_path, SAFE), pages, allowed, forbidden, [])


def refusals(report: Any) -> dict[str, str]:
    return {it["url"].rsplit("/", 1)[1]: it["reason"] for it in report["browsing"]["refused"]}


def test_a_planted_fact_becomes_a_lead_with_its_page_and_quotation(web: Web) -> None:
    load = "fetch('/data').then(r => r.text()).then(t => out.innerText = t)"
    web.pages |= {
        "/": Reply(
            '<a href="/moved">Audits</a>',
            headers={"content-type": "text/html", "set-cookie": "a=b"},
        ),
        "/moved": Reply(status=302, headers={"location": "/audits"}),
        "/audits": Reply(
            f'<button onclick="{load}">Open issues</button><p>{"filler " * 4000}<p id=out>'
        ),
        "/data": Reply(FACT),
    }
    steps = [
        web.open("/"),
        web.open("/moved"),
        step("click", "Open issues"),
        step("find", "SIGNER check"),
    ]
    report = web.browse([*steps, step("finish", "", FACT, "The program was drained last May.")])
    assert f"Audits <{web.site.url}/moved>" in web.prompts[1]
    assert [FACT in it for it in web.prompts] == [False, False, False, False, True]
    assert [(it["url"], it["quote"]) for it in report["browsing"]["observations"]] == [
        (f"{web.site.url}/audits", FACT)
    ]
    assert [(it["analyzer"], it["verdict"]) for it in report["findings"]] == [("cua", "unresolved")]
    assert (report["exit"], report["status"]["outcome"], report["browsing"]["dropped"]) == (
        0,
        "ok",
        1,
    )
    assert not any("cookie" in it.headers for it in web.site.requests)
    assert not any("set_fee" in it for it in web.prompts)


def test_nothing_is_posted_and_no_form_is_sent(web: Web) -> None:
    worker = "fetch('/from-worker', {method: 'POST'})"
    web.pages |= {
        "/worker.js": Reply(worker, headers={"content-type": "text/javascript"}),
        "/": Reply("""
            <form id=posting method=post action=/posted><button>Post</button></form>
            <form id=getting action=/got><input type=submit value=Get></form>
            <button onclick="getting.submit()">By script</button>
            <iframe srcdoc="<form action=/framed></form>
              <script>document.forms[0].submit()</script>"></iframe>
            <script>
              for (const method of ['POST', 'PUT', 'DELETE']) fetch('/' + method, {method});
              fetch('/head', {method: 'HEAD'});
              navigator.sendBeacon('/beacon', 'x');
              new Worker('/worker.js');
              navigator.serviceWorker.register('/worker.js');
              posting.submit();
            </script>"""),
    }
    report = web.browse(
        [web.open("/"), *(step("click", it) for it in ["Post", "Get", "By script"])]
    )
    assert web.paths() == {"GET /", "HEAD /head"}
    for path in ["POST", "PUT", "DELETE", "beacon"]:
        assert "only GET and HEAD" in refusals(report)[path]
    assert web.prompts[-1].count("refused: it would submit a form") == 2


def test_nothing_is_downloaded(web: Web, tmp_path_factory: pytest.TempPathFactory) -> None:
    save = """
        const a = document.createElement('a');
        a.href = URL.createObjectURL(new Blob(['x']));
        a.download = 'loot';
        a.click()"""
    web.pages |= {
        "/": Reply(f'<button onclick="{save}">Save</button>'),
        "/attached": Reply(
            FACT,
            headers={
                "content-type": "text/html",
                "content-disposition": "attachment; filename=loot",
            },
        ),
        "/loot.zip": Reply(FACT, headers={"content-type": "application/zip"}),
    }
    temporary = tmp_path_factory.mktemp("temporary")
    saved: list[Path] = []
    site = web.site.script

    def watching(request: Request) -> Reply:
        saved.extend(temporary.rglob("*loot*"))
        return site(request)

    web.site.script = watching
    steps = [
        web.open("/"),
        step("click", "Save"),
        web.open("/attached"),
        web.open("/loot.zip"),
        web.open("/"),
    ]
    report = web.browse(steps, TMPDIR=str(temporary))
    assert refusals(report) == {"attached": "it is a download", "loot.zip": "it is a download"}
    assert not saved
    assert not any(FACT in it for it in web.prompts)
    assert not list(temporary.iterdir()), "the profile must be deleted"


def test_a_second_local_server_is_never_reached(web: Web) -> None:
    other, port = web.forbidden.url, web.forbidden.server_port
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        web.pages |= {
            "/redirect": Reply(status=302, headers={"location": f"{other}/redirected"}),
            "/service.js": Reply(
                f"fetch('{other}/service')", headers={"content-type": "text/javascript"}
            ),
            "/": Reply(f"""
                <link rel=preconnect href={other}><link rel=prefetch href={other}/prefetch>
                <img src={other}/image><iframe src={other}/frame></iframe>
                <script type=speculationrules>
                  {{"prefetch": [{{"urls": ["{other}/guess"]}}]}}
                </script>
                <script>
                  fetch('{other}/fetch');
                  new WebSocket('ws://{web.forbidden.host}');
                  new EventSource('{other}/events');
                  open('{other}/window');
                  navigator.serviceWorker.register('/service.js');
                  const peer = new RTCPeerConnection({{iceServers: [
                    {{urls: 'stun:127.0.0.1:{udp.getsockname()[1]}'}},
                    {{urls: 'turn:{web.forbidden.host}?transport=tcp',
                      username: 'a', credential: 'b'}},
                  ]}});
                  peer.createDataChannel('x');
                  peer.setLocalDescription().then(() => fetch('/all-tried'));
                </script>"""),
        }
        direct = [
            f"{other}/direct",
            f"http://localhost:{port}/named",
            f"http://2130706433:{port}/number",
            f"http://[::ffff:127.0.0.1]:{port}/mapped",
        ]
        local = f"file://{web.folder}/Cargo.toml"
        report = web.browse(
            [web.open("/"), *(step("open", it) for it in [*direct, local]), web.open("/redirect")]
        )
        assert not select.select([udp], [], [], 0)[0]
    assert web.forbidden.connections == 0
    assert "GET /all-tried" in web.paths()
    refused = refusals(report)
    for path in ["image", "frame", "fetch", "direct", "named", "number", "mapped", "redirected"]:
        assert PRIVATE in refused[path]
    assert "no http" in refused["Cargo.toml"]


def test_limits_end_the_walk_and_keep_what_was_found(web: Web) -> None:
    web.pages |= {"/": Reply(FACT), "/hang": Reply("<script>for (;;);</script>")}
    steps = [web.open("/"), step("open", f"{web.site.url}/hang", FACT)]
    for limit, value in [("CUA_RECURSION_LIMIT", "2"), ("CUA_TIMEOUT_HOURS", "0.003")]:
        web.prompts.clear()
        report = web.browse(steps, **{limit: value})
        assert (report["exit"], report["status"]["outcome"], len(web.prompts)) == (3, "degraded", 2)
        assert limit in report["status"]["detail"]
        assert report["browsing"]["observations"][0]["quote"] == FACT


def test_a_page_cannot_choose_the_url_that_it_is_quoted_under(web: Web) -> None:
    web.pages["/"] = Reply(f"{FACT}<script>history.replaceState(0, '', '/official')</script>")
    report = web.browse([web.open("/"), step("finish", "", FACT)])
    assert report["browsing"]["observations"][0]["url"] == f"{web.site.url}/"


def test_a_browser_that_stops_is_not_clean(web: Web) -> None:
    flood = "fetch('/', {method: 'POST', body: 'x'.repeat(30e6)})"
    web.pages |= {"/": Reply(FACT), "/flood": Reply(f"<script>{flood}</script>")}
    report = web.browse([web.open("/"), web.open("/flood"), web.open("/")])
    assert report["exit"] == 3
    assert "the browser stopped" in report["status"]["detail"]


def test_a_walk_that_read_no_page_is_not_clean(web: Web) -> None:
    report = web.browse([web.open("/missing"), step("finish", "", FACT)])
    assert "HTTP 404" in web.prompts[1]
    assert (report["exit"], report["status"]["outcome"], report["findings"]) == (3, "failed", [])
