import logging
import math
import resource
import sqlite3
import sys
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from progsmith.config import MetricsSettings
from progsmith.errors import FormatError
from progsmith.metrics import Channel, MetricsReader, Reporter, open_reporter, reporter
from progsmith.metrics.reporter import SQLiteChannel

DEFAULT = MetricsSettings()
EVERY = MetricsSettings(channels=("console", "sqlite", "tsv", "tensorboard"))


class Raising(Channel):
    name = "raising"

    def __init__(self, error):
        self.error = error

    def fail(self, *arguments):
        raise self.error

    scalars = histograms = embeddings = text = rewind = flush = close = fail


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_nested_values_of_every_kind_are_flattened(tmp_path):
    @dataclass
    class Norms:
        mean: float

    scores = namedtuple("Scores", "accuracy by_label")(np.float16(0.5), {"a": {1: np.int64(3)}})
    values = {
        "loss": torch.tensor(2.0, requires_grad=True, dtype=torch.bfloat16),
        "scores": scores,
        "rate": [0.25, np.array(0.125)],
        "norms": Norms(7),
        "absent": None,
        "note": "words",
    }
    with open_reporter(DEFAULT, tmp_path) as report:
        report.scalars("train", np.int64(4), values)
        report.scalars("eval", 4, torch.tensor(1.5))
    reader = MetricsReader(tmp_path)
    assert {tag: reader.scalars("train", tag) for tag in reader.tags("train")} == {
        "loss": [(4, 2)],
        "scores/accuracy": [(4, 0.5)],
        "scores/by_label/a/1": [(4, 3)],
        "rate/0": [(4, 0.25)],
        "rate/1": [(4, 0.125)],
        "norms/mean": [(4, 7)],
    }
    assert reader.scalars("eval", "loss") == [(4, 1.5)]


def test_the_console_shows_evaluations_and_nested_final_metrics_only(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with open_reporter(DEFAULT, tmp_path) as report:
        report.scalars("train", 1, {"loss": 3})
        report.text("eval", 2, "preview", "kernel")
        report.scalars("eval", 2, {"loss": 1.23456, "tokens": 12345.6, "norm": math.nan})
        report.scalars("test", 2, {"loss": 1, "rates": {"compile": 0.5}})
    assert caplog.messages == [
        "validation at step 2: loss 1.235, tokens 12,346, norm nan",
        "final metrics:\nloss: 1\nrates/compile: 0.5",
    ]


def test_a_channel_that_always_raises_warns_once_and_the_others_go_on(tmp_path, caplog):
    with Reporter([Raising(RuntimeError("boom")), SQLiteChannel(tmp_path)]) as report:
        report.rewind(0)
        for step in (1, 2):
            report.scalars("train", step, 0.5)
            report.histograms("train", step, {"w": [1]})
            report.embeddings(step, np.eye(1), ["a"])
            report.text("other", step, "note", "text")
    assert warnings(caplog) == [
        "the raising metric channel failed, so records may be missing: boom"
    ]
    assert MetricsReader(tmp_path).scalars("train", "loss") == [(1, 0.5), (2, 0.5)]


def test_a_bad_record_warns_once_and_later_ones_arrive(tmp_path, caplog):
    with open_reporter(DEFAULT, tmp_path) as report:
        for _ in range(2):
            report.scalars("validation", 1, 0.5)
            report.histograms("train", 1, {"w": "words"})
            report.embeddings(1, np.eye(2), ["a", "b", "c"])
        report.scalars("train", 1, 0.5)
    assert len(warnings(caplog)) == 3
    assert MetricsReader(tmp_path).scalars("train", "loss") == [(1, 0.5)]


def test_ctrl_c_still_stops_the_run():
    with pytest.raises(KeyboardInterrupt):
        Reporter([Raising(KeyboardInterrupt())]).scalars("train", 1, 0.5)


def test_a_full_disk_warns_once_for_each_file(tmp_path, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_reporter(EVERY, tmp_path) as report:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            for step in range(3):
                report.scalars("train", step, 0.5)
                report.flush()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [message.split()[1] for message in warnings(caplog)] == ["sqlite", "tsv", "tensorboard"]
    assert len(MetricsReader(tmp_path).scalars("train", "loss")) == 3


def test_records_wait_while_another_program_locks_the_database(tmp_path, caplog):
    with open_reporter(DEFAULT, tmp_path) as report:
        report.scalars("train", 1, 0.5)
        with closing(sqlite3.connect(tmp_path / "metrics.sqlite")) as other:
            other.execute("BEGIN EXCLUSIVE")
            report.flush()
    assert "locked" in caplog.text
    assert MetricsReader(tmp_path).scalars("train", "loss") == [(1, 0.5)]


def test_missing_tensorboard_is_a_warning_with_the_install_command(tmp_path, caplog, monkeypatch):
    monkeypatch.delitem(sys.modules, "progsmith.metrics.tensorboard", raising=False)
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with open_reporter(EVERY, tmp_path) as report:
        report.scalars("train", 1, 0.5)
    (warning,) = warnings(caplog)
    assert "pip install '.[tensorboard]'" in warning
    assert MetricsReader(tmp_path).scalars("train", "loss") == [(1, 0.5)]


def test_closing_twice_is_harmless(tmp_path, caplog):
    with open_reporter(EVERY, tmp_path) as report:
        report.scalars("train", 1, 0.5)
        report.close()
    assert not warnings(caplog)
    assert MetricsReader(tmp_path).scalars("train", "loss") == [(1, 0.5)]


def test_records_become_visible_in_time_without_a_flush(tmp_path, monkeypatch):
    monkeypatch.setattr(reporter, "FLUSH_SECONDS", 0)
    folder = tmp_path / "run #1? 100%"
    with open_reporter(DEFAULT, folder) as report:
        report.scalars("train", 1, 0.5)
        assert MetricsReader(folder).scalars("train", "loss") == [(1, 0.5)]


def test_the_reader_refuses_a_missing_damaged_or_newer_database(tmp_path, caplog):
    path, reader = tmp_path / "metrics.sqlite", MetricsReader(tmp_path)
    with pytest.raises(FormatError, match="cannot read metrics"):
        reader.tags("train")
    assert not path.exists()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    open_reporter(DEFAULT, tmp_path).close()
    assert "newer" in caplog.text
    with pytest.raises(FormatError, match="newer"):
        reader.tags("train")
    path.write_text("not a database " * 20)
    with pytest.raises(FormatError, match="not a database"):
        reader.tags("train")
