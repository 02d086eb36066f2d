"""A run's metrics are three tables in an SQLite file, which keeps NaN as NULL and Inf as it is."""

import json
import math
import shutil
import sqlite3
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from progsmith.errors import FormatError
from progsmith.formats.versions import check_version

_FILE, _VERSION = "metrics.sqlite", 1
CONTENTS = f"{_FILE}-journal", _FILE
_VALUE_TYPES = {"scalars": "REAL", "histograms": "TEXT", "texts": "TEXT"}
_IN_ORDER = "ORDER BY step, rowid"
LOCK_WAIT_SECONDS = 0.5
MAX_PENDING_ROWS = 100_000

Stage = Literal["train", "eval", "test", "other"]


@dataclass(frozen=True)
class Histogram:
    """Counts the finite values in buckets of equal width, and the others apart."""

    edges: list[float]
    """One more than `counts`, from the least value to the greatest. Empty if none is finite."""
    counts: list[int]
    nans: int
    infinities: int


class MetricsWriter:
    """Adds to the metrics in a run's folder."""

    def __init__(self, folder: Path) -> None:
        tables = "".join(
            f"CREATE TABLE IF NOT EXISTS {table} (stage TEXT NOT NULL, step INTEGER NOT NULL, "
            f"tag TEXT NOT NULL, value {value_type}, time REAL NOT NULL);"
            for table, value_type in _VALUE_TYPES.items()
        )
        self._database = database = sqlite3.connect(folder / _FILE, timeout=LOCK_WAIT_SECONDS)
        try:
            _check_version(database, folder / _FILE)
            database.executescript(f"BEGIN; {tables} PRAGMA user_version = {_VERSION}; COMMIT;")
        except BaseException:
            database.close()
            raise
        # Rows wait here, so that the file is locked only during a flush.
        self._pending: deque[tuple[str, tuple[Any, ...]]] = deque(maxlen=MAX_PENDING_ROWS)

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            self._add("scalars", stage, step, tag, value)

    def histograms(self, stage: Stage, step: int, histograms: Mapping[str, Histogram]) -> None:
        for tag, histogram in histograms.items():
            self._add("histograms", stage, step, tag, json.dumps(asdict(histogram)))

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        self._add("texts", stage, step, tag, text)

    def rewind(self, step: int) -> None:
        self.flush()
        with self._database:
            for table in _VALUE_TYPES:
                self._database.execute(f"DELETE FROM {table} WHERE step > ?", (step,))

    def flush(self) -> None:
        with self._database:
            for table, row in self._pending:
                self._database.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", row)
        self._pending.clear()  # After a failure, the next flush tries them again.

    def close(self) -> None:
        self._database.close()

    def _add(self, table: str, stage: Stage, step: int, tag: str, value: float | str) -> None:
        self._pending.append((table, (stage, step, tag, value, time.time())))


class MetricsReader:
    """Reads the metrics in a run's folder, also while it trains, and never changes their file.

    A series is a list of (step, value) pairs.
    """

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / _FILE

    def tags(self, stage: Stage) -> list[str]:
        """List the tags of a stage's scalars."""
        query = "SELECT DISTINCT tag FROM scalars WHERE stage = ? ORDER BY tag"
        return [tag for (tag,) in self._select(query, stage)]

    def scalars(self, stage: Stage, tag: str) -> list[tuple[int, float]]:
        return self.many_scalars([(stage, tag)])[0]

    def many_scalars(self, wanted: Sequence[tuple[Stage, str]]) -> list[list[tuple[int, float]]]:
        """Read a series for each stage and tag, in one pass over the table."""
        found: dict[tuple[str, str], list[tuple[int, float]]] = {key: [] for key in wanted}
        marks = ", ".join("?" * len(wanted))
        query = f"SELECT stage, tag, step, value FROM scalars WHERE tag IN ({marks}) {_IN_ORDER}"
        for stage, tag, step, value in self._select(query, *(tag for _, tag in wanted)):
            found.get((stage, tag), []).append((step, math.nan if value is None else value))
        return [found[key] for key in wanted]

    def histograms(self, stage: Stage, tag: str) -> list[tuple[int, Histogram]]:
        series = self._series("histograms", stage, tag)
        return [(step, Histogram(**json.loads(value))) for step, value in series]

    def texts(self, stage: Stage, tag: str) -> list[tuple[int, str]]:
        return self._series("texts", stage, tag)

    def texts_at(self, step: int, prefix: str) -> list[str]:
        """Read the texts of one step whose tags begin with the prefix."""
        query = f"SELECT value FROM texts WHERE step = ? AND instr(tag, ?) = 1 {_IN_ORDER}"
        return [text or "" for (text,) in self._select(query, step, prefix)]

    def _series(self, table: str, stage: Stage, tag: str) -> list[Any]:
        query = f"SELECT step, value FROM {table} WHERE stage = ? AND tag = ? {_IN_ORDER}"
        return self._select(query, stage, tag)

    def _select(self, query: str, *parameters: object) -> list[Any]:
        def rows(path: Path, mode: str) -> list[Any]:
            address = f"{path.absolute().as_uri()}?mode={mode}"
            with closing(sqlite3.connect(address, uri=True)) as database:
                _check_version(database, self.path)
                return database.execute(query, parameters).fetchall()

        try:
            try:
                return rows(self.path, "ro")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
            # A killed writer's journal has to be rolled back, which is done to a copy.
            with tempfile.TemporaryDirectory() as folder:
                for name in CONTENTS:
                    shutil.copyfile(self.path.with_name(name), Path(folder, name))
                return rows(Path(folder, _FILE), "rw")
        except sqlite3.Error as error:
            raise FormatError(f"cannot read metrics from {self.path}: {error}") from error


def _check_version(database: sqlite3.Connection, path: Path) -> None:
    check_version(database.execute("PRAGMA user_version").fetchone()[0], _VERSION, path)
