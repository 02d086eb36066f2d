"""The pages and the report in headless Chromium."""

import math
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from recorded_corpus import ERROR_LINE, REJECTED, write_recorded_corpus
from small_training import fault_at
from used_work_dir import HOSTILE, SAMPLES, SETTINGS, copy_of_used, snapshot

import progsmith
from progsmith.dashboard import app, report, serving, write_report
from progsmith.errors import DivergedError

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
WAIT_MS = 120_000
BOXES = "elements => elements.map(element => element.getBoundingClientRect().toJSON())"
X_RANGE = "chart => chart.layout.xaxis.range"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    return copy_of_used(tmp_path_factory)


@pytest.fixture(scope="module")
def url(used):
    with serving(used.work) as address:
        yield address


@pytest.fixture(scope="module")
def recorded(used):
    return write_recorded_corpus(used.work)


@pytest.fixture(scope="module")
def tab():
    """One for all tests, since the plotting library is slow to load into a new one."""
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        tab = browser.new_page(viewport={"width": 400, "height": 800})
        tab.set_default_timeout(WAIT_MS)
        yield tab
        browser.close()


@pytest.fixture
def page(tab, url):
    """A test fails if its page logs an error, opens a dialog or asks another server."""
    faults = []
    listeners = {
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda r: r.url.startswith((url, "file:")) or faults.append(r.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="module")
def written(used):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "FILES", 1)
        return write_report(used.work, used.root / "report.html", used.samples)


@pytest.fixture
def report_page(page, written):
    assert written.samples == SAMPLES
    if page.url != written.path.as_uri():
        page.goto(written.path.as_uri())
    settle(page)
    return page


def settle(page):
    expect(page.locator(".working")).to_have_count(0)
    expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)
    assert page.locator(".problem").all_inner_texts() == []
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def point_at(page, chart, trace):
    """Move the mouse over the trace's highest point, and return the tooltip."""
    chart.scroll_into_view_if_needed()
    points = chart.locator(".scatterlayer .trace").nth(trace).locator(".point")
    box = min(points.evaluate_all(BOXES), key=lambda box: box["y"])
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return chart.locator(".hovertext")


def zoom_in(page, chart):
    before, area = chart.evaluate(X_RANGE), chart.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.4, area["y"] + area["height"] * 0.4)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.6, area["y"] + area["height"] * 0.6, steps=2)
    page.mouse.up()
    assert chart.evaluate(X_RANGE) != before


def train(used, corpus, changes, progress=lambda *_: None):
    quick = {"work_dir": used.work, "metrics.previews": 0, "training.batch_rows": 32}
    settings = progsmith.Settings().updated(SETTINGS).updated(quick | changes)
    progsmith.train(
        corpus, settings=settings, progress=lambda *at: at[0] == "Training" and progress(*at)
    )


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


def test_a_file_opens_at_its_error_and_back_restores_the_filter(page, url, recorded):
    page.goto(f"{url}corpora/{recorded.digest}")
    settle(page)
    outcome, files = page.get_by_label("Outcome"), page.locator("#file-table .path")
    everything = files.count()
    outcome.select_option("rejected")
    expect(files).to_have_count(len(REJECTED))
    page.go_back()
    expect(files).to_have_count(everything)
    expect(outcome).to_have_value("")

    files.get_by_role("link", name="long.cl").click()
    settle(page)
    line = page.locator(f"[data-line='{ERROR_LINE}'][data-error]")
    expect(line).to_have_text("int y = faraway;")
    expect(line).to_be_in_viewport()
    page.locator("pre").evaluate("box => box.scrollTo(0, 0)")
    expect(line).not_to_be_in_viewport()
    page.get_by_role("link", name=f"Line {ERROR_LINE}").click()
    expect(line).to_be_in_viewport()


def test_a_point_of_the_corpus_leads_to_its_program(page, url, used):
    page.goto(f"{url}samples/{used.only('samples').stem}/features")
    settle(page)
    chart = page.locator("#feature-0")
    chart.locator(".legendtoggle").nth(1).click()  # The samples lie on top.
    expect(chart.locator(".scatterlayer .trace")).to_have_count(1)
    tooltip = point_at(page, chart, 0)
    expect(tooltip).to_contain_text(re.compile(r"Global memory accesses: \d+Operations: \d+"))
    name = tooltip.text_content().split()[0]
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h4", has_text="Normalised")).to_have_text(f"Normalised {name}")


