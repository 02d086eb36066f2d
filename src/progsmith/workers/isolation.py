"""Long calls that each get a fresh process, which returns its memory and its GPU when it ends."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from progsmith.workers.cluster import ClusterError, Share
from progsmith.workers.crew import Crew
from progsmith.workers.host import this_node
from progsmith.workers.pool import Pool
from progsmith.workers.relay import relay, sealed

Isolate = Callable[[Callable[[], Any], float, int | None], Any]
"""Makes a call within limits of seconds and bytes, and waits for it."""


def isolate(call: Callable[[], Any], seconds: float, memory_bytes: int | None) -> Any:
    with Pool(1, timeout_seconds=seconds, memory_bytes=memory_bytes) as pool:
        return pool.submit(call).result()


@contextmanager
def isolating_on_cluster(share: Share, shared: Sequence[Path]) -> Iterator[Isolate]:
    """Like `isolate`, for several threads at once. A node must see the `shared` paths."""
    with Crew(share, partial(_open_on_node, shared, share.cpus)) as crew:
        yield lambda call, *limits: crew.submit(_isolate_on_node, sealed(call), *limits).result()


@contextmanager
def _open_on_node(shared: Sequence[Path], cpus: int) -> Iterator[None]:
    for path in shared:
        if not path.exists():
            raise ClusterError(
                f"{this_node()} cannot see {path}; this job needs its work directory and its "
                "corpus on a shared file system, at the same path on every node"
            )
    os.environ["OMP_NUM_THREADS"] = str(cpus)
    yield


def _isolate_on_node(_: None, call: bytes, seconds: float, memory_bytes: int | None) -> Any:
    with Pool(1, timeout_seconds=seconds, memory_bytes=memory_bytes) as pool:
        return relay(pool, call)
