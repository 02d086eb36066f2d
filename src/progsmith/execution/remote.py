"""Stations on the nodes of a Ray cluster, one in each actor."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import cached_property, partial
from operator import attrgetter

from progsmith.config import Settings
from progsmith.execution.devices import Device
from progsmith.execution.selection import names_a_cpu
from progsmith.execution.station import Station, Timed
from progsmith.execution.tasks import Checked, Job, Order
from progsmith.workers import Crew, for_this_node, join_cluster


class RemoteStations:
    """Stands in for a `Station`. Journals and compiler caches stay on the nodes."""

    def __init__(self, settings: Settings, device: str) -> None:
        cluster = join_cluster(settings)
        share = cluster.share(on_gpus=cluster.has_gpus and not names_a_cpu(device))
        self.workers = share.actors
        self._crew = Crew(share, partial(_open_on_node, settings, device))

    def close(self) -> None:
        self._crew.close()

    @cached_property
    def device(self) -> Device:
        """That of one node."""
        return self._crew.submit(attrgetter("device")).result()

    def installed_devices(self) -> list[str]:
        return self._crew.submit(Station.installed_devices).result()

    def check(self, jobs: Sequence[Job]) -> Future[list[list[Checked]]]:
        return self._crew.submit(_check, jobs)

    def time(self, batches: Sequence[Sequence[Order]]) -> Iterator[Timed]:
        futures = [self._crew.submit(_time, orders) for orders in batches]
        return (future.result() for future in futures)


def _open_on_node(settings: Settings, device: str) -> closing[Station]:
    return closing(Station(for_this_node(settings, 1), device))


def _check(station: Station, jobs: Sequence[Job]) -> list[list[Checked]]:
    with _node_lock(fcntl.LOCK_SH):
        return station.check(jobs).result()


def _time(station: Station, orders: Sequence[Order]) -> Timed:
    with _node_lock(fcntl.LOCK_EX):
        return next(station.time([orders]))


@contextmanager
def _node_lock(mode: int) -> Iterator[None]:
    # Not in the temporary folder, since each actor has its own.
    path = f"/tmp/progsmith-{os.getuid()}-timing.lock"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
