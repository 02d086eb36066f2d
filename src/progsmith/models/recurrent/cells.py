"""The vanilla, LSTM and GRU cores."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from progsmith.models.recurrent.core import Core, scan
from progsmith.models.recurrent.nests import CoreError, Nest, tensors

Initializer = Callable[[Tensor], object]
"""Fills a tensor in place, like the functions of `torch.nn.init`."""


class LSTMState(NamedTuple):
    hidden: Tensor
    cell: Tensor


def fan_in_normal(weight: Tensor) -> None:
    nn.init.normal_(weight, std=weight.shape[1] ** -0.5)


class Cell(Core):
    """Each gate of a cell adds an input term, a term of the previous hidden state and a bias.

    It computes in the type of its weights even under autocast, so its state keeps its type.
    Autocast would also run cuDNN's kernels in float16, even when asked for bfloat16.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        gates: int,
        output_size: int,
        input_init: Initializer = fan_in_normal,
        hidden_init: Initializer = fan_in_normal,
        bias_init: Initializer = nn.init.zeros_,
    ) -> None:
        super().__init__()
        if min(input_size, hidden_size, output_size) < 1:
            raise CoreError(f"every size of a {type(self).__name__} must be at least 1")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.output_size = output_size
        self.input_weight = _parameter(input_init, gates * hidden_size, input_size)
        self.hidden_weight = _parameter(hidden_init, gates * hidden_size, output_size)
        self.bias = _parameter(bias_init, gates * hidden_size)

    def initial_state(self, batch_size: int) -> Nest:
        return self.bias.new_zeros(batch_size, self.output_size)

    def forward(self, input: Tensor, state: Nest, mask: Tensor | None = None) -> tuple[Nest, Nest]:
        """Take one step. `mask` scales the previous hidden state where it enters the gates."""
        input = self._checked(input, state)
        with torch.autocast(input.device.type, enabled=False):
            return self._advance(self._input_term(input), state, mask)

    def run(self, inputs: Tensor, state: Nest, mask: Tensor | None = None) -> tuple[Nest, Nest]:
        inputs = self._checked(inputs, state)
        with torch.autocast(inputs.device.type, enabled=False):
            if mask is None and (result := self._run_fused(inputs, state)):
                return result
            return scan(partial(self._advance, mask=mask), self._input_term(inputs), state)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"

    @abstractmethod
    def _advance(self, input_term: Tensor, state: Nest, mask: Tensor | None) -> tuple[Nest, Nest]:
        """Finish a step, once its input term and bias are known."""

    def _run_fused(self, inputs: Tensor, state: Nest) -> tuple[Nest, Nest] | None:
        """Run torch's whole-sequence kernel, if it has one that computes the same."""
        return None

    def _input_term(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.input_weight, self.bias)

    def _checked(self, input: Tensor, state: Nest) -> Tensor:
        name, dtype = type(self).__name__, self.bias.dtype
        if not isinstance(input, Tensor) or input.ndim < 2 or input.shape[-1] != self.input_size:
            given = list(input.shape) if isinstance(input, Tensor) else type(input).__name__
            raise CoreError(f"{name} takes inputs of shape [batch, {self.input_size}], not {given}")
        if input.is_floating_point() and torch.is_autocast_enabled(input.device.type):
            input = input.to(dtype)
        if input.dtype != dtype:
            raise CoreError(f"{name} has weights of {dtype}, but its input is {input.dtype}")
        expected = [(input.shape[-2], width) for width in self._state_widths()]
        shapes = [tuple(leaf.shape) for leaf in tensors(state)]
        if shapes != expected:
            raise CoreError(f"{name} needs a state of the shapes {expected}, not {shapes}")
        return input

    def _state_widths(self) -> list[int]:
        return [self.output_size]

    def _call_kernel(
        self, kernel: Callable[..., Any], inputs: Tensor, state: Nest, *projection: Tensor
    ) -> Any:
        # Torch adds two biases. cuDNN wants all in one buffer, matrices first, or else it warns.
        parts = [self.input_weight, self.hidden_weight, *projection]
        parts += [self.bias, torch.zeros_like(self.bias)]
        pieces = torch.cat([part.flatten() for part in parts]).split([p.numel() for p in parts])
        views = [piece.view_as(part) for piece, part in zip(pieces, parts, strict=True)]
        return kernel(
            inputs,
            state,
            views[:2] + views[-2:] + views[2:-2],
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=torch.is_grad_enabled(),  # cuDNN has a backward pass only in this mode
            bidirectional=False,
            batch_first=False,
        )


