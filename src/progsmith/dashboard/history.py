"""What a run's metrics say about it. Unlike `MetricsReader`, this never writes to their file."""

import math
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from progsmith.errors import FormatError
from progsmith.metrics.sqlite import FILE_NAME, VERSION

PREVIEWS_SHOWN = 16
_SERIES = {
    "train/loss": "loss",
    "train/skipped/loss": "skipped",
    "train/gradient_norm": "gradient_norm",
    "train/epoch": "epoch",
    "train/epoch_loss": "epoch_loss",
    "train/epoch_learning_rate": "learning_rate",
    "train/epoch_seconds": "seconds",
    "eval/loss": "validation_loss",
    "other/preview/compile_rate": "compile_rate",
}
_OF_EPOCHS = ("epoch_loss", "validation_loss", "learning_rate", "seconds", "compile_rate")

Series = dict[int, float]
"""Values by step."""


@dataclass(frozen=True)
class History:
    loss: Series
    validation_loss: Series
    gradient_norm: Series
    divergences: list[tuple[int, str]]
    epochs: list[dict[str, Any]]
    """A recovery can make a run repeat an epoch, so `step` is what tells them apart."""


def read_history(run: Path) -> History:
    tags = sorted({name.partition("/")[2] for name in _SERIES})
    scalars, texts = _select(
        run / FILE_NAME,
        (
            f"SELECT stage || '/' || tag, step, value FROM scalars "
            f"WHERE tag IN ({', '.join('?' * len(tags))}) ORDER BY step, rowid",
            tags,
        ),
        ("SELECT tag, step, value FROM texts WHERE tag IN ('divergence', 'preview/0')", []),
    )
    series: defaultdict[str, Series] = defaultdict(dict)
    for name, step, value in scalars:
        series[_SERIES.get(name, "")][step] = math.nan if value is None else value
    # A step whose loss is not finite is skipped, so it is in no mean. It still belongs on the plot.
    broken = {step: math.nan for step, loss in series["skipped"].items() if not math.isfinite(loss)}
    previewed = {step for tag, step, _ in texts if tag != "divergence"}
    return History(
        loss=dict(sorted((series["loss"] | broken).items())),
        validation_loss=series["validation_loss"],
        gradient_norm=series["gradient_norm"],
        divergences=[(step, text) for tag, step, text in texts if tag == "divergence"],
        epochs=[_epoch(step, series, step in previewed) for step in series["epoch"]],
    )


def read_previews(run: Path, step: int) -> list[str]:
    query = "SELECT value FROM texts WHERE step = ? AND tag LIKE 'preview/%' ORDER BY rowid LIMIT ?"
    [rows] = _select(run / FILE_NAME, (query, [step, PREVIEWS_SHOWN]))
    return [text or "" for (text,) in rows]


def _epoch(step: int, series: defaultdict[str, Series], has_previews: bool) -> dict[str, Any]:
    values = {name: series[name].get(step) for name in _OF_EPOCHS}
    return values | {"epoch": int(series["epoch"][step]), "step": step, "previews": has_previews}


def _select(path: Path, *queries: tuple[str, list[Any]]) -> list[list[Any]]:
    if not path.is_file():
        raise FormatError(f"there are no curves, since {path} does not exist")
    try:
        try:
            return _rows(path, "ro", queries)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
        # A killed writer's journal has to be rolled back, which is done to a copy.
        with tempfile.TemporaryDirectory() as folder:
            for name in (f"{path.name}-journal", path.name):
                shutil.copyfile(path.with_name(name), Path(folder, name))
            return _rows(Path(folder, path.name), "rw", queries)
    except sqlite3.Error as error:
        raise FormatError(f"cannot read metrics from {path}: {error}") from None


def _rows(path: Path, mode: str, queries: tuple[tuple[str, list[Any]], ...]) -> list[list[Any]]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True)) as database:
        if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise FormatError(f"{path} is of a newer format; upgrade progsmith")
        return [database.execute(*query).fetchall() for query in queries]
