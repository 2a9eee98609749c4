"""The dashboard of `ares serve`, in the system's Chromium."""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Dialog, Locator, Page, expect

from servers import Reply, Request, serving
from service import PATIENCE_SECONDS, Client, Service, archive, running_service
from support import ROOT, SAFE, UNSIGNED, VAULT, program, write
from test_html import WITH_LEAD
from test_html import browser as browser

MARKUP = "\"'></article></title></style><script>document.title='ran'</script><img src=x>"

ANSWERS = {
    "heuristic": {"observations": []},
    "architect": {"argument": "Nothing bounds it.", "claims": [], "links": [], "alternatives": []},
    "skeptic": {"argument": MARKUP, "claims": [], "links": [], "alternatives": []},
    "narrator": {"verdict": "unresolved", "text": "The facts do not settle it."},
    "summary": {"summary": "Start with ARES-001."},
}

# Chromium logs the refusals and outages that the tests bring about, and advice on password fields.
HARMLESS = r"status of 40[0-4]|net::ERR_INTERNET_DISCONNECTED|^\[DOM\] Password"

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@dataclass
class Model:
    """Holds back the answer to each task that has a gate, until that is set."""

    gates: dict[str, threading.Event] = field(default_factory=dict)
    price: dict[str, float] = field(default_factory=lambda: {"cost": 0.01})

    def __call__(self, request: Request) -> Reply:
        if request.path != "/chat/completions":
            return Reply(status=400)
        system = request.json()["messages"][0]["content"]
        prompts = {task: (ROOT / f"prompts/{task}.md").read_text() for task in ANSWERS}
        task = next(task for task, text in prompts.items() if text.splitlines()[0] in system)
        if task in self.gates:
            self.gates[task].wait(PATIENCE_SECONDS)
        message = {"role": "assistant", "content": json.dumps(ANSWERS[task])}
        body = {
            "choices": [{"finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10} | self.price,
        }
        return Reply(json.dumps(body), headers={"content-type": "application/json"})

    def hold(self, task: str) -> threading.Event:
        return self.gates.setdefault(task, threading.Event())


@pytest.fixture
def model() -> Model:
    return Model()


@pytest.fixture
def service(model: Model, tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Service]:
    with serving(model) as server:
        env = dict.fromkeys(["OPENROUTER_BASE_URL", "EXA_MCP_URL", "SOLANA_RPC_URL"], server.url)
        env |= {"OPENROUTER_API_KEY": "sk-test-5f3a9c1e7b"} | getattr(request, "param", {})
        with running_service(tmp_path / "service", port=0, **env) as service:
            yield service


@pytest.fixture
def client(service: Service) -> Client:
    return service.client("acme")


@pytest.fixture
def visitor(browser: Browser, service: Service) -> Iterator[Page]:
    """Fails the test if a script throws, or a page tries what its policy forbids."""
    complaints: list[str] = []
    with browser.new_context(base_url=f"http://{service.host}") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        yield page
    assert [it for it in complaints if not re.search(HARMLESS, it)] == []


@pytest.fixture
def page(visitor: Page, client: Client) -> Page:
    visitor.goto("/sign-in")
    sign_in(visitor, client.token)
    expect(visitor.locator(".bar")).to_be_visible()
    return visitor


def sign_in(page: Page, token: str | None) -> None:
    page.get_by_label("Token").fill(token or "")
    press(page, "Sign in")


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name).click()


def audited(client: Client, folder: Path, **options: str) -> str:
    """Gives the address of its page."""
    return f"/audits/{client.ended(client.submit(folder, **options))['id']}"


def decide(finding: Locator, decision: str, reason: str) -> None:
    finding.get_by_label("Decision").select_option(decision)
    finding.get_by_label("Reason").fill(reason)
    press(finding, "Record")
    expect(finding.locator(".triage p")).to_contain_text(reason)


def assert_fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_signing_in_and_out(visitor: Page, client: Client) -> None:
    visitor.goto("/")
    sign_in(visitor, "ares_wrong")
    expect(visitor.get_by_role("alert")).to_contain_text("unknown")
    assert visitor.context.cookies() == []

    sign_in(visitor, f" {client.token} ")
    expect(visitor.locator("main")).to_contain_text("no audits yet")
    [cookie] = visitor.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert cookie["expires"] > 0
    assert cookie["value"] not in visitor.url + visitor.content()

    press(visitor, "Sign out")
    expect(visitor.get_by_label("Token")).to_be_visible()
    assert visitor.context.cookies() == []
    visitor.go_back()
    expect(visitor.get_by_label("Token")).to_be_visible()


@pytest.mark.slow
def test_a_link_from_another_site_leads_to_its_audit(
    visitor: Page, client: Client, tmp_path: Path
) -> None:
    link = f"http://{client.host}{audited(client, program(tmp_path / 'till', SAFE))}"
    with serving(lambda _: Reply(f'<a href="{link}">Look</a>')) as chat:
        for is_signed_in in [False, True]:
            # Another port is not another site, but another name is.
            visitor.goto(f"http://localhost:{chat.server_port}")
            visitor.get_by_text("Look").click()
            if not is_signed_in:
                sign_in(visitor, client.token)
            expect(visitor.locator("#findings")).to_be_visible()


@pytest.mark.slow
def test_an_open_page_notices_an_outage_and_a_revoked_token(
    page: Page, service: Service, client: Client, model: Model, tmp_path: Path
) -> None:
    model.hold("heuristic")
    client.submit(program(tmp_path / "till", SAFE), llm="true")
    page.reload()
    page.context.set_offline(True)
    expect(page.locator(".stale")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator(".stale")).to_have_count(0)

    for token in json.loads(service.ares("token", "list", "--format=json"))["tokens"]:
        service.ares("token", "revoke", token["id"])
    expect(page.get_by_label("Token")).to_be_visible()
    sign_in(page, client.token)
    expect(page.get_by_role("alert")).to_contain_text("revoked")


def test_an_upload_leads_to_its_findings_and_map(page: Page, tmp_path: Path) -> None:
    upload = write(tmp_path / "vault.tar.gz", "not an archive")
    page.get_by_label("Archive").set_input_files(upload)
    press(page, "Submit")
    expect(page.locator("output")).to_contain_text("the archive cannot be used")

    upload.write_bytes(archive(VAULT))
    page.get_by_label("Archive").set_input_files(upload)
    press(page, "Submit")
    marked = page.locator("article.c-missing-signer .marked")
    expect(marked.first).to_have_text("admin")
    names = set(page.locator("#map svg .instruction text").all_text_contents())
    assert names == {file.stem for file in VAULT.rglob("instructions/*.rs")} - {"mod"}
    links = page.locator(".status a").all()
    assert len(links) == 6
    assert all(page.request.get(link.get_attribute("href") or "").ok for link in links)
    critical = page.locator("article.s-critical").count()
    page.get_by_label("critical").uncheck()
    expect(marked.first).to_be_hidden()
    assert_fits_a_phone(page)

    page.get_by_role("link", name="ares audits").click()
    expect(page.get_by_role("link", name="vault", exact=True)).to_be_visible()
    expect(page.locator("tbody tr")).to_contain_text(f"complete {critical} critical")
    assert_fits_a_phone(page)


@pytest.mark.slow
def test_the_form_hands_on_its_options(page: Page, client: Client) -> None:
    page.get_by_label("git URL").fill(f"http://{client.host}/till.git")
    press(page, "Submit")
    expect(page.locator("output")).to_contain_text("`git_url` cannot be used")

    address = "Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS"
    page.get_by_label("git URL").clear()
    page.get_by_label("Address").fill(f" {address} ")
    page.get_by_label("Disregard").check()
    press(page, "Submit")
    # The scripted cluster refuses every call.
    expect(page.locator(".status .badge")).to_have_text("incomplete")
    options = client.get(f"{page.url.split(client.host)[1]}/record")["options"]
    assert {name: value for name, value in options.items() if value} == {
        "program": address,
        "no_ignores": True,
    }


def test_a_model_is_followed_stopped_and_resumed(page: Page, model: Model, tmp_path: Path) -> None:
    reading, arguing, doubting = map(model.hold, ["heuristic", "architect", "skeptic"])
    upload = tmp_path / "till.tgz"
    upload.write_bytes(archive(program(tmp_path / "till", WITH_LEAD)))
    page.get_by_label("Archive").set_input_files(upload)
    page.get_by_label("Ask a model").check()
    press(page, "Submit")
    running, cost = page.locator(".phases .running"), page.locator(".cost")
    # With a list it waits while several phases run at once.
    expect(running).to_have_text(["research"])
    expect(cost).to_have_text("no model calls")
    stop = page.get_by_role("button", name="Stop")
    stop.focus()
    reading.set()
    expect(running).to_have_text(["debate"])
    expect(cost).to_have_text("$0.0100 in 1 call")
    expect(stop).to_be_focused()

    page.goto("/")
    expect(page.locator("tbody tr")).to_contain_text("running debate")
    arguing.set()
    expect(cost).to_have_text("$0.0200 in 2 calls")

    page.get_by_role("link", name="till").click()
    stop.click()
    expect(page.locator(".status .badge")).to_have_text("stopped")
    expect(running).to_have_count(0)
    press(page, "Resume")
    expect(running).to_have_text(["debate"])
    doubting.set()
    page.get_by_text("Debate", exact=True).click()
    for speech in ["Nothing bounds it.", MARKUP, "Judge: unresolved"]:
        expect(page.locator("article details")).to_contain_text(speech)
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_an_unknown_cost_is_not_shown_as_nothing(
    page: Page, client: Client, model: Model, tmp_path: Path
) -> None:
    model.price = {}
    page.goto(audited(client, program(tmp_path / "till", SAFE), llm="true"))
    expect(page.locator(".cost")).to_contain_text("of unknown cost")


def test_triage_lasts_for_the_project(page: Page, client: Client, tmp_path: Path) -> None:
    till = program(tmp_path / "till", WITH_LEAD)
    page.goto(audited(client, till, project="till"))
    first, second = page.locator("article").all()
    second.get_by_label("Reason").fill("A draft")
    decide(first, "confirmed", "Anyone can set it.")
    decide(first, "accepted", "It is never deployed.")
    expect(second.get_by_label("Reason")).to_have_value("A draft")
    expect(page.locator(".index .badge")).to_have_text(["accepted risk"])
    page.reload()
    expect(page.locator(".triage p")).to_contain_text(["accepted risk It is never deployed. acme"])

    page.goto(audited(client, till, project="till"))
    expect(first.locator(".triage p")).to_contain_text("in another audit")
    expect(page.locator(".index .badge")).to_have_text(["accepted risk"])
    page.goto(audited(client, till, project="other"))
    assert page.locator(".triage p").count() == 0


def test_text_from_users_stays_text(visitor: Page, service: Service, tmp_path: Path) -> None:
    page, long = visitor, MARKUP + "w" * 100
    token = service.ares("token", "create", "--name", long)
    client = Client(service.host, token)
    folder = '<body><article id="ARES-001"><img src=x>`<img src=y>'
    comment = f"// {MARKUP} Content-Security-Policy"
    source = UNSIGNED.replace("UncheckedAccount<'info>,", f"UncheckedAccount<'info>, {comment}")
    program(tmp_path / "good/programs" / folder, source, MARKUP.replace('"', '\\"'))
    write(program(tmp_path / "bad", SAFE) / "ares.toml", f"{json.dumps(MARKUP)} = 1")
    good, bad = (audited(client, tmp_path / name, project=long) for name in ["good", "bad"])

    def assert_shown(selector: str, text: str) -> None:
        expect(page.locator(selector).first).to_contain_text(text)
        assert page.locator("img, script:not([src='/dashboard.js'])").count() == 0
        assert_fits_a_phone(page)

    page.goto("/")
    sign_in(page, token)
    assert_shown("#visitor", long)
    assert_shown(".audits a", long)
    page.goto(bad)
    assert_shown(".warning", MARKUP)
    assert page.title() == f"{long} · ares"
    page.goto(good)
    decide(page.locator("article"), "false", long)
    assert_shown(".status", long)
    assert_shown("article .place", folder)
    assert_shown("article pre", comment)
    assert_shown("#map h3", MARKUP)


def test_a_form_on_another_origin_is_refused(page: Page, client: Client, tmp_path: Path) -> None:
    audit = audited(client, program(tmp_path / "till", SAFE + "mod absent;"))
    before = client.get(audit)

    def form(request: Request) -> Reply:
        return Reply(f"""<form method="post" action="http://{client.host}{request.path}">
            <input name="token" value="{client.token}"><button>Win</button></form>""")

    with serving(form) as other:
        for path in [f"/api/v1{audit}/resume", "/sign-out", "/sign-in"]:
            page.goto(other.url + path)
            with page.expect_navigation() as arrival:
                press(page, "Win")
            assert arrival.value.status == 403
    assert client.get(audit) == before
    assert len(page.context.cookies()) == 1


def test_another_accounts_audit_is_not_shown(page: Page, service: Service, tmp_path: Path) -> None:
    theirs = audited(service.client("rival"), program(tmp_path / "till", SAFE), project="secret")
    page.reload()
    expect(page.locator("main")).to_contain_text("no audits yet")
    pages = set()
    for path in [theirs, "/audits/0123456789ab"]:
        response = page.goto(path)
        assert response
        assert response.status == 404
        pages.add(page.content())
    assert len(pages) == 1
    expect(page.get_by_role("alert")).to_contain_text("no such audit")


def test_only_a_complete_audit_looks_clean(page: Page, client: Client, tmp_path: Path) -> None:
    program(tmp_path / "complete", SAFE)
    program(tmp_path / "incomplete", SAFE + "mod absent;")
    write(program(tmp_path / "failed", SAFE) / "ares.toml", "nonsense = 1")
    for state, warnings, listed in [
        ("complete", [], "no findings"),
        ("incomplete", ["This audit is incomplete"], "not all was checked"),
        ("failed", ["unknown field nonsense"], "no report"),
    ]:
        page.goto(audited(client, tmp_path / state))
        expect(page.locator(".status .badge")).to_have_text(state)
        expect(page.get_by_role("alert")).to_have_text([re.compile(it) for it in warnings])
        assert page.locator("#findings").count() == (state != "failed")
        page.goto("/")
        expect(page.locator("tbody tr").first).to_contain_text(f"{state} {listed}")


@pytest.mark.slow
@pytest.mark.parametrize("service", [{"BILLING_ENABLED": "true"}], indirect=True, ids=["billed"])
def test_an_unpaid_audit_shows_no_result(page: Page, service: Service, tmp_path: Path) -> None:
    upload = tmp_path / "till.tgz"
    upload.write_bytes(archive(program(tmp_path / "till", UNSIGNED)))
    page.get_by_label("Archive").set_input_files(upload)
    warnings: list[str] = []

    def read(dialog: Dialog) -> None:
        warnings.append(dialog.message)
        dialog.accept()

    page.on("dialog", read)
    press(page, "Submit")
    expect(page.locator(".status .badge")).to_have_text("unpaid")
    expect(page.get_by_role("alert")).to_contain_text("withheld")
    assert "will be withheld" in warnings[0]
    assert "keeper" not in page.content()
    page.goto("/")
    expect(page.locator("tbody tr")).to_contain_text("unpaid no report")

    service.ares("credits", "--account", "acme", "grant", "10")
    page.get_by_role("link", name="till").click()
    press(page, "Resume")
    expect(page.locator("article")).to_contain_text("keeper")
    expect(page.locator("#visitor")).to_contain_text("9 credits left")