def test_a_live_run_grows_is_rolled_back_and_finishes(page, url, used, monkeypatch):
    monkeypatch.setattr(app, "LIVE_REFRESH_MS", 200)
    chart, zooms = page.locator("#curve-1"), []

    def poison(network):
        # Training waits here, in its second epoch.
        page.goto(url)
        page.locator("tr:has(.badge.busy) a").click()
        expect(page.locator("h1")).to_contain_text("training")
        settle(page)
        expect(chart.locator(".legendtext")).to_have_text(["Training", "Validation"])
        zoom_in(page, chart)
        zooms.append(chart.evaluate(X_RANGE))
        network.head.weight.data.fill_(math.nan)

    with fault_at(14, poison) as progress:
        train(used, used.root / "kernels", {"training.epochs": 3}, progress)
    expect(page.locator("h1")).to_contain_text("finished")
    expect(page.locator("#training")).to_contain_text("went back to its last good state")
    expect(page.locator("#epoch-table tr")).to_have_count(1 + 3)
    expect(chart.locator(".legendtext")).to_contain_text(["Divergence", "Loss not finite"])
    assert [chart.evaluate(X_RANGE)] == zooms
    chart.locator(".nsewdrag").first.dblclick()
    expect(chart.locator(".scatterlayer .trace").first.locator(".js-line")).to_have_count(2)
    expect(chart.locator(".shapelayer path")).to_have_count(1)


def test_a_run_that_gave_up_says_so_and_its_report_has_the_rejected_files(
    page, url, used, recorded, monkeypatch
):
    monkeypatch.setattr(report, "FILES", 0)
    with pytest.raises(DivergedError):
        train(used, recorded.path, {"training.learning_rate": 1e9, "training.retries": 1})
    written = write_report(used.work, used.root / "diverged.html")
    for address in (f"{url}models/{written.run}", written.path.as_uri()):
        page.goto(address)
        settle(page)
        expect(page.locator(".badge.bad", has_text="step")).to_have_count(2)
        expect(page.get_by_text("Training gave up.")).to_have_count(1)
        ticks = page.locator("#curve-1 .ytick").all_text_contents()
        assert len(ticks) > 1 and all(math.isfinite(float(t.replace("\u2212", "-"))) for t in ticks)

    names = page.locator("#rejected summary").all_text_contents()
    assert sorted(name.split()[0] for name in names) == [f"old/{name}" for name in REJECTED]
    expect(page.locator("#rejected [data-error]").first).to_be_visible()
    page.get_by_role("link", name=f"long.cl:{ERROR_LINE}").click()
    expect(page.locator(f"[data-line='{ERROR_LINE}'][data-error]")).to_be_in_viewport()


def test_a_report_searches_only_the_programs_and_shows_the_match(report_page):
    page = report_page
    shown, search = page.locator(".sample:visible"), page.get_by_role("searchbox")
    expect(shown).to_have_count(10)
    for heading in ("not run", "tokens", "alike"):
        search.fill(heading)
        expect(shown).to_have_count(0)
    search.fill(f" {HOSTILE.upper()} ")
    expect(shown).to_have_count(1)
    assert "".join(shown.locator("mark").all_text_contents()) == HOSTILE
    search.fill("barrier(")
    shown.first.locator("pre").first.scroll_into_view_if_needed()
    expect(shown.first.locator("mark").first).to_be_in_viewport()


def test_a_reports_plots_open_programs_keep_their_ticks_and_can_be_read(report_page, used):
    page = report_page
    chart = page.locator("#feature-1-0")
    legend = chart.locator(".legendtext").all_text_contents()
    assert legend == ["Corpus (41 of 41)", f"Samples ({SAMPLES} of {SAMPLES})"]
    tooltip = point_at(page, chart, 1)
    expect(tooltip).to_contain_text("Operations: ")
    name = re.match(r"\d+\.cl", tooltip.text_content())[0]
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert page.locator("dialog pre").text_content() == (used.samples / name).read_text()
    page.get_by_role("button", name="Close").click()

    for _ in range(3):
        page.wait_for_timeout(350)  # or it would be a double click
        zoom_in(page, chart)
        for axis in "xy":
            expect(chart.locator(f".{axis}tick").first).to_have_text(re.compile(r"^\d+$"))

    for histogram in page.locator(".small .chart").all():
        bars = histogram.locator(".bars .point path").evaluate_all(BOXES)
        labels = histogram.locator(".ytick text").evaluate_all(BOXES)
        assert max(bar["width"] for bar in bars) > max(label["width"] for label in labels)
        assert len(labels) * 2 == len(bars)
