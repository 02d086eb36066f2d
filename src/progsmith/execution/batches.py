"""Cuts work into batches for a station, and turns the results into rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from progsmith.config import Settings
from progsmith.contracts.launch import Launch
from progsmith.errors import SettingsError
from progsmith.execution.outcomes import Failure, Row
from progsmith.execution.remote import RemoteStations
from progsmith.execution.running import Timing
from progsmith.execution.sources import KernelFile
from progsmith.execution.station import Station, open_inventory
from progsmith.execution.tasks import Checked, Job, Order

AnyStation = Station | RemoteStations
Batch = Sequence[tuple[tuple[int, KernelFile], list[Checked]]]
"""Numbered files, each with its checked kernels."""
BATCH = 32
_LEAST_BATCH = 8


def open_station(settings: Settings, device: str) -> AnyStation:
    return (RemoteStations if settings.cluster else Station)(settings, device)


def installed_devices(settings: Settings) -> list[str]:
    """Their names. On this machine, none of them has to work."""
    if settings.cluster:
        with closing(RemoteStations(settings, settings.execution.device)) as stations:
            return stations.installed_devices()
    with open_inventory(settings) as inventory:
        return [device.name for device in inventory.devices]


def start_checks(station: AnyStation, jobs: Sequence[Job]) -> Callable[[], list[list[Checked]]]:
    size = min(max(math.ceil(len(jobs) / station.workers), _LEAST_BATCH), BATCH)
    futures = [station.check(jobs[start : start + size]) for start in range(0, len(jobs), size)]
    return lambda: [kernels for future in futures for kernels in future.result()]


def timed_files(
    station: AnyStation,
    files: Mapping[int, KernelFile],
    checked: Sequence[list[Checked]],
    build_options: str,
) -> Iterator[list[Row]]:
    """Time the launches of the files' checked kernels. Gives the rows of each file."""
    entries = list(zip(files.items(), checked, strict=True))
    batches = [entries[start : start + BATCH] for start in range(0, len(entries), BATCH)]
    timed = station.time(list(map(_orders, batches)))
    for batch, (device, results) in zip(batches, timed, strict=True):
        rows = _rows(device, build_options, batch, iter(results))
        yield from (list(own) for _, own in groupby(rows, lambda row: row.instance))


def require_device(row: Row, device: str) -> None:
    if row.device != device:
        raise SettingsError(
            f"the cluster's nodes differ: one has {device}, another {row.device}; "
            "times of several devices can only go to stdout"
        )


def _orders(batch: Batch) -> list[Order]:
    return [
        Order(kernels[0].source(instance, file.text), launches)
        for (instance, file), kernels in batch
        if (launches := tuple(launch for kernel in kernels for launch in kernel.launches))
    ]


def _rows(
    device: str, build_options: str, batch: Batch, results: Iterator[list[Timing] | Failure]
) -> Iterator[Row]:
    for (instance, file), kernels in batch:
        for kernel in kernels:
            row = Row(
                instance=instance,
                device=device,
                build_opts=build_options,
                kernel=kernel.verdict.kernel,
                outcome=kernel.verdict.outcome,
                file=file.name,
                detail=kernel.verdict.detail,
            )
            if not kernel.launches:
                yield _sized(row, kernel.verdict.launch)
            for launch, note in kernel.launches.items():
                yield from _runs(_sized(replace(row, detail=note), launch), next(results))


def _sized(row: Row, launch: Launch | None) -> Row:
    if not launch:
        return row
    return replace(
        row,
        global_size=launch.work_items,
        local_size=math.prod(launch.local_size),
        global_shape="x".join(map(str, launch.global_size)),
        local_shape="x".join(map(str, launch.local_size)),
    )


def _runs(row: Row, result: list[Timing] | Failure) -> Iterator[Row]:
    if isinstance(result, Failure):
        yield replace(row, outcome=result.outcome, detail=result.detail)
        return
    for timing in result:
        yield replace(
            row,
            work_item_local_mem_size=timing.local_bytes,
            work_item_private_mem_size=timing.private_bytes,
            transferred_bytes=timing.transferred_bytes,
            transfer_time_ns=timing.transfer_ns,
            kernel_time_ns=timing.kernel_ns,
        )
