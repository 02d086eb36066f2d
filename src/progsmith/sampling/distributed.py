"""Sampling on a Ray cluster. Each task draws a block of samples, and the one ledger stays here.

A sample depends on the seed and its number alone, so it does not matter which worker draws it, or
how often Ray has to try.
"""

import math
import tempfile
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from progsmith.models.bundle import Model
from progsmith.models.gpus import device_type_on_cluster, why_unusable
from progsmith.sampling.loop import LoopStats, Numbers, SamplingLoop
from progsmith.sampling.loop_factory import LoopFactory
from progsmith.sampling.outcomes import Outcome
from progsmith.workers import (
    ClusterError,
    RayPool,
    for_this_node,
    join_cluster,
    this_node,
    worker_state,
)

_LEAST_PROGRAMS_PER_WORKER = 16
# A worker's batch runs empty at the end of each block, so a block fills it several times.
_BATCHES_PER_BLOCK = 4


@dataclass
class _Block:
    """Stands in for the ledger in a worker: it gives out some numbers and keeps their outcomes."""

    numbers: list[int]
    needs_proofs: bool = True
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    stats: LoopStats = field(default_factory=LoopStats)

    def wants_more(self) -> bool:
        return bool(self.numbers)

    def open(self) -> int:
        return self.numbers.pop(0)

    def close(self, number: int, outcome: Outcome) -> None:
        self.outcomes[number] = outcome


class DistributedLoop:
    """Stands in for a `SamplingLoop`. It first waits for one worker, which may refuse the job."""

    def __init__(self, factory: LoopFactory, model: Model) -> None:
        device, count = device_type_on_cluster(factory.settings), factory.count
        most = math.ceil(count / _LEAST_PROGRAMS_PER_WORKER) if count else math.inf
        allocation = join_cluster(factory.settings).allocate(on_gpus=device == "cuda", most=most)
        factory = replace(factory, count=count and math.ceil(count / allocation.workers))
        block_size = _BATCHES_PER_BLOCK * factory.slots(model, device)
        self._block_size = min(block_size, factory.count or block_size)
        self.stats = LoopStats()
        opening = partial(_open_loop, factory, _files_of(model), device, allocation.cpus)
        self._pool = RayPool(allocation, opening, retry_lost=True)
        # Empty blocks make all the workers load the model at once.
        self._pending = {self._pool.submit(_draw, _Block([])) for _ in range(allocation.workers)}
        try:
            wait(self._pending, return_when=FIRST_COMPLETED).done.pop().result()
        except BaseException:
            self.close()
            raise

    def run_round(self, ledger: Numbers) -> None:
        # A second block waits for each worker, which then stays busy while the ledger writes.
        while len(self._pending) < 2 * self._pool.workers and ledger.wants_more():
            numbers = [ledger.open() for _ in range(self._block_size) if ledger.wants_more()]
            self._pending.add(self._pool.submit(_draw, _Block(numbers, ledger.needs_proofs)))
        done, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
        for block in map(Future.result, done):
            self.stats.add(block.stats)
            for number, outcome in block.outcomes.items():
                ledger.close(number, outcome)

    def close(self) -> None:
        self._pool.close()


def _files_of(model: Model) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def _open_loop(
    factory: LoopFactory, files: dict[str, bytes], device: str, cpus: int
) -> tuple[SamplingLoop, ExitStack]:
    """Open a worker's loop, and return it with the stack that keeps it open."""
    if device == "cuda" and (why := why_unusable()):
        raise ClusterError(f"{this_node()} cannot use its GPU: {why}; use device cpu")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        model = Model.load(folder)
    factory, stack = replace(factory, settings=for_this_node(factory.settings, cpus)), ExitStack()
    own_device = torch.device("cuda:0" if device == "cuda" else "cpu")  # Ray hides the other GPUs.
    return stack.enter_context(factory.open_loop(model, own_device)), stack


def _draw(block: _Block) -> _Block:
    loop, _ = worker_state()
    loop.stats, count = block.stats, len(block.numbers)
    while len(block.outcomes) < count:
        loop.run_round(block)
    return block
