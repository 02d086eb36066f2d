"""Whether torchrun started this process as one of several. Needs no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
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


@contextmanager
def only_rank_zero_prints() -> Iterator[None]:
    """For a command's main function, which should report errors outside it, on every rank."""
    launch = launched_as()
    if launch is None or launch.rank == 0:
        yield
        return
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        yield
