"""The pool's interface on a Ray cluster, and the choice between the two."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from progsmith.errors import ProgsmithError
from progsmith.workers.cluster import ClusterError, Share, join_cluster
from progsmith.workers.crew import Crew
from progsmith.workers.host import this_node
from progsmith.workers.pool import Pool
from progsmith.workers.relay import relay, sealed

if TYPE_CHECKING:
    from progsmith.config import Settings

Result = TypeVar("Result")
_SECONDS_FOR_TOOLS = 120
_SAME_TOOLS = "every node needs the same compilers, and any passes and checkers at the same paths"


def open_pool(
    settings: "Settings", *, timeout_seconds: float, tools: Callable[[], str] = str
) -> "Pool | RayPool":
    """Local processes, unless `cluster` is set. `tools` must give the same on each node."""
    if not settings.cluster:
        return Pool(settings.workers, timeout_seconds=timeout_seconds)
    return RayPool(join_cluster(settings).share(), timeout_seconds, tools)


class RayPool:
    """Each actor has a pool of one process, so a task's hang or crash is still its own outcome."""

    def __init__(self, share: Share, timeout_seconds: float, tools: Callable[[], str]) -> None:
        self.workers = share.actors
        self._crew = Crew(
            share, partial(_open_on_node, timeout_seconds, sealed(_compare, tools, tools()))
        )

    def submit(
        self, function: Callable[..., Result], *args: Any, timeout_seconds: float | None = None
    ) -> Future[Result]:
        return self._crew.submit(relay, sealed(function, *args), timeout_seconds)

    def close(self) -> None:
        self._crew.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@contextmanager
def _open_on_node(timeout_seconds: float, comparison: bytes) -> Iterator[Pool]:
    with Pool(1, timeout_seconds=timeout_seconds) as pool:
        try:
            relay(pool, comparison, _SECONDS_FOR_TOOLS)
        except ProgsmithError as error:
            raise ClusterError(f"on {this_node()}: {error}; {_SAME_TOOLS}") from None
        yield pool


def _compare(tools: Callable[[], str], expected: str) -> None:
    if tools() != expected:
        raise ClusterError("the tools differ from this machine's")
