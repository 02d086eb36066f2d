"""Tells whether torchrun started this process as one of several, without importing torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple


class RankNumbers(NamedTuple):
    rank: int
    local_rank: int
    """Its number among the ranks of this machine."""


def launched_as() -> RankNumbers | None:
    """Return this process's numbers, or None if it works alone."""
    numbers = [os.environ.get(name, "") for name in ("WORLD_SIZE", "RANK", "LOCAL_RANK")]
    if "MASTER_ADDR" not in os.environ or not all(map(str.isdecimal, numbers)):
        return None
    size, rank, local_rank = map(int, numbers)
    return RankNumbers(rank, local_rank) if size > 1 else None


@contextmanager
def only_rank_zero_prints() -> Iterator[None]:
    """Silence the other ranks. A command reports errors outside this, so every rank shows them."""
    launch = launched_as()
    if launch is None or launch.rank == 0:
        yield
        return
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        yield
