"""Turns the verdicts and timings of a file's kernels into rows."""

from collections.abc import Iterator
from dataclasses import replace

from progsmith.contracts.launch import Launch
from progsmith.errors import SettingsError
from progsmith.execution.batches import CheckedFile
from progsmith.execution.outcomes import Failure, Row
from progsmith.execution.running import Timing


def rows_of(
    instance: int,
    file: str,
    device: str,
    build_options: str,
    kernels: CheckedFile,
    timings: Iterator[list[Timing] | Failure],
) -> Iterator[Row]:
    """Yield the rows of one file, taking an item from `timings` for each of its launches."""
    for kernel in kernels:
        row = Row(
            instance=instance,
            device=device,
            build_opts=build_options,
            kernel=kernel.verdict.kernel,
            outcome=kernel.verdict.outcome,
            file=file,
            detail=kernel.verdict.detail,
        )
        if not kernel.launches:
            yield _sized(row, kernel.verdict.launch)
        for launch, note in kernel.launches.items():
            yield from _runs(_sized(replace(row, detail=note), launch), next(timings))


def require_device(found: str, device: str) -> None:
    if found != device:
        raise SettingsError(
            f"the cluster's nodes differ: one has {device}, another {found}; "
            "times of several devices can only go to stdout"
        )


def _sized(row: Row, launch: Launch | None) -> Row:
    if not launch:
        return row
    return replace(
        row,
        global_size=launch.work_items,
        local_size=launch.group_items,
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
