"""Joins the processes that torchrun starts for one run. A process on its own is a team of one.

Every rank runs the same loop and must make the same calls here in the same order. Gradients travel
between the devices. All else goes between the hosts over gloo, which never makes a GPU wait.
"""

import atexit
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, distributed
from torch.nn import functional

from progsmith.errors import ProgsmithError, TrainingError
from progsmith.launch import launched_as

# Rank 0 may build a corpus or sample for days. A rank that dies is noticed by its closed socket.
LONGEST_WAIT = timedelta(days=365)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    hosts: Any = None
    devices: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def lead(self, action: Callable[[], Value]) -> Value:
        """Rank 0 alone acts while the others wait. All get its result, or all fail."""
        if self.size == 1:
            return action()
        try:
            result = action() if self.leads else None
        except BaseException as error:
            with suppress(TrainingError):
                self._broadcast((None, _for_others(error)))
            raise
        result, failure = self._broadcast((result, None))
        if failure:
            raise failure
        return result

    def gather(self, value: Value) -> list[Value]:
        """Collect the value of each rank."""
        values = [value] * self.size
        if self.size > 1:
            with _in_touch():
                distributed.all_gather_object(values, value, self.hosts)
        return values

    def largest(self, *numbers: float) -> list[float]:
        """For each number, find the largest that any rank has."""
        if self.size == 1:
            return list(numbers)
        found = torch.tensor(numbers, dtype=torch.float64)
        with _in_touch():
            distributed.all_reduce(found, distributed.ReduceOp.MAX, self.hosts)
        return found.tolist()

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replace a tensor on the device by its sum over the ranks."""
        if self.size > 1:
            with _in_touch():
                distributed.all_reduce(tensor, group=self.devices)
        return tensor

    def share(self, rows: Tensor) -> Tensor:
        """Take this rank's rows of a matrix, padded with zeros to the size of the others'."""
        if self.size == 1:
            return rows
        return functional.pad(rows, (0, 0, 0, -len(rows) % self.size)).chunk(self.size)[self.rank]

    @contextmanager
    def on(self, device: torch.device) -> Iterator[Self]:
        """Prepare the team to add up tensors on this device, which must be the current one."""
        if self.size == 1 or device.type == "cpu":
            yield self
            return
        with _in_touch():
            devices = distributed.new_group(backend="nccl")
        try:
            yield replace(self, devices=devices)
        except BaseException:
            atexit.unregister(_leave)  # closing NCCL in order could wait for ever for a lost rank
            raise
        distributed.destroy_process_group(devices)

    def _broadcast(self, message: Any) -> Any:
        box = [message]
        with _in_touch():
            distributed.broadcast_object_list(box, 0, self.hosts)
        return box[0]


@functools.cache
def join_ranks() -> Ranks:
    """Join the team that this process was launched in. The first call waits for all its members."""
    if launched_as() is None:
        return Ranks()
    with _in_touch():
        if not distributed.is_initialized():
            distributed.init_process_group("gloo")
            atexit.register(_leave)
        hosts = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)
    return Ranks(distributed.get_rank(), distributed.get_world_size(), hosts, hosts)


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _for_others(error: BaseException) -> BaseException:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return error
    cause = error if isinstance(error, ProgsmithError) else type(error).__name__
    return TrainingError(f"rank 0 failed: {cause}")


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(
            f"lost touch with another rank; the same command continues the run ({error})"
        ) from error
