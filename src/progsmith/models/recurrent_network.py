"""Language models made of recurrent cores."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from progsmith.models import recurrent
from progsmith.models.network import Network
from progsmith.models.recurrent.cells import Cell
from progsmith.models.recurrent.nests import Nest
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
        super().__init__(spec, width, spec.layers * width if skips else width)
        input_sizes = [width] + [2 * width if skips else width] * (spec.layers - 1)
        cores = [_make_core(spec, size) for size in input_sizes]
        self.core = STACKS[spec.connections](cores, dropout=spec.dropout)
        self.learned_state = None
        if spec.learned_initial_state:
            self.learned_state = recurrent.TrainableState.for_core(self.core)

    def initial_state(self, batch_size: int) -> Nest:
        if self.learned_state is None:
            return self.core.initial_state(batch_size)
        return self.learned_state(batch_size)

    def forward(self, ids: Tensor) -> Tensor:
        state = self.initial_state(len(ids))
        outputs, _ = recurrent.unroll(self.core, self.embedding(ids.T), state)
        return self.head(outputs.transpose(0, 1).contiguous())

    def step(self, ids: Tensor, state: Nest) -> tuple[Tensor, Nest]:
        """The logits and the next state after one token for each row."""
        output, state = self.core(self.embedding(ids), state)
        return self.head(output), state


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
