"""Opens the pool that gives each trial a new process, on this machine or on a cluster."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from progsmith.sweep.plan import Sweep
from progsmith.workers import Pool, RayPool, join_cluster, require_shared


@contextmanager
def open_trial_pool(
    sweep: Sweep, device: str, trials: int, source: Path, folder: Path
) -> Iterator[tuple[Pool, int]]:
    """Yield the pool, and the setting `workers` for each of its trials."""
    settings, gibibytes = sweep.settings, sweep.options.memory_limit_gib
    limits: dict[str, Any] = {
        "timeout_seconds": sweep.options.time_limit_seconds or math.inf,
        # No limit by default: torch and CUDA reserve far more address space than they use.
        "memory_bytes": int(gibibytes * 2**30) if gibibytes else None,
        "fork": True,
    }
    if not settings.cluster:
        with Pool(1, **limits) as pool:
            yield pool, settings.workers
        return
    cluster = join_cluster(settings)
    allocation = cluster.allocate(on_gpus=device == "cuda", most=max(trials, 1), all_cpus=True)
    # A node may have a folder of the same name, but it has this file only if it is the same folder.
    with (
        tempfile.NamedTemporaryFile(dir=folder, prefix=".shared-") as marker,
        RayPool(allocation, partial(require_shared, Path(marker.name), source), **limits) as pool,
    ):
        yield pool, allocation.cpus
