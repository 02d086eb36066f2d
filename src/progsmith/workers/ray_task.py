"""The Ray task behind `RayPool`, which passes a pickled call on to a worker process.

Only that process unpickles the call, so only it imports a compiler or opens a GPU. Killing it
enforces a limit and frees the GPU, and Ray's own worker lives on.
"""

import contextlib
import os
import pickle
import socket
import sys
import tempfile
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from progsmith import __version__
from progsmith.workers.cluster import ClusterError
from progsmith.workers.losses import WorkerLost
from progsmith.workers.process import Worker

if TYPE_CHECKING:
    from progsmith.config import Settings

_IDLE_SECONDS = 10
_INITIALIZER_SECONDS = 3600  # It may have to compile the sampler.

_idle: dict[tuple[Any, ...], tuple[Worker, threading.Timer]] = {}
_state: Any = None


@dataclass(frozen=True)
class WorkerSpec:
    """Describes the processes of one pool, and the caller whose surroundings they take on."""

    cpus: int
    memory_bytes: int | None
    fork: bool
    retry_lost: bool
    pool: uuid.UUID = field(default_factory=uuid.uuid4)
    version: str = field(default_factory=lambda: __version__)
    folder: str = field(default_factory=os.getcwd)
    module_paths: list[str] = field(default_factory=lambda: list(sys.path))


def run_task(spec: WorkerSpec, initializer: bytes, call: bytes, seconds: float) -> Any:
    """Return the call's pickled result or its exception. What is raised is the node's failure."""
    import ray

    key = (spec.pool, *ray.get_gpu_ids())  # A process keeps the GPU that it started with.
    worker = _take_idle(key) or _start(spec, initializer)
    try:
        return worker.run(call, seconds)
    except Exception as error:
        if spec.retry_lost and isinstance(error, WorkerLost):
            raise
        return error
    finally:
        _keep_idle(key, worker)


def worker_state() -> Any:
    """In a process of a `RayPool`, return what the pool's initializer made."""
    return _state


def this_node() -> str:
    return f"the node {socket.gethostname()}"


def require_shared(*paths: Path) -> None:
    """As an initializer, refuse a node that cannot see these files."""
    for path in paths:
        if not path.exists():
            raise ClusterError(
                f"{this_node()} cannot see {path}; this job needs its work directory and its "
                "corpus on a shared file system, at the same path on every node"
            )


def for_this_node(settings: "Settings", cpus: int) -> "Settings":
    """Change the settings so that the work is done on this node, without the work directory."""
    return settings.updated({"cluster": None, "workers": cpus, "work_dir": tempfile.gettempdir()})


def _keep_idle(key: tuple[Any, ...], worker: Worker) -> None:
    """Keep the process for the pool's next task, or for a while, since there may be none."""
    timer = threading.Timer(_IDLE_SECONDS, _close_idle, [key])
    timer.daemon = True
    _idle[key] = worker, timer
    timer.start()


def _close_idle(key: tuple[Any, ...]) -> None:
    if worker := _take_idle(key):
        worker.close()


def _take_idle(key: tuple[Any, ...]) -> Worker | None:
    if not (entry := _idle.pop(key, None)):
        return None
    worker, timer = entry
    timer.cancel()
    if worker.is_alive():
        return worker
    worker.close()
    return None


def _start(spec: WorkerSpec, initializer: bytes) -> Worker:
    if spec.version != __version__:
        raise ClusterError(f"{this_node()} has progsmith {__version__}, not {spec.version}")
    worker = Worker(spec.memory_bytes, spec.fork, under_ray=True)
    try:
        worker.run(pickle.dumps((_initialize, (spec, initializer))), _INITIALIZER_SECONDS)
    except BaseException:
        worker.close()
        raise
    return worker


def _initialize(spec: WorkerSpec, initializer: bytes) -> None:
    global _state
    with contextlib.suppress(OSError):  # This node need not have the caller's folder.
        os.chdir(spec.folder)
    sys.path += [path for path in spec.module_paths if path not in sys.path]
    os.environ["OMP_NUM_THREADS"] = str(spec.cpus)
    _state = pickle.loads(initializer)()
