"""A cache on disk that can always be done without."""

import contextlib
import json
import logging
import sqlite3
import zlib
from pathlib import Path
from typing import Any, Self

from progsmith.store.files import head_contains

logger = logging.getLogger(__name__)

_BUSY_SECONDS = 10
# The table's name is the format's version: other versions share the file and never meet.
_SCHEMA = """
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries_v1 (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER);
"""


def is_cache(path: Path) -> bool:
    return head_contains(path, b"entries_v1 (key TEXT PRIMARY KEY, value BLOB, checksum")


class DiskCache:
    """Keeps JSON values by key, in one SQLite file that processes can share.

    A damaged file is started afresh. One that cannot be opened or written just gives misses.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        """Return the value that was put, or None."""
        row = self._execute("SELECT value, checksum FROM entries_v1 WHERE key = ?", key)
        if row and isinstance(row[0], bytes) and zlib.crc32(row[0]) == row[1]:
            return json.loads(row[0])
        return None

    def put(self, key: str, value: Any) -> None:
        data = json.dumps(value).encode()
        self._execute("REPLACE INTO entries_v1 VALUES (?, ?, ?)", key, data, zlib.crc32(data))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _execute(self, statement: str, *values: Any) -> Any:
        try:
            return self._connect().execute(statement, values).fetchone()
        except (OSError, sqlite3.OperationalError) as error:
            logger.debug("cannot use the cache %s: %s", self._path, error)
            self.close()
        except sqlite3.DatabaseError as error:
            logger.info("discarding the damaged cache %s: %s", self._path, error)
            self.close()
            with contextlib.suppress(OSError):
                self._path.unlink()
        return None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None)
            self._connection.executescript(_SCHEMA)
        return self._connection
