"""Writes scalars and texts to a tab-separated file, for spreadsheets and scripts."""

import csv
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO, cast

from progsmith.formats.run import TSV
from progsmith.metrics.channel import Channel, Stage
from progsmith.store import atomic_write

COLUMNS = ("stage", "step", "tag", "value", "text", "time")
MAX_CELL_CHARACTERS = 32_000  # Excel holds 32,767.
PLAIN_START = re.compile(r"[^\W\d]")


class TSVChannel(Channel):
    name = "tsv"

    def __init__(self, folder: Path) -> None:
        self._path = folder / TSV
        self._open()

    def scalars(self, stage: Stage, step: int, values: Mapping[str, float]) -> None:
        now = f"{time.time():.3f}"
        self._writer.writerows(
            (stage, step, _as_text(tag), value, "", now) for tag, value in values.items()
        )

    def text(self, stage: Stage, step: int, tag: str, text: str) -> None:
        now = f"{time.time():.3f}"
        self._writer.writerow((stage, step, _as_text(tag), "", _as_text(text), now))

    def rewind(self, step: int) -> None:
        self._file.close()
        try:
            with (
                atomic_write(self._path) as temporary,
                _open_text(self._path, "r") as old,
                _open_text(temporary, "w") as new,
            ):
                kept = (row for row in csv.reader(old, csv.excel_tab) if _is_until(row, step))
                writer = csv.writer(new, csv.excel_tab)
                writer.writerow(COLUMNS)
                writer.writerows(kept)
        finally:
            self._open()

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _open(self) -> None:
        self._file = _open_text(self._path, "a")
        self._writer = csv.writer(self._file, csv.excel_tab)
        if self._file.tell() == 0:
            self._writer.writerow(COLUMNS)


def _open_text(path: Path, mode: str) -> TextIO:
    return cast(TextIO, path.open(mode, encoding="utf-8", errors="replace", newline=""))


def _is_until(row: list[str], step: int) -> bool:
    """The header, and a record that a kill cut off, belong to no step."""
    return len(row) == len(COLUMNS) and row[1].isdecimal() and int(row[1]) <= step


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the cell for a formula or a number."""
    cell = cell[:MAX_CELL_CHARACTERS]
    return cell if PLAIN_START.match(cell) else "'" + cell
