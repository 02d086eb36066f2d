"""Applies dropout to the previous hidden state, with one mask for a whole sequence."""

from typing import NamedTuple, Self

from torch import Tensor
from torch.nn import functional

from progsmith.models.recurrent.cells import Cell
from progsmith.models.recurrent.core import Core
from progsmith.models.recurrent.nests import CoreError, Nest


class Mask(NamedTuple):
    """Carries its rate, so that a learned initial state can draw a new one."""

    values: Tensor
    rate: float

    @classmethod
    def draw(cls, ones: Tensor, rate: float) -> Self:
        return cls(functional.dropout(ones, rate), rate)


class DropoutState(NamedTuple):
    core: Nest
    mask: Mask


class RecurrentDropout(Core):
    """Wraps an RNN, LSTM or GRU. An LSTM's cell is never dropped, and in `eval()` nothing is."""

    def __init__(self, core: Cell, rate: float) -> None:
        super().__init__()
        if not isinstance(core, Cell):
            raise CoreError(
                f"recurrent dropout needs an RNN, LSTM or GRU, not {type(core).__name__}"
            )
        self.core = core
        self.rate = checked_rate(rate)

    def initial_state(self, batch_size: int) -> DropoutState:
        ones = self.core.bias.new_ones(batch_size, self.core.output_size)
        return DropoutState(self.core.initial_state(batch_size), Mask.draw(ones, self.rate))

    def forward(self, input: Tensor, state: DropoutState) -> tuple[Tensor, DropoutState]:
        output, inner = self.core(input, state.core, self._mask(state))
        return output, DropoutState(inner, state.mask)

    def run(self, inputs: Tensor, state: DropoutState) -> tuple[Tensor, DropoutState]:
        outputs, inner = self.core.run(inputs, state.core, self._mask(state))
        return outputs, DropoutState(inner, state.mask)

    def _mask(self, state: DropoutState) -> Tensor | None:
        return state.mask.values if self.training and self.rate else None


def checked_rate(rate: float) -> float:
    if not 0 <= rate < 1:
        raise CoreError(f"a dropout rate must be at least 0 and less than 1, not {rate}")
    return rate
