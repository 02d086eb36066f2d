"""A CSV file of rows that a later run continues."""

import csv
import io
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from itertools import groupby
from pathlib import Path

from progsmith.config import Settings
from progsmith.errors import FormatError, SettingsError
from progsmith.execution.batches import require_device
from progsmith.execution.driver import Driver
from progsmith.execution.outcomes import Row
from progsmith.execution.sources import KernelFile
from progsmith.progress import Progress, silent
from progsmith.store import atomic_write, digest_of, exclusive
from progsmith.store.tables import TableWriter, from_text
from progsmith.store.text import decode_text

logger = logging.getLogger(__name__)

COLUMNS = tuple(field.name for field in fields(Row))
VERSION = "1"
_SAVED_COLUMNS = (*COLUMNS, "resume")
"""`resume` joins the version, digests of the source and of the settings, and the source's rows."""

Cells = dict[str, str]


def drive_to_file(
    driver: Driver,
    files: Sequence[KernelFile],
    path: Path,
    settings: Settings,
    progress: Progress = silent,
) -> list[Cells]:
    """Add what the file lacks, and give all its rows. Those of a changed source are replaced."""
    device, sources = driver.device_name, [_digest(file) for file in files]
    execution = settings.execution.model_dump(mode="json", exclude={"device"})
    setup = digest_of(execution, settings.seed)[:8]
    with exclusive(
        settings.work_dir / "cache" / "tables" / digest_of(str(path.resolve())), "--out"
    ):
        kept = list(_still_valid(path, device, setup, {f.name for f in files}, set(sources)))
        done = {_mark(row)[1] for row in kept if row["device"] == device}
        if finished := sum(source in done for source in sources):
            logger.info("%s already has %d of the %d files", path, finished, len(files))
        with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8") as file:
            table = TableWriter(file, _SAVED_COLUMNS)
            for cells in kept:
                table.write({column: from_text(cell) for column, cell in cells.items()})

        def is_done(instance: int, file: KernelFile) -> bool:
            known = sources[instance] in done
            done.add(sources[instance])
            return known

        with path.open("a", encoding="utf-8") as file:
            table = TableWriter(file, _SAVED_COLUMNS, header=False)
            for rows in driver.time_by_file(files, skip=is_done, progress=progress):
                require_device(rows[0], device)
                mark = f"{VERSION}:{sources[rows[0].instance]}:{setup}:{len(rows)}"
                for row in rows:
                    table.write(asdict(row) | {"resume": mark})
        return _read(path)


def _digest(file: KernelFile) -> str:
    return digest_of(file.name, file.text, file.launch and file.launch.to_json())[:16]


def _mark(row: Cells) -> list[str]:
    return row["resume"].split(":")


def _still_valid(
    path: Path, device: str, setup: str, names: set[str], sources: set[str]
) -> Iterator[Cells]:
    for _, group in groupby(_read(path), key=lambda row: (row["device"], row["resume"])):
        rows = list(group)
        _, source, their_setup, count = _mark(rows[0])
        if rows[0]["device"] == device:
            if their_setup != setup:
                raise SettingsError(f"{path} was made with other settings; name another file")
            if source not in sources and from_text(rows[0]["file"]) in names:
                continue
        if str(len(rows)) == count:
            yield from rows


def _read(path: Path) -> list[Cells]:
    """A last line that was cut short is left out."""
    text = decode_text(path.read_bytes(), newline="") if path.exists() else ""
    header, _, body = text.partition("\n")
    if not ",".join(_SAVED_COLUMNS).startswith(header.replace('"', "").removesuffix("\r")) or (
        body and not header
    ):
        raise FormatError(f"{path} was not written by `drive --out`; name another file")
    try:
        lines = [cells for cells in csv.reader(io.StringIO(body, newline="")) if cells]
    except csv.Error as error:
        raise FormatError(f"{path} is damaged: {error}") from None
    if lines and not _is_whole(lines[-1]):
        lines.pop()
    for number, cells in enumerate(lines, 1):
        if not _is_whole(cells):
            raise FormatError(f"{path} is damaged at row {number}")
        if not cells[-1].startswith(f"{VERSION}:"):
            raise FormatError(f"{path} is of a newer format than this progsmith reads; upgrade it")
    return [dict(zip(_SAVED_COLUMNS, cells, strict=True)) for cells in lines]


def _is_whole(cells: list[str]) -> bool:
    return len(cells) == len(_SAVED_COLUMNS) and cells[-1].count(":") == 3


def count_outcomes(rows: Sequence[Cells]) -> Counter[str]:
    """Each kernel counts once for each device, under its first failure if it has one."""
    outcomes: dict[tuple[str, ...], str] = {}
    for row in rows:
        key = (row["device"], row["instance"], row["file"], row["kernel"])
        if outcomes.get(key, "PASS") == "PASS":
            outcomes[key] = row["outcome"]
    return Counter(outcomes.values())
