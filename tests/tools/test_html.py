"""`--format html`, in the system's Chromium."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from support import ARES, UNSIGNED, VAULT, program, run, succeed

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# A quotient may be back in range, so its cast is only a lead.
WITH_LEAD = UNSIGNED.replace("fee: u16)", "fee: u64)").replace("= fee;", "= (fee / 100) as u16;")


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "put chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test if the report asks for anything, or tries what its own policy forbids."""
    requests: list[str] = []
    complaints: list[str] = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        yield page
        assert (requests, complaints) == ([page.url], [])


def show(page: Page, target: Path, folder: Path) -> None:
    report = folder / "report.html"
    result = run(ARES, "audit", target, "--format=html", "--output", report)
    assert result.returncode == 1, result.stderr
    page.goto(report.as_uri())


def shown(page: Page) -> list[str]:
    """The findings in view, which the index must agree with."""
    ids = [it.get_attribute("id") or "" for it in page.locator("article:visible").all()]
    assert page.locator(".index tr:visible a").all_inner_texts() == ids
    return ids


def test_the_filters_need_no_script(page: Page, tmp_path: Path) -> None:
    target = tmp_path / "programs"
    shutil.copytree(VAULT, target / "vault")
    program(target / "till", WITH_LEAD)
    findings = json.loads(run(ARES, "audit", target, "--format=json").stdout)["findings"]
    supported = [it for it in findings if it["verdict"] == "supported"]
    leads = [it["id"] for it in findings if it["verdict"] == "unresolved"]
    everything = [it["id"] for it in supported]

    def where(key: str, value: str) -> list[str]:
        some = [it["id"] for it in supported if it[key] == value]
        assert 0 < len(some) < len(supported)
        return some

    show(page, target, tmp_path)
    assert page.locator("script").count() == 0
    assert shown(page) == everything

    page.get_by_label("critical").uncheck()
    assert shown(page) == [it for it in everything if it not in where("severity", "critical")]
    page.get_by_label("critical").check()

    page.get_by_label("Class").select_option("missing-signer")
    assert shown(page) == where("class", "missing-signer")
    page.get_by_label("Class").select_option("")

    page.locator("#program").select_option(label="till")
    assert shown(page) == where("program", "till")
    page.locator("#program").select_option("")

    page.get_by_label("leads").check()
    assert leads
    assert shown(page) == everything + leads


def test_the_witness_path_is_marked(page: Page, tmp_path: Path) -> None:
    show(page, VAULT, tmp_path)
    steps = page.locator("article.c-missing-signer .witness li").all()
    marked = ["".join(step.locator(".marked").all_inner_texts()) for step in steps]
    assert "admin" in marked[0]
    assert len(marked) > 1
    assert all(marked)
    mark = steps[0].locator(".marked").first
    assert mark.evaluate("it => it.closest('.row').dataset.line") == "13"
    assert mark.evaluate("it => getComputedStyle(it).backgroundColor") != "rgba(0, 0, 0, 0)"


def test_the_account_map_is_drawn(page: Page, tmp_path: Path) -> None:
    show(page, VAULT, tmp_path)
    names = set(page.locator("#map svg .instruction text").all_text_contents())
    assert names == {file.stem for file in VAULT.rglob("instructions/*.rs")} - {"mod"}
    for picture in page.locator("#map svg").all():
        lengths = picture.locator("path").evaluate_all("all => all.map(it => it.getTotalLength())")
        assert min(lengths) > 0
        for node in picture.locator("g").all():
            box, label = node.locator("rect").bounding_box(), node.locator("text").bounding_box()
            assert box
            assert label
            assert box["x"] < label["x"] < label["x"] + label["width"] < box["x"] + box["width"]


def test_text_from_the_target_stays_text(page: Page, tmp_path: Path) -> None:
    markup = "</pre></svg></title><script>document.title='ran'</script><img src=x>"
    folder = "\"'><img src=x>`<img src=y>"
    seeds = f'has_one = keeper, seeds = [b"{markup}"], bump'
    source = UNSIGNED.replace("has_one = keeper", seeds)
    source = source.replace("UncheckedAccount<'info>,", f"UncheckedAccount<'info>, // {markup}")
    target = tmp_path / "programs"
    program(target / folder, source, markup)
    program(target / "excused", f"// ares: ignore[unsafe-cast] {markup}\n{UNSIGNED}mod absent;")
    show(page, target, tmp_path)
    assert page.locator("script, img").count() == 0
    assert page.title().startswith("Security audit")
    assert f"// {markup}" in "".join(page.locator("article pre").all_inner_texts())
    assert f"{folder}/src/lib.rs" in "".join(page.locator("article .place").all_inner_texts())
    assert markup in page.locator("#map h3").all_inner_texts()
    assert markup in "".join(page.locator("#map details").all_text_contents())


def test_the_pdf_holds_the_findings(page: Page, tmp_path: Path) -> None:
    show(page, VAULT, tmp_path)
    page.pdf(path=tmp_path / "report.pdf")
    text = "".join(succeed("pdftotext", "-raw", tmp_path / "report.pdf", "-").split())
    findings = json.loads(run(ARES, "audit", VAULT, "--format=json").stdout)["findings"]
    supported = [it for it in findings if it["verdict"] == "supported"]
    assert supported
    for finding in supported:
        for part in ["id", "title", "fix"]:
            assert "".join(finding[part].replace("`", "").split()) in text
    assert "Accountmap" in text
    assert "Allclasses" not in text
