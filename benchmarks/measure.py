"""What the benchmarks share: measuring a function in a fresh process, and printing a table."""

import contextlib
import multiprocessing
import os
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SAMPLE_SECONDS = 0.05

# The figures are those of compiled code, not of the interpreter that stands in for it at first.
os.environ["PROGSMITH_WAIT_FOR_COMPILER"] = "1"


@dataclass(frozen=True)
class Measurement:
    """The cost of a call, with that of the processes that it started and waited for."""

    result: Any
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int
    """The most resident memory seen at once. Pages that processes share count in each."""

    @property
    def peak_mib(self) -> float:
        return self.peak_bytes / 2**20


def measure(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Measurement:
    """Call a top-level function in a fresh interpreter. The calling script needs a main guard.

    The times leave out the interpreter's start and the script's top-level imports.
    """
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as executor:
        root = psutil.Process(executor.submit(os.getpid).result())
        future = executor.submit(_timed, function, args, kwargs)
        peak_bytes = 0
        while wait([future], SAMPLE_SECONDS).not_done:
            peak_bytes = max(peak_bytes, _resident_bytes(root))
        result, wall_seconds, cpu_seconds = future.result()
        peak_bytes = max(peak_bytes, _resident_bytes(root), _high_water_bytes(root))
    return Measurement(result, wall_seconds, cpu_seconds, peak_bytes)


def hardware() -> str:
    """The processor, cores, memory, system and Python that the figures come from."""
    processor = _field(Path("/proc/cpuinfo"), "model name") or platform.machine()
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {cores} cores, {memory:.0f} GiB, {system}"


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table under its title and the hardware."""
    cells = [list(columns), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title} ({hardware()})\n")
    for row in cells:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


def _timed(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - wall, _cpu_seconds() - cpu


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def _high_water_bytes(process: psutil.Process) -> int:
    """Linux's own record of one process's peak, which may fall between two samples."""
    kibibytes = _field(Path(f"/proc/{process.pid}/status"), "VmHWM")
    return int(kibibytes.split()[0]) * 1024 if kibibytes else 0


def _field(path: Path, name: str) -> str | None:
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), None)
