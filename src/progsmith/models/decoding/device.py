"""Moving a step's indices to a device, running the step there, and fetching its logits."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from progsmith.languages.scopes import ROW_LENGTH
from progsmith.models.decoding.decoder import Decoder, Floats
from progsmith.models.network import Network

INDEX_ROWS = 3  # before those of the inputs
SomeNetwork = TypeVar("SomeNetwork", bound=Network)


class TorchDecoder(Decoder, Generic[SomeNetwork]):
    """A decoder that runs a copy of the network's own modules, on any device."""

    def __init__(
        self,
        network: SomeNetwork,
        slots: int,
        max_length: int,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(network.spec, slots, max_length)
        self._network = copy.deepcopy(network).to(device, dtype).eval().requires_grad_(False)
        rows = INDEX_ROWS + (ROW_LENGTH if self.spec.pointer else 1)
        self._runner = StepRunner(rows, slots, self.spec.vocabulary_size, device)
        self._allocate(device, dtype)

    @abstractmethod
    def _allocate(self, device: torch.device, dtype: torch.dtype) -> None:
        """Make the tensors that hold the slots' state."""


class StepRunner:
    """Runs `compute(indices, size)`; on CUDA, as one captured graph for each size.

    Fill `indices`, int64 [rows, slots], before each run. `compute` may not wait for the device,
    and the shapes in it may depend on nothing but `size`.
    """

    def __init__(self, rows: int, slots: int, vocabulary_size: int, device: torch.device) -> None:
        self.captures = device.type == "cuda"
        self._host_indices = torch.zeros(rows, slots, dtype=torch.int64, pin_memory=self.captures)
        self._host_logits = torch.empty(slots, vocabulary_size, pin_memory=self.captures)
        self.indices = self._host_indices.numpy()
        self._indices = self._host_indices.to(device)
        self._logits = self._host_logits.to(device)
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        # Graphs reuse one another's memory only if they were captured on the same stream.
        self._capture_stream = torch.cuda.Stream(device) if self.captures else None

    @torch.no_grad()
    def run(self, compute: Callable[[Tensor, int], Tensor], size: int, rows: int) -> Floats:
        """Give the first `rows` rows of the logits that `compute` returns."""

        def step() -> None:
            logits = compute(self._indices, size)
            self._logits[: len(logits)] = logits

        if self.captures:
            with torch.cuda.device(self._indices.device):
                self._indices.copy_(self._host_indices, non_blocking=True)
                self._replay(step, size)
                self._host_logits[:rows].copy_(self._logits[:rows])  # waits for the step
        else:
            step()
        return self._host_logits[:rows].numpy()

    def _replay(self, step: Callable[[], None], size: int) -> None:
        if size in self._graphs:
            self._graphs[size].replay()
            return
        # The warm-up that capture needs is this step's real run: capturing executes nothing.
        stream = self._capture_stream
        assert stream is not None
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
        torch.cuda.current_stream().wait_stream(stream)
        # All can share one pool: none leaves a result there, and no two ever run at once, since
        # `run` waits for each.
        pool = next((graph.pool() for graph in self._graphs.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            step()
        self._graphs[size] = graph


def bucket(size: int, limit: int) -> int:
    """Round a size up to a power of two, at least 64, so that few graphs cover all sizes."""
    return min(max(64, 1 << (size - 1).bit_length()), limit)
