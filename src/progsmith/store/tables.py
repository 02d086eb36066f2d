"""CSV tables: written so that text stays text, and read as spreadsheets save them."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from progsmith.encoding import decode_text
from progsmith.errors import SourceError

MAX_TABLE_BYTES = 1 << 30

_FORMULA = re.compile(r"'*(?:\s*[=+@-]|[\t\r])")
_DELIMITERS = ",;\t|"
_EXCELS_HINT = re.compile(r"\Asep=.(?=\n)", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. `read_table` removes it."""
    return "'" + cell if _FORMULA.match(cell) else cell


class TableWriter:
    """Each row is flushed, so that an interrupted run keeps what it has. None is an empty cell."""

    def __init__(self, file: TextIO, columns: Sequence[str], *, header: bool = True) -> None:
        self._file, self._columns = file, columns
        self._rows = csv.writer(file, lineterminator="\n")
        if header:
            self._rows.writerow(columns)

    def write(self, row: Mapping[str, object]) -> None:
        cells = (row.get(column) for column in self._columns)
        self._rows.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
        self._file.flush()


@dataclass(frozen=True)
class Row:
    """Columns are found by name, in any letter case."""

    path: Path
    line: int
    cells: Mapping[str, str]
    delimiter: str = ","

    def __contains__(self, column: str) -> bool:
        return column.lower() in self.cells

    def text(self, column: str) -> str:
        if column not in self:
            raise SourceError(f"{self.path} has no column named {column}")
        cell = self.cells[column.lower()].strip()
        return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

    def number(self, column: str) -> float:
        """A finite number, which may have a decimal comma."""
        text = self.text(column)
        # Spreadsheets use semicolons where a comma is the decimal mark.
        if self.delimiter != ";" and _THOUSANDS_OR_DECIMALS.fullmatch(text):
            raise SourceError(
                f"{self.path}, line {self.line}: {column} is {text!r}, which can be read in two "
                "ways; write numbers with a decimal point and no thousands separator"
            )
        try:
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise SourceError(f"{self.path}, line {self.line}: {column} is {text!r}, not a number")


def read_table(path: Path, required: Iterable[str] = ()) -> Iterator[Row]:
    """The rows of a table with a header. It may be gzipped, and use semicolons, tabs or bars."""
    text = _EXCELS_HINT.sub("", decode_text(_read_bytes(path)))
    delimiter = max(_DELIMITERS, key=text.lstrip("\n").partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = [name.strip().lower() for name in next(filter(None, rows), [])]
        if not header:
            raise SourceError(f"{path} is empty")
        if missing := [name for name in required if name.lower() not in header]:
            raise SourceError(f"{path} has no column named {', '.join(missing)} in its first row")
        if twice := {name for name in header if name and header.count(name) > 1}:
            raise SourceError(f"{path} has two columns named {min(twice)}")
        for cells in rows:
            if not any(map(str.strip, cells)):
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise SourceError(
                    f"{path}, line {rows.line_num}: {len(cells)} cells under {len(header)} columns"
                )
            yield Row(path, rows.line_num, dict(zip(header, cells, strict=False)), delimiter)
    except csv.Error as error:
        raise SourceError(f"{path}, line {rows.line_num}: {error}") from None


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            data = stream.read(MAX_TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(
            f"cannot read {path}: {getattr(error, 'strerror', '') or error}"
        ) from None
    if len(data) > MAX_TABLE_BYTES:
        raise SourceError(f"{path} holds more than {MAX_TABLE_BYTES >> 30} GiB")
    if data.startswith(b"PK\x03\x04"):
        raise SourceError(f"{path} is a workbook or a zip archive; save it as CSV")
    return data
