"""A pool whose calls are Ray tasks, so that Ray places them, queues them and retries them."""

import logging
import math
import pickle
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from progsmith.errors import ProgsmithError
from progsmith.workers.cluster import Allocation, ClusterError, join_cluster
from progsmith.workers.losses import WorkerLost
from progsmith.workers.pool import DEFAULT_MEMORY_BYTES, Pool
from progsmith.workers.ray_task import WorkerSpec, run_task, this_node

if TYPE_CHECKING:
    from progsmith.config import Settings

logger = logging.getLogger(__name__)

_TRIES = 4  # A task that loses this many workers in a row is probably the cause.
_PATIENCE_SECONDS = 120
_SAME_TOOLS = "every node needs the same compilers, and any passes and checkers at the same paths"


def open_pool(
    settings: "Settings", *, timeout_seconds: float, tools: Callable[[], str] = str
) -> Pool:
    """Open a local pool, unless `cluster` is set. `tools` must give the same on each node."""
    if not settings.cluster:
        return Pool(settings.workers, timeout_seconds=timeout_seconds)
    return RayPool(
        join_cluster(settings).allocate(),
        partial(_require_tools, tools, tools()),
        timeout_seconds=timeout_seconds,
        memory_bytes=DEFAULT_MEMORY_BYTES,
    )


class RayPool(Pool):
    """Runs each call in a worker process on some node, with limits as in a local pool.

    Each new process first calls `initializer`, whose result is then its `worker_state()`.
    Ray retries a call whose node or Ray worker is lost. A call that takes down its own process
    fails with `WorkerLost`, or with `retry_lost` is retried too.
    """

    def __init__(
        self,
        allocation: Allocation,
        initializer: Callable[[], Any] = str,
        *,
        timeout_seconds: float = math.inf,
        memory_bytes: int | None = None,
        fork: bool = False,
        retry_lost: bool = False,
    ) -> None:
        import ray

        super().__init__(allocation.workers, timeout_seconds=timeout_seconds)
        self._spec = WorkerSpec(allocation.cpus, memory_bytes, fork, retry_lost)
        self._initializer = ray.put(pickle.dumps(initializer))  # It may hold a whole model.
        remote = ray.remote(  # type: ignore[call-overload]  # Its types lack the list of errors.
            num_cpus=allocation.cpus,
            num_gpus=allocation.gpus,
            max_calls=0,  # By default, a Ray worker ends after each task that has a GPU.
            max_retries=_TRIES - 1,
            retry_exceptions=[WorkerLost],
        )
        self._remote_task, self._remote_no_op = remote(run_task), remote(lambda: None)
        self._pending: set[Any] = set()
        self._starting, self._has_started = threading.Lock(), False

    def close(self) -> None:
        import ray

        with self._lock:
            self._closed = True
            for task in self._pending:
                ray.cancel(task, force=True)
        super().close()

    def _run(self, call: bytes, timeout_seconds: float) -> Any:
        # Ray's public interface does not tell a queued task from a slow one, so a no-op goes first.
        with self._starting:
            if not self._has_started:
                self._get(self._remote_no_op, warn_after=_PATIENCE_SECONDS)
                self._has_started = True
        reply = self._get(self._remote_task, self._spec, self._initializer, call, timeout_seconds)
        if isinstance(reply, Exception):
            raise reply
        return pickle.loads(reply)

    def _get(self, function: Any, *args: Any, warn_after: float | None = None) -> Any:
        """Submit a Ray task, which `close` can cancel, and wait for its result."""
        import ray
        from ray.exceptions import RayError, RayTaskError

        with self._lock:
            if self._closed:
                raise ClusterError("the job was stopped")
            self._pending.add(task := function.remote(*args))
        try:
            if warn_after and not ray.wait([task], timeout=warn_after)[0]:
                logger.warning("Still waiting for a Ray worker; `ray status` shows who has them")
            return ray.get(task)
        except RayError as error:
            raise _explained(error.cause if isinstance(error, RayTaskError) else error) from None
        finally:
            with self._lock:
                self._pending.remove(task)


def _explained(error: BaseException) -> ProgsmithError:
    """Turn the failure of a Ray task into an error that ends the job and blames no input."""
    from ray import exceptions

    losses = (exceptions.WorkerCrashedError, exceptions.NodeDiedError, exceptions.OutOfMemoryError)
    last_line = str(error).strip().rpartition("\n")[2] or type(error).__name__
    if isinstance(error, (WorkerLost, *losses)):
        return ClusterError(f"{_TRIES} Ray workers in a row were lost, the last thus: {last_line}")
    if isinstance(error, ProgsmithError):
        return error
    return ClusterError(f"a Ray worker cannot do the work: {last_line}")


def _require_tools(tools: Callable[[], str], expected: str) -> None:
    try:
        if tools() != expected:
            raise ClusterError("the tools differ from this machine's")
    except ProgsmithError as error:
        raise ClusterError(f"on {this_node()}: {error}; {_SAME_TOOLS}") from None
