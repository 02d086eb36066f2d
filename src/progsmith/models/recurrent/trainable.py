"""Lets a core learn its initial state."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from progsmith.models.recurrent.core import Core
from progsmith.models.recurrent.dropout import Mask
from progsmith.models.recurrent.nests import CoreError, Nest, map_leaves, map_tensors


@dataclass(frozen=True)
class _Place:
    """Stands for a tensor in the state's structure, which is kept apart from the tensors."""

    name: str
    batched: bool
    dropout_rate: float | None = None


class TrainableState(nn.Module):
    """Holds a nest of values that have no batch axis; a call repeats them over a batch.

    `frozen` is a nest of the same shape, with True for each leaf that must not be learned.
    Frozen and integer leaves are buffers: saved, but never updated.
    """

    def __init__(self, values: Nest, *, frozen: Nest = None) -> None:
        super().__init__()
        self._leaf_count = 0
        if frozen is None:
            frozen = map_leaves(lambda _: False, values)
        try:
            self._structure = map_leaves(self._hold, values, frozen, whole=(Mask,))
        except CoreError as error:
            raise CoreError(f"`frozen` does not fit the state: {error}") from None

    @classmethod
    def for_core(cls, core: Core, *, frozen: Nest = None) -> Self:
        """Start from the core's own initial state, with its values and container types."""
        state = core.initial_state(1)
        return cls(map_tensors(lambda x: x[0] if x.ndim else _Shared(x), state), frozen=frozen)

    def forward(self, batch_size: int) -> Nest:
        """Make a fresh copy of the state for each row, with new masks for recurrent dropout."""
        if batch_size < 0:
            raise CoreError(f"a batch size cannot be negative: {batch_size}")

        def fill(place: Any) -> Any:
            if not isinstance(place, _Place):
                return place
            value = getattr(self, place.name)
            value = value.repeat(batch_size, *[1] * value.ndim) if place.batched else value.clone()
            return value if place.dropout_rate is None else Mask.draw(value, place.dropout_rate)

        return map_leaves(fill, self._structure)

    def _hold(self, leaf: Any, frozen: Any) -> Any:
        """Register a leaf under its number, since keys may hold dots or not be strings."""
        name = f"leaf_{self._leaf_count}"
        self._leaf_count += 1
        if isinstance(leaf, Mask):
            self.register_buffer(name, torch.ones_like(leaf.values), persistent=False)
            return _Place(name, batched=True, dropout_rate=leaf.rate)
        batched = not isinstance(leaf, _Shared)
        value = leaf if batched else leaf.value
        if not isinstance(value, Tensor):
            return leaf
        if not isinstance(frozen, bool):
            raise CoreError(f"its leaves must be True or False, not {frozen!r}")
        value = value.detach().clone()
        if frozen or not (value.is_floating_point() or value.is_complex()):
            self.register_buffer(name, value)
        else:
            self.register_parameter(name, nn.Parameter(value))
        return _Place(name, batched)


@dataclass(frozen=True)
class _Shared:
    """Wraps a leaf of a core's state that has no batch axis, such as a count of steps."""

    value: Tensor
