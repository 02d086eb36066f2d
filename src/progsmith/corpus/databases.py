"""Reads the databases of content files, preprocessed files and encoded files that CLgen wrote.

They are only ever read, and a SQLite file that does not exist is not created.
"""

import contextlib
import hashlib
import re
import sqlite3
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from progsmith.corpus.rows import RowSource, TableRow
from progsmith.corpus.secrets import without_password
from progsmith.corpus.trees import Exclusions
from progsmith.errors import SourceError, ToolchainError
from progsmith.languages.protocol import Rejection
from progsmith.store import HashCache, decode_text, digest_of

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_BATCH_ROWS = 256
_KINDS = "ContentFiles, contentfiles, preprocessed_contentfiles, encoded_contentfiles or samples"


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def stored_vocabulary(url: str | Path) -> list[str]:
    """Return the tokens of a pre-encoded corpus, in the order of their ids."""
    with _reading(_resolve(str(url))) as database:
        return database.vocabulary()


def locate_database(address: str, excluded: Exclusions) -> "DatabaseSource":
    """`address` is a SQLite file, a URL, or `file://` and the path of a file that holds a URL."""
    url = _resolve(address)
    file = _file_of(url)
    return DatabaseSource(file.name if file else _shown(url), file or Path(), excluded, url)


@dataclass(frozen=True)
class DatabaseSource(RowSource):
    url: "URL" = field(repr=False)

    @property
    def identity(self) -> str:
        return _shown(self.url)

    def fingerprint(self, hashes: HashCache) -> str:
        if _file_of(self.url):
            files = (self.path, Path(f"{self.path}-wal"))
            return digest_of([hashes.digest(file) for file in files if file.exists()])
        content = hashlib.sha256()
        for row in self.rows():
            content.update(ascii(row).encode())
        return content.hexdigest()

    def rows(self) -> Iterator[TableRow]:
        with _reading(self.url) as database:
            yield from database.rows()


class _Database:
    def __init__(self, connection: "Connection", shown: str) -> None:
        from sqlalchemy import MetaData

        self._connection = connection
        self._shown = shown
        schema = MetaData()
        schema.reflect(connection, resolve_fks=False)
        self._tables = {name.lower(): table for name, table in schema.tables.items()}

    def rows(self) -> Iterator[TableRow]:
        if "encoded_contentfiles" in self._tables:
            return self._decoded()
        if "preprocessed_contentfiles" in self._tables:
            return self._preprocessed()
        if "contentfiles" in self._tables:
            is_old = "contents" in self._tables["contentfiles"].columns
            return self._old_content() if is_old else self._scraped()
        if "samples" in self._tables:
            return (
                TableRow(key, _bytes(text)) for key, text in self._select("samples", "id", "text")
            )
        tables = ", ".join(self._tables) or "none"
        raise SourceError(f"{self._shown} has no table {_KINDS}; its tables: {tables}")

    def vocabulary(self) -> list[str]:
        meta = dict(self._select("meta", "key", "value")) if "meta" in self._tables else {}
        size = str(meta.get("vocab_size", ""))
        keys = (f"vocab_{n}" for n in range(int(size))) if size.isdecimal() else ["vocab_size"]
        tokens = []
        for key in keys:
            if meta.get(key) is None or key == "vocab_size":
                raise SourceError(
                    f"{self._shown} has no vocabulary to decode it with: its table meta lacks "
                    f"{key}. CLgen's own encoded.db has none; use its preprocessed.db instead"
                )
            tokens.append(_bytes(meta[key]).decode(errors="replace"))
        return tokens

    def _old_content(self) -> Iterator[TableRow]:
        """Read the oldest schema, whose ids are paths, or URLs with the path in another table."""
        places = {}
        if "contentmeta" in self._tables:
            found = self._select("contentmeta", "id", "path", "repo_url")
            places = {key: (path, repository) for key, path, repository in found}
        number = 0
        for number, (key, text) in enumerate(self._select("contentfiles", "id", "contents"), 1):
            yield TableRow(number, _bytes(text), *places.get(key, (str(key), None)))
        if not number and "preprocessedfiles" in self._tables:
            found = self._select("preprocessedfiles", "id", "status", "contents")
            for number, (key, status, text) in enumerate(found, 1):
                if status == 0:
                    yield TableRow(number, _bytes(text), *places.get(key, (str(key), None)))

    def _scraped(self) -> Iterator[TableRow]:
        columns = ["id", "text", "relpath", "clone_from_url"]
        columns += ["active"] if "active" in self._tables["contentfiles"].columns else []
        for key, text, path, repository, *active in self._select("contentfiles", *columns):
            if active != [0]:
                yield TableRow(key, _bytes(text), path, repository)

    def _preprocessed(self) -> Iterator[TableRow]:
        """Read the rows that succeeded. The text of the others is an error message."""
        columns = ("id", "text", "input_relpath", "preprocessing_succeeded")
        for key, text, path, succeeded in self._select("preprocessed_contentfiles", *columns):
            if succeeded:
                yield TableRow(key, _bytes(text), path)

    def _decoded(self) -> Iterator[TableRow]:
        tokens = self.vocabulary()
        found = self._select("encoded_contentfiles", "id", "data", "tokencount")
        return (TableRow(key, _decode(_bytes(data), count, tokens)) for key, data, count in found)

    def _select(self, name: str, *columns: str) -> Iterator[Any]:
        """Yield rows in the order of the first column, with values as the driver gives them."""
        from sqlalchemy import column, select

        table = self._tables[name]
        if missing := [wanted for wanted in columns if wanted not in table.columns]:
            raise SourceError(f"{self._shown}: its table {name} lacks {', '.join(missing)}")
        query: Any = select(*map(column, columns)).select_from(table).order_by(column(columns[0]))
        return iter(self._connection.execute(query.execution_options(yield_per=_BATCH_ROWS)))


