"""The pages and the report in headless Chromium."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright
from used_work_dir import HOSTILE, SAMPLES, copy_of_used, snapshot

from progsmith.dashboard import app, report, serving, write_report
from progsmith.metrics.sqlite import SQLiteChannel
from progsmith.store import exclusive

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
WAIT_MS = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    return copy_of_used(tmp_path_factory)


@pytest.fixture(scope="module")
def url(used):
    with serving(used.work) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, url):
    """A test fails if its page logs an error, opens a dialog or asks another server."""
    page, faults = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.set_default_timeout(WAIT_MS)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith((url, "file:")) or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


def settle(page):
    expect(page.locator(".working")).to_have_count(0)
    expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)
    assert page.locator(".problem").all_inner_texts() == []
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_hostile_text_stays_text_and_nothing_is_written(page, url, used):
    before = snapshot(used.root)
    page.goto(url)
    settle(page)
    page.get_by_role("link", name="programs").click()
    page.get_by_role("searchbox").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator(".sample")).to_have_count(1)
    settle(page)
    assert "".join(page.locator("mark").all_text_contents()) == HOSTILE
    assert HOSTILE in page.locator(".neighbour pre").text_content()

    page.locator(".neighbour a").click()
    expect(page.locator("h1")).to_contain_text("<img src=x>.cl")
    settle(page)
    source, normalised = page.locator("pre").all_text_contents()
    tokens = "".join(page.locator("section .tokens span").all_text_contents()).replace("·", " ")
    assert HOSTILE in source and HOSTILE in normalised and HOSTILE in tokens

    page.locator(".kind a").click()
    expect(page.locator("#files")).to_contain_text("<img src=x>.cl")
    settle(page)
    assert snapshot(used.root) == before


def test_a_live_curve_grows_and_nan_is_a_gap(page, url, used, monkeypatch):
    monkeypatch.setattr(app, "LIVE_REFRESH_MS", 300)
    run = used.only("training")
    (run / "run.json").write_text((run / "run.json").read_text().replace("finished", "training"))
    segments = page.locator("#curve-1 .scatterlayer .trace").first.locator("path.js-line")
    with exclusive(run, "this run"), closing(SQLiteChannel(run)) as channel:
        page.goto(f"{url}models/{run.name}")
        settle(page)
        expect(segments).to_have_count(2)
        expect(page.locator("#curve-1 .shapelayer path")).to_have_count(1)
        for step, loss in enumerate([float("nan"), 2, 1], 100):
            channel.scalars("train", step, {"loss": loss})
        channel.flush()
        expect(segments).to_have_count(3)


def test_a_report_works_offline(page, used, monkeypatch):
    monkeypatch.setattr(report, "FILES", 2)
    written = write_report(used.work, used.root / "report.html")
    assert (written.run, written.samples) == (used.only("training").name, SAMPLES)
    page.goto(written.path.as_uri())
    settle(page)
    legend = page.locator("#feature-1-0 .legendtext").all_text_contents()
    assert legend == ["Corpus (41 of 41)", f"Samples ({SAMPLES} of {SAMPLES})"]
    expect(page.locator(".sample:visible")).to_have_count(10)
    page.get_by_role("searchbox").fill("onerror")
    expect(page.locator(".sample:visible pre").first).to_contain_text(HOSTILE)
    expect(page.locator(".sample:visible")).to_have_count(1)
