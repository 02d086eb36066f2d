"""Where trials run: here, one at a time, or on a cluster, several at once."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from progsmith.config import Settings
from progsmith.models.gpus import device_type_on_cluster
from progsmith.sweep.results import Trial
from progsmith.sweep.trial import Task, run_trial
from progsmith.training import pick_device
from progsmith.workers import isolate, isolating_on_cluster, join_cluster


@dataclass(frozen=True)
class Venue:
    at_once: int
    start: Callable[[Task], Future[Trial]]


def trial_device(settings: Settings) -> str:
    if settings.cluster:
        return device_type_on_cluster(settings)
    # Claimed here and kept, so that all trials are timed on one GPU.
    return str(pick_device(settings.device))


@contextmanager
def open_venue(
    settings: Settings, device: str, trials: int, source: Path, folder: Path
) -> Iterator[Venue]:
    if not settings.cluster:
        yield Venue(1, lambda task: ended(run_trial(task, isolate)))
        return
    on_gpus = device == "cuda"
    share = join_cluster(settings).share(on_gpus=on_gpus, most=max(trials, 1), wide=True)
    # A node may have a folder of the same name, but it has this file only if it is the same folder.
    with (
        tempfile.NamedTemporaryFile(dir=folder, prefix=".shared-") as witness,
        ThreadPoolExecutor(share.actors) as threads,
        isolating_on_cluster(share, [Path(witness.name), source]) as isolate_there,
    ):

        def start(task: Task) -> Future[Trial]:
            there = task.settings.updated({"cluster": None, "workers": share.cpus})
            return threads.submit(run_trial, replace(task, settings=there), isolate_there)

        yield Venue(share.actors, start)


def ended(trial: Trial) -> Future[Trial]:
    future: Future[Trial] = Future()
    future.set_result(trial)
    return future
