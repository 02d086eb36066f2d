"""Joins cores in a chain, plainly or with skip or residual connections."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor, nn

from progsmith.models.recurrent.core import Core, scan
from progsmith.models.recurrent.dropout import checked_rate
from progsmith.models.recurrent.nests import CoreError, Nest, map_tensors


class Stack(Core):
    """Chains cores and plain functions. The state is a tuple with one entry for each core.

    In training, `dropout` applies to the output of each core.
    """

    def __init__(self, layers: Iterable[Callable[..., Nest]], *, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(self._as_module(layer) for layer in layers)
        self.dropout = nn.Dropout(checked_rate(dropout))

    def initial_state(self, batch_size: int) -> tuple[Nest, ...]:
        return tuple(core.initial_state(batch_size) for core in self._cores())

    def forward(self, input: Nest, state: Nest) -> tuple[Nest, Nest]:
        return self._through_layers(input, state, _step)

    def run(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        # Layer by layer, so that each core can take its own fast path.
        return self._through_layers(inputs, state, _run)

    def _as_module(self, layer: Callable[..., Nest]) -> nn.Module:
        if not callable(layer):
            raise CoreError(f"a layer must be a core or a function, not {type(layer).__name__}")
        return layer if isinstance(layer, nn.Module) else _Function(layer)

    def _cores(self) -> list[Core]:
        return [layer for layer in self.layers if isinstance(layer, Core)]

    def _through_layers(
        self, input: Nest, state: Nest, apply: Callable[[nn.Module, Nest, Nest], tuple[Nest, Nest]]
    ) -> tuple[Nest, Nest]:
        count = len(self._cores())
        if not isinstance(state, tuple | list) or len(state) != count:
            raise CoreError(f"the state of this stack must be a tuple of {count} cores' states")
        next_state: list[Nest] = []

        def call(layer: nn.Module, x: Nest) -> Nest:
            if not isinstance(layer, Core):
                return apply(layer, x, None)[0]
            output, layer_state = apply(layer, x, state[len(next_state)])
            next_state.append(layer_state)
            return map_tensors(self.dropout, output) if self.dropout.p else output

        output = self._connect([partial(call, layer) for layer in self.layers], input)
        return output, tuple(next_state)

    def _connect(self, layers: list[Callable[[Nest], Nest]], input: Nest) -> Nest:
        for layer in layers:
            input = layer(input)
        return input


class _StackOfCores(Stack):
    def _as_module(self, layer: Callable[..., Nest]) -> nn.Module:
        if not isinstance(layer, Core):
            raise CoreError(f"{type(self).__name__} takes only cores, not {type(layer).__name__}")
        return layer


class SkipStack(_StackOfCores):
    """Each layer after the first sees the stack's input joined with the output before it.

    The stack's output joins those of all layers, or without `join_outputs` is the last one.
    """

    def __init__(
        self, layers: Iterable[Core], *, join_outputs: bool = True, dropout: float = 0.0
    ) -> None:
        super().__init__(layers, dropout=dropout)
        self.join_outputs = join_outputs

    def _connect(self, layers: list[Callable[[Nest], Nest]], input: Nest) -> Nest:
        outputs: list[Nest] = []
        for layer in layers:
            outputs.append(layer(_join(input, *outputs[-1:])))
        if not outputs:
            return input
        return _join(*outputs) if self.join_outputs else outputs[-1]


class ResidualStack(_StackOfCores):
    """Each layer adds its input to its output."""

    def _connect(self, layers: list[Callable[[Nest], Nest]], input: Nest) -> Nest:
        for layer in layers:
            input = map_tensors(_add, layer(input), input)
        return input


class _Function(nn.Module):
    def __init__(self, function: Callable[[Nest], Nest]) -> None:
        super().__init__()
        self.function = function

    def forward(self, input: Nest) -> Nest:
        return self.function(input)


def _step(layer: nn.Module, input: Nest, state: Nest) -> tuple[Nest, Nest]:
    return layer(input, state) if isinstance(layer, Core) else (layer(input), state)


def _run(layer: nn.Module, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
    if isinstance(layer, Core):
        return layer.run(inputs, state)
    # A plain function may count on the batch being axis 0, so it gets one step at a time.
    return scan(partial(_step, layer), inputs, state)


def _join(*nests: Nest) -> Nest:
    return map_tensors(lambda *parts: torch.cat(parts, dim=-1), *nests)


def _add(output: Tensor, input: Tensor) -> Tensor:
    if output.shape != input.shape:
        raise CoreError(
            "a residual layer's output must have the shape of its input:"
            f" {list(output.shape)} against {list(input.shape)}"
        )
    return output + input
