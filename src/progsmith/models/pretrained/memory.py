"""Refuses what will not fit, because Linux kills a process that takes too much without a word."""

from contextlib import suppress
from pathlib import Path

import torch

from progsmith.errors import ModelError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    import psutil

    process, free = psutil.Process(), [psutil.virtual_memory().available]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            free.append(int(Path(file).read_text()) - process.memory_info().rss)
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free.append(limit - process.memory_info().vms)
    return min(free)


def require_room(needed: int, device: torch.device, what: str, remedy: str) -> None:
    if needed > (free := free_bytes(device)):
        raise ModelError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory, and {device} has "
            f"{max(free, 0) / 2**30:,.1f} GiB free; {remedy}"
        )
