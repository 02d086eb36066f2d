"""Reaching a Ray cluster or starting a private one, and dividing it among actors.

Left alone, Ray asks cloud metadata services where it is, finds its own address with a socket
towards a public DNS server, and listens on every interface. It has no public switch for some of
that, so this module reaches into it; if those names change, it fails before anything is started.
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
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from progsmith.errors import ProgsmithError
from progsmith.extras import needing

if TYPE_CHECKING:
    from progsmith.config import Settings

_CONNECT_SECONDS = 5
_OBJECT_STORE_BYTES = 256 << 20  # for a private instance; Ray's default is 30% of the memory
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


class ClusterError(ProgsmithError):
    """The cluster cannot be reached, or its nodes cannot do the work."""


@dataclass(frozen=True)
class Share:
    """How many actors a job may have, and what each reserves."""

    actors: int
    cpus: int = 1
    gpus: int = 0


@dataclass(frozen=True)
class Cluster:
    nodes: list[tuple[int, int]]
    """The CPUs and GPUs of each."""
    workers: int | None
    """The setting, if it was given."""

    @property
    def has_gpus(self) -> bool:
        return any(gpus for _, gpus in self.nodes)

    def device_type(self, device: str) -> str:
        """What the setting `device` means on the nodes. Ray chooses among their GPUs."""
        if device.startswith("cuda") and not self.has_gpus:
            raise ClusterError(f"the device is {device}, but the cluster has no GPU")
        return "cuda" if device != "cpu" and self.has_gpus else "cpu"

    def share(self, *, on_gpus: bool = False, most: float = math.inf, wide: bool = False) -> Share:
        """An actor for each CPU or GPU. `wide` actors also divide the spare CPUs among them."""
        if on_gpus:
            actors = min(sum(gpus for _, gpus in self.nodes), self.workers or math.inf, most)
            return Share(int(actors), max(min(c // g for c, g in self.nodes if g), 1), gpus=1)
        sizes = [cpus for cpus, _ in self.nodes if cpus] or [1]  # an autoscaler may add some
        actors = int(min(self.workers or sum(sizes), most))
        return Share(actors, max(min(*sizes, sum(sizes) // actors), 1) if wide else 1)


def join_cluster(settings: "Settings") -> Cluster:
    """The cluster that `settings.cluster` names. A process stays with the first that it joins."""
    assert settings.cluster
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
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
    from ray._private import ray_constants
    from ray.exceptions import RayError

    # Ray then takes 127.0.0.1 for its own address, unless a running node says otherwise.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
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


def _start_private(cpus: int) -> None:
    from unittest.mock import patch

    import ray
    from ray._private.node import Node

    # It holds Unix sockets, whose paths must be short.
    folder = tempfile.mkdtemp(prefix="progsmith-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(ray.shutdown)
    # Even with the dashboard and usage statistics off, the API server probes for a cloud.
    with patch.object(Node, "start_api_server"), patch.object(Node, "start_monitor"):
        ray.init(
            "local",
            num_cpus=cpus,
            resources={"TPU": 0},  # a TPU would be looked up in Google's metadata service
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            _temp_dir=folder,
            # By default its workers give way to every other process, until time limits pass.
            _system_config={"enable_metrics_collection": False, "worker_niceness": 0},
            **_QUIET,
        )


def _connect(address: str) -> None:
    """Ray would take minutes to give up on each of the mistakes that are looked for here."""
    from unittest.mock import patch

    import ray
    from ray._private import ray_constants, services

    address = services.canonicalize_bootstrap_address(address) or address
    host, _, port = address.rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    if not services.find_node_ids():
        raise ClusterError(
            f"this machine is no node of a Ray cluster; run `ray start --address {address}` here"
        )
    with patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1):
        ray.init(address, **_QUIET)