class RNN(Cell):
    """Activates the sum of an input term, a state term and a bias. The output is the state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        activation: Callable[[Tensor], Tensor] = torch.tanh,
        **initializers: Initializer,
    ) -> None:
        super().__init__(input_size, hidden_size, gates=1, output_size=hidden_size, **initializers)
        self.activation = activation

    def _advance(self, input_term: Tensor, state: Tensor, mask: Tensor | None) -> tuple[Nest, Nest]:
        hidden = self.activation(input_term.addmm(_masked(state, mask), self.hidden_weight.T))
        return hidden, hidden

    def _run_fused(self, inputs: Tensor, state: Tensor) -> tuple[Nest, Nest] | None:
        if self.activation not in (torch.tanh, torch.relu):
            return None
        kernel = torch.rnn_tanh if self.activation is torch.tanh else torch.rnn_relu
        outputs, hidden = self._call_kernel(kernel, inputs, state[None].contiguous())
        return outputs, hidden[0]


class LSTM(Cell):
    """Long short-term memory, with the gates in the order input, forget, candidate, output.

    `forget_bias` is added to the bias once, here. `projection_size` narrows the hidden state
    and the output, but not the cell.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        projection_size: int | None = None,
        forget_bias: float = 1.0,
        projection_init: Initializer = fan_in_normal,
        **initializers: Initializer,
    ) -> None:
        output_size = hidden_size if projection_size is None else projection_size
        super().__init__(input_size, hidden_size, gates=4, output_size=output_size, **initializers)
        self.projection = None
        if projection_size is not None:
            self.projection = _parameter(projection_init, projection_size, hidden_size)
        with torch.no_grad():
            self.bias[hidden_size : 2 * hidden_size] += forget_bias

    def initial_state(self, batch_size: int) -> LSTMState:
        return LSTMState(*(self.bias.new_zeros(batch_size, size) for size in self._state_widths()))

    def _state_widths(self) -> list[int]:
        return [self.output_size, self.hidden_size]

    def _advance(self, input_term: Tensor, state: Nest, mask: Tensor | None) -> tuple[Nest, Nest]:
        hidden, cell = state
        gates = input_term.addmm(_masked(hidden, mask), self.hidden_weight.T)
        admit, forget, candidate, emit = gates.chunk(4, dim=-1)
        cell = torch.addcmul(forget.sigmoid() * cell, admit.sigmoid(), _tanh(candidate))
        hidden = emit.sigmoid() * cell.tanh()
        if self.projection is not None:
            hidden = functional.linear(hidden, self.projection)
        return hidden, LSTMState(hidden, cell)

    def _run_fused(self, inputs: Tensor, state: Nest) -> tuple[Nest, Nest] | None:
        # Only cuDNN can project, and torch sees a projection only in a narrower hidden state.
        narrows = self.output_size < self.hidden_size
        if self.projection is not None and not (inputs.is_cuda and narrows):
            return None
        return self._run_kernel(inputs, state)

    def _run_kernel(self, inputs: Tensor, state: Nest) -> tuple[Nest, Nest]:
        projection = [] if self.projection is None else [self.projection]
        layered = [leaf[None].contiguous() for leaf in state]
        outputs, hidden, cell = self._call_kernel(torch.lstm, inputs, layered, *projection)
        return outputs, LSTMState(hidden[0], cell[0])


class GRU(Cell):
    """The gated recurrent unit in its "reset before" form; gates: update, reset, candidate.

    The reset gate acts before the recurrent product, and the update gate weights the candidate.
    `torch.nn.GRU` differs on both counts, so neither its weights nor its kernel fit.
    """

    def __init__(self, input_size: int, hidden_size: int, **initializers: Initializer) -> None:
        super().__init__(input_size, hidden_size, gates=3, output_size=hidden_size, **initializers)

    def _advance(self, input_term: Tensor, state: Tensor, mask: Tensor | None) -> tuple[Nest, Nest]:
        sizes = [2 * self.hidden_size, self.hidden_size]
        gate_term, candidate_term = input_term.split(sizes, dim=-1)
        gate_weight, candidate_weight = self.hidden_weight.split(sizes)
        previous = _masked(state, mask)
        update, reset = gate_term.addmm(previous, gate_weight.T).sigmoid().chunk(2, dim=-1)
        candidate = candidate_term.addmm(reset * previous, candidate_weight.T).tanh()
        # The carried state is not masked: scaling it at every step would make it explode.
        hidden = torch.lerp(state, candidate, update)
        return hidden, hidden


def _parameter(initialize: Initializer, *shape: int) -> nn.Parameter:
    values = torch.empty(shape)
    initialize(values)
    return nn.Parameter(values)


def _masked(hidden: Tensor, mask: Tensor | None) -> Tensor:
    return hidden if mask is None else hidden * mask


def _tanh(columns: Tensor) -> Tensor:
    return columns.contiguous().tanh()  # on a CPU, much faster than over a strided view
