"""The names by which this package imports the binding of libclang."""

from progsmith.toolchain.libclang import (
    Cursor,
    binary_operator,
    initialiser_of,
    on_large_stack,
    unary_operator,
)
from progsmith.toolchain.libclang import atomic_value_type as atomic_value
from progsmith.toolchain.libclang import evaluate as evaluated

__all__ = ["atomic_value", "binary_operator", "evaluated", "on_large_stack", "unary_operator"]


def is_initialiser(child: Cursor, variable: Cursor) -> bool:
    return bool(child == initialiser_of(variable))
