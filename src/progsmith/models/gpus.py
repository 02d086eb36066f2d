"""Finds out whether this build of torch can use the GPUs here, or those of a cluster."""

import logging
import re
from collections.abc import Sequence
from functools import cache

import torch

from progsmith.config import Settings
from progsmith.workers import Allocation, ClusterError, RayPool, join_cluster

logger = logging.getLogger(__name__)

_ARCHITECTURE = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """Tell whether code for an entry of `torch.cuda.get_arch_list()` runs on such a GPU."""
    if not (parts := _ARCHITECTURE.fullmatch(architecture)):
        return True  # Such as AMD's. A GPU is not given up on a guess.
    kind, major, minor, scope = parts.groups()
    target = int(major), int(minor)
    if scope == "a":
        return capability == target
    # The driver compiles PTX for any later GPU. Machine code stays within its major version.
    is_portable = kind == "compute" and not scope
    return capability >= target and (is_portable or capability[0] == target[0])


def lack_of_code(name: str, capability: tuple[int, int], built_for: Sequence[str]) -> str | None:
    if not built_for or any(runs_on(architecture, capability) for architecture in built_for):
        return None
    return (
        f"torch {torch.__version__} has no code for the {name}, of compute capability "
        f"{capability[0]}.{capability[1]}, only for {', '.join(built_for)}; "
        "pytorch.org/get-started has builds for other versions of CUDA"
    )


def why_unusable(index: int = 0) -> str | None:
    """Say why torch cannot compute on that GPU, if it cannot. This opens no context there."""
    if not torch.cuda.is_available():
        is_built = torch.version.cuda or torch.version.hip
        return "torch finds no GPU" if is_built else "torch was built without CUDA"
    gpu = torch.cuda.get_device_properties(index)
    return lack_of_code(gpu.name, (gpu.major, gpu.minor), torch.cuda.get_arch_list())


@cache
def warn_of_unused_gpu(why: str) -> None:
    logger.warning("using the CPU, because %s", why)


def device_type_on_cluster(settings: Settings) -> str:
    """Return what the setting `device` means on the nodes: "cpu" or "cuda".

    Ray's resource "GPU" counts those of every maker, so a worker that holds one asks torch.
    """
    has_gpus = join_cluster(settings).has_gpus
    if settings.device.startswith("cuda") and not has_gpus:
        raise ClusterError(f"the device is {settings.device}, but the cluster has no GPU")
    if settings.device == "cpu" or not has_gpus:
        return "cpu"
    with RayPool(Allocation(1, gpus=1), retry_lost=True) as pool:
        why = pool.submit(why_unusable).result()  # Ray shows a worker its own GPU alone.
    if not why:
        return "cuda"
    why = f"the cluster's GPUs cannot be used: {why}"
    if settings.device != "auto":
        raise ClusterError(f"the device is {settings.device}, but {why}")
    warn_of_unused_gpu(why)
    return "cpu"
