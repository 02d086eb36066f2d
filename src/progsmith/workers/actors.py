"""A Ray actor, seen from the process that started it."""

import functools
import logging
import pickle
import sys
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from progsmith.workers.cluster import ClusterError, Share
from progsmith.workers.host import Host, release

logger = logging.getLogger(__name__)

_MOST_LOSSES = 4  # work that has lost this many actors in a row is probably the cause
_PATIENCE_SECONDS = 120

Opener = Callable[[], AbstractContextManager[Any]]


class ActorLost(ClusterError):
    """The actor's process or node is gone. Its work can be done by another."""

    def tolerate(self, losses: int) -> None:
        if losses >= _MOST_LOSSES:
            raise ClusterError(f"{losses} Ray workers in a row were lost, the last thus: {self}")
        logger.warning("A Ray worker was lost; another takes over its work")


class Actor:
    """It takes one call at a time. The first, which opens its resident, is already sent."""

    def __init__(self, share: Share, opener: Any) -> None:
        self._handle = _host_class().options(num_cpus=share.cpus, num_gpus=share.gpus).remote()
        caller = (release(), str(Path.cwd()), sys.path)
        self.reply: Future[bytes] = self._handle.open.remote(*caller, opener).future()

    def send(self, task: bytes) -> None:
        """The task is a sealed call, which gets the resident as its first argument."""
        self.reply = self._handle.call.remote(task).future()

    def receive(self) -> Any:
        """Wait for the last call, and return or raise what it did."""
        from ray.exceptions import RayError

        try:
            succeeded, value = pickle.loads(self.reply.result())
        except RayError as error:
            raise ActorLost(str(error).strip().rpartition("\n")[2]) from None
        if succeeded:
            return value
        raise value

    def close(self) -> None:
        """Its own worker processes end with it."""
        import ray

        ray.kill(self._handle)


def await_any(actors: Collection[Actor], is_held_up: Callable[[], bool]) -> list[Actor]:
    """Those that have replied. If a job has no actor for long, the user is told why."""
    replies = [actor.reply for actor in actors]
    if not wait(replies, _PATIENCE_SECONDS, FIRST_COMPLETED).done and is_held_up():
        logger.warning("Still waiting for a Ray worker; `ray status` shows whether there is room")
    wait(replies, None, FIRST_COMPLETED)
    return [actor for actor in actors if actor.reply.done()]


def publish(opener: Opener) -> Any:
    """Store the opener in the cluster once, for any number of actors."""
    import ray

    return ray.put(pickle.dumps(opener))


@functools.cache
def _host_class() -> Any:
    import ray

    return ray.remote(Host)
