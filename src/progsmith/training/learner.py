"""The network and its optimiser on a device: all of training that touches tensors.

A step never waits for the device. It leaves a small record there, and the host collects the
records of many steps at once.
"""

import gc
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from progsmith.errors import FormatError, TrainingError
from progsmith.languages.cues import TOKEN_MASK
from progsmith.models import ModelSpec, build_network
from progsmith.tokens.vocabulary import PAD
from progsmith.training.devices import generator_of
from progsmith.training.optimizers import Optimizer, flatten, has_bfloat16
from progsmith.training.plan import Recipe

Rows = NDArray[np.integer]
Tensors = dict[str, Tensor]

GRAPH_WARMUP_STEPS = 3
# Under autocast cuDNN runs recurrent layers in fp16 even when asked for bf16, and small gradients
# would underflow. A power of two changes nothing in the other formats.
LOSS_SCALE = 1024.0
# Huge weights can overflow a normalisation, which then gives zeros and an innocent-looking loss.
LARGEST_WEIGHT = 1e3


class StepRecord(NamedTuple):
    loss: float
    tokens: int
    applied: bool
    gradient_norms: dict[str, float]


class Learner:
    def __init__(self, spec: ModelSpec, recipe: Recipe, device: torch.device) -> None:
        self.device = device
        self.generator = generator_of(device)
        torch.default_generator.manual_seed(recipe.seed)
        self.generator.manual_seed(recipe.seed)
        self.network = build_network(spec).to(device).train()
        self.optimizer = Optimizer(self.network, recipe)
        self._rate = torch.zeros((), device=device)
        self._mixed_precision = has_bfloat16(device)
        self._replay: Callable[[Tensor], Tensor] | None = None
        self._records: list[Tensor] = []

    def step(self, rows: Rows, learning_rate: float) -> None:
        self._rate.fill_(learning_rate)
        take_step = self._replay or self._step
        self._records.append(take_step(self._to_device(rows)))

    def collect(self) -> list[StepRecord]:
        """The records of the steps since the last call. Waits for the device."""
        table = torch.stack(self._records).tolist() if self._records else []
        self._records = []
        names = self.optimizer.names
        return [
            StepRecord(loss, int(tokens), bool(gate), dict(zip(names, norms, strict=True)))
            for loss, tokens, gate, *norms in table
        ]

    @torch.no_grad()
    def evaluate(self, batches: Iterable[Rows]) -> float:
        """The mean loss per token, without dropout."""
        totals = torch.zeros(2, dtype=torch.float64, device=self.device)
        self.network.eval()
        for rows in batches:
            totals += torch.stack(self._summed_loss(self._to_device(rows)))
        self.network.train()
        loss, tokens = totals.tolist()
        return loss / max(tokens, 1)

    def weights(self) -> Tensors:
        return _copied(self.network.state_dict())

    def state(self) -> Tensors:
        """A copy, on the CPU, of every tensor that the next step depends on."""
        return _copied(self._live_state()) | {"random": self.generator.get_state()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        # In place, because a CUDA graph holds the addresses.
        copy_into(self._live_state(), state)
        self.generator.set_state(state["random"])
        self._records = []

    @torch.no_grad()
    def first_bad_tensor(self) -> str | None:
        """Names the first weight that is huge, or weight or moment that is not finite."""
        weights = dict(self.network.named_parameters())
        tensors = weights | prefixed("optimizer", self.optimizer.state())
        peaks = torch.stack([tensor.abs().max().float() for tensor in tensors.values()]).tolist()
        for name, peak in zip(tensors, peaks, strict=True):
            if not math.isfinite(peak):
                return f"{name} is not finite"
            if name in weights and peak > LARGEST_WEIGHT:
                return f"{name} has grown to {peak:.3g}"
        return None

    def capture_graph(self, batch_rows: int, row_length: int) -> None:
        """Record the whole step as a CUDA graph, which later steps replay."""
        before = self.state()
        batch = torch.full((batch_rows, row_length), PAD, device=self.device)
        side_stream, graph = torch.cuda.Stream(self.device), torch.cuda.CUDAGraph()
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(GRAPH_WARMUP_STEPS):
                self._step(batch)
        torch.cuda.current_stream().wait_stream(side_stream)
        gc.collect()  # freeing an earlier graph in the middle of the capture would spoil it
        try:
            with torch.cuda.graph(graph, stream=side_stream, capture_error_mode="thread_local"):
                record = self._step(batch)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise TrainingError(
                f"cannot capture a CUDA graph ({error}); set training.cuda_graph = false"
            ) from error
        self.restore(before)

        def replay(rows: Tensor) -> Tensor:
            batch[: len(rows)] = rows
            if len(rows) < batch_rows:
                batch[len(rows) :].fill_(PAD)
            graph.replay()
            return record.clone()

        self._replay = replay

    def _step(self, rows: Tensor) -> Tensor:
        summed_loss, tokens = self._summed_loss(rows)
        loss = summed_loss / tokens.clamp(min=1)
        gradients = torch.autograd.grad(
            loss * LOSS_SCALE, self.optimizer.parameters, materialize_grads=True
        )
        gate, norms = self.optimizer.step(loss, flatten(gradients).div_(LOSS_SCALE), self._rate)
        return torch.cat([torch.stack([loss.detach(), tokens, gate]), norms])

    def _summed_loss(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        # Autocast's cache of cast weights must not outlive a graph capture.
        with torch.autocast(
            self.device.type, torch.bfloat16, self._mixed_precision, cache_enabled=False
        ):
            logits = self.network(rows[:, :-1])
        targets = rows[:, 1:].flatten() & TOKEN_MASK
        loss = functional.cross_entropy(
            logits.flatten(0, 1).float(), targets, ignore_index=PAD, reduction="sum"
        )
        return loss, (targets != PAD).sum().float()

    def _to_device(self, rows: Rows) -> Tensor:
        tensor = torch.from_numpy(rows.astype(np.int64))
        if self.device.type == "cpu":
            return tensor
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def _live_state(self) -> Tensors:
        weights = prefixed("weights", self.network.state_dict())
        return weights | prefixed("optimizer", self.optimizer.state())


def copy_into(targets: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    for name, target in targets.items():
        if name not in saved or saved[name].shape != target.shape:
            raise FormatError(f"the checkpoint is of another network: {name} does not fit")
        target.copy_(saved[name])


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def _copied(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
