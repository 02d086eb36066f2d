"""What each store holds, as seen by its usual reader."""

import csv
import html
import json
from math import inf, nan

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from werkzeug.test import Client

from progsmith.config import MetricsSettings
from progsmith.metrics import MetricsReader, open_reporter

FILES = MetricsSettings(channels=("sqlite", "tsv", "tensorboard"))


@pytest.fixture(autouse=True)
def no_channel_fails(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if "progsmith" in record.name]


def events(folder, reader=event_accumulator):
    return reader.EventAccumulator(str(folder / "tensorboard")).Reload()


def tsv(folder):
    with (folder / "metrics.tsv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, dialect="excel-tab"))


def test_nan_and_inf_are_read_back_from_every_store(tmp_path):
    losses = [1.5, nan, inf, -inf, 0.0]
    with open_reporter(FILES, tmp_path) as report:
        for step, loss in enumerate(losses):
            report.scalars("train", step, {"loss": loss})
    stored = MetricsReader(tmp_path).scalars("train", "loss")
    np.testing.assert_equal(stored, list(enumerate(losses)))
    np.testing.assert_equal([float(row["value"]) for row in tsv(tmp_path)], losses)
    np.testing.assert_equal([e.value for e in events(tmp_path).Scalars("train/loss")], losses)


@pytest.mark.parametrize(
    ("values", "finite", "nans", "infinities"),
    [
        (torch.full((3, 2), nan), [], 6, 0),
        (torch.tensor([inf, -inf]), [], 0, 2),
        (torch.tensor([nan, 1, inf, -2, 1], requires_grad=True), [-2, 1, 1], 1, 1),
        (np.array([1e21, 3e21]), [1e21, 3e21], 0, 0),
        (np.array([-1.7e308, 1.7e308]), [-1.7e308, 1.7e308], 0, 0),
        (np.array([1, 1 + 2**-52]), [1, 1 + 2**-52], 0, 0),
        (np.array([0, 5e-324]), [0, 5e-324], 0, 0),
        (np.full(4, -1e21), [-1e21] * 4, 0, 0),
        (torch.zeros(3), [0, 0, 0], 0, 0),
        (torch.zeros(0, 4), [], 0, 0),
        (torch.tensor(2), [2], 0, 0),
        (torch.tensor([-65504, 65504, 1e6]).half(), [-65504, 65504], 0, 1),
        (torch.tensor([0.5, 2.0**100, nan]).bfloat16(), [0.5, 2.0**100], 1, 0),
        (torch.tensor([0, 3.0]).to_sparse(), [0, 3], 0, 0),
    ],
)
def test_histograms_hold_the_finite_values_and_count_the_rest(
    tmp_path, values, finite, nans, infinities
):
    with open_reporter(FILES, tmp_path) as report:
        report.histograms("train", 3, {"w": values, "no gradient": None})
    ((step, stored),) = MetricsReader(tmp_path).histograms("train", "w")
    assert (step, stored.nans, stored.infinities) == (3, nans, infinities)
    assert sum(stored.counts) == len(finite)
    assert stored.edges == sorted(stored.edges)
    board = events(tmp_path)
    assert board.Scalars("train/w/nan")[0].value == nans
    assert board.Scalars("train/w/inf")[0].value == infinities
    assert board.Tags()["histograms"] == (["train/w"] if finite else [])
    if finite:
        shown = board.Histograms("train/w")[0].histogram_value
        assert (shown.min, shown.max, shown.num) == (finite[0], finite[-1], len(finite))
        assert (shown.bucket, shown.bucket_limit) == (stored.counts, stored.edges[1:])


def test_histogram_buckets_are_numpys(tmp_path):
    values = np.random.default_rng(0).normal(size=1000)
    with open_reporter(FILES, tmp_path) as report:
        report.histograms("train", 0, {"w": values})
    ((_, stored),) = MetricsReader(tmp_path).histograms("train", "w")
    np.testing.assert_equal([stored.counts, stored.edges], np.histogram(values, 30))


def test_text_stays_text_in_every_store(tmp_path):
    text = 'a\t"b", *c* <b>d</b>\n```\n![e](f.png) é\'); DROP TABLE texts; --'
    with open_reporter(FILES, tmp_path) as report:
        report.text("eval", 1, "preview", text)
        report.text("eval", 2, "preview", "lone \udc80")
    assert MetricsReader(tmp_path).texts("eval", "preview") == [(1, text), (2, "lone \\udc80")]
    assert tsv(tmp_path)[0]["text"] == text
    markdown = events(tmp_path).Tensors("eval/preview")[0].tensor_proto.string_val[0]
    page = markdown_to_safe_html(markdown).removeprefix("<pre><code>").removesuffix("</code></pre>")
    assert "<" not in page
    assert html.unescape(page).split() == text.split()


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "1/2", "'a"])
def test_a_spreadsheet_sees_no_formula(tmp_path, cell):
    with open_reporter(FILES, tmp_path) as report:
        report.text("eval", 1, cell, cell)
        report.scalars("eval", 1, {cell: -1})
    text, scalar = tsv(tmp_path)
    assert text["tag"] == text["text"] == scalar["tag"] == "'" + cell
    assert scalar["value"] == "-1.0"


def test_a_resumed_run_reads_like_an_unbroken_one(tmp_path):
    def record(report, steps, value):
        for step in steps:
            report.scalars("train", step, value)
            report.histograms("train", step, {"w": [value]})
            report.text("eval", step, "preview", "line\n" * (30_000 if step == 1 else 1))
            report.embeddings(step, np.eye(1), ["a"])

    with open_reporter(FILES, tmp_path) as report:
        record(report, [1, 2, 3, 4], 1)
    with (tmp_path / "metrics.tsv").open("a") as file:
        file.write('eval\t2\tpreview\t\t"cut off by a kill\n')
    with open_reporter(FILES, tmp_path) as report:
        report.rewind(2)
        assert not list(tmp_path.glob("tensorboard/*.pbtxt"))
        record(report, [3], 2)

    expected = [(1, 1), (2, 1), (3, 2)]
    reader = MetricsReader(tmp_path)
    assert reader.scalars("train", "loss") == expected
    assert [step for step, _ in reader.histograms("train", "w")] == [1, 2, 3]
    assert [step for step, _ in reader.texts("eval", "preview")] == [1, 2, 3]
    assert [row["step"] for row in tsv(tmp_path)] == list("112233")
    assert [(e.step, e.value) for e in events(tmp_path).Scalars("train/loss")] == expected
    served = events(tmp_path, plugin_event_accumulator).Tensors("train/loss")
    assert [event.step for event in served] == [1, 2, 3]


def test_the_projector_serves_one_line_for_each_token(tmp_path):
    labels = ["int", " ", "\t", "a\nb", "", "\udc80", "é"]
    weights = torch.arange(24.0).reshape(8, 3).bfloat16()
    with open_reporter(FILES, tmp_path) as report:
        report.embeddings(1, torch.zeros(7, 3), labels)
        report.embeddings(2, weights, labels)
    routes = ProjectorPlugin(TBContext(logdir=str(tmp_path / "tensorboard"))).get_plugin_apps()

    def get(route):
        return Client(routes[route]).get("/?run=.&name=tokens").data

    assert json.loads(get("/info"))["embeddings"][0]["tensorShape"] == [7, 3]
    assert np.frombuffer(get("/tensor"), np.float32).tolist() == list(range(21))
    shown = ["int", "' '", r"'\t'", r"'a\nb'", "''", r"'\udc80'", "é"]
    assert get("/metadata").decode().splitlines() == shown
