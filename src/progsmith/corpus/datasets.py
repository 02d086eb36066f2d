"""Reads JSON Lines and Parquet files with a text column, as streams."""

import io
import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from progsmith.corpus import spdx
from progsmith.corpus.rows import RowSource, TableRow
from progsmith.corpus.trees import MAX_FILE_BYTES
from progsmith.errors import SourceError
from progsmith.extras import needing
from progsmith.languages.protocol import Rejection
from progsmith.store import HashCache, decode_text, encoding_of, open_compressed, refuse_bomb

JSON_LINES = re.compile(r"(?i).*\.(?:jsonl?|ndjson|jsonlines)(?:\.(?:gz|bz2|xz|zstd?))?")
_SHARD = re.compile(r"(?i).*\.(?:parquet|(?:jsonl|ndjson)(?:\.\w+)?|json\.(?:gz|bz2|xz|zstd?))")
_ABOUT_THE_SHARDS = re.compile(
    r"(?i)(?:^|/)(?:[._]|readme|licen[cs]e|copying)|\.(?:md|json|ya?ml|png|jpg|svg|pdf|crc)$"
)
MAX_LINE_CHARACTERS = 4 * MAX_FILE_BYTES
_ROWS_TO_FIND_TEXT = 1000
_SNIFFED_BYTES = 16  # These are ASCII: a brace and the start of a key.
_BATCH_ROWS = 64
_TEXT = ("text", "content", "contents", "code")
_PATH = ("path", "file_path", "filepath", "max_stars_repo_path", "filename", "file_name", "file")
_REPOSITORY = ("repo", "repo_name", "repository", "repository_name", "max_stars_repo_name")
_REVISION = ("revision", "commit", "revision_id", "max_stars_repo_head_hexsha")
_LICENCE = (
    *("license", "licence", "licenses", "licences"),
    *("detected_licenses", "max_stars_repo_licenses"),
)
_Record = Mapping[str, Any] | Rejection


@dataclass(frozen=True)
class Dataset(RowSource):
    text_column: str | None

    @abstractmethod
    def _records(self) -> Iterator[tuple[int, _Record]]: ...

    def fingerprint(self, hashes: HashCache) -> str:
        return hashes.digest(self.path)

    def rows(self) -> Iterator[TableRow]:
        misses: list[_Record] = []
        has_text = False
        for number, record in self._records():
            row = self._row(number, record)
            has_text = has_text or isinstance(row.content, bytes)
            if not has_text:
                misses += [record if isinstance(record, Rejection) else dict.fromkeys(record)]
                if len(misses) == _ROWS_TO_FIND_TEXT:
                    break
            yield row
        if misses and not has_text:
            if isinstance(misses[0], Rejection):
                raise SourceError(f"{self.path} is not JSON Lines: {misses[0].detail}")
            raise self._no_text_among(misses[0])

    @property
    def _text_columns(self) -> tuple[str, ...]:
        return (self.text_column.lower(),) if self.text_column else _TEXT

    def _row(self, number: int, record: _Record) -> TableRow:
        if isinstance(record, Rejection):
            return TableRow(number, record)
        fields = {name.strip().lower(): value for name, value in record.items()}
        for nested in (fields.get("meta"), fields.get("metadata")):
            fields = nested | fields if isinstance(nested, dict) else fields
        texts = (fields.get(name) for name in self._text_columns)
        text = next((value for value in texts if isinstance(value, str | bytes)), None)
        if text is None:
            return TableRow(number, Rejection("row without text"))
        declared: Any = next(filter(None, map(fields.get, _LICENCE)), [])
        licences = declared if isinstance(declared, list) else [declared]
        return TableRow(
            number,
            text.encode(errors="replace") if isinstance(text, str) else text,
            path=_first_string(fields, _PATH),
            repository=_first_string(fields, _REPOSITORY),
            revision=_first_string(fields, _REVISION),
            licence=spdx.all_of(spdx.from_declaration(str(name)) for name in licences),
        )

    def _no_text_among(self, columns: Iterable[str]) -> SourceError:
        return SourceError(
            f"{self.path} has no text in a column named {' or '.join(self._text_columns)}; "
            f"set corpus.text_column to one of: {', '.join(columns)[:500]}"
        )


def _first_string(fields: Mapping[str, Any], names: Iterable[str]) -> str | None:
    return next((v for name in names if isinstance(v := fields.get(name), str) and v), None)


class JsonLines(Dataset):
    def _records(self) -> Iterator[tuple[int, _Record]]:
        for number, line in enumerate(self._lines(), 1):
            if line is None:
                yield number, Rejection("file too large", f"line {number} is too long")
            elif line.strip():
                yield number, _parse(line, number)

    def _lines(self) -> Iterator[str | None]:
        """Yield the lines, with None for one that is too long."""
        with open_compressed(self.path) as file:
            encoding, errors = encoding_of(file.read(_SNIFFED_BYTES)), "replace"
            if not encoding.lower().startswith(("utf-16", "utf-32")):
                # The start cannot tell UTF-8 from Latin-1, so each line keeps its bytes for now.
                encoding, errors = "utf-8", "surrogateescape"
            file.seek(0)
            text = io.TextIOWrapper(file, encoding, errors)
            size, is_too_long = 0, False
            while line := text.readline(MAX_LINE_CHARACTERS):
                refuse_bomb(self.path, size := size + len(line))
                if len(line) == MAX_LINE_CHARACTERS and not line.endswith("\n"):
                    is_too_long = True
                    continue
                yield None if is_too_long else decode_text(line.encode(errors="surrogateescape"))
                is_too_long = False


def _parse(line: str, number: int) -> _Record:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        return Rejection("not a JSON object", f"line {number}: {getattr(error, 'msg', 'too deep')}")
    if isinstance(record, dict):
        return record
    return Rejection("not a JSON object", f"line {number} holds a {type(record).__name__}")


class Parquet(Dataset):
    def _records(self) -> Iterator[tuple[int, _Record]]:
        with needing("parquet", "reading Parquet"):
            import pyarrow
            from pyarrow import parquet
        try:
            with parquet.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
                names = file.schema_arrow.names
                if not any(name.lower() in self._text_columns for name in names):
                    raise self._no_text_among(names)
                wanted = {*self._text_columns, *_PATH, *_REPOSITORY, *_REVISION, *_LICENCE}
                columns = [name for name in names if name.lower() in {*wanted, "meta", "metadata"}]
                rows = size = 0
                for batch in file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
                    refuse_bomb(self.path, size := size + batch.nbytes)
                    yield from enumerate(batch.to_pylist(), rows + 1)
                    rows += len(batch)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise SourceError(f"{self.path} is a broken Parquet file: {error}") from None


def shards_among(names: Iterable[str]) -> list[str]:
    """Return a folder's tables, unless it holds more than tables and what describes them."""
    shards = []
    for name in names:
        if _ABOUT_THE_SHARDS.search(name):
            continue
        if not _SHARD.fullmatch(name):
            return []
        shards.append(name)
    return sorted(shards)


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"
