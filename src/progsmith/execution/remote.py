"""Runs batches of kernels on a Ray cluster, where each worker has a testbed of its own."""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property, partial

from progsmith.config import Settings
from progsmith.execution.batches import CheckedFile, Job
from progsmith.execution.choices import Choice
from progsmith.execution.comparison import Comparison, MeasuredFile
from progsmith.execution.devices import Device
from progsmith.execution.rows import require_device
from progsmith.execution.selection import names_a_cpu
from progsmith.execution.testbed import LEAST_BATCH, Testbed, TimedBatch
from progsmith.workers import RayPool, for_this_node, join_cluster, worker_state


class RayTestbed:
    """Stands in for a `Testbed`. Journals and compiler caches stay on the nodes."""

    def __init__(self, settings: Settings, choice: str) -> None:
        cluster = join_cluster(settings)
        allocation = cluster.allocate(on_gpus=cluster.has_gpus and not names_a_cpu(choice))
        self.workers, opening = allocation.workers, partial(_open, settings, choice)
        self._pool = RayPool(allocation, opening, retry_lost=True)

    def close(self) -> None:
        self._pool.close()

    @cached_property
    def device(self) -> Device:
        """This is the device of one node, and others may differ."""
        return self._pool.submit(_device).result()

    def installed_devices(self) -> list[str]:
        return self._pool.submit(_installed_devices).result()

    def check(self, jobs: Sequence[Job]) -> Future[list[CheckedFile]]:
        return self._pool.submit(_check, jobs)

    def time(self, batches: Sequence[Sequence[CheckedFile]]) -> Iterator[TimedBatch]:
        return map(Future.result, [self._pool.submit(_time, files) for files in batches])


class RayComparison:
    """Stands in for a `Comparison`. Each wave of files stays on one node, for all the choices."""

    def __init__(self, settings: Settings, choices: Sequence[Choice]) -> None:
        cluster = join_cluster(settings)
        on_cpus = all(names_a_cpu(choice.device) for choice in choices)
        allocation = cluster.allocate(on_gpus=cluster.has_gpus and not on_cpus)
        opening = partial(_open_comparison, settings, choices)
        self._pool = RayPool(allocation, opening, retry_lost=True)
        self.files_at_once = LEAST_BATCH

    def close(self) -> None:
        self._pool.close()

    @cached_property
    def devices(self) -> list[str]:
        return self._pool.submit(_devices).result()

    def measure(self, waves: Iterable[Sequence[Job]]) -> Iterator[list[MeasuredFile]]:
        devices = self.devices
        return map(Future.result, [self._pool.submit(_measure, jobs, devices) for jobs in waves])


def _open_comparison(settings: Settings, choices: Sequence[Choice]) -> Comparison:
    return Comparison(for_this_node(settings, 1), choices)


def _devices() -> list[str]:
    return worker_state().devices


def _measure(jobs: Sequence[Job], devices: Sequence[str]) -> list[MeasuredFile]:
    for theirs, ours in zip(devices, _devices(), strict=True):
        require_device(ours, theirs)
    with _node_lock(fcntl.LOCK_SH):
        checked = worker_state().check(jobs)
    with _node_lock(fcntl.LOCK_EX):
        return worker_state().time(checked)


def _open(settings: Settings, choice: str) -> Testbed:
    return Testbed(for_this_node(settings, 1), choice)


def _device() -> Device:
    return worker_state().device


def _installed_devices() -> list[str]:
    return worker_state().installed_devices()


def _check(jobs: Sequence[Job]) -> list[CheckedFile]:
    with _node_lock(fcntl.LOCK_SH):
        return worker_state().check(jobs).result()


def _time(files: Sequence[CheckedFile]) -> TimedBatch:
    with _node_lock(fcntl.LOCK_EX):
        return next(worker_state().time([files]))


@contextmanager
def _node_lock(mode: int) -> Iterator[None]:
    # Not in the temporary folder, since each worker has its own.
    path = f"/tmp/progsmith-{os.getuid()}-timing.lock"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
