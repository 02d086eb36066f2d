"""Observers see each sample as it is emitted: `progsmith.sample(model, observers=[...])`.

Any function of a `Sample` is an observer. If one returns False, sampling ends after that sample,
which the other observers still see. An observer that is a context manager is entered before the
first sample and left after the last.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TextIO

from progsmith.arguments import checked
from progsmith.errors import SettingsError
from progsmith.formats.samples_database import SamplesDatabase
from progsmith.store import atomic_write

__all__ = ["Count", "Database", "InMemory", "Observer", "Print", "Sample", "TextFiles"]

Ending = Literal["end", "balanced", "length", "stuck"]


@dataclass(frozen=True)
class Sample:
    text: str
    tokens: int
    """In the model's vocabulary, with those of the prompt."""
    ended_by: Ending
    """The model's end token, a pair of `sampling.stop_pairs`, the length limit, or a dead end."""
    started_at: float
    """In seconds since 1970."""
    seconds: float
    """From its start until it was emitted."""
    seconds_since_previous: float
    facts: Mapping[str, Any]
    """What the manifest records of it."""

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


Observer = Callable[[Sample], object]


class Count:
    """Ends sampling at this many samples."""

    @checked
    def __init__(self, limit: int) -> None:
        if limit < 1:
            raise SettingsError(f"the count must be at least 1, not {limit}")
        self.limit, self.seen = limit, 0

    def __call__(self, sample: Sample) -> bool:
        self.seen += 1
        return self.seen < self.limit


@dataclass(frozen=True)
class Print:
    """Prints each text under a heading, by default on stdout."""

    heading: str = "=== SAMPLE ==="
    file: TextIO | None = None

    def __post_init__(self) -> None:
        if self.file is not None and not hasattr(self.file, "write"):
            raise SettingsError(f"Print: file must be an open file, not {self.file!r}")

    def __call__(self, sample: Sample) -> None:
        print(f"{self.heading}\n\n{sample.text}\n", file=self.file or sys.stdout, flush=True)


class TextFiles:
    """Writes each text to a file named by its SHA-256, so that duplicates collapse."""

    @checked
    def __init__(self, folder: str | Path, suffix: str = ".txt") -> None:
        self.folder, self._suffix = Path(folder), suffix
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"cannot write into {folder}: {error.strerror}") from None

    def __call__(self, sample: Sample) -> None:
        with atomic_write(self.folder / (sample.sha256 + self._suffix)) as temporary:
            temporary.write_bytes(sample.text.encode())


@dataclass
class InMemory:
    samples: list[Sample] = field(default_factory=list)

    def __call__(self, sample: Sample) -> None:
        self.samples.append(sample)


class Database(SamplesDatabase):
    """Adds rows to the table `samples` of an SQLite file, or of the database at an SQLAlchemy URL.

    Rows are committed after every 1,024 samples or 30 seconds, and at the end.
    """

    def __init__(self, place: str | Path) -> None:
        if not isinstance(place, str | os.PathLike) and not hasattr(place, "drivername"):
            raise SettingsError(f"Database: place must be a path or a URL, not {place!r}")
        super().__init__(place)

    def __call__(self, sample: Sample) -> None:
        times = sample.started_at, sample.seconds, sample.seconds_since_previous
        self.add(sample.text, sample.tokens, *times)
