"""Defines a recurrent core, and runs one over a sequence."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from progsmith.models.recurrent.nests import CoreError, Nest, map_tensors, tensors

Step = Callable[[Nest, Nest], tuple[Nest, Nest]]


class Core(nn.Module, ABC):
    """A core takes one step of a recurrence, on nests that have the batch on axis 0."""

    @abstractmethod
    def forward(self, input: Nest, state: Nest) -> tuple[Nest, Nest]:
        """Return the output and the next state."""

    @abstractmethod
    def initial_state(self, batch_size: int) -> Nest:
        """Return the state that a sequence starts from."""

    def run(self, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
        """Return all outputs and the last state for time-major inputs. A core may do it faster."""
        return scan(self, inputs, state)


def unroll(
    core: Core,
    inputs: Nest,
    state: Nest = None,
    *,
    lengths: Tensor | Sequence[int] | None = None,
) -> tuple[Nest, Nest]:
    """Run a core over inputs [time, batch, ...]; return all outputs and the last state.

    Past its length a row keeps its state and repeats its last output (zeros for length 0), and
    its inputs are not looked at. State leaves that have no batch axis advance at every step.
    """
    leaves = tensors(inputs)
    if not leaves or any(leaf.ndim < 2 for leaf in leaves):
        raise CoreError("the inputs must be tensors of shape [time, batch, ...]")
    sizes = sorted({tuple(leaf.shape[:2]) for leaf in leaves})
    if len(sizes) > 1:
        raise CoreError(f"the inputs differ in their numbers of steps or rows: {sizes}")
    steps, batch_size = sizes[0]
    if steps == 0:
        raise CoreError("the inputs must have at least one step")
    if state is None:
        state = core.initial_state(batch_size)
    if lengths is None:
        return core.run(inputs, state)
    active = _active_rows(torch.as_tensor(lengths, device=leaves[0].device), steps, batch_size)
    outputs, (state, _) = scan(partial(_step_active_rows, core), (inputs, active), (state, None))
    return outputs, state


def scan(step: Step, inputs: Nest, state: Nest) -> tuple[Nest, Nest]:
    """Call `step` once for each step of the inputs: the reference for every faster way."""
    # Indexing at each step would cost a gradient as large as the whole sequence each time.
    unbound = map_tensors(lambda leaf: iter(leaf.unbind()), inputs)
    outputs = []
    for _ in range(len(tensors(inputs)[0])):
        output, state = step(map_tensors(lambda _, steps: next(steps), inputs, unbound), state)
        outputs.append(output)
    return map_tensors(lambda *steps: torch.stack(steps), *outputs), state


def _active_rows(lengths: Tensor, steps: int, batch_size: int) -> Tensor:
    if lengths.shape != (batch_size,) or lengths.is_floating_point():
        raise CoreError(f"lengths must be {batch_size} integers, one for each row")
    if ((lengths < 0) | (lengths > steps)).any():
        raise CoreError(f"lengths must be from 0 to {steps}, the number of steps")
    return torch.arange(steps, device=lengths.device)[:, None] < lengths


def _step_active_rows(core: Core, step_input: Nest, carried: Nest) -> tuple[Nest, Nest]:
    (input, active), (old_state, old_output) = step_input, carried

    def choose(new: Tensor, old: Tensor | None = None) -> Tensor:
        if new.ndim == 0:
            return new
        rows = active.view(-1, *[1] * (new.ndim - 1))
        return torch.where(rows, new, torch.zeros_like(new) if old is None else old)

    # Padding is zeroed first: a NaN that is only masked afterwards still poisons gradients.
    output, state = core(map_tensors(choose, input), old_state)
    output = map_tensors(choose, output, *([] if old_output is None else [old_output]))
    return output, (map_tensors(choose, state, old_state), output)
