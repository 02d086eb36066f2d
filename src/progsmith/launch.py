"""Whether torchrun started this process as one of several. Needs no torch."""

import os
from typing import NamedTuple


class Launch(NamedTuple):
    rank: int
    local_rank: int
    """Its number among the ranks of this machine."""


def launched_as() -> Launch | None:
    """None for a process that works alone."""
    numbers = [os.environ.get(name, "") for name in ("WORLD_SIZE", "RANK", "LOCAL_RANK")]
    if "MASTER_ADDR" not in os.environ or not all(map(str.isdecimal, numbers)):
        return None
    size, rank, local_rank = map(int, numbers)
    return Launch(rank, local_rank) if size > 1 else None
