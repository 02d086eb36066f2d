"""Joins kernels' features with their times, in the columns of the CGO'17 tables and some more."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from progsmith.analysis.features.vectors import MAPPING_COLUMNS, GreweCounts
from progsmith.contracts.launch import Launch
from progsmith.evaluation.timings import label_of
from progsmith.execution.choices import Choice
from progsmith.execution.comparison import MeasuredLaunch
from progsmith.execution.measurements import is_tie
from progsmith.store.tables import require_replaceable

Row = dict[str, object]

_LEADING = (
    *("benchmark", "dataset", *GreweCounts._fields, "transfer", "wgsize", *MAPPING_COLUMNS),
    *("oracle", "runtime", "speedup", "penalty"),
)


def row_of(
    file: str,
    counts: GreweCounts,
    measured: MeasuredLaunch,
    choices: Sequence[Choice],
    devices: Sequence[str],
) -> Row:
    launch, found = measured.launch, measured.measurements

    def each(name: str, values: Sequence[object]) -> Row:
        return {f"{name}_{c.name}": value for c, value in zip(choices, values, strict=True)}

    times, transfer = [_digits(m.median) for m in found], launch.transferred_bytes
    leading = (
        *(f"{PurePosixPath(file).name}-{launch.kernel}", launch.work_items),
        *(*counts, transfer, launch.group_items),
        *counts.for_mapping(transfer, launch.group_items),
        *(label_of(choices[times.index(min(times))].name), min(times)),
        *(round(max(times) / min(times), 3), round(min(times) / max(times), 3)),
    )
    options = [choice.build_options for choice in choices]
    return {
        **dict(zip(_LEADING, leading, strict=True)),
        **each("runtime", times),
        "file": file,
        "kernel": launch.kernel,
        **each("device", devices),
        **(each("options", options) if any(options) else {}),
        "tie": int(is_tie(found)),
        "settled": int(all(m.has_settled for m in found)),
        **each("low", [_digits(m.low) for m in found]),
        **each("high", [_digits(m.high) for m in found]),
        **each("spread", [round(m.spread, 3) for m in found]),
        **each("kernel_time", [_digits(m.kernel) for m in found]),
        **each("runs", [m.runs for m in found]),
        "global_shape": "x".join(map(str, launch.global_size)),
        "local_shape": "x".join(map(str, launch.local_size)),
        "scalars": _scalars(launch),
    }


def check_destination(path: Path) -> None:
    header = re.escape(",".join(_LEADING)) + ",runtime_.*,file,kernel,device_"
    require_replaceable(path, header, "progsmith dataset")


def _scalars(launch: Launch) -> str:
    """List the arguments that have one value. The others are random, as the buffers are."""
    listed = []
    for argument in launch.arguments:
        if argument.kind == "value" and argument.fields:
            low, high = argument.floats if "float" in argument.fields[0][1] else argument.integers
            listed += [f"{argument.name}={low}"] * (low == high)
    return " ".join(listed)


def _digits(milliseconds: float) -> float:
    return float(f"{milliseconds:.6g}")
