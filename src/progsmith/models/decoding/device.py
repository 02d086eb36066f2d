"""Moving a step's indices to a device, running the step there, and fetching its logits."""

import copy
from collections.abc import Callable
from itertools import cycle
from typing import Generic, TypeVar

import torch
from torch import Tensor

from progsmith.languages.scopes import ROW_LENGTH
from progsmith.models.decoding.decoder import STEPS_UNDER_WAY, Decoder, Floats, Inputs, round_up
from progsmith.models.network import Network

SomeNetwork = TypeVar("SomeNetwork", bound=Network)


class TorchDecoder(Decoder, Generic[SomeNetwork]):
    """A decoder that runs a copy of the network's own modules, on any device."""

    def __init__(
        self,
        network: SomeNetwork,
        slots: int,
        max_length: int,
        device: torch.device,
        dtype: torch.dtype,
        columns: int,
    ) -> None:
        """Each row of a step has this many `columns` of indices, and then its inputs."""
        super().__init__(network.spec, slots, max_length)
        self._network = copy.deepcopy(network).to(device, dtype).eval().requires_grad_(False)
        columns += ROW_LENGTH if self.spec.pointer else 1
        self._runner = StepRunner(slots, columns, self.spec.vocabulary_size, device)


class StepRunner:
    """Runs a function of a table of indices; on CUDA, as one captured graph for each shape.

    The host has buffers for each step under way. The device takes the steps in turn, so it has one.
    """

    def __init__(self, rows: int, columns: int, vocabulary_size: int, device: torch.device) -> None:
        self.captures = pins = device.type == "cuda"
        self._indices = torch.zeros(rows, columns, dtype=torch.int64, device=device)
        self._logits = torch.empty(rows, vocabulary_size, device=device)
        self._host_buffers = cycle(
            [
                (
                    torch.zeros(rows, columns, dtype=torch.int64, pin_memory=pins),
                    torch.empty(rows, vocabulary_size, pin_memory=pins),
                )
                for _ in range(STEPS_UNDER_WAY)
            ]
        )
        self._graphs: dict[tuple[int, ...], torch.cuda.CUDAGraph] = {}
        # Graphs reuse one another's memory only if they were captured on the same stream.
        self._capture_stream = torch.cuda.Stream(device) if self.captures else None

    def next_indices(self, rows: int) -> Inputs:
        """Give the table to fill for the next step. It holds what an earlier step left."""
        self._host_indices, self._host_logits = next(self._host_buffers)
        return self._host_indices[:rows].numpy()

    @torch.no_grad()
    def begin(
        self, compute: Callable[..., Tensor], shape: tuple[int, ...], wanted: int
    ) -> Callable[[], Floats]:
        """Start `compute(indices[:shape[0]], *shape[1:])`, which may not wait for the device.

        Its tensors' shapes may depend on `shape` alone. The function that is returned waits for
        the first `wanted` rows of its result.
        """
        (rows, *sizes), logits = shape, self._host_logits[:wanted]
        if not self.captures:
            logits.copy_(compute(self._host_indices[:rows], *sizes)[:wanted])
            return logits.numpy

        def step() -> None:
            self._logits[:rows] = compute(self._indices[:rows], *sizes)

        with torch.cuda.device(self._indices.device):
            self._indices[:rows].copy_(self._host_indices[:rows], non_blocking=True)
            self._replay(step, shape)
            logits.copy_(self._logits[:wanted], non_blocking=True)
            copied = torch.cuda.current_stream().record_event()

        def wait() -> Floats:
            copied.synchronize()
            return logits.numpy()

        return wait

    def forget_graphs(self) -> None:
        if self._graphs:
            torch.cuda.synchronize(self._indices.device)
            self._graphs.clear()

    def _replay(self, step: Callable[[], None], shape: tuple[int, ...]) -> None:
        if shape in self._graphs:
            self._graphs[shape].replay()
            return
        # The warm-up that capture needs is this step's real run: capturing executes nothing.
        stream = self._capture_stream
        assert stream is not None
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
        torch.cuda.current_stream().wait_stream(stream)
        # All can share one pool: none leaves a result there, and one stream replays them all.
        pool = next((graph.pool() for graph in self._graphs.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            step()
        self._graphs[shape] = graph


def bucket(rows: int, limit: int) -> int:
    """Round up to a multiple of 16, or by up to an eighth, so that few graphs cover all sizes."""
    return min(round_up(rows, max(16, 1 << rows.bit_length() >> 4)), limit)
