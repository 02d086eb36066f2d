"""A nest is made of tuples, named tuples, lists and mappings of tensors, to any depth.

Torch's own tree module is private, and takes subclasses of these containers for leaves.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from progsmith.errors import ProgsmithError

Nest = Any


class CoreError(ProgsmithError, ValueError):
    """An argument does not fit a recurrent core, or the other arguments."""


def map_leaves(
    function: Callable[..., Any], nest: Nest, *others: Nest, whole: tuple[type, ...] = ()
) -> Nest:
    """Apply a function to matching leaves, keeping the first nest's exact container types.

    Containers of a type in `whole` count as leaves.
    """
    if isinstance(nest, whole):
        return function(nest, *others)
    for other in others:
        if _keys(other) != _keys(nest):
            raise CoreError(f"the structures differ: {_outline(nest)} against {_outline(other)}")

    def child(key: Any) -> Nest:
        return map_leaves(function, nest[key], *(other[key] for other in others), whole=whole)

    kind: Any = type(nest)
    if isinstance(nest, Mapping):
        items = {key: child(key) for key in nest}
        return kind(nest.default_factory, items) if isinstance(nest, defaultdict) else kind(items)
    if isinstance(nest, tuple | list):
        children = [child(index) for index in range(len(nest))]
        return kind(*children) if hasattr(nest, "_fields") else kind(children)
    return function(nest, *others)


def map_tensors(function: Callable[..., Any], nest: Nest, *others: Nest) -> Nest:
    """Like `map_leaves`, but leaves of the first nest that are not tensors stay as they are."""
    return map_leaves(
        lambda leaf, *rest: function(leaf, *rest) if isinstance(leaf, Tensor) else leaf,
        nest,
        *others,
    )


def tensors(nest: Nest) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, nest)
    return found


def detach(state: Nest) -> Nest:
    """Cut a state off from its history, to carry it from one window of steps to the next."""
    return map_tensors(Tensor.detach, state)


def _keys(nest: Nest) -> set[Any] | int | None:
    if isinstance(nest, Mapping):
        return set(nest)
    return len(nest) if isinstance(nest, tuple | list) else None


def _outline(nest: Nest) -> str:
    name = type(nest).__name__
    if isinstance(nest, Mapping):
        return f"{name} with the keys {list(nest)}"
    return f"{name} of {len(nest)}" if isinstance(nest, tuple | list) else f"a single {name}"
