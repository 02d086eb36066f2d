"""Chooses the device to train on, and keeps its random state apart."""

import functools
import os
import re
import subprocess
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import torch
from filelock import FileLock

from progsmith.errors import SettingsError
from progsmith.launch import launched_as
from progsmith.models.gpus import warn_of_unused_gpu, why_unusable

_ASK_FOR_MEMORY = (
    *("nvidia-smi", "--query-gpu=uuid,memory.used,memory.total"),
    "--format=csv,noheader,nounits",
)
_MEMORY = re.compile(r"^GPU-(\S+), (\d+), ([1-9]\d*)$", re.MULTILINE)


def device_type(name: str) -> str:
    """Say whether a device setting means "cpu" or "cuda", without taking a GPU."""
    if name != "auto":
        return name.partition(":")[0]
    if _usable_gpus():
        return "cuda"
    if torch.cuda.is_available():
        warn_of_unused_gpu(why_unusable())
    return "cpu"


def pick_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda` or `cuda:N`. A process keeps the GPU it first took.

    Under torchrun, that is the one with the number of its local rank.
    """
    kind, index = device_type(name), name.partition(":")[2]
    if kind == "cpu" and not index:
        return torch.device("cpu")
    if kind != "cuda" or not (index.isdecimal() or name in ("auto", "cuda")):
        raise SettingsError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if not (usable := _usable_gpus()):
        raise SettingsError(f"cannot use device {name}: {why_unusable()}; use device cpu")
    count = torch.cuda.device_count()
    if launch := launched_as():
        if index and launch.local_rank:
            raise SettingsError(f"ranks cannot share {name}; use device cuda, which gives each one")
        index = index or str(launch.local_rank)
        name = f"cuda:{index} for rank {launch.rank}"
    if not index:
        return torch.device("cuda", _claim_gpu()[0] if len(usable) > 1 else usable[0])
    if int(index) >= count:
        raise SettingsError(f"there is no device {name}: the last GPU is cuda:{count - 1}")
    if why := why_unusable(int(index)):
        raise SettingsError(f"cannot use device {name}: {why}")
    return torch.device("cuda", int(index))


def generator_of(device: torch.device) -> torch.Generator:
    """Return the generator that dropout draws from."""
    if device.type == "cpu":
        return torch.default_generator
    torch.cuda.init()
    return torch.cuda.default_generators[device.index]


def private_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Random numbers drawn or seeded inside leave no trace outside."""
    return torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else [])


def _usable_gpus() -> list[int]:
    return [index for index in range(torch.cuda.device_count()) if not why_unusable(index)]


@functools.cache
def _claim_gpu() -> tuple[int, FileLock | None]:
    """Lock the emptiest GPU that no other run holds. The cache keeps the lock alive.

    Memory alone would not do: runs that start together all see the same empty GPU.
    """
    uuids = {index: str(torch.cuda.get_device_properties(index).uuid) for index in _usable_gpus()}
    shares = memory_in_use()
    emptiest_first = sorted(uuids, key=lambda index: shares.get(uuids[index], 0.0))
    for index in emptiest_first:
        path = Path(tempfile.gettempdir(), f"progsmith-{os.getuid()}-gpu-{uuids[index]}.lock")
        lock = FileLock(path, thread_local=False)
        with suppress(OSError):  # includes filelock's Timeout
            lock.acquire(blocking=False)
            return index, lock
    return emptiest_first[0], None


def memory_in_use() -> dict[str, float]:
    """Ask the driver's own tool what share of each GPU's memory is in use, by UUID.

    `torch.cuda.mem_get_info` would open a context on each GPU, and hold memory there for good.
    """
    try:
        said = subprocess.run(_ASK_FOR_MEMORY, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return {uuid: int(used) / int(total) for uuid, used, total in _MEMORY.findall(said)}
