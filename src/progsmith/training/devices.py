"""Choosing the device, and its random state."""

import functools
import os
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import torch
from filelock import FileLock

from progsmith.errors import SettingsError
from progsmith.launch import launched_as


def device_type(name: str) -> str:
    """Whether a device setting means "cpu" or "cuda". Takes no GPU."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return name.partition(":")[0]


def pick_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`. A process keeps the GPU it first took.

    Under torchrun, that is the one with the number of its local rank.
    """
    kind, index = device_type(name), name.partition(":")[2]
    if kind == "cpu" and not index:
        return torch.device("cpu")
    if kind != "cuda" or not (index.isdecimal() or name in ("auto", "cuda")):
        raise SettingsError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    if not torch.cuda.is_available():
        cause = "it finds no GPU" if torch.version.cuda else "it was built without CUDA"
        raise SettingsError(f"torch cannot use device {name}: {cause}; use device cpu")
    count = torch.cuda.device_count()
    if launch := launched_as():
        if index and launch.local_rank:
            raise SettingsError(f"ranks cannot share {name}; use device cuda, which gives each one")
        index = index or str(launch.local_rank)
        name = f"cuda:{index} for rank {launch.rank}"
    if not index:
        return torch.device("cuda", _claim_gpu()[0] if count > 1 else 0)
    if int(index) >= count:
        raise SettingsError(f"there is no device {name}: the last GPU is cuda:{count - 1}")
    return torch.device("cuda", int(index))


def generator_of(device: torch.device) -> torch.Generator:
    """The generator that dropout draws from."""
    if device.type == "cpu":
        return torch.default_generator
    torch.cuda.init()
    return torch.cuda.default_generators[device.index]


def private_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Random numbers drawn or seeded inside leave no trace outside."""
    return torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else [])


@functools.cache
def _claim_gpu() -> tuple[int, FileLock | None]:
    """The emptiest GPU that no other run holds, and the lock, which the cache keeps alive.

    Memory alone would not do: runs that start together all see the same empty GPU.
    """
    emptiest_first = sorted(range(torch.cuda.device_count()), key=_share_in_use)
    for index in emptiest_first:
        uuid = torch.cuda.get_device_properties(index).uuid
        path = Path(tempfile.gettempdir(), f"progsmith-{os.getuid()}-gpu-{uuid}.lock")
        lock = FileLock(path, thread_local=False)
        with suppress(OSError):  # includes filelock's Timeout
            lock.acquire(blocking=False)
            return index, lock
    return emptiest_first[0], None


def _share_in_use(index: int) -> float:
    try:
        free, total = torch.cuda.mem_get_info(index)
    except RuntimeError:  # full, or held in exclusive mode
        return 1.0
    return 1 - free / total
