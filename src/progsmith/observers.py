"""Observers see each sample as it is emitted: `progsmith.sample(model, observers=[...])`.

Any function of a `Sample` is an observer. If one returns False, sampling ends after that sample,
which the other observers still see. An observer that is a context manager is entered before the
first sample and left after the last.
"""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self, TextIO

from progsmith.arguments import checked
from progsmith.errors import FormatError, SettingsError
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


class Database:
    """Adds rows to the table `samples` of an SQLite file, or of the database at an SQLAlchemy URL.

    Rows are committed after every 1,024 samples or 30 seconds, and at the end.
    """

    VERSION, _ROWS_PER_COMMIT, _SECONDS_PER_COMMIT = 1, 1024, 30

    def __init__(self, place: str | Path) -> None:
        if not isinstance(place, str | os.PathLike) and not hasattr(place, "drivername"):
            raise SettingsError(f"Database: place must be a path or a URL, not {place!r}")
        self._place = place
        self._rows: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        import sqlalchemy as sql

        place = str(self._place)
        self._samples, versions = _tables()
        with self._explaining():
            url = place if "://" in place else sql.URL.create("sqlite", database=place)
            self._engine = sql.create_engine(url, poolclass=sql.NullPool)
            with self._engine.begin() as connection:
                self._samples.metadata.create_all(connection)
                connection.execute(self._samples.select().limit(1))  # it may be another's table
                version = connection.scalar(versions.select())
                if version is None:
                    connection.execute(versions.insert(), {"version": self.VERSION})
                elif version > self.VERSION:
                    raise FormatError(
                        "the samples database is of a newer format; upgrade progsmith"
                    )
        self._committed_at = time.monotonic()
        return self

    def __call__(self, sample: Sample) -> None:
        self._rows.append(
            {
                "text": sample.text,
                "sha256": sample.sha256,
                "num_tokens": sample.tokens,
                "sample_time_ms": round(1000 * sample.seconds),
                "wall_time_ms": round(1000 * sample.seconds_since_previous),
                "sample_date": _naive_utc(sample.started_at),
                "date_added": _naive_utc(time.time()),
            }
        )
        is_overdue = time.monotonic() - self._committed_at >= self._SECONDS_PER_COMMIT
        if is_overdue or len(self._rows) >= self._ROWS_PER_COMMIT:
            self._commit()

    def __exit__(self, *exception: object) -> None:
        if self._rows:
            self._commit()

    def _commit(self) -> None:
        with self._explaining(), self._engine.begin() as connection:
            connection.execute(self._samples.insert(), self._rows)
        self._rows, self._committed_at = [], time.monotonic()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (SQLAlchemyError, ImportError) as error:  # The place may hold a password.
            cause = getattr(error, "orig", None) or error
            raise SettingsError(f"cannot use the samples database: {cause}") from None


def _tables() -> tuple[Any, Any]:
    import sqlalchemy as sql

    schema = sql.MetaData()
    numbers = ("num_tokens", "sample_time_ms", "wall_time_ms")
    samples = sql.Table(
        "samples",
        schema,
        sql.Column("id", sql.Integer, primary_key=True),
        sql.Column("text", sql.UnicodeText, nullable=False),
        sql.Column("sha256", sql.String(64), nullable=False, index=True),
        *(sql.Column(name, sql.Integer, nullable=False) for name in numbers),
        *(sql.Column(name, sql.DateTime, nullable=False) for name in ("sample_date", "date_added")),
    )
    return samples, sql.Table("samples_format", schema, sql.Column("version", sql.Integer))


def _naive_utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