def _decode(data: bytes, count: int | None, tokens: list[str]) -> bytes | Rejection:
    """Ids are decimal and joined by full stops, or once were int32. A separator follows `count`."""
    try:
        if re.fullmatch(rb"[\d.]*", data):
            ids = [int(word) for word in data.split(b".") if word]
        else:
            ids = [number for (number,) in struct.iter_unpack("<I", data)]
        return "".join(tokens[number] for number in ids[:count]).encode()
    except (ValueError, struct.error):
        return Rejection("cannot be decoded", "its data is not a list of ids")
    except IndexError:
        return Rejection("cannot be decoded", f"an id is past the vocabulary of {len(tokens)}")


def _bytes(value: Any) -> bytes:
    if isinstance(value, bytes | memoryview):
        return bytes(value)
    return ("" if value is None else str(value)).encode(errors="surrogateescape")


def _resolve(address: str) -> "URL":
    from sqlalchemy import URL, exc, make_url

    if address.startswith("file://"):
        holder = _existing(Path(unquote(address.removeprefix("file://"))))
        address = str(holder) if is_sqlite(holder) else _url_in(holder)
    try:
        url = make_url(address) if "://" in address else URL.create("sqlite", database=address)
    except (exc.ArgumentError, ValueError):
        raise SourceError(f"{without_password(address)} is not a database URL") from None
    if url.get_backend_name() != "sqlite":
        return url
    file = Path((url.database or "").removeprefix("file:")).expanduser()
    return URL.create("sqlite", database=str(_existing(file).resolve()))


def _url_in(holder: Path) -> str:
    with holder.open("rb") as file:
        lines = (line.strip() for line in decode_text(file.read(1 << 16)).splitlines())
    url = next((line for line in lines if line and not line.startswith("#")), "")
    if not re.match(r"[\w+]+://", url):
        raise SourceError(f"{holder} does not hold a database URL")
    return url


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise SourceError(f"the database {path} does not exist")
    return path


def _file_of(url: "URL") -> Path | None:
    return Path(url.database or "") if url.drivername == "sqlite" else None


def _shown(url: "URL") -> str:
    """Write a URL without its password, and without the query, where some drivers take that."""
    port = f":{url.port}" if url.port else ""
    return str(_file_of(url) or f"{url.drivername}://{url.host or ''}{port}/{url.database or ''}")


@contextlib.contextmanager
def _reading(url: "URL") -> Iterator[_Database]:
    from sqlalchemy import NullPool, create_engine, exc

    options = {"creator": lambda: _open_sqlite(file)} if (file := _file_of(url)) else {}
    try:
        engine = create_engine(url, poolclass=NullPool, **options)
        with engine.connect() as connection:
            yield _Database(connection.execution_options(postgresql_readonly=True), _shown(url))
    except ModuleNotFoundError as error:
        raise ToolchainError(f"{_shown(url)} needs the database driver {error.name}") from None
    except exc.SQLAlchemyError as error:
        why = without_password(str(getattr(error, "orig", error)).strip())
        why = why.replace(str(url.password), "***") if url.password else why
        raise SourceError(f"cannot read the database {_shown(url)}: {why}") from None


def _open_sqlite(path: Path) -> sqlite3.Connection:
    # Even to read a database in write-ahead mode, SQLite would make two files beside it.
    with path.open("rb") as file:
        is_at_rest = file.read(19).endswith(b"\2") and not Path(f"{path}-wal").exists()
    mode = "mode=ro&immutable=1" if is_at_rest else "mode=ro"
    connection = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)
    connection.text_factory = lambda data: data.decode(errors="surrogateescape")
    return connection
