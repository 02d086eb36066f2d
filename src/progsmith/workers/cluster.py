"""Joins a Ray cluster or starts a private one, and divides it among a job's workers.

Left alone, Ray asks cloud metadata services where it is, finds its own address with a socket
towards a public DNS server, and listens on every interface. It has no public switch for some of
that, so `_loopback_only` reaches into it, and fails before anything starts if those names change.
"""

import atexit
import logging
import math
import os
import secrets
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from progsmith.errors import ProgsmithError
from progsmith.extras import needing

if TYPE_CHECKING:
    from progsmith.config import Settings

_CONNECT_SECONDS = 5
_OBJECT_STORE_BYTES = 256 << 20  # for a private instance; Ray's default is 30% of the memory
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
_PRIVATE_CONFIG = {
    "RAY_enable_metrics_collection": "0",
    "RAY_worker_niceness": "0",  # By default they give way to others, until time limits pass.
}


class ClusterError(ProgsmithError):
    """The cluster cannot be reached, or its nodes cannot do the work."""


@dataclass(frozen=True)
class Allocation:
    """Says how many tasks a job runs at once, and what each of them reserves."""

    workers: int
    cpus: int = 1
    gpus: int = 0


@dataclass(frozen=True)
class Cluster:
    nodes: list[tuple[int, int]]
    """The numbers of CPUs and GPUs of each node."""
    workers: int | None
    """The setting `workers`, if it was given."""

    @property
    def has_gpus(self) -> bool:
        return any(gpus for _, gpus in self.nodes)

    def allocate(
        self, *, on_gpus: bool = False, most: float = math.inf, all_cpus: bool = False
    ) -> Allocation:
        """Allow a worker for each CPU or GPU. With `all_cpus`, they divide the spare CPUs too."""
        if on_gpus:
            workers = min(sum(gpus for _, gpus in self.nodes), self.workers or math.inf, most)
            return Allocation(int(workers), max(min(c // g for c, g in self.nodes if g), 1), gpus=1)
        sizes = [cpus for cpus, _ in self.nodes if cpus] or [1]  # An autoscaler may add some.
        workers = int(min(self.workers or sum(sizes), most))
        return Allocation(workers, max(min(*sizes, sum(sizes) // workers), 1) if all_cpus else 1)


def join_cluster(settings: "Settings") -> Cluster:
    """Join the cluster that the settings name. A process stays with the first that it joins."""
    assert settings.cluster
    # Ray would report each retry on stdout, where the results go.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_enable_output_error_log_if_still_retry="0")
    if settings.cluster == "local":  # Other users of this machine are kept out.
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with needing("ray", "a cluster"):
        import ray

    if not ray.is_initialized():
        _initialise(settings.cluster, settings.workers)
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return Cluster(
        [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive],
        settings.workers if "workers" in settings.model_fields_set else None,
    )


def _initialise(address: str, cpus: int) -> None:
    from ray.exceptions import RayError

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        with _loopback_only():
            if address == "local":
                _start_private(cpus)
            else:
                _connect(address)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ClusterError(f"cannot use the Ray cluster {address}: {cause}") from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


@contextmanager
def _loopback_only() -> Iterator[None]:
    from unittest.mock import patch

    from ray._private import ray_constants
    from ray._private.node import Node

    # Ray then takes 127.0.0.1 for its own address, unless a running node says otherwise. It reads
    # the variable on import, which the user's script may have done already.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    # Even with the dashboard and usage statistics off, the API server probes for a cloud.
    with patch.object(Node, "start_api_server"), patch.object(Node, "start_monitor"):
        yield


def _start_private(cpus: int) -> None:
    from unittest.mock import patch

    import ray

    # It holds Unix sockets, whose paths must be short.
    folder = tempfile.mkdtemp(prefix="progsmith-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(ray.shutdown)
    with patch.dict(os.environ, _PRIVATE_CONFIG, RAY_TMPDIR=folder):
        ray.init(
            "local",
            num_cpus=cpus,
            resources={"TPU": 0},  # A TPU would be looked up in Google's metadata service.
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            **_QUIET,
        )


def _connect(address: str) -> None:
    """Connect, after looking for the mistakes on which Ray would take minutes to give up."""
    from unittest.mock import patch

    import psutil
    import ray

    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        host, _, port = address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        head = "HOST:PORT" if address == "auto" else address
        raise ClusterError(
            f"this machine is no node of a Ray cluster; run `ray start --address {head}` here"
        )
    with patch.dict(os.environ, RAY_gcs_server_port_wait_time_s="1"):  # The port may not be Ray's.
        ray.init(address, **_QUIET)
