import html
import json
import math
import re
import shutil
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing
from urllib.request import urlopen

import psutil
import pytest
from cli_process import command
from used_work_dir import HOSTILE, NAN_STEP, SAMPLES, SWEEP, copy_of_used, snapshot

import progsmith
from progsmith.dashboard import app, serving, write_report
from progsmith.dashboard.background import Background, Deadline
from progsmith.dashboard.catalog import Catalog
from progsmith.dashboard.charts import MOST_POINTS, loss_chart, thinned
from progsmith.dashboard.curves import Curves
from progsmith.dashboard.highlighting import highlight
from progsmith.errors import SettingsError
from progsmith.store import exclusive
from progsmith.workers import MachineError


@pytest.fixture
def used(tmp_path_factory):
    return copy_of_used(tmp_path_factory)


@pytest.fixture
def client(used, monkeypatch):
    monkeypatch.setattr(app, "DEADLINE_SECONDS", None)
    with Catalog(used.work) as catalog:
        yield app.create_app(catalog).test_client()


def shown(client, address):
    response = client.get(address, follow_redirects=True)
    assert response.status_code == 200, response.text
    return text_of(response.text)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def listed(client, used, arguments=""):
    page = client.get(f"/samples/{used.only('samples').stem}?{arguments}").text
    return [int(number) for number in re.findall(r">(\d{6})\.cl</a>", page)]


def figures(markup):
    return [json.loads(html.unescape(f)) for f in re.findall(r'data-figure="([^"]*)"', markup)]


def test_a_corpus_shows_its_rejections_and_finds_files_by_cause(client, used):
    corpus = progsmith.Corpus.open(used.only("corpora"))
    [group], address = corpus.summary.rejections, f"/corpora/{corpus.digest}"
    assert group.example in shown(client, address)
    page = client.get(address, query_string={"cause": group.cause}).text
    [(file, name)] = re.findall(r'href="([^"]*/files/\d+)">([^<]*)', page)
    assert name == "kernels/broken.cl"
    assert "a[0] = ;" in shown(client, file)


def test_a_model_shows_gaps_divergences_settings_and_each_epochs_previews(client, used):
    address = f"/models/{used.only('training').name}"
    page = client.get(address).text
    training, validation, divergence = figures(page)[0]["data"]
    assert [x for x, y in zip(training["x"], training["y"], strict=True) if y is None] == [NAN_STEP]
    assert divergence["x"] == [NAN_STEP]
    assert "<img" not in divergence["text"][0]
    assert "training.batch_rows64" in text_of(page)
    assert "Previews after epoch 2" in page
    assert "Previews after epoch 1" in shown(client, f"{address}?step={validation['x'][0]}")


def test_a_run_is_live_only_while_its_lock_is_held(client, used):
    run = used.only("training")
    (run / "run.json").write_text((run / "run.json").read_text().replace("finished", "training"))
    with exclusive(run, "this run"):
        assert 'data-refresh="0"' not in client.get(f"/models/{run.name}").text
    assert "interrupted" in shown(client, f"/models/{run.name}")


def test_a_sweep_ranks_its_trials(client):
    page = client.get(f"/sweeps/{SWEEP}").text
    assert re.findall(r">Trial (\d)<", page) == ["2", "0", "1"]
    assert HOSTILE in text_of(page) and "<img" not in page
    assert figures(page)[-1]["data"][0]["y"] == [3.5, 2.5]
    assert "lstm 1 x 16" in shown(client, f"/models/{SWEEP}-0002")


def test_samples_are_paged_searched_and_sorted(client, used):
    texts = {int(path.stem): path.read_text() for path in used.samples.glob("*.cl")}
    matching = sorted(number for number, text in texts.items() if "barrier(clk" in text.lower())
    assert 0 < len(matching) <= 10
    assert listed(client, used, "q=BARRIER(clk") == matching
    assert listed(client, used, "page=2") == list(range(11, 21))
    assert listed(client, used, "page=99") == list(range(21, SAMPLES + 1))
    assert listed(client, used, "order=similar")[:2] == [SAMPLES, SAMPLES - 1]
    assert listed(client, used, "order=large")[0] == max(texts, key=lambda n: len(texts[n]))
    assert listed(client, used, "q=%25'--") == []


def test_the_search_follows_a_folder_that_grows_or_is_written_afresh(client, used):
    manifest = used.samples / "manifest.jsonl"
    lines = manifest.read_text().splitlines(keepends=True)
    for kept, numbers in [(lines[:2], [1, 2]), (lines[:3], [1, 2, 3]), (lines[4:8], [5, 6, 7, 8])]:
        manifest.write_text("".join(kept) + '{"file": "half')
        assert listed(client, used, "q=kernel") == numbers


