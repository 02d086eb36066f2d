"""Writes CSV tables so that text stays text, and reads them as spreadsheets save them."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

from progsmith.errors import SettingsError, SourceError
from progsmith.store.files import atomic_write
from progsmith.store.text import decode_text

MAX_TABLE_BYTES = 1 << 30
MAX_TITLE_LINES = 100

_FORMULA = re.compile(r"'*[\s=+@-]")
_PADDING = " \t\xa0"
_DELIMITERS = ",;\t|"
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?")
# Kernels are often called `sum` or `mean`, but a spreadsheet's labels begin with a capital.
_SUMMARY = re.compile(
    r"(?i:(?:.* |sub-?)?total[se]?|gesamt\w*|summe|ergebnis|mittelwert|moyenne)\W*"
    r"|(?=[A-Z])(?i:sum|average|avg|(?:geo\w* ?)?mean|median)\W*"
)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. `from_text` removes it."""
    return "'" + cell if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class TableWriter:
    """Each row is flushed, so that an interrupted run keeps what it has. None is an empty cell."""

    def __init__(self, file: TextIO, columns: Sequence[str], *, header: bool = True) -> None:
        self._file, self._columns = file, columns
        if header:
            self._write(columns)

    def write(self, row: Mapping[str, object]) -> None:
        cells = (row.get(column) for column in self._columns)
        self._write(as_text(cell) if isinstance(cell, str) else cell for cell in cells)

    def _write(self, cells: Iterable[object]) -> None:
        # Up to Python 3.11.7, `csv` quotes a carriage return only if lines end with one.
        line = io.StringIO()
        csv.writer(line, lineterminator="\r\n").writerow(cells)
        self._file.write(line.getvalue().removesuffix("\r\n") + "\n")
        self._file.flush()


@dataclass(slots=True)
class TableRow:
    """Columns are found by name, in any letter case, and with spaces for underscores."""

    path: Path
    line: int
    cells: Mapping[str, str]
    delimiter: str = ","

    def __contains__(self, column: str) -> bool:
        return _key(column) in self.cells

    def text(self, column: str) -> str:
        if (cell := self.cells.get(_key(column))) is None:
            raise SourceError(f"{self.path} has no column named {column}")
        return from_text(cell.strip(_PADDING))

    def number(self, column: str) -> float:
        """Read a finite number, which may have a decimal comma."""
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


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The first row names the columns."""
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        table = TableWriter(file, list(rows[0]))
        for row in rows:
            table.write(row)


def require_replaceable(path: Path, header: str, command: str) -> None:
    """Refuse to write over a file, unless its first line matches the pattern of our own."""
    if path.is_dir():
        raise SettingsError(f"{path} is a folder; name a CSV file")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(header.encode(), file.readline(1 << 16)):
                raise SettingsError(f"{path} was not written by `{command}`; name another")


def read_table(
    path: Path, required: Sequence[str] = (), likely: Sequence[str] = ()
) -> Iterator[TableRow]:
    """Yield the rows under the header, which is the line that names most of these columns.

    The table may be gzipped, and use semicolons, tabs or bars. A row of totals is refused.
    """
    lines = io.StringIO(decode_text(_read_bytes(path), newline=""), newline="")
    above, delimiter = _find_header(lines, [*required, *likely])
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = list(map(_key, next(rows, [])))
        _check_header(path, header, required, above)
        for cells in rows:
            line = len(above) + rows.line_num
            if not (filled := _filled(cells)):
                continue
            label = next(filterfalse(_NUMBER.fullmatch, filled), "")
            if _SUMMARY.fullmatch(label):
                raise not_a_kernel(path, line, label)
            if len(cells) < len(header) or _filled(cells[len(header) :]):
                raise SourceError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} columns"
                )
            yield TableRow(path, line, dict(zip(header, cells, strict=False)), delimiter)
    except csv.Error as error:
        raise SourceError(f"{path}, line {len(above) + rows.line_num}: {error}") from None


def not_a_kernel(path: Path, line: int, label: str) -> SourceError:
    what = f"{label!r} is no kernel" if label else "no kernel is named, as in a row of totals"
    return SourceError(f"{path}, line {line}: {what}; remove that row")


def _find_header(lines: io.StringIO, required: Sequence[str]) -> tuple[list[list[str]], str]:
    """Move to the header, and return the cells of the lines above it, and the delimiter."""
    first = list(islice(lines, MAX_TITLE_LINES + 1)) or [""]
    delimiters = [max(_DELIMITERS, key=line.count) for line in first]
    # Not `csv`, for which a title's stray quote would open a cell.
    cells = [line.replace('"', "").split(by) for line, by in zip(first, delimiters, strict=True)]
    wanted = set(map(_key, required))

    def merit(at: int) -> tuple[int, bool]:
        is_filled = bool(_filled(cells[at])) and not first[at].lower().startswith("sep=")
        return len(wanted.intersection(map(_key, cells[at]))), is_filled

    best = max(range(len(first)), key=merit)
    lines.seek(sum(map(len, first[:best])))
    return cells[:best], delimiters[best]


def _check_header(
    path: Path, header: Sequence[str], required: Sequence[str], above: Sequence[Sequence[str]]
) -> None:
    if not any(header):
        raise SourceError(f"{path} is empty")
    if missing := [name for name in required if _key(name) not in header]:
        raise SourceError(f"{path} has no column named {', '.join(missing)}")
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise SourceError(f"{path} has two columns named {min(twice)}")
    for line, cells in enumerate(above, 1):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in _filled(cells))
        if len(cells) == len(header) and numbers > len(_filled(header)) / 2:
            raise SourceError(
                f"{path}, line {line}: a row of numbers lies above the header, which is on line "
                f"{len(above) + 1}; move or remove that row"
            )


@lru_cache(1024)
def _key(column: str) -> str:
    return "_".join(column.lower().split())


def _filled(cells: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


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
