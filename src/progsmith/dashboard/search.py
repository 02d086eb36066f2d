"""Searches and sorts a folder's samples, without opening each file for each query.

The texts are copied into a temporary SQLite database, which the system removes with the process.
A scan of that is fast enough for any substring, so there is no word index.
"""

import math
import sqlite3
import threading
import time
import zlib
from collections.abc import Hashable, Sequence
from pathlib import Path

from progsmith.dashboard.samples import StoredSample, read_sample, read_samples, sample_stamp
from progsmith.formats.line_index import LineIndex
from progsmith.formats.samples import Nearest, manifest_lines

ORDERS = {
    "first": "First written",
    "last": "Last written",
    "similar": "Most like the corpus",
    "novel": "Least like the corpus",
    "large": "Largest",
    "small": "Smallest",
}
_BATCH = 500
_QUICK_CHECK_SECONDS, _REST_PER_SECOND_OF_CHECKING = 0.15, 10


class SampleIndex:
    """An index can be searched while it is being filled."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock, self._is_closed = threading.Lock(), False
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE samples (number INTEGER PRIMARY KEY, text BLOB)")
        self._checksum = 0
        """The checksum of the manifest's lines that are indexed."""
        self._checks, self._checks_done, self._check_is_due_at = 0, 0, 0.0
        self._stamps: list[Hashable] = []
        self._last_search: tuple[bytes | None, int, list[int]] = None, 0, []
        self._sizes: list[int] = []
        self._similarities: list[float] = []
        self.files: list[str] = []
        self.outcomes: dict[str, str] = {}
        """The outcomes in the manifest, by file."""

    def checks_wanted(self, *, one_more: bool) -> int:
        """Count the requests to look for edited files. `update` serves them.

        A slow check is not repeated at once, or a page that waits for it would never be complete.
        """
        with self._lock:
            if one_more and time.monotonic() >= self._check_is_due_at:
                self._checks, self._check_is_due_at = self._checks + 1, math.inf
            return self._checks

    def update(self) -> None:
        """Add the samples that are new. If the folder was written afresh, so is the index."""
        lines, known = manifest_lines(self._folder), len(self.files)
        if known > len(lines) or _checksum(lines, range(known)) != self._checksum:
            with self._lock, self._database:
                self._database.execute("DELETE FROM samples")
                self._sizes, self._similarities, self.files, self.outcomes = [], [], [], {}
                self._stamps, self._checksum, self._last_search = [], 0, (None, 0, [])
        checks, started = self._checks, time.monotonic()
        if checks > self._checks_done:
            self._read_edited(lines)
        seconds = time.monotonic() - started
        for start in range(len(self.files), len(lines), _BATCH):
            numbers = range(start, min(start + _BATCH, len(lines)))
            samples = list(read_samples(lines, numbers))
            with self._lock:
                if self._is_closed:
                    return
                self._add(samples)
                self._checksum = _checksum(lines, numbers, self._checksum)
        if checks > self._checks_done:
            rest = _REST_PER_SECOND_OF_CHECKING * seconds if seconds > _QUICK_CHECK_SECONDS else 0
            self._checks_done, self._check_is_due_at = checks, time.monotonic() + rest

    def search(self, query: str, order: str) -> list[int]:
        """List the samples whose text or file name holds the query, in any case."""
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

    def _read_edited(self, lines: LineIndex) -> None:
        for number, name in enumerate(self.files):
            if sample_stamp(self._folder, name) != self._stamps[number]:
                sample = read_sample(lines, number)
                with self._lock:
                    if self._is_closed:
                        return
                    self._store([sample])
                    self._stamps[number], self._last_search = sample.stamp, (None, 0, [])

    def _store(self, samples: Sequence[StoredSample]) -> None:
        rows = [(s.number, _folded(f"{s.entry.file}\n{s.text}")) for s in samples]
        with self._database:
            self._database.executemany("REPLACE INTO samples VALUES (?, ?)", rows)

    def _add(self, samples: Sequence[StoredSample]) -> None:
        self._store(samples)
        self._stamps += [sample.stamp for sample in samples]
        self._sizes += [sample.entry.tokens or 0 for sample in samples]
        self._similarities += [(s.entry.nearest or Nearest()).similarity for s in samples]
        self.files += [sample.entry.file for sample in samples]
        self.outcomes |= {s.entry.file: s.entry.outcome for s in samples if s.entry.outcome}


def _checksum(lines: LineIndex, numbers: range, before: int = 0) -> int:
    return zlib.crc32(b"".join(lines.read(numbers)), before)


def _folded(text: str) -> bytes:
    return text.lower().encode(errors="replace")