def test_the_search_follows_edits_and_shows_a_match_far_into_a_file(client, used):
    address = f"/samples/{used.only('samples').stem}"
    assert listed(client, used, "q=+zebra+") == []
    assert "edited" not in shown(client, address)
    with (used.samples / "000007.cl").open("a") as file:
        file.write("// padding\n" * 1000 + "int zebra;\n")
    assert listed(client, used, "q=+zebra+") == [7]
    page = client.get(f"{address}?q=zebra").text
    assert "<mark>zebra</mark>" in page and "edited" in page
    (used.samples / "000007.cl").unlink()
    assert listed(client, used, "q=zebra") == []


def test_a_run_outcome_leads_to_its_line_and_is_counted_among_the_matches(client, used):
    rows = ["file,outcome,detail", "000003.cl,CL_ERROR,line 2: no good", "gone.cl,CL_ERROR,"]
    (used.samples / "drive.csv").write_text("\n".join(rows) + "\n")
    address = f"/samples/{used.only('samples').stem}"
    assert 'data-line="2" data-error="line 2: no good"' in client.get(f"{address}/3").text
    for query, tallies in [("", ["PASS 2", "CL_ERROR 1"]), ("000002", ["PASS 1"])]:
        assert re.findall(r"(?:PASS|CL_ERROR) \d", shown(client, f"{address}?q={query}")) == tallies


def test_outcomes_come_from_the_manifest_and_from_drive(client, used):
    rows = ["file,outcome", "x/000002.cl,PASS", "x/000002.cl,TIMEOUT", "000003.cl,PASS", "0000"]
    (used.samples / "drive.csv").write_text("\r\n".join(rows), "utf-16")
    assert listed(client, used, "outcome=PASS") == [1, 3]
    assert listed(client, used, "outcome=TIMEOUT") == [2]


def test_a_folder_without_a_note_still_finds_its_neighbours(used, monkeypatch):
    monkeypatch.setattr(app, "DEADLINE_SECONDS", None)
    moved = used.samples.rename(used.root / "moved")
    with Catalog(used.work, [moved]) as catalog:
        name = next(iter(catalog.folders()))
        page = shown(app.create_app(catalog).test_client(), f"/samples/{name}/5")
    assert page.count((moved / "000005.cl").read_text()) == 2


def test_a_manifest_cannot_make_a_page_show_other_files(client, used):
    (used.root / "private").write_text("not for the page")
    manifest = used.samples / "manifest.jsonl"
    manifest.write_text(manifest.read_text().replace("000001.cl", "../private"))
    (used.samples / "000002.cl").unlink()
    (used.samples / "000002.cl").symlink_to("../private")
    page = shown(client, f"/samples/{used.only('samples').stem}")
    assert "not for the page" not in page
    assert "outside its folder" in page and "it is a link" in page


@pytest.mark.parametrize(
    ("file", "page"),
    [
        ("work/corpora/*/corpus.json", "corpora"),
        ("work/corpora/*/programs.jsonl", "corpora"),
        ("work/training/*/run.json", "training"),
        ("work/training/*/metrics.sqlite", "training"),
        ("work/sweeps/*/trials/0000/trial.json", "sweeps"),
        ("work/samples/*.json", "samples"),
        ("programs/manifest.jsonl", "samples"),
    ],
)
def test_a_damaged_file_is_named_on_its_page(client, used, file, page):
    [path] = used.root.glob(file)
    path.write_bytes(path.read_bytes()[:50] + b"\xff\n")
    address = f"/{page.replace('training', 'models')}/{used.only(page).stem}"
    assert path.name in shown(client, address)
    assert "Models" in shown(client, "/")


def test_metrics_that_a_killed_writer_left_are_read_without_changing_them(client, used):
    run = used.only("training")
    shutil.copy(run / "metrics.sqlite", used.root)
    with closing(sqlite3.connect(used.root / "metrics.sqlite")) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("DELETE FROM scalars")
        database.execute("INSERT INTO texts VALUES ('', 0, '', zeroblob(500000), 0)")
        for path in used.root.glob("metrics.sqlite*"):
            shutil.copy(path, run)
    before = snapshot(run)
    assert figures(client.get(f"/models/{run.name}").text)[0]["data"][0]["name"] == "Training"
    assert snapshot(run) == before


