"""Searching and sorting a folder's samples, without opening each file for each query.

The texts are copied into a temporary SQLite database, which the system removes with the process.
A scan of that is fast enough for any substring, so there is no word index.
"""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

from progsmith.dashboard.lines import Lines
from progsmith.dashboard.samples import Sample, read_samples

ORDERS = {
    "first": "First written",
    "last": "Last written",
    "similar": "Most like the corpus",
    "novel": "Least like the corpus",
    "large": "Largest",
    "small": "Smallest",
}
_SORT_KEYS = {
    "last": "number DESC",
    "similar": "similarity DESC",
    "novel": "similarity",
    "large": "size DESC",
    "small": "size",
}
_BATCH = 500


class SampleIndex:
    """It can be searched while it is being filled."""

    def __init__(self, manifest: Path) -> None:
        self._manifest = manifest
        self._lock, self._is_closed = threading.Lock(), False
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute(
            "CREATE TABLE samples (number INTEGER PRIMARY KEY, size REAL, similarity REAL, text)"
        )
        self._last_line = b""
        self.files: list[str] = []
        self.outcomes: dict[str, str] = {}
        """Those in the manifest, by file."""

    def update(self) -> None:
        """Add the samples that are new. If the folder was written afresh, so is the index."""
        lines, known = Lines.of(self._manifest), len(self.files)
        if known and (
            known > len(lines) or lines.raw(range(known - 1, known)) != [self._last_line]
        ):
            with self._lock, self._database:
                self._database.execute("DELETE FROM samples")
                self.files, self.outcomes = [], {}
        for start in range(len(self.files), len(lines), _BATCH):
            numbers = range(start, min(start + _BATCH, len(lines)))
            samples = list(read_samples(lines, numbers))
            with self._lock:
                if self._is_closed:
                    return
                self._add(samples)
                [self._last_line] = lines.raw(numbers[-1:])

    def search(self, query: str, order: str) -> list[int]:
        """The numbers of the samples whose text or file name holds the query, in any case."""
        key = _SORT_KEYS.get(order, "number")
        statement = f"SELECT number FROM samples WHERE instr(text, ?) ORDER BY {key}, number"
        # One value, since each row that is fetched has to wait its turn for the interpreter.
        with self._lock:
            (found,) = self._database.execute(
                f"SELECT group_concat(number) FROM ({statement})", [_folded(query)]
            ).fetchone()
        return list(map(int, found.split(","))) if found else []

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._database.close()

    def _add(self, samples: Sequence[Sample]) -> None:
        rows = [
            (
                sample.number,
                float(sample.facts.tokens or 0),
                sample.facts.nearest.similarity if sample.facts.nearest else 0,
                _folded(f"{sample.facts.file}\n{sample.text}"),
            )
            for sample in samples
        ]
        with self._database:
            self._database.executemany("INSERT INTO samples VALUES (?, ?, ?, ?)", rows)
        self.files += [sample.facts.file for sample in samples]
        self.outcomes |= {s.facts.file: s.facts.outcome for s in samples if s.facts.outcome}


def _folded(text: str) -> bytes:
    return text.lower().encode(errors="replace")
