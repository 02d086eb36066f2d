"""Searching and sorting a folder's samples, without opening each file for each query.

The texts are copied into a temporary SQLite database, which the system removes with the process.
A scan of that is fast enough for any substring, so there is no word index.
"""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

from progsmith.dashboard.lines import Lines
from progsmith.dashboard.samples import Nearest, Sample, read_samples

ORDERS = {
    "first": "First written",
    "last": "Last written",
    "similar": "Most like the corpus",
    "novel": "Least like the corpus",
    "large": "Largest",
    "small": "Smallest",
}
_BATCH = 500


class SampleIndex:
    """It can be searched while it is being filled."""

    def __init__(self, manifest: Path) -> None:
        self._manifest = manifest
        self._lock, self._is_closed = threading.Lock(), False
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE samples (number INTEGER PRIMARY KEY, text BLOB)")
        self._last_line = b""
        self._last_search: tuple[bytes | None, int, list[int]] = None, 0, []
        self._sizes: list[int] = []
        self._similarities: list[float] = []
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
                self._sizes, self._similarities, self.files, self.outcomes = [], [], [], {}
                self._last_search = None, 0, []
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
        with self._lock:
            numbers = list(self._matches(_folded(query)))
            if order in ("similar", "novel"):
                numbers.sort(key=self._similarities.__getitem__, reverse=order == "similar")
            elif order in ("large", "small"):
                numbers.sort(key=self._sizes.__getitem__, reverse=order == "large")
        return numbers[::-1] if order == "last" else numbers

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._database.close()

    def _matches(self, query: bytes) -> list[int]:
        """A page asks again and again while it fills in, so only the new samples are scanned."""
        earlier, scanned, numbers = self._last_search
        if query != earlier:
            scanned, numbers = 0, []
        # As one value, since each row that is fetched has to wait its turn for the interpreter.
        statement = "SELECT group_concat(number) FROM samples WHERE number >= ? AND instr(text, ?)"
        (found,) = self._database.execute(statement, [scanned, query]).fetchone()
        numbers += sorted(map(int, found.split(","))) if found else []
        self._last_search = query, len(self.files), numbers
        return numbers

    def _add(self, samples: Sequence[Sample]) -> None:
        rows = [(s.number, _folded(f"{s.facts.file}\n{s.text}")) for s in samples]
        with self._database:
            self._database.executemany("INSERT INTO samples VALUES (?, ?)", rows)
        self._sizes += [sample.facts.tokens or 0 for sample in samples]
        self._similarities += [(s.facts.nearest or Nearest()).similarity for s in samples]
        self.files += [sample.facts.file for sample in samples]
        self.outcomes |= {s.facts.file: s.facts.outcome for s in samples if s.facts.outcome}


def _folded(text: str) -> bytes:
    return text.lower().encode(errors="replace")
