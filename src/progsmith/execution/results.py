"""Drives kernels into a table, and leaves out those that an earlier run put there."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

from progsmith.config import Settings
from progsmith.errors import SettingsError
from progsmith.execution.driver import Driver
from progsmith.execution.outcomes import Row
from progsmith.execution.rows import require_device
from progsmith.execution.sources import KernelFile
from progsmith.formats.drive_table import Cells, DriveTable
from progsmith.progress import Progress, silent
from progsmith.store import digest_of, exclusive

logger = logging.getLogger(__name__)

COLUMNS = tuple(field.name for field in fields(Row))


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
    setup, table = digest_of(execution, settings.seed)[:8], DriveTable(path, COLUMNS)
    lock = settings.work_dir / "cache" / "tables" / digest_of(str(path.resolve()))
    with exclusive(lock, "--out"):
        earlier = list(table.finished_files())
        own = [file for file in earlier if file.device == device]
        if any(file.settings_digest != setup for file in own):
            raise SettingsError(f"{path} was made with other settings; name another file")
        done, names = {file.source_digest for file in own}, {file.name for file in files}
        changed = {file.source_digest for file in own if file.name in names}.difference(sources)
        table.keep_only(f for f in earlier if f.device != device or f.source_digest not in changed)
        if finished := sum(source in done for source in sources):
            logger.info("%s already has %d of the %d files", path, finished, len(files))

        def is_done(instance: int, file: KernelFile) -> bool:
            known = sources[instance] in done
            done.add(sources[instance])
            return known

        for rows in driver.time_by_file(files, skip=is_done, progress=progress):
            require_device(rows[0].device, device)
            table.append(list(map(asdict, rows)), sources[rows[0].instance], setup)
        return table.rows()


def _digest(file: KernelFile) -> str:
    contract = [file.contract.to_json()] if file.contract else []
    return digest_of(file.name, file.text, file.launch and file.launch.to_json(), *contract)[:16]


def count_outcomes(rows: Sequence[Cells]) -> Counter[str]:
    """Count each kernel once for each device, under its first failure if it has one."""
    outcomes: dict[tuple[str, ...], str] = {}
    for row in rows:
        key = (row["device"], row["instance"], row["file"], row["kernel"])
        if outcomes.get(key, "PASS") == "PASS":
            outcomes[key] = row["outcome"]
    return Counter(outcomes.values())
