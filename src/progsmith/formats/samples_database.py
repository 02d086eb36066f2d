"""A samples database is any SQL database with the table `samples`, which has CLgen's columns."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from progsmith.errors import SettingsError
from progsmith.formats.versions import check_version


class SamplesDatabase:
    """Adds rows inside a `with` block. SQLAlchemy is slow to import, so it is imported then."""

    VERSION, _ROWS_PER_COMMIT, _SECONDS_PER_COMMIT = 1, 1024, 30

    def __init__(self, place: str | Path) -> None:
        self._place = place
        self._rows: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        import sqlalchemy as sql

        place = str(self._place)
        self._samples, versions = _tables()
        with _explaining():
            url = place if "://" in place else sql.URL.create("sqlite", database=place)
            self._engine = sql.create_engine(url, poolclass=sql.NullPool)
            with self._engine.begin() as connection:
                self._samples.metadata.create_all(connection)
                connection.execute(self._samples.select().limit(1))  # it may be another's table
                if (version := connection.scalar(versions.select())) is None:
                    connection.execute(versions.insert(), {"version": self.VERSION})
                else:
                    check_version(version, self.VERSION, "the samples database")
        self._committed_at = time.monotonic()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._rows:
            self._commit()

    def add(self, text: str, tokens: int, started_at: float, seconds: float, gap: float) -> None:
        """Add a sample that took `seconds`, and came `gap` seconds after the one before."""
        self._rows.append(
            {
                "text": text,
                "sha256": hashlib.sha256(text.encode()).hexdigest(),
                "num_tokens": tokens,
                "sample_time_ms": round(1000 * seconds),
                "wall_time_ms": round(1000 * gap),
                "sample_date": _naive_utc(started_at),
                "date_added": _naive_utc(time.time()),
            }
        )
        is_overdue = time.monotonic() - self._committed_at >= self._SECONDS_PER_COMMIT
        if is_overdue or len(self._rows) >= self._ROWS_PER_COMMIT:
            self._commit()

    def _commit(self) -> None:
        with _explaining(), self._engine.begin() as connection:
            connection.execute(self._samples.insert(), self._rows)
        self._rows, self._committed_at = [], time.monotonic()


@contextmanager
def _explaining() -> Iterator[None]:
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
