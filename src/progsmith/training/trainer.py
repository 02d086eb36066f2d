"""Steps a network and its optimiser on a device. No other part of training computes on tensors.

A step never waits for the device. It leaves a small record there, and the host collects the
records of many steps at once. Of several ranks, each takes its share of a batch; they add up their
gradients and losses, so all take the same step and hold the same records.
"""

import gc
import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from progsmith.errors import FormatError, TrainingError
from progsmith.formats.token_store import Rows
from progsmith.languages import scopes
from progsmith.languages.cues import TOKEN_MASK
from progsmith.models import ModelSpec, build_network
from progsmith.models.gpus import has_bfloat16
from progsmith.tokens.vocabulary import PAD
from progsmith.training.devices import generator_of
from progsmith.training.optimizers import Optimizer, flatten
from progsmith.training.plan import TrainingRecipe
from progsmith.training.ranks import Ranks

Tensors = dict[str, Tensor]

GRAPH_WARMUP_STEPS = 3
# Huge weights can overflow a normalisation, which then gives zeros and an innocent-looking loss.
LARGEST_WEIGHT = 1e3


class StepRecord(NamedTuple):
    loss: float
    tokens: int
    applied: bool
    gradient_norms: dict[str, float]


class Trainer:
    def __init__(
        self, spec: ModelSpec, recipe: TrainingRecipe, device: torch.device, ranks: Ranks
    ) -> None:
        self.device, self.ranks = device, ranks
        self.generator = generator_of(device)
        torch.default_generator.manual_seed(recipe.seed)
        self.generator.manual_seed(recipe.seed)
        self.network = build_network(spec).to(device).train()
        self.optimizer = Optimizer(self.network, recipe)
        self._lanes = recipe.batch_rows
        self._carries = not spec.delimited and self.network.carried_size > 0
        self._carried = self._fresh_state(math.ceil(self._lanes / ranks.size))
        self._carried_before = self._carried.clone()
        if not ranks.leads:
            self._branch_off(self.generator.get_state())
        self._rate = torch.zeros((), device=device)
        self._mixed_precision = has_bfloat16(device)
        self._replay: Callable[[Tensor], Tensor] | None = None
        self._records: list[Tensor] = []

    def step(self, rows: Rows, learning_rate: float) -> None:
        self._rate.fill_(learning_rate)
        take_step = self._replay or self._step
        self._records.append(take_step(self._to_device(rows)))

    def start_epoch(self) -> None:
        self._carried.zero_()

    def collect(self) -> list[StepRecord]:
        """Wait for the device, and return the records of the steps since the last call."""
        table = torch.stack(self._records).tolist() if self._records else []
        self._records = []
        names = self.optimizer.names
        return [
            StepRecord(loss, int(tokens), bool(gate), dict(zip(names, norms, strict=True)))
            for loss, tokens, gate, *norms in table
        ]

    def loss_after_step(self, rows: Rows) -> float:
        """Measure how the newest weights do on the rows of the step that made them."""
        return self.evaluate([rows], self._carried_before.clone())

    @torch.no_grad()
    def evaluate(self, batches: Iterable[Rows], carried: Tensor | None = None) -> float:
        """Return the mean loss per token, without dropout."""
        totals = torch.zeros(2, dtype=torch.float64, device=self.device)
        self.network.eval()
        for rows in map(self._to_device, batches):
            if carried is None:
                carried = self._fresh_state(len(rows))
            totals += torch.stack(self._summed_loss(rows, carried))
        self.network.train()
        loss, tokens = self.ranks.add_up(totals).tolist()
        return loss / max(tokens, 1)

    def weights(self) -> Tensors:
        return _copied(self.network.state_dict())

    def state(self) -> Tensors:
        """Copy to the CPU every tensor that the next step of any rank depends on."""
        state = _copied(self._live_state())
        for rank, random in enumerate(self.ranks.gather(self.generator.get_state())):
            state[_random_name(rank)] = random
        if self._carries:
            state["carried"] = torch.cat(self.ranks.gather(self._carried.cpu()))[: self._lanes]
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Return to a saved state, which may come from another number of ranks."""
        # In place, because a CUDA graph holds the addresses.
        copy_into(self._live_state(), state)
        if self._carries:
            self._carried.copy_(self.ranks.share(state["carried"]))
        if (name := _random_name(self.ranks.rank)) in state:
            self.generator.set_state(state[name])
        else:
            self._branch_off(state["random"])
        self._records = []

    def first_bad_tensor(self) -> str | None:
        """Name the first weight that is huge, or weight or moment that is not finite."""
        return next(filter(None, self.ranks.gather(self._own_bad_tensor())), None)

    @torch.no_grad()
    def _own_bad_tensor(self) -> str | None:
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
        scope = [scopes.ROW_LENGTH] * self.network.spec.pointer
        batch = torch.full((batch_rows, row_length, *scope), PAD, device=self.device)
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
        self._carried_before.copy_(self._carried)
        summed_loss, tokens = self._summed_loss(rows, self._carried)
        loss = summed_loss / tokens.clamp(min=1)
        gradients = torch.autograd.grad(loss, self.optimizer.parameters, materialize_grads=True)
        loss, gradient = loss.detach(), flatten(gradients)
        if self.ranks.size > 1:
            # Means over the ranks, each weighted by its number of tokens.
            sums = self.ranks.add_up(flatten([gradient, loss, torch.ones_like(loss)]).mul_(tokens))
            tokens = sums[-1]
            gradient, loss = sums[:-2].div_(tokens.clamp(min=1)), sums[-2] / tokens.clamp(min=1)
        gate, norms = self.optimizer.step(loss, gradient, self._rate)
        # What spoiled this step may be in the state, where it would spoil every later one.
        self._carried.masked_fill_(gate == 0, 0)
        return torch.cat([torch.stack([loss, tokens, gate]), norms])

    def _summed_loss(self, rows: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        # Autocast's cache of cast weights must not outlive a graph capture.
        with torch.autocast(
            self.device.type, torch.bfloat16, self._mixed_precision, cache_enabled=False
        ):
            logits = self.network(rows[:, :-1], *([carried] if self._carries else []))
        inputs = rows[..., scopes.TOKEN] if self.network.spec.pointer else rows
        targets = inputs[:, 1:].flatten() & TOKEN_MASK
        loss = functional.cross_entropy(
            logits.flatten(0, 1).float(), targets, ignore_index=PAD, reduction="sum"
        )
        return loss, (targets != PAD).sum().float()

    def _to_device(self, rows: Rows) -> Tensor:
        tensor = self.ranks.share(torch.from_numpy(rows.astype(np.int64)))
        if self.device.type == "cpu":
            return tensor
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def _fresh_state(self, lanes: int) -> Tensor:
        size = self.network.carried_size if self._carries else 0
        return torch.zeros(lanes, size, device=self.device)

    def _branch_off(self, leaders_state: Tensor) -> None:
        """Give this rank dropout of its own."""
        digest = hashlib.sha256(leaders_state.numpy().tobytes() + str(self.ranks.rank).encode())
        self.generator.manual_seed(int.from_bytes(digest.digest()[:7]))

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


def _random_name(rank: int) -> str:
    return f"random/{rank}" if rank else "random"


def _copied(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
