"""Builds language models from recurrent cores."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from progsmith.models import recurrent
from progsmith.models.network import Network
from progsmith.models.recurrent.cells import Cell
from progsmith.models.recurrent.dropout import Mask
from progsmith.models.recurrent.nests import Nest, map_leaves
from progsmith.models.spec import ModelSpec

STACKS = {
    "plain": recurrent.Stack,
    "skip": recurrent.SkipStack,
    "residual": recurrent.ResidualStack,
}


class RecurrentNetwork(Network):
    def __init__(self, spec: ModelSpec) -> None:
        width = spec.projection or spec.width
        skips = spec.connections == "skip"
        embedded = spec.embedding_width or width
        super().__init__(spec, embedded, spec.layers * width if skips else width)
        # A cued embedding drops whole tokens instead.
        self.embedding_dropout = nn.Dropout(0.0 if spec.cues else spec.dropout)
        input_sizes = [embedded] + [embedded + width if skips else width] * (spec.layers - 1)
        cores = [_make_core(spec, size) for size in input_sizes]
        self.core = STACKS[spec.connections](cores, dropout=spec.dropout)
        self.learned_state = None
        if spec.learned_initial_state:
            self.learned_state = recurrent.TrainableState.for_core(self.core)
        cell_size = spec.width if spec.architecture == "lstm" else 0
        self.carried_size = 1 + spec.layers * (width + cell_size)

    def initial_state(self, batch_size: int) -> Nest:
        if self.learned_state is None:
            return self.core.initial_state(batch_size)
        return self.learned_state(batch_size)

    def forward(self, ids: Tensor, carried: Tensor | None = None) -> Tensor:
        """Rows go on from `carried` [batch, carried_size], which is overwritten with their state.

        A row of zeros there starts from the initial state. No gradient flows to earlier windows.
        """
        state = self.initial_state(len(ids))
        if carried is not None:
            state = _unpacked(carried, state)
        inputs = self.embedding_dropout(self.embedding(ids.T))
        outputs, state = recurrent.unroll(self.core, inputs, state)
        if carried is not None:
            _pack(state, carried)
        return self.head(outputs.transpose(0, 1).contiguous())

    def step(self, ids: Tensor, state: Nest) -> tuple[Tensor, Nest]:
        """Return the logits and the next state after one token for each row."""
        output, state = self.core(self.embedding(ids), state)
        return self.head(output), state


def _pack(state: Nest, carried: Tensor) -> None:
    """Store a 1 that marks the row as begun, then the state without its dropout masks."""
    parts = [torch.ones_like(carried[:, :1])]
    map_leaves(parts.append, state, whole=(Mask,))
    carried.copy_(torch.cat([part.detach() for part in parts if isinstance(part, Tensor)], dim=1))


def _unpacked(carried: Tensor, initial: Nest) -> Nest:
    has_begun, rest = carried[:, :1] > 0, carried[:, 1:]

    def choose(leaf: Tensor | Mask) -> Tensor | Mask:
        nonlocal rest
        if isinstance(leaf, Mask):  # each window gets a new one
            return leaf
        part, rest = rest.tensor_split([leaf.shape[1]], dim=1)
        return torch.where(has_begun, part, leaf)

    return map_leaves(choose, initial, whole=(Mask,))


def _make_core(spec: ModelSpec, input_size: int) -> recurrent.Core:
    lstm = partial(recurrent.LSTM, projection_size=spec.projection)
    kinds: dict[str, Callable[[int, int], Cell]] = {
        "lstm": lstm,
        "gru": recurrent.GRU,
        "rnn": recurrent.RNN,
    }
    cell = kinds[spec.architecture](input_size, spec.width)
    if spec.recurrent_dropout:
        return recurrent.RecurrentDropout(cell, spec.recurrent_dropout)
    return cell
