"""Metrics in an SQLite file, and their reader. SQLite keeps NaN as NULL, and Inf as it is."""

import json
import math
import sqlite3
import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from progsmith.errors import FormatError
from progsmith.metrics.channel import Channel, Stage
from progsmith.metrics.values import Histogram

FILE_NAME, VERSION = "metrics.sqlite", 1
VALUE_TYPES = {"scalars": "REAL", "histograms": "TEXT", "texts": "TEXT"}
LOCK_WAIT_SECONDS = 0.5
MAX_PENDING_ROWS = 100_000


class SQLiteChannel(Channel):
    name = "sqlite"

    def __init__(self, folder: Path) -> None:
        path = folder / FILE_NAME
        self._database = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)
        try:
            _check_version(self._database, path)
            self._create_tables()
        except BaseException:
            self._database.close()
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
            for table in VALUE_TYPES:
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

    def _create_tables(self) -> None:
        tables = "".join(
            f"CREATE TABLE IF NOT EXISTS {table} (stage TEXT NOT NULL, step INTEGER NOT NULL, "
            f"tag TEXT NOT NULL, value {value_type}, time REAL NOT NULL);"
            for table, value_type in VALUE_TYPES.items()
        )
        self._database.executescript(f"BEGIN; {tables} PRAGMA user_version = {VERSION}; COMMIT;")


class MetricsReader:
    """Reads the metrics in a run's folder, also while it trains. Series are (step, value) pairs."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / FILE_NAME

    def tags(self, stage: Stage) -> list[str]:
        """The tags of a stage's scalars."""
        query = "SELECT DISTINCT tag FROM scalars WHERE stage = ? ORDER BY tag"
        return [tag for (tag,) in self._select(query, stage)]

    def scalars(self, stage: Stage, tag: str) -> list[tuple[int, float]]:
        series = self._series("scalars", stage, tag)
        return [(step, math.nan if value is None else value) for step, value in series]

    def histograms(self, stage: Stage, tag: str) -> list[tuple[int, Histogram]]:
        series = self._series("histograms", stage, tag)
        return [(step, Histogram(**json.loads(value))) for step, value in series]

    def texts(self, stage: Stage, tag: str) -> list[tuple[int, str]]:
        return self._series("texts", stage, tag)

    def _series(self, table: str, stage: Stage, tag: str) -> list[Any]:
        query = f"SELECT step, value FROM {table} WHERE stage = ? AND tag = ? ORDER BY step, rowid"
        return self._select(query, stage, tag)

    def _select(self, query: str, *parameters: str) -> list[Any]:
        # Not mode=ro: a reader must be able to roll back the journal of a killed writer.
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                _check_version(database, self.path)
                return database.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise FormatError(f"cannot read metrics from {self.path}: {error}") from error


def _check_version(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise FormatError(f"{path} comes from a newer progsmith (version {version}); upgrade")