def test_only_reading_requests_to_localhost_are_answered(client):
    assert client.get("/", headers={"Host": "localhost:9000"}).status_code == 200
    assert client.get("/", headers={"Host": "localhost.example"}).status_code == 403
    assert client.post("/").status_code == 405
    for address in ("/assets/..%2Fapp.py", "/models/..", "/corpora/..", f"/models/{SWEEP}-.."):
        assert client.get(address).status_code == 404
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_b18_the_dashboard_is_on_loopback_has_no_debugger_and_reads_the_work_dir(used):
    arguments = command("dashboard", "--port", 0, "--json", "--work-dir", used.work)
    with psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            listening = [c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"]
            with urlopen(f"{url}?__debugger__=yes&cmd=resource&f=debugger.js") as response:
                page = response.read().decode()
            libraries = " ".join(mapping.path for mapping in server.memory_maps())
        finally:
            server.terminate()
    assert listening == ["127.0.0.1"]
    assert used.only("training").name in page
    assert "torch" not in libraries and "llvmlite" not in libraries


def test_b18_it_listens_only_while_it_is_asked_to(used):
    def ports():
        return {c.laddr.port for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before = ports()
    with serving(used.work) as url:
        assert [f"http://127.0.0.1:{port}/" for port in ports() - before] == [url]
    assert ports() == before


def test_bad_requests_to_serve_or_report_name_their_cause(used):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(SettingsError, match="in use"):
        serving(used.work, taken.getsockname()[1]).__enter__()
    with pytest.raises(SettingsError, match="has no manifest"):
        serving(used.work, 0, [used.root]).__enter__()
    with pytest.raises(SettingsError, match="holds no run"):
        write_report(used.root / "empty", used.root / "report.html")
    with pytest.raises(SettingsError, match="no id begins"):
        write_report(used.work, used.root / "report.html", "xyz")


def test_a_model_from_elsewhere_still_has_a_report(used):
    run = used.only("training")
    model = (run / "model").rename(used.root / "model")
    report = write_report(used.root / "empty", used.root / "report.html", model)
    assert (report.run, report.corpus, report.samples) == (run.name, None, 0)
    assert "lstm 1 x 16" in report.path.read_text()


def test_slow_work_is_pending_and_keeps_the_earlier_value():
    background, gate = Background(), threading.Event()
    assert background.answer("key", 1, lambda: "old", Deadline(None)).value == "old"
    slow = background.answer("key", 2, lambda: gate.wait() and "new", Deadline(0))
    gate.set()
    assert (slow.value, slow.is_pending) == ("old", True)
    assert background.answer("key", 2, lambda: "again", Deadline(None)).value == "new"


def test_a_failure_of_the_machine_is_not_kept_as_the_answer():
    def fail():
        raise MachineError("a worker was killed")

    background = Background()
    assert background.answer("key", 1, fail, Deadline(None)).problem == "a worker was killed"
    assert background.answer("key", 1, lambda: "done", Deadline(None)).value == "done"


@pytest.mark.parametrize("spike", [1.0, 1e30, math.nan])
def test_neither_the_first_steps_nor_a_spike_flatten_the_loss(spike):
    loss = {step: 1 + 7 / step for step in range(1, 1001)} | {500: spike}
    overfit = {250: 1.15, 500: 1.1, 1000: 1.3}
    chart = loss_chart(Curves(loss, overfit, {}, [], []))
    limits = chart.layout["yaxis"]["autorangeoptions"]
    assert 0.9 < limits["minallowed"] < 1.007 and 1.3 < limits["maxallowed"] < 1.5
    assert "autorangeoptions" not in chart.whole_range


def test_a_long_curve_keeps_its_spike_and_its_gap():
    steps, values = thinned(dict.fromkeys(range(50_000), 1.0) | {777: 9.0, 4321: math.inf})
    assert len(steps) <= MOST_POINTS
    assert values[steps.index(777)] == 9
    assert values[steps.index(4321)] is None


def test_a_long_run_of_words_is_highlighted():
    """Pygments' own C lexer does not get through this."""
    markup = highlight("kernel float4\n" + "a b c\n" * 3000, "opencl", 20_000)
    assert markup.startswith('<span class="keyword">kernel</span> <span class="type">float4</span>')


@pytest.mark.parametrize("language", ["opencl", "c++", "java", "text", "text.py", "text.html"])
def test_highlighting_changes_no_character(language):
    text = f'\n\tkernel int f() {{ /* {HOSTILE} */ g("{HOSTILE}", &amp); }}\n{HOSTILE} "é'
    for coloured in (30, 1000):
        markup = highlight(text, language, coloured, query="<IMG")
        assert text_of(markup) == text
        assert set(re.findall(r"<(\w+)", markup)) <= {"span", "mark"}
        assert text_of("".join(re.findall(r"<mark>.*?</mark>", markup))) == "<img" * 3
