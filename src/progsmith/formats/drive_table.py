"""The table of `drive --out` is CSV, with a last column from which a later run can resume."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from progsmith.errors import FormatError, SourceError
from progsmith.formats.versions import check_version
from progsmith.store import atomic_write, decode_text
from progsmith.store.tables import TableWriter, from_text, read_table

_VERSION, _RESUME = 1, "resume"
"""The column joins the version, digests of the source and the settings, and the source's rows."""
BESIDE_SAMPLES = "drive.csv"

Cells = dict[str, str]


class FinishedFile(NamedTuple):
    """Holds all the rows of one source file on one device."""

    device: str
    name: str
    source_digest: str
    settings_digest: str
    rows: list[Cells]


class DriveTable:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path, self._columns = path, (*columns, _RESUME)

    def rows(self) -> list[Cells]:
        """Read the table, if there is one. A last line that was cut short is left out."""
        path = self._path
        text = decode_text(path.read_bytes(), newline="") if path.exists() else ""
        header, _, body = text.partition("\n")
        is_ours = ",".join(self._columns).startswith(header.replace('"', "").removesuffix("\r"))
        if not is_ours or (body and not header):
            raise FormatError(f"{path} was not written by `drive --out`; name another file")
        try:
            lines = [cells for cells in csv.reader(io.StringIO(body, newline="")) if cells]
        except csv.Error as error:
            raise FormatError(f"{path} is damaged: {error}") from None
        if lines and not self._is_whole(lines[-1]):
            lines.pop()
        for number, cells in enumerate(lines, 1):
            if not self._is_whole(cells):
                raise FormatError(f"{path} is damaged at row {number}")
            _check_version(cells[-1], path)
        return [dict(zip(self._columns, cells, strict=True)) for cells in lines]

    def finished_files(self) -> Iterator[FinishedFile]:
        """Group the rows by source file, without one whose rows a kill cut short."""
        for (device, mark), group in groupby(self.rows(), lambda r: (r["device"], r[_RESUME])):
            _, source, settings, count = mark.split(":")
            if str(len(rows := list(group))) == count:
                yield FinishedFile(device, from_text(rows[0]["file"]), source, settings, rows)

    def keep_only(self, files: Iterable[FinishedFile]) -> None:
        with atomic_write(self._path) as temporary, temporary.open("w", encoding="utf-8") as out:
            table = TableWriter(out, self._columns)
            for row in (row for file in files for row in file.rows):
                table.write({column: from_text(cell) for column, cell in row.items()})

    def append(self, rows: Sequence[Mapping[str, object]], source: str, settings: str) -> None:
        """Add the rows of one source file, under digests of that file and of the settings."""
        with self._path.open("a", encoding="utf-8") as out:
            table = TableWriter(out, self._columns, header=False)
            for row in rows:
                table.write({**row, _RESUME: f"{_VERSION}:{source}:{settings}:{len(rows)}"})

    def _is_whole(self, cells: list[str]) -> bool:
        return len(cells) == len(self._columns) and cells[-1].count(":") == 3


@dataclass
class FileOutcomes:
    """Gives each file's outcome by its name. A file passes only if all its rows do."""

    outcomes: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    problem: str = ""


def read_outcomes(path: Path) -> FileOutcomes:
    """Read as much as can be read: `drive` may be in the middle of a row."""
    found = FileOutcomes()
    try:
        for row in read_table(path, ["file", "outcome"]) if path.is_file() else ():
            if _RESUME in row and row.text(_RESUME):
                _check_version(row.text(_RESUME), path)
            name = row.text("file").rpartition("/")[2]
            if found.outcomes.get(name, "PASS") == "PASS":
                found.outcomes[name] = row.text("outcome")
                if "detail" in row and (detail := row.text("detail")):
                    found.details[name] = detail
    except (SourceError, FormatError) as error:
        found.problem = str(error)
    return found


def _check_version(mark: str, path: Path) -> None:
    version = mark.partition(":")[0]
    check_version(int(version) if version.isdecimal() else None, _VERSION, path)
